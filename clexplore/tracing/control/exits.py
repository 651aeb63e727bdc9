"""`return`, `break` and `continue`, which some paths may take while others go on.

A block gives None if it ran to its end, the `Exit` that it took, or `GONE` if no path is left. The
paths that leave early wait in a `Scope`, and join the others at its end.
"""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from clexplore.graph.ssa import BY_PATH
from clexplore.tracing.control.effects import Unreachable, absorb, check_effects
from clexplore.tracing.control.merging import Mismatch, is_same, merged
from clexplore.tracing.control.variables import MISSING, Missing, Variables
from clexplore.tracing.flow import Condition, Flag, Frame, Location
from clexplore.tracing.recorder import Recorder, here
from clexplore.tracing.values import PathValue

RETURN = "return"


class Exit(NamedTuple):
    """A `return`, `break` or `continue` on its way to the scope that it ends."""

    target: Hashable
    value: object = None


GONE = Exit(None)
Signal = Exit | None
Block = Callable[[], Signal]


class Scope(Frame):
    """A function, a loop or a round that paths may leave early. It keeps their values."""

    def __init__(self, recorder: Recorder, target: Hashable, variables: Variables | None) -> None:
        super().__init__(None)
        self._recorder, self.target, self._variables = recorder, target, variables
        self._entry = variables.get() if variables else [MISSING]
        self.state: dict[Hashable, Any] = {}
        """Under "left", the paths that have; under "steady", those of the exits that are alike on
        all paths; and under its position, what each variable or the result is on them."""
        self._unchanged: set[int] = set()

    def _negated(self, key: str) -> Flag:
        left = self.state.get(key, False)
        return None if left is False else self._recorder.apply("logical_not", left.node)

    def flag(self) -> Flag:
        return self._negated("left")

    def condition(self) -> Condition | None:
        return (self.state["left"].node, False) if self.watches else None

    def steady_flag(self) -> Flag:
        return self._negated("steady")

    @property
    def watches(self) -> bool:
        return self.state.get("left", False) is not False

    def _location(self, key: Hashable, default: object) -> Location:
        def set_to(value: object) -> None:
            self.state[key] = value
            self._recorder.flow.recount()

        names = self._variables.names if self._variables else ["result"]
        name = (
            names[key]
            if isinstance(key, int)
            else "has_left"
            if self._variables
            else "has_returned"
        )
        return Location((id(self), key), lambda: self.state.get(key, default), set_to, self, name)

    def _write(self, key: Hashable, default: object, value: object) -> None:
        self._recorder.flow.note(location := self._location(key, default))
        self._name(location.name, value)
        location.set(value)

    def _name(self, name: str, value: object) -> None:
        if type(value) is PathValue:
            self._recorder.names.setdefault(value.node, name)

    def leave(self, result: object) -> None:
        """Take out the paths that get here."""
        recorder, flow = self._recorder, self._recorder.flow
        position, self.line = flow.frames.index(self), self.line or here()
        mask, inner = (flow.mask(since) for since in (position, position + 1))
        leaving, alone = (
            PathValue(recorder, recorder.truth(True) if each is None else each)
            for each in (mask, inner)
        )
        for key, value in enumerate(self._variables.get() if self._variables else [result]):
            self._keep(key, value, leaving)
        is_steady = recorder.nodes[alone.node].varies != BY_PATH
        for name in ("left", "steady")[: 1 + is_steady]:
            earlier = self.state.get(name, False)
            self._write(name, False, alone if earlier is False else earlier | alone)

    def _keep(self, key: int, value: object, leaving: PathValue) -> None:
        earlier = self.state.get(key, MISSING)
        if earlier is MISSING and self._variables and is_same(value, self._entry[key]):
            self._unchanged.add(key)
        elif earlier is MISSING and key not in self._unchanged and type(value) is not Missing:
            self._write(key, MISSING, value)
        else:
            earlier = self._entry[key] if earlier is MISSING else earlier
            self._write(key, earlier, self._joined(leaving, value, earlier))

    def _joined(self, condition: PathValue, a: object, b: object) -> object:
        try:
            found = merged(condition, a, b)
        except Mismatch:
            found = MISSING
        if type(found) is not Missing:
            return found
        if not self._variables:
            raise self._recorder.flow.refusal(
                f"{self.line}: some paths return here, and others return {_kind(a)} or {_kind(b)} "
                "elsewhere. Return values of one kind and shape on all paths."
            )
        return Missing(
            f"it is not set to one kind of value on the paths that leave at {self.line} "
            "and on the others"
        )

    def rejoin(self, signal: Signal) -> Signal:
        """Merge the paths that left with those that went on, whose signal is given.

        Call this after the scope has been taken off the flow.
        """
        left = [self.state.get(key, MISSING) for key in range(len(self._entry))]
        left = [
            entry if value is MISSING else value
            for value, entry in zip(left, self._entry, strict=True)
        ]
        variables = self._variables
        others = variables.get() if variables else [signal and signal.value]
        if variables:
            variables.set(left)
        check_effects(self._recorder, self, left)
        if signal is not GONE:
            left = [
                self._joined(self.state["left"], *pair) for pair in zip(left, others, strict=True)
            ]
        if not variables:
            return Exit(self.target, left[0])
        for name, value in zip(variables.names, left, strict=True):
            self._name(name, value)
        variables.set(left)
        return None


def _kind(value: object) -> str:
    shape = getattr(value, "shape", ())
    if value is None or hasattr(value, "is_integer") or type(value) is PathValue:
        return "None" if value is None else "a number"
    return f"an array of shape {shape}" if shape else f"a {type(value).__name__}"


def leave(recorder: Recorder, signal: Signal) -> Signal:
    """Hand the paths that take an exit to its scope. After that, none is left here."""
    if signal is None or signal is GONE:
        return signal
    scopes = (frame for frame in reversed(recorder.flow.frames) if isinstance(frame, Scope))
    recorder.locate()
    next(scope for scope in scopes if scope.target == signal.target).leave(signal.value)
    return GONE


def guarded(recorder: Recorder, block: Block) -> Signal:
    """Run a block that only some paths get to."""
    try:
        return leave(recorder, block())
    except (Exception, Unreachable) as error:
        absorb(recorder, error)
        return GONE


def scoped(
    recorder: Recorder | None, target: Hashable, names: Callable[..., Signal] | None, block: Block
) -> Signal:
    """Run a block that `target` leaves. For a loop, `names` is a block with the variables."""
    signal = _scoped(recorder, target, names, block) if recorder else block()
    return None if signal and signal.target == target != RETURN else signal


def _scoped(
    recorder: Recorder, target: Hashable, names: Callable[..., Signal] | None, block: Block
) -> Signal:
    flow = recorder.flow
    scope = Scope(recorder, target, names and Variables(flow, names))
    flow.enter_frame(scope)
    try:
        signal = block()
        if scope.watches and signal and signal.target != target:
            signal = leave(recorder, signal)
    except (Exception, Unreachable) as error:
        if not scope.watches:
            raise
        absorb(recorder, error)
        signal = GONE
    finally:
        flow.leave_frame()
    if not scope.watches:
        return signal
    recorder.locate()
    return scope.rejoin(signal)
