"""NumPy's functions that are written with others here, for values that differ by path.

On known values NumPy's own are called instead, with all their options.
"""

import string
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from clexplore.errors import InputError, UsageError
from clexplore.tracing import reductions
from clexplore.tracing.arrays import as_array, cells_of, kind_of, plain, shape_of, wrap
from clexplore.tracing.casts import BOOL, FLOAT, KINDS
from clexplore.tracing.dtypes import as_kind
from clexplore.tracing.lookups import take
from clexplore.tracing.masks import ALONG_AXES
from clexplore.tracing.recorder import current, here
from clexplore.tracing.values import PathValue


def _array(value: Any) -> Any:
    """Anything as an array that takes part in arithmetic."""
    return value if type(value) is np.ndarray or not shape_of(value) else as_array(value)


def _floats(value: Any) -> Any:
    return _array(value) if kind_of(value) == FLOAT else as_kind(value, FLOAT)


def _average(
    a: Any, axis: Any = None, weights: Any = None, returned: bool = False, *, keepdims: Any = False
) -> Any:
    a = _floats(a)
    weights = np.ones(a.shape) if weights is None else _floats(weights)
    if weights.shape != a.shape:
        if not isinstance(axis, int) or weights.shape != (a.shape[axis],):
            raise InputError(f"{here()}: weights of shape {weights.shape} do not fit {a.shape}.")
        along = [-1 if each == axis % a.ndim else 1 for each in range(a.ndim)]
        weights = np.broadcast_to(weights.reshape(along), a.shape)
    total = np.sum(weights, axis, keepdims=keepdims)
    average = np.sum(a * weights, axis, keepdims=keepdims) / total
    return (average, total) if returned else average


