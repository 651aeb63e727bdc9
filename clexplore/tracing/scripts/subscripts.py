"""Reads and writes by an index, where the array or the index has an axis of paths."""

import operator
from typing import Any, NamedTuple

import numpy as np

from clexplore.errors import InputError, PositionError
from clexplore.tracing.arrays import Array, as_array, cells_of, kind_of, positions_of, shape_of
from clexplore.tracing.casts import BOOL, FLOAT
from clexplore.tracing.control import indexing
from clexplore.tracing.operators import handles
from clexplore.tracing.recorder import here
from clexplore.tracing.scripts.alikeness import are_alike
from clexplore.tracing.scripts.broadcasts import broadcast, stacked
from clexplore.tracing.scripts.pairs import of_first_half
from clexplore.tracing.scripts.refusals import mixing
from clexplore.tracing.scripts.state import Extent, state
from clexplore.tracing.scripts.statistics import at_rank, by_cell
from clexplore.tracing.scripts.vectors import (
    READ,
    WRITE,
    Positions,
    Ranks,
    Vector,
    are_same,
    common_extent,
    narrowed,
    spanning,
)
from clexplore.tracing.values import Number, PathValue

_ALL = slice(None)


class _Place(NamedTuple):
    """What an index picks of a vector."""

    key: tuple[Any, ...]
    """For the inner array. It keeps the path axis."""
    axis: int
    """Where the paths are in what that gives."""
    extent: Extent
    shown_axis: int
    """Where NumPy has them, which moves advanced indices that are apart to the front."""
    is_view: bool


def _is_mask(key: Any) -> bool:
    return type(key) is Vector and kind_of(key.inner) == BOOL


def positions(mask: Vector) -> Positions:
    if mask.ndim > 1 or mask.is_flat:
        raise mixing("asking for the places of entries on several axes")
    return Positions(narrowed(common_extent([mask]), mask.inner.astype(bool).item()), mask.extent)


def _axes_taken(key: Any) -> int:
    if key is None or key is Ellipsis:
        return 0
    is_flags = _is_mask(key) or (type(key) in (np.ndarray, Array) and key.dtype == bool)
    return int(key.ndim) if is_flags else 1


def _spelled_out(a: Vector, key: Any) -> tuple[list[Any], int]:
    """An index for every axis, and which of them is for the paths."""
    keys = list(key) if type(key) is tuple else [key]
    keys = [each[0] if type(each) is tuple and spanning(each) else each for each in keys]
    spare = a.ndim - sum(map(_axes_taken, keys))
    if spare < 0:
        raise PositionError(f"{here()}: there are too many indices for {a}.")
    at = next((at for at, each in enumerate(keys) if each is Ellipsis), len(keys))
    keys[at : at + 1] = [_ALL] * spare
    ends = np.cumsum(list(map(_axes_taken, keys)))
    return keys, int(np.searchsorted(ends, a.axis, "right"))


def _paths_picked(a: Vector, key: Any) -> Extent:
    if _is_mask(key) and key.ndim == 1:
        key = positions(key)
    if type(key) is Positions:
        common_extent([a, Vector([0], 0, key.among)])
        return key.extent
    if type(key) is slice and (key.step is None or (type(key.step) is int and key.step == 1)):
        start, stop = (
            state().extent_of(x) if state().multiples.follows(x) else x
            for x in (key.start, key.stop)
        )
        start, stop = 0 if start is None else start, a.extent if stop is None else stop
        half, is_plain = Extent(True), a.extent.mask is None and not a.extent.is_half
        if type(start) is int and not start and type(stop) is Extent and are_same(stop, a.extent):
            return a.extent
        if is_plain and type(stop) is Extent and (start, stop) in ((0, half), (half, a.extent)):
            return Extent(mask=state().halves() if stop.is_half else ~state().halves())
    raise mixing("this index along the paths")


def _place(a: Vector, keys: list[Any], at: int) -> _Place:
    own, extent = keys[at], _paths_picked(a, keys[at])
    known: list[Any] = [_ALL if place == at else _plain(x) for place, x in enumerate(keys)]
    is_advanced = type(own) is not slice
    if is_advanced and any(np.ndim(each) for each in known):
        raise mixing("pairing paths with the entries of another index")

    def axis_with(key: Any) -> int:
        shape = list(a.inner.shape)
        lengths = []
        for shape[a.axis] in 1, 2:
            picked = np.ones(shape[a.axis], bool) if key is None else key
            lengths.append(np.broadcast_to(0, shape)[(*known[:at], picked, *known[at + 1 :])].shape)
        return int(np.argmax(np.not_equal(*lengths)))

    axis = axis_with(_ALL)
    shown = axis_with(None) if is_advanced else axis
    return _Place(tuple(known), axis, extent, shown, not is_advanced)


