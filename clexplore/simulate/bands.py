"""The width of the band over which each comparison's ramp rises, from a pilot of its gap.

A ramp's bias grows with the square of its width, and its noise with the root of one over the paths
inside it. A width in proportion to n^(-1/5) keeps the bias a fixed, small share of the noise.
"""

from collections import defaultdict
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clexplore.graph.softening import Ramp, Softened
from clexplore.regression.solver import Floats
from clexplore.simulate.pilot import Pilot

_WIDTH = 1.6
"""Half of a band, in scales, for one path."""
_RULE = 1.25
"""The scale of an exercise rule, in standard deviations of its gap."""
_FEWEST = 16
"""The paths of a pilot that a scale is taken from, if fewer get across."""


class Bands(NamedTuple):
    """An entry for each of the ramps' numbers. Only those of the slopes are used."""

    scale: Floats
    """How far from the boundary the density of the gap stays much the same."""
    crossing: Floats
    """The share of paths on its emptier side."""
    widest: Floats
    """A band must keep clear of a number that many paths share."""
    side: Floats
    """The sign of the side that the band lies on, where the gap's range ends on the other."""
    places: NDArray[np.intp]
    """Two rows: where each slope is, and where its shift."""
    stuck: frozenset[int]
    """The comparisons that many paths sit on, or that NaN decides on some."""

    def numbers(self, paths: int, widening: float) -> Floats:
        crossing = 2 * paths * np.minimum(self.crossing, 1)
        widths = self.scale * np.minimum(_WIDTH * crossing**-0.2, 1)
        # A ramp with no scale has no path near it, so it may be a step.
        widths = widening * np.where(np.isfinite(widths), np.minimum(widths, self.widest), 0)
        numbers, (slopes, shifts) = 0.5 / np.maximum(widths, 1e-30), self.places
        numbers[shifts] = -self.side[slopes] * widths[slopes]
        return numbers


@lru_cache(maxsize=16)
def bands_of(soft: Softened, pilot: Pilot) -> Bands:
    first = len(pilot.inputs.numbers)
    places, side = _places(soft, first), np.zeros(soft.numbers - first)
    steep = np.append(pilot.inputs.numbers, side)
    steep[first + places[0]] = 1e30
    found, stuck = np.full((soft.numbers - first, 3), np.inf), set[int]()
    by_gap, filters = defaultdict[int, list[Ramp]](list), dict[int | None, Floats]()
    for ramp in soft.ramps:
        by_gap[ramp.gap].append(ramp)
    rules = {ramp.slopes.start - first for ramp in soft.ramps if soft.is_exercise and ramp.among}
    wanted = {*by_gap, *(ramp.among for ramp in soft.ramps if soft.is_exercise and ramp.among)}
    for value, round, gaps in pilot.with_numbers(steep, soft.graph).occurrences(wanted):
        filters |= {value: gaps} if gaps.dtype == bool else {}
        for ramp in by_gap[value]:
            row = ramp.slopes.start - first + min(round, ramp.slopes.size - 1)
            finite = np.sort(gaps[np.isfinite(gaps)])
            measures, is_partial = _measures(finite), 0 < np.isnan(gaps).mean() < 1
            stuck.update([ramp.comparison] * bool(measures[2] == 0 or is_partial))
            side[row] = side[row] or (not soft.is_exercise and _open_side(finite))
            if ramp.among in filters:
                measures = _of_a_rule(gaps[np.isfinite(gaps) & filters[ramp.among]])
            found[row] = np.minimum(found[row], measures)
    _fill_in(found, sorted(rules))
    scale, crossing, widest = found.T
    return Bands(scale, crossing, widest, side, places, frozenset(stuck))


def _places(soft: Softened, first: int) -> NDArray[np.intp]:
    stretches = (ramp.slopes for ramp in soft.ramps)
    pairs = [(at, at + size) for start, size in stretches for at in range(start, start + size)]
    return np.array(pairs, np.intp).reshape(-1, 2).T - first


def _open_side(gaps: Floats) -> int:
    """For a rare event at the end of a range, such as a uniform below 0.0001, the other side.

    A band around that boundary would be half empty, however far it is narrowed. A normal's tail has
    no end, and its spacings tell it apart: they shrink by about 0.8, where these do by 0.25.
    """
    if len(gaps) < 16 * _FEWEST:
        return 0
    side = 1 if np.median(gaps) > 0 else -1
    near, middle, far = np.sort(side * gaps)[[_FEWEST - 1, 4 * _FEWEST - 1, 16 * _FEWEST - 1]]
    return side if near >= 0 and middle - near < 0.45 * (far - middle) else 0


def _of_a_rule(gaps: Floats) -> tuple[float, float, float]:
    """The gap of an exercise rule lies nearly flat along 0, in a shape that changes with each fit.

    A narrow band there is very noisy, and a wide one does little harm: the two choices are worth
    much the same.
    """
    return _RULE * float(gaps.std()) if len(gaps) >= _FEWEST else np.inf, 0.5, np.inf


def _fill_in(found: Floats, rules: list[int]) -> None:
    """A date on which hardly any path of the pilot may exercise takes the others' scale."""
    known = np.isfinite(scales := found[rules, 0])
    if known.any():
        found[rules, 0] = np.where(known, scales, np.median(scales[known]))


def _measures(gaps: Floats) -> tuple[float, float, float]:
    """The first three fields of `Bands`, from sorted gaps."""
    if not len(gaps):
        return np.inf, np.inf, np.inf
    if np.median(gaps) > 0:
        gaps = -gaps[::-1]
    beyond, shared = gaps[gaps > 0], gaps[1:][np.diff(gaps) == 0]
    tail = beyond if len(beyond) >= _FEWEST else gaps[-_FEWEST:] - gaps[-_FEWEST:][0]
    scales = np.median(tail) or np.abs(gaps).min(), -np.median(gaps[gaps <= 0])
    widest = np.abs(shared).min(initial=np.inf) / 3
    return float(min(scales)), max(len(beyond), 0.5) / len(gaps), float(widest)
