"""ORE's own test cases, its prices, and the faults of its OpenCL context."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import clexplore as cx
from clexplore.examples import put
from clexplore.ore import Context, Settings
from clexplore.ore import OpCode as Op
from tests.helpers import builds, kernel_lines, price

DOUBLE = Settings(use_double_precision=True)
BOTH = pytest.mark.parametrize(("settings", "tolerance"), [(DOUBLE, 1e-10), (Settings(), 1e-4)])


def calculate(n, inputs, body, settings=DOUBLE, context=None, id=0, version=0):
    """`body` takes the context and the inputs' ids, and returns the outputs' ids."""
    context = context or Context()
    _, is_new = context.initiate_calculation(n, id, version, settings)
    ids = [context.create_input_variable(value) for value in inputs]
    for output in body(context, *ids) if is_new else ():
        context.declare_output_variable(output)
    return context.finalize_calculation()


def square_of_sum(context, x, y):
    total = context.apply_operation(Op.Add, [x, y])
    return [context.apply_operation(Op.Mult, [total, total])]


def polynomial_fit(y, x, order=4, kept=slice(None)):
    return np.polyval(np.polyfit(x[kept], y[kept], order), x)


def test_ores_prices(reference, either):
    for row in reference["ore_put"]["rows"]:
        model = put(dates=row["dates"], order=row["order"])
        run = model.run(paths=row["paths"], seed=row["seed"], rng="mt19937")
        assert price(run) == pytest.approx(row["price"], abs=1e-9)


def test_a_graph_that_ore_recorded(either):
    graph = json.loads((Path(__file__).parent / "graph.json").read_text())

    def body(context, *inputs):
        ids = dict(zip(map(int, graph["inputs"]), inputs, strict=True))
        ids |= zip(graph["variates"], context.create_input_variates(1, 3)[0], strict=True)
        for node, label, args in graph["operations"]:
            ids[node] = context.apply_operation(Op[label], [ids[each] for each in args])
        return [ids[graph["output"]]]

    context = Context()
    (values,) = calculate(graph["paths"], graph["inputs"].values(), body, context=context)
    assert values.mean() == pytest.approx(graph["price"], abs=1e-9)
    assert context.last_run.regressions["terms"].tolist() == [5, 5]
    np.testing.assert_array_equal(context.last_run.values(), values)


def test_environment(device):
    context = Context(device.full_name)
    assert context.supports_double_precision()
    assert context.device_info()["device_name"] == device.name
    assert context.device_info()["device_sizeof(double)"] == "8"


def test_a_simple_calculation_its_replay_and_the_debug_info():
    context = Context()
    assert (
        calculate(1024, [np.full(1024, 4), 3], square_of_sum, None, context)[0].tolist()
        == [49] * 1024
    )
    assert (
        calculate(1024, [np.full(1024, 5), 1], None, None, context, id=1)[0].tolist() == [36] * 1024
    )
    assert (builds(context.last_run), context.last_run.precision) == (0, "single")
    info = context.debug_info()
    assert info.number_of_operations == 2 * 2 * 1024
    assert info.nano_seconds_calculation > 0 and info.nano_seconds_data_copy > 0


def test_double_precision_is_exact_and_a_replay_can_change_the_precision():
    context, x = Context(), 1.29382757483823819
    calculate(8, [np.full(8, x), x], square_of_sum, Settings(), context)
    assert calculate(8, [np.full(8, x), x], None, DOUBLE, context, id=1)[0][0] == (x + x) * (x + x)


def test_a_large_calculation_folds():
    def body(context, x):
        value = x
        for _ in range(8192):
            total = context.apply_operation(Op.Add, [value, x])
            if value != x:
                context.free_variable(value)
            value = context.apply_operation(Op.Mult, [total, x])
            context.free_variable(total)
        return [value]

    context = Context()
    np.testing.assert_allclose(
        calculate(65536, [np.full(65536, 0.9)], body, None, context), 8.1, rtol=1e-5
    )
    np.testing.assert_allclose(
        calculate(65536, [np.full(65536, 0.5)], None, None, context, 1), 0.5, rtol=1e-5
    )
    assert len(kernel_lines(context.last_run)) < 50


@BOTH
def test_variates_are_quantlibs_stream_in_ores_order(settings, tolerance):
    def body(context):
        first, more = context.create_input_variates(3, 2), context.create_input_variates(1, 1)
        return [first[d][step] for step in range(2) for d in range(3)] + more[0]

    context, n = Context(), 51200
    found = calculate(n, [], body, settings, context)
    words = np.random.RandomState(42).randint(0, 2**32, 7 * n, dtype=np.uint32)
    np.testing.assert_allclose(
        np.ravel(found), stats.norm.ppf((words + 0.5) / 2**32), rtol=2e-9, atol=tolerance
    )
    assert (
        np.abs(np.mean(found, axis=1)).max() < 0.05
        and np.abs(np.var(found, axis=1) - 1).max() < 0.02
    )
    assert context.initiate_calculation(n, 1) == (1, False)
    np.testing.assert_array_equal(context.finalize_calculation(), found)
    other_seed = calculate(n, [], None, Settings(rng_seed=7), context, id=1)
    np.testing.assert_allclose(other_seed[0], cx.random.MT19937(7).normal(n), atol=1e-6)


def test_a_replay_takes_inputs_only():
    context = Context()
    assert calculate(42, [1.0], lambda context, x: [], context=context) == []
    context.initiate_calculation(42, 1)
    x = context.create_input_variable(1.0)
    for call in (
        lambda: context.create_input_variates(1, 1),
        lambda: context.apply_operation(Op.Exp, [x]),
        lambda: context.free_variable(x),
        lambda: context.declare_output_variable(x),
    ):
        with pytest.raises(cx.Error, match="not allowed in a replay"):
            call()
    assert context.finalize_calculation() == []


@BOTH
def test_conditional_expectations(settings, tolerance):
    def body(context, one, scalar):
        (y,), (x,), (z,) = context.create_input_variates(3, 1)

        def expect(*args):
            return context.apply_operation(Op.ConditionalExpectation, args)

        half = context.apply_operation(Op.IndicatorGt, [z, scalar])
        direct, spare = expect(y, one, x), context.apply_operation(Op.None_, [z])
        filtered = expect(y, context.apply_operation(Op.Mult, [half, scalar]), spare)
        context.free_variable(spare)
        used = context.apply_operation(Op.Add, [direct, z])
        return [
            y,
            x,
            z,
            direct,
            context.apply_operation(Op.None_, [direct]),
            filtered,
            used,
            expect(y, one, used),
            expect(y, half),
            expect(y, half, scalar, expect(x, one)),
            expect(scalar, one, x),
            expect(y, one, x, x),
            expect(y, one, x, z),
        ]

    y, x, z, *found = calculate(10_000, [1.0, -0.5], body, settings)
    fit, mean = polynomial_fit(y, x), np.full(10_000, y.mean())
    terms = np.stack([x**i * z**j for i in range(5) for j in range(5 - i)], axis=1)
    expected = [
        fit,
        fit,
        polynomial_fit(y, z, kept=z > -0.5),
        fit + z,
        polynomial_fit(y, fit + z),
        mean,
        mean,
        mean * 0 - 0.5,
        fit,
        terms @ np.linalg.lstsq(terms, y)[0],
    ]
    np.testing.assert_allclose(found, expected, atol=tolerance)


def test_the_order_drops_while_terms_outnumber_paths():
    def body(context, y, x, one):
        return [context.apply_operation(Op.ConditionalExpectation, [y, one, x])]

    context = Context()
    calculate(3, [[1, 5, 2], [1, 2, 4], 1], body, context=context)
    assert context.last_run.regressions["terms"].tolist() == [3]
    with pytest.raises(cx.Error, match="at least 2 paths"):
        calculate(1, [[1], [1], 1], body)
    with pytest.raises(cx.Error, match="regression_order"):
        calculate(3, [[1, 5, 2], [1, 2, 4], 1], body, Settings(regression_order=0))


def test_every_op_code(either):
    a = np.array([1, 1 + 1e-15, 1 + 1e-13, 1e-30, 2.5, 0.125, 7.75])
    b = np.array([1, 1, 1, 0, 0, 2, 1.0])
    expected = {
        Op.None_: a,
        Op.Add: a + b,
        Op.Subtract: a - b,
        Op.Negative: -a,
        Op.Mult: a * b,
        Op.Min: np.minimum(a, b),
        Op.Max: np.maximum(a, b),
        Op.Abs: a,
        Op.Exp: np.exp(a),
        Op.Sqrt: np.sqrt(a),
        Op.Log: np.log(a),
        Op.Pow: a**b,
        Op.NormalCdf: stats.norm.cdf(a),
        Op.NormalPdf: stats.norm.pdf(a),
        Op.Frac: a % 1,
        Op.IndicatorEq: [1, 1, 0, 1, 0, 0, 0],
        Op.IndicatorGt: [0, 0, 1, 0, 1, 0, 1],
        Op.IndicatorGeq: [1, 1, 1, 1, 1, 0, 1],
        Op.Round: [1, 1, 1, 0, 3, 0.13, 7.8],
    }
    unary = {
        Op.None_,
        Op.Negative,
        Op.Abs,
        Op.Exp,
        Op.Sqrt,
        Op.Log,
        Op.NormalCdf,
        Op.NormalPdf,
        Op.Frac,
    }

    def body(context, x, y, negative):
        apply = context.apply_operation
        more = [
            apply(Op.Div, [y, x]),
            apply(1, [x, y, x]),
            apply("Frac", [negative]),
            apply(Op.Round, [negative, y]),
        ]
        return [apply(code, [x] if code in unary else [x, y]) for code in expected] + more

    more = [b / a, a + b + a, -(a % 1), np.negative(expected[Op.Round])]
    np.testing.assert_allclose(
        calculate(7, [a, b, -a], body), [*expected.values(), *more], rtol=1e-13
    )


def test_single_precision_inputs_are_clamped():
    found = calculate(1, [[1e300], -1e300], lambda context, x, y: [x, y], Settings())
    assert np.ravel(found).tolist() == [np.finfo("f4").max, np.finfo("f4").min]


def test_versions_interleaving_and_disposal():
    def nested(context, x, one):
        fit = context.apply_operation(Op.ConditionalExpectation, [x, one, x])
        return [context.apply_operation(Op.ConditionalExpectation, [fit, one, x]), one]

    context, x = Context(), np.arange(9.0)
    calculate(9, [x, 1], nested, context=context)
    calculate(2, [1, 2], square_of_sum, context=context)
    np.testing.assert_allclose(
        calculate(9, [2 * x, 1], None, context=context, id=1)[0], 2 * x, atol=1e-12
    )
    assert calculate(2, [3, 4], None, context=context, id=2)[0].tolist() == [49, 49]
    assert np.ravel(
        calculate(1, [3, 3], square_of_sum, context=context, id=1, version=1)
    ).tolist() == [36]
    context.dispose_calculation(1)
    for call in (
        lambda: context.dispose_calculation(1),
        lambda: context.initiate_calculation(1, 1),
    ):
        with pytest.raises(cx.Error, match="no calculation 1"):
            call()
    assert context.initiate_calculation(1) == (3, True)


def test_each_mistake_is_a_clear_error_after_which_the_calculation_goes_on():
    def refused(message, call, *args):
        with pytest.raises(cx.Error, match=message):
            call(*args)

    context = Context()
    refused("initiate_calculation first", context.create_input_variable, 1)
    refused("initiate_calculation first", context.finalize_calculation)
    refused("n must be", context.initiate_calculation, 0)
    refused(
        "MersenneTwister",
        context.initiate_calculation,
        2,
        0,
        0,
        Settings(rng_sequence_type="Sobol"),
    )
    context.initiate_calculation(2)
    refused("n = 2", context.create_input_variable, [1, 2, 3])
    x, y = context.create_input_variable([1, 2]), context.create_input_variable(3)
    refused("takes 2 arguments, not 1", context.apply_operation, Op.Mult, [x])
    refused("no op code 21", context.apply_operation, 21, [x])
    refused("no variable 9", context.apply_operation, Op.Exp, [9])
    refused("no variable -1", context.declare_output_variable, -1)
    product = context.apply_operation(Op.Mult, [x, y])
    refused("before variates", context.create_input_variable, 1)
    refused("before operations", context.create_input_variates, 1, 1)
    context.free_variable(y)
    refused("was freed", context.apply_operation, Op.Exp, [y])
    context.declare_output_variable(product)
    assert context.finalize_calculation()[0].tolist() == [3, 6]
    refused("recorded with n = 2", context.initiate_calculation, 3, 1)
    context.initiate_calculation(2, 1)
    refused("it was a vector", context.create_input_variable, 5)
    context.create_input_variable([5, 6])
    refused("2 inputs, and this replay has 1", context.finalize_calculation)
    context.create_input_variable(2)
    refused("it had 2 inputs", context.create_input_variable, 2)
    assert context.finalize_calculation()[0].tolist() == [10, 12]


@pytest.mark.parametrize("op", [Op.Min, Op.Max])
@pytest.mark.parametrize("nan", [np.nan, np.full(3, np.nan)])
def test_min_and_max_pass_over_nan(op, nan, either):
    def both_orders(context, zero, nan):
        return [context.apply_operation(op, pair) for pair in ([zero, nan], [nan, zero])]

    assert not np.any(calculate(3, [0.0, nan], both_orders))
