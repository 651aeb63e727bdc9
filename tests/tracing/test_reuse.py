"""A run never gives a stale result, and traces again only when it must."""

import functools
import math
import types
from unittest import mock

import numpy as np
import pytest
import scipy.io
from scipy.stats import norm

import clexplore as cx
from clexplore import examples
from clexplore.examples import asian
from clexplore.tracing.tracer import Tracer
from tests.helpers import builds, price

LEVEL = 1.0
WEIGHTS = np.ones(2)


def helper():
    return LEVEL


def result(model):
    return price(model.run(paths=1, device="numpy"))


PLAIN_PYTHON = [
    lambda x=2.0: math.sqrt(x),
    lambda x=2.0: int(x * 2.6),
    lambda x=2.0: 1 if x > 2.5 else -x,
    lambda x=2.0: max(x, 2.5) + round(x / 7, 2) + len(f"{x:.{int(x)}f}"),
    lambda x=2.0: np.linalg.cholesky(np.array([[x, 1], [1, x]]))[1, 1],
    lambda x=2.0: norm.cdf(x) + np.arctan(x) + cx.normal_cdf(x),
    lambda x=2.0: np.linspace(0, x, 5)[2] + np.full(3, x).sum() + np.interp(x, [0, 10], [0, x]),
    lambda x=2: sum([1.5] * x) + np.arange(x).sum() + np.zeros(x).size + [5, 6, 7, 8][x],
    lambda x=2: {2: 10, 3: 20}[x] + (x & 1) + x // 2 + np.ones(9)[np.arange(x)].sum(),
    lambda x=2.0: isinstance(x, int | float) + np.isscalar(x) * x,
]


@pytest.mark.parametrize("function", PLAIN_PYTHON)
def test_plain_python_works_on_parameters_for_every_value(function):
    model = cx.model(function)
    for x in (2, 3, 2):
        assert result(model(x)) == pytest.approx(function(x), rel=1e-14)


def test_plain_numpy_works_on_tables_for_every_value():
    def function(corr, rates):
        mask = rates > 0.015
        return (
            (np.linalg.cholesky(corr) @ np.cumsum(rates))[1] + rates[mask].sum() + np.median(rates)
        )

    model = cx.model(function)
    for rho, rates in ((0.5, [0.01, 0.02]), (-0.2, [0.03, 0.02])):
        arguments = np.array([[1, rho], [rho, 1]]), np.array(rates)
        assert result(model(*arguments)) == pytest.approx(function(*arguments), rel=1e-14)


def test_a_new_trace_of_the_same_structure_builds_nothing():
    model = cx.model(lambda dt=0.25: math.sqrt(dt) * cx.normal())
    first, second = model.run(paths=1000), model(dt=1).run(paths=1000)
    assert builds(second) == 0
    assert price(second) == pytest.approx(2 * price(first))


def test_changed_globals_closures_helpers_and_objects_are_seen(monkeypatch):
    captured, settings = {"a": [1.0]}, types.SimpleNamespace(scale=1.0)
    transparent = cx.model(lambda: helper() * WEIGHTS[1] * captured["a"][0])
    opaque = cx.model(lambda: settings.scale)
    assert (result(transparent), result(opaque)) == (1, 1)
    monkeypatch.setitem(globals(), "LEVEL", 2.0)
    assert result(transparent) == 2
    monkeypatch.setitem(globals(), "WEIGHTS", weights := np.ones(2))
    assert result(transparent) == 2
    weights[1] = 3
    assert result(transparent) == 6
    captured["a"][0] = 5.0
    assert result(transparent) == 30
    monkeypatch.setitem(globals(), "helper", lambda: 7.0)
    assert result(transparent) == 105
    settings.scale = 4.0
    assert result(opaque) == 4


@pytest.mark.parametrize("read", [lambda f: np.loadtxt(f), lambda f: float(open(f).read())])  # noqa: SIM115
def test_a_file_is_read_again(read, tmp_path):
    file = str(tmp_path / "level.txt")
    model = cx.model(lambda: read(file))
    for level in (1.5, 2.5):
        np.savetxt(file, [level])
        assert result(model) == level


def test_a_table_changed_in_place_is_seen_and_an_earlier_run_is_not_changed():
    table = np.array([1.0, 2.0])
    model = cx.model(lambda t=table: t[1] + 0 * cx.uniform())
    earlier = model.run(paths=3, device="numpy")
    table[1] = 5
    assert result(model) == 5
    assert earlier.values().tolist() == [2, 2, 2]


def test_other_parameters_are_passed_through():
    model = cx.model(
        lambda kind="call", flip=False, payoff=abs: payoff(-2) * (kind == "call") - flip
    )
    assert [
        result(each) for each in (model, model("put"), model(flip=True), model(payoff=np.square))
    ] == [2, 0, 1, 4]


def test_a_model_can_call_a_model():
    spread = cx.model(lambda: asian(strike=90, steps=3)["price"])
    assert result(spread) == result(asian(strike=90, steps=3))


def test_new_parameter_values_reuse_the_trace():
    model = cx.model(lambda vol=0.2, steps=3: helper() * np.exp(vol * cx.normal(steps)).sum())
    result(model)
    with mock.patch.object(Tracer, "_trace", autospec=True, side_effect=Tracer._trace) as trace:
        result(model(vol=0.3))
        assert trace.call_count == 0
        result(model(steps=4))
        assert trace.call_count == 1


def test_a_file_that_scipy_reads_is_read_at_every_run(tmp_path):
    file = str(tmp_path / "level.mat")
    model = cx.model(lambda: scipy.io.loadmat(file)["level"][0, 0])
    for level in (4.0, 5.0):
        scipy.io.savemat(file, {"level": level})
        assert result(model) == level


def test_a_wrapper_with_numpys_name_is_not_taken_for_numpy():
    shift = [0.0]
    shifted = functools.wraps(np.mean)(lambda x: np.mean(x) + shift[0])
    model = cx.model(lambda: shifted(np.ones(3)))
    assert result(model) == 1
    shift[0] = 2.0
    assert result(model) == 3


@pytest.mark.parametrize("name", ["asian", "put", "swap_cva", "book_by_row", "book_by_table"])
def test_an_examples_trace_is_reused(name):
    model = getattr(examples, name)
    tracer, arguments = Tracer(model.tracer.function), model._arguments()
    assert tracer(arguments) is tracer(arguments)
