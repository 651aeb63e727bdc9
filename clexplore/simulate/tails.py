"""Quantiles and expected shortfall of outputs."""

from typing import Any

import numpy as np

from clexplore.errors import InputError


def levels_of(given: Any) -> Any:
    levels = np.atleast_1d(given)
    if (
        levels.ndim != 1
        or levels.dtype.kind not in "iuf"
        or not ((levels >= 0) & (levels <= 1)).all()
    ):
        raise InputError(f"A level is a share from 0 to 1, such as 0.95, not {given!r}.")
    return levels


def shortfall(values: Any, levels: Any) -> list[float]:
    """The mean beyond each quantile, in the nearer tail. The path on the edge counts in part."""
    ordered, means = np.sort(values.astype(np.float64)), []
    for level in levels:
        tail, size = (ordered[::-1], 1 - level) if level >= 0.5 else (ordered, level)
        size = max(size * len(tail), 1)
        whole = int(size)
        means.append((tail[:whole].sum() + (size - whole) * tail[whole : whole + 1].sum()) / size)
    return [np.nan] * len(means) if np.isnan(ordered[-1]) else means
