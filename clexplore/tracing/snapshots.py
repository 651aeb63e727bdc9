"""Enters the user's values in the transcript, and spells them out later as single numbers."""

import itertools
import sys
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clexplore.tracing import storage
from clexplore.tracing.arrays import Array, as_array
from clexplore.tracing.formulas import Formula
from clexplore.tracing.labelled import Labelled
from clexplore.tracing.lists import ListTable, TupleTable
from clexplore.tracing.operators import Spanning
from clexplore.tracing.recorder import Recorder
from clexplore.tracing.transcript import RETURN, ROUND, Entry
from clexplore.tracing.values import PLAIN, Number, PathValue, Scalar

MOST_ENTRIES = 512
"""Of one array."""
_MOST_ITEMS = 16
_SINGLE = (PathValue, Number, *PLAIN)


class Table(NamedTuple):
    """An array, a list or a dict at one moment."""

    axes: Sequence[Sequence[object]]
    entries: Formula | Sequence[object] | NDArray[Any]
    """The first of them, in C order. A formula is immutable, so none of it is made until needed."""

    @property
    def is_lazy(self) -> bool:
        return isinstance(self.entries, Formula)


def note(recorder: Recorder | None, name: str, value: object, depth: int = 2) -> None:
    """Enter a value under the line of the frame `depth` calls up."""
    if recorder is None or not (transcript := recorder.transcript).is_whole:
        return
    kept = value if issubclass(type(value), _SINGLE) else snapshot(value)
    if kept is None and name not in (RETURN, ROUND):
        return
    frame, flow = sys._getframe(depth), recorder.flow
    place = transcript.read_source(frame), frame.f_lineno
    conditions = flow.conditions() if flow.watching else ()
    size = len(kept.entries) if type(kept) is Table and not kept.is_lazy else 0  # type: ignore[arg-type]
    loops, body, span = recorder.open_loops, transcript.body, transcript.span
    transcript.add(Entry(*place, name, kept, conditions, loops, body, span), size + 1)


def note_argument(recorder: Recorder | None, name: str, value: object) -> None:
    """A long plain array, such as a curve, is entered only if the last call had another."""
    if recorder and type(value) is np.ndarray and value.size > _MOST_ITEMS:
        key = id(sys._getframe(2).f_code), name
        seen, now = (
            recorder.transcript.arguments,
            (value.shape, value.flat[:MOST_ENTRIES].tobytes()),
        )
        if not value.dtype.hasobject and seen.get(key) == now:
            return
        seen[key] = now
    note(recorder, name, value, 3)


def snapshot(value: Any) -> Scalar | Table | None:
    """A value that later changes cannot reach, or None if it holds no numbers."""
    value = value.on_one_path if issubclass(type(value), Spanning) else value
    kind = type(value)
    if issubclass(kind, _SINGLE):
        return value  # type: ignore[no-any-return]
    if kind in (list, tuple, dict) and len(value) <= _MOST_ITEMS:
        keys = list(value) if kind is dict else range(len(value))
        return Table(
            [keys],
            [
                each if issubclass(type(each), _SINGLE) else None
                for each in map(value.__getitem__, keys)
            ],
        )
    if kind is np.ndarray and value.dtype.kind in "biufO":
        return Table(list(map(range, value.shape)), value.flat[:MOST_ENTRIES])
    if kind in (ListTable, TupleTable):
        return Table([range(len(value))], list(itertools.islice(value, MOST_ENTRIES)))
    if not issubclass(kind, Array | Labelled):
        return None
    view, axes = as_array(value).view, value.axes if kind is Labelled else map(range, value.shape)
    contents = storage.contents_of(view)
    if isinstance(contents, Formula):
        return Table(list(axes), storage.formula_through(view, contents)) if view.size else None
    cells = view if contents is None else storage.cells_through(view, contents)
    return Table(list(axes), cells.flat[:MOST_ENTRIES])


def spelled_out(name: str, value: object, most: int) -> Iterator[tuple[str, Scalar]]:
    """The numbers of a snapshot by label. Of a formula, it records the first `most` now."""
    if type(value) is not Table:
        yield from [(name, value)] * (value is not None)  # type: ignore[misc]
        return
    axes, entries = value
    if isinstance(entries, Formula):
        entries = list(map(entries.entry, itertools.islice(np.ndindex(entries.shape), most)))
    first_keys = itertools.product(*(axis[:MOST_ENTRIES] for axis in axes))
    entry: Any
    for keys, entry in zip(first_keys, entries, strict=False):
        if issubclass(type(entry), _SINGLE):
            yield (f"{name}[{', '.join(map(_key_text, keys))}]" if keys else name), entry


def _key_text(key: object) -> str:
    return f"{key.known:g}" if type(key) is Number else str(key)
