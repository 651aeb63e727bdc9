"""The executor's one loop: divide the paths into shards, and take those through the rounds."""

import functools
import itertools
import operator
import threading
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import numpy as np
from cachetools import LRUCache

from clexplore.display.progress import Progress
from clexplore.executor.backend import Backend, Broadcaster, Job, Measure, RoundResult, Shard, T
from clexplore.executor.memory import plan_batches
from clexplore.executor.statistics import BLOCK, Results
from clexplore.regression.equations import solved
from clexplore.regression.solver import Fit, Floats, PathValues, known_fits
from clexplore.runtime import history
from clexplore.runtime.device import Capacity
from clexplore.runtime.events import BUILD, CALC, Timeline

_TRIAL_SECONDS = 0.05
_NOISE = 0.25
_FIRST_TRIAL = 4096

_speeds: LRUCache[Hashable, list[float]] = LRUCache(64)
"""Remembered so that a repeated run is divided alike, and gives the same bits."""
_speeds_lock = threading.Lock()


def run(job: Job, backend: Backend, timeline: Timeline) -> Results:
    """After each round, add up the shards' sums and solve the regressions that they wait for."""
    graph, fits = job.graph, dict[int, Fit]()
    outputs = graph.tally_rows
    tallies = np.zeros((len(outputs) + graph.sum_count, len(job.edges) - 1, 4))
    records = np.zeros(graph.records_size)
    with _shards(job, backend, timeline) as broadcast:
        for number in itertools.count():
            by_shard = broadcast(partial(_run_round, number, records))
            found = functools.reduce(lambda total, more: total.plus(more, graph), by_shard)
            tallies[found.rows] += found.tallies
            for fit, equations in found.equations.items():
                fits[fit] = solved(graph.nodes[fit].attribute.basis, equations, fits.get(fit))
                records[graph.records[fit]] = fits[fit].record
            if found.is_last:
                break
    return Results(
        tallies.take([outputs[value] for value in graph.tallied], axis=0),
        tallies[len(outputs) :],
        found.fits or known_fits(fits),
        {value: _joined([batch[value] for batch in found.kept]) for value in job.results},
        found.memory,
        found.log,
    )


def replay(job: Job, backend: Backend, fits: dict[int, Fit], measure: Measure[T]) -> T:
    """The sum of `measure` over all batches, in order. Known fits make the paths independent."""
    records = np.concatenate([[], *(fits[fit].record for fit in job.graph.fits)])
    with history.recording() as timeline, _shards(job, backend, timeline) as broadcast:
        total: T = functools.reduce(operator.iadd, broadcast(partial(_measure, records, measure)))
    return total


def assembly(job: Job, backend: Backend) -> str:
    """The machine code of the job's kernels, once for each make of device."""
    makes = {capacity.make: worker for worker, capacity in enumerate(backend.capacities)}
    jobs = dict.fromkeys(makes.values() or [0], job.on(job.paths[:BLOCK]))
    with (
        history.recording() as timeline,
        backend.start(jobs, timeline, lambda _: None) as broadcast,
    ):
        return "\n".join(broadcast(operator.methodcaller("assembly")))


@contextmanager
def _shards(job: Job, backend: Backend, timeline: Timeline) -> Iterator[Broadcaster]:
    jobs = divide(job, backend, timeline)
    with Progress(1) as progress, backend.start(jobs, timeline, progress.reach) as broadcast:
        yield broadcast


def _run_round(number: int, records: Floats, shard: Shard) -> RoundResult:
    return shard.run_round(number, records)


def _measure(records: Floats, measure: Measure[T], shard: Shard) -> T:
    return shard.measure(records, measure)


def _joined(batches: list[PathValues]) -> PathValues:
    return np.concatenate(batches) if batches[1:] else batches[0]


def divide(job: Job, backend: Backend, timeline: Timeline) -> dict[int, Job]:
    """Each worker's job, with paths in proportion to its speed on a trial."""
    capacities = backend.capacities
    if len(capacities) < 2:
        return {0: job}
    ranges = proportional_ranges(len(job.paths), _speeds_of(job, backend, timeline))
    jobs = {worker: job.on(paths) for worker, paths in enumerate(ranges) if paths}
    for worker, share in jobs.items():
        plan_batches(share, capacities[worker])  # Refuse what cannot fit before any worker starts.
    return jobs


def proportional_ranges(paths: int, speeds: Sequence[float]) -> list[range]:
    """A range of paths for each speed. Each has a block at least, while blocks last."""
    blocks = -(-paths // BLOCK)
    least = np.minimum(np.arange(1, len(speeds) + 1), blocks)
    ends = least + np.round((blocks - least[-1]) * np.cumsum(speeds) / sum(speeds))
    edges = [0, *(min(int(end) * BLOCK, paths) for end in ends)]
    return [range(*pair) for pair in itertools.pairwise(edges)]


def _speeds_of(job: Job, backend: Backend, timeline: Timeline) -> list[float]:
    key = (
        job.graph,
        job.bits,
        job.sampler.rng,
        job.fast,
        job.total.bit_length(),
        *backend.capacities,
    )
    with _speeds_lock:
        if known := _speeds.get(key):
            return known
    if not job.fitting:  # Values take longer to reach the host than to compute.
        return [1.0] * len(backend.capacities)
    with timeline.on_host(CALC, "measure the speeds"):
        speeds = _evened(backend.capacities, _trials(job, backend, timeline))
    with _speeds_lock:
        return _speeds.setdefault(key, speeds)


def _evened(capacities: Sequence[Capacity], speeds: list[float]) -> list[float]:
    """A short trial is noisy, so devices of one make count as equal unless one is clearly apart."""
    makes = [(each.make, each.compute_units) for each in capacities]
    usual = {
        make: float(np.median(np.compress([each == make for each in makes], speeds)))
        for make in makes
    }
    return [
        usual[make] if abs(speed / usual[make] - 1) < _NOISE else speed
        for make, speed in zip(makes, speeds, strict=True)
    ]


def _trials(job: Job, backend: Backend, timeline: Timeline) -> list[float]:
    """Each trial grows until it is long enough to time, or is a sixteenth of an even share."""
    workers = range(len(backend.capacities))
    most = min(max(job.total // (16 * len(workers)), BLOCK), job.total)
    paths, speeds, events = min(_FIRST_TRIAL, most), dict[int, float](), Timeline()
    while waiting := [worker for worker in workers if worker not in speeds]:
        trial = replace(job.on(range(paths)), total=paths, results=())
        with backend.start(dict.fromkeys(waiting, trial), events, lambda done: None) as broadcast:
            times = broadcast(partial(_seconds, np.zeros(job.graph.records_size)))
        for worker, seconds in zip(waiting, times, strict=True):
            if seconds > _TRIAL_SECONDS or paths == most:
                speeds[worker] = paths / seconds
        paths = min(8 * paths, most)
    timeline.extend([span for span in events.spans() if span.phase == BUILD])
    return [speeds[worker] for worker in workers]


def _seconds(records: Floats, shard: Shard) -> float:
    """The device's own time for all the rounds: the faster of two goes."""
    times = []
    for _ in range(2):
        earlier, number = len(shard.timeline), 0
        while not shard.run_round(number, records).is_last:
            number += 1
        spans = shard.timeline.spans()[earlier:]
        times.append(sum(span.end - span.start for span in spans if span.phase == CALC))
    return float(max(min(times), 1e-6))
