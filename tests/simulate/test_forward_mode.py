"""Forward mode, judged by closed forms, by finite differences and by reverse mode."""

import dataclasses
import threading
from collections import OrderedDict
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, note, settings
from hypothesis import strategies as st
from scipy.stats import norm

import clexplore as cx
from clexplore.examples import swap_cva
from clexplore.examples.books import book_by_row, book_by_table, book_by_trade, periods_of, swaps
from clexplore.graph import modes
from clexplore.graph.kinds import KINDS
from clexplore.graph.ops import OPS, REAL
from clexplore.runtime import history
from clexplore.simulate import pathwise
from clexplore.tracing.values import apply
from tests.control.judge import in_python, module_of, normals
from tests.control.programs import programs
from tests.executor.places import local_client, mixed

SWAP = swap_cva(zero_rates=np.linspace(0.02, 0.04, 16), accrual=0.5)
FIVE = ["fixed_rate", "reversion", "vol", "accrual", "zero_rates[7]"]


def plain_run(model, **options):
    """The simulation of a price, with its quantiles found."""
    return model.run(**options)._simulation


def positions(plain, names=None):
    labels = plain.graph.parameters
    return (
        [at for name in names for at in labels.positions(name)] if names else [*range(len(labels))]
    )


def outputs(plain):
    return tuple(value for _, value in plain.graph.outputs)


def slopes(plain, names=None, values=None):
    with history.recording() as timeline:
        return pathwise.slopes(plain, values or outputs(plain), positions(plain, names), timeline)


def runs(model, names=None):
    plain = plain_run(model, paths=2, device="numpy")
    return len(list(pathwise.differentiating(plain, outputs(plain), positions(plain, names))))


def forward(plain, names=None, values=None, directions=8):
    def groups(graph, _, parameters):
        return modes.grouped(graph, sorted(parameters), directions)

    with mock.patch.object(pathwise, "forward_groups", groups):
        return slopes(plain, names, values).sections


def reverse(plain, names=None, values=None):
    with mock.patch.object(pathwise, "forward_groups", return_value=None):
        return slopes(plain, names, values).sections


def bumped(plain, names=None, step=1e-6):
    """Central differences on the same draws, with every fit made again."""

    def means(at, by):
        numbers = plain.inputs.numbers.copy()
        numbers[at] += by
        with history.recording() as timeline:
            moved = replace(plain, inputs=plain.inputs._replace(numbers=numbers))
            return moved.run(timeline).statistics.mean

    columns = [means(at, step) - means(at, -step) for at in positions(plain, names)]
    return np.transpose(columns) / (2 * step)


def assert_close(found, expected, tolerance):
    assert np.isfinite(expected).all()
    np.testing.assert_allclose(
        found, expected, rtol=0, atol=tolerance * max(abs(expected).max(), 1e-3)
    )


def assert_right(plain, names=None, tolerance=1e-6, **options):
    found = forward(plain, names, **options)
    assert_close(found.estimate()[0], bumped(plain, names), tolerance)
    assert_close(found.means, reverse(plain, names).means, 1e-9)


@pytest.mark.parametrize("precision", ["double", "single"])
def test_a_ladder_of_calls_has_black_and_scholes_greeks(precision):
    strikes = np.linspace(80, 120, 20)

    @cx.model
    def ladder(spot=100.0, vol=0.2):
        s = spot * np.exp(vol * cx.normal() - vol**2 / 2)
        return [max(s - strike, 0) for strike in strikes]

    assert runs(ladder) == 1
    value, error = slopes(plain_run(ladder, paths=200_000, precision=precision)).sections.estimate()
    d1 = np.log(100 / strikes) / 0.2 + 0.1
    assert (abs(value - np.transpose([norm.cdf(d1), 100 * norm.pdf(d1)])) < 4 * error).all()


def test_the_error_of_a_fitted_output_has_the_noise_of_its_fit(either):
    @cx.model
    def model(a=1.0):
        return [cx.mean(a * cx.normal()), cx.expect(a * cx.normal(), [cx.normal()])]

    _, error = forward(plain_run(model, paths=10_000)).estimate()
    np.testing.assert_allclose(error, 0.01, rtol=0.4)


