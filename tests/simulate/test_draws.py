"""Each distribution against SciPy, and its Greeks against closed forms."""

import numpy as np
import pytest
from scipy import special, stats

import clexplore as cx

PATHS = 100_000
LEVELS = np.array([1e-4, 1e-3, 0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 0.999, 0.9999])


def by_path(number):
    return number + 0 * cx.normal()


FAMILIES = {
    "exponential": (lambda x: cx.exponential(x), lambda x: stats.expon(scale=x), [0.01, 7.0]),
    "gamma": (lambda x: cx.gamma(x, 3), lambda x: stats.gamma(x, scale=3), [0.05, 1, 4.5, 1e6]),
    "chisquare": (lambda x: cx.chisquare(x), stats.chi2, [0.3, 1, 7]),
    "student_t": (lambda x: cx.student_t(x), stats.t, [0.1, 0.5, 1, 4, 1e5]),
    "df with nonc": (
        lambda x: cx.chisquare(x, nonc=2.5),
        lambda x: stats.ncx2(x, 2.5),
        [0.2, 1, 1.01, 6],
    ),
    "nonc": (lambda x: cx.chisquare(3, nonc=x), lambda x: stats.ncx2(3, x), [0.0, 0.1, 900.0]),
    "nonc under one df": (
        lambda x: cx.chisquare(0.4, nonc=x),
        lambda x: stats.ncx2(0.4, x),
        [0.0, 0.1, 900.0],
    ),
}


def assert_follows(values, distribution, levels=LEVELS):
    below = np.searchsorted(np.sort(values), distribution.ppf(levels))
    least, most = stats.binom.interval(1 - 1e-5, len(values), levels)
    assert ((least <= below) & (below <= most)).all(), (distribution.args, below)


@pytest.mark.parametrize("differs", [False, True], ids=["known", "by path"])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_draw_follows_its_distribution_into_the_tails(family, differs):
    draw, distribution, parameters = FAMILIES[family]
    model = cx.model(lambda x: draw(by_path(x) if differs else x))
    for x in parameters:
        assert_follows(model(float(x)).run(paths=PATHS).values(), distribution(x))


@cx.model
def everything(shape=0.3, df=2.5, scale=2.0):
    own = shape + cx.uniform()
    draws = cx.exponential(scale), cx.gamma(own, scale), cx.chisquare(df, nonc=own)
    return {"smooth": sum(draws) + np.arctan(cx.student_t(df)), "choice": cx.choice([1.0, 5.0])}


@pytest.mark.parametrize(("precision", "tolerance"), [("double", 1e-9), ("single", 1e-4)])
def test_devices_give_the_interpreters_draws_and_greeks(device, gpu_form, precision, tolerance):
    expected = everything.run(paths=2001, device="numpy", greeks=True)
    for form in device, gpu_form:
        run = everything.run(paths=2001, device=form, precision=precision, greeks=True)
        np.testing.assert_allclose(run.values("smooth"), expected.values("smooth"), atol=tolerance)
        np.testing.assert_array_equal(run.values("choice"), expected.values("choice"))
        np.testing.assert_allclose(run.greeks["value"], expected.greeks["value"], rtol=tolerance)


def test_fast_maths_gives_nearly_the_same_draws(device, gpu_form):
    expected = everything.run(paths=2001).values("smooth")
    for form in device, gpu_form:
        found = everything.run(paths=2001, device=form, fast=True).values("smooth")
        np.testing.assert_allclose(found, expected, atol=1e-2)


@pytest.mark.parametrize(
    ("draw", "uniforms", "normals"),
    [
        (lambda: cx.exponential(), 1, 0),
        (lambda: cx.gamma([1, 2], size=(3, 2)), 6, 0),
        (lambda: cx.chisquare(3), 1, 0),
        (lambda: cx.chisquare(3, nonc=0.0), 2, 1),
        (lambda: cx.chisquare(0.5, nonc=2), 2, 1),
        (lambda: cx.student_t(3, 2), 2, 2),
        (lambda: cx.choice(4, p=[0.25] * 4), 1, 0),
    ],
)
def test_a_draw_takes_a_fixed_count_of_numbers(draw, uniforms, normals):
    def after(first):
        model = cx.model(lambda: (first(), [cx.uniform(), cx.normal()])[1])
        return model.run(paths=5, device="numpy").values("value")

    np.testing.assert_array_equal(
        after(draw), after(lambda: (cx.uniform(uniforms), cx.normal(normals)))
    )


def test_long_arrays_of_draws_and_draws_in_loops():
    @cx.model
    def sums(shape=0.05):
        total = 0.0
        for _ in cx.range(40):
            total += cx.gamma(shape)
        return [total, cx.gamma(shape, size=400).sum() / 10]

    run = sums.run(paths=4000, greeks=True, greeks_of="value[0]")
    looped, long = run.values("value").T
    assert_follows(looped, stats.gamma(2))
    assert_follows(long, stats.gamma(20, scale=0.1))
    assert run.greeks["value"].iloc[0] == pytest.approx(40, abs=4 * run.greeks["stderr"].iloc[0])


