import dataclasses
import gc
import re
import threading
from collections import OrderedDict
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pyopencl as cl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import clexplore as cx
from clexplore import ore
from clexplore.examples import asian, put, swap_cva
from clexplore.executor import memory
from clexplore.executor.local import LocalBackend
from clexplore.executor.loop import proportional_ranges
from clexplore.executor.statistics import BLOCK
from clexplore.quantities import byte_count
from clexplore.runtime.events import Timeline
from clexplore.runtime.queue import DeviceQueue
from tests.executor.places import PRIME, WORKLOADS, assert_same, mixed
from tests.helpers import builds, price


def limited(device, **limits):
    smaller = dataclasses.replace(device, programs=OrderedDict())
    smaller.capacity = device.capacity._replace(**limits)
    return smaller


@pytest.mark.parametrize(("state", "cost"), [("spilled", 0), ("recomputed", 1e9)])
@pytest.mark.parametrize("rng", ["philox", "mt19937"])
def test_state_that_does_not_fit(monkeypatch, state, cost, rng):
    monkeypatch.setattr(memory, "_SLOT_COST", cost)
    for model, greeks in ((WORKLOADS["put"], True), (mixed, ["table"])):
        common = {"paths": PRIME, "rng": rng, "greeks": greeks}
        limit = model.plan(**common)["memory"][0] // 5
        assert model.plan(memory_limit=limit, **common)["state"][0] == state
        run = model.run(memory_limit=limit, **common)
        assert_same(run, model.run(**common), 1e-8)
        assert run.memory <= limit
        assert ("spilled state" in set(run.events["name"])) == (state == "spilled")


def test_some_batches_stay_while_the_rest_take_turns(monkeypatch):
    monkeypatch.setattr(memory, "_BATCH_BYTES", 1)
    run = put.run(paths=PRIME, memory_limit="3MB")
    plan = put.plan(paths=PRIME, memory_limit="3MB").iloc[0]
    assert run.memory == plan["memory"] > 2e6
    assert plan["batches"] > 8
    assert_same(run, put.run(paths=PRIME))


def test_state_beyond_the_largest_allocation_stays_on_the_device(device):
    small = limited(device, largest_allocation=1 << 20)
    plan = put.plan(paths=PRIME, device=small).iloc[0]
    assert (plan["state"], plan["disk"]) == ("resident", 0)
    assert plan["batches"] >= 4
    assert_same(put.run(paths=PRIME, device=small), put.run(paths=PRIME))


def test_ore_gets_every_path_from_batches(device):
    def calculate(place):
        context = ore.Context(place)
        context.initiate_calculation(50_021)
        x, y = context.create_input_variates(1, 2)[0]
        context.declare_output_variable(context.apply_operation(ore.OpCode.Mult, [x, y]))
        return context.finalize_calculation()[0]

    np.testing.assert_array_equal(calculate(limited(device, memory=200_000)), calculate(device))


def test_a_device_that_others_have_filled(device):
    class Crowded:
        def __getattr__(self, name):
            return getattr(crowded.real_pool, name)

        def allocate(self, size):
            if self.active_bytes + size > 100e6:
                return cl.Buffer(crowded.context, cl.mem_flags.READ_WRITE, 0)
            return crowded.real_pool.allocate(size)

    crowded = limited(device)
    crowded.real_pool, crowded.pool = crowded.pool, Crowded()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cl, "MemoryError", cl.Error)  # No driver runs out of memory on request.
        run = put.run(paths=700_001, device=crowded)
    assert run.memory < 100e6
    assert_same(run, put.run(paths=700_001))


@pytest.mark.parametrize("model", [asian, put, swap_cva])
@pytest.mark.parametrize("greeks", [None, True])
def test_the_plan_foretells_the_run(device, model, greeks):
    before, plan = len(device.programs), model.plan(paths=PRIME, greeks=greeks).iloc[0]
    assert len(device.programs) == before
    run = model.run(paths=PRIME, greeks=greeks)
    assert (plan["parts"], plan["kernels"]) == (len(run.parts), run.parts["kernel"].nunique())
    assert (plan["memory"], plan["batches"]) == (run.memory, 1)
    assert plan["regressions"] == len(run.regressions)


def test_what_cannot_fit_is_refused_with_a_size_that_does():
    with pytest.raises(MemoryError, match="memory_limit is 1 kB") as refusal:
        put(dates=5).run(paths=1000, memory_limit="1kB")
    needed = re.search(r"needs (.*?),", str(refusal.value))[1]
    assert_same(put(dates=5).run(paths=1000, memory_limit=needed), put(dates=5).run(paths=1000))
    with pytest.raises(cx.Error, match=r"rng='mt19937' take 1\.01e\+03 TB"):
        asian.run(paths=1e12, rng="mt19937")
    with pytest.raises(cx.Error, match="NumPy runs all paths at once"):
        asian.run(paths=1e12, device="numpy")


