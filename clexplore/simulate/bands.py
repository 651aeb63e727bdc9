"""The width of the band over which each comparison's ramp rises, from a pilot of its gap.

A ramp's bias grows with the square of its width, and its noise with the root of one over the paths
inside it. A width in proportion to n^(-1/5) keeps the bias a fixed, small share of the noise.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from clexplore.graph.softening import Softened
from clexplore.regression.solver import Floats
from clexplore.simulate.pilot import Pilot

_WIDTH = 1.6
"""Half of a band, in scales, for one path."""
_FEWEST = 16
"""The paths of a pilot that a scale is taken from, if fewer get across."""


class Bands(NamedTuple):
    """An entry for each of the ramps' numbers."""

    scale: Floats
    """How far from the boundary the density of the gap stays much the same."""
    crossing: Floats
    """The share of paths on its emptier side."""
    widest: Floats
    """A band must keep clear of a number that many paths share."""
    stuck: frozenset[int]
    """The comparisons where that number is the boundary itself."""

    def slopes(self, paths: int) -> Floats:
        widths = self.scale * np.minimum(_WIDTH * (2 * paths * self.crossing) ** -0.2, 1)
        # A ramp with no scale has no path near it, so it may be a step.
        widths = np.where(np.isfinite(widths), np.minimum(widths, self.widest), 0)
        return 0.5 / np.maximum(widths, 1e-30)


@lru_cache(maxsize=16)
def bands_of(soft: Softened, pilot: Pilot) -> Bands:
    first = len(pilot.inputs.numbers)
    steep = np.append(pilot.inputs.numbers, np.full(soft.numbers - first, 1e30))
    found, stuck = np.full((soft.numbers - first, 3), np.inf), set[int]()
    by_gap = {ramp.gap: [] for ramp in soft.ramps}
    for ramp in soft.ramps:
        by_gap[ramp.gap].append(ramp)
    for value, round, gaps in pilot.with_numbers(steep, soft.graph).occurrences(by_gap):
        measures = _measures(np.sort(gaps[np.isfinite(gaps)]))
        for ramp in by_gap[value]:
            row = ramp.slopes.start - first + min(round, ramp.slopes.size - 1)
            found[row] = np.minimum(found[row], measures)
            stuck.update([ramp.comparison] * (measures[2] == 0))
    return Bands(*found.T, frozenset(stuck))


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
