"""A run's results: means, spreads and standard errors, from tallies over sections of its paths.

A run has up to 32 sections. They depend on its path count alone, so a standard error from their
spread is the same on every backend. Those of a Sobol run are its scramblings. The tally of a
section is four numbers: the count, a reference value, and the sums of the deviations from it and of
their squares.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from clexplore.regression.solver import Fits, Floats, PathValues

BLOCK = 128
"""Shards and batches meet at multiples of so many paths, which suits any work group."""
SECTIONS = 32
_LARGE_RUN = 10_000
"""From so many paths on, sections of whole blocks are 25 at least."""


Edges = tuple[int, ...]
"""The first path of each section, and the end."""


@lru_cache(maxsize=64)
def section_edges(paths: int, unit: int = 1) -> Edges:
    """No section divides a `unit` of paths.

    A device sums whole blocks faster. A small run has too few of them, and is divided evenly.
    """
    if paths >= _LARGE_RUN:
        return *range(0, paths, -(-paths // (SECTIONS * BLOCK)) * BLOCK), paths
    return even_edges(paths, SECTIONS, unit)


def even_edges(paths: int, most: int, unit: int = 1) -> Edges:
    units = -(-paths // unit)
    count = min(units, most)
    return *(at * units // count * unit for at in range(count)), paths


class Statistics(NamedTuple):
    """The estimates of a run, with an entry for each output."""

    mean: Floats
    std: Floats
    stderr: Floats


class Sections(NamedTuple):
    """Means over sections of paths, which are the last axis."""

    means: Floats
    counts: Floats

    def estimate(self) -> tuple[Floats, Floats]:
        """The mean, and its standard error from the spread of the sections."""
        shares = self.counts / self.counts.sum()
        with np.errstate(all="ignore"):
            mean = self.means @ shares
            variance = (self.means - mean[..., None]) ** 2 @ shares / (len(shares) - 1)
        return mean, np.sqrt(variance)


class Results(NamedTuple):
    """All that comes back from running a graph on its paths."""

    tallies: Floats
    """By output, in the graph's order, and by section."""
    summed: Floats
    """The same for the adjoints, by row of the graph's `sums`."""
    fits: Fits
    kept: dict[int, PathValues]
    """The values that were asked for on every path."""
    memory: int = 0
    """The most bytes that it took on one device."""
    log: str = ""
    """What the device's compiler said."""
    moments: Floats | None = None
    """The tallies of the graph's `moments`, if it has any."""

    @property
    def statistics(self) -> Statistics:
        return merged(self.tallies)

    @property
    def sections(self) -> Sections:
        return sections_of(self.tallies)

    @property
    def sums(self) -> Sections:
        return _sections(self.summed, self.tallies[0, :, 0])


def tally(edges: Edges, values: PathValues) -> Floats:
    """The tally of each section, as a device reports it."""
    starts = np.array(edges[:-1])
    reference = float(values[0]) if np.isfinite(values[0]) else 0.0
    with np.errstate(all="ignore"):
        deviations = values.astype(np.float64) - reference
        sums = (np.add.reduceat(deviations**power, starts) for power in (1, 2))
        return np.stack(
            [np.diff(starts, append=len(values)), starts * 0 + reference, *sums], axis=1
        )


def scattered(edges: Edges, size: int, index: PathValues, values: PathValues) -> Floats:
    """For each entry of a table, the tallies of the values with its index. They have no squares."""
    tallies = np.zeros((size, len(edges) - 1, 4))
    valid = (index == np.floor(index)) & (index >= -size) & (index < size)
    section = np.searchsorted(edges, np.flatnonzero(valid), "right") - 1
    np.add.at(tallies[:, :, 2], (index[valid].astype(int), section), values[valid])
    return tallies


def sections_of(tallies: Floats) -> Sections:
    return _sections(tallies, tallies[0, :, 0])


def _sections(tallies: Floats, counts: Floats) -> Sections:
    with np.errstate(all="ignore"):
        return Sections(tallies[..., 1] + tallies[..., 2] / counts, counts)


def add_tallies(first: Floats, second: Floats) -> Floats:
    """The tallies of two shards as one. A section that a shard has no path in is all zeros."""
    if not first.size:
        return first
    (count, reference, total, squares), (more, its, own, own_squares) = first.T, second.T
    reference = np.where(count > 0, reference, its)
    with np.errstate(all="ignore"):
        shift = np.where(more > 0, its - reference, 0)
        squares = squares + own_squares + np.where(shift != 0, shift * (2 * own + more * shift), 0)
        return np.array([count + more, reference, total + own + more * shift, squares]).T


def merged(tallies: Floats) -> Statistics:
    """`tallies` is indexed by output and section."""
    count, reference, total, squares = tallies.transpose(2, 0, 1)
    paths, shift = count.sum(axis=1), reference - reference[:, :1]
    with np.errstate(all="ignore"):
        deviation = (total + count * shift).sum(axis=1) / paths
        shift -= deviation[:, None]
        squares = (squares + shift * (2 * total + count * shift)).sum(axis=1)
        std = np.sqrt(np.maximum(squares, 0) / (paths - 1))
        return Statistics(reference[:, 0] + deviation, std, std / np.sqrt(paths))


def by_set(sets: Sequence[Sections]) -> Sections:
    """Each independent set of paths is one section, unless it is the only one."""
    if len(sets) == 1:
        return sets[0]
    means = np.stack([each.estimate()[0] for each in sets], axis=-1)
    return Sections(means, np.array([each.counts.sum() for each in sets]))


def spread_by(whole: Sections, *sets: Sections) -> Sections:
    """The estimate of `whole` with the spread of `sets`, if there are any.

    Their own mean would have the bias of fits on far fewer paths.
    """
    if not sets:
        return whole
    means, counts = by_set(sets)
    # A set may be too small to have a finite estimate. Then the others stand in for it.
    shares = np.isfinite(means) * counts / counts.sum()
    means, finite = np.where(shares, means, 0), shares.sum(axis=-1, keepdims=True)
    with np.errstate(all="ignore"):
        deviations = np.where(shares, means - (means * shares).sum(-1, keepdims=True) / finite, 0)
        return Sections(whole.estimate()[0][..., None] + deviations / np.sqrt(finite), counts)


def concatenated(parts: Sequence[Sections]) -> Sections:
    return Sections(*(np.concatenate(each, axis=-1) for each in zip(*parts, strict=True)))
