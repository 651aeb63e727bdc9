"""A loop that goes on while any path needs it, as in `while alive.any()`.

No path can ask the others in the middle of a loop, so the loop is traced twice. In the first trace
each path answers the question for itself, and counts its answers of yes before the first no. The
path with the most has seen just what NumPy would, so that many of NumPy's answers are yes. The
second trace gives those to all paths, and then one no. If a path would then say yes, or the loop
asks again, the run fails.
"""

from functools import partial
from typing import Any, NoReturn

import numpy as np

from clexplore.errors import UsageError
from clexplore.graph.ssa import Check
from clexplore.tracing import spread
from clexplore.tracing.control.effects import assign
from clexplore.tracing.control.exits import Block, Signal
from clexplore.tracing.control.undoing import Attempt
from clexplore.tracing.control.variables import Variables
from clexplore.tracing.failures import fail
from clexplore.tracing.flow import Location
from clexplore.tracing.operators import Arithmetic, Tested
from clexplore.tracing.recorder import Recorder, here
from clexplore.tracing.scripts.refusals import refusal
from clexplore.tracing.values import PathValue

_MIRRORED = {"less": "greater", "less_equal": "greater_equal"}
_MIRRORED |= {second: first for first, second in _MIRRORED.items()}
_COMPARISONS = *_MIRRORED, "equal", "not_equal"
_OUT_OF_STEP = (
    "a loop whose length is not known beforehand can only wait for its last path. Here it waits "
    "for the first, or a finished path starts again, or it has a second test of all paths. Keep "
    "paths finished, as in alive &= x > 0. Join tests, as in (a | b).any(), and leave out one that "
    "only skips an empty mask. Or give the loop a fixed length, and leave it by break."
)


def needs_all_paths() -> Exception:
    return refusal(
        "a loop whose length is not known beforehand cannot count paths or take a statistic, "
        "except for the size of a draw, or to ask whether any path goes on",
        "Write `while alive.any()` and take statistics after the loop, or give it a fixed length.",
    )


class Lockstep:
    """The loops of one trace."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._counts: dict[str, Any] = {}
        self._most: PathValue | None = None
        """How many answers are yes, once the first trace has said."""
        self._is_open = self._was_asked = False

    def loop(self, trace: Block, variables: Variables) -> Signal:
        if self._recorder.open_loops:
            return trace()
        self._counts, self._most, self._was_asked = {"asked": 0, "yes": 0}, None, False
        attempt, self._is_open = Attempt(self._recorder, variables), True
        try:
            signal = attempt.run(trace)
            if not self._was_asked:
                return signal
            self._most = spread.ranked(self._counts["yes"], 1)
            attempt.undo()
            attempt.discard()
            return trace()
        finally:
            self._is_open = False

    def any(self, own: Any) -> Any:
        """Whether a flag holds on any path. `own` is that of this one."""
        if not self._is_open or len(self._recorder.open_loops) > 1:
            raise needs_all_paths()
        asked, yes, self._was_asked = self._counts["asked"], self._counts["yes"], True
        self._count("asked", asked + 1)
        check = Check(UsageError, f"{here()}: {_OUT_OF_STEP}")
        if self._most is None:
            fail(self._recorder, check, asked > yes)  # That only stops a path that might never end.
            self._count("yes", yes + np.where(own & (yes == asked), 1, 0))
            return own
        fail(self._recorder, check, asked + np.where(own, 1, 0) > self._most)
        return asked < self._most

    def _count(self, name: str, value: Any) -> None:
        """The flow owns the counts, so the loop carries them though the script cannot see them."""
        access = partial(self._counts.get, name), partial(self._counts.__setitem__, name)
        assign(self._recorder, Location((id(self), name), *access, self._recorder.flow), value, "")


class _InALoop(Arithmetic, Tested):
    """A statistic that cannot be known, but for comparisons that ask about any path."""

    __hash__ = None  # type: ignore[assignment]

    def _operate(self, op: str, *operands: object) -> Any:
        if op not in _COMPARISONS:
            raise needs_all_paths()
        return self._compared(op, operands[1])

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        if operands[0] is self:
            return self._operate(ufunc.__name__, *operands)
        return self._operate(_MIRRORED.get(ufunc.__name__, ufunc.__name__), self, operands[0])

    def _compared(self, op: str, other: Any) -> Any:
        raise NotImplementedError

    def tested(self) -> Any:
        return self._compared("not_equal", 0)

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise needs_all_paths()

    __bool__ = __index__ = __float__ = __format__ = __array__ = __array_function__ = _refuse


class Tally(_InALoop):
    """How many paths an extent has."""

    def __init__(self, lockstep: Lockstep, extent: Any) -> None:
        self._lockstep, self.extent = lockstep, extent

    def _compared(self, op: str, other: Any) -> Any:
        if type(other) not in (int, float) or not 0 <= other <= 1:
            raise needs_all_paths()
        of_none, of_one, of_more = getattr(np, op)([0, 1, 2], other)
        if of_none == of_one or of_one != of_more:
            raise needs_all_paths()
        found = self._lockstep.any(self.extent.mask)
        return found if of_one else np.logical_not(found)


class Extreme(_InALoop):
    """The least or the greatest of a value. `own` is that of one path."""

    def __init__(self, lockstep: Lockstep, own: Any, is_greatest: bool) -> None:
        self._lockstep, self._own, self._is_greatest = lockstep, own, is_greatest

    def _compared(self, op: str, other: Any) -> Any:
        if op not in _MIRRORED or np.ndim(other) or isinstance(other, _InALoop):
            raise needs_all_paths()
        holds = getattr(np, op)(self._own, other)
        if op.startswith("greater") != self._is_greatest:
            return np.logical_not(self._lockstep.any(np.logical_not(holds)))
        if type(self._own) is PathValue:
            problem = f"{here()}: a path is NaN here, which in NumPy would end the loop for all."
            fail(self._own.recorder, Check(UsageError, problem), np.isnan(self._own))
        return self._lockstep.any(holds)
