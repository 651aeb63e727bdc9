"""What the user's code did while it was traced: each assignment, test, round and return, in order.

The graph merges equal values, drops unused ones and forgets the branches. So `run.follow` reads
this instead. Keeping it adds no node to the graph.
"""

import linecache
from types import CodeType, FrameType
from typing import NamedTuple

from clexplore.graph.ssa import Domain
from clexplore.tracing.flow import Condition

TEST, RETURN, ROUND = "if", "return", "for"
"""The names of the entries that are no assignment. No variable can have them."""
MOST_NUMBERS = 2_000_000


class Span(NamedTuple):
    """One call of a user's function or one round of a loop, as it was traced."""

    code: CodeType
    outer: "Span | None"
    loops: int
    """How many loops that are traced once are around its lines."""


class Entry(NamedTuple):
    """One step of the user's code. In a loop that is traced once it stands for every round."""

    file: str
    line: int
    name: str
    value: object
    """What `snapshots.snapshot` made of it."""
    conditions: tuple[Condition, ...]
    """A path gets here if they all hold."""
    loops: Domain
    """The loops around it that are traced once."""
    body: CodeType | None
    """That of the innermost of the user's loops around it, of any kind."""
    span: Span | None = None
    """The innermost."""


class DrawCall(NamedTuple):
    """A call for draws that is in no branch, and in no loop with a stream of its own."""

    kind: str
    line: int
    span: Span | None
    shape: tuple[int, ...]
    base: int | None
    more: int
    """The number of its first draw is the node `base`, if there is one, and so many more."""


class Transcript:
    """The entries of one trace. It gives up once they hold too many numbers."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.draws: list[DrawCall] = []
        self.body: CodeType | None = None
        self.span: Span | None = None
        self.is_whole = True
        self.sources: dict[str, list[str]] = {}
        """The lines of each of the user's files, as they were then."""
        self.arguments: dict[tuple[int, str], object] = {}
        """The last long plain array that each parameter of a function was entered with."""
        self._numbers = 0

    def add(self, entry: Entry, numbers: int) -> None:
        self._numbers += numbers
        self.entries.append(entry)
        if self._numbers > MOST_NUMBERS:
            self.entries, self.is_whole = [], False

    def read_source(self, frame: FrameType) -> str:
        """Keep the text of a frame's file, and return the file's name."""
        file = frame.f_code.co_filename
        if file not in self.sources:
            self.sources[file] = linecache.getlines(file, frame.f_globals)
        return file

    @property
    def lengths(self) -> tuple[int, int]:
        return len(self.entries), len(self.draws)

    def cut(self, entries: int, draws: int) -> None:
        """Go back to these `lengths`, before a stretch of tracing that is done again."""
        del self.entries[entries:], self.draws[draws:]
        self.arguments.clear()
