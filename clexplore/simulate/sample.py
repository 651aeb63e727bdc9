"""Any value of a run on a few thousand of its paths, quickly."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from clexplore.graph.interpreter import steps_of
from clexplore.regression.solver import Fit
from clexplore.simulate.replays import is_kept
from clexplore.simulate.simulation import Simulation

_MOST_PATHS = 10_000
_LEAST_PATHS = 500
_BUDGET = 50_000_000
"""Paths times operations: about a tenth of a second of the interpreter."""

_LONG_LOOPS = 50_000
"""Loops that take more steps of the interpreter than this are left to a device."""

_COUNT_WORK = 500
"""SciPy inverts a count's distribution in the time of so many operations."""


class Sample:
    """Some of a run's paths, for plots. They are evenly spaced, as a user's data may be sorted."""

    def __init__(self, simulation: Simulation, fits: dict[int, Fit]) -> None:
        paths = simulation.settings.paths
        work = sum(
            _COUNT_WORK if node.op in ("poisson", "binomial") else 1
            for node in simulation.graph.nodes
        )
        self._is_long = steps_of(simulation.graph) > len(simulation.graph.nodes) + _LONG_LOOPS
        size = min(max(_BUDGET // work, _LEAST_PATHS), _MOST_PATHS)
        self.paths = range(0, paths, -(-paths // size))
        self.caption = (
            f"all {paths:,} paths"
            if len(self.paths) == paths
            else f"{len(self.paths):,} of {paths:,} paths"
        )
        self._simulation, self._fits = simulation, fits
        self._latest: dict[int, ArrayLike] = {}
        self._round = 0

    def values(self, wanted: Sequence[int], round: int = 0) -> list[NDArray[np.float64]]:
        """Each value on the sample, in double. `round` is for those in a loop that is traced once.

        A view asks for the same values several times, so the latest are kept.
        """
        if round != self._round or not set(wanted) <= self._latest.keys():
            self._latest, self._round = self._computed(wanted, round), round
        arrays = (np.asarray(self._latest[value], dtype=np.float64) for value in wanted)
        return [array if array.ndim else np.full(len(self.paths), array) for array in arrays]

    def _computed(self, wanted: Sequence[int], round: int) -> dict[int, ArrayLike]:
        """The interpreter would be slow on a long loop, so then a device recomputes what it can."""
        simulation, graph = self._simulation, self._simulation.graph
        kept = [each for each in wanted if self._is_long and is_kept(graph, each)]
        found = simulation.replay(kept, self._fits, partial(_sampled, self.paths)) if kept else []
        interpreter = simulation.interpreter(self.paths, self._fits)
        rest = [each for each in wanted if each not in kept]
        in_loops = [each for each in rest if graph.nodes[each].loops]
        values = interpreter.values(set(rest) - set(in_loops)) if len(rest) > len(in_loops) else {}
        values |= {each: interpreter.values([each], (round,))[each] for each in in_loops}
        return values | {each: np.concatenate([batch[each] for batch in found]) for each in kept}


def _sampled(
    sample: range, paths: range, found: dict[int, NDArray[Any]]
) -> list[dict[int, ArrayLike]]:
    return [
        {value: each[-paths.start % sample.step :: sample.step] for value, each in found.items()}
    ]
