"""Markets and correlations in pandas frames."""

import numpy as np
import pandas as pd
import pytest

import clexplore as cx
from tests.helpers import price

NAMES = ["a", "b"]
MARKET = pd.DataFrame({"spot": [1.0, 2.0], "vol": [0.2, 0.3]}, NAMES)
CORRELATION = pd.DataFrame([[1, 0.5], [0.5, 1]], NAMES, NAMES)


@cx.model
def product(market=MARKET, correlation=CORRELATION, strict=False):
    """Its mean is the product of the spots, plus the covariance."""
    assert not strict or np.array_equal(correlation, correlation.T)
    z = np.linalg.cholesky(correlation) @ cx.normal(2)
    return (market["spot"] + market["vol"] * z).clip(lower=-9).to_numpy().prod()


def test_a_model_that_insists_on_symmetry_has_both_entries_moved():
    greeks = product(strict=True).run(greeks=["correlation[a, b]"]).greeks.iloc[0]
    assert greeks["method"] == "symmetric bump"
    assert greeks["value"] == pytest.approx(0.2 * 0.3, abs=4 * greeks["stderr"])


def test_the_triangle_that_is_not_read_is_pointed_out():
    with pytest.warns(cx.ModelWarning, match=r"Ask for correlation\[b, a\]"):
        product.run(paths=1000, greeks=["correlation[a, b]"])


@pytest.mark.parametrize("market", [MARKET.astype(object), MARKET.astype("Float64").assign(a="")])
def test_numbers_that_have_no_greeks_are_named(market):
    model = cx.model(lambda market, scale=1.0: scale * market["spot"].iloc[1] * cx.normal())(market)
    with pytest.warns(cx.ModelWarning, match="market has no Greeks, because"):
        model.run(paths=100, greeks=True)
    with pytest.raises(cx.Error, match="market has no Greeks, because"):
        model.run(paths=100, greeks=["market"])


@pytest.mark.parametrize("use", [lambda z: CORRELATION @ z, lambda z: pd.Series(z, NAMES).min()])
def test_draws_that_go_into_pandas_are_told_the_way_out(use):
    with pytest.raises(cx.Error, match=r"\.to_numpy\(\)"):
        cx.model(lambda: use(cx.normal(2))).run()


def test_a_sweep_of_an_entry_and_of_named_scenarios():
    scenarios = {"base": CORRELATION, "none": np.eye(2)}
    frame = product.sweep({"market[a, spot]": [1, 3], "correlation": scenarios}, paths=1000)
    assert list(frame["correlation"]) == ["base", "none"] * 2
    moved = product(MARKET.assign(spot=[3.0, 2.0]), np.eye(2))
    assert frame["mean"][3] == price(moved.run(paths=1000))
    with pytest.raises(cx.Error, match=r"Did you mean 'market\[a, spot\]'"):
        product.sweep({"market[a, sopt]": [1]})
