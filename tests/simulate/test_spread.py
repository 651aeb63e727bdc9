"""`cx.std` and `cx.quantile` against NumPy, and their Greeks against closed forms."""

import numpy as np
import pytest
from scipy.stats import norm

import clexplore as cx
from clexplore.simulate import tails
from clexplore.tracing.formulas import LONG
from tests.simulate.options import covered

LEVELS = [0, 0.013, 0.5, 0.99, 1]


@cx.model
def spread(spot=2.0, vol=0.3):
    s = spot * np.exp(vol * cx.normal())
    return {"s": s, "std": cx.std(s), "quantiles": cx.quantile(s, LEVELS)}


def assert_numpys(run, tolerance=1e-12):
    s = run.values("s").astype(float)
    expected = [s.std(), *np.quantile(s, LEVELS)]
    np.testing.assert_allclose(run.summary["mean"][1:], expected, rtol=tolerance)


@pytest.mark.parametrize(("precision", "tolerance"), [("double", 1e-12), ("single", 1e-6)])
def test_they_equal_numpys(either, precision, tolerance):
    for paths in 1, 2, 5003:
        assert_numpys(spread.run(paths=paths, precision=precision), tolerance)


def test_in_batches_with_too_many_values_to_hold(monkeypatch, gpu_form):
    monkeypatch.setattr(tails, "_VALUES_AT_ONCE", 10)
    assert_numpys(spread.run(paths=5003, memory_limit="100kB", device=gpu_form))


def test_a_deviation_keeps_its_digits_beside_a_large_mean(either):
    data = 1e9 + np.random.default_rng(1).normal(size=(1000, 2))
    run = cx.model(lambda x: cx.std(x))(cx.pathwise(data)).run()
    np.testing.assert_allclose(run.summary["mean"], data.std(axis=0), rtol=1e-9)


def clipping(x, y, quantile, mean):
    for step in range(6):
        x = (
            np.minimum(x + y / (step + 1), quantile(x, 0.9))
            - mean(x) / 10
            + quantile(y * step, 0.2)
        )
    return x


def test_quantiles_that_rest_on_means_and_on_earlier_quantiles(either):
    data = np.random.default_rng(2).normal(size=(2, 501))
    model = cx.model(lambda x, y: clipping(x, y, cx.quantile, cx.mean))
    run = model(*map(cx.pathwise, data)).run()
    np.testing.assert_allclose(run.values(), clipping(*data, np.quantile, np.mean), atol=1e-12)


def test_a_quantile_passes_into_and_out_of_loops_and_fits(either):
    @cx.model
    def walk(vol=1.0):
        x = vol * cx.normal()
        cap, y = cx.quantile(x, 0.8), 0.0
        for _ in cx.range(3):
            y = min(y + cx.normal(), cap)
        fitted = cx.expect(y, given=[x + y])
        values = {"x": x, "y": y, "fit": fitted}
        return {**values, "of": [cap, cx.quantile(y, 0.3), cx.quantile(fitted, 0.3)]}

    for greeks in None, True:
        run = walk.run(paths=2000, greeks=greeks)
        pairs = ("x", 0.8), ("y", 0.3), ("fit", 0.3)
        expected = [np.quantile(run.values(name), level) for name, level in pairs]
        np.testing.assert_allclose(run.summary["mean"][3:], expected, rtol=1e-9)
        assert run.values("y").max() == pytest.approx(expected[0])


def test_each_replicate_and_each_point_of_a_sweep_has_its_own():
    run = spread.run(paths=1000, replicates=2)
    medians = np.median(run.values("s").reshape(2, -1), axis=1)
    np.testing.assert_allclose(run.values("quantiles")[::1000, 2], medians)
    swept = spread.sweep({"spot": [1.0, 3.0]}, paths=1000)["mean"].to_numpy().reshape(2, -1)
    np.testing.assert_allclose(swept[1], 3 * swept[0])


@cx.model
def risk(a=1.0, b=2.0):
    """The loss is normal, and the paths near its quantile have unlike slopes."""
    loss = a * cx.normal() + b * cx.normal()
    var = cx.quantile(loss, 0.95)
    return {"std": cx.std(loss), "var": var, "es": var + max(loss - var, 0) / 0.05}


@pytest.mark.parametrize("precision", ["double", "single"])
def test_greeks_equal_those_of_a_normal(either, precision):
    greeks = risk.run(paths=100_000, greeks=True, precision=precision).greeks
    z = norm.ppf(0.95)
    expected = np.outer([1, z, norm.pdf(z) / 0.05], [1, 2]).ravel() / 5**0.5
    assert (greeks["method"] == "adjoint").all() and (greeks["stderr"] < 0.1).all()
    assert (abs(greeks["value"] - expected) < 4 * greeks["stderr"]).all()


