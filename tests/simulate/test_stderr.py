"""Runs that go on until they are accurate enough."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import clexplore as cx
from clexplore.errors import InputError, LimitError
from clexplore.simulate import growing
from tests.helpers import price
from tests.simulate.options import black, call, centred, covered


def test_it_stops_at_a_power_of_two_that_meets_each_target(either):
    run = call.run(stderr={"price": 0.03, "digital": 0.01}, greeks=["spot"], greeks_of="price")
    assert run.paths == 1 << 18 and 0.015 < run.summary.loc["price", "stderr"] <= 0.03
    plain = call.run(run.paths, greeks=["spot"], greeks_of="price")
    pd.testing.assert_frame_equal(run.summary, plain.summary)
    pd.testing.assert_frame_equal(run.greeks, plain.greeks)
    assert run.inspection.rerun({"vol": 0.1}).paths == 1 << 16


def test_one_number_is_for_all_outputs_but_the_controls():
    run = call.run(stderr=0.02, controls={"stock": 100}, antithetic=True, device="numpy")
    assert list(run.summary["stderr"] <= 0.02) == [True, True, run.paths >= 1 << 16]


@pytest.mark.parametrize(
    ("model", "given", "truth"),
    [
        (call, {"stderr": {"price": 0.05}}, black()[0][0]),
        (call, {"stderr": {"price": 3e-4}, "rng": "sobol"}, black()[0][0]),
        (centred, {"stderr": 0.003}, 1),
    ],
    ids=["plain", "sobol", "with a mean"],
)
def test_two_errors_cover_the_truth(model, given, truth):
    runs = [model.run(seed=seed, **given) for seed in range(100)]
    assert covered([run.summary.iloc[:1] for run in runs], "mean", truth) >= 0.89


def test_sets_with_fits_keep_their_pairs_whole():
    with pytest.warns(cx.ModelWarning, match="more paths than are allowed: value is .* on 1,002"):
        run = centred.run(1002, stderr=1e-4, antithetic=True, device="numpy")
    assert run.paths == len(run.values()) == 1002 and "16 sets, each run again" in repr(run)
    assert price(run) == pytest.approx(run.values().mean())


def test_an_event_that_no_path_has_met_is_searched_for():
    rare = cx.model(lambda level: 1000.0 * (cx.normal() > level))
    assert price(rare(4.6).run(stderr=0.01)) > 0
    with pytest.warns(cx.ModelWarning, match="no error on 8,388,608 paths"):
        rare(6.5).run(stderr=0.01)
    deep = call(strike=42).run(stderr={"price": 1e-4}, seed=3, controls={"stock": 100})
    assert deep.paths > 1 << 14 and price(deep) > 58


def test_an_error_from_a_handful_of_paths_is_not_trusted():
    runs = [call(strike=190).run(stderr={"price": 0.002}, seed=seed) for seed in range(40)]
    assert min(np.count_nonzero(run.values("price")) for run in runs) > 30
    assert covered([run.summary.iloc[:1] for run in runs], "mean", black(strike=190)[0][0]) > 0.85


def test_the_interpreter_stops_before_it_runs_out_of_memory(monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=1 << 20))
    monkeypatch.setattr(cx.limits, "stderr_hours", np.inf)
    with pytest.raises(MemoryError, match=r"So far price is 7\.9.* Use an OpenCL device"):
        call.run(stderr={"price": 1e-4}, device="numpy")


def test_a_broken_output_ends_the_run():
    with pytest.warns(cx.ModelWarning, match="NaN"):
        run = cx.model(lambda: np.log(cx.normal())).run(stderr=1e-9, device="numpy")
    assert run.paths == 1 << 14


@pytest.mark.parametrize("rng", ["philox", "sobol"])
def test_a_target_that_would_take_too_long_is_refused_with_the_estimate(rng):
    with pytest.raises(LimitError, match=r"about [\d,]+ years .* digital is 0.4.*stderr_hours"):
        call.run(stderr={"digital": 1e-16}, rng=rng, device="numpy")


def test_a_long_wait_is_not_thrown_away(monkeypatch):
    monkeypatch.setattr(growing, "_WORTH_KEEPING_SECONDS", 0)
    with pytest.warns(cx.ModelWarning, match="would take about"):
        assert price(call.run(stderr=1e-9, device="numpy")) == pytest.approx(black()[0][0], abs=0.3)


def test_an_interrupt_returns_what_the_progress_showed(interrupt, terminal, capsys, monkeypatch):
    monkeypatch.setattr(cx.limits, "stderr_hours", np.inf)
    shown = []

    def has_shown():
        shown.append(capsys.readouterr().err)
        return " left" in shown[-1]

    with interrupt(has_shown), pytest.warns(cx.ModelWarning, match="Interrupted: .* no Greeks yet"):
        run = call.run(stderr={"price": 1e-6}, greeks=True)
    assert "price is 7.9" in shown[-1] and run.paths > 1 << 16
    pd.testing.assert_frame_equal(run.summary, call.run(run.paths).summary)
    capsys.readouterr()
    with interrupt(has_shown), pytest.warns(cx.ModelWarning, match="Interrupted"):
        rows = call.sweep({"spot": [100, 110]}, stderr=1e-6)
    assert set(rows["spot"]) == {100}


def test_studies_that_need_a_path_count_say_so():
    with pytest.raises(InputError, match="Give paths"):
        call.plan(stderr=0.1)
    with pytest.raises(InputError, match="Give paths"):
        call.check_greeks(stderr=0.1)
