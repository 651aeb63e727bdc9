import pytest

import clexplore as cx
from tests.helpers import builds, price

CALL = """
def growth(vol):
    return np.exp(vol * cx.normal() - vol**2 / 2)

def forward(spot=100, vol=0.2):
    return {"price": spot * growth(vol) * 1.0}
"""


def test_a_cell_may_hold_a_numpy_script(shell):
    cell = "def area(r=2.0, m=5000):\n    return (r * np.random.rand(m) * r).mean() + 0 * m"
    run = shell.run_cell(f"%%clkernel --vectorised m --paths 1e4 --greeks r\n{cell}").result
    assert run.paths == 10_000 and run.greeks["value"].tolist() == pytest.approx([2], abs=0.05)
    assert "np.random.rand" in run.source and run.explore() is not None
    assert shell.user_ns["area"](r=1) == pytest.approx(0.5, abs=0.02) and cx.last().paths == 5000


def test_the_last_function_becomes_a_model_and_runs(shell):
    run = shell.run_cell(
        "%%clkernel --paths 1e4 --seed 7 --precision single --rng philox" + CALL
    ).result
    assert (run.paths, run.seed, run.precision) == (10_000, 7, "single")
    assert price(run) == pytest.approx(100, abs=1)
    assert isinstance(shell.user_ns["forward"], cx.Model)
    assert cx.last() is run
    assert "// line 3: return np.exp(vol * cx.normal()" in run.source


def test_out_quiet_and_device(shell):
    assert shell.run_cell("%%clkernel --quiet --out result --device numpy" + CALL).result is None
    assert shell.user_ns["result"].device == "numpy"


def test_fast_and_no_fast_overrule_the_current_choice(shell):
    for current in False, True:
        cx.use("numpy", fast=current)
        runs = [shell.run_cell(f"%%clkernel {flag}{CALL}") for flag in ("", "--fast", "--no-fast")]
        assert [each.result.fast for each in runs] == [current, True, False]


def test_the_flags_of_smaller_errors(shell):
    cell = """
def curve():
    z = cx.normal()
    return {"y": cx.expect(np.exp(z), z), "z": z, "square": z * z, "one": 1}
"""

    def settings(flags):
        run = shell.run_cell(f"%%clkernel --device numpy {flags}{cell}").result
        return run.inspection.settings

    first = settings("--antithetic --controls z=0,square=one --stderr y=0.01 --out fitted")
    assert (first["antithetic"], first["stderr"]) == (True, {"y": 0.01})
    assert first["controls"] == {"z": 0, "square": "one"}
    second = settings("--rng sobol --stderr 1e-2 --seed 1 --fits fitted")
    assert (second["rng"], second["stderr"], second["fits"].seed) == ("sobol", 0.01, 42)


def test_editing_a_number_in_the_cell_builds_nothing(shell):
    shell.run_cell("%%clkernel" + CALL)
    run = shell.run_cell("%%clkernel\n" + CALL.replace("* 1.0}", "* 2.5}  # edited")).result
    assert builds(run) == 0
    assert price(run) == pytest.approx(250, abs=1)


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("return sorted([s, -s])", "np.where"),
        ("return undefined", "NameError"),
        ("return (s", "SyntaxError"),
    ],
)
def test_errors_point_at_the_line_of_the_cell(shell, capsys, statement, message):
    assert not shell.run_cell(f"%%clkernel\ndef f():\n    s = cx.normal()\n    {statement}").success
    output = capsys.readouterr().out
    assert message in output
    assert f"----> 4     {statement}" in output or "line 4" in output
    assert "tracer.py" not in output


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("%%clkernel --path 10" + CALL, "Did you mean '--paths'"),
        ("%%clkernel --paths lots" + CALL, "invalid number value: 'lots'"),
        ("%%clkernel --out 1x" + CALL, "--out"),
        ("%%clkernel --controls price" + CALL, "takes NAME=VALUE"),
        ("%%clkernel --fits nothing" + CALL, "there is no 'nothing'"),
        ("%%clkernel\nx = 1", "needs a function"),
    ],
)
def test_a_wrong_use_gets_one_line(shell, capsys, cell, message):
    assert isinstance(shell.run_cell(cell).error_in_exec, cx.Error)
    (line,) = capsys.readouterr().out.splitlines()
    assert message in line
