"""Ties, edges, counts and bumps: each Greek is right, or a warning names it."""

import dataclasses
import warnings

import numpy as np
import pytest
from scipy.stats import norm

import clexplore as cx
from clexplore.examples import barrier, european, heston
from tests.simulate.test_jumps import assert_right


def greeks_of(function, paths=100_000, **settings):
    return cx.model(function).run(paths, **{"greeks": True} | settings).greeks


def walk(start):
    x = start
    for _ in cx.range(3):
        x = max(x, 0) * np.exp(0.1 * cx.normal() - 0.005)
    return x


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda a=0.0: 2 * np.maximum(a, 0) + a + 0 * cx.normal(), [2]),
        (lambda a=0.0: np.minimum(0, a) * cx.normal() ** 2, [0.5]),
        (lambda a=0.0: abs(a) + 3 * a + cx.normal(), [3]),
        (lambda a=1.0: np.clip(a, 0, 1) * cx.normal() ** 2, [0.5]),
        (lambda a=0.0: np.maximum(a * cx.normal(), 0), [0]),
        (lambda a=0.0: np.maximum(np.maximum(a, 0), 0) + cx.normal(), [0.5]),
        (lambda a=0.0: (a if a > 0 else 0) + cx.normal(), [0.5]),
        (lambda a=1.0, b=1.0, c=1.0: max(a, b, c) + cx.normal(), [0.5, 0.5, 0.5]),
        (lambda a=1.0, b=1.0: np.stack([a, b, 2 - b]).max() + cx.normal(), [0.5, 0]),
        (lambda k=1.0: np.maximum(np.minimum(cx.normal(), 1) - k, 0), [-norm.sf(1) / 2]),
        (lambda a=1.0: np.maximum(a * (x := cx.normal() ** 2), x), [0.5]),
        (lambda a=0.0: walk(a), [0.5]),
    ],
)
def test_a_tie_gives_the_mean_of_the_two_slopes(function, expected, either):
    assert_right(greeks_of(function), expected, share=1e-3)


@pytest.mark.parametrize("rho", [-1.0, 1.0])
def test_a_perfect_correlation_is_flagged_or_has_its_one_slope(rho):
    def product(rho=rho):
        x, y = cx.normal(2)
        return x * (rho * x + np.sqrt(1 - rho**2) * y)

    with pytest.warns(cx.ModelWarning, match="by rho is one-sided.*edge of its domain"):
        greeks = greeks_of(product)
    assert greeks["method"].iloc[0] == "one-sided bump"
    assert_right(greeks, [1])


@pytest.mark.parametrize("root", [np.sqrt, lambda v: v**0.5, lambda v: np.sqrt(max(v, 0))])
def test_a_variance_of_0_has_its_slope_inwards_even_at_a_tie(root):
    with pytest.warns(cx.ModelWarning, match="by variance is one-sided"):
        assert_right(greeks_of(lambda variance=0.0: (root(variance) * cx.normal()) ** 2), [1])


def test_heston_at_its_edges_names_them():
    with pytest.warns(cx.ModelWarning, match="by rho is one-sided"):
        heston(rho=-1.0, steps=8).run(5000, greeks=True)
    with pytest.warns(cx.ModelWarning, match="by v0 is one-sided"):
        heston(v0=0.0, steps=8).run(5000, greeks=True)


def test_a_side_that_the_model_refuses_is_left_alone():
    def floored(a=0.0):
        assert a >= 0
        return 3 * max(a, 0) + cx.normal()

    def floored_first(a=0.0):
        assert a >= 0
        return 3 * max(0, a) + cx.normal()

    # At the tie the adjoint follows the first argument, so only the second model needs the bump.
    assert greeks_of(floored)["value"].iloc[0] == pytest.approx(3)
    value, _, method = greeks_of(floored_first).iloc[0]
    assert (value, method) == (pytest.approx(3), "one-sided bump")


def test_a_mean_that_jumps_at_this_very_value_is_flagged():
    with pytest.warns(cx.ModelWarning, match="by spot.* does not exist"):
        greeks_of(lambda spot=90.0: (spot > 90) * cx.normal() ** 2)


