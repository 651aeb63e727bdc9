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
from clexplore.simulate.statistics import (
    Batches,
    Statistics,
    batch_starts,
    batches_of,
    merged,
    scattered,
    tally,
)

_REPLAY_BYTES = 256 << 20
_PATHS_ALIGNMENT = 1024


class Outcome(NamedTuple):
    tallies: Any
    """By output, in the graph's order, and by batch of paths. See `statistics.tally`."""
    summed: Any
    """The same by row of the graph's `sums`."""
    fits: Fits
    kept: dict[int, Any]
    memory: int = 0
    log: str = ""

    @property
    def statistics(self) -> Statistics:
        return merged(self.tallies)

    @property
    def batches(self) -> Batches:
        return batches_of(self.tallies, self.tallies[0, :, 0])

    @property
    def sums(self) -> Batches:
        return batches_of(self.summed, self.tallies[0, :, 0])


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

    def run(self, timeline: Timeline) -> Outcome:
        if isinstance(self.settings.device, Device):
            return self._run_on(self.settings.device, timeline)
        return self._interpret(timeline)

    def _run_on(self, device: Device, timeline: Timeline) -> Outcome:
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
                kept = shard.results()
        tallies = tallies.astype(np.float64)
        order = [plan.tallies[value] for _, value in self.graph.outputs]
        summed = tallies[len(plan.tallies) :]
        return Outcome(tallies[order], summed, fits, kept, work.memory, shard.program.log)

    def _interpret(self, timeline: Timeline) -> Outcome:
        graph, paths, fits = self.graph, self.settings.paths, dict[int, Fit]()
        outputs = [value for _, value in graph.outputs]
        tallies, kept = dict.fromkeys(outputs), dict[int, Any]()
        summed = np.zeros((graph.sum_count, len(batch_starts(paths)), 4))
        interpreter = self.interpreter(range(paths), fits)
        with timeline.on_host(CALC, "interpreter"), Progress(len(graph.nodes)) as progress:
            for value, result in interpreter.steps([*outputs, *graph.sum_rows]):
                progress.advance(1)
                if graph.nodes[value].op == "scatter":
                    summed[graph.sum_rows[value] :][: len(result[0])] += scattered(
                        len(result[0]), *result[1:]
                    )
                elif value in graph.sum_rows:
                    summed[graph.sum_rows[value]] = tally(result)
                if value in tallies:
                    tallies[value] = tally(result)
                    kept |= {value: result} if self.keeps_outputs else {}
        return Outcome(
            np.array([tallies[value] for value in outputs]), summed, known_fits(fits), kept
        )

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