@pytest.mark.parametrize(
    ("function", "x", "slope"),
    [
        (lambda x: cx.exponential(x) ** 2, 1.5, 6),
        (lambda x: cx.gamma(x), 0.05, 1),
        (lambda x: np.log(cx.gamma(x)), 0.05, special.polygamma(1, 0.05)),
        (lambda x: cx.gamma(x, x) ** 2, 3.0, 4 * 27 + 3 * 9),
        (lambda x: cx.gamma(x), 5000.0, 1),
        (lambda x: np.exp(-cx.chisquare(x)), 0.5, -np.log(3) / 2 * 3**-0.25),
        (lambda x: cx.chisquare(x, nonc=2) ** 2, 3.0, 2 + 2 * 5),
        (lambda x: cx.chisquare(x, nonc=2) ** 2, 0.5, 2 + 2 * 2.5),
        (lambda x: cx.chisquare(3, nonc=x) ** 2, 2.0, 4 + 2 * 5),
        (lambda x: cx.chisquare(3, nonc=x) ** 2, 0.0, 4 + 2 * 3),
        (lambda x: cx.chisquare(1, nonc=x) ** 2, 2.0, 4 + 2 * 3),
        (lambda x: cx.chisquare(0.3, nonc=x) ** 2, 2.0, 4 + 2 * 2.3),
        (lambda x: max(cx.chisquare(0.3, nonc=by_path(x)), 4), 1.0, stats.ncx2.sf(4, 2.3, 1)),
        (lambda x: cx.chisquare(x + cx.uniform() ** 2, nonc=2), 0.5, 1),
        (lambda x: cx.student_t(x) ** 2, 12.0, -2 / 10**2),
        (lambda x: np.log(abs(cx.student_t(x))), 0.5, 1 - special.polygamma(1, 0.25) / 4),
    ],
)
def test_a_greek_equals_the_slope_of_a_known_mean(function, x, slope):
    value, error, method = cx.model(function)(x).run(paths=50_000, greeks=True).greeks.iloc[0]
    assert method == "adjoint" and error < 0.03 * abs(slope)
    assert value == pytest.approx(slope, abs=4 * error)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: cx.choice([1.0, 2.0], p=[x, 1 - x]),
        lambda x: cx.choice([1.0, 2.0], p=[by_path(x), 1 - x]),
    ],
)
def test_a_choice_has_a_greek_by_its_chances(function):
    value, error, _ = cx.model(function)(0.3).run(greeks=True, device="numpy").greeks.iloc[0]
    assert value == pytest.approx(-1, abs=4 * error) and error < 0.05


def test_a_choice_has_its_chances_and_a_greek_for_each_value(either):
    @cx.model
    def chosen(values=(1.0, 2.0, 3.0, 4.0)):
        p = [0.7, 0, 0.3, 0]
        return {
            "known": cx.choice(values, p=p),
            "by path": cx.choice(values, p=[by_path(each) for each in p]),
            "index": cx.choice(4) + 1,
            "row": cx.choice([[1, 0], [1, 1], [1, 2], [2, 2]], 2)[1].sum(),
        }

    run = chosen.run(paths=20_000, greeks=True)
    for name, chances in zip(
        run.summary.index, [[0.7, 0, 0.3, 0]] * 2 + [[0.25] * 4] * 2, strict=True
    ):
        shares = (run.values(name)[:, None] == [1, 2, 3, 4]).mean(axis=0)
        np.testing.assert_allclose(shares, chances, rtol=0.05)
    np.testing.assert_allclose(run.greeks.loc["known", "value"], [0.7, 0, 0.3, 0], rtol=0.05)


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: cx.exponential(-1), "scale must be finite and 0 or more"),
        (lambda: cx.gamma(-0.5), "shape must be finite and 0 or more"),
        (lambda: cx.gamma(np.nan), "shape must be finite"),
        (lambda: cx.gamma(1, np.inf), "scale must be finite"),
        (lambda: cx.gamma([1, 2], size=3), "do not fit its size"),
        (lambda: cx.gamma([1, 2], [1, 2, 3]), "do not fit"),
        (lambda: cx.gamma(1, size=-1), "a size must be a whole number"),
        (lambda: cx.chisquare(0), "df must be finite and above 0"),
        (lambda: cx.chisquare(2, nonc=-1), "nonc must be finite and 0 or more"),
        (lambda: cx.student_t(0), "df must be finite and above 0"),
        (lambda: cx.choice([]), "at least one value"),
        (lambda: cx.choice(2.5), "must be a whole number"),
        (lambda: cx.choice([1, 2], p=[1]), "a chance for each"),
        (lambda: cx.choice([1, 2], p=[0.5, 0.6]), "add up to 1"),
        (lambda: cx.choice([1, 2], p=[1.5, -0.5]), "0 or more"),
    ],
)
def test_a_bad_parameter_is_refused_at_its_line(draw, message):
    with pytest.raises(cx.Error, match=rf"line \d+ .*\): .*{message}"):
        cx.model(draw).run(paths=10)


def test_a_bad_parameter_on_one_path_gives_nan_there(either):
    @cx.model
    def draws(x=cx.pathwise([-1, np.nan, 0, 0.5])):
        zero_is_sound = cx.exponential(x), cx.gamma(x), cx.gamma(1, x), cx.chisquare(2, nonc=x)
        return [*zero_is_sound, cx.choice(2, p=[x, 1 - x]), cx.chisquare(x), cx.student_t(x)]

    with pytest.warns(cx.ModelWarning):
        values = draws.run().values("value")
    assert np.isnan(values).tolist() == [[True] * 7] * 2 + [[False] * 5 + [True] * 2, [False] * 7]
    assert not values[2, :3].any()
