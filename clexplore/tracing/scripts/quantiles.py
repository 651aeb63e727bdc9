"""Quantiles across the paths, and sorting along them."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from clexplore.tracing.arrays import Array, boxed, cells_of, wrap
from clexplore.tracing.scripts.refusals import mixing, refusal
from clexplore.tracing.scripts.state import state
from clexplore.tracing.scripts.statistics import (
    Axes,
    along_paths,
    quantile_of,
    skipping_nan,
    unsorted,
)
from clexplore.tracing.scripts.vectors import Ranks, Vector

_PLACES: dict[str, list[Callable[[Any, Any], Any]]] = {
    "lower": [lambda level, count: np.floor(level * (count - 1))],
    "higher": [lambda level, count: np.ceil(level * (count - 1))],
    "nearest": [lambda level, count: np.rint(level * (count - 1))],
    "inverted_cdf": [lambda level, count: np.maximum(np.ceil(level * count - 1), 0)],
}
"""By NumPy's `method`: the places among the sorted paths whose mean it takes."""
_PLACES["midpoint"] = _PLACES["lower"] + _PLACES["higher"]


def _quantile(a: Vector, axes: Axes, level: Any) -> Any:
    if any(a.inner.shape[at] > 1 for at in axes):
        raise refusal(
            "a quantile here must be along the axis of paths alone",
            "Give axis=. Or return the array, and take the quantile outside.",
        )
    own, (is_half, mask) = state(), a.extent
    cells = cells_of(unsorted(a).inner)
    if is_half:  # Both paths of a pair have the value, and it must count once.
        mask = own.halves() if mask is None else own.halves() & mask
    masks = np.broadcast_to(cells_of(mask), cells.shape).flat if type(mask) is Array else None
    found = [quantile_of(x, level, mask if masks is None else next(masks)) for x in cells.flat]
    return wrap(boxed(found, cells.shape))


def _by_method(a: Vector, axes: Axes, level: Any, method: str) -> Any:
    if method == "linear":
        return _quantile(a, axes, level)
    if method not in _PLACES or a.extent.mask is not None:
        raise refusal(f"this quantile across paths cannot have method={method!r}", "Leave it out.")
    count = state().unmasked_length(a.extent)
    places = [place(level, count) for place in _PLACES[method]]
    found = [_quantile(a, axes, place / np.maximum(count - 1, 1)) for place in places]
    return (found[0] + found[1]) / 2 if found[1:] else found[0]


def _levels(scale: int, a: Vector, axes: Axes, q: Any, method: str = "linear") -> Any:
    levels = cells_of(q)
    found = [_by_method(a, axes, x if scale == 1 else x / scale, method) for x in levels.flat]
    return np.stack(found).reshape(levels.shape + found[0].shape)


def _sort(a: Any, axis: Any = -1, kind: object = None) -> Any:
    if type(a) is not Vector or a.ndim > 1:
        return NotImplemented
    if a.extent.is_half or a.extent.mask is not None:
        raise mixing("sorting some of the paths")
    ranks = a.ranks._replace(is_falling=False) if a.ranks else Ranks(0, state().paths)
    return Vector(a.inner.copy(), 0, a.extent, ranks)


_median = partial(_quantile, level=0.5)
_shares, _percents = partial(_levels, 1), partial(_levels, 100)

FUNCTIONS: dict[object, Callable[..., Any]] = {
    np.median: along_paths(np.median, _median),
    np.nanmedian: along_paths(np.nanmedian, skipping_nan(_median)),
    np.quantile: along_paths(np.quantile, _shares, "q", "method"),
    np.nanquantile: along_paths(np.nanquantile, skipping_nan(_shares), "q", "method"),
    np.percentile: along_paths(np.percentile, _percents, "q", "method"),
    np.nanpercentile: along_paths(np.nanpercentile, skipping_nan(_percents), "q", "method"),
    np.sort: _sort,
    np.partition: lambda a, kth, axis=-1: _sort(a, axis),
}
"""For calls with a vector. Each gives `NotImplemented` if it is along other axes."""
