"""Makes and reshapes arrays whose shape has the path count in it, and joins halves of the paths."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from clexplore.errors import InputError
from clexplore.tracing import language
from clexplore.tracing.arrays import kind_of
from clexplore.tracing.casts import FLOAT
from clexplore.tracing.dtypes import kind_for
from clexplore.tracing.recorder import here
from clexplore.tracing.scripts import flats
from clexplore.tracing.scripts.broadcasts import broadcast, stacked
from clexplore.tracing.scripts.refusals import mixing, no_length
from clexplore.tracing.scripts.state import Extent, Learnt, state
from clexplore.tracing.scripts.trials import Length, apart
from clexplore.tracing.scripts.vectors import Positions, Vector, common_extent, replaced, spanning
from clexplore.tracing.values import PathValue

_MOST_TRACED = 1 << 16
"""The most entries of an array with no paths that is made ready to hold statistics."""


def lengths_of(shape: Any) -> tuple[Any, ...]:
    return tuple(shape) if isinstance(shape, tuple | list) else (shape,)


def layout(shape: Any) -> tuple[tuple[int, ...], int, Extent] | None:
    """The inner shape, the path axis and the extent of a shape that has paths."""
    lengths = lengths_of(shape)
    if len(lengths) == 1 and (place := flats.layout(lengths[0])):
        return place
    found = [(at, each) for at, x in enumerate(lengths) if (each := state().extent_of(x))]
    if not found:
        return None
    if any(type(x) is PathValue and at != found[0][0] for at, x in enumerate(lengths)):
        raise no_length()
    if found[1:] or (found[0][1].mask is not None and np.ndim(found[0][1].mask)):
        raise mixing("an array with two axes of paths" if found[1:] else "an axis of this length")
    axis, extent = found[0]
    return language.checked_shape([*lengths[:axis], 1, *lengths[axis + 1 :]]), axis, extent


def _filled(shape: Sequence[int], value: Any, dtype: Any) -> Any:
    kind, zeros = kind_of(value) if dtype is None else kind_for(dtype), language.zeros(list(shape))
    if kind == FLOAT and type(value) in (int, float) and not value:
        return zeros
    return np.full_like(zeros, value, kind.replace("b", "?"))


def full(shape: Any, fill_value: Any, dtype: Any = None, order: object = "C") -> Any:
    """An array with no paths is traced too, so that statistics can be stored in it."""
    if place := layout(shape):
        inner, axis, extent = place
        made = Vector(_filled(inner, 0.0, dtype or kind_of_any(fill_value)), axis, extent)
        if type(fill_value) is not int or fill_value:
            made = broadcast(lambda own, value: np.full_like(own, value), [made, fill_value])
        return made
    lengths = language.checked_shape(list(lengths_of(shape)))
    is_real = np.dtype(dtype or float).kind in "biuf" and not isinstance(fill_value, str | complex)
    if is_real and fill_value is not None and lengths and 0 < math.prod(lengths) <= _MOST_TRACED:
        return _filled(lengths, fill_value, dtype)
    return NotImplemented


def kind_of_any(value: Any) -> str:
    return kind_of(value.inner if type(value) is Vector else value).replace("b", "?")


def _constant(value: int) -> Callable[..., Any]:
    def make(shape: Any, dtype: Any = float, order: object = "C") -> Any:
        return full(shape, value, dtype or float)

    return make


def _like(value: Any = None) -> Callable[..., Any]:
    def make(a: Any, *given: Any, dtype: Any = None, shape: Any = None, **named: Any) -> Any:
        if not spanning(a) and type(a) is not np.ndarray:
            return NotImplemented
        fill, dtype = (*[value] * (value is not None), *given, *named.values(), dtype)[:2]
        if type(a) is Vector and a.is_flat:
            return broadcast(lambda own: np.full_like(own, fill, dtype), [a])
        if type(a) is Vector and shape is None and not a.ranks:
            return broadcast(lambda own, value: np.full_like(own, value, dtype), [a, fill])
        return full(a.shape if shape is None else shape, fill, dtype or a.dtype)

    return make


def _arange(*bounds: Any, **options: Any) -> Any:
    extent = state().extent_of(bounds[-1]) if 0 < len(bounds) < 3 else None
    if extent is None or not (len(bounds) == 1 or (type(bounds[0]) is int and not bounds[0])):
        return NotImplemented
    return Positions(extent, extent)


def _with_a_shape(called: Callable[..., Any]) -> Callable[..., Any]:
    """For a function of an array and then some lengths."""

    def call(a: Any, *args: Any, **options: Any) -> Any:
        extents = list[Extent]()

        def marked(value: Any) -> Any:
            extents.extend(filter(None, [extent := state().extent_of(value)]))
            return Length if extent else value

        args, options = replaced([args, options], marked)
        if not extents and not spanning(a):
            return NotImplemented
        extent = common_extent([Vector([0], 0, each) for each in extents]) if extents else None
        return apart(called, [a, *args], options, extent)

    return call


def _squeeze(a: Any, axis: Any = None) -> Any:
    if type(a) is Vector and axis is None:
        axis = tuple(at for at, x in enumerate(a.inner.shape) if x == 1 and at != a.axis)
    return apart(np.squeeze, [a, axis], {}) if spanning(a) else NotImplemented


def _joining(called: Callable[..., Any], axis_for: Callable[[int], int]) -> Callable[..., Any]:
    def join(arrays: Any, *args: Any, **options: Any) -> Any:
        pieces = list(map(stacked, arrays)) if spanning(arrays) else []
        if pieces and all(type(each) is Vector for each in pieces):
            axis = (*args, options.get("axis", axis_for(pieces[0].ndim)))[0]
            if axis is not None and axis % pieces[0].ndim == pieces[0].axis:
                return _halves_joined(pieces)
        return apart(called, [pieces, *args], options) if pieces else NotImplemented

    return join


def _halves_joined(pieces: list[Vector]) -> Vector:
    extent, own = common_extent(pieces), state()
    if len(pieces) != 2 or extent.mask is not None or (own.factor == 2 and not extent.is_half):
        raise mixing("joining these arrays along the paths")
    if not extent.is_half:
        raise Learnt(is_halved=True, factor=2)
    first, second = pieces
    if (first.inner.shape, first.axis) != (second.inner.shape, second.axis):
        raise InputError(f"{here()}: {first} and {second} cannot be joined.")
    return Vector(np.where(own.halves(), first.inner, second.inner), first.axis, Extent())


def _append(arr: Any, values: Any, axis: int | None = None) -> Any:
    if not spanning([arr, values]):
        return NotImplemented
    pieces = [np.ravel(arr), np.ravel(values)] if axis is None else [arr, values]
    return FUNCTIONS[np.concatenate](pieces, axis or 0)


def _vstack(tup: Any, **options: Any) -> Any:
    if not spanning(tup):
        return NotImplemented
    return FUNCTIONS[np.concatenate](list(map(np.atleast_2d, tup)), 0, **options)


def _as_array(copies: bool) -> Callable[..., Any]:
    def convert(a: Any, dtype: Any = None, *, copy: bool | None = None) -> Any:
        if not spanning(a):
            return NotImplemented
        made = stacked(a)
        return made.astype(dtype or made.dtype, copy=copies if copy is None else copy)

    return convert


FUNCTIONS: dict[object, Callable[..., Any]] = {
    np.zeros: _constant(0),
    np.empty: _constant(0),
    np.ones: _constant(1),
    np.full: full,
    np.zeros_like: _like(0),
    np.empty_like: _like(0),
    np.ones_like: _like(1),
    np.full_like: _like(),
    np.arange: _arange,
    np.squeeze: _squeeze,
    np.concatenate: _joining(np.concatenate, lambda ndim: 0),
    np.hstack: _joining(np.hstack, lambda ndim: min(ndim - 1, 1)),
    np.vstack: _vstack,
    np.append: _append,
    np.array: _as_array(True),
    **dict.fromkeys((np.copy, np.ascontiguousarray), _as_array(True)),
    **dict.fromkeys((np.asarray, np.asanyarray), _as_array(False)),
    **{each: _with_a_shape(each) for each in (np.reshape, np.broadcast_to, np.tile, np.repeat)},
    np.shape: lambda a: stacked(a).shape if spanning(a) else NotImplemented,
    np.ndim: lambda a: stacked(a).ndim if spanning(a) else NotImplemented,
    np.size: lambda a, axis=None: (
        NotImplemented if not spanning(a) else a.size if axis is None else a.shape[axis]
    ),
}
"""Each gives `NotImplemented` where NumPy or a model's own tracing should do the work."""
