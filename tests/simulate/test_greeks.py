import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm

import clexplore as cx
from clexplore.examples import asian, european, heston, max_call, put, swap_cva
from clexplore.graph.ops import OPS, REAL
from clexplore.tracing.values import apply
from tests.helpers import builds, kernel_lines, price, slopes_on_paths


def assert_matches_bumps(model, tolerance, **options):
    frame = model.check_greeks(**options)
    assert (frame["method"] == "adjoint").all()
    assert frame["difference"].abs().max() <= tolerance * frame["bump"].abs().max(), frame
    return frame


@pytest.mark.parametrize("precision", ["double", "single"])
def test_black_scholes(precision):
    d1, d2, discounted = 0.35, 0.15, 100 * np.exp(-0.05)
    exact = {
        "spot": norm.cdf(d1),
        "strike": -discounted / 100 * norm.cdf(d2),
        "rate": discounted * norm.cdf(d2),
        "vol": 100 * norm.pdf(d1),
        "expiry": 10 * norm.pdf(d1) + 0.05 * discounted * norm.cdf(d2),
    }
    greeks = european.run(paths=1e6, greeks=True, precision=precision).greeks.loc["price"]
    assert list(greeks.index) == list(exact)
    assert ((greeks["value"] - pd.Series(exact)).abs() < 4 * greeks["stderr"]).all()
    assert greeks.loc["spot", "stderr"] == pytest.approx(0.576e-3, rel=0.4)


def test_gamma_and_vanna():
    frame = european.second_order_greeks(["spot", "vol"], paths=1e6).loc["price"]
    gamma, vanna = norm.pdf(0.35) / 20, -norm.pdf(0.35) * 0.15 / 0.2
    for pair, exact in (
        (("spot", "spot"), gamma),
        (("spot", "vol"), vanna),
        (("vol", "spot"), vanna),
    ):
        assert frame.loc[pair, "value"] == pytest.approx(exact, abs=4 * frame.loc[pair, "stderr"])


def test_the_puts_deltas(reference):
    for row in reference["put"]["rows"]:
        greeks = put(spot=row["spot"], vol=row["vol"]).run(paths=200_000, greeks=["spot"]).greeks
        assert greeks["value"].iloc[0] == pytest.approx(row["delta"], abs=0.008)


def test_heston_with_its_variance_often_floored():
    assert_matches_bumps(heston(steps=50), 1e-3, paths=20_000, bump=1e-6)
    assert np.isfinite(
        heston(steps=50, sigma=1.0).run(paths=20_000, greeks=True).greeks["value"]
    ).all()


def test_max_call_against_bumps():
    frame = max_call.check_greeks(["spot", "vol", "strike"], paths=400_000, bump=0.02)
    noise = 4 * np.hypot(frame["stderr"], frame["bump_stderr"]) + 0.02 * frame["bump"].abs()
    assert (frame["difference"].abs() < noise).all(), frame


def test_swap_cva_equals_bump_and_refit(either):
    frame = assert_matches_bumps(swap_cva, 1e-4, paths=20_003)
    assert ("cva", "zero_rates[3]") in frame.index and len(frame) == 16


def test_many_outputs_share_one_plan():
    one, all_of_them = (
        swap_cva.run(paths=5000, greeks=["vol"], greeks_of=of) for of in ("cva", ["cva", "epe"])
    )
    assert len(kernel_lines(all_of_them)) < 1.3 * len(kernel_lines(one))
    assert all_of_them.memory < 1.3 * one.memory
    assert_matches_bumps(swap_cva, 1e-4, greeks=["vol"], greeks_of="epe", paths=5000)


def test_every_op_has_its_adjoint_on_paths_and_on_the_host(either):
    smooth = [op for op in OPS.values() if op.partials and set(op.takes) == {REAL}]
    # These hold a draw or the width of a band fixed, or have another's slope. The tests of draws,
    # jumps and quantiles check them.
    unlike_bumps = "gamma_ppf", "log_gamma_ppf", "non_central", "ramp", "sloped_as"
    smooth = [op for op in smooth if op.name not in unlike_bumps]
    assert {
        op.name for op in OPS.values() if op.gives == REAL and not op.partials and not op.jumps
    } == {
        "indicator",
        "take",
        "piece",
        "scatter",
        "from_integer",
        "load",
        "gather",
        "digamma",
        "held",
        "ranked",
        "reweighted",
        "log_gamma_slope",
        "non_central_slope",
    }

    def function(x=np.linspace(0.21, 0.39, len(smooth)), y=np.resize([0.17, 0.73], len(smooth))):
        u, total = cx.uniform() * 0.01, 0
        for op, *operands in zip(smooth, x, y, strict=True):
            operands.append(operands[0] * operands[1])
            for shift in (u, 0) if op.name != "broadcast" else (u,):
                shift = shift + (op.name == "arccosh")
                total = total + apply(
                    op.name, *[each + shift for each in operands[: len(op.takes)]]
                )
        return total

    model = cx.model(function)
    bumps = model.check_greeks(paths=40, bump=1e-5)["bump"]
    np.testing.assert_allclose(slopes_on_paths(model, paths=40), bumps, rtol=1e-6, atol=1e-7)


def test_tables_sorting_and_interpolation(either):
    @cx.model
    def model(
        grid=(-1.0, 0.1, 1.5),
        heights=pd.Series({"a": 1.0, "b": 3.0, "c": 2.0}),
        scale=(1.0, 2.0, 0.5),
    ):
        z = np.sort(scale * cx.normal(3))
        level = np.interp(z[1], grid, heights) + np.interp(scale[2], grid, heights)
        return level * z[2] + cx.take(scale, -1 - np.floor(3 * cx.uniform())) ** 2

    assert ("value", "heights[b]") in assert_matches_bumps(model, 1e-6, paths=3001, bump=1e-6).index


