"""Each model against a closed form or quadrature, which is also the figure in its docstring."""

import numpy as np
import pytest
from scipy import stats
from scipy.stats import norm

from clexplore.examples import cir, credit_losses, local_vol

EXPIRIES, STRIKES = np.array([[0.25], [0.5], [0.75], [1]]), np.arange(60, 161, 10)


def black(vols):
    """The calls and their vegas."""
    deviation = vols * np.sqrt(EXPIRIES)
    d1 = np.log(100 / STRIKES) / deviation + deviation / 2
    calls = 100 * norm.cdf(d1) - STRIKES * norm.cdf(d1 - deviation)
    return calls, 100 * norm.pdf(d1) * np.sqrt(EXPIRIES)


def test_local_volatility_reprices_its_surface_to_a_tenth_of_a_point():
    summary = local_vol.run(paths=400_000).summary[1:]
    calls, vegas = (each.ravel() for each in black(local_vol.parameters["vols"]))
    assert (abs(summary["mean"] - calls) < 1e-3 * vegas + 4 * summary["stderr"] + 1e-4).all()
    assert f"{calls[-7]:.4f}" in local_vol.__doc__


def test_the_vega_of_a_call_is_blacks_and_gathers_at_its_own_node():
    greeks = local_vol.run(paths=100_000, greeks=True).greeks
    found = greeks["value"].to_numpy().reshape(4, -1)
    vega = black(local_vol.parameters["vols"])[1][3, 4]
    assert (greeks["method"] == "adjoint").all()
    assert found.sum() == pytest.approx(vega, rel=0.02)
    assert found[3, 3:6].sum() == pytest.approx(vega, rel=0.1) and found.argmax() == 37


def bond(rate=0.03, level=0.04, reversion=0.5, vol=0.3, expiry=2.0):
    h = np.sqrt(reversion**2 + 2 * vol**2)
    below = 2 * h + (reversion + h) * np.expm1(h * expiry)
    a = (2 * h * np.exp((reversion + h) * expiry / 2) / below) ** (2 * reversion * level / vol**2)
    return a * np.exp(-2 * np.expm1(h * expiry) / below * rate)


@pytest.mark.parametrize("changes", [{}, {"vol": 0.1}, {"rate": 0.0}])
def test_the_cir_bond_and_its_greeks_equal_the_formula(changes):
    model = cir(**changes)
    run = model.run(paths=20_000, greeks=True, greeks_of="bond")
    mean, error = run.summary.iloc[0, :2]
    assert mean == pytest.approx(bond(**changes), abs=4 * error)
    for name, (value, error, _) in run.greeks.loc["bond"].iterrows():
        above = bond(**{**changes, name: model.parameters[name] + 1e-7})
        assert value == pytest.approx((above - bond(**changes)) / 1e-7, abs=4 * error + 1e-4), name
    assert f"{bond():.4f}" in cir.__doc__


def test_the_cir_rate_has_its_exact_distribution_in_any_number_of_steps():
    scale = 0.3**2 * -np.expm1(-1) / 2
    exact = stats.ncx2(0.08 / 0.3**2, 0.03 * np.exp(-1) / scale, scale=scale)
    for steps in 1, 24:
        assert stats.kstest(cir(steps=steps).run(paths=20_000).values("rate"), exact.cdf)[1] > 1e-3


def chances_of_each_count_of_defaults():
    market, root = np.linspace(-7, 7, 141)[:, None], np.arange(0.005, 4, 0.01)
    weights = norm.pdf(market) * stats.chi.pdf(root, 4, scale=0.5)
    chance = norm.cdf((-3 * root - 0.2**0.5 * market) / 0.8**0.5)
    return (
        stats.binom.pmf(np.arange(51)[:, None], 50, chance.ravel())
        @ weights.ravel()
        / weights.sum()
    )


def test_credit_losses_have_the_tail_that_quadrature_gives():
    run, chances = credit_losses.run(paths=200_000), chances_of_each_count_of_defaults()
    losses = 1.2 * np.arange(51)
    expected = [60 * stats.t.cdf(-3, 4), chances @ np.maximum(losses - 6, 0)]
    assert (abs(run.summary["mean"] - expected) < 4 * run.summary["stderr"]).all()
    assert f"{expected[1]:.4f}" in credit_losses.__doc__
    worst = losses @ np.diff(np.maximum(np.cumsum(chances), 0.99), prepend=0.99) / 0.01
    value, error = run.expected_shortfall(0.99, stderr=True).loc["loss", 0.99]
    assert value == pytest.approx(worst, abs=4 * error)


def test_the_expected_loss_has_the_greeks_of_its_formula():
    names = ["recovery", "threshold", "df", "correlation"]
    greeks = credit_losses.run(greeks=names, greeks_of="loss").greeks
    by_df = (stats.t.cdf(-3, 4.001) - stats.t.cdf(-3, 3.999)) / 0.002
    expected = [-100 * stats.t.cdf(-3, 4), 60 * stats.t.pdf(-3, 4), 60 * by_df, 0]
    assert greeks["method"].tolist() == ["adjoint", *["boundary"] * 3]
    assert ((greeks["value"] - expected).abs() < 4 * greeks["stderr"]).all(), greeks
