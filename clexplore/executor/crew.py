"""The devices that share a run, and threads that drive those of this process."""

import concurrent.futures
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NamedTuple, Protocol

from clexplore.executor.job import Job
from clexplore.executor.site import Answer, Site
from clexplore.runtime.device import Capacity, Device

POLL_SECONDS = 0.25


class Member(NamedTuple):
    capacity: Capacity
    place: Any
    """A `Device` of this process, or a worker's address."""


Report = Callable[[float], None]
Ask = Callable[[Callable[..., Any], tuple[Any, ...], Report], list[Answer]]
"""Puts one request to every site at once, and reports the share that the slowest has done."""


class Crew(Protocol):
    members: Sequence[Member]
    arguments: dict[str, Any]
    """Those of `Model.run` that make this crew."""

    def working(self, jobs: Sequence[tuple[Member, Job]]) -> AbstractContextManager[Ask]:
        """A site for each job. On leaving, their work has stopped and their memory is free."""


class Team:
    def __init__(self, devices: Sequence[Device]) -> None:
        self.arguments: dict[str, Any] = {"device": list(devices)}
        self.members: Sequence[Member] = [Member(device.capacity, device) for device in devices]

    @contextmanager
    def working(self, jobs: Sequence[tuple[Member, Job]]) -> Iterator[Ask]:
        sites, failed = [Site(job, member.place) for member, job in jobs], True

        def ask(request: Any, arguments: tuple[Any, ...], report: Report) -> list[Answer]:
            futures = [threads.submit(site.answer, request, *arguments) for site in sites]
            while True:
                done, waiting = concurrent.futures.wait(futures, POLL_SECONDS, "FIRST_EXCEPTION")
                for future in done:
                    future.result()
                if not waiting:
                    return [future.result() for future in futures]
                report(min(site.done for site in sites))

        with concurrent.futures.ThreadPoolExecutor(len(sites), "clexplore") as threads:
            try:
                yield ask
                failed = False
            finally:
                for site in sites:
                    site.stop()
                for site in sites:
                    site.close(free_pool=failed)

    def __str__(self) -> str:
        return " + ".join(str(member.place) for member in self.members)


def crew_of(place: Device | Crew) -> Crew:
    return Team([place]) if isinstance(place, Device) else place
