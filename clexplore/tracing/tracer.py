"""Traces a function, or reuses an earlier trace when nothing that shapes it can have changed."""

import inspect
import pickle
import random
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from clexplore.errors import Error, InputError, UsageError, warn
from clexplore.graph.collector import paused_collector
from clexplore.graph.host import host_of
from clexplore.graph.ssa import Graph, Inputs, Line
from clexplore.tracing.labelled import PANDAS
from clexplore.tracing.parameters import run_time_numbers, stand_ins
from clexplore.tracing.reach import Reach
from clexplore.tracing.recorder import Recorder, active, line_at
from clexplore.tracing.values import PLAIN, Value, node_of
from clexplore.tracing.watchdog import watched

_TRACES_KEPT = 8


@dataclass(frozen=True)
class Trace:
    graph: Graph
    inputs: Inputs
    assumptions: Graph
    """Its outputs are the run-time values that Python read."""
    assumed: tuple[float, ...]
    counts: frozenset[str]
    """The parameters that shape the program, as in `range(steps)`."""
    escaped: frozenset[str]
    """Those that passed through a call outside the op table, where no adjoint can follow."""

    def with_parameters(self, values: Any) -> "Trace | None":
        """This trace for other parameter values, if it holds for them."""
        numbers = np.concatenate([values, self.inputs.numbers[len(values) :]])
        host = host_of(self.assumptions)
        found = host.values(numbers)
        if (
            tuple(found[host.places[value]] for _, value in self.assumptions.outputs)
            != self.assumed
        ):
            return None
        return replace(self, inputs=self.inputs._replace(numbers=numbers))


class Tracer:
    """The traces of one function."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self._recent: list[tuple[object, Trace]] = []

    def __call__(self, arguments: Mapping[str, Any]) -> Trace:
        tables = [run_time_numbers(value) for value in arguments.values()]
        pairs = list(zip(arguments.values(), tables, strict=True))
        reach = Reach(self.function, *[value for value, table in pairs if table is None])
        key = reach.key, [table is not None and _layout(value, table) for value, table in pairs]
        values = np.concatenate([[], *[table for table in tables if table is not None]], axis=None)
        for known, earlier in self._recent:
            if known == key and (trace := earlier.with_parameters(values)):
                return trace
        generators = _generator_states()
        trace = self._trace(arguments)
        drew = generators != _generator_states()
        if (drew or reach.random) and not trace.inputs.columns:
            warn(
                f"{reach.random or _definition(self.function)}: a random number from NumPy or "
                "Python is drawn once and is the same on every path. For a draw per path, write "
                "cx.normal(), cx.uniform() or cx.poisson(rate)."
            )
        if reach.key is not None and not drew:
            self._recent = [(key, trace), *self._recent[: _TRACES_KEPT - 1]]
        return trace

    @paused_collector()
    def _trace(self, arguments: Mapping[str, Any]) -> Trace:
        recorder = Recorder(_definition(self.function))
        previous = active.set(recorder)
        try:
            with watched(recorder):
                outputs = _outputs(recorder, self.call(stand_ins(recorder, arguments)))
        finally:
            active.reset(previous)
        for line, _ in recorder.rebound.values():
            raise UsageError(
                f"{line}: a plain array cannot hold values that differ by path, and this one has "
                "another name or is a view, which would miss the change. Write a = a * x, or make "
                "the array with cx.zeros(shape)."
            )
        assumptions = recorder.graph({str(value): value for value in recorder.assumed})
        behind = (
            _parameters_behind(assumptions, each) for each in (recorder.counted, recorder.escaped)
        )
        assumed = tuple(recorder.assumed.values())
        return Trace(recorder.graph(outputs), recorder.inputs(), assumptions, assumed, *behind)

    def call(self, arguments: Mapping[str, Any]) -> Any:
        bound = inspect.signature(self.function).bind_partial()
        bound.arguments.update(arguments)
        try:
            return self.function(*bound.args, **bound.kwargs)
        except (TypeError, ValueError) as error:
            # NumPy replaces the error of a value that refuses to be a number with a vaguer one.
            if not isinstance(error, Error) and isinstance(error.__cause__, Error):
                raise error.__cause__.with_traceback(error.__traceback__) from None
            raise


def _parameters_behind(assumptions: Graph, read: set[int]) -> frozenset[str]:
    roots = [value for name, value in assumptions.outputs if int(name) in read]
    nodes = (assumptions.nodes[value] for value in assumptions.ancestors(roots))
    return frozenset(
        assumptions.parameters[node.attribute] for node in nodes if node.op == "parameter"
    )


def _layout(value: Any, table: Any) -> Any:
    """All of a number or a table but its values."""
    if not isinstance(value, PANDAS):
        return type(value).__name__ if table.ndim else "", table.dtype.kind, table.shape
    axes = [(axis.tolist(), axis.names, axis.dtype) for axis in value.axes]
    return repr((axes, list(pd.DataFrame(value).dtypes), value.ndim == 1 and value.name))


def _generator_states() -> Hashable:
    return pickle.dumps(np.random.get_state(legacy=False)), random.getstate()


def _definition(function: Callable[..., Any]) -> Line:
    code = getattr(inspect.unwrap(function), "__code__", None)
    return line_at(code, code.co_firstlineno) if code else Line("", 0, "")


def _outputs(recorder: Recorder, result: Any) -> dict[str, int]:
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


def _rows(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, (Value, *PLAIN)) or (type(value) is np.ndarray and not value.ndim):
        yield name, value
    elif isinstance(value, (Mapping, *PANDAS)):
        for key, item in value.items():
            yield from _rows(f"{name}[{key}]", item)
    elif isinstance(value, list | tuple | np.ndarray):
        for position, item in enumerate(value):
            yield from _rows(f"{name}[{position}]", item)
    else:
        what = "nothing (None)" if value is None else f"a {type(value).__name__}"
        raise UsageError(
            f"The model returns {what} for {name!r}. Return a value, or a dict of names to "
            "values or lists of values."
        )
