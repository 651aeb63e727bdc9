"""Means, spreads and standard errors, from sums over batches of paths."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

BATCHES = 32


class Statistics(NamedTuple):
    mean: Any
    std: Any
    stderr: Any


class Batches(NamedTuple):
    """Means over batches of paths, which are the last axis."""

    means: Any
    counts: Any

    def estimate(self) -> tuple[Any, Any]:
        """The mean, and its standard error from the spread of the batches."""
        shares = self.counts / self.counts.sum()
        with np.errstate(all="ignore"):
            mean = self.means @ shares
            variance = (self.means - mean[..., None]) ** 2 @ shares / (len(shares) - 1)
        return mean, np.sqrt(variance)


def batch_starts(paths: int) -> Any:
    return np.arange(0, paths, -(-paths // BATCHES))


def tally(values: Any) -> Any:
    """By batch, as a device reports it: the count, a reference, and two sums of deviations."""
    starts = batch_starts(len(values))
    reference = float(values[0]) if np.isfinite(values[0]) else 0.0
    with np.errstate(all="ignore"):
        deviations = values.astype(np.float64) - reference
        sums = (np.add.reduceat(deviations**power, starts) for power in (1, 2))
        return np.stack(
            [np.diff(starts, append=len(values)), starts * 0 + reference, *sums], axis=1
        )


def scattered(size: int, index: Any, values: Any) -> Any:
    """The same for each entry of a table, of the values whose index is that entry. No squares."""
    starts = batch_starts(len(values))
    tallies = np.zeros((size, len(starts), 4))
    valid = (index == np.floor(index)) & (index >= -size) & (index < size)
    batch = np.searchsorted(starts, np.flatnonzero(valid), "right") - 1
    np.add.at(tallies[:, :, 2], (index[valid].astype(int), batch), values[valid])
    return tallies


def batches_of(tallies: Any, counts: Any) -> Batches:
    with np.errstate(all="ignore"):
        return Batches(tallies[..., 1] + tallies[..., 2] / counts, counts)


def merged(tallies: Any) -> Statistics:
    """`tallies` is indexed by output and batch."""
    count, reference, total, squares = np.moveaxis(tallies, -1, 0)
    paths, shift = count.sum(axis=1), reference - reference[:, :1]
    with np.errstate(all="ignore"):
        deviation = (total + count * shift).sum(axis=1) / paths
        shift -= deviation[:, None]
        squares = (squares + shift * (2 * total + count * shift)).sum(axis=1)
        std = np.sqrt(np.maximum(squares, 0) / (paths - 1))
        return Statistics(reference[:, 0] + deviation, std, std / np.sqrt(paths))


def over_replicates(estimates: Sequence[Any]) -> Batches:
    """Each independent set of paths is one batch."""
    return Batches(np.stack(estimates, axis=-1), np.ones(len(estimates)))