def _quantile(a: Any, q: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    axes = reductions.axes_of(a, axis)
    kept = [1 if each in axes else length for each, length in enumerate(shape_of(a))]
    rows = np.moveaxis(_floats(a), axes, range(len(axes)))
    ordered = np.sort(rows.reshape(-1, *rows.shape[len(axes) :]), axis=0)

    def at(level: Any) -> Any:
        if type(level) is not PathValue and not (level >= 0) & (level <= 1):
            raise InputError(f"{here()}: a quantile is from 0 to 1, and a percentile to 100.")
        place = level * (len(ordered) - 1)
        with current("np.quantile").steps.muted():
            below, above = (take(ordered, each(place)) for each in (np.floor, np.ceil))
        between = below + (above - below) * (place - np.floor(place))
        found = np.where(np.isnan(ordered[-1]), np.nan, between)
        return np.reshape(found, kept) if keepdims else found

    return np.stack(list(map(at, as_array(q)))) if shape_of(q) else at(q)


def _median(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    def middle(row: list[Any]) -> Any:
        row = reductions.sorted_row(row)
        low, high = row[(len(row) - 1) // 2], row[len(row) // 2]
        return np.where(np.isnan(row[-1]), np.nan, (low + high) / 2)

    return reductions.collapse(middle, _floats(a), axis, keepdims)


def _trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Any:
    y = np.moveaxis(_array(y), axis, -1)
    if x is not None:
        dx = np.diff(_array(x) if len(shape_of(x)) == 1 else np.moveaxis(_array(x), axis, -1))
    return np.sum(dx * (y[..., 1:] + y[..., :-1]) / 2.0, axis=-1)


def _polyval(p: Any, x: Any) -> Any:
    x, terms = _array(x), _array(np.asarray(p) if type(p) is np.poly1d else p)
    return reduce(lambda total, term: total * x + term, terms, np.zeros_like(x))


def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: Any = False) -> Any:
    x, order = np.abs(_floats(x)), plain(ord, escapes=False)
    axes = tuple(range(x.ndim)) if axis is None else tuple(np.atleast_1d(axis))
    if order in (None, "fro") or (order == 2 and len(axes) == 1):
        return np.sqrt(np.sum(np.square(x), axes, keepdims=keepdims))
    extreme = np.max if order in (np.inf, 1) else np.min
    if len(axes) == 2 and order in (1, -1, np.inf, -np.inf):
        return extreme(np.sum(x, axes[abs(order) != 1], keepdims=True), axes, keepdims=keepdims)
    if len(axes) != 1:
        raise UsageError(
            f"{here()}: norm() of this order does not work on values that differ by path."
        )
    if order in (np.inf, -np.inf):
        return extreme(x, axes, keepdims=keepdims)
    total = np.sum(x**order if order else (x != 0) * 1.0, axes, keepdims=keepdims)
    return total ** (1 / order) if order else total


def _einsum(subscripts: Any, *operands: Any, optimize: object = False) -> Any:
    """One product, broadcast over all the letters, and one sum."""
    if not isinstance(subscripts, str):
        raise UsageError(f"{here()}: einsum() needs its subscripts as a string here.")
    shapes = list(map(shape_of, operands))
    small = (np.zeros(np.minimum(each, 2).astype(int)) for each in shapes)
    np.einsum(subscripts, *small)  # NumPy checks the subscripts.
    terms, result = _letters(subscripts.replace(" ", ""), shapes)
    order = "".join(dict.fromkeys(result + "".join(terms)))
    factors = []
    for term, operand in zip(terms, operands, strict=True):
        own = "".join(letter for letter in order if letter in term)
        spread = tuple(slice(None) if letter in own else None for letter in order)
        moved = (
            as_array(operand).rearranged(partial(np.einsum, f"{term}->{own}")) if own else operand
        )
        factors.append(moved[spread] if own else moved)
    product, summed = reduce(np.multiply, factors), tuple(range(len(result), len(order)))
    return (np.any if kind_of(product) == BOOL else np.sum)(product, summed) if summed else product


def _letters(subscripts: str, shapes: list[tuple[int, ...]]) -> tuple[list[str], str]:
    """Each operand's letters and the result's, with letters in place of an ellipsis."""
    given, arrow, result = subscripts.partition("->")
    spare = "".join(letter for letter in string.ascii_letters if letter not in subscripts)
    counts = [
        len(shape) - len(term.replace("...", ""))
        for term, shape in zip(given.split(","), shapes, strict=True)
    ]
    spare = spare[: max(counts)]
    terms = [
        term.replace("...", spare[len(spare) - count :])
        for term, count in zip(given.split(","), counts, strict=True)
    ]
    lone = "".join(sorted(each for each in given if each.isalpha() and given.count(each) == 1))
    return terms, (result if arrow else f"...{lone}").replace("...", spare)


def _on_cells(function: Callable[..., Any], arrays: int) -> Callable[..., Any]:
    """NumPy's own code, which does its sums and products on objects with their operators."""

    def call(*args: Any, **options: Any) -> Any:
        if len(args) < arrays or {"dtype", "out"} & set(options):
            raise UsageError(
                f"{here()}: give {function.__name__}() its arrays by position, and no dtype."
            )
        kind = max(map(kind_of, args[:arrays]), key=KINDS.index)
        is_logical = kind == BOOL and function is not np.trace
        cells = [cells_of(as_kind(each, kind.replace(BOOL, "i"))) for each in args[:arrays]]
        found: Any = wrap(function(*cells, *plain(args[arrays:]), **plain(options)))
        return found != 0 if is_logical else found

    return call


def _isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8) -> Any:
    a, b = _floats(a), _floats(b)
    return (a == b) | ((np.abs(a - b) <= atol + rtol * np.abs(b)) & np.isfinite(b))


def _skipping_nan(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(a: Any, axis: Any = None, *, keepdims: bool = False, **ddof: int) -> Any:
        return ALONG_AXES[function](_array(a), ~np.isnan(_array(a)), axis, keepdims, **ddof)

    return call


def _nan_as(level: int, function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda a, axis=None: function(np.where(np.isnan(_array(a)), level, _array(a)), axis)


def _nan_to_num(x: Any, *, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    x, most = _array(x), np.finfo(float).max
    if kind_of(x) != FLOAT:
        return x.copy()
    ends = (-most if neginf is None else neginf), (most if posinf is None else posinf)
    return np.select([np.isnan(x), x == -np.inf, x == np.inf], [nan, *ends], x)


FUNCTIONS: dict[object, Callable[..., object]] = {
    np.average: _average,
    np.median: _median,
    np.quantile: _quantile,
    np.percentile: lambda a, q, axis=None, *, keepdims=False: _quantile(
        a, np.divide(q, 100), axis, keepdims=keepdims
    ),
    np.ptp: lambda a, axis=None, *, keepdims=False: (
        np.max(a, axis, keepdims=keepdims) - np.min(a, axis, keepdims=keepdims)
    ),
    np.trapezoid: _trapezoid,
    np.polyval: _polyval,
    np.linalg.norm: _norm,
    np.einsum: _einsum,
    np.isclose: _isclose,
    np.nan_to_num: _nan_to_num,
    np.digitize: lambda x, bins, right=False: np.searchsorted(
        bins, x, "left" if right else "right"
    ),
    np.nancumsum: _nan_as(0, np.cumsum),
    np.nancumprod: _nan_as(1, np.cumprod),
    np.nanmax: partial(reductions.reduce, "fmax"),
    np.nanmin: partial(reductions.reduce, "fmin"),
    **{
        getattr(np, f"nan{name}"): _skipping_nan(getattr(np, name))
        for name in ("sum", "prod", "mean", "var", "std")
    },
    **{
        each: _on_cells(each, 2)
        for each in (np.convolve, np.correlate, np.inner, np.tensordot, np.kron)
    },
    np.trace: _on_cells(np.trace, 1),
}
