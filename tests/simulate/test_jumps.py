"""Greeks through jumps, against closed forms and quadrature."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm

import clexplore as cx
from clexplore.examples import put
from tests.helpers import builds, price
from tests.simulate.discontinuous import PRODUCTS


def assert_right(greeks, expected, errors=4.0, share=0.0):
    allowed = errors * greeks["stderr"] + share * np.abs(expected) + 1e-7
    assert (np.abs(greeks["value"] - expected) <= allowed).all(), (greeks, expected)


@pytest.mark.parametrize("name", PRODUCTS)
def test_a_product_that_jumps_has_the_greeks_of_its_closed_form(name):
    model, _, method = product = PRODUCTS[name]
    greeks = model.run(200_000, greeks=True).greeks
    assert greeks["method"].iloc[0] == method
    assert_right(greeks, product.greeks())
    assert greeks["stderr"].iloc[0] < 0.12 * abs(product.greeks()[0])


def test_the_truth_lies_within_two_stated_errors_19_times_in_20():
    slow = "no_touch_on_a_long_array", "repeated_knot_of_a_long_table", "poisson_of_many"
    misses = []
    for name in PRODUCTS.keys() - slow:
        model, first = PRODUCTS[name].model, next(iter(PRODUCTS[name].model.parameters))
        for seed in range(10):
            value, error, _ = model.run(20_000, seed, device="numpy", greeks=first).greeks.iloc[0]
            misses.append(abs(value - PRODUCTS[name].greeks()[0]) / error)
    assert 0.92 < np.mean(np.less(misses, 2)) < 0.99
    assert max(misses) < 5


def barrier(spot=100.0, strike=100.0, level=90.0, rate=0.03, vol=0.2):
    s, alive = spot, True
    for _ in range(252):
        s = s * np.exp((rate - vol**2 / 2) / 252 + vol / 252**0.5 * cx.normal())
        alive = alive & (s > level)
    return np.exp(-rate) * alive * np.maximum(s - strike, 0)


def barrier_that_returns(spot=100.0, strike=100.0, level=90.0, rate=0.03, vol=0.2):
    s = spot
    for _ in cx.range(252):
        s *= np.exp((rate - vol**2 / 2) / 252 + vol / 252**0.5 * cx.normal())
        if s <= level:
            return 0.0
    return np.exp(-rate) * max(s - strike, 0)


def autocallable(spot=100.0, trigger=100.0, protection=70.0, rate=0.03, vol=0.25):
    s = spot
    for quarter in range(1, 9):
        s *= np.exp((rate - vol**2 / 2) / 4 + vol / 2 * cx.normal())
        if s >= trigger:
            return (100 + 2 * quarter) * np.exp(-rate * quarter / 4)
    return (s if s < protection else 100) * np.exp(-2 * rate)


@pytest.mark.parametrize(
    ("function", "mean", "delta_and_vega"),
    [
        (barrier, 7.96995, [0.74945, 16.817]),
        (barrier_that_returns, 7.96995, [0.74945, 16.817]),
        (autocallable, 96.8950, [0.38685, -35.918]),
    ],
)
def test_hard_products_against_quadrature(function, mean, delta_and_vega):
    run = cx.model(function).run(1_000_000, greeks=["spot", "vol"])
    assert price(run) == pytest.approx(mean, abs=0.05)
    assert_right(run.greeks, delta_and_vega)
    assert run.greeks["value"].tolist() == pytest.approx(delta_and_vega, rel=0.03)


def test_a_bermudan_puts_delta_is_that_of_finite_differences():
    delta = put.run(1_000_000, greeks=["spot"]).greeks["value"].iloc[0]
    assert delta == pytest.approx(-0.69586, abs=0.003)


@pytest.mark.parametrize("model", [cx.model(autocallable), put(dates=6), PRODUCTS["floor"].model])
def test_the_price_and_its_paths_are_never_smoothed(model):
    plain, with_greeks = model.run(5000), model.run(5000, greeks=True)
    name = plain.summary.index[0]
    np.testing.assert_allclose(with_greeks.values(name), plain.values(name), rtol=1e-12)
    np.testing.assert_allclose(with_greeks.summary["mean"], plain.summary["mean"], rtol=1e-12)


def test_each_output_and_parameter_has_its_own_method():
    @cx.model
    def two(k=0.4, size=3.0):
        x = cx.normal()
        return {"call": size * max(x - k, 0), "digital": 3 * (x > k), "steps": np.floor(size * x)}

    greeks = two.run(greeks=True).greeks
    methods = ["adjoint", "adjoint", "boundary", "adjoint", "adjoint", "bump"]
    assert greeks["method"].tolist() == methods
    call, digital = norm.pdf(0.4) - 0.4 * norm.sf(0.4), norm.sf(0.4)
    assert_right(greeks, [-3 * digital, call, -3 * norm.pdf(0.4), 0, 0, 0])


@pytest.mark.parametrize("name", ["digital", "square_of_a_count", "trigger_on_a_fit"])
def test_every_route_gives_the_same_greeks(name, device, gpu_form):
    model = PRODUCTS[name].model
    expected = model.run(20_000, greeks=True, device="numpy").greeks
    routes = [{"device": each} for each in (device, gpu_form, [device, gpu_form])]
    for route in [*routes, {"memory_limit": "300kB"}, {"precision": "single"}]:
        greeks = model.run(20_000, greeks=True, **route).greeks
        assert greeks["method"].equals(expected["method"])
        share = 0.02 if "precision" in route else 1e-6
        np.testing.assert_allclose(greeks.iloc[:, :2], expected.iloc[:, :2], rtol=share)


def test_new_values_and_path_counts_build_nothing():
    model = cx.model(autocallable)
    model.run(10_000, greeks=True)
    assert builds(model(spot=91.0, vol=0.4).run(30_000, seed=1, greeks=True)) == 0


def test_replicates_and_sweeps_have_the_jumps_too():
    model, *_ = product = PRODUCTS["digital"]
    assert_right(model.run(20_000, greeks=True, replicates=16).greeks, product.greeks())
    swept = model.sweep({"spot": [95.0, 110.0]}, greeks=["strike"], paths=400_000)
    d = np.log(np.array([95, 110]) / 105) / 0.2 - 0.1
    np.testing.assert_allclose(swept.filter(like="strike").iloc[:, 0], -norm.pdf(d) / 7, rtol=0.03)


def test_the_users_own_draws_are_a_sample_too():
    draws = np.sort(np.random.default_rng(1).standard_normal(100_000))
    model = cx.model(lambda z, k=0.5: z > k)(cx.pathwise(draws))
    assert_right(model.run(greeks=True).greeks, [-norm.pdf(0.5)])


def test_a_profile_of_triggers_in_forward_mode():
    @cx.model
    def called(level=0.5, amount=2.0):
        x, calls = 0.0, []
        for _ in range(16):
            x = x + cx.normal()
            calls.append(amount * (x > level))
        return {"calls": calls}

    spread = np.sqrt(np.arange(1, 17))
    expected = np.stack([-2 * norm.pdf(0.5 / spread) / spread, norm.sf(0.5 / spread)], axis=1)
    assert_right(called.run(greeks=True, greeks_of="calls").greeks, expected.ravel())


_FLAGS = st.recursive(
    st.builds("(x[{}] {} k + {})".format, st.integers(0, 2), st.sampled_from("<>"),
              st.integers(0, 1)),
    lambda flags: st.builds("(~{})".format, flags)
    | st.builds("({} {} {})".format, flags, st.sampled_from(["&", "|", "^", "!="]), flags),
    max_leaves=4,
)  # fmt: skip
_PAYOFFS = st.recursive(
    st.builds("(1.0 * {})".format, _FLAGS) | st.sampled_from(["k", "2.0"]),
    lambda values: st.builds("({} {} {})".format, values, st.sampled_from("+-*"), values)
    | st.builds("np.where({}, {}, {})".format, _FLAGS, values, values)
    | st.builds("np.{}({})".format, st.sampled_from(["cos", "square"]), values)
    | st.builds("np.maximum({}, {})".format, values, values),
    max_leaves=5,
)  # fmt: skip


@pytest.mark.filterwarnings("ignore::clexplore.ModelWarning")
@settings(max_examples=120)
@given(_PAYOFFS)
def test_any_function_of_flags_has_the_slope_of_its_exact_mean(text):
    """Each draw lies in one of three intervals, so the mean is a sum over 27 cases."""
    payoff = eval(f"lambda x, k: {text}")

    def mean(k):
        points, chances = k + np.array([-1, 0.5, 2]), np.diff(norm.cdf([-9, k, k + 1, 9]))
        cases = map(list, itertools.product(range(3), repeat=3))
        return sum(chances[case].prod() * payoff(points[case], k) for case in cases)

    model = cx.model(lambda k=-0.3: payoff(cx.normal(3), k))
    greeks = model.run(60_000, greeks=True, device="numpy").greeks
    assert_right(greeks, [(mean(-0.3 + 1e-6) - mean(-0.3 - 1e-6)) / 2e-6], errors=4.5, share=1e-4)


def test_an_exercise_rule_in_nested_branches_has_as_steady_a_delta():
    def nested(spot=36.0, dates=50):
        prices = spot * np.exp(np.cumsum(0.04 / dates + 0.2 / dates**0.5 * cx.normal(dates)))
        value = 0.0
        for s in prices[::-1]:
            hold = cx.expect(value, given=[s], where=s < 40)
            if s < 40:  # noqa: SIM102
                if 40 - s > hold:
                    value = 40 - s
            value *= np.exp(-0.06 / dates)
        return value

    delta = cx.model(nested).run(20_000, greeks=["spot"], device="numpy").greeks.iloc[0]
    assert delta["stderr"] < 0.03 and delta["value"] == pytest.approx(-0.69586, abs=0.05)
