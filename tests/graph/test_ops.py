"""Walks the op table, so that a new op is tested by being added."""

import itertools

import numpy as np
import pyopencl as cl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

import clexplore as cx
from clexplore.graph.ops import FLAG, OPS, REAL
from clexplore.tracing.values import apply
from tests.helpers import as_gpu, on_data

AWKWARD = [
    0,
    -0.0,
    1,
    -1,
    0.5,
    0.25,
    2,
    -2.5,
    3,
    7,
    0.1,
    0.999,
    1e-9,
    -30,
    95,
    np.inf,
    -np.inf,
    np.nan,
]
SCALAR_OPS = [
    op
    for op in OPS.values()
    if {*op.takes, op.gives} <= {REAL, FLAG} and op.name not in ("poisson", "binomial", "ranked")
]
TOLERANCE = {"double": 1e-13, "single": 2e-5}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("precision", ["double", "single"])
def test_every_op_has_numpys_meaning(precision):
    dtype = np.float64 if precision == "double" else np.float32
    grid = np.array(list(itertools.product(AWKWARD, AWKWARD, [4.0])))
    spread = np.random.default_rng(1).normal(size=(300, 3)) * [1, 3, 1]
    columns = np.concatenate([grid, spread]).astype(dtype).T

    def all_ops(*values):
        return [apply(op.name, *values[: len(op.takes)]) for op in SCALAR_OPS]

    found = on_data(all_ops, *columns, precision=precision)
    for op, column in zip(SCALAR_OPS, found.T, strict=True):
        operands = [
            x != 0 if kind == FLAG else x for kind, x in zip(op.takes, columns, strict=False)
        ]
        expected = np.asarray(op.numpy(*operands), dtype=dtype)
        # Near their roots these two are differences of much larger terms.
        least = TOLERANCE[precision] if op.name in ("gammaln", "digamma") else 1e-37
        # These solve an equation, and the twin of the slope takes differences.
        most = max(TOLERANCE[precision], 1e-9 if "incomplete_gamma" in (op.library or "") else 0)
        np.testing.assert_allclose(column, expected, rtol=most, atol=least, err_msg=op.name)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("precision", "dtype", "end"), [("double", "f8", 760), ("single", "f4", 110)]
)
def test_exp_is_within_two_units_in_the_last_place(precision, dtype, end):
    x = np.concatenate([np.linspace(-end, end, 40_001), np.linspace(-1, 1, 40_001)]).astype(dtype)
    exact = np.exp(x.astype(np.longdouble)).astype(dtype)
    np.testing.assert_array_max_ulp(on_data(np.exp, x, precision=precision), exact, maxulp=2)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("precision", "dtype"), [("double", "f8"), ("single", "f4")])
def test_log_is_within_two_units_in_the_last_place_whatever_its_neighbours(precision, dtype):
    powers = np.linspace(
        *np.log2([np.finfo(dtype).smallest_subnormal, np.finfo(dtype).max]), 20_000
    )
    x = np.concatenate([2 ** powers[:-1], np.linspace(0.5, 2, 60_001)]).astype(dtype)
    alone = on_data(np.log, x, precision=precision)
    np.testing.assert_array_max_ulp(alone, np.log(x.astype(np.longdouble)).astype(dtype), maxulp=2)
    among_negatives = on_data(np.log, np.stack([x, -x], 1).ravel(), precision=precision)
    np.testing.assert_array_equal(among_negatives[::2], alone)
    assert np.isnan(among_negatives[1::2]).all()


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=10)
@given(arrays("f4", (2, 64), elements=st.floats(width=32), fill=st.nothing()))
def test_single_division_and_roots_equal_numpys(device, gpu_form, columns):
    def function(x, y):
        return [x / y, x / 3, np.sqrt(x), x**0.5]

    for form in device, gpu_form:
        found = on_data(function, *columns, precision="single", device=form)
        np.testing.assert_array_equal(found.T, function(*columns))


@pytest.mark.parametrize(
    ("offered", "fast", "asked"), [(True, False, True), (True, True, False), (False, False, False)]
)
def test_correct_rounding_is_asked_for_only_where_it_is_offered(
    device, monkeypatch, offered, fast, asked
):
    config = cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT * offered
    monkeypatch.setattr(cl.Device, "single_fp_config", config)
    twin = as_gpu(device)
    on_data(np.sqrt, np.ones(3), precision="single", device=twin, fast=fast)
    query = device.handle, cl.program_build_info.OPTIONS
    options = " ".join(each.handle.get_build_info(*query) for each in twin.programs.values())
    assert ("-cl-fp32-correctly-rounded-divide-sqrt" in options) == asked


