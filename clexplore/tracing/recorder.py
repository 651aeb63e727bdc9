"""The state of one trace: the graph so far, the user's current line, and what was assumed."""

import dis
import linecache
import math
import sys
import traceback
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from statistics import multimode
from types import CodeType, FrameType
from typing import Any, Literal, Protocol

import numpy as np

from clexplore.errors import UsageError
from clexplore.graph.builder import LARGEST_WHOLE, Builder
from clexplore.graph.ssa import Domain, Line
from clexplore.tracing.flow import Flow
from clexplore.tracing.numbering import Numbering
from clexplore.tracing.plain_loops import PlainLoops
from clexplore.tracing.steps import Steps
from clexplore.tracing.transcript import DrawCall, Transcript

_LIBRARIES = (
    "clexplore.tracing.",
    "clexplore.graph.",
    "clexplore.ore.",
    "clexplore.simulate.vectorised",
    "numpy.",
    "scipy.",
    "pandas.",
    "statistics.",
    "contextlib",
)

_TRUTH, _WHOLE = (bool, np.bool_), (int, np.integer)

active: ContextVar["Recorder | None"] = ContextVar("recorder", default=None)


def current(name: str) -> "Recorder":
    """The recorder of the trace in progress, set to the user's line.

    Outside a model it raises an error that says that `name` needs one.
    """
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


@cache
def _is_library(module: str | None) -> bool:
    return str(module).startswith(_LIBRARIES)


def is_library_frame(frame: FrameType) -> bool:
    return _is_library(frame.f_globals.get("__name__"))


def user_frame(skipped: int = 1) -> FrameType:
    """The innermost frame of the user's own code."""
    frame = sys._getframe(skipped)
    while _is_library(frame.f_globals.get("__name__")) and (caller := frame.f_back):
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


def is_at_an_operator() -> bool:
    """Whether the user's code is at an operator, and not at a call."""
    frame = user_frame()
    return frame.f_code.co_code[frame.f_lasti] == dis.opmap["BINARY_OP"]


def is_at_a_test(frame: FrameType) -> bool:
    """Whether the user's own code asks for a truth value, and not a function such as `sorted`."""
    op = dis.opname[frame.f_code.co_code[frame.f_lasti]]
    return not is_library_frame(frame) and ("JUMP" in op or op == "TO_BOOL")


def here() -> Line:
    """The line that the user's code is on."""
    frame = user_frame()
    return line_at(frame.f_code, frame.f_lineno)


def _users_places(frames: Iterable[tuple[FrameType, int]]) -> list[tuple[CodeType, int]]:
    return [(frame.f_code, number) for frame, number in frames if not is_library_frame(frame)]


def line_of_error(error: BaseException) -> Line:
    """The last of the user's lines on the way to an error."""
    places = _users_places(traceback.walk_tb(error.__traceback__))
    if isinstance(error, RecursionError):
        # The stack may have run out in any call, so it is the line that the stack holds most often.
        places = multimode(_users_places(traceback.walk_stack(sys._getframe())) + places)
    return line_at(*places[-1]) if places else here()


class Front(Protocol):
    """What the hooks and the stand-ins ask while a script is traced."""

    @property
    def read(self) -> Callable[[Any, Any], Any]:
        """`table[key]`, where either has an axis of paths."""

    @property
    def write(self) -> Callable[[Any, Any, Any], None]: ...
    @property
    def draws(self) -> Callable[[str, tuple[int, ...], Callable[[], Any]], Any]:
        """Of their kind, their shape, and what makes new ones."""

    @property
    def text(self) -> Callable[[Any, str], str]:
        """`format` of a statistic."""

    @property
    def loop(self) -> Callable[[Callable[[], Any], Any], Any]:
        """Of what traces a loop whose length differs by path, and that loop's variables."""

    def form(self, called: Any, usual: Callable[..., Any]) -> Callable[..., Any] | None:
        """What to call for a library's function, if not `usual`, which a model would call."""

    def check_index(self, number: Any) -> None:
        """Raise if Python must not take this known number for an int."""


class TooCostly(BaseException):
    """Ends a trace that is slowed by nested parameters. The model's `except` cannot swallow it."""