def test_exposures_equal_bump_and_refit(either):
    assert_right(plain_run(SWAP, paths=1001), FIVE, 1e-4)


@pytest.mark.parametrize(
    "book",
    [
        book_by_row(trades=swaps(3), dates=5),
        book_by_table(periods=periods_of(swaps(12)), dates=5),
        book_by_trade(trades=swaps(2), dates=5),
    ],
    ids=["row", "table", "trade"],
)
def test_books_in_several_groups(book):
    assert_right(plain_run(book, paths=301), ["vol", "zero_rates"], 1e-4, directions=4)


def test_every_op_has_its_tangent_on_paths_by_round_and_on_the_host():
    # These hold a draw or the width of a band fixed, or have another's slope.
    unlike_bumps = "gamma_ppf", "log_gamma_ppf", "non_central", "ramp", "sloped_as"
    smooth = [op for op in OPS.values() if op.partials and set(op.takes) == {REAL}]
    smooth = [op for op in smooth if op.name not in (*unlike_bumps, "broadcast")]

    @cx.model
    def model(x=0.31, y=0.73):
        u, found = cx.uniform() * 0.01, []
        for op in smooth:
            args = [each + (op.name == "arccosh") for each in (x, y, x * y)[: len(op.takes)]]
            total = apply(op.name, *args) + apply(op.name, *[each + u for each in args])
            for k in cx.range(2):
                total += u * apply(op.name, *[each + k / 100 for each in args])
            found.append(total)
        return found

    assert_right(plain_run(model, paths=9, device="numpy"), tolerance=1e-8)


def test_a_kind_with_a_rule_for_one_mode_has_one_for_the_other():
    """Only one that depends on other paths may do without."""
    lopsided = {kind.name for kind in KINDS.values() if bool(kind.adjoint) != bool(kind.tangent)}
    assert lopsided == {"fitted", "reweighted"}
    assert all(bool(kind.pull_back) == bool(kind.push_forward) for kind in KINDS.values())


def test_long_tables_on_the_host(either):
    @cx.model
    def model(table=np.linspace(0.99, 1.02, 200) + np.sin(np.arange(200)) / 99, scale=0.5):
        z, scaled = cx.normal(), scale * table
        folds = np.cumsum(scaled), np.cumprod(table), np.maximum.accumulate(scaled)
        whole = scaled.sum(), table.prod(), scaled.max(), scaled.reshape(2, -1).min(axis=0).sum()
        return [*(np.sin(each * z).mean() for each in folds), *(z * each for each in whole)]

    plain = plain_run(model, paths=9)
    assert any(node.op == "along" for node in plain.graph.nodes)
    assert_right(plain, ["scale", "table[0]", "table[77]", "table[196]"], directions=3)


def test_a_slope_that_is_not_finite_reaches_nothing_that_ignores_it(either):
    @cx.model
    def model(a=2.0, left=0.0):
        z = cx.normal()
        fit = cx.expect(np.sqrt(a * z), [np.log(a * z)], where=z > 0, order=1)
        at_expiry = a * apply("normal_cdf", a * z / (a * np.sqrt(left)))
        return [np.where(z > 0, np.log(a * z) + fit, 0), at_expiry, np.cbrt(max(a * z, 0))]

    assert_right(plain_run(model, paths=999), ["a"])


def test_quantiles_and_gamma_draws_have_the_slopes_of_reverse_mode():
    @cx.model
    def model(a=1.5, level=0.9):
        x = cx.gamma(a) + a * cx.normal()
        return [cx.quantile(x, level), cx.std(x), max(x - cx.quantile(x, 0.5), 0)]

    plain = plain_run(model, paths=2001, device="numpy")
    assert_close(forward(plain).means, reverse(plain).means, 1e-10)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("programs")


