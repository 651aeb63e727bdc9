"""Student's t distribution, made of simple operations so that it has Greeks in both arguments."""

from typing import Any

import numpy as np

from clexplore.tracing.values import apply

_TERMS = 40
"""Enough for a double's digits on both sides of the switch in `cdf`, for any `df`."""
_NORMAL_DF = 1e17
"""From here on it is the normal distribution, to rounding."""


def _log_peak(df: Any) -> Any:
    """For a large `df` the two logs of gamma cancel, so their asymptotic series takes over."""
    small, r = np.minimum(df, 100), 1 / np.maximum(df, 1)
    exact = apply("gammaln", (small + 1) / 2) - apply("gammaln", small / 2) - np.log(small / 2) / 2
    series = r * (-1 / 4 + r * r * (1 / 24 + r * r * (-1 / 20 + r * r * 17 / 112)))
    return np.where(apply("held", df) < 40, exact, series) - np.log(2 * np.pi) / 2


def logpdf(x: Any, df: Any) -> Any:
    df = np.minimum(df, _NORMAL_DF)
    return _log_peak(df) - (df + 1) / 2 * np.log1p(x * x / df)


def _central_series(share: Any, df: Any) -> Any:
    """The hypergeometric F(1, (df + 1) / 2; 3 / 2; share)."""
    total: Any = 1.0
    for k in reversed(range(_TERMS)):
        total = 1 + (df + (2 * k + 1)) / (2 * k + 3) * share * total
    return total


def _tail_fraction(ratio: Any, df: Any) -> Any:
    """F(1, 1 / 2; df / 2 + 1; -ratio) by Gauss's continued fraction, whose terms are positive."""
    rest: Any = 1.0
    for k in range(_TERMS, 0, -1):
        rest = 1 + k * ((df + (k - 1)) / (df + (2 * k - 2))) / (df + 2 * k) * ratio / rest
    return 1 / rest


def cdf(x: Any, df: Any) -> Any:
    df, square = np.minimum(df, _NORMAL_DF), x * x
    is_central = apply("held", square - 9 * df / (df + 18)) < 0
    near, far = np.where(is_central, square, 0), np.where(is_central, 1, square)
    central = 0.5 + x * np.exp(logpdf(x, df)) * _central_series(near / (df + near), df)
    height = np.exp(_log_peak(df) - df / 2 * np.log1p(far / df))
    tail = height * np.sqrt(1 / far + 1 / df) * _tail_fraction(df / far, df)
    return np.where(is_central, central, np.where(apply("held", x) < 0, tail, 1 - tail))
