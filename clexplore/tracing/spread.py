"""The spread and the quantiles of a value across paths, for use in later arithmetic."""

from typing import Any

import numpy as np

from clexplore.errors import InputError, UsageError
from clexplore.regression.basis import MEAN, Regression
from clexplore.tracing.arrays import boxed, cells_of, wrap
from clexplore.tracing.language import fitted, mean
from clexplore.tracing.recorder import current, here
from clexplore.tracing.values import Number, PathValue, Scalar, apply, node_of


def std(x: Any) -> Any:
    """The standard deviation of `x` across all paths. Like `np.std`, it divides by their count.

    >>> standardised = (s - cx.mean(s)) / cx.std(s)
    """
    current("cx.std")
    return np.sqrt(mean(np.square(np.subtract(x, mean(x)))))


def quantile(x: object, level: object) -> Any:
    """The quantile of `x` across all paths, as `np.quantile` gives it. Arrays broadcast.

    Its Greek is the mean slope of the paths near it.

    >>> excess = max(s - cx.quantile(s, 0.99), 0)
    """
    recorder = current("cx.quantile")

    def of_one(value: Any, share: Any) -> Scalar:
        if type(share) is PathValue:
            raise UsageError(f"{here()}: the level of cx.quantile cannot differ by path.")
        if not (share >= 0) & (share <= 1):
            raise InputError(f"{here()}: a level is a share from 0 to 1, not {share}.")
        given = recorder.per_path(node_of(recorder, value)), node_of(recorder, share)
        low, middle, high, by_level = (
            PathValue(recorder, recorder.ranked(*given, side)) for side in (-1, 0, 1, 2)
        )
        held: Any = apply(
            "held", value
        )  # The paths near it are a sample, and no part of the model.
        near = (held >= low) & (held <= high) & np.isfinite(held)
        nearby: Any = fitted(recorder, value, near, [], Regression(MEAN, is_mean=True))
        moving = nearby + by_level * share if type(share) is Number else nearby
        return apply("sloped_as", middle, moving)

    if type(x) is np.ndarray and x.ndim:
        mean(x)  # It says what to write.
    # A formula for a long array is a loop, and a quantile cannot stand in one.
    pairs = np.broadcast(cells_of(x), cells_of(level))
    return wrap(boxed([of_one(*pair) for pair in pairs], pairs.shape))
