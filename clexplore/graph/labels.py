"""The names of a model's run-time numbers. A long table's are made only when asked for."""

import bisect
import itertools
import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np


class Parameter(NamedTuple):
    """A number or a table of numbers that a model takes."""

    name: str
    axes: tuple[Sequence[object], ...] = ()
    """The keys along each axis of a table, as a range or a tuple."""
    is_nested: bool = False
    """Whether it is inside an argument, as `market.vol` and a column of a mixed frame are."""

    @property
    def size(self) -> int:
        return math.prod(map(len, self.axes))

    def label(self, keys: Sequence[object]) -> str:
        return f"{self.name}[{', '.join(map(str, keys))}]" if keys else self.name

    @property
    def column(self) -> str | None:
        """The name of a mixed frame's column, each of which is a table of its own."""
        is_column = self.is_nested and len(self.axes) == 2 and len(self.axes[1]) == 1
        return self.label(self.axes[1]) if is_column else None


def plain_form(name: str) -> str:
    """The one spelling of `market.vol`, `market[vol]` and `market['vol']`."""
    unquoted = re.sub(r"""\[(['"])(.*?)\1\]""", r"[\2]", name)
    return re.sub(r"\[([^\W\d]\w*)\]", r".\1", unquoted)


def is_within(label: str, name: str) -> bool:
    """Whether a label is that name, or that of something inside it."""
    return label.startswith(name) and label[len(name) : len(name) + 1] in ("", ".", "[")


@dataclass(frozen=True)
class Labels:
    """A label for each number of the parameters, such as `vol` and `rates[3]`, in order."""

    parameters: tuple[Parameter, ...] = ()

    @cached_property
    def _starts(self) -> list[int]:
        return list(itertools.accumulate((each.size for each in self.parameters), initial=0))

    def __len__(self) -> int:
        return self._starts[-1]

    def owner(self, position: int) -> Parameter:
        """The number or the table that a position belongs to."""
        return self.parameters[bisect.bisect_right(self._starts, position) - 1]

    def __getitem__(self, position: int) -> str:
        which = bisect.bisect_right(self._starts, position) - 1
        parameter = self.parameters[which]
        at = np.unravel_index(position - self._starts[which], tuple(map(len, parameter.axes)))
        return parameter.label([axis[int(k)] for axis, k in zip(parameter.axes, at, strict=True)])

    def __iter__(self) -> Iterator[str]:
        for each in self.parameters:
            yield from map(each.label, itertools.product(*each.axes))

    def index(self, label: str) -> int:
        return self.positions(label)[0]

    def positions(self, name: object) -> list[int]:
        """Of a number, of a table's entry, or of all that is in a table, a column or a container.

        An exact spelling goes first, since a dict may have both the keys 1 and "1".
        """
        return self._spelled(str(name), str) or self._spelled(plain_form(str(name)), plain_form)

    def _spelled(self, name: str, form: Callable[[str], str]) -> list[int]:
        found: list[int] = []
        for each, start in zip(self.parameters, self._starts, strict=False):
            own = form(each.name)
            if is_within(own, name) or (each.column and form(each.column) == name):
                found += range(start, start + each.size)
            elif is_within(name, own):
                found += (start + at for at in _entries_named(each, name, form))
        return found


def _entries_named(table: Parameter, name: str, form: Callable[[str], str]) -> Iterator[int]:
    """A frame's entry is `trades[2, strike]`, or else `trades[2].strike`."""
    if table.column and str(table.axes[1][0]) not in name:
        return
    for at, keys in enumerate(itertools.product(*table.axes)):
        if form(table.label(keys)) == name or (
            form is plain_form and form(table.name + "".join(f"[{key}]" for key in keys)) == name
        ):
            yield at
