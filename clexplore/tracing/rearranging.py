"""NumPy's functions that move entries without computing, such as reshape and concatenate.

NumPy itself does the work, on the cells or on a view.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np

from clexplore.tracing import dispatch
from clexplore.tracing.arrays import (
    as_array,
    cells_of,
    depends_on_path,
    kind_of,
    lazy_formula,
    plain,
    shape_of,
    wrap,
)
from clexplore.tracing.casts import FLOAT, INT, KINDS, unified
from clexplore.tracing.dtypes import as_kind, fit_to_store, kind_for
from clexplore.tracing.labelled import Labelled, by_pandas
from clexplore.tracing.language import zeros
from clexplore.tracing.lookups import take
from clexplore.tracing.operators import Operators, handles
from clexplore.tracing.recorder import current
from clexplore.tracing.storage import Cells

Called = Callable[..., Any]
_COPYING_MODES = ("constant", "edge", "wrap", "reflect", "symmetric")


@handles(np.reshape, np.ravel, np.transpose, np.flip, np.roll, np.copy, np.repeat, np.tile)
@handles(np.squeeze, np.expand_dims, np.broadcast_to, np.diagonal, np.swapaxes, np.moveaxis)
@handles(np.atleast_1d, np.atleast_2d, np.atleast_3d, np.fliplr, np.flipud, np.rot90, np.rollaxis)
@handles(np.split, np.array_split, np.hsplit, np.vsplit, np.dsplit, np.matrix_transpose, np.real)
@handles(np.take, np.delete, np.compress, np.resize, np.take_along_axis)
@handles(np.lib.stride_tricks.sliding_window_view)
def _of_view(called: Called, args: Sequence[Any], options: dict[str, Any]) -> object:
    at = int(called is np.compress)
    if called.__name__.startswith("atleast") and args[1:]:
        return tuple(map(called, args))
    if called is np.take and args[1:] and depends_on_path(args[1]) and not (args[2:] or options):
        table, at = as_array(args[0]).ravel(), cast(Any, as_kind(args[1], INT))
        return take(table, np.where(at < 0, at + len(table), at))
    others = [*args[:at], *args[at + 1 :]]
    if len(args) <= at or "out" in options or depends_on_path([others, options]):
        return dispatch.function(called, args, options)
    if type(args[at]) is Labelled:
        return by_pandas(called, args, options, moves=True)
    others, options = plain(others, escapes=False), plain(options, escapes=False)
    return as_array(args[at]).rearranged(
        lambda view: called(*others[:at], view, *others[at:], **options)
    )


@handles(np.diag, np.diagflat, np.tril, np.triu)
def _with_zeros(called: Called, args: Sequence[Any], options: dict[str, object]) -> object:
    if not args or depends_on_path([args[1:], options]):
        return dispatch.function(called, args, options)
    if called is np.diag and len(shape_of(args[0])) == 2:
        return _of_view(called, args, options)
    found = wrap(called(cells_of(args[0]), *plain(args[1:]), **plain(options)))
    return as_kind(found, kind_of(args[0]))


@handles(np.stack, np.hstack, np.vstack, np.dstack, np.column_stack)
def _stack(called: Called, args: Sequence[Any], options: dict[str, Any]) -> object:
    if not args or "out" in options or args[2:]:
        return dispatch.function(called, args, options)
    dtype, options = options.get("dtype"), {k: v for k, v in options.items() if k == "axis"}
    found = wrap(unified(called(list(map(cells_of, args[0])), *plain(args[1:]), **plain(options))))
    return found if dtype is None else as_kind(found, kind_for(dtype))


@handles(np.concatenate)
def _concatenate(called: Called, args: Sequence[Any], options: dict[str, object]) -> object:
    joined = None if options or len(args) != 1 else _joined(list(args[0]))
    return _stack(called, args, options) if joined is None else joined


@handles(np.append)
def _append(_: Called, args: Sequence[Any], options: dict[str, Any]) -> object:
    def append(arr: Any, values: Any, axis: int | None = None) -> object:
        pieces = [
            as_array(each) if isinstance(each, Operators | list | tuple) else each
            for each in (arr, values)
        ]
        if axis is None:
            return np.concatenate(list(map(np.ravel, pieces)))
        return np.concatenate(pieces, axis)

    return append(*args, **options)


def _joined(pieces: list[Any]) -> object:
    """Join flat pieces in a kernel's memory if one is long and differs by path, or return None."""
    shapes = list(map(shape_of, pieces))
    are_known = all(each.known for each in filter(None, map(lazy_formula, pieces)))
    if are_known or any(len(shape) != 1 for shape in shapes):
        return None
    ends = list(itertools.accumulate((length for (length,) in shapes), initial=0))
    joined, kind = zeros(ends[-1]), max(map(kind_of, pieces), key=KINDS.index)
    for piece, (start, stop) in zip(pieces, itertools.pairwise(ends), strict=True):
        joined[start:stop] = piece
    return joined if kind == FLOAT else as_kind(joined, kind)


@handles(np.insert)
def _insert(_: Called, args: Sequence[Any], options: dict[str, Any]) -> object:
    def insert(arr: Any, obj: Any, values: Any, axis: int | None = None) -> object:
        if depends_on_path(obj):
            return dispatch.function(np.insert, args, options)
        given = cells_of(fit_to_store(current("np.insert"), array := as_array(arr), values))
        return wrap(np.insert(array.cells, plain(obj, escapes=False), given, axis))

    return insert(*args, **options)


@handles(np.pad)
def _pad(called: Called, args: Sequence[Any], options: dict[str, Any]) -> object:
    def pad(array: Any, pad_width: Any, mode: str = "constant", **more: Any) -> object:
        level = more.pop("constant_values", 0)
        if mode not in _COPYING_MODES or more or shape_of(level):
            return dispatch.function(called, args, options)
        level = fit_to_store(current("np.pad"), as_array(array), level)
        cells: Cells = np.append(cells_of(array), cells_of(level))
        places = np.arange(cells.size - 1).reshape(shape_of(array))
        edge: Any = {"constant_values": -1} if mode == "constant" else {}
        return wrap(cells[called(places, plain(pad_width, escapes=False), mode, **edge)])

    return pad(*args, **options)
