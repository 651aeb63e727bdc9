"""NumPy's functions along an axis of one path's array, such as sum, sort and matmul.

A long array gives one fused loop, and a short one an operation for each cell.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from functools import reduce as fold
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from clexplore.errors import InputError, UsageError
from clexplore.tracing import fusion
from clexplore.tracing.arrays import (
    Traced,
    array_of,
    as_array,
    boxed,
    cells_of,
    depends_on_path,
    formula_of,
    kind_of,
    lazy_formula,
    plain,
    shape_of,
    wrap,
)
from clexplore.tracing.broadcasting import elementwise, selected
from clexplore.tracing.casts import BOOL
from clexplore.tracing.formulas import LONG
from clexplore.tracing.recorder import current, here
from clexplore.tracing.storage import Cells
from clexplore.tracing.ufuncs import ON_CELLS
from clexplore.tracing.values import PathValue, Scalar, apply, is_flag

Axis = int | tuple[int, ...] | None

_OF_NOTHING = {"add": 0.0, "multiply": 1.0, "logical_or": False, "logical_and": True}


def _rows(array: object, axis: Axis) -> tuple[list[list[Scalar]], tuple[int, ...]]:
    """The runs of cells along `axis`, and the shape of the other axes."""
    if type(array) is PathValue:
        raise UsageError(
            f"{here()}: a model describes one path, and this is one value on it, so there is "
            "nothing to reduce. For the mean across paths, write cx.mean(x). For several values "
            "of one path, write np.stack(values) first."
        )
    cells = cells_of(array)
    axis = None if not cells.ndim and axis in (0, -1) else axis  # NumPy allows these of a number.
    axes = range(cells.ndim) if axis is None else np.atleast_1d(plain(axis, escapes=False)).tolist()
    cells = np.moveaxis(cells, list(axes), range(-len(axes), 0))
    rest = cells.shape[: cells.ndim - len(axes)]
    return cells.reshape(math.prod(rest), math.prod(cells.shape[len(rest) :])).tolist(), rest


def collapse(
    function: Callable[[list[Scalar]], Scalar], array: Any, axis: Axis, keepdims: bool
) -> Traced:
    """Replace each run of cells along an axis by one value."""
    rows, rest = _rows(array, axis)
    cells = boxed([function(row) for row in rows], rest)
    if keepdims:
        cells = np.expand_dims(cells, tuple(range(np.ndim(array))) if axis is None else axis)
    return wrap(cells)


def _transform(
    function: Callable[[list[Scalar]], Sequence[Scalar]], array: object, axis: int | None
) -> Traced:
    """Replace each run of cells along an axis by another run."""
    rows, rest = _rows(array, axis)
    results = [function(row) for row in rows]
    cells = boxed(
        [cell for row in results for cell in row], (*rest, len(results[0]) if results else 0)
    )
    return wrap(cells if axis is None else np.moveaxis(cells, -1, axis))


def _operands(op: str, row: list[Scalar]) -> list[Scalar]:
    if op in ("add", "multiply"):  # np.sum counts truth values, though True + True is True.
        return [apply("indicator", cell) if is_flag(cell) else cell for cell in row]
    if op.startswith("logical"):
        return [cell if is_flag(cell) else apply("nonzero", cell) for cell in row]
    return row


def _fold(op: str, row: list[Scalar]) -> Scalar:
    if not row and op not in _OF_NOTHING:
        raise InputError(f"{here()}: an empty array has no {op}.")
    return fold(ON_CELLS[op], _operands(op, row)) if row else _OF_NOTHING[op]


def reduce(op: str, a: object, axis: Axis = None, *, keepdims: bool = False) -> Traced:
    if not (op in fusion.FUSED_FOLDS and _is_long(a)):
        return collapse(partial(_fold, op), a, axis, keepdims)
    axes, source = axes_of(a, axis), formula_of(current("A reduction"), a)
    found = array_of(fusion.reduced(op, source, axes))
    return as_array(found).rearranged(partial(np.expand_dims, axis=axes)) if keepdims else found


def _is_long(a: object) -> bool:
    formula = lazy_formula(a)
    return formula is not None and formula.size >= LONG


def axes_of(a: object, axis: Axis) -> tuple[int, ...]:
    ndim = len(shape_of(a))
    given = range(ndim) if axis is None else np.atleast_1d(plain(axis, escapes=False)).tolist()
    return tuple(sorted(normalize_axis_tuple(tuple(given), ndim)))


def _length(a: object, axis: Axis) -> int:
    return math.prod(shape_of(a)[each] for each in axes_of(a, axis))


def accumulate(op: str, a: object, axis: int | None = None) -> Traced:
    if op in fusion.FUSED_FOLDS and _is_long(a):
        a = as_array(a).ravel() if axis is None else a
        return array_of(fusion.running(op, formula_of(current("A sum"), a), *axes_of(a, axis)))
    step = ON_CELLS[op]
    return _transform(lambda row: list(itertools.accumulate(_operands(op, row), step)), a, axis)


def _mean(a: object, axis: Axis = None, *, keepdims: bool = False) -> Traced:
    if _is_long(a):
        return reduce("add", a, axis, keepdims=keepdims) / _length(a, axis)
    return collapse(lambda row: apply("divide", _fold("add", row), len(row)), a, axis, keepdims)


def _variance(a: object, axis: Axis = None, *, ddof: int = 0, keepdims: bool = False) -> Traced:
    def variance(row: list[Scalar]) -> Scalar:
        mean = apply("divide", _fold("add", row), len(row))
        squares = [apply("square", apply("subtract", cell, mean)) for cell in row]
        return apply("divide", _fold("add", squares), len(row) - ddof)

    if _is_long(a):
        squares = np.square(as_array(a) - _mean(a, axis, keepdims=True))
        return reduce("add", squares, axis, keepdims=keepdims) / (_length(a, axis) - ddof)
    return collapse(variance, a, axis, keepdims)


def _deviation(a: object, axis: Axis = None, *, ddof: int = 0, keepdims: bool = False) -> Any:
    return np.sqrt(_variance(a, axis, ddof=ddof, keepdims=keepdims))


def _position_of(op: str, a: object, axis: Axis = None, *, keepdims: bool = False) -> Traced:
    def position(row: list[Scalar]) -> Scalar:
        best = row[0]
        found: Scalar = 0
        for index, cell in enumerate(row[1:], start=1):
            # Like NumPy, stay with the first of equal values, and with the first NaN.
            improved = apply(op, best, cell)
            stays = apply("logical_or", apply("equal", improved, best), apply("isnan", best))
            best, found = improved, apply("where", stays, found, index)
        return found

    return collapse(position, a, axis, keepdims)


def _difference(a: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Any:
    def edge(given: Any) -> Any:
        shape = list(shape_of(a))
        shape[axis] = 1
        return given if shape_of(given) else wrap(np.broadcast_to(cells_of(given), shape))

    if n and (prepend is not None or append is not None):
        first, last = ([] if each is None else [edge(each)] for each in (prepend, append))
        pieces: Any = [*first, as_array(a), *last]
        a = np.concatenate(pieces, axis) if len(shape_of(a)) > 1 else np.concatenate(pieces)

    def step(earlier: Scalar, later: Scalar) -> Scalar:
        both_flags = is_flag(earlier) and is_flag(later)
        return apply("not_equal" if both_flags else "subtract", later, earlier)

    for _ in range(n):
        if _is_long(a):
            before, a = (slice(None),) * axes_of(a, axis)[0], as_array(a)
            a = elementwise(step, a[(*before, slice(-1))], a[(*before, slice(1, None))])
        else:
            a = _transform(lambda row: list(map(step, row, row[1:])), a, axis)
    return a


def _exchanges(count: int) -> Iterator[tuple[int, int]]:
    """The pairs of Batcher's merge exchange sort (Knuth, algorithm 5.2.2 M)."""
    top = 1 << (count - 1).bit_length() >> 1
    bit = top
    while bit:
        span, residue, distance = top, 0, bit
        while distance:
            yield from ((i, i + distance) for i in range(count - distance) if i & bit == residue)
            span, residue, distance = span >> 1, bit, span - bit
        bit >>= 1


