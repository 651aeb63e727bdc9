"""Regressions that follow one another, whose sums the model's own kernels make."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import clexplore as cx
from clexplore.examples import max_call, put
from clexplore.regression import kernels
from clexplore.runtime import pacing
from tests.helpers import price

RANDOM = np.random.default_rng(11)
X, OTHER, NOISE = RANDOM.normal(size=(3, 5000))
Y = np.sin(X) + X * OTHER + 0.1 * NOISE


@pytest.fixture(scope="module", params=["own form", "GPU form"])
def form(request, device, gpu_form):
    return device if request.param == "own form" else gpu_form


@cx.model
def twice(y, x, where, order):
    """The second fit needs the first, so each follows a part of its own."""
    first = cx.expect(y, x, where, order)
    second = cx.expect(y + (first if where else 0), x, where, order)
    return second if where else 0


def run_twice(y, x, kept, order=3, **settings):
    run = twice(cx.pathwise(y), cx.pathwise(x), cx.pathwise(kept), order).run(**settings)
    assert "centre" not in set(run.events["name"])
    return run


def by_svd(y, x, kept, order):
    """Twice the fitted values on the kept paths."""
    x = np.reshape(x, (len(y), -1))[kept]
    x = (x - x.mean(axis=0)) / np.where(np.ptp(x, axis=0) > 0, x.std(axis=0), np.inf)
    terms = (itertools.combinations_with_replacement(x.T, degree) for degree in range(order + 1))
    design = np.array([np.prod([x[:, 0] ** 0, *each], axis=0) for each in itertools.chain(*terms)])
    return 2 * np.linalg.lstsq(design.T, y[kept], rcond=1e-12)[0] @ design


def launches(run):
    return run.events.query("phase == 'calc'").groupby("part").size()


@pytest.mark.parametrize(
    "model", [put(dates=7), put(dates=7, order=4), max_call(dates=4)], ids=["3", "4", "two assets"]
)
def test_a_date_takes_two_launches(model, form):
    run = model.run(3001, device=form)
    assert launches(run).max() == 2
    assert price(run) == pytest.approx(price(model.run(3001, device="numpy")), rel=1e-9)


def test_a_quartic_of_any_scale_and_order_of_paths(form):
    @settings(max_examples=40)
    @given(
        paths=st.integers(200, 5000),
        level=st.sampled_from([1e-30, 1.0, -1e6, 1e30]),
        spread=st.sampled_from([1e-3, 0.3]),
        least=st.sampled_from([-9.0, 0.0, 1.2]),
        is_sorted=st.booleans(),
    )
    def check(paths, level, spread, least, is_sorted):
        z = np.sort(X[:paths]) if is_sorted else X[:paths]
        x, y, kept = level * np.exp(spread * z), 100 + Y[:paths], z > least
        run = run_twice(np.where(kept, y, np.nan), np.where(kept, x, np.inf), kept, 4, device=form)
        assert run.regressions[["kept", "rank"]].values.tolist() == [[kept.sum(), 5]] * 2
        np.testing.assert_allclose(run.values()[kept], by_svd(y, x, kept, 4), atol=1e-8)

    check()


def test_the_report_is_that_of_all_paths(form):
    kept = X > -0.5
    row = run_twice(Y, 3 * X + 10, kept, device=form).regressions.iloc[0]
    coefficients = np.polynomial.polynomial.polyfit(3 * X[kept] + 10, Y[kept], 3)
    residual = Y[kept] - by_svd(Y, X, kept, 3) / 2
    np.testing.assert_allclose(row["coefficients"], coefficients, rtol=1e-8)
    assert row["r2"] == pytest.approx(1 - residual.var() / Y[kept].var())


@pytest.mark.parametrize("count", [0, 1, 3])
def test_fewer_kept_paths_than_terms_each_in_another_block(count, form):
    kept = np.isin(np.arange(5000), [17, 2500, 4999][:count])
    run = run_twice(Y, X, kept, device=form)
    assert run.regressions[["kept", "rank"]].values.tolist() == [[count, count]] * 2
    np.testing.assert_allclose(run.values()[kept], 2 * Y[kept], atol=1e-11)
    assert np.isfinite(list(run.regressions["coefficients"])).all()


@pytest.mark.parametrize(("x", "rank"), [(0.1 + 0 * X, 1), (np.sort(np.sign(X)) + 7, 2)])
def test_a_regressor_with_few_values_has_that_rank(x, rank, form):
    run = run_twice(Y, x, X == X, device=form)
    assert list(run.regressions["rank"]) == [rank, rank]
    np.testing.assert_allclose(run.values(), by_svd(Y, x, X == X, 3), atol=1e-11)


def test_a_nan_on_one_kept_path_is_named(form):
    with pytest.warns(cx.ModelWarning, match="row 4321 of the cx.pathwise data"):
        run_twice(np.where(np.arange(5000) == 4321, np.nan, Y), X, X == X, device=form)


def test_more_sums_than_a_cpu_holds_at_once(device):
    x = np.sort(RANDOM.normal(size=(5000, 5)), axis=1) + np.linspace(0, 9, 5000)[:, None]
    run = twice(cx.pathwise(Y), cx.pathwise(x), cx.pathwise(X < 1), 4).run()
    assert launches(run).max() == 2 or device.type == "gpu"
    np.testing.assert_allclose(run.values()[X < 1], by_svd(Y, x, X < 1, 4), atol=5e-6)


def test_batches_and_single_precision(form):
    x, y = np.float32([np.sort(X) + 50, Y]).astype(float)
    run = run_twice(y, x, OTHER > 0, device=form, precision="single", memory_limit="60kB")
    assert launches(run).max() > 2
    np.testing.assert_allclose(run.values()[OTHER > 0], by_svd(y, x, OTHER > 0, 3), atol=1e-5)


def test_two_kinds_and_several_fits_after_a_part(form):
    @cx.model
    def mixed(level=1.0):
        x, y = cx.normal(), cx.normal()
        for _ in range(3):
            y = y + cx.expect(y * x, [x], order=2) + cx.expect(y * y, [x], x > 0, 2) * level / 9
        for _ in range(3):
            y = y * (1 + cx.mean(y * x) / 9)
        return y

    found, expected = (mixed.run(3001, device=each, greeks=True) for each in (form, "numpy"))
    assert "SUM_FOR_REGRESSIONS(1)" in found.source
    assert price(found) == pytest.approx(price(expected), rel=1e-10)
    np.testing.assert_allclose(found.greeks["value"], expected.greeks["value"], rtol=1e-9)


@pytest.mark.parametrize(("cost", "is_fused"), [(100, True), (20, False)])
def test_launches_stay_short(cost, is_fused, device, monkeypatch):
    """The sums wait for a part's last launch, or have their own if they alone are too long."""
    model, paths = put(dates=7), 1 << 20 if device.type == "gpu" else 50_000
    expected = price(model.run(paths))
    monkeypatch.setattr(pacing, "_COST_PER_COMPUTE_UNIT", cost * paths // device.compute_units)
    if not is_fused:
        monkeypatch.setattr(kernels, "_MOST_FUSED_SECONDS", 1e-9)
    run = model.run(paths)
    assert launches(run)[0] > 2
    assert ("centre" not in set(run.events["name"])) == is_fused
    assert price(run) == pytest.approx(expected, rel=1e-12)
