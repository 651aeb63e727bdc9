"""Finds the objects that the user's code can get to, to tell old ones from those made just now."""

import gc
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from types import (
    BuiltinFunctionType,
    CellType,
    CodeType,
    FrameType,
    FunctionType,
    MethodType,
    ModuleType,
)
from typing import Any

import numpy as np

from clexplore.tracing.arrays import Array
from clexplore.tracing.labelled import Labelled
from clexplore.tracing.libraries import is_library
from clexplore.tracing.operators import Spanning
from clexplore.tracing.recorder import is_library_frame
from clexplore.tracing.values import Number, PathValue

_ATOMS = frozenset((float, int, str, bool, type(None), np.float64, Number, PathValue, CodeType))
_CONTAINERS = (list, tuple, dict, set, frozenset, deque, CellType, MethodType, Iterator)
_TRANSPARENT = ("types", "functools", "collections")


def reachable(*more: object) -> set[int]:
    """The ids of all that the running functions of the model can see, and `more`."""
    return set(map(id, objects_from([*more, *_roots()])))


def objects_from(roots: Iterable[object], atoms: Iterable[type] = ()) -> list[Any]:
    """All that these can get to through the user's own objects, functions and containers.

    Single values are left out, but for those of the types `atoms`.
    """
    found, waiting, skipped = dict[int, object](), list(roots), _ATOMS.difference(atoms)
    while waiting:
        value = waiting.pop()
        if type(value) not in skipped and id(value) not in found:
            found[id(value)] = value
            waiting += _parts(value)
    return list(found.values())


def _roots() -> Iterator[object]:
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code.co_qualname != "Tracer._trace":
        if not is_library_frame(frame):
            variables = frame.f_locals
            yield from list(variables.values())
            yield from _globals(frame.f_code, frame.f_globals)
            if type(variables) is dict and frame.f_code.co_name != "<module>":
                variables.clear()  # Before Python 3.13 it is a snapshot, which keeps values alive.
        frame = frame.f_back


def _globals(code: CodeType, namespace: dict[str, object]) -> Iterator[object]:
    yield from (namespace[name] for name in code.co_names if name in namespace)
    for constant in code.co_consts:
        if type(constant) is CodeType:
            yield from _globals(constant, namespace)


def _parts(value: Any) -> Iterable[object]:
    kind = type(value)
    if issubclass(kind, Array):
        return [value.view]
    if issubclass(kind, Spanning):
        return [value.inner]
    if kind is Labelled:
        return [value._entries]
    if kind is BuiltinFunctionType:
        return [value.__self__]
    if kind is np.ndarray:
        return [value.base]
    if kind is FunctionType:
        own = value.__closure__, value.__defaults__, value.__kwdefaults__, value.__dict__
        named = _globals(value.__code__, value.__globals__)
        return [] if is_library(value.__module__) else [*own, *named]
    if issubclass(kind, type | ModuleType):
        is_own = not is_library(value.__name__ if kind is ModuleType else value.__module__)
        return [each for name, each in vars(value).items() if is_own and name != "__builtins__"]
    is_open = issubclass(kind, _CONTAINERS) or kind.__module__ in _TRANSPARENT
    return gc.get_referents(value) if is_open or not is_library(kind.__module__) else []
