"""A run's parameters for its record: those that can be stored, and a hash of each."""

import datetime
import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from enum import Enum
from itertools import islice
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from clexplore.records.values import Unstorable, encoded
from clexplore.simulate.entries import MOST_ENTRIES, entries
from clexplore.tracing.language import PathData

_MOST_NAMED = 100_000
_PLACE = re.compile(r" at 0x[^>]*")


def digest(pieces: Iterable[bytes]) -> str:
    found = hashlib.sha256()
    for piece in pieces:
        found.update(piece)
    return found.hexdigest()


def sorted_out(given: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, str], dict[str, str]]:
    """Those that can be stored, what the others are, and a hash of each."""
    unstored, hashes = {}, {}
    for name, value in given.items():
        try:
            hashes[name] = hash_of(value.item() if isinstance(value, np.number) else value)
        except (Unstorable, RecursionError):
            unstored[name], hashes[name] = _described(value), digest(_pieces(value, set()))
    return {name: x for name, x in given.items() if name not in unstored}, unstored, hashes


def named_entries(given: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """By parameter: its single values, unless they are too many. Odd ones are a short hash."""
    found = {name: list(islice(entries(name, x), _MOST_NAMED + 1)) for name, x in given.items()}
    return {
        name: {label: _single(value) for label, value in pairs}
        for name, pairs in found.items()
        if len(pairs) <= _MOST_NAMED and len(dict(pairs)) == len(pairs)
    }


def _single(value: Any) -> Any:
    if value is None or type(value) in (bool, int, float, str, datetime.date):
        return value
    if isinstance(value, Enum) or pd.api.types.is_scalar(value):
        return repr(value)
    return f"#{digest(_pieces(value, set()))[:8]}"


def _is_large(value: object) -> bool:
    return isinstance(value, np.ndarray | pd.Series | pd.DataFrame) and value.size > MOST_ENTRIES


def hash_of(value: Any) -> str:
    if _is_large(value):
        raise Unstorable
    return digest([json.dumps(encoded(value)).encode()])


def _described(value: object) -> str:
    if isinstance(value, PathData):
        return "data with a row for each path"
    size = f", with over {MOST_ENTRIES:,} entries" if _is_large(value) else ""
    return f"of type {type(value).__name__}{size}"


def _pieces(value: Any, seen: set[int]) -> Iterable[bytes]:
    """What identifies an object in any process: its type and its contents, but no address."""
    yield type(value).__qualname__.encode()
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        yield from (repr((value.dtype, value.shape)).encode(), value.tobytes())
    elif isinstance(value, pd.Series | pd.DataFrame):
        yield value.to_csv().encode()
    elif callable(value) and hasattr(value, "__qualname__"):
        code = getattr(value, "__code__", None)
        text = repr([value.__qualname__, code and (code.co_code, code.co_consts, code.co_names)])
        yield _PLACE.sub("", text).encode()
    elif isinstance(value, Enum | PurePath) or (parts := _parts(value)) is None:
        yield _PLACE.sub("", repr(value)).encode()
    elif id(value) not in seen:
        for part in parts:
            yield from _pieces(part, seen | {id(value)})


def _parts(value: Any) -> Iterable[object] | None:
    if isinstance(value, Mapping):
        return [*value, *value.values()]
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    if pd.api.types.is_scalar(value):
        return None
    if isinstance(value, list | tuple | np.ndarray | pd.Index):
        return list(value)
    slots = [getattr(value, name, None) for name in getattr(value, "__slots__", ())]
    return [*slots, *getattr(value, "__dict__", {}).values()] or None
