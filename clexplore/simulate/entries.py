"""What is inside a run's parameters: a copy that later changes do not reach, and single values."""

import copy
import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

_DEEPEST = 12
MOST_ENTRIES = 1_000_000
"""Of an array or a frame that is stored. A larger one need not be copied."""


def _is_dataclass(value: object) -> bool:
    return dataclasses.is_dataclass(value) and not isinstance(value, type)


def holders_copied(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Those that may hold more than numbers. A trace keeps the numbers itself."""
    return {
        name: _copied(value, _DEEPEST)
        for name, value in parameters.items()
        if type(value) in (dict, list, tuple, pd.DataFrame, pd.Series) or _is_dataclass(value)
    }


def _copied(value: Any, depth: int) -> Any:
    kind = type(value)
    if kind in (float, int, str) or not depth:
        return value
    if kind in (np.ndarray, pd.DataFrame, pd.Series):
        return value.copy() if value.size <= MOST_ENTRIES else value
    if kind is dict:
        return {key: _copied(item, depth - 1) for key, item in value.items()}
    if kind in (list, tuple):
        return kind([_copied(item, depth - 1) for item in value])
    if not (_is_dataclass(value) and hasattr(value, "__dict__")):
        return value
    other = copy.copy(value)
    if other is not value:
        vars(other).update(_copied(vars(value), depth))
    return other


def entries(label: str, value: Any, depth: int = _DEEPEST) -> Iterator[tuple[str, Any]]:
    """Each value that has no parts, as in `market.vol` and `trades[3, kind]`."""
    parts = _parts(value) if depth else None
    if parts is None:
        yield label, value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value
    for suffix, part in parts or ():
        yield from entries(label + suffix, part, depth - 1)


def _parts(value: Any) -> Iterator[tuple[str, Any]] | None:
    if isinstance(value, pd.DataFrame):
        rows = value.itertuples(name=None)
        return (
            (f"[{row}, {column}]", cell)
            for row, *cells in rows
            for column, cell in zip(value.columns, cells, strict=True)
        )
    if isinstance(value, Mapping | pd.Series):
        return ((f"[{key}]", item) for key, item in value.items())
    if isinstance(value, np.ndarray):
        return ((str(list(at)) * bool(at), item) for at, item in np.ndenumerate(value))
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return ((f".{name}", item) for name, item in zip(value._fields, value, strict=True))
    if isinstance(value, list | tuple | pd.Index):
        return ((f"[{at}]", item) for at, item in enumerate(value))
    if _is_dataclass(value):
        return ((f".{x.name}", getattr(value, x.name, None)) for x in dataclasses.fields(value))
    return None