def test_a_parameter_that_also_sets_a_count_is_flagged():
    def walk_to(expiry=1.0):
        return expiry * sum(cx.normal() for _ in range(round(expiry * 52))) ** 2

    with pytest.warns(cx.ModelWarning, match=r"by expiry is incomplete.*round\(expiry \* 52\)"):
        greeks_of(walk_to, 1000)


@pytest.mark.parametrize("precision", ["single", "double"])
@pytest.mark.parametrize("variance", [1.1e-4, 1e-9, 4e6])
def test_a_bump_suits_the_size_of_a_covariance(variance, precision):
    def spread(covariance=np.diag([variance, variance])):
        move = (np.linalg.cholesky(covariance) @ cx.normal(2))[0]
        return np.where(move > 0, move, 0.0)

    greeks = greeks_of(spread, greeks=["covariance[0, 0]"], precision=precision)
    assert_right(greeks, [norm.pdf(0) / (2 * variance**0.5)])


def gamma_of(model, **settings):
    return model.second_order_greeks(["spot"], paths=200_000, **settings)


@pytest.mark.parametrize(("vol", "days"), [(0.05, 1), (0.2, 1), (0.2, 365), (0.8, 3650)])
def test_gamma_near_expiry_and_far_from_it(vol, days):
    spread = vol * (days / 365) ** 0.5
    gamma = gamma_of(european(strike=100.0, rate=0.0, vol=vol, expiry=days / 365))
    expected = norm.pdf(spread / 2) / (100 * spread)
    assert_right(gamma, [expected])
    assert gamma["stderr"].iloc[0] < 0.05 * expected


def test_the_error_of_a_gamma_covers_the_bias_of_the_users_own_bump():
    gamma = gamma_of(european(strike=100.0, rate=0.0, vol=0.05, expiry=0.1), bump=0.02)
    spread = 0.05 * 0.1**0.5
    assert_right(gamma, [norm.pdf(spread / 2) / (100 * spread)], errors=2)


def down_and_out(spot, strike=100.0, level=90.0, rate=0.05, vol=0.2):
    def call(s):
        d = (np.log(s / strike) + rate) / vol + vol / 2
        return s * norm.cdf(d) - strike * np.exp(-rate) * norm.cdf(d - vol)

    return call(spot) - (level / spot) ** (2 * rate / vol**2 - 1) * call(level**2 / spot)


@pytest.mark.parametrize("spot", [90.01, 90.5, 93.0])
def test_gamma_near_a_barrier(spot):
    expected = np.dot([1, -2, 1], down_and_out(spot + np.array([-1e-3, 0, 1e-3]))) / 1e-6
    gamma = gamma_of(barrier(spot=spot))
    assert_right(gamma, [expected])
    assert gamma["stderr"].iloc[0] < abs(expected)


def test_the_gamma_of_a_digital():
    digital = cx.model(lambda spot=0.7: spot + cx.normal() > 0)
    assert_right(gamma_of(digital), [-0.7 * norm.pdf(0.7)])


@dataclasses.dataclass
class Trade:
    strike: float


def test_many_entries_that_each_need_a_bump_are_left_out_unless_named():
    def book(trades=[Trade(at / 100) for at in range(70)], scale=1.0):  # noqa: B006
        return scale * cx.normal() ** 2 + sum(float(trade.strike) for trade in trades)

    with pytest.warns(cx.ModelWarning, match=r"leaves out trades\[:\]\.strike"):
        assert greeks_of(book, 1000).index.unique("parameter").tolist() == ["scale"]
    with warnings.catch_warnings(action="error"):
        assert_right(greeks_of(book, 1000, greeks=["trades[3].strike"]), [1])
    with pytest.warns(cx.ModelWarning, match="leaves out"):
        trades = cx.model(book).parameters["trades"]
        run = cx.model(lambda trades: book(trades))(trades).run(1000, greeks=True)
    assert run.greeks.empty and "leaves out" in run._repr_html_()
