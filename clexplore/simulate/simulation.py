"""A graph with its numbers and settings: runs it once, and recomputes any value afterwards."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from clexplore.compiler.plan import Plan, compile_graph
from clexplore.graph.fitting import Fit
from clexplore.graph.interpreter import Interpreter
from clexplore.graph.ssa import Graph, Inputs
from clexplore.random.draws import path_draws
from clexplore.runtime.device import Device
from clexplore.runtime.events import CALC, Timeline
from clexplore.runtime.work import Work
from clexplore.simulate.pacing import Pacer, Progress
from clexplore.simulate.regression import (
    DeviceFitter,
    Fits,
    HostFitter,
    known_fits,
    layout_of,
    upload_fits,
)
from clexplore.simulate.settings import Settings
from clexplore.simulate.shard import Shard
from clexplore.simulate.statistics import Statistics, merged, tally

_REPLAY_BYTES = 256 << 20
_PATHS_ALIGNMENT = 1024


class Outcome(NamedTuple):
    statistics: Statistics
    """In the order of the graph's outputs."""
    fits: Fits
    memory: int = 0
    log: str = ""


@dataclass(frozen=True, eq=False)
class Simulation:
    graph: Graph
    inputs: Inputs
    settings: Settings
    keeps_outputs: bool = False
    """Whether `run` also brings the outputs on every path to the host."""

    @cached_property
    def plan(self) -> Plan:
        kept = tuple(value for _, value in self.graph.outputs) if self.keeps_outputs else ()
        return compile_graph(self.graph, self.settings.target, kept)

    def run(self, timeline: Timeline, kept: dict[int, Any]) -> Outcome:
        if isinstance(self.settings.device, Device):
            return self._run_on(self.settings.device, timeline, kept)
        return self._interpret(timeline, kept)

    def _run_on(self, device: Device, timeline: Timeline, kept: dict[int, Any]) -> Outcome:
        plan, paths = self.plan, self.settings.paths
        with Work(device, timeline) as work:
            shard = Shard(work, plan, self.inputs, self.settings, range(paths))
            fitter = DeviceFitter(shard) if device.double else HostFitter(shard)
            with Progress(paths * (plan.cost + layout_of(plan).cost)) as progress:
                pacer = Pacer(device.compute_units, progress)
                for number, step in enumerate(plan.steps):
                    work.part = number
                    shard.run(step, pacer)
                    fitter.fit(number, pacer)
                work.part = None
                tallies, fits = shard.tallies(), fitter.results()
                kept |= shard.results()
        order = [plan.tallies[value] for _, value in self.graph.outputs]
        return Outcome(merged(tallies[order]), fits, work.memory, shard.program.log)

    def _interpret(self, timeline: Timeline, kept: dict[int, Any]) -> Outcome:
        fits: dict[int, Fit] = {}
        outputs = [value for _, value in self.graph.outputs]
        tallies = dict.fromkeys(outputs)
        with timeline.on_host(CALC, "interpreter"), Progress(len(self.graph.nodes)) as progress:
            for value, result in self.interpreter(range(self.settings.paths), fits).steps(outputs):
                progress.advance(1)
                if value in tallies:
                    tallies[value] = tally(result)
                    kept |= {value: result} if self.keeps_outputs else {}
        return Outcome(merged(np.array([tallies[value] for value in outputs])), known_fits(fits))

    def interpreter(self, paths: range, fits: dict[int, Fit]) -> Interpreter:
        settings = self.settings
        draw = path_draws(settings.rng, settings.seed, paths, settings.paths, self.graph.draws)
        return Interpreter(self.graph, self.inputs, paths, draw, self.settings.dtype, fits)

    def replay(
        self, values: Collection[int], fits: dict[int, Fit], paths: int | None = None
    ) -> Iterator[tuple[range, dict[int, Any]]]:
        """`values` on all or the first `paths`, in batches: known fits make paths independent."""
        device, paths = self.settings.device, paths or self.settings.paths
        if not isinstance(device, Device):
            for batch in _batches(paths, 1 << 16):
                yield batch, self.interpreter(batch, fits).values(values)
            return
        plan = compile_graph(self.graph, self.settings.target, tuple(values), fitting=False)
        with Progress(paths * plan.cost) as progress:
            for batch in _batches(paths, _REPLAY_BYTES // (8 * plan.state.slots)):
                with Work(device, Timeline()) as work:
                    shard = Shard(work, plan, self.inputs, self.settings, batch)
                    upload_fits(shard, fits)
                    pacer = Pacer(device.compute_units, progress)
                    for step in plan.steps:
                        shard.run(step, pacer)
                    found = shard.results()
                yield batch, found


def _batches(paths: int, most: int) -> Iterator[range]:
    size = max(most // _PATHS_ALIGNMENT, 1) * _PATHS_ALIGNMENT
    return (range(start, min(start + size, paths)) for start in range(0, paths, size))
