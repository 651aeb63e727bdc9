"""Arrays of one axis that has several entries for each path, from `ravel` or a size `n * steps`.

Each keeps its axes inside, with a mask that picks every entry.
"""

import math
import operator
from typing import Any

import numpy as np

from clexplore.errors import InputError
from clexplore.tracing.arrays import as_array, depends_on_path, plain
from clexplore.tracing.recorder import here
from clexplore.tracing.scripts.broadcasts import stacked
from clexplore.tracing.scripts.refusals import mixing
from clexplore.tracing.scripts.state import Extent, Learnt, state
from clexplore.tracing.scripts.vectors import Vector, narrowed


def _every_entry(extent: Extent, shape: tuple[int, ...]) -> Extent:
    return narrowed(extent, as_array(np.ones(shape, bool)))


def layout(length: Any) -> tuple[tuple[int, ...], int, Extent] | None:
    """For `n * steps`. Where its paths lie is free to choose, so it follows any later reshape."""
    own = state()
    if not own.multiples.follows(length) or own.factor == 2:
        return None
    is_usual = 0 < (own.multiples.share(length.node) or 0) <= 2
    if is_usual or not (times := own.multiples.whole_multiple(length)):
        return None
    if times == 1:
        return (1,), 0, Extent()
    own.flat_lengths.add(times)
    rows = dict(own.hindsight.rows).get(times, 1)
    return (shape := (rows, 1, times // rows)), 1, _every_entry(Extent(), shape)


def ravel(a: Any) -> Any:
    """As in NumPy, it is a view only of what is contiguous."""
    a = stacked(a)
    if type(a) is not Vector or a.is_flat or a.ranks:
        return a
    view = a.inner.view
    is_packed = view.strides[a.axis] == view.itemsize * math.prod(view.shape[a.axis :])
    inner = a.inner if is_packed and view.flags.c_contiguous else a.inner.copy()
    if view.size == 1:
        return Vector(inner.reshape(1), 0, a.extent)
    return Vector(inner, a.axis, _every_entry(a.extent, view.shape))


def is_whole(a: Any) -> bool:
    """Whether it is such an array, and no mask has picked from it."""
    if type(a) is not Vector or not a.is_flat or depends_on_path(a.extent.mask):
        return False
    return bool(np.all(plain(a.extent.mask)))


def reshaped(a: Vector, lengths: tuple[Any, ...]) -> Vector:
    own, extent, entries = state(), a.extent._replace(mask=None), a.inner.size
    extents = list(map(own.extent_of, lengths))
    shape = [1 if each else operator.index(x) for each, x in zip(extents, lengths, strict=True)]
    axes = [at for at, each in enumerate(extents) if each]
    if not axes and shape.count(-1) == 1 and math.prod(shape) == -entries:
        axes = [shape.index(-1)]
    elif len(axes) != 1 or extents[axes[0]] != extent:
        raise mixing("reshape() to this shape")
    try:
        inner = a.inner.reshape(shape)
    except ValueError:
        raise InputError(f"{here()}: {entries} entries a path do not fill this shape.") from None
    rows = math.prod(inner.shape[: axes[0]])
    if rows == math.prod(a.inner.shape[: a.axis]):
        return Vector(inner, axes[0], extent)
    if entries in own.flat_lengths and entries not in dict(own.hindsight.rows):
        raise Learnt(rows=(*own.hindsight.rows, (entries, rows)))
    raise mixing("reshape() to this shape")
