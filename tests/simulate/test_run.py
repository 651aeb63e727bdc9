import inspect
import time

import numpy as np
import pytest

import clexplore as cx
from clexplore.examples import asian, put, swap_cva
from clexplore.executor import memory
from clexplore.runtime import pacing
from tests.helpers import price, python


def test_summary_is_the_statistics_of_the_values(either):
    run = swap_cva.run(paths=10_007)
    values = np.column_stack([run.values("cva"), run.values("epe")])
    np.testing.assert_allclose(run.summary["mean"], values.mean(axis=0), rtol=1e-12)
    np.testing.assert_allclose(run.summary["std"], values.std(axis=0, ddof=1), rtol=1e-12)
    np.testing.assert_allclose(run.summary["stderr"], run.summary["std"] / np.sqrt(10_007))
    assert "true error may be larger" in repr(run)
    with pytest.raises(KeyError, match="Did you mean 'cva'"):
        run.values("cvaa")


def test_an_exercise_decision_does_not_count_as_fitted():
    assert not put.run(paths=100, device="numpy").summary["fitted"].any()


def test_runs_repeat_bit_for_bit_however_the_launches_are_split(monkeypatch):
    first = put.run(paths=50_001)
    put(spot=50).run(paths=777, seed=1)
    monkeypatch.setattr(pacing, "_COST_PER_COMPUTE_UNIT", 1000)
    second = put.run(paths=50_001)
    assert len(second.events) > len(first.events)
    assert second.summary.equals(first.summary)
    np.testing.assert_array_equal(
        *(np.stack(run.regressions["coefficients"]) for run in (first, second))
    )


def test_values_are_still_this_runs_after_later_runs(monkeypatch):
    run = put.run(paths=5000)
    put(spot=30).run(paths=6000, seed=3)
    monkeypatch.setattr(memory, "_BATCH_BYTES", 1)
    assert run.values("price").mean() == pytest.approx(price(run), rel=1e-13)


def test_inspect_gives_any_value_on_every_path():
    run, oracle = (put(dates=3).run(paths=500, device=where) for where in (None, "numpy"))
    for value in run.ssa.drop_duplicates("op", keep="last").index:
        assert run.inspect(value).shape == (500,)
        np.testing.assert_allclose(
            run.inspect(value), oracle.inspect(value), rtol=1e-10, atol=1e-12
        )
    with pytest.raises(cx.Error, match="no value -1"):
        run.inspect(-1)


def test_ssa_knows_parts_and_lines():
    ssa = put(dates=3).run(paths=10, device="numpy").ssa
    lines, first = inspect.getsourcelines(put._function)
    fits = ssa[ssa["op"] == "fit"]
    assert fits["part"].tolist() == [0, 1]
    assert all("cx.expect" in lines[line - first] for line in fits["line"])
    assert all(argument < value for value, args in ssa["args"].items() for argument in args)


def test_timings_add_up_to_the_wall_time_and_come_from_the_events():
    put.run(paths=20_000)  # Launches that overlap a build would count as that.
    start = time.perf_counter()
    run = put.run(paths=20_000)
    wall = time.perf_counter() - start
    timings, events = run.timings, run.events
    assert list(timings.index) == ["data copy", "build", "calc", "host"]
    assert 0 < timings["seconds"].sum() <= wall
    assert timings["share"].sum() == pytest.approx(1)
    launches = events[events["phase"] == "calc"]
    assert timings.loc["calc", "seconds"] == pytest.approx(launches["seconds"].sum(), rel=0.05)
    assert run.parts["seconds"].sum() == pytest.approx(launches.dropna()["seconds"].sum())
    assert not launches["bytes"].any()


def test_the_mean_of_very_many_single_precision_values():
    summary = cx.model(lambda: cx.uniform() + 1).run(paths=1e8, precision="single").summary.iloc[0]
    assert summary["mean"] == pytest.approx(1.5, abs=4 * summary["stderr"])
    assert summary["stderr"] == pytest.approx(12**-0.5 / 1e4, rel=1e-3)


