"""One device, batches, two devices and a cluster give one answer."""

import numpy as np
import pandas as pd
import pyopencl as cl
import pytest

import clexplore as cx
from clexplore.examples import put, scripts
from clexplore.executor import loop
from clexplore.runtime.programs import BuiltProgram
from tests.executor.places import PRIME, WORKLOADS, assert_same, mixed
from tests.helpers import builds

pytestmark = pytest.mark.xdist_group("cluster")


@pytest.fixture(params=["batches", "devices", "cluster"])
def place(request, device, second):
    """Gives the settings that split a run of this model."""

    def settings(model, **others):
        if request.param == "batches":
            limit = int(model.plan(**others)["memory"][0] * 0.45)
            # A large GPU first gives up work groups, and meets that limit in one batch.
            while (plan := model.plan(memory_limit=limit, **others).iloc[0])["batches"] == 1:
                limit //= 2
            assert plan["memory"] <= limit
            return {"memory_limit": limit}
        if request.param == "devices":
            return {"device": [device, second]}
        return {"client": request.getfixturevalue("client")}

    return settings


@pytest.mark.parametrize("name", WORKLOADS)
def test_workloads_and_their_greeks(place, name):
    model, settings = WORKLOADS[name], {"paths": PRIME, "greeks": True}
    assert_same(model.run(**settings, **place(model, **settings)), model.run(**settings))


def test_means_data_refined_fits_and_tables(place):
    settings = {"greeks": ["table"], "greeks_of": ["fits", "centred"]}
    whole, split = mixed.run(**settings), mixed.run(**settings, **place(mixed, **settings))
    assert_same(split, whole, 1e-8)
    np.testing.assert_array_equal(split.values("data"), np.linspace(0, 1, PRIME))
    np.testing.assert_allclose(split.values("fits"), whole.values("fits"), atol=1e-7)


def test_fast_maths_and_seven_rounds(place):
    model, settings = WORKLOADS["put"], {"paths": PRIME, "rng": "philox7", "fast": True}
    whole, split = model.run(**settings), model.run(**settings, **place(model, **settings))
    np.testing.assert_allclose(split.values(), whole.values(), atol=1e-12)
    exact = model.run(PRIME, rng="philox7", device="numpy").summary["mean"].iloc[0]
    assert 1e-11 < abs(split.summary["mean"].iloc[0] - exact) < 1e-3


@pytest.mark.parametrize("rng", ["threefry", "mt19937", "lfg"])
def test_every_rng(place, rng):
    model, settings = WORKLOADS["put"], {"paths": PRIME, "rng": rng}
    whole, split = model.run(**settings), model.run(**settings, **place(model, **settings))
    assert_same(split, whole)
    np.testing.assert_allclose(split.values(), whole.values(), atol=1e-12)


@cx.model
def controlled(spot=1.0):
    s = spot * np.exp(0.1 * cx.normal(9).sum() - 0.045)
    return {"price": max(s - 1, 0), "stock": s, "spot": spot}


@pytest.mark.parametrize("method", [{"rng": "sobol"}, {"antithetic": True}], ids=str)
def test_sobol_pairs_controls_and_a_target(place, method):
    settings = {"controls": {"stock": "spot"}, "greeks": True, **method}
    where = place(controlled, paths=PRIME + 1, **settings)
    for more in {"paths": PRIME + 1}, {"stderr": 1e-5 if "rng" in method else 1e-4}:
        whole, split = (controlled.run(**settings, **more, **each) for each in ({}, where))
        assert split.paths == whole.paths
        assert_same(split, whole, 1e-7)
    np.testing.assert_allclose(split.values("price"), whole.values("price"), atol=1e-12)


def test_scramblings_with_their_own_fits_and_held_fits(place):
    model, settings = put(dates=3), {"paths": 8 * PRIME, "rng": "sobol"}
    fitted = model.run(**settings)
    assert_same(model.run(**settings, **place(model, **settings)), fitted)
    settings |= {"seed": 1, "fits": fitted}
    assert_same(model.run(**settings, **place(model, **settings)), model.run(**settings))


