"""The state of one trace: the graph so far, the user's current line, and what was assumed."""

import linecache
import sys
from contextvars import ContextVar
from types import CodeType, FrameType
from typing import Any, Literal

import numpy as np

from clexplore.errors import UsageError
from clexplore.graph.builder import LARGEST_WHOLE, Builder
from clexplore.graph.ssa import Line

_LIBRARIES = ("clexplore.tracing.", "clexplore.ore.", "numpy.", "scipy.", "pandas.", "statistics.")

_TRUTH, _WHOLE = (bool, np.bool_), (int, np.integer)

active: ContextVar["Recorder | None"] = ContextVar("recorder", default=None)


def current(name: str) -> "Recorder":
    """The trace in progress, at the user's line."""
    recorder = active.get()
    if recorder is None:
        raise UsageError(
            f"{name} works only inside a model while it runs. Put the code in a function "
            "under @cx.model or %%clkernel, and call its run()."
        )
    recorder.locate()
    return recorder


def line_at(code: CodeType, number: int) -> Line:
    return Line(code.co_filename, number, linecache.getline(code.co_filename, number).strip())


class _Libraries(dict[str | None, bool]):
    def __missing__(self, module: str | None) -> bool:
        return self.setdefault(module, str(module).startswith(_LIBRARIES))


_is_library = _Libraries()


def user_frame(skipped: int = 1) -> FrameType:
    frame = sys._getframe(skipped)
    while _is_library[frame.f_globals.get("__name__")] and (caller := frame.f_back):
        frame = caller
    return frame


def is_inside_pandas() -> bool:
    """Whether the user's line has called pandas, and pandas has called us."""
    frame, user = sys._getframe(1), user_frame()
    while frame is not user and frame.f_back:
        if frame.f_globals.get("__name__", "").startswith("pandas."):
            return True
        frame = frame.f_back
    return False


def here() -> Line:
    frame = user_frame()
    return line_at(frame.f_code, frame.f_lineno)


class Recorder(Builder):
    def __init__(self, definition: Line) -> None:
        super().__init__()
        self.line = self.line_number(definition)
        self.draws = 0
        self.assumed: dict[int, float] = {}
        """Run-time values that Python read. The graph holds only while they stay the same."""
        self.escaped: set[int] = set()
        """Those of them that Python may have computed with, unseen."""
        self.counted: set[int] = set()
        """Those of them that Python used as a count or an index."""
        self.rebound: dict[int, tuple[Line, Any]] = {}
        """Plain arrays that `a *= x` could not update, and that something else still refers to."""
        self.computed: dict[tuple[Any, ...], Any] = {}
        """What Python sees of each path-independent node, by the types of its operands."""
        self.known_whole: set[int] = set()
        self._site = (0, 0)
        # The objects are held beside their ids so that no id is reused during the trace.
        self._sites: dict[tuple[int, int], tuple[int, CodeType]] = {}
        self._constants: dict[Any, tuple[int, Any]] = {}

    def locate(self) -> None:
        """Give the next nodes the line that the user's code is on."""
        frame = user_frame(3)
        self._site = site = (id(frame.f_code), frame.f_lasti)
        if site not in self._sites:
            line = self.line_number(line_at(frame.f_code, frame.f_lineno))
            self._sites[site] = line, frame.f_code
        self.line = self._sites[site][0]

    def literal(self, number: Any) -> int:
        """The node of a plain number.

        Two numbers share a node only if they are one object, or equal at one place in the code.
        Merging all equal numbers would let a coincidence of values change the kernel's text.
        """
        if known := self._constants.get(id(number)):
            return known[0]
        if isinstance(number, _TRUTH):
            return self.apply("nonzero", self.whole(int(number)))
        if isinstance(number, _WHOLE) and abs(int(number)) <= LARGEST_WHOLE:
            return self.whole(int(number))
        origin = (self._site, float(number).hex())
        known = self._constants.get(origin)
        if known is None:
            known = self.constant(float(number)), number
            self._constants[id(number)] = self._constants[origin] = known
        return known[0]

    def draw(self, kind: Literal["normal", "uniform"]) -> int:
        self.draws += 1
        return self.add(kind, (), self.draws - 1, True)
