"""`clexplore run`."""

import json
import subprocess
import sys
from pathlib import Path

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


BOOK = """
import datetime, enum
from dataclasses import dataclass
import pandas as pd

Side = enum.Enum("Side", "long short")

@dataclass(frozen=True)
class Market:
    spot: float = 3.0
    is_open: bool = True
    currency: str = "USD"
    day: datetime.date = datetime.date(2026, 1, 2)

TRADES = pd.DataFrame({"size": [1.0, 10], "kind": ["call", "call"], "live": [True, False]}, [*"AB"])
TRADES["kind"] = pd.Categorical(TRADES["kind"], ["call", "put"])

def book(market=Market(), trades=TRADES, side=Side.long, curve=np.ones(2), terms={"cap": None}):
    signs = np.where(trades["kind"] == "put", -1, 1)
    return {
        "market": market.spot * market.is_open + 100 * (market.currency == "EUR") + market.day.day,
        "trades": (trades["size"] * trades["live"] * signs).sum(),
        "rest": (side is Side.short) + sum(2 * curve + 1) + (terms["cap"] or 0),
    }
"""


@pytest.fixture
def book(file, capsys):
    def run(*assignments):
        Path(file).write_text(BOOK)
        status = main(["run", file, "--device", "numpy", "--json", "--set", *assignments])
        out, err = capsys.readouterr()
        return err if status else [row["mean"] for row in json.loads(out)["summary"]]

    return run


@pytest.mark.parametrize(
    ("assignments", "expected"),
    [
        (["market.is_open=false", "market[day]=2026-03-09"], [9, 1, 6]),
        (["market.currency=EUR", "market.spot=4"], [106, 1, 6]),
        (["trades[B, live]=true", "trades[A, kind]=put", "trades[B, size]=20"], [5, 19, 6]),
        (["side=short", "curve=[1, 2, 3]", "terms.cap=0.5"], [5, 1, 16.5]),
    ],
)
def test_a_value_is_read_as_the_kind_that_it_replaces(book, assignments, expected):
    assert book(*assignments) == expected


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("market.spot=1,5", "takes a number"),
        ("market.spot=True", "takes a number"),
        ("market.is_open=0", "takes true or false"),
        ("market.day=tomorrow", "ISO date"),
        ("side=up", "one of long, short"),
        ("trades[A, kind]=swap", "cannot hold 'swap'"),
        ("curve=flat", "Python literal"),
        ("trades=trades.csv", "cannot make a DataFrame"),
        ("market=Market()", "cannot make a Market"),
        ("market.sopt=1", "market.spot"),
    ],
)
def test_a_value_of_another_kind_is_refused(book, assignment, message):
    assert message in book(assignment)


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
