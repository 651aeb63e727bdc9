import re
import time

import clexplore as cx
from clexplore.display import progress
from clexplore.examples import put
from tests.helpers import wait_until


def test_a_bar_gives_the_time_left_and_leaves_a_clean_line(terminal, capsys, monkeypatch):
    clock = iter([0, 100, 110])
    monkeypatch.setattr(progress.time, "perf_counter", lambda: next(clock))
    with progress.Progress(10) as bar:
        bar.reach(1)
        bar.reach(4)
    monkeypatch.undo()
    *_, last, blank, end = capsys.readouterr().err.split("\r")
    assert last.endswith("40%, 20 s left")
    assert (blank, end) == (" " * len(last), "")


def test_a_pipe_gets_no_bar(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    put.run(paths=50_000, memory_limit="2MB")
    assert "%" not in capsys.readouterr().err


def test_a_pipe_is_told_once_of_a_long_wait(capsys):
    seen = []
    with progress.waiting("Building", piped=0.01):
        assert wait_until(lambda: seen.append(capsys.readouterr().err) or "".join(seen))
        time.sleep(0.1)
    assert re.fullmatch(r"Building, \d+ s so far\.\n", "".join(seen) + capsys.readouterr().err)


def test_a_trace_and_a_build_say_which_they_are(terminal, capsys):
    def slow():
        time.sleep(0.1)
        return cx.normal() ** 3 // 1.2345

    cx.model(slow).run(paths=10)
    text = capsys.readouterr().err
    assert text.index("Tracing") < text.index("Building the model")
