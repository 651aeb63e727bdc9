import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import clexplore as cx
from clexplore.examples import asian, put
from clexplore.executor import cluster, loop
from clexplore.runtime.selection import resolve
from clexplore.simulate.sets import SETS_OF_A_GREEK
from tests.executor.places import PRIME, assert_same, local_client
from tests.helpers import ROOT, wait_until

pytestmark = pytest.mark.xdist_group("cluster")


def on_workers(client, function):
    return list(client.run(function).values())


def test_a_killed_worker_is_replaced_and_the_run_outlives_its_cluster(monkeypatch):
    settings, solve, calls = {"paths": PRIME, "greeks": True}, loop.solved, []
    whole = put(dates=12).run(**settings)

    def kill_in_mid_run(*arguments):
        calls.append(arguments)
        if len(calls) == 6:
            os.kill(victim, signal.SIGKILL)
        return solve(*arguments)

    with local_client() as client:
        victim = on_workers(client, os.getpid)[0]
        monkeypatch.setattr(loop, "solved", kill_in_mid_run)
        run = put(dates=12).run(client=client, **settings)
        assert len(calls) == 11 + SETS_OF_A_GREEK * 2 * 11  # Fits and their adjoints.
        assert victim not in on_workers(client, os.getpid)
    assert_same(run, whole)
    np.testing.assert_allclose(run.values(), whole.values(), atol=1e-12)
    with pytest.raises(cx.Error, match="client is closed"):
        put.run(client=client)


def test_an_interrupt_cancels_the_work_and_frees_it(client, interrupt):
    def held():
        return on_workers(client, lambda: resolve().pool.active_blocks)

    asian.plan(paths=1e11, client=client)
    before = held()
    with interrupt(lambda: min(np.subtract(held(), before)) > 0), pytest.raises(KeyboardInterrupt):
        asian.run(paths=1e11, client=client)
    assert held() == before
    assert wait_until(lambda: not any(client.processing().values()))
    assert wait_until(lambda: not client.who_has())
    assert_same(asian.run(paths=PRIME, client=client), asian.run(paths=PRIME))


def test_workers_batch_and_report_progress(client, monkeypatch, terminal, capsys):
    monkeypatch.setattr(cluster, "POLL_SECONDS", 0.002)
    settings = {"paths": PRIME, "memory_limit": "300kB", "client": client}
    run = put(dates=12).run(**settings)
    assert put(dates=12).plan(**settings)["batches"].max() > 1
    assert run.memory <= 300_000
    assert_same(run, put(dates=12).run(paths=PRIME))
    assert "%" in capsys.readouterr().err
    assert "kernel_1" in run.assembly


def test_a_workers_error_keeps_its_words(client):
    with pytest.raises(cx.Error, match="No device matches 'nothing'"):
        put.run(client=client, device="nothing")
    with pytest.raises(cx.Error, match="one name or row number"):
        put.run(client=client, device=[0, 1])


def test_a_model_from_a_notebook_cell(client, shell):
    shell.user_ns |= {"client": client, "helper": lambda x: np.maximum(x, 0)}
    cell = "def call(spot=1.0):\n    x = spot + cx.normal()\n    return helper(x - cx.mean(x))"
    whole = shell.run_cell_magic("clkernel", "--paths 5003", cell)
    for flags in (
        "--client client",
        "--memory-limit 40kB",
        f"--devices {resolve().row} {resolve().row}",
    ):
        run = shell.run_cell_magic("clkernel", f"--paths 5003 {flags}", cell)
        assert_same(run, whole)
        explorer = run.explore()
        for tab in range(len(explorer.tabs.children)):
            explorer.tabs.selected_index = tab
            assert len(explorer.tabs.children[tab].children) > 1
    assert run.device == f"{whole.device} + {whole.device}"
    with pytest.raises(cx.Error, match="there is no 'clint'"):
        shell.run_cell_magic("clkernel", "--client clint", cell)


def test_a_worker_killed_in_a_long_part_and_a_client_that_vanishes():
    def is_running():
        return all(client.run(lambda: resolve().pool.active_blocks, on_error="ignore").values())

    def kill_once_running():
        assert wait_until(is_running)
        os.kill(victim, signal.SIGKILL)

    paths = 400_003 * resolve().compute_units
    with local_client() as client, ThreadPoolExecutor() as threads:
        asian.plan(paths=paths, client=client)
        victim = on_workers(client, os.getpid)[0]
        killer = threads.submit(kill_once_running)
        run = asian.run(paths=paths, client=client)
        killer.result()
        script = (
            "from distributed import Client; from clexplore.examples import asian; "
            f"asian.run(paths=1e13, client=Client({client.scheduler.address!r}))"
        )
        with subprocess.Popen([sys.executable, "-c", script], cwd=ROOT) as other:
            assert wait_until(lambda: any(client.processing().values()))
            other.kill()
        assert wait_until(lambda: not any(on_workers(client, lambda: len(cluster._held))))
    assert_same(run, asian.run(paths=paths))