def _plain(key: Any) -> Any:
    if type(key) is slice:
        return slice(
            *(x if x is None else operator.index(x) for x in (key.start, key.stop, key.step))
        )
    return positions_of(key)


@handles(READ)
def read(a: Any, key: Any) -> Any:
    if a is np.c_ or a is np.r_:
        return (np.column_stack if a is np.c_ else np.concatenate)(list(key))
    if type(a) is Positions and (type(key) is Positions or _is_mask(key)):
        return Positions(_paths_picked(Vector([0], 0, a.extent), key), a.among)
    if type(a) is not Vector:
        return _looked_up(a, key)
    if a.ranks:
        return _by_rank(a, key)
    if _is_mask(key) and (key.ndim > 1 or key.is_flat):
        return Vector(a.inner.copy(), a.axis, narrowed(a.extent, _entries_of(a, key)))
    if a.is_flat:
        raise mixing("an index into what a mask has picked")
    keys, at = _spelled_out(a, key)
    if _differs_by_path(keys, at):
        part, inner_key = _by_own_index(a, keys, at)
        found = indexing.read(state().recorder, part.on_one_path, inner_key)
        return Vector(as_array(found)[None], 0, part.extent)
    place = _place(a, keys, at)
    inner: Any = a.inner[place.key]
    if not place.is_view:
        inner = np.moveaxis(inner.copy(), place.axis, place.shown_axis)
    return Vector(inner, place.shown_axis, place.extent)


def _entries_of(a: Vector, mask: Vector) -> Array:
    common_extent([a, mask])
    if (mask.inner.shape, mask.axis) != (a.inner.shape, a.axis):
        raise mixing(f"a mask like {mask} on {a}")
    return mask.inner.copy()


def _differs_by_path(keys: list[Any], at: int) -> bool:
    return bool(spanning(keys[:at] + keys[at + 1 :]))


def _by_own_index(a: Vector, keys: list[Any], at: int) -> tuple[Vector, tuple[Any, ...]]:
    """For `a[np.arange(n), index]`: the paths that are picked, and the index on one path."""
    others = keys[:at] + keys[at + 1 :]
    indices = spanning(others)
    is_single = all(type(x) is Vector and x.ndim == 1 and not _is_mask(x) for x in indices)
    if type(keys[at]) is slice or not is_single or any(x is None for x in others):
        raise mixing("an index of paths along another axis")
    if any(type(each) is slice for each in keys[: max(map(_at_which(keys), [keys[at], *indices]))]):
        raise mixing("this order of indices")
    part = Vector(a.inner, a.axis, _paths_picked(a, keys[at]))
    common_extent([part, *indices])
    inner = (_harmless(each).item() if type(each) is Vector else each for each in others)
    return part, tuple(map(_unknown, inner))


def _at_which(keys: list[Any]) -> Any:
    return lambda key: next(at for at, each in enumerate(keys) if each is key)


def _unknown(key: Any) -> Any:
    return key.__index__() if type(key) is Number else key


def _harmless(index: Vector) -> Any:
    """A path that was not picked may have any index, and must not fail the run."""
    return index.inner if index.extent.mask is None else np.where(index.extent.mask, index.inner, 0)


def _looked_up(table: Any, key: Any) -> Any:
    """In a table that has no paths, by indices that have."""
    keys = list(key) if type(key) is tuple else [key]
    indices = spanning(keys)
    is_leading = all(type(each) is not slice and each is not None for each in keys[: len(indices)])
    rest = [each for each in keys[len(indices) :] if type(each) is not slice or each != _ALL]
    if type(table) is Positions or any(type(x) is not Vector or _is_mask(x) for x in indices):
        raise mixing("this index")
    if not is_leading or any(type(each) is not Vector for each in keys[: len(indices)]) or rest:
        known = tuple(_ALL if type(each) is Vector else each for each in keys)
        if any(type(each) is slice for each in keys[: max(map(_at_which(keys), indices))]):
            return _behind_slices(table, keys, indices)
        return _looked_up(table[known], tuple(indices))
    return _by_leading_indices(table, indices)


def _by_leading_indices(table: Any, indices: list[Vector]) -> Vector:
    shape, recorder = shape_of(table), state().recorder
    rows = table if type(table) is np.ndarray else as_array(table)
    rows = rows.reshape(-1, *shape[len(indices) :])
    places = broadcast(lambda *each: _raveled(each, shape) if each[1:] else each[0], indices)
    cells = as_array(_harmless(places)).cells
    found = [
        indexing.read(recorder, rows, at) if type(at) is PathValue else rows[at]
        for at in cells.flat
    ]
    inner = as_array(found).reshape(cells.shape + rows.shape[1:]).astype(rows.dtype)
    return Vector(inner, places.axis, places.extent)


