"""Models of options, notes and insurance claims.

Most state a reference value for their defaults, found without Monte Carlo.
"""

import math
from collections.abc import Sequence

import numpy as np

import clexplore as cx


@cx.model
def european(
    spot: float = 100.0,
    strike: float = 100.0,
    rate: float = 0.05,
    vol: float = 0.2,
    expiry: float = 1.0,
) -> dict[str, float]:
    """A European call. With the defaults, the Black-Scholes formula gives 10.4506.

    The stock starts at `spot`, with the interest rate `rate` and the volatility `vol`. The call
    pays its excess over `strike` after `expiry` years.

    Returns:
        The output `price`, the discounted payoff.

    Example:
        >>> european.run(paths=1e6).summary
    """
    s = spot * np.exp((rate - vol**2 / 2) * expiry + vol * np.sqrt(expiry) * cx.normal())
    return {"price": np.exp(-rate * expiry) * max(s - strike, 0)}


@cx.model
def barrier(
    spot: float = 100.0,
    strike: float = 100.0,
    level: float = 90.0,
    rate: float = 0.05,
    vol: float = 0.2,
    expiry: float = 1.0,
    steps: int = 12,
) -> dict[str, float]:
    """A down-and-out call, watched continuously. With the defaults, the exact price is 8.6655.

    The call is that of `european`, but it is void if the stock ever falls to `level`. Each of the
    `steps` steps weights the payoff by the chance that a Brownian bridge stays above the level.
    That chance is smooth, so the Greeks need no smoothing. The exact price is from the reflection
    formula.

    Returns:
        The output `price`, the discounted payoff.

    Example:
        >>> barrier.run(paths=1e6).summary
    """
    dt = expiry / steps
    height, alive = np.log(spot / level), 1.0
    for _ in range(steps):
        before, height = height, height + (rate - vol**2 / 2) * dt + vol * np.sqrt(dt) * cx.normal()
        alive *= -np.expm1(-2 * max(before, 0) * max(height, 0) / (vol**2 * dt))
    return {"price": np.exp(-rate * expiry) * alive * max(level * np.exp(height) - strike, 0)}


@cx.model
def autocallable(
    spot: float = 100.0,
    trigger: float = 100.0,
    protection: float = 70.0,
    coupon: float = 0.08,
    rate: float = 0.03,
    grid: Sequence[float] = (50.0, 80.0, 100.0, 130.0),
    vols: Sequence[Sequence[float]] = (
        (0.35, 0.26, 0.2, 0.17),
        (0.32, 0.25, 0.21, 0.18),
        (0.3, 0.25, 0.22, 0.2),
    ),
    width: float = 1.0,
    steps: int = 12,
) -> dict[str, float]:
    """An autocallable note under local volatility. With the defaults, quadrature gives 0.9704.

    The stock starts at `spot`, with the interest rate `rate`. At the first year's end when it is
    above `trigger`, the note repays 1 and a `coupon` for each year so far. If that never happens,
    it repays 1 at the end, or the stock's ratio to `trigger` if the stock is below `protection`.

    `vols` is the local volatility, with a row for each year and a column for each level of `grid`.
    A year has `steps` steps, as it has in the quadrature. `width` is that of `cx.step` at the two
    levels.

    Returns:
        The output `price`, the discounted payments.

    Example:
        >>> autocallable.run(paths=1e6).summary
    """
    s, alive, price, dt = spot, 1.0, 0.0, 1 / steps
    for year, row in enumerate(vols, start=1):
        for _ in range(steps):
            vol = np.interp(s, grid, row)
            s *= np.exp((rate - vol**2 / 2) * dt + vol * np.sqrt(dt) * cx.normal())
        called = alive * cx.step(s - trigger, width)
        price += called * (1 + coupon * year) * np.exp(-rate * year)
        alive -= called
    protected = cx.step(s - protection, width)
    return {
        "price": price
        + alive * (protected + (1 - protected) * s / trigger) * np.exp(-rate * len(vols))
    }


@cx.model
def jump_diffusion(
    spot: float = 100.0,
    strike: float = 100.0,
    rate: float = 0.05,
    vol: float = 0.2,
    expiry: float = 1.0,
    intensity: float = 0.5,
    jump_mean: float = -0.1,
    jump_vol: float = 0.15,
) -> dict[str, float]:
    """A European call with lognormal jumps. With the defaults, Merton's series gives 11.6617.

    The call is that of `european`, and the stock also jumps `intensity` times a year on average.
    The logarithm of a jump has the mean `jump_mean` and the standard deviation `jump_vol`.

    Returns:
        The output `price`, the discounted payoff.

    Example:
        >>> jump_diffusion.run(paths=1e6).summary
    """
    compensation = intensity * np.expm1(jump_mean + jump_vol**2 / 2)
    jumps = cx.poisson(intensity * expiry)
    drift = (rate - compensation - vol**2 / 2) * expiry + jumps * jump_mean
    s = spot * np.exp(drift + np.sqrt(vol**2 * expiry + jumps * jump_vol**2) * cx.normal())
    return {"price": np.exp(-rate * expiry) * max(s - strike, 0)}


