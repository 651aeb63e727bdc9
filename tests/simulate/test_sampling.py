"""Sobol runs, antithetic pairs and controls: their estimates, and how honest their errors are."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm

import clexplore as cx
from clexplore.errors import InputError, UnknownNameError, UsageError
from clexplore.examples import asian, put
from tests.helpers import builds, price
from tests.simulate.options import black, call, centred, covered

STOCK = {"stock": 100.0}
METHODS = {
    "sobol": {"rng": "sobol"},
    "antithetic": {"antithetic": True},
    "controls": {"controls": STOCK},
    "pairs and controls": {"antithetic": True, "controls": STOCK},
    "sobol and controls": {"rng": "sobol", "controls": STOCK},
}


@pytest.mark.parametrize("method", METHODS)
def test_two_errors_cover_the_truth(method):
    given, (means, deltas) = {"device": "numpy", "greeks": ["spot"], **METHODS[method]}, black()
    runs = [call.run(2048, seed, **given) for seed in range(150)]
    shares = (
        *covered([run.summary for run in runs], "mean", means),
        *covered([run.greeks for run in runs], "value", deltas),
    )
    assert min(shares) > 0.89 and np.mean(shares) < 0.98
    plain = call.run(2048, device="numpy").summary.loc["price", "stderr"]
    assert np.std([price(run) for run in runs]) < 0.9 * plain


@pytest.mark.parametrize("precision", ["double", "single"])
@pytest.mark.parametrize("method", ["pairs and controls", "sobol and controls"])
def test_devices_agree_with_the_interpreter(method, precision, gpu_form):
    given = {"paths": 1002, "precision": precision, "greeks": ["vol"], "greeks_of": "price"}
    expected = call.run(device="numpy", **given, **METHODS[method])
    close = {"rtol": 1e-9 if precision == "double" else 2e-3}
    found = call.run(device=gpu_form if precision == "double" else None, **given, **METHODS[method])
    pd.testing.assert_frame_equal(found.summary, expected.summary, **close)
    pd.testing.assert_frame_equal(found.greeks, expected.greeks, **close)


def test_sobol_gains_on_the_asian_and_says_so(reference):
    run, known = asian.run(rng="sobol"), reference["asian"]
    mean, error, std = run.summary.loc["price", ["mean", "stderr", "std"]]
    assert run.paths == 1 << 17 and error < std / np.sqrt(run.paths) / 20
    assert abs(mean - known["price"]) < 3 * np.hypot(error, known["stderr"])
    assert "Variance saved" in repr(run) and "16 scramblings" in run._repr_html_()
    assert "power of two" not in repr(run)
    other = asian(spot=101).run(1000, seed=1, rng="sobol")
    assert "such as 512 or 1,024 paths" in repr(other) and not builds(other)


@settings(max_examples=25)
@given(st.integers(1, 3000))
def test_any_path_count_is_shared_among_the_scramblings(paths):
    run = call.run(paths, rng="sobol")
    values, sets = run.values("price"), min(paths, 16)
    assert len(values) == run.paths == paths
    assert price(run) == pytest.approx(values.mean())
    if paths >= 16:
        parts = np.split(values, [at * paths // sets for at in range(1, sets)])
        variance = sum(len(each) * (each.mean() - values.mean()) ** 2 for each in parts) / paths
        expected = np.sqrt(variance / 15) * 2.131449545559 / 2  # Student's t, from a table.
        assert run.summary.loc["price", "stderr"] == pytest.approx(expected)


def test_each_scrambling_has_its_own_fits():
    runs = [centred.run(1024, seed, "sobol", device="numpy", greeks=True) for seed in range(60)]
    assert covered([run.summary for run in runs], "mean", 1) > 0.86
    assert covered([run.greeks for run in runs], "value", 1) > 0.86
    assert "own fits on 64 paths" in repr(runs[0])


@pytest.mark.parametrize("given", [{"rng": "sobol", "paths": 65_536}, {"stderr": 0.5}], ids=str)
def test_an_estimate_has_not_the_bias_of_small_sets(given):
    model = cx.model(lambda scale=1.0: cx.quantile(scale * cx.normal(), 0.999))
    runs = [model.run(seed=seed, device="numpy", **given) for seed in range(30)]
    # The quantile of 4,096 paths, which is a set, is 0.035 too low on average.
    mean = np.mean([run.summary["mean"].iloc[0] for run in runs])
    assert mean == pytest.approx(norm.ppf(0.999), abs=0.02)
    assert "Variance saved" not in repr(runs[0])


def test_a_jump_that_all_scramblings_count_alike_still_has_an_error():
    def note(level):
        z = cx.normal()
        return 100 * (z > level) + 0.01 * z

    levels, model = np.linspace(-1, 1, 100), cx.model(note)
    rows = pd.concat(
        model(x).run(2048, at, "sobol", device="numpy").summary for at, x in enumerate(levels)
    )
    misses = abs(rows["mean"] - 100 * norm.sf(levels)) / rows["stderr"]
    assert (misses < 2).mean() > 0.88 and misses.max() < 5


def test_a_control_that_few_paths_move_is_left_out():
    def model():
        z = cx.normal()
        return {"y": np.exp(z), "tail": max(z - 3.5, 0), "centred": z - cx.mean(z)}

    known, given = norm.pdf(3.5) - 3.5 * norm.sf(3.5), {"paths": 20_000, "device": "numpy"}
    run = cx.model(model).run(controls=pd.Series({"tail": known}), **given)
    assert price(run, "tail") > 0 and price(run) == pytest.approx(run.values("y").mean())
    with pytest.raises(InputError, match="depends on a mean"):
        cx.model(model).run(controls={"centred": 0}, **given)


def test_a_run_with_sets_reads_as_one_run():
    model = put(dates=4)
    run = model.run(1003, rng="sobol", device="numpy")
    values = run.values()
    assert (run.paths, run.seed, len(values)) == (1003, 42, 1003)
    np.testing.assert_allclose(run.summary[["mean", "std"]], [[values.mean(), values.std(ddof=1)]])
    np.testing.assert_allclose(run.quantiles(0.9), [[np.quantile(values, 0.9)]])
    for path, value in (1002, values[-1]), (63, values[63]), ("best", values.max()):
        assert run.follow(path)["value"].iloc[-1] == pytest.approx(value)
    pd.testing.assert_frame_equal(run.inspection.rerun({}).summary, run.summary)
    twice = model.run(1003, rng="sobol", device="numpy", replicates=2)
    np.testing.assert_array_equal(twice.values()[:1003], values)
    assert "32 scramblings" in repr(twice)


def test_a_mean_does_not_change_the_draws():
    def walk(centre):
        z = cx.normal(20).sum()
        return {"z": z, "other": cx.mean(z) if centre else z}

    runs = (cx.model(walk)(each).run(100, rng="sobol", device="numpy") for each in (False, True))
    np.testing.assert_array_equal(*(run.values("z") for run in runs))


def test_bumps_share_the_scramblings():
    settings, (_, deltas) = {"rng": "sobol", "device": "numpy", "paths": 8192}, black()
    checked = call.check_greeks(["spot"], "price", **settings)
    assert abs(checked["difference"].iloc[0]) < 1e-3 > abs(checked["bump"].iloc[0] - deltas[0])
    gamma, error = call.second_order_greeks(["spot"], "price", **settings).iloc[0][:2]
    assert abs(gamma - (black(100.01)[1][0] - deltas[0]) / 0.01) < 4 * error < 2e-3


@cx.model
def draws():
    total, z, u = 0.0, cx.normal(5), cx.uniform()
    for _ in range(3):
        total += cx.normal()
    return {"z": z, "total": total, "u": u, "curved": np.exp(z[0]) + u * u}


@pytest.mark.parametrize("rng", ["philox", "threefry", "mt19937"])
def test_an_odd_path_mirrors_the_one_before(rng, either):
    run, plain = (draws.run(1002, rng=rng, antithetic=each) for each in (True, False))
    for name, centre in ("z", 0), ("total", 0), ("u", 0.5):
        values = run.values(name)
        np.testing.assert_allclose(values[::2], plain.values(name)[::2], atol=1e-14)
        np.testing.assert_allclose(values[1::2], 2 * centre - values[::2], atol=1e-14)
    pairs = run.values("curved").reshape(-1, 2)
    expected = pairs.mean(), pairs.mean(axis=1).std(ddof=1) / np.sqrt(501), pairs.std(ddof=1)
    np.testing.assert_allclose(run.summary.loc["curved"].iloc[:3].astype(float), expected)
    assert run.summary.loc["total", "stderr"] < 1e-15 and "total all" in repr(run)


def test_the_draws_of_an_open_loop_are_mirrored_too(either):
    def escape():
        x = 0.0
        while abs(x) < 2:
            x += cx.normal()
        return x

    values = cx.model(escape).run(200, antithetic=True).values()
    np.testing.assert_allclose(values[1::2], -values[::2])


@cx.model
def with_controls(level=0.0, spread=1.0):
    z, u = cx.normal(), cx.uniform()
    x = level + spread * z
    return {"y": level + np.exp(z) + 3 * u, "x": x, "powers": [u, u * u], "level": level, "twin": x}


@settings(max_examples=15)
@given(st.floats(-1e4, 1e4), st.floats(0.01, 100), st.booleans())
def test_controls_are_a_least_squares_fit(level, spread, in_pairs):
    controls = {"x": "level", "powers": [1 / 2, 1 / 3], "twin": level}
    run = with_controls(level, spread).run(3000, controls=controls, antithetic=in_pairs)
    y, x, powers = (run.values(name) for name in ("y", "x", "powers"))
    terms = np.column_stack([np.ones(3000), x - level, powers - [1 / 2, 1 / 3], y - level])
    if in_pairs:  # The linear controls vanish in a pair.
        terms = terms.reshape(1500, 2, -1).mean(axis=1)[:, [0, 3, 4]]
    fit, (squares,), *_ = np.linalg.lstsq(terms[:, :-1], terms[:, -1])
    assert price(run) - level == pytest.approx(fit[0], rel=1e-7)
    assert run.summary.loc["y", "stderr"] == pytest.approx(np.sqrt(squares) / len(terms), rel=5e-3)
    assert price(run, "x") == pytest.approx(x.mean(), abs=1e-9)


def test_a_controls_own_greek_is_not_taken_for_zero():
    plain, run = (call.run(4096, greeks=True, device="numpy", controls=x) for x in (None, STOCK))
    pd.testing.assert_frame_equal(run.greeks, plain.greeks)
    assert "The Greeks do without the controls" in repr(run)


def test_a_wrong_mean_of_a_control_is_noticed():
    with pytest.warns(cx.ModelWarning, match="The control 'stock' is -"):
        call.run(controls={"stock": 101.0}, device="numpy")
    given = {"controls": STOCK, "paths": 4096, "device": "numpy"}
    with pytest.raises(InputError, match="Return the mean as an output"):
        call.sweep({"spot": [100, 100.1]}, **given)
    rows = call.sweep({"vol": [0.2, 0.3], "strike": [90, 110]}, **given).query("output == 'price'")
    truth = [black(100, row.strike, row.vol)[0][0] for row in rows.itertuples()]
    assert ((rows["mean"] - truth).abs() < 4 * rows["stderr"]).all()
    named = with_controls.sweep({"level": [0, 5]}, controls={"x": "level"}, device="numpy")
    assert np.diff(named.query("output == 'y'")["mean"]) == pytest.approx(5)


@pytest.mark.parametrize("method", ["sobol", "antithetic"])
def test_a_sweep_samples_as_a_run_does(method):
    given = {"paths": 4096, **METHODS[method]}
    rows = call.sweep({"spot": [90, 110]}, **given).query("output == 'price'")
    plain = call.sweep({"spot": [90, 110]}, paths=4096).query("output == 'price'")
    truth = [black(spot)[0][0] for spot in rows["spot"]]
    assert ((rows["mean"] - truth).abs() < 4 * rows["stderr"]).all()
    assert (rows["stderr"] < plain["stderr"]).all()


def test_a_sweep_holds_given_fits():
    model, given = put(dates=4), {"paths": 2048, "seed": 1}
    fitted = model(spot=30).run(2048)
    held, fresh = (model.sweep({"spot": [42]}, **given, **x) for x in ({"fits": fitted}, {}))
    assert held["mean"].item() == pytest.approx(price(model(spot=42).run(fits=fitted, **given)))
    assert held["mean"].item() != pytest.approx(fresh["mean"].item())


ON_DATA = cx.model(lambda x: x + cx.normal())(cx.pathwise([1.0, 2.0]))


@pytest.mark.parametrize(
    ("model", "given", "error", "reason"),
    [
        (call, {"antithetic": True, "rng": "sobol"}, InputError, "balanced already"),
        (call, {"antithetic": True, "paths": 11}, InputError, "must be even"),
        (call, {"antithetic": "yes"}, UsageError, "True or False"),
        (call, {"rng": "sobol", "paths": 2**37}, InputError, r"at most 2\*\*36"),
        (ON_DATA, {"antithetic": True}, InputError, "cx.pathwise data are given"),
        (ON_DATA, {"rng": "sobol"}, InputError, "cx.pathwise data are given"),
        (ON_DATA, {"stderr": 0.1}, InputError, "cx.pathwise data are given"),
        (call, {"controls": ["stock"]}, UsageError, "a dict from outputs"),
        (call, {"controls": {"stok": 1}}, UnknownNameError, "stock"),
        (call, {"controls": {"stock": np.nan}}, InputError, "finite number"),
        (call, {"controls": {"stock": [1, 2]}}, InputError, "1 rows, and 2 means"),
        (call, {"controls": {"stock": "stock"}}, InputError, "its own mean"),
        (asian, {"controls": {"price": 5.78}}, InputError, "none is left"),
        (call, {"stderr": 0}, InputError, "above 0"),
        (call, {"stderr": "small"}, UsageError, "above 0"),
        (call, {"stderr": {}}, InputError, "empty"),
        (call, {"stderr": {"prize": 1}}, UnknownNameError, "price"),
        (call, {"stderr": 1, "replicates": 2}, InputError, "Leave replicates out"),
    ],
)
def test_what_makes_no_sense_is_refused(model, given, error, reason):
    with pytest.raises(error, match=reason):
        model.run(**given)
