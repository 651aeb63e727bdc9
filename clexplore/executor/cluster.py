"""The workers of a Dask cluster as a crew.

A site is the result of a task, so Dask makes a new one on another worker when its own has died.
"""

import asyncio
import numbers
import time
import uuid
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import distributed

from clexplore.errors import DeviceError, UsageError
from clexplore.executor.crew import POLL_SECONDS, Ask, Member, Report
from clexplore.executor.job import Job
from clexplore.executor.site import Answer, Site
from clexplore.runtime.device import Capacity
from clexplore.runtime.selection import resolve_opencl

_sites: weakref.WeakKeyDictionary[Site, str] = weakref.WeakKeyDictionary()
"""On a worker: its sites, each with its run's token."""


class Cluster:
    def __init__(self, client: Any, device: Any) -> None:
        if not isinstance(client, distributed.Client) or client.asynchronous:
            raise UsageError(f"client takes a synchronous distributed.Client, not {client!r}.")
        if not (device is None or isinstance(device, str | numbers.Integral)):
            raise UsageError(
                "With a client, each worker looks `device` up for itself, so it must be one name "
                f"or row number, not {device!r}. Start a worker for each device."
            )
        self.client, self.device = client, device
        self.arguments = {"client": client, "device": device}
        self.members: Sequence[Member] = self._members()

    @property
    def is_open(self) -> bool:
        return bool(self.client.status == "running")

    def _members(self) -> list[Member]:
        if not self.is_open:
            raise DeviceError("This Dask client is closed. Start a new one.")
        workers = sorted(self.client.nthreads())
        if not workers:
            raise DeviceError(
                "The cluster has no workers. client.wait_for_workers(n) waits for them."
            )
        futures = [self._submit(worker, _capacity, self.device) for worker in workers]
        return list(map(Member, self._gather(futures, lambda: None), workers))

    def _submit(self, worker: str, function: Callable[..., Any], *arguments: Any) -> Any:
        place = {"workers": [worker], "allow_other_workers": True}
        return self.client.submit(
            function, *arguments, key=f"clexplore-{uuid.uuid4().hex}", **place
        )

    def _gather(self, futures: list[Any], poll: Callable[[], None]) -> list[Any]:
        try:
            while not any(future.status == "error" for future in futures):
                with suppress(TimeoutError):
                    distributed.wait(futures, POLL_SECONDS)
                    break
                poll()
            return list(self.client.gather(futures))
        except distributed.KilledWorker as error:
            raise DeviceError(
                f"Worker after worker died on this run, perhaps for lack of memory. Try a "
                f"memory_limit. Dask says: {error}"
            ) from None
        except BaseException:
            self.client.cancel(futures)
            raise

    @contextmanager
    def working(self, jobs: Sequence[tuple[Member, Job]]) -> Iterator[Ask]:
        token, workers = uuid.uuid4().hex, [member.place for member, _ in jobs]
        sites = [self._submit(member.place, Site, job, self.device) for member, job in jobs]

        def ask(request: Any, arguments: tuple[Any, ...], report: Report) -> list[Answer]:
            sent, task = time.perf_counter(), partial(_answer, token, request, arguments)
            futures = [
                self._submit(*pair)
                for pair in zip(workers, [task] * len(sites), sites, strict=True)
            ]
            answers = self._gather(
                futures, lambda: report(min(self._on_all(_done, token), default=0))
            )
            workers[:] = [answer.worker for answer in answers]  # A site stays where it has moved.
            return [_on_this_clock(answer, sent) for answer in answers]

        try:
            yield ask
        finally:
            if self.is_open:
                self.client.cancel(sites)
                self._on_all(_close, token)

    def _on_all(self, function: Callable[[str], Any], token: str) -> list[Any]:
        """Outside the workers' task threads, which may all be busy."""
        found = self.client.run(function, token, on_error="ignore")
        return [each for results in found.values() for each in results]

    def __str__(self) -> str:
        count = len(self.members)
        return f"Dask cluster of {count} worker{'s' * (count > 1)}"


def _on_this_clock(answer: Answer, sent: float) -> Answer:
    """Machines have their own clocks, so a request counts as begun when it was sent."""
    shift = sent - answer.began
    spans = [span._replace(start=span.start + shift, end=span.end + shift) for span in answer.spans]
    return answer._replace(spans=spans)


def _named(label: str) -> str:
    return f"worker {distributed.get_worker().name} / {label}"


def _capacity(device: Any) -> Capacity:
    capacity = resolve_opencl(device).capacity
    return capacity._replace(label=_named(capacity.label), memory=_allowed(capacity))


def _allowed(capacity: Capacity) -> int:
    """Dask pauses and then kills a worker whose process nears its own memory limit."""
    limit = distributed.get_worker().memory_manager.memory_limit
    return min(capacity.memory, int(limit) // 2) if capacity.is_cpu and limit else capacity.memory


def _answer(token: str, request: Any, arguments: tuple[Any, ...], site: Site) -> Answer:
    _sites[site] = token
    answer, address = site.answer(request, *arguments), distributed.get_worker().address
    spans = [span._replace(device=_named(span.device), worker=address) for span in answer.spans]
    return answer._replace(spans=spans, worker=address)


def _of(token: str) -> list[Site]:
    return [site for site, its in list(_sites.items()) if its == token]


def _done(token: str) -> list[float]:
    return [site.done for site in _of(token)]


async def _close(token: str) -> list[None]:
    sites = _of(token)
    for site in sites:
        site.stop()
    return await asyncio.gather(*(asyncio.to_thread(site.close) for site in sites))
