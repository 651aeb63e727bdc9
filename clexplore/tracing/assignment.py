"""`array[index] = value` for traced arrays.

A short array has its cells replaced. A long one gets a new formula, or moves to a kernel's memory.
"""

import math
from collections.abc import Callable
from typing import Any, cast

import numpy as np

from clexplore.errors import InputError
from clexplore.tracing import formulas, fusion, storage
from clexplore.tracing.arrays import (
    Array,
    cells_of,
    formula_of,
    lazy_formula,
    shape_of,
    spelled,
    wrap,
)
from clexplore.tracing.broadcasting import elementwise, selected
from clexplore.tracing.dtypes import fit_to_store
from clexplore.tracing.formulas import LONG, Formula, Index, Position
from clexplore.tracing.operators import handles
from clexplore.tracing.recorder import Recorder, current, here
from clexplore.tracing.storage import View
from clexplore.tracing.values import PathValue, is_flag


@handles("assign")
def assign(array: Array, index: Any, value: Any) -> None:
    """`array[index] = value` on the paths that get here, for a known index."""
    recorder = current("Assigning to an array")
    value = fit_to_store(recorder, array, value)
    view, mask, source = array.view, recorder.flow.mask(), lazy_formula(value)
    before_writing(recorder, array)
    contents = storage.contents_of(view)
    is_long = source is not None and source.size >= LONG and not source.known
    if isinstance(contents, Formula) and _covers(view, index):
        new = np.where(PathValue(recorder, mask), value, array) if mask is not None else value
        _check_fit(shape_of(new), array.shape)
        return storage.set_contents(storage.root_of(view), _detached(recorder, array, new))
    if is_long or (isinstance(contents, Formula) and not contents.known):
        return _assign_in_memory(recorder, array, index, value)
    if isinstance(contents, Formula):
        storage.set_contents(storage.root_of(view), storage.FrozenCells(spelled(contents).flat))
    cells, target = cells_of(value), array.cells
    if mask is not None:
        cells = cells_of(
            elementwise(selected, PathValue(recorder, mask), wrap(cells), wrap(target[index]))
        )
    is_one = cells.size == 1 and type(target[index]) is not np.ndarray
    target[index] = cells.item() if is_one else cells
    return None


def _covers(view: View, index: object) -> bool:
    """Whether the index picks all of the array behind the view."""
    is_all = index is Ellipsis or (type(index) is slice and index == slice(None))
    return bool(is_all and view.size == storage.root_of(view).size and view.flags.c_contiguous)


def _detached(recorder: Recorder, array: Array, value: object) -> Formula:
    """The present entries of `value` in the shape of `array`, safe from later writes."""
    if shape_of(value) == array.shape:
        return formula_of(recorder, value)
    given = formula_of(recorder, value) if shape_of(value) else cells_of(value).item()
    return fusion.entrywise(recorder, lambda entry: entry, [given], array.shape)


def before_writing(recorder: Recorder, array: Array) -> None:
    """Check that an array may be written, and save it for the branches and loops around."""
    if not array.view.flags.writeable:
        raise InputError(f"{here()}: this array is a read-only view. Assign to a copy of it.")
    recorder.flow.before_change(root := storage.root_of(array.view))
    recorder.flow.note(storage.location_of(root, recorder.array_names.get(id(root), "")))


def _assign_in_memory(recorder: Recorder, array: Array, index: Any, value: object) -> None:
    keys = index if type(index) is tuple else (index,)
    part = array.view[keys if any(key is Ellipsis for key in keys) else (*keys, ...)]
    if storage.root_of(part) is storage.root_of(array.view):
        start, strides = storage.layout_of(part)
        return write(
            recorder,
            array,
            part.shape,
            lambda at: formulas.linear(recorder, start, at, strides),
            value,
        )
    start, strides = storage.layout_of(array.view)
    places = zip(np.indices(array.shape), strides, strict=True)
    positions = np.asarray(sum((at * stride for at, stride in places), start))[index]
    listed = formula_of(recorder, positions)
    return write(recorder, array, part.shape, lambda at: cast(Position, listed.entry(at)), value)


def _check_fit(own: tuple[int, ...], shape: tuple[int, ...]) -> None:
    pairs = zip(own[::-1], shape[::-1], strict=False)
    if len(own) > len(shape) or any(length not in (1, room) for length, room in pairs):
        raise InputError(f"{here()}: values of shape {own} do not fit a place of shape {shape}.")


def write(
    recorder: Recorder,
    array: Array,
    shape: tuple[int, ...],
    position: Callable[[Index], Position],
    value: object,
) -> None:
    """Move an array to a kernel's memory, and there assign to the position of each index."""
    _check_fit(own := shape_of(value), shape)
    if math.prod(shape):
        root = storage.root_of(array.view)
        given = formula_of(recorder, value) if own else cells_of(value).item()
        target = in_memory(recorder, storage.current_contents(root))
        written = fusion.overwritten(target, shape, position, given, recorder.flow.mask())
        if id(root) in recorder.array_names and written.version is not None:
            recorder.names.setdefault(written.version, recorder.array_names[id(root)])
        storage.set_contents(root, written)


def in_memory(recorder: Recorder, contents: Formula | storage.FrozenCells) -> Formula:
    """A formula that reads these contents from a kernel's memory."""
    if isinstance(contents, Formula):
        version, size, flags = fusion.version_of(contents), contents.size, is_flag(contents.sample)
    else:
        version, size = formulas.cells_written(recorder, contents), len(contents)
        flags = all(map(is_flag, contents))
    return formulas.of_version(recorder, version, size, flags)
