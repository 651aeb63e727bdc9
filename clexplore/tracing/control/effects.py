"""Changes made where only some paths get to, or in a body that is traced once.

An assignment is made on those paths alone. A failure is noted for them. Anything else is refused,
unless it changes only what was itself made there.
"""

import re

from clexplore.errors import Error, LimitError, UsageError
from clexplore.graph.ssa import Check
from clexplore.tracing.control.merging import Mismatch, identity_of, merged
from clexplore.tracing.control.reachable import reachable
from clexplore.tracing.control.variables import MISSING
from clexplore.tracing.failures import fail
from clexplore.tracing.flow import Effect, Frame, Location
from clexplore.tracing.recorder import Recorder, here, line_of_error
from clexplore.tracing.values import PathValue


class Unreachable(BaseException):
    """Raised where no path can go on, because all that got here have failed a check."""


def record(recorder: Recorder, what: str, target: object = None) -> None:
    """Note a side effect on `target`, or on the world outside if that is None."""
    if target is not None:
        recorder.flow.before_change(target)
    if recorder.flow.watching:
        changed = identity_of(target)
        recorder.flow.effect(Effect(here(), what, target if changed is None else changed))


def check_effects(recorder: Recorder, frame: Frame, *more_roots: object) -> None:
    """Refuse a frame's side effects on objects that existed before it.

    Call this with the variables as they were before the frame.
    """
    old = reachable(*more_roots) if frame.effects else set()
    for effect in frame.effects:
        if effect.target is None or id(effect.target) in old:
            raise refusal_of(recorder, effect, frame)


def refusal_of(recorder: Recorder, effect: Effect, frame: Frame) -> UsageError:
    return recorder.flow.refusal(
        f"{effect.line}: {effect.what} would happen once and for all paths, but because of "
        f"{frame.line} it must happen only on some paths or in each round. Move it out of there, "
        "or keep the values in variables or in an array from cx.zeros(shape)."
    )


def assign(recorder: Recorder, location: Location, value: object, what: str) -> None:
    """Assign to an attribute or an item, on the paths that get here."""
    mask, old = recorder.flow.mask(), location.get()
    recorder.locate()
    try:
        value = value if mask is None else merged(PathValue(recorder, mask), value, old)
    except Mismatch:
        old = MISSING
    if old is MISSING:
        record(recorder, what, location.owner)
    recorder.flow.note(location)
    location.set(value)


def attribute_location(owner: object, name: str) -> Location:
    def set_to(value: object) -> None:
        if value is not MISSING:
            setattr(owner, name, value)
        elif hasattr(owner, name):
            delattr(owner, name)

    return Location((id(owner), name), lambda: getattr(owner, name, MISSING), set_to, owner, name)


def absorb(recorder: Recorder, error: BaseException) -> None:
    """Turn an error that only some paths would raise into a check. Our own are raised at once."""
    is_raised, recorder.describing = recorder.describing, False
    if isinstance(error, Unreachable):
        return
    ours = [each for each in (error, error.__cause__) if isinstance(each, UsageError | LimitError)]
    if (
        ours
        or isinstance(error, NameError | MemoryError | Warning)
        or not isinstance(error, Exception)
    ):
        raise error
    line = line_of_error(error)
    recorder.caught.update([] if is_raised else [(line, type(error))])
    if isinstance(error, RecursionError):
        raise recorder.flow.refusal(
            f"{line}: a recursion whose depth differs by path cannot be traced. "
            "Write a `while` loop."
        ) from None
    text = str(error) if isinstance(error, Error) else f"{line}: {type(error).__name__}"
    detail = f": {error}" if str(error) and not isinstance(error, Error) else ""
    fail(recorder, Check(type(error), (text + detail).rstrip(".") + "."))


def explained(recorder: Recorder, error: NameError) -> Exception:
    """The error for a variable that the model assigned, but not in a way that can be kept."""
    name = re.search(r"variable '(\w+)'", str(error))
    if not name or name[1] not in recorder.flow.undefined:
        return error
    return UsageError(
        f"{line_of_error(error)}: {name[1]} has no value here, because "
        f"{recorder.flow.undefined[name[1]]}. Give it a value of the same kind beforehand, such as "
        f"{name[1]} = 0.0, or zeros of its shape if it becomes an array, and keep that shape."
    )