def sorted_row(row: list[Scalar]) -> list[Scalar]:
    for low, high in _exchanges(len(row)):
        # NumPy sorts NaN last: fmin drops it and maximum keeps it.
        pair = row[low], row[high]
        if all(map(is_flag, pair)):
            row[low], row[high] = apply("logical_and", *pair), apply("logical_or", *pair)
        else:
            row[low], row[high] = apply("fmin", *pair), apply("maximum", *pair)
    return row


def _sort(
    a: object, axis: int | None = -1, kind: object = None, *, stable: object = None
) -> Traced:
    return _transform(sorted_row, a, axis)


def _argsort(
    a: object, axis: int | None = -1, kind: object = None, *, stable: object = None
) -> Any:
    """Equal values keep their order, and NaN comes last."""

    def places(row: list[Scalar]) -> list[Scalar]:
        items: list[tuple[Any, Any]] = [(cell, at) for at, cell in enumerate(row)]
        for low, high in _exchanges(len(row)):
            (x, i), (y, j) = pair = items[low], items[high]
            is_tie = np.logical_or(x == y, np.logical_and(np.isnan(x), np.isnan(y)))
            swaps = selected(is_tie, i > j, np.logical_or(x > y, np.isnan(x)))
            items[low], items[high] = (
                (selected(swaps, other[0], own[0]), selected(swaps, other[1], own[1]))
                for own, other in (pair, pair[::-1])
            )
        return [at for _, at in items]

    if not depends_on_path(a):
        return np.argsort(plain(a, escapes=False), axis, kind, stable=stable)  # type: ignore[call-overload]
    return _transform(places, a, axis)


