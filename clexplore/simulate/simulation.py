"""A graph with its numbers and settings: runs it once, and recomputes any value afterwards."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from clexplore.compiler.plan import Plan, compile_graph
from clexplore.errors import own_error
from clexplore.executor import loop
from clexplore.executor.backend import Backend, Job, Measure, T
from clexplore.executor.interpreter import InterpreterBackend, batch_interpreters, interpreter_of
from clexplore.executor.statistics import Results
from clexplore.graph.interpreter import Interpreter
from clexplore.graph.moments import with_moments
from clexplore.graph.ssa import Graph, Inputs
from clexplore.random.draws import check_generator
from clexplore.regression.solver import Fit, PathValues
from clexplore.runtime.events import Timeline
from clexplore.simulate.settings import RunSettings, backend_for


@dataclass(frozen=True, eq=False)
class Simulation:
    """One set of paths of a model: what it takes to compute them, now or again later."""

    graph: Graph
    inputs: Inputs
    settings: RunSettings
    keeps_outputs: bool = False
    """Whether `run` also brings the outputs on every path to the host."""

    @cached_property
    def job(self) -> Job:
        settings = self.settings
        kept = tuple(value for _, value in self.graph.outputs) if self.keeps_outputs else ()
        return Job(
            self.graph, self.inputs, range(settings.paths), settings.paths,
            settings.seed, settings.sampler, settings.bits, settings.memory_limit, kept,
            fast=settings.fast,
        )  # fmt: skip

    @cached_property
    def plan(self) -> Plan:
        job = self.job
        return compile_graph(
            self.graph, self.settings.target, job.results, True, job.most_tabulated
        )

    def with_moments(self) -> "Simulation":
        """The one that gives the summary, and tallies what its pairs and controls need."""
        settings, numbers = self.settings, self.inputs.numbers
        if not (settings.antithetic or settings.controls):
            return self
        outputs, means = settings.controls[1:] if settings.controls else ((), ())
        graph = with_moments(self.graph, settings.antithetic, outputs, len(numbers))
        inputs = self.inputs._replace(numbers=np.append(numbers, means))
        return replace(self, graph=graph, inputs=inputs)

    def run(self, timeline: Timeline) -> Results:
        check_generator(self.settings.rng, self.graph.draws)
        results = loop.run(self.job, self.settings.backend, timeline)
        if self.graph.failure is not None and results.statistics.mean[-1]:
            raise self._failure(self.graph.failure, results)
        outputs, moments = len(self.graph.outputs), len(self.graph.moments)
        more = results.tallies[outputs : outputs + moments] if moments else None
        return results._replace(tallies=results.tallies[:outputs], moments=more)

    def _failure(self, value: int, results: Results) -> Exception:
        """The error of the first path that meets a check."""
        checks, number = self.graph.checks, 1
        if len(checks) > 1:
            number = self.replay([value], results.fits.read(), _first_failure)[0]
        return own_error(checks[number - 1].kind, checks[number - 1].message)

    def interpreter(self, paths: range, fits: dict[int, Fit]) -> Interpreter:
        return interpreter_of(self.job, paths, fits)

    def replay(
        self, values: Collection[int], fits: dict[int, Fit], measure: Measure[T], paths: int = 0
    ) -> T:
        """The sum of `measure` on batches of `values`, over all paths or the first `paths`."""
        job = self.job.on(range(paths or self.settings.paths))
        job = replace(job, results=tuple(values), fitting=False)
        return loop.replay(job, self._replay_backend(), fits, measure)

    def assembly(self) -> str:
        return loop.assembly(self.job, self._replay_backend())

    def in_rounds(self, value: int, round: tuple[int, ...], fits: dict[int, Fit]) -> PathValues:
        """A value inside a region, which no kernel keeps, on every path."""
        batches = batch_interpreters(self.job, fits)
        return np.concatenate([each.values([value], round)[value] for each in batches])

    def _replay_backend(self) -> Backend:
        """A run outlives its cluster: then this process recomputes its values."""
        if self.settings.backend.is_open:
            return self.settings.backend
        here = backend_for(None)
        is_precise = self.settings.bits == 32 or all(each.double for each in here.capacities)
        return here if is_precise else InterpreterBackend()


class Replicate(NamedTuple):
    """A simulation that has been run."""

    simulation: Simulation
    results: Results
    sets: Sequence[Results] = ()
    """The same again in independent sets, each with its own fits, if its error is from those."""


def _first_failure(_: range, found: dict[int, PathValues]) -> list[int]:
    (numbers,) = found.values()
    return [int(number) for number in numbers[numbers != 0][:1]]