def check_program(folder, text, **options):
    """Against the same function on plain floats."""
    note(text)
    function, z = module_of(folder, text).model, normals(9, 4)
    p, q = function.__defaults__

    def moved(by):
        return in_python(function, z, p=p + by[0], q=q + by[1:]).mean(axis=0)

    expected = np.transpose([moved(by) - moved(-by) for by in 1e-6 * np.eye(5)]) / 2e-6
    plain = plain_run(cx.model(function)(cx.pathwise(z)), **options)
    found = forward(plain, directions=3).estimate()[0]
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5)


@settings(max_examples=60)
@given(programs(with_while=True))
def test_the_interpreter_gives_pythons_slopes(folder, text):
    check_program(folder, text, device="numpy")


@settings(max_examples=8)
@given(programs(with_while=True))
def test_a_device_gives_pythons_slopes(folder, text):
    check_program(folder, text)


def branch(a, b, p):
    if cx.normal() > 0:
        for k in cx.range(2):
            a = np.sin(a * p[k]) + np.exp(-b * b)
    return a


def loop(a, b, p):
    for k in cx.range(3):
        a = np.tanh(a + p[k] * b * cx.normal())
    return a


def array(a, b, p):
    held = cx.zeros(3)
    for k in cx.range(3):
        held[k] = np.cos(a * k + p[k])
    held[int(3 * cx.uniform())] += b
    return held[1] * held[int(3 * cx.uniform())]


STEPS = {
    "mix": lambda a, b, p: p[0] * a + np.tanh(b),
    "table": lambda a, b, p: a * cx.take(p, np.floor(3 * cx.uniform())),
    "branch": branch,
    "loop": loop,
    "array": array,
    "mean": lambda a, b, p: a - p[1] * cx.mean(a * np.sin(b)),
    "fit": lambda a, b, p: np.tanh(cx.expect(a * b, [b + p[2] * cx.normal()], order=2)),
    "filtered": lambda a, b, p: np.tanh(
        cx.expect(a, [b + cx.normal(), p[0] * cx.normal()], cx.uniform() > 0.4, order=2)
    ),
    "listed": lambda a, b, p: cx.expect(a, basis=[p[1], np.sin(b + cx.normal())]),
}
CHAINS = st.lists(
    st.tuples(st.sampled_from(sorted(STEPS)), st.integers(0, 2), st.integers(0, 2)),
    min_size=4,
    max_size=7,
)


def check_chain(steps, **options):
    def function(p=np.array([0.7, 1.1, 0.4])):
        values, found = list(p * cx.normal(3)), []
        for name, a, b in steps:
            values[a] = STEPS[name](values[a], values[b], p)
            found.append(values[a] * values[b])
        return found

    assert_right(plain_run(cx.model(function), paths=211, **options), directions=2)


@settings(max_examples=30)
@given(CHAINS)
def test_the_interpreter_on_fits_among_regions_arrays_and_tables(steps):
    check_chain(steps, device="numpy")


@settings(max_examples=4)
@given(CHAINS)
def test_a_device_on_fits_among_regions_arrays_and_tables(steps):
    check_chain(steps)


@pytest.fixture
def route(request, device, gpu_form, device_without_double):
    """The settings of a run, and how close it comes to the interpreter."""
    if request.param == "cluster":
        with local_client() as client:
            yield {"client": client}, 1e-8
        return
    second = dataclasses.replace(device, row=99, programs=OrderedDict(), lock=threading.RLock())
    yield {
        "gpu form": ({"device": gpu_form}, 1e-8),
        "single": ({"precision": "single"}, 2e-3),
        "no double": ({"device": device_without_double}, 2e-3),
        "batches": ({"memory_limit": 2_000_000}, 1e-8),
        "devices": ({"device": [device, second]}, 1e-8),
    }[request.param]


