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
    current("cx.quantile")
    if type(x) is np.ndarray and x.ndim:
        mean(x)  # It says what to write.
    # A formula for a long array is a loop, and a quantile cannot stand in one.
    pairs = np.broadcast(cells_of(x), cells_of(level))
    return wrap(boxed([quantile_among(*pair) for pair in pairs], pairs.shape))


def quantile_among(value: Any, level: Any, picked: Any = None) -> Scalar:
    """Of a single value, on all paths or on those where `picked` holds."""
    if type(level) is PathValue:
        raise UsageError(f"{here()}: the level of a quantile cannot differ by path.")
    if not (level >= 0) & (level <= 1):
        raise InputError(f"{here()}: a level is a share from 0 to 1, not {level}.")
    kept = picked_first(value, picked)
    middle, nearby = ranked(kept, level, picked), mean_near(value, kept, level, picked)
    if type(level) is Number:
        nearby = nearby + ranked(kept, level, picked, 2) * level
    return apply("sloped_as", middle, nearby)


def picked_first(value: Any, picked: Any) -> Any:
    """What is ranked: the paths that do not count come last."""
    return value if picked is None else apply("where", picked, value, np.inf)


def mean_near(x: Any, value: Any, level: Any, picked: Any = None) -> Any:
    """The mean of `x` on the paths that are near a quantile of `value`."""
    low, high = (ranked(value, level, picked, side) for side in (-1, 1))
    held: Any = apply("held", value)  # The paths near it are a sample, and no part of the model.
    near = (held >= low) & (held <= high) & np.isfinite(held)
    return fitted(low.recorder, x, near, [], Regression(MEAN, is_mean=True))


def ranked(value: Any, level: Any, picked: Any = None, side: int = 0) -> PathValue:
    """`Builder.ranked`, for stand-ins. It has no derivative."""
    recorder = current("A quantile")
    counted = recorder.whole(1) if picked is None else node_of(recorder, picked)
    given = recorder.per_path(node_of(recorder, value)), counted, node_of(recorder, level)
    return PathValue(recorder, recorder.ranked(*given, side))
