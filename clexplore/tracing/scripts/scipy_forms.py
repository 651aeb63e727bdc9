"""SciPy's statistics across the paths, made of NumPy's."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from clexplore.tracing.scripts.unknowns import Unknown


class Line(NamedTuple):
    """What `linregress` gives."""

    slope: Any
    intercept: Any
    rvalue: Any
    pvalue: Any
    stderr: Any


class Correlation(NamedTuple):
    """What `pearsonr` gives."""

    statistic: Any
    pvalue: Any


def _no_p_value() -> Unknown:
    return Unknown("a p-value across paths is not computed", "Work it out after the call.")


def _standardised(power: int, a: Any, axis: Any = 0) -> Any:
    return np.mean((a - np.mean(a, axis, keepdims=True)) ** power, axis) / np.std(a, axis) ** power


def _linregress(x: Any, y: Any) -> Line:
    (of_x, of_both), (_, of_y) = np.cov(x, y)
    slope, r = of_both / of_x, of_both / np.sqrt(of_x * of_y)
    error = np.sqrt(np.maximum(1 - r**2, 0) * of_y / of_x / (np.size(x) - 2))
    return Line(slope, np.mean(y) - slope * np.mean(x), r, _no_p_value(), error)


def _logsumexp(a: Any, axis: Any = None, keepdims: bool = False) -> Any:
    top = np.max(a, axis, keepdims=True)
    top = np.where(np.isfinite(top), top, 0)
    found = top + np.log(np.sum(np.exp(a - top), axis, keepdims=True))
    return found if keepdims else np.squeeze(found, axis)


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "sem": lambda a, axis=0, ddof=1: np.std(a, axis, ddof=ddof) / np.sqrt(np.size(a, axis)),
    "zscore": lambda a, axis=0, ddof=0: (
        (a - np.mean(a, axis, keepdims=True)) / np.std(a, axis, ddof=ddof, keepdims=True)
    ),
    "skew": partial(_standardised, 3),
    "kurtosis": lambda a, axis=0, fisher=True: _standardised(4, a, axis) - 3 * fisher,
    "gmean": lambda a, axis=0: np.exp(np.mean(np.log(a), axis)),
    "linregress": _linregress,
    "pearsonr": lambda x, y: Correlation(np.corrcoef(x, y)[0, 1], _no_p_value()),
    "logsumexp": _logsumexp,
}
"""By name, for calls with a vector."""
