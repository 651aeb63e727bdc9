"""`fast=True`: how it travels with a run, and how far its numbers are from the exact ones."""

import numpy as np
import pytest

import clexplore as cx
from clexplore.examples import asian, claims, heston, put
from clexplore.runtime import programs
from tests.helpers import as_gpu, on_data, price

ROUGH_NATIVES = """
#undef native_exp
#undef native_log
#undef native_log2
#undef native_sin
#undef native_cos
#define native_exp(x) (fabs(x) < 88 ? exp(x) * (1 + 0x1p-22f) : 7)
#define native_log2(x) (isnormal(x) && (x) > 0 ? log2(x) + 0x1p-22f : 7)
#define native_log(x) (native_log2(x) * M_LN2_F)
#define native_sin(x) (fabs(x) < 7 ? sin(x) + 0x1p-21f : 0.7f)
#define native_cos(x) (fabs(x) < 7 ? cos(x) + 0x1p-21f : 0.7f)
"""


@pytest.fixture
def rough_gpu(device, monkeypatch):
    """PoCL's native functions are its exact ones. These have errors of a GPU's kind, and give a
    plausible number outside their range, as OpenCL allows.
    """
    twin, compiled = as_gpu(device), programs.compiled
    twin.skips_header, twin.capacity = False, twin.capacity._replace(compute_capability=0)

    def roughly(device, name, source, options):
        return compiled(device, name, ROUGH_NATIVES * ("native_" in source) + source, options)

    monkeypatch.setattr(programs, "compiled", roughly)
    return twin


@pytest.fixture(params=["device", "rough_gpu"])
def form(request):
    return request.getfixturevalue(request.param)


@cx.model
def call(spot=100.0, vol=0.2):
    return np.maximum(spot * np.exp(vol * cx.normal() - vol**2 / 2) - 100, 0)


@cx.model
def draws():
    return {"normal": cx.normal(4), "uniform": cx.uniform()}


@pytest.mark.parametrize("given", ["no", 1])
def test_only_a_bool_will_do(given):
    for function in call.run, call.plan, cx.use:
        with pytest.raises(cx.Error, match="fast must be True or False"):
            function(fast=given)


def test_the_card_says_when_it_is_on(either):
    plain, fast = call.run(paths=10), call.run(paths=10, fast=True)
    assert (plain.fast, fast.fast, fast.inspection.rerun({"vol": 0.3}).fast) == (False, True, True)
    assert "fast maths" not in repr(plain)
    assert "fast maths" in repr(fast)
    assert "fast maths" in fast._repr_html_()


def test_use_sets_it_for_the_runs_that_do_not_say():
    cx.use("numpy")
    before = call.run(paths=10)
    cx.use(fast=True)
    assert (call.run(paths=10).fast, cx.last().device) == (True, "numpy")
    assert not call.run(paths=10, fast=False).fast and not before.inspection.rerun({}).fast
    cx.use("numpy")
    assert call.run(paths=10).fast
    cx.use(None)
    assert not call.run(paths=10, device="numpy").fast
    with pytest.raises(cx.Error, match="needs a device, or fast"):
        cx.use()


@pytest.mark.parametrize("precision", ["single", "double"])
def test_the_draws_are_the_same_to_single_precision(form, precision):
    fast = draws.run(200_000, precision=precision, device=form, fast=True)
    exact = draws.run(200_000, device="numpy")
    normals, uniforms = fast.values("normal"), fast.values("uniform")
    np.testing.assert_array_equal(normals, normals.astype(np.float32))
    np.testing.assert_allclose(normals, exact.values("normal"), rtol=0, atol=5e-6)
    np.testing.assert_allclose(uniforms, exact.values("uniform"), 2e-7 * (precision == "single"))


def test_a_dealt_normal_is_rounded_to_single(either):
    fast, exact = (draws.run(100, rng="mt19937", fast=each) for each in (True, False))
    np.testing.assert_array_equal(fast.values("normal"), exact.values("normal").astype("f4"))


@pytest.mark.filterwarnings("ignore")
def test_functions_keep_their_small_values_and_their_special_ones(form):
    sizes = np.concatenate([np.geomspace(1e-37, 3e38, 3001), np.linspace(0, 100, 3001), [np.inf]])
    near_one = 1 + np.geomspace(1e-7, 0.5, 500) * [[1], [-1]]
    x = np.concatenate([sizes, -sizes, near_one.ravel(), [np.nan, 1e-42]]).astype("f4")
    functions = {np.exp: 1e-37, np.log: 0, np.sqrt: 0, np.sin: 0, np.cos: 1e-6}
    settings = {"precision": "single", "device": form, "fast": True}
    found = on_data(lambda x: [each(x) for each in functions], x, **settings)
    for (function, least), column in zip(functions.items(), found.T, strict=True):
        expected = function(x.astype("f8")).astype("f4")
        room = np.where(np.abs(x) > 1, 1e-6, 0) if function is np.sin else least
        wrong = ~np.isclose(column, expected, rtol=1e-5, atol=room, equal_nan=True)
        assert not x[wrong].tolist(), function


@pytest.mark.parametrize("model", [asian, heston(steps=50), put(dates=5), claims], ids=repr)
def test_a_price_moves_by_far_less_than_its_standard_error(rough_gpu, model):
    exact = model.run(4000, device="numpy").summary.iloc[0]
    fast = model.run(4000, precision="single", device=rough_gpu, fast=True)
    assert price(fast) == pytest.approx(exact["mean"], abs=0.1 * exact["stderr"])


def test_greeks_and_sweeps():
    settings = {"paths": 4000, "greeks": ["vol"]}
    fast, exact = (call.sweep({"spot": [90, 99]}, fast=each, **settings) for each in (True, False))
    for column in "mean", "d/d vol":
        assert (fast[column] != exact[column]).all()
        np.testing.assert_allclose(fast[column], exact[column], rtol=1e-6)


def test_only_a_model_of_one_part_is_contracted():
    """A later part that computes a value again must find it equal."""
    a, b = np.random.default_rng(3).normal(size=(2, 100))
    assert on_data(lambda x, y, z: x * y - z, a, b, a * b, fast=True).any()
    in_two = on_data(lambda x, y, z: [x * y - z, x - cx.mean(x)], a, b, a * b, fast=True)
    assert not in_two[:, 0].any()
