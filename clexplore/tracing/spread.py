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
    """Take the standard deviation of a value across all paths, for use later in the model.

    Like `np.std`, it divides by the number of paths. It can be called wherever `cx.mean` can.

    Args:
        x: A value, or an array of values, that differs by path.

    Returns:
        The standard deviation, in the shape of `x`. It is the same on every path.

    Example:
        >>> standardised = (s - cx.mean(s)) / cx.std(s)
    """
    current("cx.std")
    return np.sqrt(mean(np.square(np.subtract(x, mean(x)))))


def quantile(x: object, level: object) -> Any:
    """Take a quantile of a value across all paths, for use later in the model.

    It can be called wherever `cx.mean` can. For Greeks, the quantile's derivative is the mean
    derivative of `x` on the paths that lie near the quantile.

    Args:
        x: A value, or an array of values, that differs by path.
        level: A share from 0 to 1, or an array of them. It cannot differ by path.

    Returns:
        The quantile as `np.quantile` gives it, in the shape of `x` and `level` broadcast together.
        It is the same on every path.

    Example:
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
