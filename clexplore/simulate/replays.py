"""A run's values on every path, recomputed from its seeds and fits."""

import functools
import math
import operator
from collections.abc import Sequence

import numpy as np

from clexplore.bounds import check_host_memory
from clexplore.errors import InputError
from clexplore.executor.backend import Measure, T
from clexplore.executor.statistics import Results
from clexplore.graph.interpreter import interpreted_regions
from clexplore.graph.ops import FLAG, REAL
from clexplore.graph.ssa import Graph
from clexplore.quantities import whole_number
from clexplore.regression.solver import PathValues
from clexplore.simulate.simulation import Simulation


def is_kept(graph: Graph, value: int) -> bool:
    """Whether a kernel can leave this value for the host."""
    node, regions = graph.nodes[value], interpreted_regions(graph)
    return bool(node.varies) and node.gives in (REAL, FLAG) and value not in regions.place


def checked_round(graph: Graph, value: int, round: object) -> tuple[int, ...]:
    if round is None:
        return ()
    given = round if isinstance(round, tuple | list) else [round]
    rounds = tuple(whole_number("round", each) for each in given)
    loops = [each for each in interpreted_regions(graph).around(value) if each in graph.rounds]
    if not loops:
        raise InputError(
            f"Value {value} is in no loop that is traced once, so it has no rounds. In a plain "
            "`for`, each round has its own row in run.ssa."
        )
    if len(rounds) not in (1, len(loops)):
        raise InputError(f"Value {value} is in {len(loops)} loops, and round has {len(rounds)}.")
    most = [graph.rounds[loop][0] for loop in loops]
    for asked, limit in zip(rounds, most if rounds[1:] else [math.prod(most)], strict=True):
        if asked >= limit:
            raise InputError(f"There is no round {asked:,}. They go from 0 to {limit - 1:,}.")
    return rounds


class Replays:
    """Recomputes values on the paths of every replicate in turn."""

    def __init__(self, sets: Sequence[tuple[Simulation, Results]], first: int = 0) -> None:
        """With `first`, only so many paths of each."""
        self._sets, self._each = sets, first or sets[0][0].settings.paths
        self.paths = self._each * len(sets)

    def sweep(self, values: Sequence[int], measure: Measure[T]) -> T:
        """The sum of `measure` over all batches of all replicates."""
        found = (
            simulation.replay(dict.fromkeys(values), results.fits.read(), measure, self._each)
            for simulation, results in self._sets
        )
        total: T = functools.reduce(operator.add, found)
        return total

    def table(self, values: Sequence[int]) -> PathValues:
        """A row for each value."""
        size = len(values) * self.paths * self._sets[0][0].settings.bits // 8
        check_host_memory(
            size,
            f"Holding {len(values) * self.paths:,} values",
            "run.summary, run.quantiles() and the plots need no such memory.",
        )
        batches = self.sweep(values, _listed)[::-1]
        table, start = np.empty((len(values), self.paths), batches[0][values[0]].dtype), 0
        while batches:  # Each is dropped as it is copied, so the values are held only once.
            found = batches.pop()
            stop = start + len(found[values[0]])
            for row, value in zip(table, values, strict=True):
                row[start:stop] = found[value]
            start = stop
        return table


def _listed(_: range, found: dict[int, PathValues]) -> list[dict[int, PathValues]]:
    return [found]
