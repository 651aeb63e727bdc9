"""Which paths get to the line that is being traced, and what has been written on the way."""

from collections.abc import Callable, Hashable, Iterable
from functools import reduce
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from clexplore.errors import UsageError
from clexplore.graph.builder import Builder
from clexplore.graph.ssa import Line

Flag = int | None
"""The node of a truth value. None stands for a condition that is not there."""
Condition = tuple[int, bool]
"""The node of a truth value, and what it must be."""


class Location(NamedTuple):
    """Something that holds a value: a variable, an attribute, an item, or an array's contents."""

    key: Hashable
    get: Callable[[], object]
    set: Callable[[Any], None]
    owner: object = None
    """The user's object that it is part of."""
    name: str = ""


class Effect(NamedTuple):
    """A side effect, such as a print, that cannot be masked to some paths or repeated by round."""

    line: Line
    what: str
    target: object
    """What was changed. That does no harm if it was made under the same condition. None stands
    for the world outside."""


class Frame:
    """A stretch of the model that some paths may skip, or that may be traced again."""

    is_arm = False
    """Whether it is one side of a branch."""

    def __init__(self, line: Line | None) -> None:
        self.line = line
        self.journal: dict[Hashable, tuple[Location, object]] | None = None
        """The locations written in it, with what they held before."""
        self.effects: list[Effect] = []

    def flag(self) -> Flag:
        """The node that is true on the paths that are still in this frame."""
        return None

    def condition(self) -> Condition | None:
        """The same as `flag`, without adding a node."""
        return None

    def steady_flag(self) -> Flag:
        """The part of `flag` that is alike on all paths."""
        return None

    @property
    def watches(self) -> bool:
        """Whether writes and side effects in this frame must be recorded and checked."""
        return True


class Snapshot(list[object]):
    """The values of a function's variables at one moment."""


class Flow:
    """The control flow around the line being traced: a stack of frames, and the failures."""

    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self.frames: list[Frame] = []
        self.watching = 0
        """How many of the frames watch for writes and side effects."""
        self.failure: Any = 0
        """On each path, 0 or the number of the first check that it failed (`Graph.failure`)."""
        self.handlers: list[Callable[[], tuple[type[BaseException], ...]]] = []
        """For each `try` around this line, a function that gives the errors that it catches."""
        self.undefined: dict[str, str] = {}
        """Why each variable has no value."""
        self.refused: UsageError | None = None
        self.snapshots: WeakValueDictionary[int, Snapshot] = WeakValueDictionary()
        self.spent: dict[int, object] = {}
        """Iterators that some paths left before their end."""
        self.merged: dict[int, list[object]] = {}
        """By id, an array or a list, and then the others that on some path are the same object."""
        self.check_aliases: Callable[[list[object]], None] = lambda group: None

    def conjunction(self, flags: Iterable[Flag]) -> Flag:
        given = [flag for flag in flags if flag is not None]
        return (
            reduce(lambda a, b: self._builder.apply("logical_and", a, b), given) if given else None
        )

    def mask(self, since: int = 0) -> Flag:
        """The node that is true on the paths that get here, of those that got to frame `since`."""
        return (
            self.conjunction(frame.flag() for frame in self.frames[since:])
            if self.watching
            else None
        )

    def conditions(self) -> tuple[Condition, ...]:
        """The same as `mask`, without adding a node."""
        return tuple([each for frame in self.frames if (each := frame.condition())])

    def steady(self) -> Flag:
        """The part of `mask` that is alike on all paths."""
        return (
            self.conjunction(frame.steady_flag() for frame in self.frames)
            if self.watching
            else None
        )

    def enter_frame(self, frame: Frame) -> None:
        self.frames.append(frame)
        self.watching += frame.watches

    def leave_frame(self) -> None:
        self.watching -= self.frames.pop().watches

    def recount(self) -> None:
        self.watching = sum(frame.watches for frame in self.frames)

    def note(self, location: Location) -> None:
        """Save what a location holds, so that it can be restored. Call this before writing."""
        for frame in self.frames if self.watching else ():
            if frame.journal is not None and location.key not in frame.journal:
                frame.journal[location.key] = location, location.get()

    def effect(self, effect: Effect) -> None:
        """Record a side effect, to be judged when the frames around it end."""
        for frame in self.frames:
            if frame.watches:
                frame.effects.append(effect)

    def before_change(self, target: object) -> None:
        """Call this before changing an array or a list in place."""
        if id(target) in self.merged:
            self.check_aliases(self.merged.pop(id(target)))

    def refusal(self, message: str) -> UsageError:
        """Make an error that ends the trace even if the model catches it."""
        self.refused = self.refused or UsageError(message)
        return UsageError(message)
