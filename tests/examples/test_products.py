"""Each product against a closed form or quadrature, which is also the figure in its docstring."""

import numpy as np
import pytest
from scipy.stats import norm, poisson

from clexplore.examples import autocallable, barrier, bermudan_swaption, european, jump_diffusion


def black_scholes(spot=100.0, rate=0.05, vol=0.2):
    d1 = (np.log(spot / 100) + rate) / vol + vol / 2
    return spot * norm.cdf(d1) - 100 * np.exp(-rate) * norm.cdf(d1 - vol)


def down_and_out(spot=100.0):
    return black_scholes(spot) - (90 / spot) ** 1.5 * black_scholes(90**2 / spot)


def merton():
    growth, n = np.exp(-0.1 + 0.15**2 / 2), np.arange(30)
    rates, vols = 0.05 - 0.5 * (growth - 1) + n * np.log(growth), np.sqrt(0.04 + n * 0.15**2)
    return poisson.pmf(n, 0.5 * growth) @ black_scholes(100, rates, vols)


def transition(x, mean, deviation):
    weights = norm.pdf(x, mean[:, None], np.reshape(deviation, (-1, 1)))
    return weights / weights.sum(axis=1, keepdims=True)


def autocallable_by_quadrature():
    x = np.linspace(-3, 2, 1501) + np.log(100)
    s, given = np.exp(x), autocallable.parameters
    protected, called = norm.cdf(s - 70), norm.cdf(s - 100)
    value = (protected + (1 - protected) * s / 100) * np.exp(-0.09)
    for year in (3, 2, 1):
        value = called * (1 + 0.08 * year) * np.exp(-0.03 * year) + (1 - called) * value
        vol = np.interp(s, given["grid"], given["vols"][year - 1])
        step = transition(x, x + (0.03 - vol**2 / 2) / 12, vol / 12**0.5)
        for _ in range(12):
            value = step @ value
    return value[900]


def swaption_by_quadrature():
    x, value, t = np.linspace(-0.25, 0.25, 1001), 0, np.arange(11)
    h, zeta = (1 - np.exp(-0.03 * t)) / 0.03, 1e-4 * (np.exp(0.06 * t) - 1) / 0.06
    for year in range(9, 0, -1):
        bonds = np.exp(-0.03 * t - np.outer(x, h) - h**2 * zeta[year] / 2)
        swap = bonds[:, year] - bonds[:, 10] - 0.03 * bonds[:, year + 1 :].sum(axis=1)
        value = transition(x, x, np.sqrt(zeta[year] - zeta[year - 1])) @ np.maximum(swap, value)
    return value[500]


@pytest.mark.parametrize(
    ("model", "reference", "bias"),
    [
        (european, black_scholes, 0),
        (barrier, down_and_out, 0),
        (jump_diffusion, merton, 0),
        (autocallable, autocallable_by_quadrature, 0),
        (bermudan_swaption, swaption_by_quadrature, 1e-4),
    ],
)
def test_a_product_agrees_with_its_reference(model, reference, bias):
    (mean, error), expected = model.run(paths=500_000).summary.iloc[0, :2], reference()
    assert expected - bias - 4 * error < mean < expected + 4 * error
    assert f"{expected:.4f}" in model.__doc__


def test_the_barriers_delta_is_the_closed_forms():
    value, error, _ = barrier.run(paths=500_000, greeks=["spot"]).greeks.iloc[0]
    assert value == pytest.approx(
        (down_and_out(100.01) - down_and_out(99.99)) / 0.02, abs=4 * error
    )


def test_the_autocallables_vegas_by_table_entry_equal_bumps():
    frame = autocallable.check_greeks(["vols", "spot"], paths=4000, bump=1e-6)
    np.testing.assert_allclose(frame["adjoint"], frame["bump"], atol=1e-4)