SMOOTH = {
    "mix": lambda a, b, p: p * a + np.tanh(b),
    "diffuse": lambda a, b, p: a * np.exp(0.1 * p * cx.normal()),
    "ratio": lambda a, b, p: a / (p + b * b),
    "mean": lambda a, b, p: a - p * cx.mean(a * np.sin(b)),
    "fit": lambda a, b, p: np.tanh(cx.expect(a * b, [b + p * cx.normal()], order=2)),
    "filtered": lambda a, b, p: np.tanh(
        cx.expect(a, [b + cx.normal(), p * cx.normal()], cx.uniform() > 0.4, order=2)
    ),
    "listed": lambda a, b, p: cx.expect(
        a, basis=[p, np.sin(b + cx.normal())], where=cx.normal() > 0
    ),
}
STEP = st.tuples(st.sampled_from(sorted(SMOOTH)), *[st.integers(0, 2)] * 3)


@settings(max_examples=8)
@given(st.lists(STEP, min_size=3, max_size=6), st.sampled_from([211, 1009]))
def test_adjoints_equal_finite_differences_on_random_smooth_graphs(steps, paths):
    def function(p=(0.7, 1.1, 0.4)):
        values = list(p * cx.normal(3))
        for name, a, b, which in steps:
            values[a] = SMOOTH[name](values[a], values[b], p[which])
        return values[0] * values[1] + np.cos(values[2])

    model = cx.model(function)
    frame = assert_matches_bumps(model, 1e-6, paths=paths, device="numpy", bump=1e-5)
    np.testing.assert_allclose(
        model.run(paths=paths, greeks=True).greeks["value"], frame["adjoint"], atol=1e-10
    )


def test_a_device_without_double_has_greeks_too(device_without_double):
    found, expected = (
        swap_cva.run(paths=5000, greeks=["vol"], device=where).greeks
        for where in (device_without_double, "numpy")
    )
    assert found["value"].iloc[0] == pytest.approx(expected["value"].iloc[0], rel=1e-3)


def test_nan_in_a_dropped_branch_or_outside_a_filter_reaches_no_greek(either):
    @cx.model
    def model(a=2.0):
        z = cx.normal()
        fit = cx.expect(np.sqrt(a * z), [np.log(a * z)], where=z > 0, order=1)
        return np.where(z > 0, np.log(a * z) + fit, 0)

    assert_matches_bumps(model, 1e-6, paths=999, bump=1e-5)


@pytest.mark.parametrize(
    "payoff",
    [
        lambda s, k: np.where(s > k, s - k, 0),
        lambda s, k: np.where(s > k, s, k),
        lambda s, k: cx.step(s - k, 0.1),
        lambda s, k: k * (s > 1),
    ],
)
def test_a_comparison_that_moves_no_jump_leaves_the_adjoint_exact(payoff):
    model = cx.model(lambda k=1.0: payoff(np.exp(cx.normal()), k))
    assert_matches_bumps(model, 1e-6, paths=99, device="numpy", bump=1e-6)


def test_a_parameter_that_leaves_the_op_table_is_bumped(either):
    @cx.model
    def model(dt=0.25, scale=2.0, corr=((1.0, 0.5), (0.5, 1.0)), expiry=1.0):
        z = np.linalg.cholesky(corr) @ cx.normal(2)
        unused = cx.normal(int(expiry * 4)).sum()
        return (
            scale * math.sqrt(float(dt)) * dt + z[0] * z[1] + math.exp(float(expiry)) + 0 * unused
        )

    with pytest.warns(cx.ModelWarning, match="by expiry is incomplete"):
        greeks = model.run(paths=100_000, greeks=True).greeks.loc["value"]
    assert greeks["method"].tolist() == ["bump", "adjoint", *["bump"] * 4, "one-sided bump"]
    np.testing.assert_allclose(
        greeks["value"][["dt", "scale", "expiry"]], [1.5, 0.125, math.e], rtol=1e-4
    )
    assert greeks.loc["corr[1, 0]", "value"] == pytest.approx(
        1, abs=4 * greeks.loc["corr[1, 0]", "stderr"]
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"greeks": ["spto"]}, "Did you mean 'spot'"),
        ({"greeks": ["dates"]}, "count"),
        ({"greeks": 3}, "in a list"),
        ({"greeks": True, "greeks_of": "prise"}, "Did you mean 'price'"),
        ({"greeks_of": "price"}, "needs greeks"),
        ({"replicates": 0}, "replicates must be"),
    ],
)
def test_bad_requests_are_named(options, message):
    with pytest.raises(cx.Error, match=message):
        put.run(**options)


def test_source_and_memory_stay_flat_and_new_values_build_nothing():
    short, long = (
        asian(steps=steps).run(paths=1, greeks=True, device="numpy") for steps in (25, 2520)
    )
    assert len(kernel_lines(long)) <= 1.2 * len(kernel_lines(short))
    assert asian.run(paths=1e6, greeks=True).memory < 1e9
    again = asian(spot=90).run(paths=100, greeks=True)
    assert builds(again) == 0 and again.parts["adjoint"].all()
    assert price(again) == pytest.approx(price(asian(spot=90).run(paths=100)), rel=1e-14)
    assert np.isfinite(again.inspect(again.ssa.index[-1])).all()
