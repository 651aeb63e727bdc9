"""Repeats a trace with other arguments, and with all else as it was when the trace was made."""

import copy
from collections.abc import Callable, Mapping

import numpy as np

from clexplore.errors import CallOrderError
from clexplore.tracing.parameters import like, run_time_numbers
from clexplore.tracing.surroundings import surroundings
from clexplore.tracing.tracer import Trace, Tracer, layout_of


class PinnedTracer(Tracer):
    """It never picks up a global that has changed since."""

    def __init__(
        self, function: Callable[..., object], trace: Trace, arguments: Mapping[str, object]
    ) -> None:
        super().__init__(trace.function or function)
        self._pinned, self.arguments = trace, _as_traced(trace, arguments)
        self._seen = trace.surroundings

    def __call__(self, arguments: Mapping[str, object]) -> Trace:
        if all(map(_differs_only_in_numbers, arguments.values(), self.arguments.values())):
            tables = [
                each for each in map(run_time_numbers, arguments.values()) if each is not None
            ]
            if trace := self._pinned.with_parameters(np.concatenate([[], *tables], axis=None)):
                return trace
        if self._seen is not None and self._seen != surroundings(self.function, self.arguments):
            raise _changed()
        try:
            # This also finds what no walk can see, such as a file that has changed.
            if _content(super().__call__(self.arguments)) != _content(self._pinned):
                raise _changed()
            return super().__call__(arguments)
        finally:
            # What the model changes itself, such as a cache, is no reason to refuse the next move.
            self._seen = surroundings(self.function, self.arguments)


def _changed() -> CallOrderError:
    return CallOrderError(
        "These values need a new trace, and something that the model can read has changed "
        "since its run. Run the model again."
    )


def _content(trace: Trace) -> object:
    return trace.graph.nodes, trace.graph.outputs, trace.inputs.numbers.tobytes()


def _differs_only_in_numbers(new: object, old: object) -> bool:
    mine, its = run_time_numbers(new), run_time_numbers(old)
    if mine is None or its is None:
        return new is old
    return layout_of(new, mine) == layout_of(old, its)


def _as_traced(trace: Trace, arguments: Mapping[str, object]) -> dict[str, object]:
    """A table may have been changed in place, so its numbers come from the trace."""
    found, start = dict(arguments), 0
    for parameter in trace.graph.parameters.parameters:
        value, shape = arguments[parameter.name], tuple(map(len, parameter.axes))
        then = trace.inputs.numbers[start : start + parameter.size].reshape(shape).copy()
        start, now = start + parameter.size, run_time_numbers(value)
        if now is None or now.shape != shape:
            found[parameter.name] = then.tolist() if isinstance(value, list) else then
        elif not np.array_equal(now, then):
            found[parameter.name] = like(value, then.astype(now.dtype))
        elif shape:
            found[parameter.name] = copy.deepcopy(value)
    return found
