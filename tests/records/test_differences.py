"""`cx.diff` and a sweep's differences, judged by the values on each path and by many seeds."""

import dataclasses
import datetime

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import clexplore as cx
from clexplore.examples import european
from tests.records.test_saving import Market, call

QUICK = {"device": "numpy", "paths": 4096}


def test_a_controls_mean_that_was_left_behind_is_noticed(tmp_path):
    @cx.model
    def hedged(spot=100.0):
        s = spot * np.exp(0.2 * cx.normal(2) - 0.02)
        return {"price": max(s.mean() - 100, 0), "stock": s, "spot": spot}

    hedged.run(controls={"stock": 100}, **QUICK).save(tmp_path / "run")
    before, moved = cx.load(tmp_path / "run"), hedged(spot=100.25)
    with pytest.warns(cx.ModelWarning, match="has not moved with it"):
        found = cx.diff(before, moved.run(**before.settings))
    assert found.attrs["stale_controls"] == ["stock[0]", "stock[1]"]
    assert "differences are wrong" in repr(found)
    for mean in 100.25, [100.25, 100.25], "spot":
        found = cx.diff(before, moved.run(controls={"stock": mean}, **QUICK))
        assert not found.attrs["stale_controls"]
        assert found.loc["price", "difference"] == pytest.approx(0.25 * norm.cdf(0.07), rel=0.05)


def test_a_sweep_moves_a_truth_value_inside_a_parameter_and_leaves_the_original():
    terms = {"fee": 2.0, "is_due": True}
    model = cx.model(lambda terms=terms: terms["fee"] * terms["is_due"])
    assert model.sweep({"terms.is_due": [False, True]}, **QUICK)["mean"].tolist() == [0, 2]
    assert terms == {"fee": 2.0, "is_due": True}


@pytest.mark.parametrize(
    "given",
    [{}, {"antithetic": True}, {"rng": "sobol"}, {"replicates": 8}, {"controls": {"stock": 100}}],
    ids=str,
)
def test_a_paired_error_is_the_spread_over_seeds(given):
    def model(strike=100.0):
        s = 100 * np.exp(0.2 * cx.normal(2).sum() - 0.04)
        return {"price": max(s - strike, 0), "stock": s}

    model = cx.model(model)
    pairs = [[model(x).run(seed=seed, **QUICK, **given) for x in (100, 101)] for seed in range(40)]
    found = [cx.diff(*x).loc["price"] for x in pairs]
    spread = np.std([each["difference"] for each in found], ddof=1)
    assert np.mean([each["stderr"] for each in found]) == pytest.approx(spread, rel=0.35)


def test_a_saved_run_pairs_with_a_live_one_on_another_device(tmp_path):
    before, after = european.run(4096), european(spot=100.1).run(**QUICK)
    before.save(tmp_path / "a")
    found, by_path = cx.diff(cx.load(tmp_path / "a"), after), after.values() - before.values()
    assert list(found) == ["before", "after", "difference", "stderr"]
    assert found.loc["price", "difference"] == pytest.approx(by_path.mean())
    assert found.loc["price", "stderr"] == pytest.approx(by_path.std() / 64, rel=0.4)
    assert found.attrs["parameters"] == {"spot": (100, 100.1)} and "100.0 → 100.1" in repr(found)
    assert list(found.attrs["settings"]) == ["device"] and not found.attrs["code"]


def test_other_draws_count_as_independent_and_other_outputs_have_no_difference():
    before, after = european.run(**QUICK), call.run(seed=1, **QUICK)
    found, errors = cx.diff(before, after), [x.summary["stderr"].iloc[0] for x in (before, after)]
    assert found.loc["price", "stderr"] == pytest.approx(np.hypot(*errors))
    assert found.loc["stock"].isna().tolist() == [True, False, True, True]
    assert found.attrs["settings"] == {"seed": (42, 1)} and found.attrs["code"]
    assert "independent" in repr(found)


def test_changes_inside_parameters_and_outside_them_are_named():
    scale = [1.0]
    model = cx.model(lambda market, rates, side="a": scale[0] * market.vol * sum(rates))
    first = model(market := Market(0.2), [1.0, 2.0]).run(**QUICK)
    second = model(dataclasses.replace(market, vol=0.3), [1.0, 5.0], "<i>").run(**QUICK)
    found = cx.diff(first, second)
    expected = {"market.vol": (0.2, 0.3), "rates[1]": (2, 5), "side": ("a", "<i>")}
    assert found.attrs["parameters"] == expected and "<i>" not in found._repr_html_()
    scale[0] = 2.5
    assert cx.diff(first, model(market, [1.0, 2.0]).run(**QUICK)).attrs["data"]
    assert cx.diff(first, model(market, [1.0, 3.0]).run(**QUICK)).attrs["data"]
    with pytest.raises(cx.Error, match=r"cx\.load"):
        cx.diff("yesterday.clrun", first)


@pytest.mark.parametrize(
    ("old", "new", "labels"),
    [
        ({"a": 1.0, "k": "call"}, {"a": 1.1, "k": "put"}, ["p[a]", "p[k]"]),
        (pd.DataFrame({"a": [1, 2], "k": True}), pd.DataFrame({"a": [1], "k": False}), None),
        (datetime.timedelta(1), datetime.timedelta(2), ["p"]),
        (pd.date_range("2030", periods=2), pd.date_range("2030", periods=3), ["p[2]"]),
        ({1, 2}, {1, 3}, ["p"]),
        (lambda x: x + 1, lambda x: x + 2, ["p"]),
        (np.zeros(100_001), np.ones(100_001), ["p"]),
        (36, 36.0, []),
    ],
)
def test_no_change_of_a_parameter_is_hidden(old, new, labels):
    before, after = (cx.model(lambda p: 1.0)(each).run(2, device="numpy") for each in (old, new))
    expected = ["p[0, k]", "p[1, a]", "p[1, k]"] if labels is None else labels
    assert list(cx.diff(before, after).attrs["parameters"]) == expected


def test_a_script_is_the_same_code_whoever_calls_it():
    script = cx.vectorised(lambda n=10: np.random.rand(n).std(), device="numpy")
    script()
    before = cx.last()
    assert not cx.diff(before, cx.vectorised(script).model.run(device="numpy")).attrs["code"]


def test_a_sweep_has_differences_from_its_first_row_and_quantiles():
    table = european.sweep({"spot": [100, 101]}, differences=True, quantiles=[0.5, 0.975], **QUICK)
    first, second = (european(spot=spot).run(**QUICK).values() for spot in (100, 101))
    assert table["difference"].tolist() == pytest.approx([0, (second - first).mean()])
    errors = [0, (second - first).std() / 64]
    assert table["difference_stderr"].tolist() == pytest.approx(errors, rel=0.4)
    assert table.loc[1, ["50%", "97.5%"]].tolist() == pytest.approx(
        np.quantile(second, [0.5, 0.975])
    )


def test_a_jump_that_one_sobol_dimension_decides_never_has_a_difference_without_error():
    digital = cx.model(lambda level, fee=0.0: fee + (cx.normal() > level))
    for seed in range(12):
        settings = {"paths": 4096, "seed": seed, "rng": "sobol", "device": "numpy"}
        before, after, dearer = (digital(*x).run(**settings) for x in ([0.47], [0.437], [0.47, 1]))
        ((difference, error),) = cx.diff(before, after)[["difference", "stderr"]].to_numpy()
        assert abs(difference - (norm.cdf(0.47) - norm.cdf(0.437))) < 4 * error
        assert cx.diff(before, dearer)["stderr"].item() < 1e-12
