"""Traces a function, or reuses an earlier trace when nothing that shapes it can have changed."""

import copy
import inspect
import math
import sys
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clexplore.bounds import limits
from clexplore.display.progress import waiting
from clexplore.errors import Error, InputError, UsageError, own_error, warn
from clexplore.graph.activity import parameters_behind
from clexplore.graph.collector import paused_collector
from clexplore.graph.host import host_of
from clexplore.graph.ssa import Graph, Inputs, Line
from clexplore.graph.tabulation import measured
from clexplore.tracing.attempts import SPARED, Attempts
from clexplore.tracing.control.effects import Unreachable, explained
from clexplore.tracing.control.merging import check_aliases
from clexplore.tracing.copies import have_parted
from clexplore.tracing.counts import counts_and_steps
from clexplore.tracing.frozen import frozen
from clexplore.tracing.generators import Generators, note_frozen_draw
from clexplore.tracing.labelled import PANDAS
from clexplore.tracing.libraries import own_package
from clexplore.tracing.masks import Picked
from clexplore.tracing.nesting import Nest
from clexplore.tracing.plain_loops import LONG_TRACE
from clexplore.tracing.reach import Reach
from clexplore.tracing.recorder import Recorder, active, line_at, line_of_error
from clexplore.tracing.rewriting.hooks import callee
from clexplore.tracing.stand_ins import Opening, stand_ins
from clexplore.tracing.streams import DrawSites
from clexplore.tracing.surroundings import surroundings
from clexplore.tracing.values import PLAIN, Value, node_of
from clexplore.tracing.watchdog import watched
from clexplore.tracing.watches import Script

_TRACES_KEPT = 8
_MOST_ITEMS, _ALLOWANCE = 10_000, 30_000
"""Without Greeks, a container is passed through if it has more items than the first, or if the
operations on known numbers outnumber the others by more than the second."""
_FRAMES_PER_CALL = 8
"""A rewritten function takes about so many of Python's frames."""


@dataclass(frozen=True)
class Trace:
    """A traced model: its graph and inputs, and the assumptions that they rest on."""

    graph: Graph
    inputs: Inputs
    assumptions: Graph
    """A graph of the run-time values that Python read. `assumed` has their bits."""
    assumed: tuple[bytes, ...]
    counts: frozenset[int]
    """The positions of the parameters that shape the program, as in `range(steps)`."""
    escaped: frozenset[int]
    """Those that passed through a call outside the op table, where no adjoint can follow."""
    stepped: tuple[tuple[int, str], ...] = ()
    """Those that also act through a count, as in `round(expiry * 52)`, each with its line."""
    advice: str = ""
    """How to make it shorter, if it is long."""
    warnings: tuple[str, ...] = ()
    opening: Opening = Opening()  # noqa: RUF009
    fixed: frozenset[int] = frozenset()
    """The positions of the numbers in the containers that were passed through."""
    outline: Any = None
    """What the front end made of the function, if there is one."""
    draw_sites: DrawSites | None = None
    script: Script | None = None
    function: Callable[..., object] | None = None
    """The model's, with its globals as they were then."""
    surroundings: object = None
    """A fingerprint of all that `function` could read when the trace ended."""

    def __reduce__(self) -> tuple[type["Trace"], tuple[object, ...]]:
        """Without the last five, which hold code."""
        return Trace, tuple(getattr(self, field.name) for field in fields(self)[:-5])

    def __deepcopy__(self, memo: object) -> "Trace":
        return self

    def with_parameters(self, values: NDArray[np.float64]) -> "Trace | None":
        """This trace for other parameter values, if it holds for them."""
        if values.tobytes() == self.inputs.numbers[: len(values)].tobytes():
            return self
        numbers = np.concatenate([values, self.inputs.numbers[len(values) :]])
        host = host_of(self.assumptions)
        found = host.values(numbers)
        read = (found[host.index(value)].tobytes() for _, value in self.assumptions.outputs)
        if tuple(read) != self.assumed:
            return None
        inputs = self.inputs._replace(numbers=numbers)
        return replace(self, graph=measured(self.graph, numbers), inputs=inputs)


FrontEnd = Callable[
    [Recorder, Callable[[Mapping[str, Any]], object], Mapping[str, Any]], tuple[object, object]
]
"""Calls a function that is not of one path with its stand-ins. Gives the outputs and an outline."""


class Restart(BaseException):
    """A front end has learnt what it needed to know from the start, and names its successor."""

    def __init__(self, front: FrontEnd) -> None:
        self.front = front


