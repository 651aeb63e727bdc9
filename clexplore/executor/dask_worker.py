"""What runs on a Dask worker. Sites are known by the keys of the tasks that hold them."""

import asyncio
import pickle
import threading
from collections.abc import Callable
from typing import Any

import distributed

from clexplore.executor.job import Job
from clexplore.executor.site import Answer, Site
from clexplore.runtime.device import Capacity
from clexplore.runtime.selection import resolve_opencl

_held: dict[tuple[str, str], tuple[Site, threading.Event]] = {}
"""By worker and key, since the workers of a cluster may be threads of one process."""


def hold(job: Job, device: Any) -> None:
    worker, site, ended = distributed.get_worker(), Site(job, device), threading.Event()
    key = worker.get_current_task()
    _held[worker.address, str(key)] = site, ended
    distributed.secede()  # So that a worker with one thread can take over a dead one's site.
    try:
        # A task is cancelled without a word to it, as when its client has died.
        while not ended.wait(0.25) and _is_wanted(worker, key):
            pass
    finally:
        del _held[worker.address, str(key)]
        site.close(free_pool=not ended.is_set())


def _is_wanted(worker: Any, key: Any) -> bool:
    task = worker.state.tasks.get(key)
    is_open = worker.status.name not in ("closing", "closed")
    return bool(is_open and task and task.state != "cancelled")


async def in_thread(call: Callable[[Any], Any], dask_worker: Any) -> bytes:
    """The worker's event loop must stay free. Dask's own packing would lose named tuples."""
    try:
        return pickle.dumps(await asyncio.to_thread(call, dask_worker))
    except Exception as error:
        return pickle.dumps(error)


def capacity(device: Any, worker: Any) -> Capacity:
    found, limit = resolve_opencl(device).capacity, worker.memory_manager.memory_limit
    # Dask pauses and then kills a worker whose process nears its own memory limit.
    memory = min(found.memory, int(limit) // 2) if found.is_cpu and limit else found.memory
    return found._replace(label=_named(worker, found.label), memory=memory)


def _named(worker: Any, label: str) -> str:
    return f"worker {worker.name} / {label}"


def _mine(keys: list[str], worker: Any) -> dict[str, tuple[Site, threading.Event]]:
    return {key: found for key in keys if (found := _held.get((worker.address, key)))}


def held(keys: list[str], worker: Any) -> list[str]:
    return list(_mine(keys, worker))


def answers(keys: list[str], request: Any, arguments: Any, worker: Any) -> dict[str, Answer]:
    found = {}
    for key, (site, _) in _mine(keys, worker).items():
        answer = site.answer(request, *arguments)
        spans = [
            span._replace(device=_named(worker, span.device), worker=worker.address)
            for span in answer.spans
        ]
        found[key] = answer._replace(spans=spans)
    return found


def done(keys: list[str], worker: Any) -> float:
    return min((site.done for site, _ in _mine(keys, worker).values()), default=1)


def end(keys: list[str], free_pool: bool, worker: Any) -> None:
    for site, _ in _mine(keys, worker).values():
        site.stop()
    for site, ended in _mine(keys, worker).values():
        site.close(free_pool)
        ended.set()
