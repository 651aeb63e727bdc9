"""Undoes a stretch of tracing, so that it can be traced again with what it has shown."""

from collections.abc import Callable
from typing import TypeVar

from clexplore.tracing.control.effects import check_effects
from clexplore.tracing.control.exits import Scope
from clexplore.tracing.control.reachable import reachable
from clexplore.tracing.control.variables import Variables
from clexplore.tracing.flow import Flow, Frame
from clexplore.tracing.recorder import Recorder, here

_Result = TypeVar("_Result")


class Attempt(Frame):
    """A stretch of tracing that can be undone."""

    def __init__(self, recorder: Recorder, variables: Variables) -> None:
        super().__init__(here())
        self._recorder, self._variables, self.journal = recorder, variables, {}
        self._values, self._counters = variables.get(), list(recorder.numbering.counters)
        self._transcribed = recorder.transcript.lengths

    def discard(self) -> None:
        """Take what the attempt did out of the transcript, since it is to be done again."""
        self._recorder.transcript.cut(*self._transcribed)

    def run(self, block: Callable[[], _Result]) -> _Result:
        self._recorder.flow.enter_frame(self)
        try:
            return block()
        finally:
            self._recorder.flow.leave_frame()

    def undo(self) -> set[int]:
        """Restore all that existed before the attempt, and return the ids of those objects.

        Objects made in the attempt keep what was written to them.
        """
        flow, written = self._recorder.flow, list((self.journal or {}).values())
        latest = [(location, location.get()) for location, _ in written]
        for location, old in reversed(written):
            location.set(old)
        self._variables.set(self._values)
        self._recorder.numbering.counters[:] = self._counters
        check_effects(self._recorder, self)
        older = {id(each) for each in (None, flow, *flow.frames)}
        if flow.merged or any(not isinstance(each.owner, Scope | Flow) for each, _ in written):
            older |= reachable()
        for location, value in latest:
            if id(location.owner) not in older:
                location.set(value)
        return older