class Tracer:
    """Traces one function for given arguments, and keeps the latest traces for reuse."""

    def __init__(self, function: Callable[..., object], front: FrontEnd | None = None) -> None:
        self.function, self.front = function, front
        self._recent: deque[tuple[object, Trace]] = deque(maxlen=_TRACES_KEPT)
        self._openings: deque[tuple[object, Opening]] = deque(maxlen=_TRACES_KEPT)
        """By the layout of some arguments, an opening that is known to suit them."""
        self._is_thorough = False

    def thorough(self) -> "Tracer":
        """A tracer for Greeks, which traces the numbers in containers however long that takes."""
        other = copy.copy(self)
        other._is_thorough, other._openings = True, deque()
        return other

    def _nest(self, arguments: Mapping[str, object]) -> Nest:
        return Nest(arguments, math.inf if self._is_thorough else _MOST_ITEMS)

    def __call__(self, arguments: Mapping[str, object]) -> Trace:
        nest = self._nest(arguments)
        reach = Reach(*nest.fingerprint.others, called=self.function, is_script=bool(self.front))
        met = reach.objects() if nest.containers else {}
        shared = [part.label for part in nest.containers if id(part.value) in met]
        key = reach.key, nest.fingerprint.layout, shared, limits.rounds
        found = (
            each.with_parameters(nest.numbers)
            for known, each in tuple(self._recent)
            if known == key and self._will_do(each.opening)
        )
        if not (trace := next(filter(None, found), None)):
            trace, is_reusable = self._best(nest, reach)
            if reach.key is not None and is_reusable:
                self._recent.appendleft((key, trace))
        for message in trace.warnings:
            warn(message)
        return trace

    def _will_do(self, opening: Opening) -> bool:
        return opening.is_thorough or not (self._is_thorough and opening.passed)

    def _best(self, nest: Nest, reach: Reach) -> tuple[Trace, bool]:
        layout, trace = nest.fingerprint.layout, partial(self._trace_of, nest, reach)
        opening = Opening(tuple((name, SPARED) for name in nest.closed), "", self._is_thorough)
        known = next((its for other, its in tuple(self._openings) if other == layout), None)
        if not nest.inner or (known and known.fixed(nest).issuperset(nest.inner)):
            return trace(known or opening, [], [])
        found = Attempts(trace, self.function, nest, opening).best(known)
        opening = found[0].opening
        if not self._is_thorough and opening.fixed(nest).issuperset(nest.inner):
            self._openings.appendleft((layout, opening))
        return found

    def _trace_of(
        self,
        nest: Nest,
        reach: Reach,
        opening: Opening,
        caches: list[object],
        recorders: list[Recorder],
        copies: bool = True,
        front: FrontEnd | None = None,
    ) -> tuple[Trace, bool]:
        """The trace, and whether it can be reused. It adds each of its recorders to `recorders`."""
        is_open = not opening.fixed(nest).issuperset(nest.inner) and not opening.is_rehearsal
        recorders.append(recorder := Recorder(_definition(self.function)))
        recorder.copies = {} if copies else None
        recorder.caches = dict.fromkeys(map(id, caches))
        recorder.allowance = _ALLOWANCE if is_open and not self._is_thorough else math.inf
        again = partial(self._trace_of, nest, reach, opening, caches, recorders)
        try:
            found = self._trace(recorder, nest, reach, opening, front or self.front)
        except Restart as restart:
            return again(copies, restart.front)
        return found or again(False, front)

    @paused_collector()
    def _trace(
        self, recorder: Recorder, nest: Nest, reach: Reach, opening: Opening, front: FrontEnd | None
    ) -> tuple[Trace, bool] | None:
        """None if a plain copy of a table has proved to be no good."""
        function, arguments = frozen(self.function), nest.arguments
        generators = Generators([self.function, *arguments.values()] * (reach.key is None))
        with waiting("Tracing", recorder.plain_loops.progress, piped=2):
            with _tracing(recorder, self.function), watched(recorder):
                given, columns = stand_ins(recorder, nest, opening), len(recorder.columns)
                front = front or (lambda _, call, given: (call(given), None))
                result, outline = front(recorder, self.call, given)
                outputs = _outputs(recorder, result)
            recorder.allowance = math.inf
            if have_parted(recorder):
                return None
            has_drawn = bool(recorder.foreign_draws)
            if not self.front:  # A script means NumPy's draws to be the same on all paths.
                has_drawn |= generators.have_drawn()
                note_frozen_draw(recorder, reach.random, has_drawn, len(recorder.columns) > columns)
            trace = _finished(recorder, outputs, function)
        fixed = [nest.positions[part] for part in opening.fixed(nest) if not part.contents]
        trace = replace(
            trace, opening=opening, fixed=frozenset(chain.from_iterable(fixed)), outline=outline
        )
        is_reusable = recorder.is_reusable and not has_drawn
        return replace(trace, surroundings=surroundings(function, arguments)), is_reusable

    def call(self, arguments: Mapping[str, object]) -> object:
        """Call the function's rewritten form, as part of the trace in progress."""
        bound = inspect.signature(self.function).bind_partial()
        bound.arguments.update(arguments)
        try:
            return callee(self.function)(*bound.args, **bound.kwargs)
        except (TypeError, ValueError) as error:
            # NumPy replaces the error of a value that refuses to be a number with a vaguer one.
            if not isinstance(error, Error) and isinstance(error.__cause__, Error):
                raise error.__cause__.with_traceback(error.__traceback__) from None
            raise
        except AttributeError as error:
            # pandas' in-place operators stumble over an operand that takes precedence.
            if error.obj is not NotImplemented:
                raise
            raise UsageError(
                f"{line_of_error(error)}: a plain Series or frame cannot take a parameter or a "
                "path's value in place. Write a = a + x, and likewise for the other operators."
            ) from None


