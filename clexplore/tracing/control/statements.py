"""What a rewritten function calls for itself and for its `if`, `for`, `while` and `try`.

On values that Python knows, each does just what Python does.
"""

import itertools
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial

from clexplore.bounds import limits, past_limit
from clexplore.errors import LimitError
from clexplore.graph.ssa import Check
from clexplore.graph.twins import LARGEST_INTEGER
from clexplore.quantities import whole_number
from clexplore.tracing.control import branches
from clexplore.tracing.control.branches import truth
from clexplore.tracing.control.effects import Unreachable, explained, record
from clexplore.tracing.control.exits import GONE, RETURN, Block, Exit, Scope, Signal, scoped
from clexplore.tracing.control.loops import TracedLoop
from clexplore.tracing.control.rounds import Rounds, integer_node
from clexplore.tracing.control.undoing import Attempt
from clexplore.tracing.control.variables import Variables
from clexplore.tracing.failures import fail
from clexplore.tracing.plain_loops import LoopSite
from clexplore.tracing.recorder import Recorder, active, here
from clexplore.tracing.transcript import Span, Transcript
from clexplore.tracing.values import PathValue

BREAK, CONTINUE, _DONE = "break", "continue", "done"
_REMEDIES: dict[type, str] = {range: "cx.range", itertools.count: "while"}
_UNKNOWN = Exit("unknown")


class Call:
    """Surrounds a rewritten function's body, so that the transcript can tell its calls apart."""

    def __enter__(self) -> None:
        self._recorder = recorder = active.get()
        if recorder:
            self._outer = outer = recorder.transcript.span
            code = sys._getframe(1).f_code
            recorder.transcript.span = Span(code, outer, len(recorder.open_loops))

    def __exit__(self, *_: object) -> None:
        if self._recorder:
            self._recorder.transcript.span = self._outer


def function(body: Block) -> object:
    """Run the body of a rewritten function, and return its result."""
    signal = scoped(active.get(), RETURN, None, body)
    if signal is GONE:
        raise Unreachable
    return signal and signal.value


def branch(test: object, then: Block, otherwise: Block | None = None) -> Signal:
    """Run an `if` statement."""
    condition = test if type(test) is bool else truth(test)
    if type(condition) is PathValue:
        return branches.branch(condition, then, otherwise)
    return then() if condition else otherwise and otherwise()


class _Loop:
    """One execution of a `for` or a `while`, round by round in Python or traced once.

    `label` tells it from the other loops of its function. `exits` names the `break` and `continue`
    that its body has.
    """

    def __init__(self, body: Callable[..., Signal], label: int, exits: tuple[str, ...]) -> None:
        self.recorder, self._body, self._label, self._exits = active.get(), body, label, exits

    def whole(self, rounds: Block, otherwise: Block | None) -> Signal:
        def block() -> Signal:
            return rounds() or (otherwise and otherwise())

        return self._scoped(BREAK, block) if BREAK in self._exits else block()

    def _scoped(self, exit: str, block: Block) -> Signal:
        return scoped(self.recorder, (exit, self._label), self._body, block)

    def round(self, *item: object) -> Signal:
        transcript = self.recorder.transcript if self.recorder else Transcript()
        outer, code = (transcript.body, transcript.span), self._body.__code__
        loops = len(self.recorder.open_loops) if self.recorder else 0
        transcript.body, transcript.span = code, Span(code, transcript.span, loops)
        try:
            if CONTINUE in self._exits:
                return self._scoped(CONTINUE, partial(self._body, *item))
            return self._body(*item)
        finally:
            transcript.body, transcript.span = outer

    def plain_for(self, iterable: Iterable[object]) -> Signal:
        recorder, code = self.recorder, self._body.__code__
        if recorder is None:
            return next(filter(None, map(self.round, iterable)), None)
        loops, is_iterator = recorder.plain_loops, isinstance(iterable, Iterator)
        if is_iterator:
            take_from(recorder, iterable)
        if code not in loops.sites:
            remedy = _REMEDIES.get(type(iterable), "cx.rows")
            loops.sites[code], loops.operations[code] = (
                LoopSite(here(), remedy),
                0,
            )
        start, mask = (
            loops.open.setdefault(code, recorder.operations),
            is_iterator and recorder.flow.mask(),
        )
        try:
            for item in iterable:
                if signal := self.round(item):
                    return signal
            return None
        finally:
            loops.open.pop(code, None)
            loops.operations[code] += recorder.operations - start
            if is_iterator and recorder.flow.mask() != mask:
                recorder.flow.spent[id(iterable)] = iterable

    def traced_for(self, recorder: Recorder, rounds: Rounds) -> Signal:
        if rounds.differs_by_path:
            return self.traced_while(
                recorder, lambda at: at < rounds.count, lambda at: self.round(rounds.item(at))
            )
        has_rounds = type(rounds.count) is not PathValue
        if not has_rounds or rounds.count > 0:
            count, variables = (
                integer_node(recorder, rounds.count),
                Variables(recorder.flow, self._body),
            )
            TracedLoop(
                recorder,
                variables,
                count,
                "for",
                lambda at: self.round(rounds.item(PathValue(recorder, at))),
            ).trace(has_rounds)
        return None

    def plain_while(self, test: Callable[[], object]) -> Signal:
        """Run the rounds in Python. Return `_UNKNOWN` if their number proves not to be known."""
        frames = self.recorder.flow.frames if self.recorder else []
        scopes = [(frame, frame.state.get("left")) for frame in frames if isinstance(frame, Scope)]
        while (condition := self._goes_on(test)) is True:
            signal = self.round()
            if any(scope.state.get("left") is not left for scope, left in scopes):
                return _UNKNOWN
            if signal:
                return signal
        return None if condition is False else _UNKNOWN

    def _goes_on(self, test: Callable[[], object]) -> bool | PathValue:
        if self.recorder is None:
            return truth(test())
        with self.recorder.steps.in_while():
            return truth(test())

    def any_while(self, test: Callable[[], object]) -> Signal:
        """Try the loop in Python. If its length is not known, undo that and trace it once."""
        recorder = self.recorder
        if recorder is None:
            return self.plain_while(test)
        attempt = Attempt(recorder, Variables(recorder.flow, self._body))
        signal: Signal = attempt.run(partial(self.plain_while, test))
        if signal is not _UNKNOWN:
            return signal
        attempt.undo()
        attempt.discard()
        return self.traced_while(recorder, lambda _: test(), lambda _: self.round())

    def traced_while(
        self,
        recorder: Recorder,
        test: Callable[[PathValue], object],
        body: Callable[[PathValue], Signal],
    ) -> Signal:
        done = Exit((_DONE, self._label))

        def round(loop: int) -> Signal:
            at = PathValue(recorder, loop)
            condition = truth(test(at))
            if type(condition) is PathValue:
                return branches.branch(condition, partial(body, at), lambda: done, self._body)
            return body(at) if condition else done

        def block() -> Signal:
            # The last round only finds that the loop is over.
            count = min(whole_number("cx.limits.rounds", limits.rounds) + 1, LARGEST_INTEGER)
            variables = Variables(recorder.flow, self._body)
            TracedLoop(recorder, variables, recorder.integer(count), "while", round).trace(False)
            problem = past_limit(f"{here()}: this loop has too many rounds on some path", "rounds")
            fail(recorder, Check(LimitError, str(problem)))
            return GONE

        whole = partial(self._scoped, _DONE, block)
        if recorder.front is None:
            return whole()
        return recorder.front.loop(whole, Variables(recorder.flow, self._body))  # type: ignore[no-any-return]


