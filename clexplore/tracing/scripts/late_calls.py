"""Calls on statistics that cannot be traced. They are made after the run, and only returned."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from clexplore.errors import UsageError
from clexplore.tracing.arrays import depends_on_path
from clexplore.tracing.reach import module_of
from clexplore.tracing.scripts.state import state
from clexplore.tracing.scripts.unknowns import Unknown
from clexplore.tracing.scripts.vectors import replaced, spanning

Function = Callable[..., Any]

_OF_RESULTS = (
    "numpy.linalg", "numpy.fft", "scipy.stats", "scipy.special", "scipy.linalg", "scipy.optimize",
    "scipy.integrate", "scipy.interpolate", "scipy.signal", "scipy.fft",
)  # fmt: skip
"""These are called for a result. A call that is made for its effect must not be put off."""


class LateCall(Unknown):
    """Stands for the result of such a call."""

    def __init__(self, called: Callable[..., Any], args: Any, options: dict[str, Any]) -> None:
        name = getattr(called, "__name__", "this call")
        super().__init__(
            f"{name}() of statistics is made only after the run, so its result cannot be used",
            "Return it as it is, and do the rest outside the function.",
        )
        self.called, self.args, self.options = called, args, options

    def __setattr__(self, name: str, value: object) -> None:
        """A script's own assignment, as to a frame's `index`, would be lost."""
        if name not in ("_why", "called", "args", "options"):
            self.refuse()
        super().__setattr__(name, value)


def traced_or_put_off(called: Any, usual: Function, args: Sequence[Any], options: Any) -> Any:
    flow = state().recorder.flow
    earlier = flow.refused
    try:
        return usual(*args, **options)
    except UsageError:
        gives_a_result = module_of(called).startswith(_OF_RESULTS) or called is np.polyfit
        is_free = gives_a_result and not flow.watching and "out" not in options
        if not (is_free and depends_on_path([args, options])):
            raise
        flow.refused = earlier
        return _late(called, args, options)


def put_off(called: Any, usual: Function, /, *args: Any, **options: Any) -> Any:
    if spanning([args, options]) or not depends_on_path([args, options]):
        return usual(*args, **options)
    return _late(called, args, options)


def _late(called: Any, args: Sequence[Any], options: Any) -> LateCall:
    now = replaced([args, options], lambda x: x.copy() if isinstance(x, np.ndarray) else x)
    return LateCall(called, *now)
