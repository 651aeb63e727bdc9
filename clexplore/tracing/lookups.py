"""Reading a table at a place that differs by path: take, searchsorted and interp."""

import bisect
import math
from collections.abc import Callable, Hashable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from clexplore.errors import InputError, PositionError, UsageError
from clexplore.graph.ops import OPS
from clexplore.tracing.arrays import (
    Traced,
    as_array,
    boxed,
    cells_of,
    depends_on_path,
    formula_of,
    kind_of,
    lazy_formula,
    plain,
    samples,
    shape_of,
    wrap,
)
from clexplore.tracing.broadcasting import elementwise
from clexplore.tracing.casts import INT
from clexplore.tracing.formulas import Formula, numbers_of
from clexplore.tracing.recorder import active, current, here
from clexplore.tracing.values import Number, PathValue, Scalar, Value, apply, node_of

_LONG_TABLE = 1024


def take(table: object, index: object) -> Any:
    """Look up an entry or a row of a table, at an index that may differ by path.

    Args:
        table: A list or an array. Its first axis is the one that is indexed.
        index: A position, or an array of them. A negative one counts from the end.

    Returns:
        The entry or the row. An index that is fractional or outside the table gives NaN if it
        differs by path. Inside a model, such an index raises an error if it is the same on all
        paths.

    Example:
        >>> coupon = cx.take([0.0, 0.02, 0.05], (s > 90) * 1 + (s > 110))
    """
    if active.get() is None:
        return OPS["take"].numpy(np.asarray(table, dtype=float), np.asarray(index))[()]
    shape = shape_of(table)
    if not shape or not math.prod(shape):
        raise InputError(f"{here()}: cx.take needs a table with at least one entry.")
    if len(shape) == 1:
        return elementwise(reader(table), index)
    columns = (table if type(table) is np.ndarray else as_array(table)).reshape(shape[0], -1).T
    readers, indices = list(map(reader, columns)), cells_of(index)
    found = [read(position) for position in indices.flat for read in readers]
    return wrap(boxed(found, indices.shape + shape[1:]))


def _formula_of_long(table: Any) -> Formula | None:
    """A long table of known numbers is read where it stands, with no node for each entry."""
    is_whole = type(table) is np.ndarray or lazy_formula(table)
    if not is_whole or shape_of(table)[0] < _LONG_TABLE:
        return None
    formula = formula_of(current("A table"), table)
    return formula if formula.known else None


def reader(table: Any) -> Callable[[Scalar], Any]:
    """A function from an index to that entry of a table of one axis."""
    (length,), kind, entries = shape_of(table), kind_of(table), table
    if _formula_of_long(table) is None:
        entries = list(cells_of(table))
    read = partial(_choose, entries) if depends_on_path(entries) else _lookup("take", entries)

    def at(index: Scalar) -> Scalar:
        if type(index) is PathValue:
            return apply("as_int", read(index)) if kind == INT else read(index)
        position = plain(index, escapes=False)
        if not (-length <= position < length and position == int(position)):
            raise PositionError(f"{here()}: a table of {length} has no entry {position}.")
        return entries[int(position)]  # type: ignore[no-any-return]

    return at


def piece_finder(grid: Any, jumps: bool = False) -> Callable[[Scalar], Scalar]:
    """A function that counts the points of a grid up to its argument.

    `jumps` says that the pieces do not meet, which Greeks must know.
    """
    op = "count_up_to" if jumps else "piece"
    count = _lookup(op, grid if _formula_of_long(grid) else list(cells_of(grid)))

    def at(point: Scalar) -> Scalar:
        if isinstance(point, Value) or Number in map(type, samples(grid)):
            return count(point)
        return bisect.bisect_right(grid, point)

    return at


def _choose(entries: Sequence[Scalar], index: Scalar) -> Scalar:
    """Pick an entry by a chain of `where`, for entries that differ by path."""
    position = apply("where", index < 0, index + len(entries), index)
    result: Scalar = np.nan
    for candidate, entry in enumerate(entries):
        result = apply("where", position == candidate, entry, result)
    return result


def _lookup(op: str, entries: Any) -> Callable[[Scalar], Scalar]:
    """A function that applies `op` to a table of these entries and to its argument."""
    recorder, long = current("A table lookup"), _formula_of_long(entries)
    table = long.table if long else recorder.table([node_of(recorder, each) for each in entries])

    def look_up(x: Any) -> Scalar:
        recorder.locate()
        node = recorder.apply(op, table, node_of(recorder, x))
        if type(x) is PathValue:
            return PathValue(recorder, node)
        *known, at = (
            each.known if type(each) is Number else each for each in (*([] if long else entries), x)
        )
        numbers = numbers_of(recorder, table) if long else np.array(known)
        return Number(recorder, node, np.float64(OPS[op].numpy(numbers, np.float64(at))))

    return look_up


def checked_grid(points: Any, function: str, strictly: bool = False) -> Any:
    """The points as a list, or as they are if they are many."""
    shape = shape_of(points)
    if len(shape) != 1 or not shape[0]:
        raise InputError(f"{here()}: {function} needs a grid of one dimension, not {shape}.")
    if depends_on_path(points):
        raise UsageError(
            f"{here()}: the grid of {function} cannot differ by path. Shift or scale x instead, "
            "or count the points below x: (grid < x).sum()."
        )
    grid = points if type(points) is np.ndarray else as_array(points)
    if not np.all(grid[:-1] < grid[1:] if strictly else grid[:-1] <= grid[1:]):
        raise InputError(f"{here()}: the grid of {function} must be in increasing order.")
    return grid if _formula_of_long(grid) else list(cells_of(grid))


