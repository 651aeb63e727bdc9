"""Keeps count of what each plain `for` adds to a trace, to show progress and to give advice."""

from types import CodeType
from typing import NamedTuple

from clexplore.graph.builder import Builder
from clexplore.graph.ssa import Line

LONG_TRACE = 200_000
"""The number of operations from which a trace gives advice."""
_MOST_LINES = 3


class LoopSite(NamedTuple):
    """The line of a plain `for`, and what to write there to have its body traced once."""

    line: Line
    remedy: str


class PlainLoops:
    """The operations that each plain `for` of one trace has recorded."""

    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self.sites: dict[CodeType, LoopSite] = {}
        self.operations: dict[CodeType, int] = {}
        """What each loop has recorded, by the code of its body."""
        self.open: dict[CodeType, int] = {}
        """For each loop that is running, the length of the trace when it began."""

    def progress(self) -> str:
        """It is called from another thread, while the trace goes on."""
        return f"{self._builder.operations:,} operations. {self.advice()}"

    def advice(self) -> str:
        total = self._builder.operations
        shares = {
            code: done + total - self.open.get(code, total)
            for code, done in self.operations.copy().items()
        }
        longest = [self.sites[code] for code, share in shares.items() if 2 * share > total]
        named = [f"{remedy} on {line}" for line, remedy in longest[-_MOST_LINES:]]
        return f"A loop is traced only once if you write {', and '.join(named)}." if named else ""