@cx.model
def bermudan_swaption(
    zero_rates: np.ndarray = np.full(10, 0.03),
    fixed_rate: float = 0.03,
    reversion: float = 0.03,
    vol: float = 0.01,
) -> dict[str, float]:
    """A Bermudan payer swaption under Hull-White. With the defaults, quadrature gives 0.0504.

    At each year's end, the holder may enter a swap that pays `fixed_rate` on a notional of 1.
    `zero_rates[k]` is the continuous rate to the end of year k + 1, and the swap ends with the last
    of those years. `reversion` and `vol` are the short rate's mean reversion and volatility.

    Returns:
        The output `price`, the discounted value of the swap that is entered.

    Example:
        >>> bermudan_swaption.run(paths=1e6).summary
    """
    years = np.arange(len(zero_rates) + 1)
    bonds = np.exp(-np.append(0, zero_rates) * years)
    h = -np.expm1(-reversion * years) / reversion
    zeta = vol**2 * np.expm1(2 * reversion * years) / (2 * reversion)
    x = np.cumsum(np.sqrt(np.diff(zeta)) * cx.normal(len(zero_rates)))
    value = 0.0
    for year in reversed(years[1:-1]):
        deflated = bonds[year:] * np.exp(-h[year:] * x[year - 1] - h[year:] ** 2 * zeta[year] / 2)
        swap = deflated[0] - deflated[-1] - fixed_rate * deflated[1:].sum()
        hold = cx.expect(value, given=[x[year - 1]], where=swap > 0)
        if swap > 0 and swap > hold:
            value = swap
    return {"price": value}


@cx.model
def target_note(
    spot: float = 1.0,
    vol: float = 0.1,
    target: float = 0.1,
    knock_out: float = 0.85,
    fixings: int = 24,
) -> float:
    """A target redemption note, which shows `break` and `return` inside a loop.

    A price starts at `spot`, with the volatility `vol`. At each of `fixings` monthly dates, the
    holder gains its excess over 1, or loses twice its shortfall below 1. The note ends early when
    the gains add up to `target`, or when the price is below `knock_out`.

    Returns:
        The holder's gains less losses, not discounted.

    Example:
        >>> target_note.run(paths=1e6).summary
    """
    s, gained, paid = spot, 0.0, 0.0
    for _ in cx.range(fixings):
        s *= math.exp(vol * math.sqrt(1 / 12) * cx.normal() - vol**2 / 24)
        if s < knock_out:
            break
        gain = max(s - 1, 0)
        if gain > 0 and gained + gain >= target:
            return paid + target - gained
        gained += gain
        paid += gain + 2 * min(s - 1, 0)
    return paid


@cx.model
def claims(rate: float = 3.0, mean_size: float = 2.0, horizon: float = 1.0) -> float:
    """The total of insurance claims that arrive at random, which shows a `while` loop.

    Claims arrive at `rate` a year for `horizon` years. Their sizes are exponential, with the mean
    `mean_size`.

    Returns:
        The total. Its mean is `rate * mean_size * horizon`, which is 6 with the defaults.

    Example:
        >>> claims.run().quantiles([0.5, 0.99])
    """
    total, arrival = 0.0, -math.log(cx.uniform()) / rate
    while arrival < horizon:
        total -= mean_size * math.log(cx.uniform())
        arrival -= math.log(cx.uniform()) / rate
    return total


@cx.model
def nested(
    spot: float = 100.0,
    strike: float = 100.0,
    vol: float = 0.2,
    inner: int = 2000,
    steps: int = 25,
) -> float:
    """A one-year call that is valued after half a year by a simulation inside each path.

    The stock starts at `spot`, with the volatility `vol` and no interest. From each path's price at
    half a year, `inner` further paths of `steps` steps value the call with the strike `strike`.

    Returns:
        The call's value at half a year. With the defaults, Black-Scholes gives 7.9656 for its mean.

    Example:
        >>> nested(inner=100).run(paths=1000).quantiles()
    """
    halfway = spot * math.exp(vol * math.sqrt(0.5) * cx.normal() - vol**2 / 4)
    dt, total = 0.5 / steps, 0.0
    for _ in cx.range(inner):
        s = halfway
        for _ in cx.range(steps):
            s *= math.exp(vol * math.sqrt(dt) * cx.normal() - vol**2 / 2 * dt)
        total += max(s - strike, 0)
    return total / inner
