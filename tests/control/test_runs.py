"""Loops and branches by every route, and what a run shows of them."""

import copy
import itertools
import re

import numpy as np
import pandas as pd
import pytest

import clexplore as cx
from clexplore.examples import (
    asian,
    book_by_row,
    book_by_table,
    book_by_trade,
    claims,
    heston,
    nested,
    target_note,
)
from clexplore.examples.books import PILLARS, RATES, periods_of, swaps
from tests.control.judge import module_of
from tests.executor.places import assert_same, local_client
from tests.helpers import builds, kernel_lines, price

TRADES = swaps(30)
BOOKS = {
    "by row": book_by_row(trades=TRADES, dates=8),
    "by table": book_by_table(periods=periods_of(TRADES), dates=8),
    "by trade": book_by_trade(trades=TRADES, dates=8),
}


def exposures(z, rates=RATES, vol=0.01):
    """By path and date, in plain NumPy."""
    periods, found = periods_of(TRADES), []
    for date, x in enumerate(np.cumsum(vol / 2 * z, axis=1).T, start=1):
        left = periods[periods["start"] >= date / 4]
        times = left[["start", "end"]].to_numpy()
        h = -np.expm1(-0.03 * times) / 0.03
        logs = -np.interp(times, PILLARS, rates) * times - (h * vol) ** 2 * date / 8
        bonds = np.exp(logs - h * x[:, None, None])
        found.append((bonds[..., 0] - left["growth"].to_numpy() * bonds[..., 1]) @ left["notional"])
    return np.maximum(found, 0).T


@pytest.fixture(scope="module")
def z():
    return cx.model(lambda: cx.normal(8)).run(paths=50, device="numpy").values("value")


@pytest.mark.parametrize("name", BOOKS)
def test_a_book_has_numpys_exposures_and_slopes(name, z, either):
    run = BOOKS[name].run(paths=50, greeks=["zero_rates", "vol"])
    np.testing.assert_allclose(run.values("epe"), exposures(z), atol=1e-10)
    slopes = [
        (exposures(z, RATES + h[:-1], 0.01 + h[-1]) - exposures(z, RATES - h[:-1], 0.01 - h[-1]))
        for h in 1e-7 * np.eye(len(RATES) + 1)
    ]
    np.testing.assert_allclose(run.greeks["value"], np.mean(slopes, (1, 2)) / 2e-7, atol=1e-5)
    assert (run.greeks["method"] == "adjoint").all()


@pytest.mark.parametrize("name", ["by row", "by table"])
def test_a_book_in_single_precision_in_a_gpus_form_and_in_little_memory(name, z, gpu_form):
    for settings, tolerance in [
        ({"precision": "single"}, 1e-3),
        ({"device": gpu_form}, 1e-10),
        ({"memory_limit": "150kB"}, 1e-10),
    ]:
        found = BOOKS[name].run(paths=50, **settings).values("epe")
        np.testing.assert_allclose(found, exposures(z), atol=tolerance)


def test_a_books_size_changes_neither_its_graph_nor_its_kernels():
    for model in (lambda t: book_by_row(trades=t), lambda t: book_by_table(periods=periods_of(t))):
        small, large = (model(swaps(count))(dates=10).run(paths=1) for count in (200, 3000))
        assert len(small.ssa) == len(large.ssa) and len(large.source) < 40_000
        assert not builds(large)


def test_a_long_plain_loop_names_the_lines_to_change(monkeypatch):
    monkeypatch.setattr(cx.limits, "operations", 20_000)
    untraced = copy.deepcopy(book_by_trade)  # Other tests leave their traces in the example.
    with pytest.raises(cx.Error, match=r"cx\.rows on line \d+ \(`for trade in trades.itertuples"):
        untraced.run()


def test_the_examples_have_their_known_means(either):
    for model, paths, expected in [
        (claims, 20_000, 6),
        (nested(inner=20, steps=3), 20_000, 7.9656),
    ]:
        mean, error = model.run(paths=paths).summary.iloc[0, :2]
        assert mean == pytest.approx(expected, abs=4 * error)


def test_a_greek_through_a_while_is_a_bump():
    greeks = claims.run(paths=400_000, greeks=True).greeks.loc["value"]
    assert (greeks["method"] == "bump").all()
    assert ((greeks["value"] - [2, 3, 6]).abs() < 4 * greeks["stderr"]).all()


def test_a_comparison_in_an_if_has_a_boundary_term_only_if_the_payoff_jumps():
    def payoff(gap, costly, strike=0.1):
        z = cx.normal()
        if z > strike:
            return (z - strike) * (np.exp(z) if costly else 1) if gap else 1.0
        return 0.0

    for costly in (False, True):
        run = cx.model(payoff)(True, costly).run(paths=10, greeks=True, device="numpy")
        assert run.greeks["method"].tolist() == ["adjoint"]
    value, error, method = cx.model(payoff)(False, True).run(greeks=True).greeks.iloc[0]
    assert method == "boundary"
    assert value == pytest.approx(-np.exp(-(0.1**2) / 2) / np.sqrt(2 * np.pi), abs=4 * error)


def test_the_target_notes_greeks_agree_with_bumps():
    frame = target_note.check_greeks(paths=200_000, bump=0.02)
    noise = np.hypot(frame["stderr"], frame["bump_stderr"]) + 0.002 * frame["bump"].abs()
    assert (frame["difference"].abs() <= 4 * noise).all(), frame


