"""A run's values on every path, recomputed from its seeds and fits."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from clexplore.bounds import check_host_memory
from clexplore.executor.outcome import Outcome
from clexplore.executor.site import Measure
from clexplore.simulate.simulation import Simulation


class Replays:
    """The paths of every replicate in turn."""

    def __init__(self, sets: Sequence[tuple[Simulation, Outcome]], first: int = 0) -> None:
        """With `first`, only so many paths of each."""
        self._sets, self._each = sets, first or sets[0][0].settings.paths
        self.paths = self._each * len(sets)

    def sweep(self, values: Sequence[int], measure: Measure) -> Any:
        found = (self._one(*each, values, measure) for each in self._sets)
        return sum(found, next(found))

    def _one(self, simulation: Simulation, outcome: Outcome, values: Any, measure: Measure) -> Any:
        return simulation.replay(dict.fromkeys(values), outcome.fits.read(), measure, self._each)

    def table(self, values: Sequence[int]) -> Any:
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


def _listed(_: range, found: dict[int, Any]) -> list[dict[int, Any]]:
    return [found]
