"""Finds the run-time numbers in a model's arguments, however deep they lie.

Their order follows from the arguments alone, so a position means the same in every trace of them.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clexplore.tracing.containers import Contents, contents_of, is_exact, labels_in
from clexplore.tracing.fingerprints import Fingerprint
from clexplore.tracing.labelled import PANDAS
from clexplore.tracing.tables import layout_of, run_time_numbers
from clexplore.tracing.values import LARGEST_EXACT_INT

_ATOMS = frozenset((str, bool, type(None)))
_DEEPEST = 100


@dataclass(slots=True, eq=False)
class Part:
    """A container, or a leaf: a number or a table. One object that is met twice is one part."""

    label: str
    value: Any
    numbers: Any = None
    """A leaf's, as a number or an array."""
    contents: Contents | None = None
    """A container's."""
    parents: list["Part"] = field(default_factory=list)
    children: dict[int, "Part"] = field(default_factory=dict)
    """By position among its items. That of a key is counted on from the last item."""

    @property
    def size(self) -> int:
        return self.numbers.size if type(self.numbers) is np.ndarray else 1

    @property
    def is_column(self) -> bool:
        return bool(self.parents) and type(self.parents[0].value) is pd.DataFrame


class _TooLarge(Exception):
    pass


class Nest:
    """The parts of some arguments. One with more than `most` items in all is left closed."""

    def __init__(self, arguments: Mapping[str, object], most: float = math.inf) -> None:
        self.arguments, self.closed = arguments, list[str]()
        while not self._opens(most):
            pass
        self._link_keys()

    def _opens(self, most: float) -> bool:
        """False if an argument has proved too large. Then it is closed, and all starts again."""
        self.leaves: list[Part] = []
        self.containers: list[Part] = []
        self.roots: dict[str, Part] = {}
        self.fingerprint = Fingerprint()
        self._met: dict[int, tuple[int, Part]] = {}
        for name, value in self.arguments.items():
            self._room = most
            try:
                if part := self._root(name, value):
                    self.roots[name] = part
            except _TooLarge:
                self.closed.append(name)
                return False
        return True

    def _root(self, name: str, value: object) -> Part | None:
        if name in self.closed:
            self.fingerprint.add_unseen(value)
            return None
        if (numbers := run_time_numbers(value)) is None:
            return self._part(name, value, 0)
        self.fingerprint.layout.append(layout_of(value, numbers))
        self.leaves.append(leaf := Part(name, value, numbers))
        return leaf

    def _part(self, label: str, value: Any, depth: int) -> Part | None:
        kind = type(value)
        if kind in _ATOMS:
            self.fingerprint.layout.append(value)
            return None
        if _is_single(value):
            self.fingerprint.layout.append(kind)
            self.leaves.append(leaf := Part(label, value, value))
            return leaf
        if id(value) in self._met:
            number, part = self._met[id(value)]
            self.fingerprint.layout.append(("again", number))
            return part
        if depth and (numbers := _table(value)) is not None:
            self.fingerprint.layout.append(layout_of(value, numbers))
            self.leaves.append(leaf := Part(label, value, numbers))
            return self._meet(leaf)
        if depth > _DEEPEST or (contents := contents_of(value)) is None:
            self.fingerprint.add(value)
            return None
        return self._container(self._meet(Part(label, value, None, contents)), contents, depth)

    def _meet(self, part: Part) -> Part:
        if type(part.value) is not tuple:  # Python makes one object of equal constants.
            self._met[id(part.value)] = len(self._met), part
        return part

    def _container(self, part: Part, contents: Contents, depth: int) -> Part:
        self._room -= len(contents.items)
        if self._room < 0:
            raise _TooLarge
        self.containers.append(part)
        self.fingerprint.add_container(part.value, contents)
        labels = labels_in(part.label, part.value, contents.keys)
        for at, (label, item) in enumerate(zip(labels, contents.items, strict=True)):
            if type(part.value) is pd.DataFrame:
                child = self._column(label, item)
            else:
                child = self._part(label, item, depth + 1)
            if child:
                part.children[at] = child
                child.parents.append(part)
        return part

    def _column(self, label: str, column: pd.Series) -> Part | None:
        if not is_exact(column):
            self.fingerprint.add_column(column)
            return None
        numbers = column.to_numpy()
        self.fingerprint.layout.append((numbers.dtype.str, np.isnan(numbers).tobytes()))
        self.leaves.append(leaf := Part(label, column, numbers))
        return leaf

    def _link_keys(self) -> None:
        """A key that is one of the parts must be replaced with it."""
        for part in self.containers:
            if not (part.contents and isinstance(part.value, dict)):
                continue
            for at, key in enumerate(keys := part.contents.keys):
                if id(key) not in self._met:
                    self.fingerprint.add(key)
                    continue
                number, child = self._met[id(key)]
                self.fingerprint.layout.append(("again", number))
                part.children[len(keys) + at] = child
                child.parents.append(part)

    @cached_property
    def numbers(self) -> NDArray[np.float64]:
        """Those of all the leaves, in order."""
        return np.concatenate([[], *[leaf.numbers for leaf in self.leaves]], axis=None)

    @cached_property
    def positions(self) -> dict[Part, range]:
        """Where each leaf lies among `numbers`."""
        found, start = {}, 0
        for leaf in self.leaves:
            found[leaf] = range(start, start := start + leaf.size)
        return found

    @cached_property
    def inner(self) -> list[Part]:
        """The leaves that are inside an argument."""
        return [leaf for leaf in self.leaves if leaf.parents]

    @cached_property
    def holders(self) -> set[Part]:
        """The containers that have numbers somewhere in them."""
        return above(self.inner).difference(self.inner)

    def under(self, labels: Iterable[str]) -> set[Part]:
        """The parts with these labels, and all that is in them."""
        wanted = set(labels)
        named = (
            [each for each in (*self.containers, *self.inner) if each.label in wanted]
            if wanted
            else []
        )
        return _closure(named, lambda part: part.children.values())


def above(parts: Iterable[Part]) -> set[Part]:
    """These parts, and all that hold them."""
    return _closure(parts, lambda part: part.parents)


def _closure(parts: Iterable[Part], following: Callable[[Part], Iterable[Part]]) -> set[Part]:
    found, waiting = set[Part](), list(parts)
    while waiting:
        if (part := waiting.pop()) not in found:
            found.add(part)
            waiting += following(part)
    return found


def _is_single(value: Any) -> bool:
    """An enum or another subclass of a number is none, since a stand-in would lose its meaning."""
    if type(value) in (float, np.float64):
        return bool(value == value)
    is_whole = type(value) is int or isinstance(value, np.signedinteger)
    return (
        is_whole and not isinstance(value, np.timedelta64) and abs(int(value)) <= LARGEST_EXACT_INT
    )


def _table(value: Any) -> NDArray[np.number] | None:
    """The numbers of a table inside a container, if its stand-in gives just what it gives."""
    if type(value) in (list, tuple):
        return run_time_numbers(value) if _is_grid(value) else None
    if type(value) not in (np.ndarray, *PANDAS) or not value.ndim:
        return None
    numbers = run_time_numbers(value)
    columns = [each for _, each in value.items()] if type(value) is pd.DataFrame else [value]
    return numbers if numbers is not None and all(map(is_exact, columns)) else None


def _is_grid(rows: Any) -> bool:
    """Whether it is a list of numbers, or of lists of numbers that are all of one type."""
    if all(map(_is_single, rows)):
        return True
    if not all(type(row) in (list, tuple) and all(map(_is_single, row)) for row in rows):
        return False
    return len({type(each) for row in rows for each in row}) == 1