def test_values_inspection_quantiles_and_sweeps(place):
    model = WORKLOADS["put"]
    where = place(model, paths=PRIME)
    whole, split = model.run(paths=PRIME), model.run(paths=PRIME, **where)
    fit = whole.ssa.index[whole.ssa["op"] == "fit"][-1]
    np.testing.assert_allclose(split.inspect(fit), whole.inspect(fit), atol=1e-9)
    pd.testing.assert_frame_equal(split.quantiles(), whole.quantiles(), rtol=1e-9)
    sweeps = [model.sweep({"spot": [36, 44]}, paths=PRIME, **each) for each in (where, {})]
    pd.testing.assert_frame_equal(*sweeps, rtol=1e-9)
    again = model(spot=44).run(**split._settings())
    assert again.device == split.device
    assert again.summary["mean"].iloc[0] == pytest.approx(sweeps[1]["mean"][1], rel=1e-9)
    assert split.timings["share"].sum() == pytest.approx(1)
    assert (split.parts["seconds"] > 0).all()


def test_a_nan_is_explained(place):
    @cx.model
    def broken():
        x = cx.normal()
        return np.log(x + 3) * cx.mean(x)

    with pytest.warns(cx.ModelWarning) as expected:
        broken.run(paths=100_003)
    with pytest.warns(cx.ModelWarning, match="`log` on line") as found:
        broken.run(paths=100_003, **place(broken, paths=100_003))
    assert str(found[0].message) == str(expected[0].message)


def test_events_name_each_device(device, second):
    run = put.run(paths=PRIME, device=[device, second])
    launches = run.events[run.events["name"] == "accumulate"]
    assert set(launches["device"]) == {device.label, second.label}
    plan = put.plan(paths=PRIME, device=[device, second])
    assert plan["paths"].sum() == PRIME
    assert plan["paths"][0] % 128 == 0


def test_events_name_each_worker_and_only_sums_travel(client):
    run = put(dates=6).run(paths=200_003, client=client)
    launches = run.events[run.events["name"] == "accumulate"]
    assert set(launches["worker"]) == set(client.nthreads())
    assert launches["device"].nunique() == 2
    assert run.events["bytes"].sum() < 200_003
    assert run.device == "Dask cluster of 2 workers"


def test_fewer_paths_than_devices_or_a_block(device, second, client):
    for paths in (1, 129):
        whole = put(dates=3).run(paths=paths)
        assert_same(put(dates=3).run(paths=paths, device=[device, second, device]), whole)
        assert_same(put(dates=3).run(paths=paths, client=client), whole)


def test_a_device_without_double_joins_in_single(device, device_without_double):
    run = WORKLOADS["swap_cva"].run(paths=PRIME, device=[device, device_without_double])
    assert run.precision == "single"
    assert_same(run, WORKLOADS["swap_cva"].run(paths=PRIME, precision="single"), 1e-4)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"device": []}, "empty list"),
        ({"device": [0, "numpy"]}, "cannot share"),
        ({"client": "tcp://127.0.0.1:1"}, "distributed.Client"),
        ({"memory_limit": "lots"}, "such as '8MB'"),
        ({"memory_limit": "0MB"}, "such as '8MB'"),
        ({"memory_limit": -5}, "memory_limit"),
        ({"memory_limit": "8MB", "device": "numpy"}, "needs an OpenCL device"),
    ],
)
def test_bad_settings(settings, words):
    for call in (put.run, put.plan):
        with pytest.raises(cx.Error, match=words):
            call(**settings)


def test_a_slower_device_gets_fewer_paths(device, second, monkeypatch):
    def seconds(records, shard):
        return len(shard._job.paths) * (3 if shard._device is second else 1)

    monkeypatch.setattr(loop, "_seconds", seconds)
    shares = cx.model(lambda: cx.uniform() * 7).plan(paths=400_000, device=[device, second])[
        "paths"
    ]
    assert list(shares) == pytest.approx([300_000, 100_000], abs=256)