def take_from(recorder: Recorder, iterator: object) -> None:
    """Note that items are taken from an iterator, which is a side effect."""
    if id(iterator) in recorder.flow.spent:
        raise recorder.flow.refusal(
            f"{here()}: some paths left an earlier loop over this iterator before its end, so "
            "each would go on from another place. Use a list or an array, and an index."
        )
    record(recorder, "taking from this iterator", iterator)


def for_loop(
    iterable: Iterable[object],
    body: Callable[[object], Signal],
    otherwise: Block | None,
    label: int,
    exits: tuple[str, ...],
) -> Signal:
    """Run a `for` statement."""
    loop = _Loop(body, label, exits)
    if type(iterable) is Rounds and loop.recorder:
        return loop.whole(partial(loop.traced_for, loop.recorder, iterable), otherwise)
    return loop.whole(partial(loop.plain_for, iterable), otherwise)


def while_loop(
    test: Callable[[], object],
    body: Block,
    otherwise: Block | None,
    label: int,
    exits: tuple[str, ...],
) -> Signal:
    """Run a `while` statement."""
    loop = _Loop(body, label, exits)
    return loop.whole(partial(loop.any_while, test), otherwise)


@contextmanager
def trying(
    caught: Callable[[], tuple[type[BaseException], ...]], has_finally: bool
) -> Iterator[None]:
    """Wrap the body of a `try`, to refuse what it would catch on some paths only."""
    recorder = active.get()
    if recorder is None:
        yield
        return
    flow, line = recorder.flow, here()
    mask = flow.mask()
    flow.handlers.append(caught)
    recorder.caught.add(line)
    try:
        yield
    except NameError as error:
        # In a block, a function's own variable is a free one.
        if "free variable" not in str(error):
            raise
        if error.name in flow.undefined:
            raise flow.refusal(str(explained(recorder, error))) from None
        raise UnboundLocalError(*error.args).with_traceback(error.__traceback__) from None
    except Exception as error:
        recorder.caught.add((line, type(error)))
        raise
    finally:
        flow.handlers.pop()
        recorder.describing = False
    if has_finally and flow.mask() != mask:
        raise flow.refusal(
            f"{line}: only some paths leave this `try` early, and its `finally` cannot run for "
            "them apart. Move the `return`, `break` or `continue` out of it."
        )


def raising() -> None:
    """Note that a `raise` begins, whose message may format stand-ins."""
    if recorder := active.get():
        recorder.describing = True
