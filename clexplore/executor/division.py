"""Divides a job among a crew, by the speed that each member shows on a trial of that job."""

from dataclasses import replace
from typing import Any

import numpy as np

from clexplore.executor import site
from clexplore.executor.arrangement import arrange
from clexplore.executor.blocks import BLOCK, divided
from clexplore.executor.crew import Crew, Member
from clexplore.executor.job import Job
from clexplore.runtime.events import BUILD, CALC, Timeline

_TRIAL_SECONDS = 0.05
_NOISE = 0.25
_FIRST_TRIAL = 4096
_REMEMBERED = 64

_speeds: dict[Any, list[float]] = {}
"""Remembered so that a repeated run is divided alike, and gives the same bits."""


def shares(job: Job, crew: Crew, timeline: Timeline) -> list[tuple[Member, Job]]:
    """Refuses at once a share that cannot fit."""
    speeds = _speeds_of(job, crew, timeline) if len(crew.members) > 1 else [1.0]
    shards = zip(crew.members, divided(len(job.paths), speeds), strict=True)
    return [(member, _for(member, job.on(paths))) for member, paths in shards if paths]


def _for(member: Member, job: Job) -> Job:
    arrange(job, member.capacity)
    return replace(job, memory_limit=min(job.memory_limit or 1 << 62, member.capacity.memory))


def _speeds_of(job: Job, crew: Crew, timeline: Timeline) -> list[float]:
    key = job.graph, job.bits, job.rng, job.total.bit_length(), *crew.members
    if key not in _speeds:
        if not job.fitting:  # Values take longer to reach the host than to compute.
            return [1.0] * len(crew.members)
        with timeline.on_host(CALC, "measure the speeds"):
            _speeds[key] = _evened(crew, _trials(job, crew, timeline))
        if len(_speeds) > _REMEMBERED:
            del _speeds[next(iter(_speeds))]
    return _speeds[key]


def _evened(crew: Crew, speeds: list[float]) -> list[float]:
    """A short trial is noisy, so members of one make count as equal unless one is clearly apart."""
    makes = [(member.capacity.make, member.capacity.compute_units) for member in crew.members]
    usual = {
        make: float(np.median(np.compress([each == make for each in makes], speeds)))
        for make in makes
    }
    return [
        usual[make] if abs(speed / usual[make] - 1) < _NOISE else speed
        for make, speed in zip(makes, speeds, strict=True)
    ]


def _trials(job: Job, crew: Crew, timeline: Timeline) -> list[float]:
    """Each trial grows until it is long enough to time, or is a sixteenth of an even share."""
    most = min(max(job.total // (16 * len(crew.members)), BLOCK), job.total)
    paths, speeds = min(_FIRST_TRIAL, most), dict[int, float]()
    while waiting := [at for at in range(len(crew.members)) if at not in speeds]:
        trial = replace(job.on(range(paths)), total=paths, results=())
        with crew.working(
            [(crew.members[at], _for(crew.members[at], trial)) for at in waiting]
        ) as ask:
            answers = ask(site.seconds, (), lambda done: None)
        for at, answer in zip(waiting, answers, strict=True):
            timeline.extend([span for span in answer.spans if span.phase == BUILD])
            if answer.value > _TRIAL_SECONDS or paths == most:
                speeds[at] = paths / answer.value
        paths = min(8 * paths, most)
    return [speeds[at] for at in range(len(crew.members))]
