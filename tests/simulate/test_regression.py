import itertools

import numpy as np
import pytest

import clexplore as cx
from clexplore.examples import put
from tests.helpers import on_data, price

RANDOM = np.random.default_rng(7)
X, OTHER, NOISE = RANDOM.normal(size=(3, 5000))
Y = np.sin(X) + X * OTHER + 0.1 * NOISE


def by_svd(y, columns, kept=slice(None)):
    design = np.stack(columns, axis=1)
    coefficients = np.linalg.lstsq(design[kept], y[kept], rcond=1e-12)[0]
    return design @ coefficients, coefficients


def fitted(y, x, where=None, precision=None, device=None, **options):
    model = cx.model(lambda y, x, where: cx.expect(y, x, where, **options))
    flags = None if where is None else cx.pathwise(where)
    return model(cx.pathwise(y), cx.pathwise(x), flags).run(precision=precision, device=device)


def test_a_filtered_fit_and_its_report(either):
    kept, x = X > -0.5, 3 * X + 10
    columns = [x**0, x, OTHER, x * x, x * OTHER, OTHER**2]
    expected, coefficients = by_svd(Y, columns, kept)
    run = fitted(Y, np.stack([x, OTHER], axis=1), kept, order=2)
    row = run.regressions.iloc[0]
    np.testing.assert_allclose(run.values(), expected, atol=1e-11)
    np.testing.assert_allclose(row["coefficients"], coefficients, rtol=1e-8)
    assert (row["kept"], row["terms"], row["rank"]) == (kept.sum(), 6, 6)
    assert row["r2"] == pytest.approx(1 - np.var((Y - expected)[kept]) / np.var(Y[kept]))
    assert 1 < row["condition"] < 20


@pytest.mark.parametrize("level", [1e6, 1e-6])
@pytest.mark.parametrize(("precision", "tolerance"), [("single", 1e-6), ("double", 1e-9)])
def test_badly_scaled_regressors_at_order_six(level, precision, tolerance):
    for spread in (0.001, 0.5):
        x, y = np.float32([level * np.exp(spread * X), Y]).astype(float)
        standard = (x - x.mean()) / x.std()
        expected, _ = by_svd(y, [standard**power for power in range(7)])
        found = fitted(y, x, precision=precision, order=6).values()
        np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance)


def test_sorted_data_with_few_kept_paths_far_in_the_tail():
    x = np.sort(X)
    kept = x > 2.3
    expected, _ = by_svd(Y, [(x - 2.6) ** power for power in range(5)], kept)
    np.testing.assert_allclose(
        fitted(Y, x, kept, order=4).values()[kept], expected[kept], atol=1e-8
    )


def test_many_terms():
    given = RANDOM.normal(size=(5000, 7))
    products = (itertools.combinations_with_replacement(given.T, degree) for degree in range(4))
    expected, _ = by_svd(Y, [np.prod([X**0, *each], axis=0) for each in itertools.chain(*products)])
    np.testing.assert_allclose(fitted(Y, given).values(), expected, atol=1e-10)


def test_a_listed_basis_has_no_constant_unless_it_lists_one(either):
    def both(y, x):
        return [cx.expect(y, basis=[x, np.exp(x)]), cx.expect(y, basis=[1, x])]

    expected = [by_svd(Y + 3, columns)[0] for columns in ([X, np.exp(X)], [X**0, X])]
    np.testing.assert_allclose(on_data(both, Y + 3, X).T, expected, atol=1e-11)


def test_repeated_and_constant_regressors_are_dropped(either):
    run = fitted(Y, np.stack([X, X, np.full_like(X, 0.1)], axis=1), order=2)
    assert run.regressions[["terms", "rank"]].values.tolist() == [[10, 3]]
    np.testing.assert_allclose(run.values(), by_svd(Y, [X**0, X, X**2])[0], atol=1e-10)


@pytest.mark.parametrize("count", [0, 1, 2])
def test_fewer_kept_paths_than_terms(count, either):
    run = fitted(Y, X, np.arange(5000) < count)
    assert run.regressions[["kept", "rank"]].values.tolist() == [[count, count]]
    np.testing.assert_allclose(run.values()[:count], Y[:count], atol=1e-12)
    assert np.isfinite(run.values()).all()
    assert count or not run.values().any()


def test_put_with_nothing_to_regress(either):
    assert price(put(vol=0).run(paths=1000)) == pytest.approx(
        40 * np.exp(-0.06 / 50) - 36, rel=1e-12
    )
    assert price(put(spot=4000).run(paths=1000)) == 0


def test_nan_outside_the_filter_does_no_harm(either):
    def model(y, x):
        return np.where(
            x > 0, cx.expect(np.sqrt(x) * y, given=[np.log(x)], where=x > 0, order=1), 0
        )

    kept = X > 0
    expected, _ = by_svd(np.sqrt(X[kept]) * Y[kept], [X[kept] ** 0, np.log(X[kept])])
    np.testing.assert_allclose(on_data(model, Y, X)[kept], expected, atol=1e-12)


def test_mean_is_usable_in_later_arithmetic(either):
    def standardised(x):
        centred = x - cx.mean(x)
        return [centred / np.sqrt(cx.mean(centred**2)), cx.expect(x, where=x > 0)]

    found = on_data(standardised, X)
    np.testing.assert_allclose(found[:, 0], (X - X.mean()) / X.std(), atol=1e-13)
    np.testing.assert_allclose(found[:, 1], X[X > 0].mean(), rtol=1e-14)


def test_a_device_without_double_regresses_on_the_host_and_says_so(device_without_double):
    run = put(dates=10).run(paths=20_000, device=device_without_double)
    assert run.precision == "single"
    assert "#define HAS_DOUBLE 0" in run.source
    assert "regressions ran on the host" in repr(run)
    assert price(run) == pytest.approx(
        price(put(dates=10).run(paths=20_000, device="numpy")), abs=2e-3
    )
    with pytest.raises(cx.Error, match="no double precision"):
        put.run(precision="double", device=device_without_double)
