"""A few paths of a model in the interpreter, from which bands and bumps get their sizes.

A pilot has a seed of its own and runs in double, so it is the same for every device and every seed.
"""

import itertools
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

import numpy as np

from clexplore.executor.interpreter import InterpreterBackend
from clexplore.graph.interpreter import Interpreter, Steps, steps_of
from clexplore.graph.ssa import Graph, Inputs
from clexplore.graph.tabulation import measured
from clexplore.regression.solver import Floats
from clexplore.runtime.events import Timeline
from clexplore.simulate.ranking import ranked
from clexplore.simulate.settings import RunSettings
from clexplore.simulate.simulation import Simulation

PATHS = 2048
MOST_STEPS = 300_000
"""About three seconds of the interpreter's time."""
_SEED = 0x70696C6F74


class TooLongError(Exception):
    """The model takes too many steps for a pilot."""


@dataclass(frozen=True)
class Pilot:
    """It is hashable, so what is learnt from it can be kept for the next run."""

    graph: Graph
    inputs: Inputs = field(compare=False)
    _bits: tuple[bytes, ...]

    @classmethod
    def of(cls, graph: Graph, inputs: Inputs) -> "Pilot":
        """The user's data may be sorted, so it is sampled from end to end."""
        columns = tuple(each[:: -(-len(each) // PATHS)] for each in inputs.columns)
        bits = tuple(each.tobytes() for each in (inputs.numbers, *columns))
        return cls(graph, Inputs(inputs.numbers, columns), bits)

    def with_numbers(self, numbers: Floats, graph: Graph | None = None) -> "Pilot":
        return self.of(
            measured(graph or self.graph, numbers), self.inputs._replace(numbers=numbers)
        )

    def steps(self, wanted: Collection[int], paths: int = PATHS, most: int = MOST_STEPS) -> Steps:
        """Each value that `wanted` needs, each time that it is computed."""
        if steps_of(self.graph) > most:
            raise TooLongError
        steps = self._interpreter(paths).steps(wanted)
        yield from itertools.islice(steps, 2 * most)
        if next(steps, None):
            raise TooLongError

    def occurrences(self, wanted: Collection[int]) -> Iterator[tuple[int, int, Floats]]:
        """Each time: the value, the round of the outermost loop around it, and its numbers."""
        nodes, rounds = self.graph.nodes, dict.fromkeys(self.graph.loops, 0)
        for value, result in self.steps(wanted):
            if value in rounds:
                rounds[value] = result
            elif value in wanted:
                loops = nodes[value].loops
                yield value, rounds[loops[0]] if loops else 0, result

    def _interpreter(self, paths: int) -> Interpreter:
        columns = tuple(each[:: -(-len(each) // paths)] for each in self.inputs.columns)
        count = len(columns[0]) if columns else paths
        settings = RunSettings(count, _SEED, "philox", "double", InterpreterBackend())
        simulation = Simulation(self.graph, Inputs(self.inputs.numbers, columns), settings)
        with np.errstate(all="ignore"):
            return ranked(simulation, Timeline()).interpreter(range(count), {})