def test_paths_past_32_bits_have_their_own_draws(device):
    run = cx.model(lambda: cx.normal()).run(paths=10)
    job, far = run._simulation.job, range(2**32 - 128, 2**32 + 128)
    job = dataclasses.replace(job, paths=far, total=2**33, results=(0,))

    with LocalBackend([device]).start({0: job}, Timeline(), lambda done: None) as broadcast:
        (found,) = broadcast(lambda shard: shard.run_round(0, np.zeros(0)).kept[0][0])
    np.testing.assert_allclose(found, run._simulation.interpreter(far, {}).values([0])[0], 1e-13)
    assert len(set(found) | set(run.values())) == 266


def test_batches_build_nothing_more_and_repeat_bit_for_bit():
    put.run(paths=1000)
    first, again = (put.run(paths=PRIME, memory_limit="2MB") for _ in range(2))
    assert builds(first) == 0
    assert price(first) == price(again)


def test_an_interrupt_stops_every_device_and_frees_it(device, second, interrupt):
    def running():
        return device.pool.active_blocks > before and second.pool.active_blocks

    gc.collect()
    before = device.pool.active_blocks
    asian.plan(paths=1e10, device=[device, second])
    with interrupt(running), pytest.raises(KeyboardInterrupt):
        asian.run(paths=1e10, device=[device, second])
    assert (device.pool.active_blocks, second.pool.active_blocks) == (before, 0)
    assert not [each for each in threading.enumerate() if each.name.startswith("clexplore_")]


def test_progress_shows_in_batches(terminal, capsys):
    put.run(paths=PRIME, memory_limit="2MB")
    assert "%" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "size"),
    [("8MB", 8e6), ("1.5 GiB", 1.5 * 2**30), ("2k", 2000), ("1e6", 1e6), (1e6, 1e6)],
)
def test_sizes(text, size):
    assert byte_count("size", text) == size


@given(st.integers(1, 10**12), st.lists(st.floats(1e-3, 1e3), min_size=1, max_size=70))
def test_shards_cover_the_paths_in_proportion(paths, speeds):
    shards = proportional_ranges(paths, speeds)
    assert [0, *(each.stop for each in shards)] == [*(each.start for each in shards), paths]
    assert all(each.start % BLOCK == 0 for each in shards if each)
    for shard, speed in zip(shards, speeds, strict=True):
        assert abs(len(shard) - paths * speed / sum(speeds)) <= BLOCK * (len(speeds) + 2)


@settings(max_examples=25)
@given(st.integers(1, 3000), st.integers(0, 4), st.floats(-2, 3), st.integers(0, 2**32))
def test_any_batches_agree_with_the_interpreter(paths, kind, threshold, seed):
    @cx.model
    def fitted(threshold=0.0, slope=1.0, shift=0.0):
        x, y = cx.normal(), cx.normal()
        given = [slope * x + shift, y]
        return cx.expect(np.exp(x) + y, given=given, where=y > threshold, order=2) * (y > threshold)

    model = fitted(threshold, *[(1, 0), (0, 0.1), (1e3, 1e6), (1e-6, 0), (0, 0)][kind])
    limit = model.plan(paths=min(paths, 256))["memory"][0]
    run = model.run(paths=paths, seed=seed, memory_limit=limit)
    assert_same(run, model.run(paths=paths, seed=seed, device="numpy"), 1e-7)


def test_overlapping_runs_keep_their_own_streams(device):
    @cx.model
    def centred():
        z = cx.normal()
        for _ in range(6):
            z = z - 0.5 * cx.mean(z) + cx.normal()
        return z

    def mean(seed, **place):
        return price(centred.run(paths=2000, seed=seed, rng="mt19937", **place))

    with ThreadPoolExecutor(3) as threads:
        found = list(threads.map(partial(mean, device=[device, device]), range(6)))
    np.testing.assert_allclose(found, [mean(seed, device="numpy") for seed in range(6)], atol=1e-12)


def test_nan_and_overflow_in_a_fit_do_in_shards_what_they_do_whole(device):
    shards = {"paths": 2000, "device": [device, device]}
    for fit in (lambda z: cx.mean(np.log(z + 2)), lambda z: cx.expect(z, given=[np.log(z + 2)])):
        with pytest.warns(cx.ModelWarning, match="`log`"):
            assert np.isnan(price(cx.model(lambda fit=fit: fit(cx.normal())).run(**shards)))
    huge = cx.model(lambda: cx.mean(1e160 * np.exp(cx.normal())) / 1e160)
    assert price(huge.run(**shards)) == pytest.approx(price(huge.run(paths=2000)), rel=1e-12)


def test_a_run_tries_again_when_its_first_allocation_fails(device, monkeypatch):
    allocate, refused = DeviceQueue.allocate, []

    def refuse_once(queue, size, purpose):
        if not refused:
            refused.append(purpose)
            cl.Buffer(device.context, cl.mem_flags.READ_WRITE, 0)
        return allocate(queue, size, purpose)

    whole = put.run(paths=20_000)
    monkeypatch.setattr(cl, "MemoryError", cl.Error)
    monkeypatch.setattr(DeviceQueue, "allocate", refuse_once)
    run = put.run(paths=20_000)
    assert run.memory <= whole.memory // 2
    assert_same(run, whole)
