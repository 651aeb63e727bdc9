import pandas as pd
import pytest

import clexplore as cx
from clexplore.examples import put
from clexplore.runtime import history

FRAMES = {
    "cltimings": "timings",
    "clparts": "parts",
    "clssa": "ssa",
    "clregressions": "regressions",
}
MAGICS = [*FRAMES, "clsource", "clexplore", "clinfo", "cldevices", "clkernel"]


def test_a_magic_gives_the_frame_of_the_named_run_or_the_latest(shell):
    shell.user_ns["first"] = first = put(dates=3).run(paths=100)
    latest = put(dates=4).run(paths=100, device="numpy")
    for magic, frame in FRAMES.items():
        pd.testing.assert_frame_equal(shell.run_line_magic(magic, "first"), getattr(first, frame))
        pd.testing.assert_frame_equal(shell.run_line_magic(magic, ""), getattr(latest, frame))
    assert shell.run_line_magic("clsource", "first") == first.source
    assert shell.run_line_magic("clexplore", "").run is latest
    assert shell.run_line_magic("clinfo", "first").loc["ore_name", "value"] == first.device
    assert isinstance(shell.run_line_magic("cldevices", ""), cx.DevicePicker)


def test_cell_timings_cover_every_run_in_the_cell(shell):
    shell.user_ns["put"] = put
    timings = shell.run_cell_magic("cltimings", "", "runs = [put.run(paths=n) for n in (99, 9999)]")
    calc = sum(run.timings.loc["calc", "seconds"] for run in shell.user_ns["runs"])
    assert timings.loc["calc", "seconds"] == pytest.approx(calc)
    assert timings["share"].sum() == pytest.approx(1)
    assert shell.run_cell_magic("cltimings", "", "x = 1").loc["host", "share"] == 1


def test_cell_timings_run_the_cells_magics_and_show_its_last_value(shell, capsys):
    result = shell.run_cell("%%cltimings\nwhere = %pwd\n6 * 7").result
    assert "42" in capsys.readouterr().out and shell.user_ns["where"]
    assert result.loc["host", "share"] == 1


@pytest.mark.parametrize("magic", MAGICS)
def test_help_has_an_example(shell, magic):
    text = (shell.find_line_magic(magic) or shell.find_cell_magic(magic)).__doc__
    assert f"%{magic}" in text.partition("Example::")[2]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("%clssa", "Nothing has run yet"),
        ("%clparts --all", "does not take '--all'"),
        ("%clsource x", "'x' is not"),
    ],
)
def test_a_wrong_use_gets_one_line(shell, capsys, monkeypatch, line, message):
    monkeypatch.setattr(history, "_latest", None)
    assert not shell.run_cell(line).success
    (printed,) = capsys.readouterr().out.splitlines()
    assert message in printed