def test_second_order_greeks_and_a_followed_path_see_the_quantile():
    model = cx.model(lambda a=2.0: cx.quantile(a**3 * cx.pathwise(np.linspace(0, 1, 501)), 0.5))
    assert model.second_order_greeks()["value"].iloc[0] == pytest.approx(6, rel=1e-3)
    for greeks in None, True:
        run = risk.run(paths=500, greeks=greeks)
        followed = run.follow(3).set_index("name")["value"]
        assert followed[["var"]].iloc[0] == pytest.approx(run.values("var")[3])


@pytest.mark.parametrize("precision", ["double", "single"])
@pytest.mark.parametrize("level", [0.895, 0.9, 0.905])
def test_ties_beside_a_quantile_do_not_swamp_its_greek(level, precision):
    losses = np.repeat([0.0, 1], [901, 100])
    model = cx.model(lambda size=3.0: cx.quantile(size * cx.pathwise(losses), level))
    greeks = model.run(greeks=True, precision=precision).greeks
    assert greeks["value"].iloc[0] == pytest.approx(np.quantile(losses, level), abs=0.02)


def test_long_arrays_have_one_for_each_entry():
    model = cx.model(lambda: [cx.quantile(z := cx.normal(LONG), 0.3), cx.std(z), z])
    run = model.run(paths=50, device="numpy")
    quantiles, deviations, z = run.values("value").reshape(50, 3, -1).transpose(1, 0, 2)
    np.testing.assert_allclose(quantiles[0], np.quantile(z, 0.3, axis=0))
    np.testing.assert_allclose(deviations[0], z.std(axis=0))


def test_a_quantile_that_is_bumped_is_found_again():
    model = cx.model(lambda a=2.0: cx.quantile(float(a) * cx.normal(), 0.9))
    run = model.run(paths=1000, greeks=True)
    assert run.greeks["method"].iloc[0] == "bump"
    assert run.greeks["value"].iloc[0] == pytest.approx(run.summary["mean"].iloc[0] / 2)


def test_a_level_that_is_a_parameter_has_its_greek():
    model = cx.model(lambda level=0.9: cx.quantile(cx.normal(), level))
    value = model.run(paths=200_000, greeks=True).greeks["value"].iloc[0]
    assert value == pytest.approx(1 / norm.pdf(norm.ppf(0.9)), rel=0.1)


def test_a_value_that_is_alike_on_all_paths(either):
    run = cx.model(lambda a=2.0: {"q": cx.quantile(3 * a, 0.3), "std": cx.std(a)}).run(
        paths=500, greeks=True
    )
    np.testing.assert_allclose([run.summary["mean"], run.greeks["value"]], [[6, 0], [3, 0]])


def test_infinite_values_beyond_a_quantile_do_not_harm_it(either):
    @cx.model
    def median(scale=2.0, x=cx.pathwise([-np.inf, 1, 2, 3, np.inf])):
        return cx.quantile(scale * x, 0.5)

    run = median.run(greeks=True)
    assert (run.summary["mean"].iloc[0], run.greeks["value"].iloc[0]) == pytest.approx((4, 2))


def in_a_loop():
    x = cx.normal()
    for _ in cx.range(3):
        x += cx.quantile(x, 0.5)
    return x


def in_a_branch():
    x = cx.normal()
    if x > 0:
        x = cx.std(x)
    return x


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda: cx.quantile(cx.normal(), 95), "a share from 0 to 1"),
        (lambda: cx.quantile(cx.normal(), np.nan), "a share from 0 to 1"),
        (lambda: cx.quantile(cx.normal(), cx.uniform()), "cannot differ by path"),
        (lambda: cx.quantile(np.arange(3.0), 0.5), "cx.pathwise"),
        (lambda: cx.std(np.arange(3.0)), "cx.pathwise"),
        (in_a_loop, "needs all paths at once"),
        (in_a_branch, "needs all paths at once"),
    ],
)
def test_a_misuse_is_refused(function, message):
    with pytest.raises(cx.Error, match=message):
        cx.model(function).run(paths=10)


def test_the_errors_of_a_quantiles_greeks_match_their_spread():
    @cx.model
    def tail(a=1.0, b=2.0, level=0.9):
        return cx.quantile(a * cx.normal() + b * cx.normal(), level)

    runs = [tail.run(8000, seed=seed, device="numpy", greeks=True).greeks for seed in range(40)]
    values, errors = (np.array([each[column] for each in runs]) for column in ("value", "stderr"))
    ratios = np.sqrt(np.mean(errors**2, axis=0)) / values.std(axis=0)
    assert ((ratios > 0.8) & (ratios < 1.8)).all()


def test_sobols_error_covers_the_quantile_of_a_single_draw():
    tail = cx.model(lambda: cx.quantile(cx.normal(), 0.95))
    runs = [tail.run(2**13, seed=seed, rng="sobol", device="numpy").summary for seed in range(40)]
    assert covered(runs, "mean", norm.ppf(0.95)) >= 0.9
    assert max(each["stderr"].item() for each in runs) < 0.01
