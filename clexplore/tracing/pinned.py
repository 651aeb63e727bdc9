"""Repeats a trace with other arguments, and with all else as it was when the trace was made."""

import copy
import operator
from collections.abc import Callable, Mapping
from contextlib import suppress

import numpy as np

from clexplore.errors import CallOrderError
from clexplore.tracing.nesting import Nest
from clexplore.tracing.parameters import with_numbers
from clexplore.tracing.rebuilding import Rebuilder, plain_copies
from clexplore.tracing.stand_ins import parameter_of
from clexplore.tracing.surroundings import surroundings
from clexplore.tracing.tables import like, run_time_numbers
from clexplore.tracing.tracer import FrontEnd, Trace, Tracer


class PinnedTracer(Tracer):
    """It never picks up a global that has changed since."""

    def __init__(
        self,
        function: Callable[..., object],
        trace: Trace,
        arguments: Mapping[str, object],
        front: FrontEnd | None = None,
    ) -> None:
        super().__init__(trace.function or function, front)
        opening = trace.opening
        self._is_thorough = opening.is_thorough or not opening.passed
        self._pinned, self._seen = trace, trace.surroundings
        self.arguments = _with_nested(trace, self._nest(_as_traced(trace, arguments)))
        self._traced = self._nest(self.arguments)
        if opening.passed or opening.plain_integers:
            self._openings.append((self._traced.fingerprint.layout, opening))

    def thorough(self) -> Tracer:
        if self._is_thorough:
            return self
        self._check_surroundings()
        return Tracer(self.function, self.front).thorough()

    def __call__(self, arguments: Mapping[str, object]) -> Trace:
        if all(map(operator.is_, arguments.values(), self.arguments.values())):
            return self._pinned
        if trace := self._for_other_numbers(self._nest(arguments)):
            return trace
        self._check_surroundings()
        try:
            # This also finds what no walk can see, such as a file that has changed.
            if _content(super().__call__(self.arguments)) != _content(self._pinned):
                raise _changed()
            return super().__call__(arguments)
        finally:
            # What the model changes itself, such as a cache, is no reason to refuse the next move.
            self._seen = surroundings(self.function, self.arguments)

    def _for_other_numbers(self, nest: Nest) -> Trace | None:
        new, old = nest.fingerprint, self._traced.fingerprint
        if new.layout != old.layout or len(nest.numbers) != len(self._pinned.graph.parameters):
            return None
        is_same = all(map(_is_same, new.others, old.others))
        return self._pinned.with_parameters(nest.numbers) if is_same else None

    def _check_surroundings(self) -> None:
        if self._seen is not None and self._seen != surroundings(self.function, self.arguments):
            raise _changed()


def _changed() -> CallOrderError:
    return CallOrderError(
        "These values need a new trace, and something that the model can read has changed "
        "since its run. Run the model again."
    )


def _content(trace: Trace) -> object:
    return trace.graph.nodes, trace.graph.outputs, trace.inputs.numbers.tobytes()


def _is_same(new: object, old: object) -> bool:
    """A column of objects, and what a dataclass has derived, come in a new list or dict."""
    if type(new) is dict and type(old) is dict:
        return _is_same(list(new.values()), list(old.values()))
    if type(new) is list and type(old) is list:
        return len(new) == len(old) and all(map(operator.is_, new, old))
    return new is old


def _as_traced(trace: Trace, arguments: Mapping[str, object]) -> dict[str, object]:
    """A table may have been changed in place, so its numbers come from the trace."""
    found, end = dict(arguments), 0
    for parameter in trace.graph.parameters.parameters:
        start, end = end, end + parameter.size
        if parameter.is_nested:
            continue
        value, shape = arguments[parameter.name], tuple(map(len, parameter.axes))
        then, now = trace.inputs.numbers[start:end].reshape(shape).copy(), run_time_numbers(value)
        if now is None or now.shape != shape:
            found[parameter.name] = then.tolist() if isinstance(value, list) else then
        elif not np.array_equal(now, then):
            found[parameter.name] = like(value, then.astype(now.dtype))
        elif shape:
            found[parameter.name] = copy.deepcopy(value)
    return found


def _with_nested(trace: Trace, nest: Nest) -> dict[str, object]:
    """The same for containers. One that has gained or lost numbers since is left as it is."""
    if not nest.inner or tuple(map(parameter_of, nest.leaves)) != trace.graph.parameters.parameters:
        return dict(nest.arguments)
    fixed = trace.opening.fixed(nest)
    new = plain_copies(leaf for leaf in nest.inner if leaf not in fixed)
    for leaf in new:
        then = trace.inputs.numbers[nest.positions[leaf]].reshape(np.shape(leaf.numbers))
        if not np.array_equal(leaf.numbers, then, equal_nan=True):
            new[leaf] = with_numbers(leaf, then)
    with suppress(Exception):  # A constructor may refuse a field that has been assigned since.
        return Rebuilder(new).arguments(nest)
    return dict(nest.arguments)
