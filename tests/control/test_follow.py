import gc
import pickle
import weakref

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings

import clexplore as cx
from clexplore.examples import asian, claims, max_call, put, swap_cva
from clexplore.tracing import transcript
from tests.control.follower import assignments
from tests.control.idioms import IDIOMS
from tests.control.judge import module_of, normals
from tests.control.programs import programs

STRIKE = 1.0


def values_of(frame, name):
    return frame.loc[frame["name"] == name, "value"].to_numpy()


def assert_follows_python(function, columns=8, paths=4):
    z = normals(paths, columns)
    run = cx.model(function)(cx.pathwise(z)).run(device="numpy")
    for path in range(paths):
        frame = run.follow(path)[: -len(run.summary)]
        found = frame.groupby(["line", "name"])["value"].agg(list).to_dict()
        for key, expected in (in_python := assignments(function, z[path])).items():
            np.testing.assert_allclose(found.get(key, []), expected, 1e-10, 1e-10, err_msg=str(key))
        others = {key for each in z for key in assignments(function, each)} - set(in_python)
        assert not others & set(found)


# In `vector_state` a number becomes an array, which a loop that is traced once has from the start.
@pytest.mark.parametrize("name", [name for name in IDIOMS if name != "vector_state"])
def test_each_variable_has_the_values_that_python_gives_it(name):
    assert_follows_python(IDIOMS[name])


@settings(max_examples=60)
@given(programs(with_while=True))
def test_so_it_has_in_random_programs(tmp_path_factory, text):
    assert_follows_python(module_of(tmp_path_factory.mktemp("follow"), text).model, 4, paths=3)


@pytest.mark.parametrize("rng", ["philox", "mt19937"])
def test_an_asian_path_is_its_draws_multiplied_up(either, rng):
    frame = asian(steps=12).run(paths=50, rng=rng).follow(31)
    z = cx.model(lambda: cx.normal(12)).run(paths=50, rng=rng).values("value")[31]
    prices = 100 * np.exp(np.cumsum(0.03 / 12 + 0.2 * z / 12**0.5))
    steps = frame[(frame["name"] == "s") & frame["round"].notna()]
    assert list(frame) == ["line", "round", "name", "value"]
    assert steps["round"].tolist() == list(range(12))
    np.testing.assert_allclose(steps["value"], prices)
    assert frame.iloc[-1]["name"] == "price"
    assert frame.iloc[-1]["value"] == pytest.approx(np.exp(-0.05) * max(prices.mean() - 100, 0))


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (put(dates=6), {"greeks": True}),
        (put(dates=6), {"replicates": 3, "memory_limit": "200kB"}),
        (max_call, {"precision": "single", "fast": True}),
        (swap_cva, {}),
        (claims, {}),
    ],
)
def test_the_best_and_the_worst_path_end_in_the_runs_own_values(model, options):
    run = model.run(paths=3000, **options)
    name = run.summary.index[0]
    values = run.values(name)
    for path, expected in (("best", values.max()), ("worst", values.min()), (2999, values[2999])):
        assert values_of(run.follow(path, name), name)[-1] == pytest.approx(expected, rel=1e-4)


def test_rounds_count_on_through_outer_loops_and_stop_where_the_path_leaves():
    data = cx.pathwise(np.array([[-1.0, -1, 1], [-1, -1, -1]]))

    def whole(z):
        total = 0.0
        for i in range(2):
            for j in cx.range(3):
                if z[j] > 0:
                    break
                total = 10 * i + j
        return total

    run = cx.model(whole)(data).run(device="numpy")
    rows = run.follow(0).query("name == 'total'")[1:]
    assert rows[["round", "value"]].to_numpy().tolist() == [[0, 0], [1, 1], [3, 10], [4, 11]]
    assert values_of(run.follow(0), "if").tolist() == [0, 0, 1] * 2
    assert values_of(run.follow(1), "if").tolist() == [0] * 6


def test_items_attributes_helpers_and_labels_have_rows():
    class Account:
        cash = 0.0

    def doubled(x):
        return 2 * x

    def model(curve=pd.Series({"1y": 3.0})):
        account, flows = Account(), cx.zeros(2)
        flows[1] = doubled(z := cx.uniform())  # noqa: F841
        account.cash += flows[1]
        return {"a": account.cash * curve["1y"]}

    frame = cx.model(model).run(paths=3, device="numpy").follow(2)
    u = values_of(frame, "z")[0]
    assert frame[["name", "value"]].to_numpy().tolist() == [
        ["curve[1y]", 3], ["flows[0]", 0], ["flows[1]", 0], ["z", u], ["x", u], ["return", 2 * u],
        ["flows[1]", 2 * u], ["account.cash", 2 * u], ["a", 2 * u * 3],
    ]  # fmt: skip


def test_a_regression_that_no_output_needs_is_fitted_on_all_paths(either):
    def model(x):
        unused = cx.expect(x**2, [x], order=1)  # noqa: F841
        return x - cx.mean(x)

    x = normals(200, 1)[:, 0]
    frame = cx.model(model)(cx.pathwise(x)).run().follow(7)
    assert values_of(frame, "unused") == pytest.approx(np.polyval(np.polyfit(x, x**2, 1), x[7]))
    assert values_of(frame, "value") == pytest.approx(x[7] - x.mean())