def _finished(
    recorder: Recorder, outputs: dict[str, int], function: Callable[..., object]
) -> Trace:
    for line, _ in recorder.rebound.values():
        raise UsageError(
            f"{line}: a plain array cannot hold values that differ by path, and this one has "
            "another name, is a view, or is from before a loop that is traced once. Write "
            "a = a * x, or make the array with cx.zeros(shape)."
        )
    assumptions = recorder.graph({str(value): value for value in recorder.assumed})
    (counts, stepped), escaped = counts_and_steps(recorder), _escaped(recorder)
    failed, inputs = recorder.flow.failure, recorder.inputs()
    failure = recorder.per_path(failed.node) if isinstance(failed, Value) else None
    graph = measured(recorder.graph(outputs, failure=failure), inputs.numbers)
    advice = recorder.advice() if recorder.operations > LONG_TRACE else ""
    assumed, warnings = tuple(recorder.assumed.values()), tuple(recorder.warnings)
    trace = Trace(graph, inputs, assumptions, assumed, counts, escaped, stepped, advice, warnings)
    sites, script = DrawSites(recorder), Script(recorder, outputs, failure)
    return replace(trace, draw_sites=sites, script=script, function=function)


@contextmanager
def _tracing(recorder: Recorder, function: Callable[..., object]) -> Iterator[None]:
    recorder.flow.check_aliases = partial(check_aliases, recorder)
    package = str(getattr(function, "__module__", "")).partition(".")[0]
    tokens, depth = (active.set(recorder), own_package.set(package)), sys.getrecursionlimit()
    sys.setrecursionlimit(max(depth, 1000 * _FRAMES_PER_CALL))
    try:
        yield
    except NameError as error:
        raise explained(recorder, error).with_traceback(error.__traceback__) from None
    except Unreachable:
        raise own_error(*recorder.checks[-1]) from None
    finally:
        sys.setrecursionlimit(depth)
        active.reset(tokens[0])
        own_package.reset(tokens[1])
    if recorder.flow.refused:
        raise recorder.flow.refused


def _escaped(recorder: Recorder) -> frozenset[int]:
    if not recorder.escaped:
        return frozenset()
    graph = recorder.graph({str(value): value for value in recorder.escaped})
    return parameters_behind(graph, graph.tallied)


def _definition(function: Callable[..., object]) -> Line:
    code = getattr(inspect.unwrap(function), "__code__", None)
    return line_at(code, code.co_firstlineno) if code else Line("", 0, "")


def _outputs(recorder: Recorder, result: object) -> dict[str, int]:
    outputs: dict[str, int] = {}
    recorder.line = 0
    for key, value in result.items() if isinstance(result, Mapping) else [("value", result)]:
        for name, single in _rows(str(key), value):
            if name in outputs:
                raise InputError(f"The model returns two outputs named {name!r}.")
            outputs[name] = recorder.per_path(node_of(recorder, single))
    if not outputs:
        raise InputError("The model returns nothing. Return a value, or a dict of names to values.")
    return outputs


def _rows(name: str, value: object) -> Iterator[tuple[str, object]]:
    if isinstance(value, (Value, *PLAIN)) or (type(value) is np.ndarray and not value.ndim):
        yield name, value
    elif isinstance(value, (Mapping, *PANDAS)):
        for key, item in value.items():
            yield from _rows(f"{name}[{key}]", item)
    elif type(value) is Picked:
        raise value.refusal("it cannot be returned")
    elif isinstance(value, list | tuple | np.ndarray):
        for position, item in enumerate(value):
            yield from _rows(f"{name}[{position}]", item)
    else:
        what = "nothing (None)" if value is None else f"a {type(value).__name__}"
        raise UsageError(
            f"The model returns {what} for {name!r}. Return a value, or a dict of names to "
            "values or lists of values."
        )
