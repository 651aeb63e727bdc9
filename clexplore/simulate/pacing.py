"""Keeps a run interruptible, and shows its progress once it has taken a second."""

import time
from collections import deque
from collections.abc import Iterator
from typing import Any

_QUIET_SECONDS = 1.0
_COST_PER_COMPUTE_UNIT = 3_000_000_000
"""About a tenth of a second's work for a CPU core or a GPU's multiprocessor, in additions."""


class Progress:
    def __init__(self, total: float, shown: bool = True) -> None:
        self._shown = shown
        self.total, self.done = total, 0.0
        self._start = time.perf_counter()
        self._bar: Any = None

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def advance(self, amount: float) -> None:
        self.done += amount
        if self._bar is not None:
            self._bar.update(min(amount, self.total - self._bar.n))
        elif (
            self._shown
            and self.done < self.total
            and time.perf_counter() - self._start > _QUIET_SECONDS
        ):
            from tqdm.auto import tqdm  # It loads ipywidgets in a notebook.

            layout = "{percentage:3.0f}% {bar} {remaining} left"
            done = min(self.done, self.total)
            self._bar = tqdm(total=self.total, initial=done, leave=False, bar_format=layout)


class Pacer:
    """A launch cannot be cancelled, so only a little work is ever queued ahead."""

    def __init__(self, compute_units: int, progress: Progress) -> None:
        self.budget = _COST_PER_COMPUTE_UNIT * compute_units
        self._progress = progress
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
            self._progress.advance(cost)