def _raveled(indices: Any, shape: tuple[int, ...]) -> Any:
    """One that is out of range gives a place that is, too."""
    place, is_inside = 0, True
    for index, length in zip(indices, shape, strict=False):
        is_inside = is_inside & (index >= -length) & (index < length)
        place = place * length + np.where(index < 0, index + length, index)
    return np.where(is_inside, place, np.prod(shape))


def _behind_slices(table: Any, keys: list[Any], indices: list[Vector]) -> Any:
    if len(indices) > 1 or any(type(x) is not slice and x is not indices[0] for x in keys):
        raise mixing("this order of indices")
    at = _at_which(keys)(indices[0])
    part = table[tuple(_ALL if each is indices[0] else each for each in keys)]
    found, count = _looked_up(np.moveaxis(part, at, 0), indices[0]), indices[0].ndim
    return np.moveaxis(found, range(count), range(at, at + count))


def _by_rank(a: Vector, key: Any) -> Any:
    assert a.ranks
    start, stop, is_falling = a.ranks

    def rank(at: Any) -> Any:
        """As if the array were rising."""
        if type(at) not in (int, Number, np.int64):
            raise mixing("this index into a sorted array")
        return (stop if at < 0 else start) + at

    if type(key) is not slice:
        if not start <= (found := rank(key)) < stop:
            raise PositionError(f"{here()}: this index is outside the sorted paths.")
        return at_rank(a, start + stop - 1 - found if is_falling else found)
    if key.start is key.stop is None and type(key.step) is int and key.step == -1:
        return Vector(a.inner, 0, a.extent, Ranks(start, stop, not is_falling))
    if key.step is not None:
        raise mixing("a step through a sorted array")
    first = start if key.start is None else np.clip(rank(key.start), start, stop)
    last = stop if key.stop is None else np.clip(rank(key.stop), first, stop)
    if is_falling:
        first, last = start + stop - last, start + stop - first
    return Vector(a.inner, 0, a.extent, Ranks(first, last, is_falling))


@handles(WRITE)
def write(a: Any, key: Any, value: Any) -> None:
    value = stacked(value)
    if type(a) is not Vector:
        raise InputError(
            f"{here()}: this {type(a).__name__} has no axis of paths, so paths cannot index it or "
            "be stored in it. Make it an array with the path count in its shape."
        )
    common_extent([a])
    part: Any
    if _is_mask(key) and (key.ndim > 1 or key.is_flat):
        picked = Vector(a.inner, a.axis, narrowed(a.extent, _entries_of(a, key)))
        a.inner[...] = _stored(picked, value, a.extent)
    elif a.is_flat and (key is Ellipsis or (type(key) is slice and key == _ALL)):
        a.inner[...] = _stored(a, value, a.extent)
    elif a.is_flat:
        raise mixing("an index into what a mask has picked")
    elif _differs_by_path(*(spelled := _spelled_out(a, key))):
        part, inner_key = _by_own_index(a, *spelled)
        new = as_array(_stored(read(a, key), value, Extent()))[0]
        indexing.write(state().recorder, part.on_one_path, inner_key, new)
    else:
        place = _place(a, *spelled)
        part = a.inner[place.key]
        old = np.moveaxis(part, place.axis, place.shown_axis)
        new = _stored(Vector(old, place.shown_axis, place.extent), value, Extent())
        a.inner[place.key] = np.moveaxis(new, place.shown_axis, place.axis)


def _stored(old: Vector, value: Any, whole: Extent) -> Any:
    """The inner array of a place once it has taken `value` on its paths."""
    mask, halves = old.extent.mask, state().first_half
    is_half = type(value) is Vector and value.extent.is_half and value.extent.mask is None
    sides = [] if halves is None else [are_alike(mask, each) for each in (halves, ~halves)]
    if is_half and any(sides):
        state().of_pairs.update(x.node for x in cells_of(value.inner).flat if type(x) is PathValue)
        value = Vector(value.inner, value.axis, old.extent)
    elif type(value) is Vector and sides[1:] == [True] and are_alike(value.extent.mask, halves):
        value = Vector(by_cell(of_first_half, value.inner), value.axis, old.extent)

    def store(own: Any, new: Any) -> Any:
        if np.broadcast_shapes(own.shape, shape_of(new))[-own.ndim :] != own.shape:
            raise InputError(f"{here()}: {value} does not fit a place like {old}.")
        if kind_of(own) not in (FLOAT, kind_of(new)):
            new = as_array(new).astype(own.dtype)
        new = np.broadcast_to(np.reshape(new, shape_of(new)[-own.ndim :]), own.shape)
        is_all = mask is None or mask is whole.mask
        return new if is_all else np.where(mask, new, own)

    return broadcast(store, [old, value]).inner
