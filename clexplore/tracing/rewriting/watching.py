"""Notices the effects of code that is not rewritten, where it is called on some paths only."""

from collections import deque
from collections.abc import Callable, Iterator
from types import FunctionType
from typing import Any

import numpy as np

from clexplore.tracing.control.effects import record
from clexplore.tracing.control.statements import take_from
from clexplore.tracing.labelled import PANDAS
from clexplore.tracing.libraries import is_library
from clexplore.tracing.lists import LISTS
from clexplore.tracing.operators import Operators
from clexplore.tracing.reach import Reach, module_of
from clexplore.tracing.recorder import Recorder

_HARMLESS = frozenset(
    ("builtins", "clexplore", "numpy", "scipy", "pandas", "math", "cmath", "statistics",
     "itertools", "functools", "operator", "bisect", "heapq", "collections", "copy", "dataclasses",
     "datetime", "calendar", "decimal", "fractions", "enum", "typing", "types", "re", "string",
     "contextlib")
)  # fmt: skip
_ALWAYS_EFFECTS = frozenset(
    ("print", "input", "open", "exec", "breakpoint", "setattr", "delattr", "__setattr__", "rvs",
     "save", "savez", "savetxt", "tofile", "to_csv", "to_pickle", "to_parquet")
)  # fmt: skip
_SEE_THEIR_CALLER = frozenset(("super", "locals", "vars", "globals", "eval", "dir", "query"))
CONTAINERS = (list, dict, set, deque, bytearray)


def _fingerprint(value: Any) -> object:
    if type(value) is np.ndarray:
        return value.tobytes()
    return list(map(id, [*value, *value.values()] if isinstance(value, dict) else value))


def watched(recorder: Recorder, function: Callable[..., object]) -> Callable[..., object]:
    """Wrap a function that is not rewritten, so that its side effects are recorded."""
    name, module = (
        getattr(function, "__name__", ""),
        module_of(getattr(function, "__func__", function)),
    )
    if name in _SEE_THEIR_CALLER or (
        isinstance(function, type) and issubclass(function, BaseException)
    ):
        return function
    if not is_library(module):
        return function if isinstance(function, type) else _unseen(recorder, function, name)
    is_harmless = module.partition(".")[0].lstrip("_") in _HARMLESS and "random" not in module
    if name in _ALWAYS_EFFECTS or not is_harmless:
        record(recorder, f"calling {name or 'this'}")
    return changes_noted(recorder, function, name)


def changes_noted(
    recorder: Recorder, function: Callable[..., object], name: str
) -> Callable[..., object]:
    """Wrap a function, so that what it does to its own arguments is recorded."""
    owner = getattr(function, "__self__", None)

    def call(*args: object, **options: object) -> object:
        if name == "append" and isinstance(owner, list | deque):
            # Comparing a list before and after would make a loop of appends quadratic.
            record(
                recorder,
                f"changing this {'list' if isinstance(owner, list) else 'deque'} with append",
                owner,
            )
            return function(*args, **options)
        every = (owner, *args, *options.values())
        given = [each for each in every if type(each) in LISTS or not isinstance(each, Operators)]
        mutable = [
            each for each in given if issubclass(type(each), CONTAINERS) or type(each) is np.ndarray
        ]
        before = list(map(_fingerprint, mutable))
        for iterator in (each for each in given if isinstance(each, Iterator)):
            take_from(recorder, iterator)
        if type(owner) in PANDAS and (
            options.get("inplace") or name in ("insert", "pop", "update")
        ):
            record(recorder, "changing this table", owner)
        result = function(*args, **options)
        for each, earlier in zip(mutable, before, strict=True):
            if _fingerprint(each) != earlier:
                record(recorder, f"changing this {type(each).__name__} with {name}", each)
        return result

    return call


def _unseen(
    recorder: Recorder, function: Callable[..., object], name: str
) -> Callable[..., object]:
    """Wrap a user's function that has no source. It may change nothing that it can reach."""
    noted = changes_noted(recorder, function, name)
    inner = function if type(function) is FunctionType else getattr(function, "__wrapped__", None)

    def call(*args: object, **options: object) -> object:
        before = Reach(inner).key if type(inner) is FunctionType else None
        result = noted(*args, **options)
        if before is None or Reach(inner).key != before:
            record(recorder, f"whatever {name or 'this call'} changes, whose source is missing,")
        return result

    return call