def test_a_large_mean_with_a_tiny_spread(either):
    run = cx.model(lambda: 1e9 + 1e-3 * cx.normal()).run(paths=100_003)
    deviations = run.values() - 1e9
    assert price(run) - 1e9 == pytest.approx(deviations.mean(), abs=2e-7)
    assert run.summary["std"].iloc[0] == pytest.approx(deviations.std(ddof=1), rel=1e-9)


def test_nan_reaches_the_result_with_a_warning(either):
    @cx.model
    def careless(x):
        harmless = np.where(x > 0, np.sqrt(x), 0)
        culprit = np.log(x + 1)
        return {"fine": harmless, "broken": harmless + culprit}

    with pytest.warns(
        cx.ModelWarning, match=r"'broken' .* 2 of 4 paths.*`log` on line \d+ \(`culprit"
    ):
        run = careless(cx.pathwise([1, -2, -0.5, -3])).run()
    assert np.isnan(price(run, "broken"))
    assert price(run, "fine") == 0.25


def test_infinity_stays_infinity(either):
    with pytest.warns(cx.ModelWarning, match="1 of 2 paths.*`divide`"):
        assert price(cx.model(lambda: 1 / cx.pathwise([0, 1])).run()) == np.inf


def test_nan_in_a_regression_is_reported_though_a_comparison_hides_it(either):
    @cx.model
    def hidden():
        z = cx.normal()
        return z > cx.expect(z, given=[np.sqrt(z)])

    with pytest.warns(cx.ModelWarning, match=r"regression on line \d+.* of 100 paths.*`sqrt`"):
        hidden.run(paths=100)


def test_an_interrupt_stops_a_long_run_and_leaves_everything_usable(
    device, capsys, interrupt, terminal
):
    before = asian.run(paths=1000).summary
    with pytest.raises(KeyboardInterrupt), interrupt(when=lambda: "%" in capsys.readouterr().err):
        asian.run(paths=1e12)
    assert device.pool.active_blocks == 0
    assert asian.run(paths=1000).summary.equals(before)


def test_many_runs_hold_no_device_memory(device):
    runs = [put(dates=5).run(paths=200_000 + 9000 * count) for count in range(100)]
    assert device.pool.active_bytes == 0
    assert device.pool.managed_bytes < 1.5 * runs[-1].memory + 300e6


def test_threads_can_share_a_device():
    from concurrent.futures import ThreadPoolExecutor

    def priced(spot):
        return price(put(spot=spot).run(paths=2000))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(priced, range(30, 42))) == list(map(priced, range(30, 42)))


def test_names_stay_text_in_html():
    html = cx.model(lambda: {"<script>": cx.normal()}).run(paths=9, device="numpy")._repr_html_()
    assert "<script>" not in html
    assert "&lt;script&gt;" in html


def test_import_touches_no_device_and_no_notebook_library():
    code = (
        "import sys, clexplore; from clexplore.runtime.drivers import platforms;"
        "loaded = {'IPython', 'ipywidgets', 'matplotlib'} & set(sys.modules);"
        "print(platforms.cache_info().misses, loaded)"
    )
    assert python("-c", code).stdout == "0 set()\n"


def test_tables_that_stay_on_the_device_are_never_another_runs():
    """More kinds of run than are kept, in an order that both reuses and replaces them."""

    @cx.model
    def scaled(factor=1.0):
        return factor * (cx.uniform() < 2)

    for factor, paths in np.random.default_rng(5).integers(1, [12, 4], (80, 2)):
        run = scaled(float(factor)).run(1000 * paths)
        assert run.summary["mean"].item() == factor


def test_a_run_with_another_seed_copies_only_its_results():
    put.run(1000)
    copies = put.run(1000, seed=1).events.query("phase == 'data copy'")
    assert set(copies["name"]) == {"summary", "fits"}


def test_each_summary_is_a_frame_of_its_own():
    first, second = put.run(1000), put(spot=30).run(1000)
    mine, expected = first.summary, first.values().mean()
    assert second.summary["mean"].item() == pytest.approx(second.values().mean())
    assert mine["mean"].item() == pytest.approx(expected)
    mine.iloc[0] = 0.0, 0.0, 0.0, True
    mine.index.name = mine.columns.name = "changed"
    again = first.summary
    assert (again.index.name, again.columns.name, again["fitted"].item()) == ("output", None, False)
    assert again["mean"].item() == pytest.approx(expected)
