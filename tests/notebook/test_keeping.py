"""What a cell shows: after an export, with no kernel, and when something goes wrong."""

import linecache
import os
import re
import signal
import warnings
from functools import partial

import numpy as np
import pytest
from IPython.utils.capture import capture_output
from nbconvert.filters.strings import clean_html

import clexplore as cx
from clexplore.examples import put, swap_cva

TWICE = "%%clkernel --no-isolate\nkernel void twice(global float *x) { x[get_global_id(0)] *= 2; }"


def shown(shell, cell):
    result = shell.run_cell(cell).result
    with capture_output() as captured:
        bundle, _ = shell.display_formatter.format(result)
    return bundle or captured.outputs[0].data


def failure(shell, capsys, cell):
    """The number of the cell, and what it printed."""
    shell.run_cell("0", store_history=True)
    capsys.readouterr()
    number = shell.run_cell(cell, store_history=True).execution_count
    return number, "".join(capsys.readouterr())


@pytest.mark.parametrize(
    "cell",
    ["run", "run.source", "run.assembly", "twice(x)", "%cldevices", "%clexplore run"]
    + [f"%cl{name} run" for name in ("info", "timings", "parts", "ssa", "regressions")],
)
def test_an_export_turns_no_markup_into_text(shell, cell):
    shell.user_ns.update(run=put(dates=3).run(paths=99, greeks=True), x=np.ones(2, "f4"))
    shell.run_cell(TWICE)
    html = shown(shell, cell)["text/html"]
    assert clean_html(html).count("&lt;") == html.count("&lt;")
    assert len(re.sub("<[^>]*>", "", html).strip()) > 30


def test_a_widget_is_saved_with_its_results_as_html_and_as_text(shell):
    shell.user_ns["run"] = run = put(dates=3).run(paths=99)
    bundle = shown(shell, "%clexplore run")
    assert bundle["text/plain"] == repr(run)
    assert run.card.results[0][1] in bundle["text/html"]


def test_a_long_list_hides_neither_the_price_nor_a_greek():
    def model(rates=np.ones(30), vol=2.0):
        return {"profile": list(rates), "price": vol * rates.sum()}

    lines = repr(cx.model(model).run(paths=1, device="numpy", greeks=True)).splitlines()
    assert lines[1].split()[:2] == ["price", "60"]
    assert any(line.strip().startswith("d price / d vol") for line in lines)


def test_a_magics_frame_names_its_run_and_says_where_its_other_rows_are(shell):
    run = swap_cva.run(paths=123, seed=7)
    for magic in "%clssa", "%cltimings":
        assert all(
            re.search("swap_cva.*123 paths.*seed 7", each, re.S)
            for each in shown(shell, magic).values()
        )
    assert f"{len(run.ssa) - 60:,} more rows" in shown(shell, "%clssa")["text/html"]
    assert "total" in shown(shell, "%cltimings")["text/html"]
    assert shell.run_cell("%cltimings").result.equals(run.timings)


@pytest.mark.parametrize(
    "work", ["run.values('price')", "run.quantiles()", "node.input.put(x); graph.wait()"]
)
def test_cltimings_counts_all_device_work(shell, work):
    shell.run_cell(TWICE)
    node = (graph := cx.flow.Graph()).kernel(shell.user_ns["twice"])
    shell.user_ns.update(
        run=put(dates=3).run(paths=999), graph=graph, node=node, x=np.ones(99, "f4")
    )
    assert shell.run_cell(f"%%cltimings\n{work}").result.loc["calc", "seconds"] > 0


@pytest.mark.parametrize(
    ("cell", "line", "words"),
    [
        ("%%clkernel\ndef f():\n    return 1 +* 2", 3, "SyntaxError"),
        ("%%cltimings\nx = 1\ny = 1 +* 2", 3, "SyntaxError"),
        ("%%cltimings\n\nx = 1\n[][0]", 4, "IndexError"),
        ("%%cltimings\nimport clexplore as cx\ncx.model(lambda: 1).run(0)", 3, "paths must be"),
        ("%%clkernel --paths 0\n\ndef f():\n    return 1", 3, "paths must be"),
        (
            "%%clkernel\ndef f():\n    for _ in range(2):\n        if 1:\n            [][0]",
            5,
            "IndexE",
        ),
        ("%%clkernel\ndef f():\n    stop()\n    return 1", 3, "KeyboardInterrupt"),
        ("x = 1\ntwice('text')", 2, "twice(global float *x)"),
        ("a = 1\n\nmodel.run(paths=-1)", 3, "paths must be"),
    ],
)
def test_an_error_is_short_and_at_its_cell_and_line(shell, capsys, cell, line, words):
    shell.run_cell(TWICE)
    shell.user_ns.update(model=put)
    shell.user_ns["stop"] = partial(signal.default_int_handler, signal.SIGINT, None)
    number, text = failure(shell, capsys, cell)
    assert re.findall(r"In ?\[(\d+)\], line (\d+)", text) == [(str(number), str(line))]
    assert words in text and f"clexplore{os.sep}" not in text and "get_ipython" not in text


def test_other_errors_show_as_they_always_do(shell, capsys):
    _, text = failure(shell, capsys, "import json\njson.loads('{')")
    assert "decoder.py" in text and "JSONDecodeError" in text


@pytest.mark.parametrize(
    ("cell", "line"),
    [
        ("%%clkernel\n\ndef f():\n    return np.log(cx.normal())", "def f():"),
        ("%%clkernel\nkernel void w(global int *x) { x[0] = 1 / 0; }", "# %%clkernel"),
    ],
)
def test_a_warning_is_at_its_cell(shell, cell, line):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        shell.run_cell(cell)
    assert [linecache.getline(each.filename, each.lineno).strip() for each in caught] == [line]


@pytest.mark.parametrize(
    "mention", ["// like twice(x)\n", "kernel void twice(global float *x);\n", "#define A twice\n"]
)
def test_a_cell_that_fails_to_build_spares_a_kernel_that_it_only_mentions(shell, mention):
    shell.run_cell(TWICE)
    assert not shell.run_cell(
        f"%%clkernel\n{mention}kernel void b(global float *x) {{ twice(x) }}"
    ).success
    shell.user_ns["twice"](x := np.ones(2, "f4"))
    assert x.tolist() == [2, 2]
