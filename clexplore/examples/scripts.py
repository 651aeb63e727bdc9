"""Vectorised NumPy that knows nothing of clexplore, to try `cx.vectorised` on."""

from typing import Any

import numpy as np


def european(
    spot: float = 100.0, strike: float = 105.0, rate: float = 0.05, vol: float = 0.2, n: int = 10**5
) -> tuple[float, float]:
    """A call that expires in a year, and its standard error."""
    finals = spot * np.random.RandomState(11).lognormal(rate - vol**2 / 2, vol, n)
    values = (finals - strike).clip(min=0) / np.exp(rate)
    return np.mean(values), np.sqrt(np.var(values, ddof=1) / len(values))


def barrier(
    spot: float = 100.0,
    strike: float = 100.0,
    level: float = 85.0,
    rate: float = 0.03,
    vol: float = 0.25,
    steps: int = 252,
    n: int = 10**5,
) -> float:
    """A down-and-out call, watched daily. Each row is a path."""
    shocks = np.random.default_rng(12).standard_normal((n, steps))
    returns = (rate - vol**2 / 2) / steps + vol / np.sqrt(steps) * shocks
    closes = spot * np.exp(returns.cumsum(axis=1))
    survivors = closes.min(axis=1) > level
    return float(np.maximum(closes[survivors, -1] - strike, 0).sum() / n / np.exp(rate))


def american(
    spot: float = 36.0,
    strike: float = 40.0,
    rate: float = 0.06,
    vol: float = 0.2,
    dates: int = 50,
    n: int = 10**5,
) -> Any:
    """A Bermudan put by Longstaff-Schwartz. Each column is a path."""
    drift, discount = (rate - vol**2 / 2) / dates, np.exp(-rate / dates)
    growths = np.exp(drift + vol / np.sqrt(dates) * np.random.normal(size=(dates, n)))
    growths[0] *= spot
    *earlier, last = np.cumprod(growths, axis=0)
    values = (strike - last).clip(min=0)
    for prices in reversed(earlier):
        values, picked = discount * values, prices < strike
        x, y = prices[picked], values[picked]
        waits = np.polyval(np.polyfit(x, y, deg=3), x) >= strike - x
        values[picked] = np.where(waits, y, strike - x)
    return discount * values.mean()
