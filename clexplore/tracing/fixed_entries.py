"""The values inside a parameter that are no run-time numbers: truth values, text and dates."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import pandas as pd

from clexplore.errors import InputError
from clexplore.graph.labels import is_within, plain_form
from clexplore.tracing.containers import labels_in
from clexplore.tracing.nesting import Nest, Part


class FixedEntry(NamedTuple):
    """An item of a container, or a cell of a frame."""

    label: str
    value: Any
    holder: Part
    at: int
    row: int | None = None

    def replaced(self, value: object) -> tuple[Part, object]:
        """The part of its nest that must be rebuilt, and what that becomes."""
        if self.row is None:
            part = Part(self.label, self.value, parents=[self.holder])
            self.holder.children[self.at] = part
            return part, value
        frame = self.holder.value.copy()
        try:
            frame.iloc[self.row, self.at] = value
        except TypeError as error:
            raise InputError(f"The column of {self.label} cannot hold {value!r}.") from error
        return self.holder, frame


def fixed_entry(nest: Nest, name: str) -> FixedEntry | None:
    wanted = plain_form(name)
    holders = (each for each in nest.containers if is_within(wanted, plain_form(each.label)))
    found = (entry for holder in holders for entry in _entries(holder))
    return next((each for each in found if plain_form(each.label) == wanted), None)


def _entries(holder: Part) -> Iterator[FixedEntry]:
    assert holder.contents
    keys, items, _ = holder.contents
    for at, label in enumerate(labels_in(holder.label, holder.value, keys)):
        if at in holder.children:
            continue
        if type(holder.value) is not pd.DataFrame:
            yield FixedEntry(label, items[at], holder, at)
        elif holder.value.index.is_unique:
            for row, (key, cell) in enumerate(items[at].items()):
                yield FixedEntry(f"{holder.label}[{key}, {keys[at]}]", cell, holder, at, row)
