"""SciPy's distributions on values that differ by path, judged by SciPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import clexplore as cx
from tests.helpers import price, slopes_on_paths

pytestmark = pytest.mark.filterwarnings("ignore::clexplore.ModelWarning", "ignore::RuntimeWarning")

ALL = "cdf sf pdf logpdf ppf isf"
CASES = [
    *[
        (name, (), ALL)
        for name in ["uniform", "expon", "rayleigh", "gumbel_r", "logistic", "laplace", "cauchy"]
    ],
    *[
        (name, (x,), ALL)
        for name in ("weibull_min", "pareto", "lomax", "lognorm")
        for x in (1, 2.5)
    ],
    *[("triang", (c,), ALL) for c in (0, 0.3, 1)],
    *[("genpareto", (c,), ALL) for c in (-0.4, 0, 0.2)],
    *[(name, (x,), "pdf logpdf ppf") for name in ("gamma", "chi2") for x in (0.6, 1, 7)],
    *[("beta", shapes, "pdf logpdf") for shapes in ((1, 1), (2, 3.5))],
    *[("t", (df,), "cdf sf pdf logpdf") for df in (0.5, 1, 4, 39.5, 300)],
]
POINTS = np.array(
    [-30, -3, 0, 1e-5, 0.05, 0.3, 0.5, 0.8, 1 - 1e-5, 1, 1.5, 2.2, 3.5, 9, 80, np.nan]
)


def evaluated(law, methods, points, *parameters, **settings):
    def model():
        x = cx.pathwise(points)
        return {method: getattr(law, method)(x, *parameters) for method in methods}

    run = cx.model(model).run(**settings)
    return np.array([run.values(method) for method in methods])


def by_scipy(law, methods, points, *parameters):
    return np.array([getattr(law, method)(points, *parameters) for method in methods])


@pytest.mark.parametrize(("name", "shapes", "methods"), CASES)
@pytest.mark.parametrize("place", [(), (-0.5, 2)])
def test_values_equal_scipys(name, shapes, methods, place):
    given = getattr(stats, name), methods.split(), POINTS, *shapes, *place
    found = evaluated(*given, device="numpy")
    np.testing.assert_allclose(found, by_scipy(*given), rtol=1e-9, atol=1e-14)


@pytest.mark.parametrize(("precision", "tolerance"), [("double", 1e-10), ("single", 1e-4)])
def test_values_on_the_device(precision, tolerance):
    points = np.array([-2, 0, 1 / 32, 0.25, 0.75, 1, 2.25, 6, np.nan])
    calls = [
        (getattr(getattr(stats, name), method), shapes)
        for name, shapes, methods in {each[0]: each for each in CASES}.values()
        for method in methods.split()
    ]

    def script(x):
        return np.array([function(x, *shapes) for function, shapes in calls])

    found = cx.vectorised(script, paths={"x": 0}, precision=precision)(points)
    np.testing.assert_allclose(found, script(points), tolerance, tolerance / 100)


@settings(max_examples=40)
@given(st.floats(-1.5, 9), st.floats(0, 6))
def test_students_tails_keep_their_digits(log_df, spread):
    points = np.r_[-np.logspace(-3, 1.4, 30), -spread, -(10**spread)]
    found = evaluated(stats.t, ["cdf"], points, 10**log_df, device="numpy")
    np.testing.assert_allclose(found[0], stats.t.cdf(points, 10**log_df), rtol=1e-10, atol=1e-290)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [("lognorm", (-1,)), ("t", (0,)), ("triang", (1.5,)), ("gamma", (-2,)), ("expon", (0, -1))],
)
def test_a_parameter_that_is_not_allowed_gives_nan(name, parameters):
    methods = next(each for own, _, each in CASES if own == name).split()
    given = getattr(stats, name), methods, POINTS, *parameters
    assert np.isnan(evaluated(*given, device="numpy")).all()


@pytest.mark.parametrize(("name", "shapes", "methods"), [x for x in CASES if x[1][:1] != (1,)])
def test_slopes_equal_differences_of_scipys(name, shapes, methods):
    law, points = getattr(stats, name), np.array([0.11, 0.42, 0.83])
    shapes = (0.6,) if name == "triang" else shapes

    def total(x, numbers):
        shift, loc, scale, *own = numbers
        return sum(getattr(law, m)(x + shift, *own, loc, scale) for m in methods.split())

    start = np.array([0.01, -1.3 if name == "pareto" else -0.1, 1.2, *shapes])
    model = cx.model(lambda numbers=start: total(cx.pathwise(points), numbers))
    steps = 1e-5 * np.eye(len(start))
    expected = [(total(points, start + h) - total(points, start - h)).mean() / 2e-5 for h in steps]
    np.testing.assert_allclose(slopes_on_paths(model, device="numpy"), expected, 2e-6, 1e-8)


def test_frozen_and_named_arguments_and_arrays():
    def marginals(u, vol=0.4):
        frozen = stats.lognorm(vol, scale=stats.expon(scale=1 + u).ppf(0.3))
        by_name = stats.weibull_min.ppf(q=u, c=[1, 2], scale=1 + u)
        return frozen.ppf(q=u) + by_name.sum() + stats.t.cdf(-1, df=2 + u) + stats.norm.cdf(x=u)

    run = cx.model(lambda vol=0.4: marginals(cx.pathwise(POINTS[3:8]), vol)).run(device="numpy")
    np.testing.assert_allclose(run.values(), list(map(marginals, POINTS[3:8])), rtol=1e-11)


def test_a_t_copula_keeps_its_marginals_and_their_greeks():
    def defaults(df=4.0, hazard=0.05, n=100_000):
        x = np.random.standard_t(df, size=(n, 2))
        times = stats.expon.ppf(stats.t.cdf(x, df), scale=1 / hazard)
        return (times < 3).mean()

    run = cx.vectorised(defaults).model.run(20_000, greeks=True, device="numpy")
    assert price(run) == pytest.approx(-np.expm1(-0.15), abs=4 * run.summary["stderr"].item())
    distances = run.greeks["value"].to_numpy() - [0, 3 * np.exp(-0.15)]
    assert (np.abs(distances) < 4 * run.greeks["stderr"]).all()


@pytest.mark.parametrize("function", [stats.t.ppf, stats.gamma.cdf, stats.rice.cdf])
def test_any_other_is_refused_at_its_line(function):
    with pytest.raises(cx.Error, match="line"):
        cx.model(lambda: function(cx.uniform(), 3)).run(device="numpy")