@pytest.mark.parametrize(
    "route", ["gpu form", "single", "no double", "batches", "devices", "cluster"], indirect=True
)
def test_every_route_gives_the_interpreters_adjoints(route):
    options, tolerance = route
    found = slopes(plain_run(SWAP, paths=10_007, **options), FIVE)
    expected = reverse(plain_run(SWAP, paths=10_007, device="numpy"), FIVE)
    assert runs(SWAP, FIVE) == 1
    assert found.results.memory <= options.get("memory_limit", np.inf)
    assert_close(np.array(found.sections.estimate()), np.array(expected.estimate()), tolerance)


def test_refined_fits_and_data():
    assert_right(plain_run(mixed), ["table"], 1e-5)


def test_the_run_has_only_the_users_outputs_and_fits():
    plain = plain_run(SWAP, paths=1001)
    simulation, results, _ = slopes(plain, FIVE)
    graph = simulation.graph
    assert [name for name, _ in graph.outputs] == [name for name, _ in plain.graph.outputs]
    assert sum(not graph.is_adjoint(fit) for fit in graph.fits) == len(plain.graph.fits)
    assert_close(results.statistics.mean, SWAP.run(paths=1001).summary["mean"], 1e-12)


def test_other_numbers_and_other_entries_give_the_same_graph():
    first = slopes(plain_run(SWAP, paths=9, device="numpy"), ["vol", "zero_rates[2]"])
    other = plain_run(SWAP(vol=0.02, fixed_rate=0.0), paths=9, device="numpy")
    assert slopes(other, ["vol", "zero_rates[9]"]).simulation.graph == first.simulation.graph


@pytest.mark.parametrize("mode", [forward, reverse])
def test_values_that_no_output_needs(mode):
    plain = plain_run(cx.model(lambda a=2.0: [a * 3 + cx.normal(), cx.uniform()]), paths=9)
    (_, hidden), kept = plain.graph.outputs
    plain = replace(plain, graph=replace(plain.graph, outputs=(kept,)))
    found = mode(plain, values=(hidden, kept[1], hidden)).estimate()[0]
    assert found.ravel() == pytest.approx([3, 0, 3])


def test_no_parameters_take_one_run():
    plain = plain_run(SWAP, paths=9, device="numpy")
    assert len(list(pathwise.differentiating(plain, outputs(plain), []))) == 1
    with history.recording() as timeline:
        found = pathwise.slopes(plain, outputs(plain), [], timeline).sections
    assert found.means.shape == (16, 0, 9)


def test_the_mode_follows_the_shape_of_the_matrix():
    assert runs(SWAP, ["vol", "hazard"]) == 1
    assert runs(SWAP, ["zero_rates"]) == 2
    assert runs(swap_cva, ["vol"]) == 10
    wide = cx.model(lambda p=np.ones(200): [np.sin(p * k * cx.normal()).sum() for k in range(20)])
    assert runs(wide) == 20


def test_parameters_that_reach_no_output_take_no_direction():
    plain = plain_run(SWAP, paths=9, device="numpy")
    epe, wanted = outputs(plain)[1:], positions(plain, ["hazard", "vol", "recovery"])
    assert modes.forward_groups(plain.graph, epe, frozenset(wanted)).runs == ((wanted[1],),)
    found = slopes(plain, ["hazard", "vol", "recovery"], epe).sections.means
    assert found[:, 1].all() and not found[:, ::2].any()


def test_outputs_that_each_rest_on_all_earlier_fits_stay_in_reverse_mode():
    @cx.model
    def model(vol=0.2):
        x, found = 0.0, []
        for _ in range(30):
            x += vol * cx.normal()
            x -= cx.mean(x)
            found.append(x * x)
        return found

    assert runs(model) == 30


def test_code_that_does_not_fold_gets_fewer_directions():
    def walk(steps):
        @cx.model
        def model(a=0.1, b=0.2, c=0.3, d=0.4):
            x, found = cx.normal(), []
            for step in steps:
                x = np.sin(a * x + b) if step else np.cos(c * x + d)
                found.append(x)
            return found

        return model

    assert runs(walk(np.arange(200) % 2)) == 1
    assert runs(walk(np.random.default_rng(0).integers(0, 2, 200))) > 1
