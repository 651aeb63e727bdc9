import numpy as np
import pytest
from scipy.stats import norm

import clexplore as cx
from clexplore.examples import european, swap_cva
from tests.helpers import price


def test_a_sweep_is_a_tidy_frame_on_common_draws():
    frame = european.sweep({"spot": [90, 110], "vol": [0.1, 0.2, 0.3]}, paths=1000, greeks=["spot"])
    assert list(frame.columns) == [
        "spot",
        "vol",
        "output",
        "mean",
        "stderr",
        "std",
        "fitted",
        "d/d spot",
    ]
    assert frame["mean"][5] == price(european(spot=110, vol=0.3).run(paths=1000, greeks=["spot"]))
    with pytest.raises(cx.Error, match="Did you mean 'spot'"):
        european.sweep({"spto": [1]})


def test_the_error_of_replicates_is_the_spread_over_seeds():
    runs = [
        swap_cva.run(paths=2000, seed=seed, replicates=5).summary.loc["cva"] for seed in range(120)
    ]
    reported = np.sqrt(np.mean([row["stderr"] ** 2 for row in runs]))
    spread = np.std([row["mean"] for row in runs], ddof=1)
    assert reported == pytest.approx(spread, rel=0.2)
    assert swap_cva.run(paths=10_000).summary.loc["cva", "stderr"] < 0.9 * spread


@pytest.mark.parametrize("rng", ["philox", "mt19937"])
def test_values_and_greeks_cover_every_replicate(rng):
    run = european.run(paths=1000, replicates=3, greeks=["spot"], rng=rng)
    values = run.values()
    assert values.mean() == pytest.approx(price(run), rel=1e-12) and len(values) == 3000
    deltas = np.where(values > 0, values / 100 + np.exp(-0.05), 0).reshape(3, -1).mean(axis=1)
    np.testing.assert_allclose(
        run.greeks.iloc[0, :2].tolist(), [deltas.mean(), deltas.std(ddof=1) / 3**0.5]
    )


def test_quantiles_and_expected_shortfall():
    run = cx.model(lambda: {"z": cx.normal(), "list": [cx.uniform()]}).run(paths=1e6)
    np.testing.assert_allclose(
        run.quantiles([0.05, 0.99]), [norm.ppf([0.05, 0.99]), [0.05, 0.99]], atol=0.01
    )
    tail = norm.pdf(norm.ppf(0.975)) / 0.025
    np.testing.assert_allclose(
        run.expected_shortfall([0.025, 0.975]), [[-tail, tail], [0.0125, 0.9875]], atol=0.01
    )
    with pytest.raises(cx.Error, match="from 0 to 1"):
        run.quantiles(95)
