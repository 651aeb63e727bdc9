import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from matplotlib.figure import Figure

import clexplore as cx
from clexplore.tuning.search import Space, search
from clexplore.tuning.store import Store
from clexplore.tuning.trial import Problem

SOURCE = """kernel void twice(volatile global int *x) {
    long i = get_global_id(0);
#if MODE == 2
    does not build
#endif
    while (MODE == 4 && x[0] >= 0);
    x[MODE == 3 ? i + (1L << 36) : i] *= MODE == 1 ? 3 : 2;
}"""
X = np.arange(64, dtype="i4")


@pytest.fixture
def tune(tmp_path):
    def tuned(space, source=SOURCE, **options):
        options = {"expect": {"x": 2 * X}, "store": tmp_path / "store", "repeats": 2, **options}
        return cx.tune(source, "twice", {"x": X}, space, 64, **options)

    return tuned


@pytest.fixture
def measured(monkeypatch):
    calls, real = [], Problem.measure
    monkeypatch.setattr(
        Problem, "measure", lambda self, each: calls.append(each) or real(self, each)
    )
    return calls


def test_every_kind_of_failure_is_a_row_and_only_ok_wins(tune):
    space = {"MODE": range(5), "local_size": [7, 16]}
    result = tune(space, restrict=lambda c: c["local_size"] == 16 or not c["MODE"], timeout=1)
    assert result.table["status"].tolist() == [
        "launch failed",
        "ok",
        "wrong",
        "build failed",
        "crashed",
        "timed out",
    ]
    assert "first at 1: 3, not 2" in result.table["reason"][2]
    assert result.best == {"MODE": 0, "local_size": 16}
    result.kernel(x := X.copy())
    assert (x[5], X[5]) == (10, 5)
    assert "GB/s" in result._repr_html_() and result.copy_bandwidth > 0
    for ax in (
        cx.plot.heat_map(result, "MODE", "local_size", Figure().subplots()),
        cx.plot.effects(result, Figure().subplots()),
    ):
        assert ax.has_data()


def test_without_expect_the_majority_decides_even_across_runs(tune):
    with pytest.raises(cx.Error, match="no winner.*majority"):  # noqa: RUF043
        tune({"MODE": [1, 0]}, expect=None).best  # noqa: B018
    result = tune({"MODE": [1, 0, 5]}, expect=None)
    assert result.table["status"].tolist() == ["wrong", "ok", "ok"]
    assert "against each other" in repr(result)


def test_stored_rows_are_reused_until_anything_changes(tune, measured):
    first = tune({"MODE": [0]})
    assert tune({"MODE": [0]}).table.equals(first.table) and len(measured) == 1
    tune({"MODE": [0]}, SOURCE.replace("long i", "size_t i"))
    tune({"MODE": [0]}, options="-cl-mad-enable")
    assert tune({"MODE": [0]}, expect={"x": X}).table["status"].tolist() == ["wrong"]
    assert len(measured) == 4


def test_an_interrupt_keeps_what_was_measured_and_the_next_run_resumes(tune, measured, interrupt):
    with interrupt(lambda: len(measured) == 2):
        result = tune({"MODE": [0, 4]}, timeout=100)
    assert result.best == {"MODE": 0} and "interrupted" in repr(result)
    tune({"MODE": [0, 5]}, timeout=100)
    assert [each["MODE"] for each in measured] == [0, 4, 5]


def test_a_budget_is_kept_and_spent_near_the_best():
    seen = []
    space = Space({"a": range(30), "b": range(30)}, lambda c: c["a"] != 3)
    search(space, lambda c: seen.append(c) or 1 + abs(c["a"] - 20) + abs(c["b"] - 7), 90, None)
    assert len({tuple(each.values()) for each in seen}) == len(seen) == 90
    assert min(abs(c["a"] - 20) + abs(c["b"] - 7) for c in seen) <= 1 and all(
        c["a"] != 3 for c in seen
    )


def test_format_version_1_opens_and_others_are_refused_untouched(tmp_path):
    file, row = tmp_path / "store", {"status": "ok", "reason": "", "seconds": 1.5, "spread": 0.1}
    with closing(sqlite3.connect(file, isolation_level=None)) as connection:
        connection.executescript(
            "CREATE TABLE results (key TEXT PRIMARY KEY, row TEXT); PRAGMA user_version = 1"
        )
        connection.execute("INSERT INTO results VALUES ('k', ?)", [json.dumps(row)])
        assert Store(file).get("k") == row
        connection.execute("PRAGMA user_version = 2")
    (other := tmp_path / "notes").write_text("not a database, and long enough to have a header")
    for path, message in ((file, "Upgrade"), (other, "cannot hold")):
        before = path.read_bytes()
        with pytest.raises(cx.Error, match=message):
            Store(path)
        assert path.read_bytes() == before


def test_writers_at_once_lose_nothing(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: Store(tmp_path / "store").put(str(n), {"n": n}), range(40)))
    assert [Store(tmp_path / "store").get(str(n))["n"] for n in range(40)] == list(range(40))


def test_images_integer_tolerance_and_a_winner_on_another_shape():
    source = (
        "kernel void fill(global uchar *a) { a[get_global_id(1) * 4 + get_global_id(0)] = LEVEL; }"
    )
    image = np.zeros((2, 4), np.uint8)
    result = cx.tune(
        source, "fill", {"a": image}, {"LEVEL": [4, 8]}, global_size=(4, 2),
        expect={"a": image.T + 5}, tolerance=1, store=False,
    )  # fmt: skip
    assert result.best == {"LEVEL": 4}
    assert "first at (0, 0): 8, not 5; its shape is (2, 4), not (4, 2)" in "".join(
        result.table["reason"]
    )
    with pytest.raises(cx.Error, match=r"shape \(3, 4\).*Pass global_size"):
        result.kernel(np.zeros((3, 4), np.uint8))


def test_an_unreadable_row_is_measured_again_and_a_damaged_file_is_named(tune, measured, tmp_path):
    tune({"MODE": [0]})
    with closing(sqlite3.connect(file := tmp_path / "store", isolation_level=None)) as connection:
        connection.execute("UPDATE results SET row = '{\"sta'")
    assert tune({"MODE": [0]}).best == {"MODE": 0} and len(measured) == 2
    data = file.read_bytes()
    file.write_bytes(data[:4096] + b"\xff" * (len(data) - 4096))
    with pytest.raises(cx.Error, match=r"store cannot hold tuning results: .*malformed"):
        tune({"MODE": [0]})
