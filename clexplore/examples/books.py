"""The exposure of a book of swaps under Hull-White, written in three ways that agree."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

import clexplore as cx

PILLARS = np.array([0.5, 1, 2, 3, 5, 7, 10, 15, 20, 30])
RATES = np.linspace(0.025, 0.034, len(PILLARS))


def swaps(count: int, seed: int = 1) -> pd.DataFrame:
    """Made-up payer and receiver swaps of 1 to 15 years, each with its own start.

    >>> book_by_row(trades=swaps(10)).run(paths=1000)
    """
    random = np.random.default_rng(seed)
    accrual = random.choice([0.25, 0.5, 1.0], count)
    notional = random.choice([-1, 1], count) * random.uniform(1, 10, count)
    rate, start = random.uniform(0.02, 0.04, count), random.uniform(0, 2, count)
    periods = (random.integers(1, 16, count) / accrual).astype(int)
    columns = notional, rate, start, accrual, periods
    names = "notional", "rate", "start", "accrual", "periods"
    return pd.DataFrame(dict(zip(names, columns, strict=True)))


def periods_of(trades: pd.DataFrame) -> pd.DataFrame:
    """A row for each period of each swap.

    >>> book_by_table(periods=periods_of(swaps(10))).run(paths=1000)
    """
    each = trades.iloc[np.repeat(np.arange(len(trades)), trades["periods"])]
    number = np.concatenate([np.arange(count) for count in trades["periods"]])
    start, accrual = each["start"].to_numpy() + number * each["accrual"], each["accrual"]
    table = each[["notional"]].assign(growth=1 + each["rate"] * accrual, start=start)
    return table.assign(end=start + accrual).reset_index(drop=True)


def bond(
    maturity: float | np.ndarray,
    x: float,
    variance: float,
    zero_rates: np.ndarray,
    reversion: float = 0.03,
) -> Any:
    """The deflated price of 1 at `maturity`, in the state `x`."""
    h = (1 - np.exp(-reversion * maturity)) / reversion
    today = -np.interp(maturity, PILLARS, zero_rates) * maturity
    return np.exp(today - h * h * variance / 2 - h * x)


@cx.model
def book_by_row(
    trades: pd.DataFrame = swaps(200),
    zero_rates: np.ndarray = RATES,
    vol: float = 0.01,
    dates: int = 40,
) -> dict[str, ArrayLike]:
    """The exposure of a book of swaps under Hull-White, written with `cx.range` and `cx.rows`.

    The body of each loop is traced once, however large the book is.

    Args:
        trades: A row for each swap, with its `notional` (negative for a receiver), fixed `rate`,
            `start` and `accrual` in years, and number of `periods`.
        zero_rates: The continuous zero rates at 0.5, 1, 2, 3, 5, 7, 10, 15, 20 and 30 years.
        vol: The short rate's volatility.
        dates: The number of quarterly dates at which the book is valued.

    Returns:
        The outputs `epe`, the discounted positive exposure at each date, and `exposure`, its
        average over the dates.

    Example:
        >>> book_by_row.run(paths=1000, greeks=["zero_rates", "vol"]).greeks
    """
    x, epe = 0.0, cx.zeros(dates)
    for date in cx.range(dates):
        t, value = (date + 1) / 4, 0.0
        x += vol * 0.5 * cx.normal()
        for trade in cx.rows(trades):
            for period in cx.range(trade.periods):
                start = trade.start + period * trade.accrual
                if start >= t:
                    first = bond(start, x, vol**2 * t, zero_rates)
                    last = bond(start + trade.accrual, x, vol**2 * t, zero_rates)
                    value += trade.notional * (first - (1 + trade.rate * trade.accrual) * last)
        epe[date] = max(value, 0)
    return {"exposure": epe.mean(), "epe": epe}


@cx.model
def book_by_table(
    periods: pd.DataFrame = periods_of(swaps(200)),
    zero_rates: np.ndarray = RATES,
    vol: float = 0.01,
    dates: int = 40,
) -> dict[str, ArrayLike]:
    """The book of `book_by_row`, written with NumPy on a table of all the swaps' periods.

    Each date's sum over the table becomes one loop. `periods` has a row for each period of each
    swap, with its `notional`, `start`, `end`, and `growth`, which is 1 plus the fixed rate times
    the period's length. The other parameters are those of `book_by_row`.

    Returns:
        The outputs `epe` and `exposure`, as for `book_by_row`.

    Example:
        >>> book_by_table.run(paths=1000).summary
    """
    notional, growth, start, end = periods[["notional", "growth", "start", "end"]].to_numpy().T
    x, epe = 0.0, []
    for date in range(dates):
        t = (date + 1) / 4
        x += vol * 0.5 * cx.normal()
        first = bond(start, x, vol**2 * t, zero_rates)
        last = bond(end, x, vol**2 * t, zero_rates)
        epe.append(max(np.sum((start >= t) * notional * (first - growth * last)), 0))
    return {"exposure": sum(epe) / dates, "epe": epe}


@cx.model
def book_by_trade(
    trades: Any = swaps(10),
    zero_rates: np.ndarray = RATES,
    vol: float = 0.01,
    dates: int = 40,
) -> dict[str, ArrayLike]:
    """The book of `book_by_row`, with the same parameters, written with Python's own loops.

    Every round of every loop is traced, so this suits only a few trades.

    Returns:
        The outputs `epe` and `exposure`, as for `book_by_row`.

    Example:
        >>> book_by_trade.run(paths=1000).summary
    """
    x, epe = 0.0, []
    for date in range(dates):
        t, value = (date + 1) / 4, 0.0
        x += vol * 0.5 * cx.normal()
        for trade in trades.itertuples():
            for period in range(trade.periods):
                start = trade.start + period * trade.accrual
                if start >= t:
                    first = bond(start, x, vol**2 * t, zero_rates)
                    last = bond(start + trade.accrual, x, vol**2 * t, zero_rates)
                    value += trade.notional * (first - (1 + trade.rate * trade.accrual) * last)
        epe.append(max(value, 0))
    return {"exposure": sum(epe) / dates, "epe": epe}
