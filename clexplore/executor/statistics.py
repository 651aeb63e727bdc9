"""Means, spreads and standard errors, from sums over sections of paths."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from clexplore.executor.blocks import SECTIONS


class Statistics(NamedTuple):
    mean: Any
    std: Any
    stderr: Any


class Sections(NamedTuple):
    """Means over sections of paths, which are the last axis."""

    means: Any
    counts: Any

    def estimate(self) -> tuple[Any, Any]:
        """The mean, and its standard error from the spread of the sections."""
        shares = self.counts / self.counts.sum()
        with np.errstate(all="ignore"):
            mean = self.means @ shares
            variance = (self.means - mean[..., None]) ** 2 @ shares / (len(shares) - 1)
        return mean, np.sqrt(variance)


def section_starts(paths: int) -> Any:
    return np.arange(0, paths, -(-paths // SECTIONS))


def tally(values: Any) -> Any:
    """By section, as a device reports it: the count, a reference, and two sums of deviations."""
    starts = section_starts(len(values))
    reference = float(values[0]) if np.isfinite(values[0]) else 0.0
    with np.errstate(all="ignore"):
        deviations = values.astype(np.float64) - reference
        sums = (np.add.reduceat(deviations**power, starts) for power in (1, 2))
        return np.stack(
            [np.diff(starts, append=len(values)), starts * 0 + reference, *sums], axis=1
        )


def scattered(size: int, index: Any, values: Any) -> Any:
    """The same for each entry of a table, of the values whose index is that entry. No squares."""
    starts = section_starts(len(values))
    tallies = np.zeros((size, len(starts), 4))
    valid = (index == np.floor(index)) & (index >= -size) & (index < size)
    section = np.searchsorted(starts, np.flatnonzero(valid), "right") - 1
    np.add.at(tallies[:, :, 2], (index[valid].astype(int), section), values[valid])
    return tallies


def sections_of(tallies: Any, counts: Any) -> Sections:
    with np.errstate(all="ignore"):
        return Sections(tallies[..., 1] + tallies[..., 2] / counts, counts)


def add_tallies(first: Any, second: Any) -> Any:
    """The tallies of two shards as one. A section that a shard has no path in is all zeros."""
    if not first.size:
        return first
    (count, reference, total, squares), (more, its, own, own_squares) = first.T, second.T
    reference = np.where(count > 0, reference, its)
    with np.errstate(all="ignore"):
        shift = np.where(more > 0, its - reference, 0)
        squares = squares + own_squares + np.where(shift != 0, shift * (2 * own + more * shift), 0)
        return np.array([count + more, reference, total + own + more * shift, squares]).T


def merged(tallies: Any) -> Statistics:
    """`tallies` is indexed by output and section."""
    count, reference, total, squares = tallies.transpose(2, 0, 1)
    paths, shift = count.sum(axis=1), reference - reference[:, :1]
    with np.errstate(all="ignore"):
        deviation = (total + count * shift).sum(axis=1) / paths
        shift -= deviation[:, None]
        squares = (squares + shift * (2 * total + count * shift)).sum(axis=1)
        std = np.sqrt(np.maximum(squares, 0) / (paths - 1))
        return Statistics(reference[:, 0] + deviation, std, std / np.sqrt(paths))


def over_replicates(estimates: Sequence[Any]) -> Sections:
    """Each independent set of paths is one section."""
    return Sections(np.stack(estimates, axis=-1), np.ones(len(estimates)))
