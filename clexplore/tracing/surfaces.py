"""Curves and surfaces at a point that differs by path: `cx.interp2`, and SciPy's interpolators."""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from clexplore.errors import InputError, UsageError
from clexplore.graph.ssa import Check
from clexplore.tracing.arrays import as_array, shape_of
from clexplore.tracing.broadcasting import elementwise
from clexplore.tracing.failures import fail
from clexplore.tracing.lookups import checked_grid, piece_finder, reader
from clexplore.tracing.recorder import active, current, here
from clexplore.tracing.values import PathValue, Scalar, apply


def interp2(x: Any, y: Any, xs: Any, ys: Any, table: Any) -> Any:
    """Interpolate bilinearly in a table, such as a volatility surface.

    Beyond the edges of the grid the surface is flat. It also works outside a model.

    Args:
        x: The point's first coordinate, or an array of them. It may differ by path.
        y: Its second coordinate, likewise.
        xs: The grid of the first coordinate, strictly increasing.
        ys: The grid of the second coordinate, strictly increasing.
        table: The values on the grid, where `table[i, j]` is the value at `(xs[i], ys[j])`.

    Returns:
        The value at `(x, y)`, in the shape of `x` and `y` broadcast together.

    Example:
        >>> local_vol = cx.interp2(0.5, s, [0.0, 1.0], [80.0, 120.0], [[0.25, 0.2], [0.23, 0.2]])
    """
    if active.get() is None:
        return _untraced(x, y, *(np.asarray(each, float) for each in (xs, ys, table)))
    grids = [checked_grid(each, "cx.interp2", strictly=True) for each in (xs, ys)]
    if shape_of(table) != tuple(map(len, grids)):
        raise InputError(
            f"{here()}: cx.interp2 has grids of {len(grids[0])} and {len(grids[1])} points, and a "
            f"table of shape {shape_of(table)}."
        )
    surface = _multilinear(grids, table)

    def at(*point: Any) -> Scalar:
        return surface(*(np.clip(each, g[0], g[-1]) for each, g in zip(point, grids, strict=True)))

    return elementwise(at, x, y)


def _untraced(x: Any, y: Any, xs: Any, ys: Any, table: Any) -> Any:
    from scipy.interpolate import interpn

    x, y = np.broadcast_arrays(np.clip(x, xs[0], xs[-1]), np.clip(y, ys[0], ys[-1]))
    return interpn((xs, ys), table, (x, y), bounds_error=False).reshape(x.shape)[()]


def _multilinear(grids: Sequence[Any], table: Any) -> Callable[..., Scalar]:
    """Beyond the edges it goes on in a straight line."""
    read, cells = reader(as_array(table).ravel()), list(map(_cell_finder, grids))
    strides = [
        math.prod(map(len, grids[axis + 1 :])) * (len(g) > 1) for axis, g in enumerate(grids)
    ]

    def at(*point: Scalar) -> Scalar:
        found = [cell(each) for cell, each in zip(cells, point, strict=True)]
        first = sum(index * stride for (index, _), stride in zip(found, strides, strict=True))
        corners: list[Any] = [
            read(first + sum(steps))
            for steps in itertools.product(*((0, each) for each in strides))
        ]
        for _, share in reversed(found):
            corners = [
                a + share * (b - a) for a, b in zip(corners[::2], corners[1::2], strict=True)
            ]
        return corners[0]  # type: ignore[no-any-return]

    return at


def _cell_finder(grid: Any) -> Callable[[Any], tuple[Any, Any]]:
    """Gives the interval that a point is in or nearest to, and how far through it the point is."""
    if len(grid) == 1:
        return lambda point: (0, 0 * point)
    interval, read = _interval_finder(grid), reader(grid)

    def cell(point: Any) -> tuple[Any, Any]:
        start, end = read(index := interval(point)), read(index + 1)
        return index, (point - start) / apply("subtract", end, start)

    return cell


def _interval_finder(grid: Any, jumps: bool = False) -> Callable[[Scalar], Any]:
    return piece_finder(grid[1:-1], jumps) if len(grid) > 2 else lambda point: 0


def piecewise_polynomial(curve: Any, x: Any, nu: int = 0, extrapolate: object = None) -> Any:
    """A call of a `PPoly`, such as a `CubicSpline` or a `PchipInterpolator`."""
    beyond = curve.extrapolate if extrapolate is None else extrapolate
    grid, powers = curve.x, (curve.derivative(int(nu)) if nu else curve).c
    if powers.ndim > 2 or powers.dtype.kind != "f" or grid[0] > grid[-1]:
        raise UsageError(
            f"{here()}: on a value that differs by path, a {type(curve).__name__} must be of one "
            "real curve, on an increasing grid. Make one for each curve."
        )
    ends, size = np.polyval(powers, np.diff(grid)), np.abs(powers[-1]).max()
    jumps = not np.allclose(ends[:-1], powers[-1, 1:], rtol=0, atol=1e-9 * size)
    interval, start, terms = _interval_finder(grid, jumps), reader(grid), list(map(reader, powers))

    def at(point: Any) -> Any:
        if beyond == "periodic":
            point = grid[0] + (point - grid[0]) % (grid[-1] - grid[0])
        index = interval(point)
        offset = point - start(index)
        value = reduce(lambda total, term: total * offset + term(index), terms[1:], terms[0](index))
        inside = point == point if beyond else (point >= grid[0]) & (point <= grid[-1])
        return value if beyond and terms[1:] else _or_else(inside, value, np.nan)

    return elementwise(at, x)


def _or_else(inside: Scalar, value: Scalar, outside: Scalar) -> Scalar:
    return apply("where", inside, value, outside)


def on_regular_grid(surface: Any, xi: Any, method: str | None = None) -> Any:
    """A call of a `RegularGridInterpolator`."""
    grids, values = surface.grid, np.asarray(surface.values)
    if (method or surface.method) != "linear" or values.ndim != len(grids):
        raise UsageError(
            f"{here()}: on values that differ by path, a RegularGridInterpolator must be linear, "
            "with one number at each node."
        )
    if not isinstance(xi, tuple):
        points: Any = as_array(xi if shape_of(xi) else [xi])
        if points.ndim < 2 and not points.size % len(grids):
            points = points.reshape(-1, len(grids))
        xi = tuple(np.moveaxis(points, -1, 0))
    if len(xi) != len(grids):
        raise InputError(f"{here()}: this grid has {len(grids)} axes, and the point has {len(xi)}.")
    linear = _multilinear(grids, values.astype(float))
    ends = [(each, g[0], g[-1]) for each, g in zip(xi, grids, strict=True)]
    if surface.bounds_error:
        within = [np.all(np.atleast_1d((x >= a) & (x <= b))) for x, a, b in ends]
        is_out: Any = ~np.all(np.stack(within))
        if type(is_out) is PathValue or is_out:
            problem = f"{here()}: a point is outside the grid, and bounds_error is on."
            fail(current("A surface"), Check(InputError, problem), is_out)
    found: Any = elementwise(linear, *xi)
    if surface.bounds_error or surface.fill_value is None:
        return found
    outside = reduce(np.logical_or, [(x < a) | (x > b) for x, a, b in ends])
    return np.where(outside, surface.fill_value, found)
