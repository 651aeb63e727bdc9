"""Rare events, poles and guards. The expected values are closed forms."""

import numpy as np
import pytest
from scipy.stats import norm

import clexplore as cx

PATHS = 200_000


def greek(function, x, **settings):
    return cx.model(function)(x).run(PATHS, greeks=True, **settings).greeks.iloc[0]


@pytest.mark.parametrize(
    ("function", "x", "slope"),
    [
        *((lambda p: 1.0 * (cx.uniform() < p), p, 1) for p in (0.0, 1e-5, 3e-4, 0.9999, 1.0)),
        (lambda rate: 0.6 if cx.uniform() < -np.expm1(-rate / 12) else 0.0, 0.002, 0.05),
        (lambda rate: 0.6 if cx.exponential() < rate else 0.0, 0.0, 0.6),
        (lambda p: 1.0 * (cx.normal_cdf(cx.normal()) < p), 1e-4, 1),
        (lambda p: 1.0 * (cx.uniform() < float(p)), 2e-4, 1),
        (lambda e: 1.0 * (1 / (e + cx.normal()) > 2), 1.0, norm.pdf(1) - norm.pdf(0.5)),
        (lambda k: 1.0 * (1 / (cx.normal() - k) > 0), 0.3, -norm.pdf(0.3)),
        (lambda k: 1.0 * (np.log(cx.normal() - k) < 100), 0.3, -norm.pdf(0.3)),
        (lambda k: (x := cx.normal() - k) / abs(x), 0.3, -2 * norm.pdf(0.3)),
        (lambda k: max(x := cx.normal() - k, 0) / x, 0.3, -norm.pdf(0.3)),
        (lambda a: (1.0 if abs(a) < 1e-8 else -np.expm1(-a) / a) * cx.exponential(), 0.0, -0.5),
    ],
)
def test_the_slope_is_within_a_small_error(function, x, slope):
    value, error, _ = greek(function, x)
    assert value == pytest.approx(slope, abs=4 * error)
    assert error < 0.12 * abs(slope)


def test_a_bump_over_the_end_of_a_range_has_an_error_that_covers_both_sides():
    value, error, _ = greek(lambda p: 1.0 * (cx.uniform() < float(p)), 1e-7)
    assert value == pytest.approx(1, abs=2 * error)


def test_a_division_by_what_keeps_its_sign_is_no_jump():
    assert greek(lambda k: 1 / (k + cx.uniform()), 1.0)["method"] == "adjoint"


@pytest.mark.parametrize(
    ("function", "x", "message"),
    [
        (lambda s: 0.0 if s <= 100 else s * cx.uniform(), 100.0, "one-sided"),
        (lambda rate: 2 * cx.poisson(rate) if rate > 0 else 0.0, 0.0, "one-sided"),
    ],
)
def test_a_parameter_at_a_limit_is_flagged(function, x, message):
    with pytest.warns(cx.ModelWarning, match=message):
        greek(function, x)


@pytest.mark.parametrize("rate", [1e-3, 1e-6])
def test_the_error_of_a_bump_covers_single_rounding(rate):
    def bond(rate):
        return (100 + cx.normal() / 100) * np.exp(-float(rate))

    value, error, _ = greek(bond, rate, precision="single")
    assert value == pytest.approx(-100 * np.exp(-rate), abs=3 * error)


def test_a_volatility_that_is_asserted_has_its_vega_at_zero():
    def call(vol):
        assert vol >= 0
        return max(np.expm1(vol * cx.normal()), 0)

    assert greek(call, 0.0)["value"] == pytest.approx(norm.pdf(0), rel=0.02)
