"""The backend that runs a job in NumPy, as one shard with every path."""

import functools
import operator
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np

from clexplore.bounds import check_host_memory
from clexplore.errors import UsageError
from clexplore.executor.backend import Broadcaster, Job, Measure, Report, RoundResult, T
from clexplore.executor.statistics import scattered, tally
from clexplore.graph.interpreter import Interpreter, steps_of
from clexplore.random.draws import path_draws
from clexplore.regression.solver import Fit, Floats, PathValues, fit_of_record, known_fits
from clexplore.runtime.device import Capacity
from clexplore.runtime.events import CALC, Timeline
from clexplore.runtime.selection import NUMPY

_BATCH = 1 << 16


class InterpreterBackend:
    """The NumPy interpreter, which needs no device."""

    capacities: tuple[Capacity, ...] = ()
    is_open = True

    @property
    def arguments(self) -> Mapping[str, object]:
        return {"device": NUMPY}

    @contextmanager
    def start(
        self, jobs: Mapping[int, Job], timeline: Timeline, report: Report
    ) -> Iterator[Broadcaster]:
        shard = _InterpreterShard(jobs[0], timeline, report)
        yield lambda request: [request(shard)]

    def __str__(self) -> str:
        return NUMPY


def interpreter_of(job: Job, paths: range, fits: dict[int, Fit]) -> Interpreter:
    """The interpreter on some paths of a job that starts at path 0."""
    draw = path_draws(job.sampler, job.seed, paths, job.total, job.pooled_draws, job.fast)
    dtype = np.float64 if job.bits == 64 else np.float32
    return Interpreter(job.graph, job.inputs, paths, draw, dtype, fits)


def batch_interpreters(job: Job, fits: dict[int, Fit]) -> Iterator[Interpreter]:
    """One for each batch of the job's paths. That bounds memory, but needs the fits."""
    for start in range(0, len(job.paths), _BATCH):
        yield interpreter_of(job, job.paths[start : start + _BATCH], fits)


class _InterpreterShard:
    """It has every path, so it solves its regressions itself and needs only one round."""

    def __init__(self, job: Job, timeline: Timeline, report: Report) -> None:
        self._job, self.timeline, self._report = job, timeline, report

    def run_round(self, number: int, records: Floats) -> RoundResult:
        check_host_memory(
            32 * self._job.total, "NumPy runs all paths at once, which", "Use an OpenCL device."
        )
        fits: dict[int, Fit] = {}
        with self.timeline.on_host(CALC, "interpreter", device=NUMPY):
            tallies, kept = self._tallied(interpreter_of(self._job, self._job.paths, fits))
        return RoundResult({}, np.arange(len(tallies)), tallies, [kept], fits=known_fits(fits))

    def _tallied(self, interpreter: Interpreter) -> tuple[Floats, dict[int, PathValues]]:
        """Each value is tallied as soon as it is made, so that it need not be held."""
        graph, paths, kept = self._job.graph, self._job.total, {}
        outputs, edges = graph.tally_rows, self._job.edges
        tallies = np.zeros((len(outputs) + graph.sum_count, len(edges) - 1, 4))
        summed, steps = tallies[len(outputs) :], steps_of(graph)
        for done, (value, result) in enumerate(interpreter.steps([*outputs, *graph.sum_rows])):
            self._report(min(done / steps, 1))
            if value in graph.sum_rows and graph.nodes[value].op == "scatter":
                size = len(result[0])
                summed[graph.sum_rows[value] :][:size] += scattered(edges, size, *result[1:])
            elif value in graph.sum_rows:
                summed[graph.sum_rows[value]] = tally(edges, np.broadcast_to(result, paths))
            if value in outputs:
                values = result if np.ndim(result) else np.full(paths, result)
                tallies[outputs[value]] = tally(edges, values)
                if value in self._job.results:
                    kept[value] = values
        return tallies, kept

    def assembly(self) -> str:
        raise UsageError("The NumPy interpreter compiles nothing. Run on a device for assembly.")

    def measure(self, records: Floats, measure: Measure[T]) -> T:
        job, graph = self._job, self._job.graph
        fits = {
            fit: fit_of_record(graph.nodes[fit].attribute.basis, records[graph.records[fit]])
            for fit in graph.fits
        }
        batches = batch_interpreters(job, fits)
        found = (measure(each.paths, each.values(job.results)) for each in batches)
        total: T = functools.reduce(operator.iadd, found)
        return total
