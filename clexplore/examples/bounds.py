"""Andersen and Broadie's dual upper bound on the price of a Bermudan option.

To adapt it, describe your option as a `Bermudan`, as the two models at the end do. Their `fits=`
must be a run with the same regressions in the same order, as `put` and `max_call` have.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import clexplore as cx


class Bermudan(NamedTuple):
    """An option that may be exercised at the end of each of its steps. A state may be an array."""

    start: Any
    step: Callable[[Any], Any]
    """Draws the state at the next date."""
    payoff: Callable[[Any], Any]
    """It may be negative."""
    regressors: Callable[[Any], Any]
    discount: float
    """For one step."""
    dates: int


Rule = Callable[[int, Any], Any]
"""Whether to exercise, at a date and in a state."""


def exercise_rule(option: Bermudan, path: list[Any], order: int) -> Rule:
    """Longstaff and Schwartz's."""
    holds: dict[int, Callable[..., Any]] = {}

    def exercises(date: int, state: Any) -> Any:
        hold = holds[date](*option.regressors(state)) if date in holds else 0
        return (option.payoff(state) > 0) & (option.payoff(state) > hold)

    value = max(option.payoff(path[-1]), 0)
    for date in reversed(range(option.dates - 1)):
        value *= option.discount
        now, given = option.payoff(path[date]), option.regressors(path[date])
        holds[date] = cx.fit(value, given, where=now > 0, order=order)
        if exercises(date, path[date]):
            value = now
    return exercises


def value_of_holding(option: Bermudan, exercises: Rule, date: int, start: Any, inner: int) -> Any:
    """What the rule earns after this date, from so many inner paths."""
    total: Any = 0.0
    for _ in cx.range(inner):
        state, is_alive = start, True
        for later in range(date + 1, option.dates):
            state = option.step(state)
            stops = is_alive & exercises(later, state)
            total += np.where(stops, option.discount ** (later - date) * option.payoff(state), 0)
            is_alive = is_alive & ~stops
    return total / inner


def dual_gap(option: Bermudan, order: int, inner: int) -> Any:
    """Its mean is the most that the option can be worth beyond what the rule earns.

    A holder who knows the future takes the best date, but is charged a martingale: the value of
    the rule from each date on, plus what has been gained by each exercise before it.
    """
    if inner < 1:
        raise ValueError(f"inner must be at least 1, not {inner}.")
    path = [option.step(option.start)]
    for _ in range(option.dates - 1):
        path.append(option.step(path[-1]))
    exercises = exercise_rule(option, path, order)
    gap, gained = -np.inf, 0.0
    for date, state in enumerate(path[:-1]):
        # It is never best to exercise for nothing, so other dates need no inner paths.
        if option.payoff(state) > 0:
            holding = value_of_holding(option, exercises, date, state, inner)
            gain = option.discount ** (date + 1) * (option.payoff(state) - holding)
            if exercises(date, state):
                gap, gained = max(gap, -gained), gained + gain
            else:
                gap = max(gap, gain - gained)
    return max(gap, -gained)


@cx.model
def put_gap(
    spot: float = 36.0,
    strike: float = 40.0,
    rate: float = 0.06,
    vol: float = 0.2,
    expiry: float = 1.0,
    dates: int = 50,
    order: int = 3,
    inner: int = 1000,
) -> dict[str, float]:
    """The duality gap of `put`, which turns a lower bound on its price into an upper bound.

    This is Andersen and Broadie's method. Run it and the lower bound with the same `fits=`, a run
    of `put`. `inner` is the number of inner paths that value holding on at each date. The other
    parameters are those of `put`.

    Returns:
        The output `gap`. Add its mean to the lower bound.

    Example:
        >>> put_gap(dates=5).run(paths=500, seed=2, fits=put(dates=5).run(seed=1))
    """
    dt = expiry / dates

    def step(s: Any) -> Any:
        return s * np.exp((rate - vol**2 / 2) * dt + vol * np.sqrt(dt) * cx.normal())

    option = Bermudan(spot, step, lambda s: strike - s, lambda s: [s], np.exp(-rate * dt), dates)
    return {"gap": dual_gap(option, order, inner)}


@cx.model
def max_call_gap(
    spot: float = 100.0,
    strike: float = 100.0,
    rate: float = 0.05,
    dividend: float = 0.1,
    vol: float = 0.2,
    expiry: float = 3.0,
    assets: int = 2,
    dates: int = 9,
    order: int = 3,
    inner: int = 2000,
) -> dict[str, float]:
    """The duality gap of `max_call`, which turns a lower bound on its price into an upper bound.

    This is Andersen and Broadie's method. Run it and the lower bound with the same `fits=`, a run
    of `max_call`. `inner` is the number of inner paths that value holding on at each date. The
    other parameters are those of `max_call`.

    Returns:
        The output `gap`. Add its mean to the lower bound.

    Example:
        >>> max_call_gap(dates=3).run(paths=500, seed=2, fits=max_call(dates=3).run(seed=1))
    """
    dt = expiry / dates

    def step(s: Any) -> Any:
        shocks = vol * np.sqrt(dt) * cx.normal(assets)
        return s * np.exp((rate - dividend - vol**2 / 2) * dt + shocks)

    option = Bermudan(spot, step, lambda s: s.max() - strike, np.sort, np.exp(-rate * dt), dates)
    return {"gap": dual_gap(option, order, inner)}
