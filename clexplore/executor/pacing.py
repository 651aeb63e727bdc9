"""Keeps a run interruptible."""

from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

_COST_PER_COMPUTE_UNIT = 3_000_000_000
"""About a tenth of a second's work for a CPU core or a GPU's multiprocessor, in additions."""


class Pacer:
    """A launch cannot be cancelled, so only a little work is ever queued ahead."""

    def __init__(self, compute_units: int, report: Callable[[int], None]) -> None:
        """`report` is told the cost of each piece of work that is known to be done."""
        self.budget = _COST_PER_COMPUTE_UNIT * compute_units
        self._report = report
        self._queued: deque[tuple[Any, int]] = deque()
        self._ahead = 0

    def ranges(self, count: int, cost_each: int) -> Iterator[range]:
        """`count` pieces of work, in as few launches as the budget allows."""
        size = max(self.budget // cost_each, 1)
        return (range(start, min(start + size, count)) for start in range(0, count, size))

    def queued(self, event: Any, cost: int) -> None:
        self._queued.append((event, cost))
        self._ahead += cost
        while self._ahead > 2 * self.budget:
            event, cost = self._queued.popleft()
            event.wait()
            self._ahead -= cost
            self._report(cost)
