"""Quantiles and expected shortfall of outputs, exact and in bounded memory.

Each function gives the levels, and then the values and their standard errors by output and level.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from clexplore.errors import InputError
from clexplore.executor.backend import Measure, T
from clexplore.regression.solver import Floats, PathValues
from clexplore.simulate.ranks import order_statistics
from clexplore.simulate.replays import Replays

_VALUES_AT_ONCE = 1 << 25
_RANKS_AT_ONCE = 128


class _Group(NamedTuple):
    """Some values on all paths. The host holds them if it can, and else they are counted."""

    replays: Replays
    values: list[int]
    held: Floats | None
    """A sorted row for each."""

    def at(self, ranks: Sequence[float]) -> Floats:
        """By value and rank. A value that is NaN on any path is NaN throughout."""
        places = [*map(int, ranks), self.replays.paths - 1]
        if self.held is None:
            found = order_statistics(self.sweep, self.values, places)
            table = np.array([[found[value, rank] for rank in places] for value in self.values])
        else:
            table = self.held[:, places]
        return np.where(np.isnan(table[:, -1:]), np.nan, table[:, :-1])

    def sweep(self, measure: Measure[T]) -> T:
        if self.held is None:
            return self.replays.sweep(self.values, measure)
        return measure(range(self.replays.paths), dict(zip(self.values, self.held, strict=True)))


def quantiles(
    replays: Replays, values: list[int], given: ArrayLike, with_errors: bool = False
) -> tuple[Floats, Floats, Floats]:
    """The error is from the quantiles two standard errors of the level to each side."""
    levels = _levels(given)
    spread = np.sqrt(levels * (1 - levels) / replays.paths)
    low, high = (np.clip(levels + side * spread, 0, 1) for side in (-2, 2))
    wanted = np.concatenate([levels, low, high]) if with_errors else levels
    table = at_places(replays, values, wanted.astype(np.float64) * (replays.paths - 1))
    if not with_errors:
        return levels, table, table * np.nan
    middle, below, above = np.split(table, 3, axis=1)
    with np.errstate(all="ignore"):
        errors = (above - below) * spread / (high - low)
    return levels, middle, np.where(np.isfinite(middle), errors, np.nan)


def at_places(replays: Replays, values: list[int], places: Floats) -> Floats:
    """Only the values, at ranks that may lie between two paths."""
    return _by_group(replays, values, 2 * len(places), partial(_interpolated, places))


def shortfalls(
    replays: Replays, values: list[int], given: ArrayLike, with_errors: bool = False
) -> tuple[Floats, Floats, Floats]:
    """The mean beyond each quantile, in the nearer tail. The path on the edge counts in part."""
    levels = _levels(given)
    table = _by_group(replays, values, len(levels), partial(_beyond, levels))
    return levels, table[:, : len(levels)], table[:, len(levels) :]


def _by_group(
    replays: Replays, values: list[int], ranks: int, measure: Callable[[_Group], Floats]
) -> Floats:
    with np.errstate(all="ignore"):
        return np.concatenate(list(map(measure, _groups(replays, values, ranks))))


def _groups(replays: Replays, values: list[int], ranks: int) -> Iterator[_Group]:
    fitting = _VALUES_AT_ONCE // replays.paths
    step = fitting or max(_RANKS_AT_ONCE // (ranks + 1), 1)
    for group in (values[start : start + step] for start in range(0, len(values), step)):
        held = replays.table(group).astype(np.float64, copy=False) if fitting else None
        if held is not None:
            held.sort()
        yield _Group(replays, group, held)


def _levels(given: ArrayLike) -> Floats:
    levels = np.atleast_1d(given)
    is_numbers = levels.ndim == 1 and levels.dtype.kind in "iuf"
    if not is_numbers or not ((levels >= 0) & (levels <= 1)).all():
        raise InputError(f"A level is a share from 0 to 1, such as 0.95, not {given!r}.")
    return levels


def _interpolated(places: Floats, group: _Group) -> Floats:
    """Between a number and an infinity it is that infinity, where NumPy gives NaN."""
    below, above = np.split(group.at([*np.floor(places), *np.ceil(places)]), 2, axis=1)
    between = below + (above - below) * (places % 1)
    return np.where(np.isinf(below) | np.isinf(above), below + above, between)


def _tail(level: float, paths: int) -> tuple[int, float, int]:
    """The direction of a level's tail, its size in paths, and the rank of the path on its edge."""
    size = max(round((1 - float(level) if level >= 0.5 else float(level)) * paths, 6), 1)
    inside = int(np.ceil(size)) - 1
    return (1, size, paths - 1 - inside) if level >= 0.5 else (-1, size, inside)


def _beyond(levels: Floats, group: _Group) -> Floats:
    """The shortfalls and then their errors, which are those of the mean excess over the edge."""
    paths = group.replays.paths
    sides, sizes, ranks = zip(*(_tail(level, paths) for level in levels), strict=True)
    edges = group.at(ranks)
    total, squares = group.sweep(partial(_excesses, group.values, edges, sides)).transpose(2, 0, 1)
    errors = np.sqrt(squares - total**2 / paths) / sizes
    is_sound = np.isfinite(edges) & (np.array(sizes) >= 2)
    return np.concatenate([edges + total / sizes, np.where(is_sound, errors, np.nan)], axis=1)


def _excesses(
    values: list[int], edges: Floats, sides: Sequence[int], _: range, found: dict[int, PathValues]
) -> Floats:
    """By value and level: the sum of the excesses beyond the edge, and that of their squares."""

    def sums(row: Floats, edge: float, side: int) -> tuple[float, float]:
        with np.errstate(all="ignore"):
            # An infinite edge decides the mean alone, unless the other infinity is beyond it.
            excess = row[row > edge if side > 0 else row < edge] - (0 if np.isinf(edge) else edge)
            return float(excess.sum()), float(excess @ excess)

    return np.array([
        [sums(np.asarray(found[value], np.float64), *pair) for pair in zip(row, sides, strict=True)]
        for value, row in zip(values, edges, strict=True)
    ])  # fmt: skip
