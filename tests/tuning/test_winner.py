"""The tuned kernel, the store's place, and what a row says."""

import json
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from markupsafe import escape

import clexplore as cx
from tests.helpers import needs_oclgrind

TWICE = """kernel void twice(global float *x) {
    for (int at = 0; at < EACH; at++) x[EACH * get_global_id(0) + at] *= 2; }"""


def tuned(each=1, **named):
    args, space = {"x": np.ones(64, "f4")}, {"local_size": [8], "EACH": [each]}
    return cx.tune(TWICE, "twice", args, space, **{"store": False, "repeats": 1} | named)


@pytest.mark.parametrize("size", [None, 64, lambda c: (64,)])
def test_a_winner_that_was_tuned_on_the_default_size_follows_its_arrays(size):
    kernel = tuned(global_size=size).kernel
    for count in (16, 128):
        launch = kernel(x := np.ones(count, "f4"))
        assert (x == 2).all() and "local size 8" in repr(launch)
    kernel(x := np.ones(3, "f4"), local_size=None)
    assert isinstance(kernel, cx.Kernel) and (x == 2).all()


def test_any_other_winner_asks_for_a_size_and_works_in_a_graph():
    kernel, graph, seen = tuned(4, global_size=16).kernel, cx.flow.Graph(), []
    with pytest.raises(cx.Error, match=r"shape \(32,\).*Pass global_size"):
        kernel(x := np.ones(32, "f4"))
    kernel(x, global_size=8)
    node = graph.kernel(kernel)
    graph.connect(node, graph.function(seen.append))
    node.input.put(np.ones(64, "f4"))
    graph.wait(timeout=10)
    assert (x == 2).all() and (seen[0].numpy() == 2).all()
    node.input.put(x)
    with pytest.raises(cx.Error, match="Pass global_size"):
        graph.wait(timeout=10)


@needs_oclgrind
def test_a_winner_can_be_checked():
    kernel = tuned(4, global_size=16).kernel
    assert kernel.check(np.ones(64, "f4")).empty
    assert len(kernel.check(np.ones(64, "f4"), global_size=24))


def test_a_winner_is_isolated_in_a_notebook(shell):
    with pytest.raises(cx.Error, match="past the end of x"):
        tuned().kernel(np.ones(64, "f4"), global_size=72)


def test_the_store_may_be_in_the_home_folder_or_in_memory(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    assert tuned(store="~/x.sqlite").best == tuned(store=":memory:").best
    assert [each.name for each in tmp_path.iterdir() if each.name != ".cache"] == ["x.sqlite"]


@pytest.mark.parametrize("row", [{}, {"status": "ok", "reason": "", "seconds": "soon"}])
def test_a_damaged_row_is_measured_again(tmp_path, row):
    tuned(store=tmp_path / "x")
    with closing(sqlite3.connect(tmp_path / "x")) as connection, connection:
        connection.execute("UPDATE results SET row = ?", [json.dumps(row)])
    assert tuned(store=tmp_path / "x").table["seconds"][0] > 0


def test_a_damaged_schema_names_the_file(tmp_path):
    tuned(store=(file := tmp_path / "x"))
    file.write_bytes(file.read_bytes().replace(b"CREATE TABLE", b"CREATE \xff\xfeBLE"))
    with pytest.raises(cx.Error, match="cannot hold tuning results"):
        tuned(store=file)


def test_a_reason_is_shown_whole_and_a_name_outside_the_space_is_refused():
    result = tuned("<b" + "long_name" * 30)
    assert result.table["reason"][0] in repr(result)
    assert str(escape(result.table["reason"][0])) in result._repr_html_()
    with pytest.raises(cx.Error, match="'EACHH', which is not in the space"):
        tuned(global_size=lambda c: c["EACHH"])
