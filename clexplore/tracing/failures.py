"""Errors that only some paths would raise. They become checks that the run makes."""

from functools import partial

from clexplore.errors import LimitError
from clexplore.graph.ssa import Check
from clexplore.tracing.flow import Location
from clexplore.tracing.recorder import Recorder
from clexplore.tracing.values import PathValue, Scalar, apply


def fail(recorder: Recorder, check: Check, condition: object = None) -> None:
    """Fail the run if a path gets here on which the condition holds."""
    flow = recorder.flow
    if check.kind is not LimitError and any(
        issubclass(check.kind, each()) for each in flow.handlers
    ):
        raise flow.refusal(
            f"{check.message} Only some paths would raise this, and a `try` cannot catch it on "
            "those alone. Test the condition with `if` instead."
        )
    if check not in recorder.checks:
        recorder.checks.append(check)
    mask = flow.mask()
    flags = [
        each
        for each in (mask is not None and PathValue(recorder, mask), condition)
        if type(each) is PathValue
    ]
    flags += [flow.failure == 0] if type(flow.failure) is PathValue else []
    fails: Scalar = flags[0] if flags else PathValue(recorder, recorder.truth(True))
    for flag in flags[1:]:
        fails = apply("logical_and", fails, flag)
    access = partial(getattr, flow, "failure"), partial(setattr, flow, "failure")
    flow.note(Location((id(flow), "failure"), *access, flow, "failure"))
    flow.failure = apply("where", fails, recorder.checks.index(check) + 1, flow.failure)