def test_a_small_angle_is_not_harmed_by_a_huge_one_beside_it():
    x = np.stack([np.geomspace(1e-9, 1e3, 200), np.full(200, 1e7)], 1).ravel().astype("f4")
    functions = np.sin, np.cos, np.tan
    found = on_data(lambda x: [each(x) for each in functions], x, precision="single")
    np.testing.assert_allclose(found.T, [each(x.astype("f8")) for each in functions], rtol=1e-6)


def test_normal_ppf_in_the_tails():
    p = np.concatenate([10.0 ** -np.arange(1, 300), 1 - 10.0 ** -np.arange(1, 16), [0.5 + 1e-12]])
    np.testing.assert_allclose(on_data(cx.normal_ppf, p), stats.norm.ppf(p), rtol=1e-13)


def test_poisson_inverts_its_distribution_function():
    rates = np.repeat([0, 0.01, 1, 20, 79.5, 80.5, 500, 1e5], 2000)
    uniforms = np.random.default_rng(2).random(len(rates))
    found = on_data(lambda u, rate: apply("poisson", u, rate), uniforms, rates)
    np.testing.assert_array_equal(found, stats.poisson.ppf(uniforms, rates))


def test_operations_round_one_by_one():
    a, b = np.random.default_rng(3).normal(size=(2, 1000))
    np.testing.assert_array_equal(on_data(lambda x, y, z: x * y - z, a, b, a * b), 0)


@pytest.mark.parametrize("precision", ["single", "double"])
def test_exp_of_a_small_number_does_not_depend_on_its_neighbours(precision):
    small = np.linspace(-0.339, 0.339, 512)
    alone = on_data(np.exp, small, precision=precision)
    among_large = on_data(np.exp, np.stack([small, small + 50], 1).ravel(), precision=precision)
    np.testing.assert_array_equal(among_large[::2], alone)
    exact = np.exp(small.astype(alone.dtype).astype(np.longdouble)).astype(alone.dtype)
    np.testing.assert_array_max_ulp(alone, exact, maxulp=2)


@pytest.mark.parametrize("has_double", [True, False])
def test_binomial_inverts_its_distribution_function(has_double, device, device_without_double):
    random = np.random.default_rng(2)
    trials = np.append(
        np.floor(10 ** random.uniform(-0.5, 6.5 if has_double else 3, 4000)), [5, 5, 0]
    )
    chances = np.append(random.uniform(size=4000) ** random.choice([1, 8], 4000), [0, 1, 0.5])
    columns = random.uniform(size=len(trials)), trials, chances
    place = device if has_double else device_without_double
    found = on_data(lambda *values: apply("binomial", *values), *columns, device=place)
    apart = np.abs(found - stats.binom.ppf(*columns))
    assert apart.max() <= 1 - has_double and apart.mean() < 0.002


def test_a_binomial_draw_has_its_mean_and_is_nan_for_impossible_arguments():
    summary = cx.model(lambda: cx.binomial([10, 500], 0.3)).run().summary
    assert (abs(summary["mean"] - [3, 150]) < 4 * summary["stderr"]).all()
    with pytest.warns(cx.ModelWarning, match="`binomial`"):
        assert np.isnan(
            on_data(cx.binomial, np.array([-1, 2.5, 3]), np.array([0.5, 0.5, 1.5]))
        ).all()
    with pytest.raises(cx.Error, match="a chance must be from 0 to 1"):
        cx.model(lambda: cx.binomial(3, 2)).run()


@pytest.mark.parametrize(("precision", "most"), [("double", 22), ("single", 10)])
def test_whole_powers_and_their_logarithms_are_exact(precision, most, device, gpu_form):
    k = np.arange(-most, most + 1.0)
    columns = k, np.array([float(f"1e{each:.0f}") for each in k]), 2**k

    def function(k, ten, two):
        return [np.log10(ten), np.log2(two), np.exp2(k) / two + k - 1, apply("exponent", two) - 1]

    for form in device, gpu_form:
        found = on_data(function, *columns, precision=precision, device=form)
        np.testing.assert_array_equal(found.T, [k] * 4)