@cx.model
def bermudan(spot=1.0, vol=0.2, dates=6):
    """Its array is filled in one part, and read and written in later ones."""
    path = cx.zeros(dates)
    for k in cx.range(dates):
        path[k] = (path[k - 1] if k else spot) * np.exp(vol * cx.normal())
    value = max(1 - path[-1], 0)
    for k in reversed(range(dates - 1)):
        hold = cx.expect(value, given=[path[k]], order=2)
        for j in cx.range(k):
            path[j] += 0.01 * hold
        value = max(1 - path[k], hold)
    while cx.uniform() < 0.3:
        value += 0.0
    return value


def test_arrays_and_loops_in_batches_on_several_devices_and_on_a_cluster(device, gpu_form):
    settings = {"paths": 5003, "greeks": ["vol"]}
    model = cx.model(lambda spot=1.0, vol=0.2: bermudan(spot, vol) + claims())
    expected = model.run(**settings)
    assert price(expected) == pytest.approx(price(model.run(paths=5003, device="numpy")), rel=1e-9)
    assert_same(model.run(**settings, memory_limit="600kB"), expected, 1e-7)
    assert_same(model.run(**settings, device=[device, gpu_form]), expected, 1e-7)
    with local_client() as client:
        assert_same(model.run(**settings, client=client), expected, 1e-7)
        with pytest.raises(IndexError, match="from -2 to 1"):
            cx.model(lambda: [1, 2][int(3 * cx.uniform())]).run(paths=999, client=client)


@cx.model
def walk(steps=4):
    x = 0.0
    for i in cx.range(steps):
        for _ in cx.range(2):
            x += cx.normal()
        if x > 0:
            root = np.sqrt(x) * np.exp(i)
            x += 0 * root
    return x


def test_a_traced_loop_shows_once_and_can_be_inspected_by_round(either):
    run = walk.run(paths=30)
    sums = cx.model(lambda: np.cumsum(cx.normal(8))).run(paths=30).values("value")
    assert len(run.ssa) == len(walk(steps=400).run(paths=1).ssa)
    (step,) = run.ssa.query("op == 'add' and code == 'x += cx.normal()'").index
    for round, column in [(0, 0), (5, 5), ((3, 0), 6), (None, 7)]:
        np.testing.assert_allclose(run.inspect(step, round=round), sums[:, column], atol=1e-12)
    (root,) = run.ssa.query("op == 'sqrt'").index
    np.testing.assert_allclose(
        run.inspect(root, 1) ** 2, np.where(sums[:, 3] > 0, sums[:, 3], np.nan)
    )
    assert run.inspect(run.ssa.query("op == 'exp'").index[0], 2) == pytest.approx(np.exp(2))
    assert all(len(run.inspect(value)) == 30 for value in run.ssa.index)
    with pytest.raises(cx.Error, match="no round 8"):
        run.inspect(step, round=8)


def test_a_plain_for_has_a_row_for_each_round():
    assert len(asian(steps=70).run(paths=1, device="numpy").ssa.query("op == 'normal'")) == 70


def code_of(run):
    return "\n".join(line.partition("//")[0] for line in kernel_lines(run))


def test_the_kernel_comes_first_and_reads_like_the_model():
    run = asian.run(paths=1)
    assert run.source.splitlines()[1].startswith("kernel void") and len(kernel_lines(run)) < 30
    assert "s = s * exponential(" in code_of(run) and "total = total + s;" in code_of(run)
    assert "- strike" in code_of(run) and code_of(run).count("exponential(") == 1
    assert code_of(heston.run(paths=1)).count("sqrt(") == 1
    assert re.search(r"for .*for .*for .*if \(", code_of(BOOKS["by row"].run(paths=1)), re.DOTALL)


def test_a_costly_branch_is_skipped_and_a_cheap_one_is_a_choice():
    def model(costly):
        z = cx.normal()
        return (np.sin(z) if costly else -z) if z > 3 else z

    assert re.search(r"if \(any_path.*sin\(.*}", code_of(cx.model(model)(True).run(1)), re.DOTALL)
    assert "if (" not in code_of(cx.model(model)(False).run(1))


NAMES = ["kernel", "float", "\N{GREEK SMALL LETTER SIGMA}", "sigma", "double4", "real", "given"]
NAMES += ["exponential", "M_PI", "job", "WIDTH", "half", "step", "sqrt", "_", "__x", "données"]
NAMES += ["価格", "size_t", "draws", "i", "tally", "v1", "NAN"]


def test_any_name_is_safe_and_neither_a_name_nor_a_number_builds(tmp_path):
    def run(names, number):
        chain = itertools.pairwise(names)
        lines = [f"    {b} = np.sqrt({a} * {a} + {number}) * cx.uniform()" for a, b in chain]
        text = "\n".join([f"def model({names[0]}=2.0):", *lines, f"    return np.exp({names[-1]})"])
        return cx.model(module_of(tmp_path, text).model).run(paths=8)

    awkward, plain = run(NAMES, 0.5), run([f"x{k}" for k in range(len(NAMES))], 0.25)
    assert not builds(plain) and price(plain) != price(awkward)
    assert " float_ = " in awkward.source and " sigma = " in awkward.source
    assert cx.program(str(awkward.source)).kernel_0


def test_a_reduction_takes_no_memory_of_its_arrays_size():
    def model(n):
        return np.exp(np.cumsum(cx.normal(n) / n)).mean()

    short, long = (cx.model(model)(n).run(paths=16) for n in (1000, 1_000_000))
    assert (long.memory, len(long.ssa)) == (short.memory, len(short.ssa)) and not builds(long)


def test_rows_and_range_are_ordinary_outside_a_model():
    frame = pd.DataFrame({"a": [1, 2]})
    assert list(cx.rows(frame)) == list(frame.itertuples())
    assert cx.range(1, 7, 2) == range(1, 7, 2)
