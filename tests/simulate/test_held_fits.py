"""`fits=`, `cx.fit`, and the bounds that they give."""

import numpy as np
import pandas as pd
import pytest
from numpy.polynomial.polynomial import polyfit, polyval

import clexplore as cx
from clexplore.errors import InputError, UsageError
from clexplore.examples import asian, max_call, max_call_gap, put, put_gap
from tests.helpers import builds, price

PUT = put(dates=5)


def put_by_rule(coefficients, normals, spot=36.0):
    dates = normals.shape[1]
    s = spot * np.exp(np.cumsum(0.04 / dates + 0.2 / np.sqrt(dates) * normals, axis=1))
    value = np.maximum(40 - s[:, -1], 0)
    for now, fit in zip(s.T[-2::-1], coefficients, strict=True):
        stops = (now < 40) & (40 - now > polyval(now, fit))
        value = np.where(stops, 40 - now, value * np.exp(-0.06 / dates))
    return value * np.exp(-0.06 / dates)


def normals_of(paths, **settings):
    return cx.model(lambda: cx.normal(5)).run(paths, device="numpy", **settings).values("value")


@pytest.mark.parametrize("rng", ["philox", "sobol"])
def test_an_earlier_rule_is_applied_to_fresh_paths(rng, either):
    fitted = PUT.run(3000, seed=1, device="numpy")
    run = PUT(spot=38).run(2000, seed=2, rng=rng, fits=fitted)
    expected = put_by_rule(
        fitted.regressions["coefficients"], normals_of(2000, seed=2, rng=rng), 38
    )
    np.testing.assert_allclose(run.values(), expected, atol=1e-10)
    assert run.follow(1999)["value"].iloc[-1] == pytest.approx(expected[-1])
    pd.testing.assert_series_equal(run.regressions["r2"], fitted.regressions["r2"])
    assert price(PUT(spot=38).run(2000, seed=2, rng=rng, fits=run)) == price(run)
    assert price(run.inspection.rerun({})) == price(run) and "held fixed" in repr(run)


def test_it_keeps_no_state_and_other_fits_need_no_build():
    first, second = (PUT.run(500, seed, device="numpy") for seed in (1, 2))
    small, large = (PUT.plan(paths, fits=first).iloc[0] for paths in (10**6, 10**12))
    assert (large["memory"], large["batches"], large["parts"]) == (small["memory"], 1, 1)
    assert price(PUT.run(500, fits=first)) != price(run := PUT.run(500, fits=second))
    assert not builds(run)


def test_the_fits_own_seed_gives_a_warning_and_the_same_price(either):
    fitted = PUT.run(3000, device="numpy")
    with pytest.warns(cx.ModelWarning, match="not fresh"):
        assert price(PUT.run(3000, fits=fitted)) == pytest.approx(price(fitted))


def test_greeks_hold_the_rule_fixed_and_say_so():
    fitted = PUT(spot=42).run(60, seed=3, device="numpy")  # A poor rule, whose boundary counts.
    greek = PUT.run(200_000, fits=fitted, greeks=["spot"]).greeks.iloc[0]
    rule, normals = (
        fitted.regressions["coefficients"],
        np.random.default_rng(0).normal(size=(400_000, 5)),
    )
    slopes = (put_by_rule(rule, normals, 36.2) - put_by_rule(rule, normals, 35.8)) / 0.4
    error = np.hypot(greek["stderr"], slopes.std() / np.sqrt(len(slopes)))
    assert abs(greek["value"] - slopes.mean()) < 3 * error < 0.05
    assert greek["method"] == "boundary, fits held fixed"


@cx.model
def two(names=("a", "b"), powers=(2, 3), shift=0.0, order=3):
    z = cx.normal()
    fits = [
        cx.expect((z - cx.mean(z) * 0) ** power, [z], order=order, name=name)
        for name, power in zip(names, powers, strict=True)
    ]
    return {"fits": [*fits, z], "mean": cx.mean(fits[0] + shift)}


def test_fits_match_by_name_and_else_by_order_and_means_are_afresh():
    given = {"paths": 500, "device": "numpy"}
    fitted = two.run(seed=1, **given)
    for names, powers in {
        "ba": (3, 2),
        "b": (3,),
        (None, None): (2, 3),
        ("b", None): (3, 2),
    }.items():
        run = two(tuple(names), [0] * len(names), 7.0).run(fits=fitted, **given)
        *found, z = run.values("fits").T
        np.testing.assert_allclose(found, [z**power for power in powers], atol=1e-9)
        assert price(run, "mean") == pytest.approx(7 + np.mean(z ** powers[0]))
        assert run.follow(3)["value"].iloc[-1] == pytest.approx(price(run, "mean"))
        assert list(run.summary["fitted"]) == [False] * (len(names) + 1) + [True]


def test_a_doubtful_match_by_order_is_not_silent():
    given = {"paths": 50, "device": "numpy"}
    with pytest.warns(cx.ModelWarning, match="named 'c', so by order that regression got 'b'"):
        two(("a", "c")).run(fits=two.run(seed=1, **given), **given)
    with pytest.raises(InputError, match="cannot be matched by order"):
        two(("a",), (2,)).run(fits=two(("a", "a")).run(seed=1, **given), **given)


def test_fits_that_do_not_suit_are_refused():
    fitted = PUT.run(100, seed=1, device="numpy")
    for model, fits, error, reason in [
        (PUT(dates=6), fitted, InputError, "5 regressions and the run in fits= has 4"),
        (PUT(order=2), fitted, InputError, "order 2 in 1 regressor, .* is order 3"),
        (asian, fitted, InputError, "uses none"),
        (PUT, asian(steps=2).run(10, device="numpy"), InputError, "has no regression"),
        (PUT, fitted.regressions, UsageError, "an earlier Run"),
    ]:
        with pytest.raises(error, match=reason):
            model.run(fits=fits)


