"""Gives plain numbers to pandas' own functions, in a model that has nested parameters."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from clexplore.tracing.labelled import PANDAS
from clexplore.tracing.mixed import Mixed, merge, real
from clexplore.tracing.values import Number

_LEFT_ALONE = frozenset(("isna", "notna", "query", "eval"))
"""The first two have traced forms, and the others read their caller's variables."""


def is_of_pandas(called: Any) -> bool:
    is_pandas = str(getattr(called, "__module__", "")).partition(".")[0] == "pandas"
    return is_pandas and getattr(called, "__name__", "") not in _LEFT_ALONE


def pandas_form(called: Any, form: Callable[..., object]) -> Callable[..., object]:
    """A function of pandas', which would keep stand-ins as objects and skip them as no numbers."""

    def call(*args: Any, **options: Any) -> object:
        owner = getattr(called, "__self__", None)
        sides = [owner, *args] if type(owner) in PANDAS else args
        if getattr(called, "__name__", "") == "merge" and Mixed in map(type, sides):
            return merge(*sides, **options)
        found = form(*map(real, args), **real(options))
        return _without_stand_ins(found) if called in (pd.DataFrame, pd.Series) else found

    return call


def _without_stand_ins(table: Any) -> Any:
    """pandas may have taken them from a generator, or from the fields of dataclasses."""
    columns = [each for _, each in table.items()] if table.ndim == 2 else [table]
    if not any(each.dtype == object and Number in map(type, each) for each in columns):
        return table
    return table.map(lambda cell: cell.read() if type(cell) is Number else cell).infer_objects()
