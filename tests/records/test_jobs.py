"""`clexplore run`."""

import json
import subprocess
import sys

import pytest

import clexplore as cx
from clexplore.cli import main

MODEL = """
from dataclasses import dataclass
import numpy as np
from beside import SHIFT

@dataclass(frozen=True)
class Market:
    vol: float

def forward(spot=36.0, market=Market(0.2), side="long", is_on=True, free=None, flag=np.True_):
    assert is_on is True, f"is_on is {is_on!r}"
    assert free is None and flag, f"they are {free!r} and {flag!r}"
    print("tracing")
    if side == "bad":
        return {}[side]
    return {"price": np.log(spot) * np.exp(market.vol * cx.normal()) + SHIFT}

if __name__ == "__main__":
    raise SystemExit("not for a job")
"""


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "beside.py").write_text("SHIFT = 1")
    (tmp_path / "model.py").write_text(MODEL)
    return str(tmp_path / "model.py")


def test_a_job_prints_json_alone_and_saves_its_run(file, tmp_path):
    flags = ["--set", "spot=1", "market.vol=0.0", "--paths", "1e3", "--greeks", "spot", "--json"]
    words = [sys.executable, "-m", "clexplore", "run", file, *flags, "--save", tmp_path / "a.clrun"]
    done = subprocess.run(words, capture_output=True, text=True, check=True)
    found = json.loads(done.stdout)
    assert (found["paths"], found["summary"][0]["mean"], found["greeks"][0]["value"]) == (
        1000,
        1,
        1,
    )
    assert "tracing" in done.stderr and cx.load(tmp_path / "a.clrun").parameters["spot"] == 1


def test_a_job_prints_a_table(file, capsys):
    assert main(["run", file, "--device", "numpy", "--set", "spot=1"]) == 0
    assert capsys.readouterr().out.splitlines()[-1].split()[:3] == ["price", "1", "0"]


@pytest.mark.filterwarnings("ignore::clexplore.ModelWarning")
@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--set", "spt=1"], "spot"),
        (["--set", "is_on=false"], "is_on is False"),
        (["--set", "free=false", "flag=FALSE"], "they are False and False"),
        (["--set", "market.vol=20%"], "takes a number"),
        (["--set", "side=bad"], "KeyError"),
        (["--set", "spot=-1", "--json"], "NaN"),
        (["--save", "no/such/folder/a.clrun"], "no folder"),
        (["--fits", "none.clrun"], "no file"),
    ],
)
def test_a_failure_has_a_status_and_a_cause(file, flags, message, capsys):
    assert main(["run", file, "--device", "numpy", *flags]) == 1
    assert message in capsys.readouterr().err
