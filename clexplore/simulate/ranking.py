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
from clexplore.regression.solver import Floats
from clexplore.runtime import history
from clexplore.runtime.events import Timeline
from clexplore.simulate import tails
from clexplore.simulate.replays import Replays
from clexplore.simulate.settings import RunSettings
from clexplore.simulate.simulation import Simulation


def run_ranked(simulation: Simulation, timeline: Timeline) -> tuple[Simulation, Results]:
    """Run it. The simulation that comes back has the quantiles among its numbers."""
    simulation = ranked(simulation, timeline)
    return simulation, simulation.run(timeline)


def ranked(simulation: Simulation, timeline: Timeline) -> Simulation:
    for values in _generations(simulation.graph):
        simulation = _with_quantiles(simulation, values, timeline)
    return simulation


@lru_cache(maxsize=16)
def behind_quantiles(graph: Graph) -> frozenset[int]:
    """The values that rest on a quantile with a slope. Only such a one has paths near it."""
    edges = (x for each in _generations(graph) for x in each if _side(graph, x))
    return frozenset(graph.descendants(edges))


def _side(graph: Graph, value: int) -> int:
    return int(graph.nodes[graph.nodes[value].args[-1]].attribute)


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
    graph, numbers = simulation.graph, simulation.inputs.numbers.copy()
    host, wanted = host_of(graph), [graph.nodes[value].args for value in values]
    known, masks = host.values(numbers), {x for _, _, x, _, _ in wanted if graph.nodes[x].varies}
    passes = _Passes(simulation, {x for _, x, *_ in wanted}, masks, timeline)
    shift = _shift(simulation.settings)
    bands = {
        (picked, level): _band(float(host.pick(known, level)), passes.count(picked), shift)
        for _, _, picked, level, _ in wanted
    }
    places = np.unique(list(bands.values()))
    rows = passes.at(places)
    for slot, x, picked, level, side in wanted:
        band, count = bands[picked, level], passes.count(picked)
        low, below, middle, above, high = rows[x][np.searchsorted(places, band)].tolist()
        slope = (high - low) * (count - 1) / (float(band[-1] - band[0]) or 1)
        by_side = {-1: _inside(low, below), 0: middle, 1: _inside(high, above), 2: slope}
        found = by_side[graph.nodes[side].attribute]
        numbers[graph.nodes[slot].attribute] = found if count else np.nan
    return replace(simulation, inputs=simulation.inputs._replace(numbers=numbers))


class _Passes:
    """Those over the paths that rank some values, and count the paths of some masks."""

    def __init__(
        self, simulation: Simulation, values: set[int], masks: set[int], timeline: Timeline
    ) -> None:
        self._values, self._timeline, self._paths = values, timeline, simulation.settings.paths
        wanted = [*values, *masks - values]
        # A check may rest on these very quantiles. The run itself makes them all.
        part = replace(simulation.graph, failure=None).pruned({str(each): each for each in wanted})
        own = replace(simulation, graph=measured(part, simulation.inputs.numbers))
        results = own.run(timeline)
        self._replays = Replays([(own, results)])
        self._outputs = [value for _, value in own.graph.outputs[: len(values)]]
        self._means = dict(zip(wanted, results.statistics.mean.tolist(), strict=True))

    def count(self, picked: int) -> int:
        return round(float(self._means.get(picked, 1)) * self._paths)

    def at(self, places: Floats) -> dict[int, Floats]:
        with history.collected(this_thread=True) as passes:
            table = tails.at_places(self._replays, self._outputs, places)
        for each in passes:
            self._timeline.absorb(each)
        return dict(zip(self._values, table, strict=True))


def _shift(settings: RunSettings) -> float:
    """Half a rank up or down, for a scrambling that is run only for the error.

    Where one draw decides a value, a scrambling has one path in each stratum. Their quantiles then
    agree more closely than that of all their paths, which moves by a rank or two.
    """
    is_scrambling = settings.bridges and settings.most_sets == 1
    return settings.first_set % 2 - 0.5 if is_scrambling else 0


def _band(level: float, paths: int, shift: float) -> Floats:
    """Five ranks: this level's, those of the paths beside it, and the edges of the paths near it.

    Where its tail has n paths, about n^(2/3) are near, which balances noise against bias.
    """
    last = max(paths - 1, 0)
    rank = level * last + shift * (0 < level < 1)
    half = max((min(level, 1 - level) * paths) ** (2 / 3) / 2, 1.1)
    # A little further out, so that rounding cannot leave those two paths outside.
    below, above = np.floor(rank) - 0.01, np.ceil(rank) + 0.01
    return np.array([rank - half, below, rank, above, rank + half]).clip(0, last)


def _inside(edge: float, beside: float) -> float:
    """Paths that tie on an edge, as losses of 0 do, would outnumber those near the quantile."""
    return edge + (beside - edge) / 64 if np.isfinite(edge) else beside
