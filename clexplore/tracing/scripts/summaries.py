"""Covariances, products and counts by bin across the paths, which are made of means and sums."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from clexplore.errors import InputError
from clexplore.graph.ssa import Check
from clexplore.tracing.arrays import as_array, cells_of, wrap
from clexplore.tracing.failures import fail
from clexplore.tracing.recorder import here
from clexplore.tracing.scripts.broadcasts import stacked
from clexplore.tracing.scripts.refusals import mixing, refusal
from clexplore.tracing.scripts.state import state
from clexplore.tracing.scripts.statistics import length
from clexplore.tracing.scripts.vectors import Vector, common_extent, spanning
from clexplore.tracing.values import PathValue


def _covariances(m: Any, y: Any, rowvar: bool) -> tuple[Any, Any]:
    """Divided by the count of paths, and that count."""
    given = [stacked(each) for each in (m, y) if each is not None]
    if not all(type(x) is Vector and x.axis == (x.ndim == 2 and rowvar) for x in given):
        raise mixing("a covariance whose observations are not the paths")
    extent = common_extent(given)
    rows = Vector(np.concatenate([each.inner.ravel() for each in given])[:, None], 1, extent)
    centred = cells_of(rows.inner - rows.mean(1, keepdims=True))[:, 0]
    products = np.array([[None] * len(centred)] * len(centred))
    for i, j in zip(*np.triu_indices(len(centred)), strict=True):
        product = Vector([centred[i] * centred[j]], 0, extent)
        products[i, j] = products[j, i] = product.mean()
    return wrap(products), length(extent)


def _cov(m: Any, y: Any = None, rowvar: bool = True, bias: bool = False, ddof: Any = None) -> Any:
    found, count = _covariances(m, y, rowvar)
    return np.squeeze(found * count / (count - (1 - bias if ddof is None else ddof)))


def _corrcoef(x: Any, y: Any = None, rowvar: bool = True) -> Any:
    found, _ = _covariances(x, y, rowvar)
    spreads = np.sqrt(np.diagonal(found))
    return np.squeeze(found / spreads[:, None] / spreads)


def _histogram(a: Any, bins: Any = 10, range: Any = None, density: bool = False) -> Any:
    if type(a) is not Vector or spanning(bins):
        raise mixing("histogram() with these arguments")
    if not np.ndim(bins):
        low, high = (np.min(a), np.max(a)) if range is None else range
        bins = low + (high - low) * np.linspace(0, 1, bins + 1)
        bins = np.append(bins[:-1], high)
    bins = as_array(bins).copy()
    below = np.stack([*(np.sum(a < edge) for edge in bins[:-1]), np.sum(a <= bins[-1])])
    counts = np.diff(below)
    return counts / np.diff(bins) / np.sum(counts) if density else counts, bins


def _bincount(x: Any, weights: Any = None, minlength: Any = 0) -> Any:
    """The length of a result must be known before the run."""
    problem = "bincount() over paths needs a minlength that is above every entry"
    if not minlength or np.ndim(x) != 1:
        raise refusal(problem, "Give one.")
    is_outside: Any = np.any((x < 0) | (x >= minlength))
    if type(is_outside) is PathValue:
        fail(state().recorder, Check(InputError, f"{here()}: {problem}."), is_outside)
    hits = (x == at for at in range(minlength))
    return np.stack([np.sum(x if weights is None else np.where(x, weights, 0.0)) for x in hits])


def _contracted(called: Callable[..., Any], a: Any, b: Any) -> Any:
    """A product that sums over the paths."""
    a, b = stacked(a), stacked(b)
    if not (type(a) is type(b) is Vector and max(a.ndim, b.ndim) <= 2):
        return NotImplemented
    if (a.axis, b.axis) != (a.ndim - 1, 0) or (called is np.inner and b.ndim > 1):
        return NotImplemented
    total: Callable[..., Any] = np.any if a.dtype == b.dtype == bool else np.sum
    if a.is_flat:
        return total(a * b)
    return total(a * b, -1) if b.ndim == 1 else total(a[..., None] * b, -2)


FUNCTIONS: dict[object, Callable[..., Any]] = {
    **{each: partial(_contracted, each) for each in (np.dot, np.matmul, np.inner)},
    np.cov: _cov,
    np.corrcoef: _corrcoef,
    np.histogram: _histogram,
    np.bincount: _bincount,
}
