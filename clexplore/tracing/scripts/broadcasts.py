"""Elementwise work on vectors, which follows NumPy's rules of broadcasting."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from clexplore.errors import InputError
from clexplore.tracing.arrays import shape_of
from clexplore.tracing.recorder import here
from clexplore.tracing.scripts.refusals import mixing
from clexplore.tracing.scripts.state import state
from clexplore.tracing.scripts.vectors import Vector, common_extent, inner_of, spanning


def stacked(value: Any) -> Any:
    """A list with vectors in it as the one array that NumPy would make of it."""
    if type(value) in (list, tuple) and spanning(value):
        return np.stack(list(map(stacked, value)))
    return value


def broadcast(function: Callable[..., Any], operands: Sequence[Any]) -> Any:
    """`function` of the operands' inner arrays. It may give a tuple of arrays."""
    operands = list(map(stacked, operands))
    vectors: list[Vector] = spanning(operands)
    extent, back = common_extent(vectors), vectors[0].inner.ndim - vectors[0].axis
    if any(each.inner.ndim - each.axis != back for each in vectors):
        raise mixing("broadcasting one axis of paths against another")
    for other in (each for each in operands if type(each) is not Vector):
        _check_beside(shape_of(other), 1 if vectors[0].is_flat else back, vectors[0])
    found = function(*map(inner_of, operands))
    if type(found) is tuple:
        return tuple(Vector(each, np.ndim(each) - back, extent) for each in found)
    return Vector(found, np.ndim(found) - back, extent)


def _check_beside(shape: tuple[int, ...], back: int, vector: Vector) -> None:
    """An array with no paths must not have a length of its own where they are."""
    if vector.is_flat and shape not in ((), (1,)):
        raise mixing("arithmetic between what a mask has picked and another array")
    if len(shape) < back or shape[-back] == 1:
        return
    hint = ""
    if shape[-back] == state().count.known:
        hint = (
            " That length only equals the path count. If this is data with a row for each path, "
            "make it an argument, and name it and its axis: paths={'z': 0}."
        )
    raise InputError(f"{here()}: an array of shape {shape} does not broadcast with {vector}.{hint}")


def applied(ufunc: np.ufunc, operands: Sequence[Any], options: dict[str, Any]) -> Any:
    (target,), kept = options.pop("out", (None,)), options.pop("where", True)
    dtype = options.pop("dtype", None)
    if not spanning(operands):  # Only the place of the result has paths.
        found = ufunc(*operands, **options)
    else:
        found = broadcast(lambda *inner: ufunc(*inner, **options), operands)
    if dtype is not None:
        found = found.astype(dtype)
    if target is None:
        return found
    if type(target) is not Vector:
        raise InputError(
            f"{here()}: an array with no axis of paths cannot take {found} in place. Give it that "
            "axis, or write a = a + x."
        )
    if not np.can_cast(np.result_type(getattr(found, "dtype", bool)), target.dtype, "same_kind"):
        raise InputError(
            f"{here()}: as in NumPy, an array of {target.dtype} cannot take {found.dtype} in place."
        )
    target[...] = found if kept is True else np.where(kept, found, target)
    return target