class Recorder(Builder):
    """The builder of one trace's graph, with all else that tracing must remember meanwhile."""

    def __init__(self, definition: Line) -> None:
        super().__init__()
        self.line = self.line_number(definition)
        self.assumed: dict[int, bytes] = {}
        """Run-time values that Python read. The graph holds only while they stay the same."""
        self.escaped: set[int] = set()
        """Those of them that Python may have computed with, unseen."""
        self.counted: set[int] = set()
        """The known values that are used as a count or an index."""
        self.named_by: set[int] = set()
        """The known integers, or tables of them, that rows are matched by."""
        self.nested: dict[int, object] = {}
        """By id, the copies of containers that the model is given."""
        self.caches: dict[int, Any] = {}
        """By the id of a function under `lru_cache`, the cache that stands for its own."""
        self.plain_calls: Counter[int] = Counter()
        """By the same id, the calls that its own cache has had with no stand-in."""
        self.caught: set[object] = set()
        """The lines of each `try`, and the errors that did not end the trace."""
        self.is_reusable, self.doubted = True, ""
        self.allowance = math.inf
        """By how many the operations on known numbers may outnumber the others."""
        self._known_operations = 0
        self.are_integers: list[bool] = []
        """By position, whether a parameter was given as an integer."""
        self.steps = Steps(self)
        self.rebound: dict[int, tuple[Line, object]] = {}
        """Plain arrays that `a *= x` could not update, and that something else still refers to."""
        self.computed: dict[tuple[Hashable, ...], Any] = {}
        """What Python sees of each known node, and other work that a loop would repeat."""
        self.wholes: tuple[dict[int, bool], dict[int, bool]] = {}, {}
        """Which values have proved to be integers, and which at least whole."""
        self.kinds: dict[int, tuple[str, object]] = {}
        """The kind of each array that has been written to, by the id of its root."""
        self.sometimes_whole: dict[int, object] = {}
        """By id, the roots of arrays that in some rounds of a loop cannot hold fractions."""
        self.warnings: dict[str, None] = {}
        """They are given at every run of the trace."""
        self.copies: dict[int, Any] | None = {}
        """The plain copies that `np.asarray` has made of tables, or None if it must make none."""
        self.foreign_draws: list[tuple[Line, tuple[int, ...]]] = []
        """The line and the shape of each draw from a generator of NumPy's or Python's."""
        self.integral: set[int] = set()
        """The constants, parameters and rows' entries that are integers."""
        self.sometimes_flags: set[int] = set()
        """The values that are truth values on some paths or rounds, and numbers on others."""
        self.origins: dict[int, Any] = {}
        """The `Origin` of each value for which it has been noted or worked out."""
        self.array_names: dict[int, str] = {}
        """The user's name for each array, by the id of its root."""
        self.index_bounds: dict[int, tuple[Any, Any]] = {}
        """The first and the last value of each index of `cx.range`, where Python knows them."""
        self.whole_loops: set[int] = set()
        """The loops that go through an axis of an array from its start, with no branch."""
        self.flow, self.numbering = Flow(self), Numbering(self)
        self.plain_loops, self.transcript = PlainLoops(self), Transcript()
        self.front: Front | None = None
        self.describing = False
        """Whether the model is writing the message of an error."""
        self._pinned = False
        # The objects are held beside their ids so that no id is reused during the trace.
        self._sites: dict[tuple[int, int], tuple[int, CodeType]] = {}
        self._objects: dict[int, tuple[int, object]] = {}
        self._constants: dict[tuple[int, float, float], int] = {}
        self._latest: dict[int, int] = {}

    def advice(self) -> str:
        return self.plain_loops.advice()

    def doubt(self, what: str) -> None:
        """Note that the user's line may do something else with a stand-in than with its number."""
        self.doubted = self.doubted or (f"{here()} {what}" if self.nested else "")

    def spend(self) -> None:
        """Count an operation on known numbers, which Python would do much faster on plain ones."""
        self._known_operations += 1
        if 2 * self._known_operations - self.operations > self.allowance:
            raise TooCostly

    def forget(self) -> None:
        """Free what only serves to merge nodes, and let go of the user's objects."""
        for known in (
            self._known,
            self._objects,
            self._constants,
            self.computed,
            self.rebound,
            self.kinds,
            self.sometimes_whole,
            self.nested,
            self.caches,
        ):
            known.clear()
        self.flow, self.operations = Flow(self), 0

    def locate(self) -> None:
        """Give the next nodes the line that the user's code is on."""
        if self._pinned:
            return
        frame = sys._getframe(2)  # `user_frame`, without the time of a call.
        while _is_library(frame.f_globals.get("__name__")) and (caller := frame.f_back):
            frame = caller
        site = id(frame.f_code), frame.f_lasti
        if site not in self._sites:
            line = line_at(frame.f_code, frame.f_lineno)._replace(site=len(self._sites) + 1)
            self._sites[site] = self.line_number(line), frame.f_code
        self.line = self._sites[site][0]

    @contextmanager
    def back_at(self, line: int, loops: Domain | None = None) -> Iterator[None]:
        """Record work that was put off as if at an earlier line, and inside only `loops`."""
        now = self.line, self._pinned, self.open_loops
        self.line, self._pinned = line, True
        self.open_loops = self.open_loops if loops is None else loops
        try:
            yield
        finally:
            self.line, self._pinned, self.open_loops = now

    def literal(self, number: float | np.floating | np.integer | np.bool_) -> int:
        """The node of a plain number.

        Two numbers share a node only if they are one object, or equal at one place in the code.
        Merging all equal numbers would let a coincidence of values change the kernel's text.
        """
        if known := self._objects.get(id(number)):
            return known[0]
        if isinstance(number, _TRUTH):
            return self.truth(bool(number))
        if isinstance(number, _WHOLE) and abs(int(number)) <= LARGEST_WHOLE:
            return self.whole(int(number))
        origin = self.line, float(number), math.copysign(1, number)
        node = self._constants.get(origin)
        if node is None:
            node = self._constants[origin] = self.constant(origin[1])
            self._objects[id(number)] = node, number
            self.integral.update([node] * isinstance(number, _WHOLE))
            self._latest[self.line] = -1 if self.line in self._latest else node
        elif self._latest[self.line] != node:
            self.recurring.add(node)
        return node

    def draw(self, kind: Literal["normal", "uniform"]) -> int:
        """The node of this path's next random draw."""
        numbering = self.numbering
        return numbering.draw(kind, numbering.reserve(1, self.flow.steady()), numbering.stream)

    def note_draws(self, kind: str, shape: tuple[int, ...]) -> None:
        """Call this before the draws are made. Sobol's streams are found from these notes."""
        numbering, transcript = self.numbering, self.transcript
        if numbering.stream is None and not any(frame.is_arm for frame in self.flow.frames):
            first = numbering.reserve(0, self.flow.steady())
            transcript.draws.append(DrawCall(kind, self.line, transcript.span, shape, *first))