@pytest.mark.parametrize("greeks", [None, ["scale"]])
def test_fits_that_only_a_check_or_nothing_needs_do_not_stand_in_for_others(either, greeks):
    def checked(x, scale=1000.0):
        assert cx.mean(x) < 100
        return x * scale

    def mixed(x, scale=1000.0):
        assert cx.mean(x) < 100
        m = cx.mean(x * scale)
        unused = cx.mean(m - x)  # noqa: F841
        return x + m

    x = np.array([1.0, 2.0, 6.0])
    frame = cx.model(checked)(cx.pathwise(x)).run(greeks=greeks).follow(1)
    assert values_of(frame, "value") == [2000]
    frame = cx.model(mixed)(cx.pathwise(x)).run(greeks=greeks).follow(1)
    assert frame["value"].tolist()[-3:] == pytest.approx([3000, 2997, 3002])


def test_an_item_has_the_value_that_its_array_stored():
    def model():
        n = np.zeros(3, int)
        n[0] = 2.7
        n[1:] = -1.5
        return n.sum() + 0 * cx.normal()

    frame = cx.model(model).run(paths=1, device="numpy").follow(0)
    assert frame["value"].tolist()[-3:] == [2, -1, 0]


def test_a_long_plain_array_has_rows_in_a_helper_only_when_it_is_new(monkeypatch):
    def first(curve):
        return curve[0]

    def model():
        curve, total = np.ones(100), 0.0
        for at in range(50):
            curve[0] = 1 + (at >= 20)
            total += first(curve)
        return total

    monkeypatch.setattr(transcript, "MOST_NUMBERS", 1000)
    frame = cx.model(model).run(paths=1, device="numpy").follow(0)
    assert values_of(
        frame[frame["line"] == first.__code__.co_firstlineno], "curve[0]"
    ).tolist() == [1, 2]
    assert values_of(frame, "return").tolist() == [1] * 20 + [2] * 30


def test_a_span_of_time_is_no_number_and_has_no_row():
    def model():
        gap, tick = np.timedelta64(73, "D"), np.timedelta64(5, "ns")
        both = [gap, tick]
        years = both[0] / np.timedelta64(365, "D")
        return years + 0 * cx.normal()

    frame = cx.model(model).run(paths=2, device="numpy").follow(0)
    assert frame[["name", "value"]].to_numpy().tolist() == [["years", 0.2], ["value", 0.2]]


def test_it_is_of_the_run_whatever_has_changed_since(monkeypatch):
    def model(level=1.0):
        excess = level - STRIKE
        return excess + 0 * cx.normal()

    model = cx.model(model)
    model.run(paths=2, device="numpy")
    run = model(level=5.0).run(paths=2, device="numpy")
    monkeypatch.setitem(globals(), "STRIKE", 100.0)
    assert values_of(run.follow(0), "excess").tolist() == [4]


def test_the_first_nan_is_found_in_any_output(either):
    x = cx.pathwise(np.array([1.0, 2.0, -1.0, 4.0, -2.0]))
    with pytest.warns(cx.ModelWarning):
        run = cx.model(lambda x: {"a": x, "b": np.log(x)})(x).run()
    assert values_of(run.follow("nan"), "a") == [-1]
    assert values_of(run.follow("worst", "b"), "a") == [1]
    with pytest.raises(cx.Error, match="no NaN"):
        run.follow("nan", "a")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([10], "0 to 9"),
        ([-1], "path"),
        ([0.5], "whole"),
        (["wurst"], "Did you mean 'worst'"),
        (["best", "prize"], "Did you mean 'price'"),
    ],
)
def test_a_bad_path_is_refused(arguments, words):
    with pytest.raises(cx.Error, match=words):
        asian(steps=2).run(paths=10, device="numpy").follow(*arguments)


def test_a_path_that_is_too_long_is_refused(monkeypatch):
    def long(rounds=10**8):
        s = 0.0
        for _ in cx.range(rounds):
            s = s + cx.normal()
        return s

    monkeypatch.setattr(cx.limits, "followed_steps", 1000)
    with pytest.raises(cx.Error, match="followed_steps"):
        cx.model(long)(2000).run(paths=1).follow(0)
    monkeypatch.setattr(transcript, "MOST_NUMBERS", 20)
    with pytest.raises(cx.Error, match="too many to follow"):
        asian(steps=31).run(paths=1, device="numpy").follow(0)


def test_a_transcript_goes_with_its_run_and_stays_out_of_a_pickle():
    def model(x=np.arange(200.0)):
        moved = x[::2] + cx.normal(200)[:100].sum()
        return moved[3]

    run = cx.model(model).run(paths=2, device="numpy")
    assert len(values_of(run.follow(1), "x[199]")) == 1
    assert pickle.loads(pickle.dumps(run)).summary.equals(run.summary)
    script = weakref.ref(run.inspection.trace.script)
    run = asian(steps=1).run(paths=1, device="numpy")
    gc.collect()
    assert script() is None
