"""Finds the quantiles that a model uses, before its run.

A quantile is no sum, so the executor cannot add it up as it does a mean. Each is found by passes of
its own over the paths, and the run then takes it as one of its numbers.
"""

from collections import defaultdict
from dataclasses import replace
from functools import lru_cache

import numpy as np

from clexplore.executor.statistics import Results
from clexplore.graph.host import host_of
from clexplore.graph.ssa import Graph
from clexplore.graph.tabulation import measured
from clexplore.runtime import history
from clexplore.runtime.events import Timeline
from clexplore.simulate import tails
from clexplore.simulate.replays import Replays
from clexplore.simulate.simulation import Simulation


def run_ranked(simulation: Simulation, timeline: Timeline) -> tuple[Simulation, Results]:
    """Run it. The simulation that comes back has the quantiles among its numbers."""
    for values in _generations(simulation.graph):
        simulation = _with_quantiles(simulation, values, timeline)
    return simulation, simulation.run(timeline)


@lru_cache(maxsize=16)
def _generations(graph: Graph) -> list[list[int]]:
    """The `ranked` nodes, in lists of which each needs only the earlier ones."""
    found, depths = defaultdict[int, list[int]](list), list[int]()
    if any(node.op == "ranked" for node in graph.nodes):
        deepest = 0
        for value, node in enumerate(graph.nodes):
            # What leaves a loop may rest on any value in it.
            depth = (
                deepest if node.op == "end" else max(map(depths.__getitem__, node.args), default=0)
            )
            if node.op == "ranked":
                found[depth].append(value)
            depths.append(depth + (node.op == "ranked"))
            deepest = max(deepest, depths[-1] if node.loops else 0)
    return [found[depth] for depth in sorted(found)]


def _with_quantiles(simulation: Simulation, values: list[int], timeline: Timeline) -> Simulation:
    graph, numbers, host = (
        simulation.graph,
        simulation.inputs.numbers.copy(),
        host_of(simulation.graph),
    )
    known, wanted = host.values(numbers), defaultdict[int, dict[int, float]](dict)
    for slot, x, level, side in (graph.nodes[value].args for value in values):
        share, direction = (float(host.pick(known, each)) for each in (level, side))
        wanted[x][graph.nodes[slot].attribute] = _beside(
            share, direction, simulation.settings.paths
        )
    part = measured(graph.pruned({str(x): x for x in wanted}), numbers)
    own = replace(simulation, graph=replace(part, first_adjoint=None))
    levels = sorted({level for each in wanted.values() for level in each.values()})
    replays = Replays([(own, own.run(timeline))])
    with history.collected(this_thread=True) as passes:
        _, table, _ = tails.quantiles(replays, [value for _, value in part.outputs], levels)
    for each in passes:
        timeline.absorb(each)
    for row, slots in zip(table, wanted.values(), strict=True):
        numbers[list(slots)] = row[np.searchsorted(levels, list(slots.values()))]
    return replace(simulation, inputs=simulation.inputs._replace(numbers=numbers))


def _beside(level: float, direction: float, paths: int) -> float:
    """An edge of the paths near a quantile: about n^(2/3) of them, where its tail has n."""
    tail = min(level, 1 - level) * paths
    half = max(tail ** (2 / 3) / 2, 1) / max(paths - 1, 1)
    return float(np.clip(level + direction * half, 0, 1))
