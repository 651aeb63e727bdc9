"""The Asian call on Sobol points with a Brownian bridge, by SciPy and by QuantLib."""

import numpy as np
from scipy.special import ndtri
from scipy.stats import qmc

STEPS, SCRAMBLINGS = 252, 16


def _bridge() -> np.ndarray:
    """The matrix from normals to a Brownian path: its end first, and then the middles."""
    w, waiting = np.zeros((STEPS + 1, STEPS)), [(0, STEPS)]
    w[-1, 0] = 1
    for column, (left, right) in enumerate(waiting, 1):
        middle = (left + right) // 2
        share = (middle - left) / (right - left)
        w[middle] = (1 - share) * w[left] + share * w[right]
        w[middle, column] = np.sqrt(share * (right - middle) / STEPS)
        waiting += [pair for pair in ((left, middle), (middle, right)) if pair[1] - pair[0] > 1]
    return w[1:].T


def scipy_asian(paths: int, seed: int) -> tuple[float, float]:
    """The price and its standard error."""
    bridge, drift, means = 0.2 * _bridge(), 0.03 * np.arange(1, STEPS + 1) / STEPS, []
    for random in np.random.default_rng(seed).spawn(SCRAMBLINGS):
        points = qmc.Sobol(STEPS, seed=random).random(paths // SCRAMBLINGS) + 2.0**-31
        s = ndtri(points, out=points) @ bridge + drift
        means.append(np.maximum(100 * np.exp(s, out=s).mean(axis=1) - 100, 0).mean())
    return np.exp(-0.05) * np.mean(means), np.exp(-0.05) * np.std(means, ddof=1) / SCRAMBLINGS**0.5


def quantlib_asian(paths: int, has_control: bool) -> float:
    """Its points are not scrambled, so it has no error to state."""
    import QuantLib as ql

    today, days = ql.Date(2, 1, 2025), ql.Actual365Fixed()
    ql.Settings.instance().evaluationDate = today
    stretch = 365 / STEPS  # Each day is a step.
    rate, dividend = (
        ql.YieldTermStructureHandle(ql.FlatForward(today, each, days))
        for each in (0.05 * stretch, 0)
    )
    vol = ql.BlackConstantVol(today, ql.NullCalendar(), 0.2 * stretch**0.5, days)
    process = ql.BlackScholesMertonProcess(
        ql.QuoteHandle(ql.SimpleQuote(100)), dividend, rate, ql.BlackVolTermStructureHandle(vol)
    )
    dates = [today + day for day in range(1, STEPS + 1)]
    payoff, exercise = ql.PlainVanillaPayoff(ql.Option.Call, 100), ql.EuropeanExercise(dates[-1])
    option = ql.DiscreteAveragingAsianOption(ql.Average.Arithmetic, 0, 0, dates, payoff, exercise)
    option.setPricingEngine(
        ql.MCDiscreteArithmeticAPEngine(
            process, "ld", brownianBridge=True, controlVariate=has_control, requiredSamples=paths
        )
    )
    return option.NPV()
