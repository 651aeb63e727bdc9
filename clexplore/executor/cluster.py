"""The workers of a Dask cluster as a crew.

Each site lives in a task that lasts for the run, so the scheduler sees its worker as busy. The
rounds go straight to the workers, because a task for each would take several times as long.
"""

import concurrent.futures
import numbers
import pickle
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import distributed

from clexplore.display.units import counted
from clexplore.errors import DeviceError, UsageError
from clexplore.executor import dask_worker
from clexplore.executor.crew import POLL_SECONDS, Ask, Member, Report
from clexplore.executor.job import Job
from clexplore.executor.site import Answer

_RETRY_SECONDS = 0.005
_MOST_DEATHS = 3
_PATIENCE_SECONDS = 60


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
        if not self.is_open:
            raise DeviceError("This Dask client is closed. Start a new one.")
        found = sorted(_on_all(client, dask_worker.capacity, device).items())
        if not found:
            raise DeviceError(
                "The cluster has no workers. client.wait_for_workers(n) waits for them."
            )
        self.members: Sequence[Member] = [Member(capacity, worker) for worker, capacity in found]

    @property
    def is_open(self) -> bool:
        return bool(self.client.status == "running")

    @contextmanager
    def working(self, jobs: Sequence[tuple[Member, Job]]) -> Iterator[Ask]:
        posts, failed = [_Post(self, job, member.place) for member, job in jobs], True
        with concurrent.futures.ThreadPoolExecutor(1, "clexplore") as thread:
            try:
                yield partial(self._ask, thread, posts)
                failed = False
            finally:
                if self.is_open:
                    _on_all(self.client, dask_worker.end, [post.key for post in posts], failed)
                    self.client.cancel([post.task for post in posts])

    def _ask(
        self, thread: Any, posts: list["_Post"], request: Any, arguments: Any, report: Report
    ) -> list[Answer]:
        answers: dict[str, Answer] = {}
        while any(post.key not in answers for post in posts):
            self._wait_for(posts)
            missing = [post.key for post in posts if post.key not in answers]
            sent = time.perf_counter()
            call = thread.submit(
                _on_all, self.client, dask_worker.answers, missing, request, arguments
            )
            while concurrent.futures.wait([call], POLL_SECONDS).not_done:
                report(min(_on_all(self.client, dask_worker.done, missing).values(), default=0))
            for reply in call.result().values():
                answers |= {key: _on_this_clock(answer, sent) for key, answer in reply.items()}
            for post in posts:
                post.is_ready = post.key in answers
        return [answers[post.key] for post in posts]

    def _wait_for(self, posts: list["_Post"]) -> None:
        """A site that missed the start of a round would have to wait for its end."""
        while waiting := [post for post in posts if not post.is_ready]:
            held = _on_all(self.client, dask_worker.held, [post.key for post in waiting])
            for post in waiting:
                post.is_ready = post.key in held.get(post.worker, ())
                if not post.is_ready:
                    post.attend(list(held), [each.worker for each in posts])

    def __str__(self) -> str:
        return f"Dask cluster of {counted(len(self.members), 'worker')}"


class _Post:
    """The task that holds one job's site. Dask may not move it, which would lose its state."""

    def __init__(self, cluster: Cluster, job: Job, worker: str) -> None:
        self._cluster, self._job, self._deaths, self.is_ready = cluster, job, 0, False
        self._start(worker)

    def _start(self, worker: str) -> None:
        self.worker, self.key = worker, f"clexplore-{uuid.uuid4().hex}"
        self.task = self._cluster.client.submit(
            dask_worker.hold, self._job, self._cluster.device, key=self.key, workers=[worker]
        )

    def attend(self, alive: list[str], busy: list[str]) -> None:
        """Its site is not there: the task has yet to start, or its worker has died."""
        client = self._cluster.client
        if self.worker in alive and self.task.status == "pending":
            time.sleep(_RETRY_SECONDS)
            return
        self._deaths += 1
        if self._deaths > _MOST_DEATHS or (self.worker in alive and self.task.status != "finished"):
            cause = self.task.exception() if self.task.status == "error" else self.task.status
            raise DeviceError(
                f"The cluster gave up on a shard after {counted(self._deaths, 'attempt')} (its "
                f"task: {cause}). If workers ran out of memory, set a memory_limit."
            )
        client.cancel(self.task)
        if not alive:
            try:
                client.wait_for_workers(1, _PATIENCE_SECONDS)
            except TimeoutError:
                raise DeviceError("All the cluster's workers have died.") from None
        self._start(min(alive or client.nthreads(), key=busy.count))


def _on_all(client: Any, function: Callable[..., Any], *arguments: Any) -> dict[str, Any]:
    """By worker. One that dies on the way is left out."""
    found = {}
    call = partial(function, *arguments)
    for worker, reply in client.run(dask_worker.in_thread, call, on_error="return").items():
        if not isinstance(reply, OSError):
            found[worker] = reply if isinstance(reply, Exception) else pickle.loads(reply)
            if isinstance(found[worker], Exception):
                raise found[worker]
    return found


def _on_this_clock(answer: Answer, sent: float) -> Answer:
    """Machines have their own clocks, so a request counts as begun when it was sent."""
    shift = sent - answer.began
    spans = [span._replace(start=span.start + shift, end=span.end + shift) for span in answer.spans]
    return answer._replace(spans=spans)
