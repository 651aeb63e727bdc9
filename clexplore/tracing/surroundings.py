"""A fingerprint of all that a model might read, even on a branch that its trace did not take."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import date, time, timedelta
from functools import partial
from types import (
    FunctionType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

import numpy as np
import pandas as pd

from clexplore.graph.ssa import Line
from clexplore.tracing.libraries import is_library
from clexplore.tracing.reach import Reach
from clexplore.tracing.tables import run_time_numbers

_MOST_PARTS = 200_000
"""The walk is part of each trace, so it opens nothing more once it has this many."""
_PLAIN = (list, tuple, set, frozenset, dict, partial)
_BY_VALUE = (date, time, timedelta, pd.Period, pd.Interval)
"""A frame makes new ones each time that it is read."""


def surroundings(function: Callable[..., object], arguments: Mapping[str, object]) -> object:
    """It is equal to an earlier one if the user's variables and objects are as they were then."""
    others = [each for each in arguments.values() if run_time_numbers(each) is None]
    return Walk(function, others).parts


class Walk(Reach):
    """Goes on into the user's objects, classes and modules. A library's count by identity."""

    def __init__(self, function: Callable[..., object], others: list[object]) -> None:
        # These are parameters, and a trace keeps their numbers itself.
        self._defaults = [getattr(function, each, 0) for each in ("__defaults__", "__kwdefaults__")]
        super().__init__(function, others)
        self.parts = self._parts

    def _open(self, value: Any, line: Line | None) -> object:
        kind = type(value)
        if len(self._parts) > _MOST_PARTS or any(value is each for each in self._defaults):
            return None
        if kind in _PLAIN or (kind is np.ndarray and not value.dtype.hasobject):
            return super()._open(value, line)
        if issubclass(kind, _BY_VALUE):
            return repr(value)
        if kind is FunctionType and not is_library(value.__globals__.get("__name__")):
            return self._open_function(value)
        contents = list(_contents(value))
        self._waiting.extend((each, line) for each in contents)
        # The object is held beside its id, so that no later one can have the same.
        return (kind, len(contents)) if contents or kind is np.ndarray else (id(value), value)


def _contents(value: Any) -> Iterable[object]:
    kind = type(value)
    if kind is MethodType:
        return value.__func__, value.__self__
    if kind is property:
        return [value.fget]
    if issubclass(kind, np.ndarray):
        return value.ravel()[:_MOST_PARTS] if value.dtype.hasobject else [value.view(np.ndarray)]
    if issubclass(kind, pd.DataFrame | pd.Series):
        columns = [each for _, each in value.items()] if value.ndim == 2 else [value]
        return [np.asarray(each) for each in (*value.axes, *columns)]
    if issubclass(kind, type):
        return [] if is_library(value.__module__) else [*value.__bases__, *_members(value)]
    if kind is ModuleType:
        return [] if is_library(value.__name__) else _members(value)
    return [*_items(value), *_attributes(value)]


def _members(holder: object) -> list[object]:
    """Without Python's own, some of which it adds on first use."""
    return [
        each
        for name, each in vars(holder).items()
        if not name.startswith("__") or type(each) is FunctionType
    ]


def _items(value: Any) -> Iterable[object]:
    if issubclass(type(value), dict):
        return [*dict.keys(value), *dict.values(value)]
    bases = (each for each in (list, tuple, set, deque, bytearray) if issubclass(type(value), each))
    return [item for base in bases for item in base.__iter__(value)]


def _attributes(value: Any) -> Iterator[object]:
    """Of a library's object only the functions that it wraps, since it may keep caches."""
    kind, own = type(value), {}
    with suppress(AttributeError):
        own = object.__getattribute__(value, "__dict__")
    if kind is not SimpleNamespace and is_library(kind.__module__):
        yield from (each for each in own.values() if type(each) is FunctionType)
        yield from [value.__func__] if kind in (staticmethod, classmethod) else ()
        return
    yield from (kind, *own, *own.values())
    for slot in (each for base in kind.__mro__ for each in vars(base).values()):
        if type(slot) is MemberDescriptorType and not slot.__name__.startswith("__"):
            with suppress(AttributeError):
                yield slot.__get__(value)
