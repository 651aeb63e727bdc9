"""The mean and spread of outputs, from sums over batches of paths."""

from typing import Any, NamedTuple

import numpy as np


class Statistics(NamedTuple):
    mean: Any
    std: Any


def tally(values: Any) -> Any:
    """One batch, as a device reports it: the count, a reference, and two sums of deviations."""
    reference = float(values[0]) if np.isfinite(values[0]) else 0.0
    with np.errstate(all="ignore"):
        deviations = values.astype(np.float64) - reference
        return np.array([[len(values), reference, deviations.sum(), deviations @ deviations]])


def merged(tallies: Any) -> Statistics:
    """`tallies` is indexed by output and batch."""
    count, reference, total, squares = np.moveaxis(tallies.astype(np.float64), -1, 0)
    paths, shift = count.sum(axis=1), reference - reference[:, :1]
    with np.errstate(all="ignore"):
        deviation = (total + count * shift).sum(axis=1) / paths
        shift -= deviation[:, None]
        squares = (squares + shift * (2 * total + count * shift)).sum(axis=1)
        return Statistics(
            reference[:, 0] + deviation, np.sqrt(np.maximum(squares, 0) / (paths - 1))
        )
