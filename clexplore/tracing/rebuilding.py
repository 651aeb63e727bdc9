"""Copies containers with other leaves in them, and checks that such a copy is faithful."""

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

from clexplore.errors import InputError
from clexplore.tracing.containers import filled, record_of, shell_of, state_of
from clexplore.tracing.labelled import PANDAS
from clexplore.tracing.nesting import Nest, Part, above

Fill = Callable[[Any, Any, Any, Any], object]


class Rebuilder:
    """Makes a copy of each container that holds one of the `new` parts, and shares the rest."""

    def __init__(
        self, new: Mapping[Part, object], also: Iterable[Part] = (), fill: Fill = filled
    ) -> None:
        self.made, self._fill = dict(new), fill
        self._changing, self._begun = above(new).union(also), set[Part]()

    def arguments(self, nest: Nest) -> dict[str, object]:
        return {**nest.arguments, **{name: self.copy(part) for name, part in nest.roots.items()}}

    def copy(self, part: Part) -> object:
        if part in self.made or part not in self._changing or not part.contents:
            return self.made.get(part, part.value)
        if part in self._begun:
            raise InputError(f"{part.label} holds itself.")
        self._begun.add(part)
        if (shell := shell_of(part.value, part.contents)) is not None:
            self.made[part] = shell
        both, size = [*part.contents.items, *part.contents.keys], len(part.contents.items)
        try:
            for at, child in part.children.items():
                both[at] = self.copy(child)
            self.made[part] = self._fill(part.value, shell, both[size:], both[:size])
        finally:
            self._begun.remove(part)
        return self.made[part]


def plain_copies(leaves: Iterable[Part]) -> dict[Part, object]:
    return {leaf: copy.deepcopy(leaf.value) for leaf in leaves}


def unfaithful(nest: Nest, among: Iterable[Part]) -> Iterator[tuple[Part, str]]:
    """The containers that their own constructors do not give again, each with the reason.

    A copy of one would change the model's numbers, or keep a value that no longer follows.
    """
    doubtful = [part for part in among if part.contents and part.contents.extra is not None]
    rebuilder = Rebuilder(plain_copies(nest.inner) if doubtful else {}, nest.containers)
    for part in doubtful:
        if reason := _difference(rebuilder, part):
            yield part, reason


def _difference(rebuilder: Rebuilder, part: Part) -> str | None:
    kind: Any = type(part.value)
    assert part.contents
    if not record_of(kind):
        return f"it has attributes beside its items, such as {min(part.contents.extra or ())}"
    try:
        again = rebuilder.copy(part)
        state = state_of(part.value)
        for name in (x for x in state if isinstance(getattr(kind, x, None), cached_property)):
            getattr(again, name)
        found, seen = state_of(again), {(id(part.value), id(again)): None}
        wrong = [x for x in state if x not in found or not _is_same(state[x], found[x], seen)]
    except Exception as error:
        return f"{kind.__name__}() fails on its own fields: {str(error).rstrip('.')}"
    wrong = [name for name in wrong if name != "__orig_class__"]
    return f"{kind.__name__}() of its fields gives another {wrong[0]}" if wrong else None


def _is_same(a: Any, b: Any, seen: dict[tuple[int, int], Any]) -> bool:
    """Whether two objects have equal contents, whatever their `==` says."""
    if a is b or (id(a), id(b)) in seen:
        return True
    if isinstance(a, float | np.floating) and isinstance(b, float | np.floating):
        return bool(a == b or (a != a and b != b))
    if type(a) is not type(b) or isinstance(a, type | ModuleType):
        return False
    if isinstance(a, (*PANDAS, pd.Index)):
        return bool(a.equals(b))
    if isinstance(a, np.ndarray) and not a.dtype.hasobject:
        return (a.dtype, a.shape, a.tobytes()) == (b.dtype, b.shape, b.tobytes())
    if isinstance(a, int | str | bytes | complex | set | frozenset | np.generic):
        return bool(a == b)
    seen[id(a), id(b)] = a, b  # They are held, so that no later pair has these ids.
    mine, its = _pieces(a), _pieces(b)
    return len(mine) == len(its) and all(
        _is_same(*pair, seen) for pair in zip(mine, its, strict=True)
    )


def _pieces(value: Any) -> list[object]:
    if isinstance(value, list | tuple):
        return list(value)
    if isinstance(value, dict):
        return [*value, *value.values()]
    if isinstance(value, FunctionType):
        return [id(value.__code__), value.__defaults__, value.__closure__]
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, CellType):
        return [value.cell_contents]
    if hasattr(value, "cache_info"):
        return [value.__wrapped__]
    try:
        return [
            list(each) if isinstance(each, Iterator) else each for each in value.__reduce_ex__(4)
        ]
    except TypeError:  # It cannot be pickled, as a lock cannot.
        return [state_of(value)]
