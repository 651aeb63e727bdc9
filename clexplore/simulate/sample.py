"""Any value of a run on a few thousand of its paths, quickly and with no build."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from clexplore.graph.fitting import Fit
from clexplore.simulate.simulation import Simulation

_MOST_PATHS = 10_000
_LEAST_PATHS = 500
_BUDGET = 50_000_000
"""Paths times operations: about a tenth of a second of the interpreter."""

_COUNT_WORK = 500
"""SciPy inverts a count's distribution in the time of so many operations."""


class Sample:
    """Evenly spaced paths, since the user's own data may be sorted."""

    def __init__(self, simulation: Simulation, fits: dict[int, Fit]) -> None:
        paths = simulation.settings.paths
        work = sum(
            _COUNT_WORK if node.op in ("poisson", "binomial") else 1
            for node in simulation.graph.nodes
        )
        size = min(max(_BUDGET // work, _LEAST_PATHS), _MOST_PATHS)
        self.paths = range(0, paths, -(-paths // size))
        self.caption = (
            f"all {paths:,} paths"
            if len(self.paths) == paths
            else f"{len(self.paths):,} of {paths:,} paths"
        )
        self._interpreter = simulation.interpreter(self.paths, fits)
        self._latest: dict[int, Any] = {}

    def values(self, wanted: Sequence[int]) -> list[Any]:
        """In double. A view asks for the same values several times, so the last are kept."""
        found = self._latest
        if not set(wanted) <= found.keys():
            self._latest = found = self._interpreter.values(wanted)
        arrays = (np.asarray(found[value], dtype=np.float64) for value in wanted)
        return [array if array.ndim else np.full(len(self.paths), array) for array in arrays]
