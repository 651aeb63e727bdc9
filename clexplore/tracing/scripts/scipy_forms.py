"""SciPy's statistics across the paths, made of NumPy's, and the calls of its distributions."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from clexplore.tracing.arrays import depends_on_path, plain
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


def interval(family: Any, usual: Callable[..., Any], *args: Any, **options: Any) -> Any:
    """As in `stats.t.interval(0.95, n - 1, loc=x.mean(), scale=stats.sem(x))`."""
    names = ["confidence", *_shapes(family), "loc", "scale"]
    given = dict(zip(names, args, strict=False)) | options
    loc, scale = given.pop("loc", 0), given.pop("scale", 1)
    if not depends_on_path([loc, scale]) or depends_on_path(list(given.values())):
        return usual(*args, **options)
    scale = np.where(scale > 0, scale, np.nan)
    return tuple(loc + scale * edge for edge in family.interval(**plain(given)))


def call_of_rvs(
    owner: Any, args: tuple[Any, ...], options: dict[str, Any]
) -> tuple[str, list[str], dict[str, Any]]:
    """The distribution's name, those of its shape parameters, and all arguments by name."""
    family = getattr(owner, "dist", owner)
    if not hasattr(family, "shapes"):  # It has several variables, and a signature of its own.
        name = type(family).__name__.rpartition("_")[0]
        return name, [], inspect.signature(owner.rvs).bind(*args, **options).arguments
    names = [*_shapes(family), "loc", *["scale"] * hasattr(family, "pdf"), "size", "random_state"]
    given = dict(zip(names, getattr(owner, "args", ()), strict=False)) | getattr(owner, "kwds", {})
    given |= dict(zip(names if family is owner else names[-2:], args, strict=False))
    return family.name, _shapes(family), given | options


def _shapes(family: Any) -> list[str]:
    return str(family.shapes or "").replace(",", " ").split()