def test_a_runs_device_names_the_same_devices_again(device, second, monkeypatch):
    monkeypatch.setattr("clexplore.runtime.selection.all_devices", lambda: [device, second])
    model = WORKLOADS["put"]
    for devices in ([device, second], [device, second, device]):
        first = model.run(paths=PRIME, device=devices)
        again = model.run(paths=PRIME, device=first.device)
        assert again.device == first.device
        assert {device.label, second.label} <= set(again.events["device"])
        assert again.summary.equals(first.summary)
    with pytest.raises(cx.Error, match="This run was shared"):
        first.device_info()
    assert model.run(paths=10, device=device).device_info().equals(cx.device_info(device))


@pytest.mark.parametrize("paths", [300, 5000, PRIME])
def test_the_interpreter_gives_a_devices_standard_errors(paths):
    @cx.model
    def smooth(spot=1.0, table=(1.0, 2.0, 4.0)):
        return np.exp(spot * cx.normal()) * cx.take(table, np.floor(3 * cx.uniform()))

    runs = [smooth.run(paths=paths, greeks=True, device=each) for each in (None, "numpy")]
    assert_same(*runs)
    values = runs[1].values()
    slopes = values * np.log(values / smooth(spot=0.0).run(paths=paths).values())
    edges = range(384, paths, 384) if paths == PRIME else np.arange(1, 32) * paths // 32
    sections = np.split(slopes, edges)
    squares = sum(len(each) * (each.mean() - slopes.mean()) ** 2 for each in sections)
    expected = np.sqrt(squares / paths / (len(sections) - 1))
    assert runs[1].greeks["stderr"].iloc[0] == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("limit", [None, "300kB"])
def test_groups_shrink_to_what_a_built_kernel_allows(gpu_form, monkeypatch, limit):
    model, sizes, launch = put(dates=4), set(), cl.enqueue_nd_range_kernel

    def noted(queue, kernel, global_size, local_size, *others):
        sizes.add(local_size)
        return launch(queue, kernel, global_size, local_size, *others)

    expected = model.run(paths=PRIME)
    monkeypatch.setattr(BuiltProgram, "largest_group", property(lambda program: 24))
    monkeypatch.setattr(cl, "enqueue_nd_range_kernel", noted)
    run = model.run(paths=PRIME, device=gpu_form, memory_limit=limit)
    assert sizes == {(16,)}
    assert_same(run, expected)
    assert not builds(model.run(paths=PRIME, device=gpu_form, memory_limit=limit))


@cx.model
def capped(shape=0.7, cap=0.9, table=((1.0, 2.0), (3.0, 5.0))):
    x = cx.gamma(shape) + cx.chisquare(0.5, nonc=shape) + np.arctan(cx.student_t(3))
    y = min(x, cx.quantile(x, 0.9) * cap) / cx.std(x)
    return {"y": cx.interp2(x, y, [0, 4], [0, 2], table), "median": cx.quantile(y, 0.5)}


def test_draws_surfaces_and_statistics_across_paths(place):
    settings = {"paths": PRIME, "greeks": True}
    whole, split = capped.run(**settings), capped.run(**settings, **place(capped, **settings))
    assert_same(split, whole)
    for name in "quantiles", "expected_shortfall":
        frames = (getattr(run, name)([0.1, 0.99], stderr=True) for run in (split, whole))
        pd.testing.assert_frame_equal(*frames, rtol=1e-9)


def overshoot(n):
    total, rounds = np.zeros(n), 0
    while (total < 1).any():
        total[total < 1] += np.random.rand(np.sum(total < 1))
        rounds += 1
    return total.mean(), np.median(total[total > 1.5]), rounds


@pytest.mark.parametrize(("script", "given"), [(scripts.american, {"dates": 3}), (overshoot, {})])
def test_a_numpy_script(place, script, given):
    model = cx.vectorised(script).model(**given)
    whole, split = model.run(paths=PRIME), model.run(paths=PRIME, **place(model, paths=PRIME))
    assert_same(split, whole)
