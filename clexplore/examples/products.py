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
    """A European call. Black and Scholes give 10.4506.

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
    """A down-and-out call, watched continuously. The reflection formula gives 8.6655.

    The chance that a Brownian bridge stays above the level is smooth, so plain adjoints serve.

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
    """A note that repays 1 and its coupons at the first year's end above the trigger.

    `vols` is the local volatility, a row a year and a column for each level of `grid`. Below the
    protection at the end, the holder bears the loss. Quadrature over the same steps gives 0.9704.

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
    """A European call with lognormal jumps. Merton's series gives 11.6617.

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
    """The yearly right to enter a payer swap under Hull-White. Quadrature gives 0.0504.

    `zero_rates[k]` is the continuous rate to the end of year k + 1. The swap ends with the last.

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
    """Monthly gains above 1 until they add up to the target, and twice each loss below it.

    It ends early at the target or at the knock-out level.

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
    """Exponential claims that arrive at random. Their mean is `rate * mean_size * horizon`, or 6.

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
    """A one-year call, valued after half a year by `inner` paths. Black and Scholes give 7.9656.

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
