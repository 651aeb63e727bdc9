"""Models of a volatility surface, a short rate and a portfolio's defaults."""

import numpy as np
from numpy.typing import NDArray

import clexplore as cx

Floats = NDArray[np.float64]


def _dupire(vols: Floats, expiries: Floats, moneyness: Floats) -> Floats:
    """The local variance at each strike, in the period up to each expiry."""
    from scipy.interpolate import CubicSpline

    ends = vols**2 * expiries[:, None]
    starts = np.concatenate([0 * ends[:1], ends[:-1]])
    rise = (ends - starts) / np.diff(np.append(0, expiries))[:, None]
    w, k = (starts + ends) / 2, moneyness
    # A spline of the identity gives weights. The nodes stay out of SciPy, and keep their adjoints.
    spline = CubicSpline(k, np.eye(len(k)), axis=1)
    skew, curvature = w @ spline(k, 1), w @ spline(k, 2)
    density = (1 - k * skew / (2 * w)) ** 2 - skew**2 * (1 / w + 1 / 4) / 4 + curvature / 2
    return rise / density  # type: ignore[no-any-return]


_EXPIRIES, _STRIKES = np.array([0.25, 0.5, 0.75, 1.0]), np.arange(60.0, 161.0, 10.0)
_K = np.log(_STRIKES / 100)


@cx.model
def local_vol(
    vols: Floats = 0.2 + 0.01 * _EXPIRIES[:, None] - 0.08 * _K + 0.06 * _K**2,
    steps: int = 12,
) -> dict[str, object]:
    """Calls under Dupire's local volatility, which reprice the surface that it is made from.

    Args:
        vols: The implied volatilities for a forward of 100, with a row for each quarter of one
            year, and a column for each strike from 60 to 160 in steps of 10.
        steps: The number of steps in a quarter.

    Returns:
        The outputs `calls` and `price`. `calls[i, j]` is the call with the expiry and strike of
        `vols[i, j]`. `price` is the one-year call at the money, for which Black's formula gives
        8.3624 with the defaults.

    Example:
        >>> local_vol.run(greeks=True).greeks.loc["price"]
    """
    variances = _dupire(vols, _EXPIRIES, _K)
    starts = np.append(0, _EXPIRIES[:-1])
    # Each period has its row at both ends, so the surface is flat in time within it.
    times = np.stack([starts, _EXPIRIES - 1e-9], axis=1).ravel()
    table, x, calls = np.repeat(variances, 2, axis=0), 0.0, []
    for start, end in zip(starts, _EXPIRIES, strict=True):
        dt = (end - start) / steps
        for step in range(steps):
            variance = cx.interp2(start + (step + 0.5) * dt, x, times, _K, table) * dt
            x += np.sqrt(variance) * cx.normal() - variance / 2
        calls.append(np.maximum(100 * np.exp(x) - _STRIKES, 0))
    return {"price": calls[-1][4], "calls": np.stack(calls)}


@cx.model
def cir(
    rate: float = 0.03,
    level: float = 0.04,
    reversion: float = 0.5,
    vol: float = 0.3,
    expiry: float = 2.0,
    steps: int = 24,
) -> dict[str, float]:
    """Cox, Ingersoll and Ross's short rate, drawn exactly, and a zero-coupon bond.

    The rate starts at `rate`, and reverts to `level` at the speed `reversion`, with the volatility
    `vol`. It can touch 0, but is never negative. The bond pays 1 after `expiry` years. The draws
    are exact, so `steps` affects only the integral that discounts the bond.

    Returns:
        The outputs `bond` and `rate`, the rate at the end. With the defaults, the model's formula
        gives 0.9366 for the bond.

    Example:
        >>> cir.run(greeks=True).greeks.loc["bond"]
    """
    dt, integral = expiry / steps, 0.0
    decay = np.exp(-reversion * dt)
    scale = vol**2 * (1 - decay) / (4 * reversion)
    for _ in range(steps):
        later = scale * cx.chisquare(4 * reversion * level / vol**2, nonc=rate * decay / scale)
        integral += (rate + later) / 2 * dt
        rate = later
    return {"bond": np.exp(-integral), "rate": rate}


@cx.model
def credit_losses(
    exposures: Floats = np.full(50, 2.0),
    threshold: float = -3.0,
    correlation: float = 0.2,
    df: float = 4.0,
    recovery: float = 0.4,
    attachment: float = 6.0,
) -> dict[str, float]:
    """A portfolio's losses from defaults, under a Student-t copula.

    All the names share one chi-square draw, so they tend to default together.

    Args:
        exposures: The amount that each name owes.
        threshold: A name defaults if its t variable is below this. For a given chance of default it
            is `scipy.stats.t.ppf(chance, df)`. The default value is a chance of 2%.
        correlation: The correlation between any two names' variables.
        df: The degrees of freedom.
        recovery: The share of an exposure that is paid after a default.
        attachment: The loss at which the senior tranche starts to lose.

    Returns:
        The outputs `loss` and `senior`, the loss above `attachment`. With the defaults, quadrature
        gives 0.3803 for `senior`.

    Example:
        >>> credit_losses.run().expected_shortfall(0.99, stderr=True)
    """
    own = np.sqrt(1 - correlation) * cx.normal(len(exposures))
    assets = (np.sqrt(correlation) * cx.normal() + own) / np.sqrt(cx.chisquare(df) / df)
    loss = (1 - recovery) * (exposures * (assets < threshold)).sum()
    return {"loss": loss, "senior": max(loss - attachment, 0)}
