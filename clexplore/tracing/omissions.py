"""Says which numbers of a model's arguments have no Greeks, and why."""

from collections.abc import Iterator, Mapping

import pandas as pd

from clexplore.tracing.containers import is_exact
from clexplore.tracing.labelled import PANDAS
from clexplore.tracing.nesting import Nest, Part
from clexplore.tracing.tables import is_number
from clexplore.tracing.tracer import Trace


def left_out(trace: Trace, arguments: Mapping[str, object]) -> Iterator[tuple[str, str]]:
    """Pairs of a label and a reason."""
    yield from trace.opening.passed
    nest = Nest({name: value for name, value in arguments.items() if type(value) is not float})
    for name, value in nest.arguments.items():
        part = nest.roots.get(name)
        if part and part.label != name and part in nest.holders:
            yield name, f"it is the same object as {part.label}, whose Greeks cover both"
        elif isinstance(value, PANDAS) and not (part and (part.children or not part.contents)):
            yield from [(name, _why_no_table(value))] * _has_numbers(value)
    for part in nest.containers:
        if type(part.value) is pd.DataFrame and part.children:
            yield from _columns(part)
    if reason := trace.opening.plain_integers:
        yield from ((leaf.label, reason) for leaf in nest.inner if type(leaf.value) is int)


def _has_numbers(table: pd.Series | pd.DataFrame) -> bool:
    return any(map(is_number, table.to_numpy().flat))


def _why_no_table(table: pd.Series | pd.DataFrame) -> str:
    kinds = ", ".join(dict.fromkeys(map(str, pd.DataFrame(table).dtypes)))
    return f"it holds {kinds}. Pass .select_dtypes('number').astype(float), or .astype(float)"


def _columns(frame: Part) -> Iterator[tuple[str, str]]:
    for name, column in frame.value.items():
        if column.dtype.kind == "f" and not is_exact(column):
            yield f"{frame.label}[{name}]", f"it holds {column.dtype}. Pass .astype(float)"