def matmul(a: object, b: object) -> Traced:
    shapes = shape_of(a), shape_of(b)
    fits = all(1 <= len(shape) <= 2 for shape in shapes) and shapes[0][-1] == shapes[1][0]
    if fits and any(lazy_formula(each) or math.prod(shape_of(each)) >= LONG**2 for each in (a, b)):
        a = (a if type(a) is np.ndarray else as_array(a))[(..., *[None] * (len(shapes[1]) - 1))]
        products = elementwise(lambda x, y: apply("multiply", x, y), a, b)
        return reduce(
            "logical_or" if kind_of(products) == BOOL else "add", products, len(shapes[0]) - 1
        )
    left, right = cells_of(a), cells_of(b)
    columns = right[:, None] if right.ndim == 1 else right
    if not left.ndim or not right.ndim or left.shape[-1] != columns.shape[-2]:
        raise InputError(f"{here()}: shapes {left.shape} and {right.shape} do not fit for @.")
    pairs = np.broadcast_arrays(
        np.atleast_2d(left)[..., :, None, :], np.swapaxes(columns, -1, -2)[..., None, :, :]
    )
    shape = pairs[0].shape[:-1]
    cells = boxed([_inner(pairs[0][at], pairs[1][at]) for at in np.ndindex(shape)], shape)
    vector_axes = (-2,) * (left.ndim == 1) + (-1,) * (right.ndim == 1)
    return wrap(cells.squeeze(vector_axes))


def _inner(left: Cells, right: Cells) -> Scalar:
    products = (apply("multiply", x, y) for x, y in zip(left, right, strict=True))
    return fold(partial(apply, "add"), products) if len(left) else 0.0


def _dot(a: Any, b: Any) -> object:
    if not np.ndim(a) or not np.ndim(b):
        return np.multiply(a, b)
    if np.ndim(b) <= 2:
        return matmul(a, b)
    if depends_on_path([a, b]):
        raise UsageError(f"{here()}: np.dot takes at most a matrix on the right. Write a @ b.")
    return np.dot(plain(a), plain(b))


def _outer(a: object, b: object) -> object:
    return as_array(a).reshape(-1, 1) * as_array(b).ravel()


FUNCTIONS: dict[object, Callable[..., object]] = {
    np.sum: partial(reduce, "add"),
    np.prod: partial(reduce, "multiply"),
    np.min: partial(reduce, "minimum"),
    np.amin: partial(reduce, "minimum"),
    np.max: partial(reduce, "maximum"),
    np.amax: partial(reduce, "maximum"),
    np.any: partial(reduce, "logical_or"),
    np.all: partial(reduce, "logical_and"),
    np.cumsum: partial(accumulate, "add"),
    np.cumprod: partial(accumulate, "multiply"),
    np.argmax: partial(_position_of, "maximum"),
    np.argmin: partial(_position_of, "minimum"),
    np.mean: _mean,
    np.var: _variance,
    np.std: _deviation,
    np.diff: _difference,
    np.sort: _sort,
    np.argsort: _argsort,
    np.dot: _dot,
    np.outer: _outer,
}