def searchsorted(a: object, v: object, side: str = "left") -> object:
    if side not in ("left", "right"):
        raise InputError(f"{here()}: side must be 'left' or 'right', not {side!r}.")
    op = "count_below" if side == "left" else "count_up_to"
    if not depends_on_path([a, v]):
        return np.searchsorted(plain(a, escapes=False), plain(v, escapes=False), side)  # type: ignore[call-overload]
    return elementwise(_lookup(op, checked_grid(a, "np.searchsorted")), v)


def interp(
    x: object, xp: object, fp: object, left: Scalar | None = None, right: Scalar | None = None
) -> Traced:
    """`np.interp`. A curve's pieces are worked out once, as a book looks it up many times."""
    recorder = current("np.interp")
    given = [each if each is None else _identity(each) for each in (xp, fp, left, right)]
    if (key := ("interp", recorder.line, *given)) not in recorder.computed:
        recorder.computed[key] = _interpolation(xp, fp, left, right)
    return elementwise(recorder.computed[key], x)


def _identity(table: object) -> Hashable:
    """A key that is equal for tables with the same entries."""
    if len(shape_of(table)) == 1 and (long := _formula_of_long(table)):
        return long
    if type(table) is np.ndarray and table.dtype != object:
        return table.dtype, table.shape, table.tobytes()
    cells = cells_of(table)
    entries = cells.ravel().tolist()
    return cells.shape, *[(x.node,) if type(x) in (Number, PathValue) else x for x in entries]


def _interpolation(
    xp: object, fp: object, left: Scalar | None, right: Scalar | None
) -> Callable[[Scalar], Scalar]:
    grid = checked_grid(xp, "np.interp")
    if shape_of(fp) != (len(grid),):
        raise InputError(
            f"{here()}: np.interp has {len(grid)} grid points and values of shape {shape_of(fp)}."
        )
    points = xp if type(xp) is np.ndarray else as_array(xp)
    has_steps = bool(np.any(points[:-1] == points[1:]))
    if type(grid) is not list:
        return _with_edges(_long_interpolation(grid, fp, has_steps), grid, left, right)
    return _with_edges(_short_interpolation(grid, fp, has_steps), grid, left, right)


def _with_edges(
    inside: Callable[[Scalar], Scalar], grid: Any, left: Scalar | None, right: Scalar | None
) -> Callable[[Scalar], Scalar]:
    def at(point: Any) -> Scalar:
        value = inside(point)
        value = value if left is None else apply("where", point < grid[0], left, value)
        return value if right is None else apply("where", point > grid[-1], right, value)

    return at


def _short_interpolation(grid: Any, fp: object, has_steps: bool) -> Callable[[Scalar], Scalar]:
    heights = cells_of(fp)
    # Piece k starts at grid[k - 1]. The first and last pieces are flat.
    starts = [grid[0], *grid]
    levels = [heights[0], *heights]
    slopes = [0.0, *map(_slope, grid, grid[1:], heights, heights[1:]), 0.0]
    columns = starts, levels, slopes
    piece_of = _lookup("count_up_to" if has_steps else "piece", grid)
    readers = [
        partial(_choose, column) if depends_on_path(column) else _lookup("take", column)
        for column in columns
    ]
    is_plain = Number not in map(type, grid)

    def at(point: Scalar) -> Scalar:
        # Clamping keeps an infinite point off the flat pieces' 0 * inf, and lets NaN through.
        inside = apply("minimum", apply("maximum", point, grid[0]), grid[-1])
        if is_plain and type(point) not in (Number, PathValue):
            start, level, slope = (column[bisect.bisect_right(grid, point)] for column in columns)
        else:
            start, level, slope = (read(piece_of(point)) for read in readers)
        return slope * (inside - start) + level

    on_plain = cache(at)
    return lambda point: at(point) if type(point) in (Number, PathValue) else on_plain(point)


def _long_interpolation(grid: Any, heights: Any, has_steps: bool) -> Callable[[Scalar], Scalar]:
    """It works each piece out when it is read, where a short curve has tables of them all."""
    piece_of: Any = piece_finder(grid, has_steps)
    xs, ys, last = reader(grid), reader(heights), len(grid) - 1

    def at(point: Any) -> Any:
        end = np.clip(piece_of(point), 1, last)
        start, inside = end - 1, np.clip(point, grid[0], grid[-1])
        value = _slope(xs(start), xs(end), ys(start), ys(end)) * (inside - xs(start)) + ys(start)
        held: Any = apply("held", point)  # The curve meets its flat ends, so these are no jumps.
        value = apply("where", held < apply("held", grid[0]), ys(0), value)
        return apply("where", held >= apply("held", grid[-1]), ys(last), value)

    return at


def _slope(x0: Scalar, x1: Scalar, y0: Scalar, y1: Scalar) -> Scalar:
    return apply("divide", apply("subtract", y1, y0), apply("subtract", x1, x0))
