"""Small products with closed forms, for the tests of errors."""

import numpy as np
from scipy.stats import norm

import clexplore as cx


@cx.model
def call(spot=100.0, strike=100.0, vol=0.2):
    s = spot
    for _ in range(4):
        s *= np.exp(vol / 2 * cx.normal() - vol**2 / 8)
    return {"price": max(s - strike, 0), "digital": 1.0 * (s > strike), "stock": s}


def black(spot=100.0, strike=100.0, vol=0.2):
    """The means of `call`, and their derivatives by the spot."""
    d = np.log(spot / strike) / vol - vol / 2
    means = [spot * norm.cdf(d + vol) - strike * norm.cdf(d), norm.cdf(d), spot]
    return np.array(means), np.array([norm.cdf(d + vol), norm.pdf(d) / (spot * vol), 1])


@cx.model
def centred(scale=1.0):
    """All the noise of its mean comes through `cx.mean`, which one run's spread cannot show."""
    return scale * cx.mean(np.exp(0.3 * cx.normal() - 0.045) * (1 + cx.normal()))


def covered(frames, column, truth):
    """By row, the share of runs that have the truth within two stated errors."""
    return np.mean([abs(each[column] - truth) <= 2 * each["stderr"] for each in frames], axis=0)