@cx.model
def elsewhere(scale=1.0, shift=0.5):
    x = cx.normal()
    y = np.exp(scale * x / 2) + cx.normal()
    f = cx.fit(y, [x], where=x > -1, order=2)
    inner, rounds = 0.0, 0.0
    for k in cx.range(3):
        if x > 0:
            inner += f(x + k * shift)
    while rounds < 2 + x:
        rounds += 1 + 0 * f(rounds)
    return {"x": x, "y": y, "inner": inner, "grid": f(np.stack([-1.0, shift])), "rounds": rounds}


def by_polyfit(run, shift=0.5):
    x, y = run.values("x"), run.values("y")
    fit = polyfit(x[x > -1], y[x > -1], 2)
    return (x > 0) * sum(polyval(x + k * shift, fit) for k in range(3)), polyval([-1, shift], fit)


def test_a_fit_is_a_function_in_loops_in_branches_and_at_known_points(either):
    run = elsewhere.run(2000)
    inner, grid = by_polyfit(run)
    np.testing.assert_allclose(run.values("inner"), inner, atol=1e-9)
    np.testing.assert_allclose(run.values("grid")[0], grid)
    assert run.summary["fitted"]["inner"] and run.inspection.values_near(0)
    assert run.follow(5).query("name == 'inner'")["value"].iloc[-1] == pytest.approx(inner[5])


def test_greeks_go_through_a_fit_and_through_its_points(either):
    def mean_at(scale, shift):
        return by_polyfit(elsewhere(scale).run(2000, device="numpy"), shift)[0].mean()

    greeks = elsewhere.run(2000, greeks=True, greeks_of="inner").greeks.loc["inner"]
    by_scale = (mean_at(1.001, 0.5) - mean_at(0.999, 0.5)) / 0.002
    by_shift = (mean_at(1, 0.501) - mean_at(1, 0.499)) / 0.002
    assert list(greeks["method"]) == ["bump", "adjoint"]
    assert abs(greeks["value"]["scale"] - by_scale) < 3 * greeks["stderr"]["scale"] < 0.3 * by_scale
    assert greeks["value"]["shift"] == pytest.approx(by_shift)


def test_forward_mode_goes_through_held_fits():
    def profile(shift=0.5):
        x = cx.normal()
        f = cx.fit(x**2, [x], order=2)
        return [f(x + k * shift) for k in range(14)]

    model, given = cx.model(profile), {"paths": 500, "device": "numpy"}
    run = model.run(fits=model.run(seed=1, **given), greeks=True, greeks_of="value", **given)
    k, x = np.arange(14), normals_of(500)[:, 0].mean()
    np.testing.assert_allclose(run.greeks["value"], 2 * (x + k * 0.5) * k, atol=1e-9)
    assert run.ssa["code"].str.startswith("tangent").any()


def test_a_fit_with_a_basis_and_with_vectors(either):
    def model():
        v, w = cx.normal(2), cx.uniform()
        y = 1 + 2 * v[0] * v[1] + np.log(w)
        listed = cx.fit(y, [v, w], basis=lambda v, w: [1, v.prod(), np.log(w)])
        plain = cx.fit([y - np.log(w), v[0]], v, order=2)
        at = np.array([2.0, 3.0])
        return [listed(at, np.e), listed(2, 3, 1), *plain(at), plain(*at)[0], listed(v, w) - y]

    means = cx.model(model).run(300).summary["mean"]
    np.testing.assert_allclose(means, [14, 13, 13, 2, 13, 0], atol=1e-9)


def test_at_its_own_regressors_a_fit_is_expect():
    def model(vol=0.3, as_function=False):
        x = np.exp(vol * cx.normal())
        y = x**2 + cx.normal()
        return max(cx.fit(y, x)(x) if as_function else cx.expect(y, x), 1)

    runs = [
        cx.model(model)(0.3, each).run(500, device="numpy", greeks=True) for each in (True, False)
    ]
    pd.testing.assert_frame_equal(runs[0].greeks, runs[1].greeks)


def test_a_fit_that_is_misused_is_refused():
    kept = []

    def model(case):
        x = cx.normal()
        kept.append(f := cx.fit(x, [x, x * x], basis=[1, x] if case == "list" else None))
        return {"count": lambda: f(x, x, x), "stale": lambda: kept[0](x, x)}[case]()

    for case, reason in {"count": "2 regressors, and got 3", "stale": "another run"}.items():
        with pytest.raises(cx.Error, match=reason):
            cx.model(model)(case).trace()
    with pytest.raises(UsageError, match="is a function"):
        cx.model(model)("list").trace()
    with pytest.raises(UsageError, match="only inside a model"):
        kept[0](1.0, 1.0)


@pytest.mark.parametrize(
    ("model", "gap", "spot"), [(put, put_gap, 36), (max_call, max_call_gap, 90)]
)
def test_the_bounds_bracket_the_price(model, gap, spot, reference):
    row = next(each for each in reference[model.__name__]["rows"] if each["spot"] == spot)
    least, most = row.get("interval") or [row["price"]] * 2
    fitted = model(spot).run(1 << 18, seed=1)
    lower = model(spot).run(1 << 20, seed=2, rng="sobol", fits=fitted).summary.iloc[0]
    extra = gap(spot).run(512, seed=3, fits=fitted).summary.iloc[0]
    low = lower["mean"] - 2 * lower["stderr"]
    high = lower["mean"] + extra["mean"] + 2 * np.hypot(lower["stderr"], extra["stderr"])
    assert low < most and least < high < 1.01 * low
