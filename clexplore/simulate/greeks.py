"""Which Greeks a run is asked for."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from clexplore.display.names import in_a_list
from clexplore.errors import InputError, UnknownNameError, UsageError, suggestion, warn
from clexplore.graph.labels import Labels, is_within, plain_form
from clexplore.graph.ssa import Graph
from clexplore.tracing.omissions import left_out
from clexplore.tracing.tracer import Trace

Selection = bool | str | Iterable[str] | None
"""What `greeks=` and `greeks_of=` take: a name or several, or True for all parameters."""

_MOST_BUMPED = 64
"""Of the numbers inside containers, under `greeks=True`."""


class Request(NamedTuple):
    """Which outputs to differentiate, and by which parameters."""

    parameters: list[int]
    """Positions in `Graph.parameters`."""
    outputs: list[int]
    """Positions in `Graph.outputs`."""
    is_named: bool = True
    """False for `greeks=True`."""

    def labels(self, graph: Graph) -> pd.MultiIndex:
        return _labels(graph, tuple(self.outputs), tuple(self.parameters)).copy()


@lru_cache(maxsize=16)
def _labels(graph: Graph, outputs: tuple[int, ...], parameters: tuple[int, ...]) -> pd.MultiIndex:
    names = [graph.outputs[at][0] for at in outputs], [graph.parameters[at] for at in parameters]
    return pd.MultiIndex.from_product(names, names=["output", "parameter"])


def requested(
    trace: Trace, greeks: Selection, greeks_of: Selection, arguments: Mapping[str, object] = {}
) -> Request | None:
    """The checked request, or None if no Greeks are wanted."""
    if greeks is None or greeks is False:
        if greeks_of is not None:
            raise InputError("greeks_of needs greeks=True, or a list of parameters.")
        return None
    _check_left_out(greeks, trace, arguments)
    labels, outputs = trace.graph.parameters, [name for name, _ in trace.graph.outputs]
    if greeks is True:
        parameters = [at for at in range(len(labels)) if at not in trace.counts]
    else:
        parameters = _positions(
            "number or table among the parameters", greeks, labels, trace.counts
        )
    gaps = np.flatnonzero(np.isnan(trace.inputs.numbers[: len(labels)])).tolist()
    unusable = trace.fixed.union(at for at in gaps if labels.owner(at).is_nested)
    parameters = [at for at in parameters if at not in unusable]
    if counts := [labels[at] for at in parameters if at in trace.counts]:
        raise InputError(f"{counts[0]} is used as a count or an index, so it has no Greek.")
    if not parameters:
        raise InputError("Greeks need a parameter that is a number or a table, and there is none.")
    singles = [at for at, name in enumerate(outputs) if not in_a_list(name)]
    if greeks_of is None and not singles:
        raise InputError(
            f"All the outputs are lists. Name one: greeks_of={outputs[0].partition('[')[0]!r}."
        )
    chosen = singles if greeks_of is None else _positions("output", greeks_of, outputs)
    return Request(parameters, chosen, is_named=greeks is not True)


def output_rows(graph: Graph, name: object) -> list[int]:
    """The position of an output, or those of a list's items."""
    return _positions("output", [str(name)], [label for label, _ in graph.outputs])


def too_many_to_bump(labels: Labels, bumped: Iterable[int]) -> dict[int, str]:
    """By position, the name of its group, such as `trades[:].strike`. The largest go first."""
    owners = {at: owner for at in bumped if (owner := labels.owner(at)).is_nested}
    groups = {at: own.column or re.sub(r"\[\d+\]", "[:]", own.name) for at, own in owners.items()}
    sizes = Counter(groups.values())
    for largest in sorted({0, *sizes.values()}, reverse=True):
        if sum(size for size in sizes.values() if size <= largest) <= _MOST_BUMPED:
            break
    return {at: group for at, group in groups.items() if sizes[group] > largest}


def _check_left_out(greeks: Selection, trace: Trace, arguments: Mapping[str, object]) -> None:
    """Say why some numbers that were asked for get no Greeks."""
    named = (
        [greeks] if isinstance(greeks, str) else greeks if isinstance(greeks, list | tuple) else []
    )
    names, warned = [plain_form(str(name)) for name in named], set()
    for label, reason in left_out(trace, arguments):
        own, message = plain_form(label), f"{label} has no Greeks, because {reason}."
        if any(is_within(name, own) for name in names):
            raise UnknownNameError(message)
        is_asked = greeks is True or any(is_within(own, name) for name in names)
        if is_asked and arguments and reason not in warned:  # One does for a book of trades.
            warned.add(reason)
            warn(message)


def _positions(
    kind: str,
    names: Selection,
    labels: Sequence[str] | Labels,
    counts: frozenset[int] = frozenset(),
) -> list[int]:
    """A table's name stands for all its entries, and a container's for all but its counts."""
    if isinstance(names, Iterable) and np.iterable(names):
        names = [names] if isinstance(names, str) else list(names)
    if not isinstance(names, list) or not names:
        raise UsageError(f"Give the name of each {kind} in a list, not {names!r}.")
    positions = []
    for name in names:
        found = labels.positions(name) if isinstance(labels, Labels) else _rows_of(name, labels)
        if not found:
            choices = dict.fromkeys(
                [each.column or each.name for each in labels.parameters]
                if isinstance(labels, Labels)
                else [label.partition("[")[0] for label in labels]
            )
            raise UnknownNameError(
                f"There is no {kind} named {name!r}. {suggestion(name, choices)}"
            )
        if isinstance(labels, Labels) and labels.owner(found[0]).is_nested:
            found = [at for at in found if at not in counts] or found
        positions += found
    return list(dict.fromkeys(positions))


def _rows_of(name: str, labels: Sequence[str]) -> list[int]:
    return [at for at, label in enumerate(labels) if label == name or label.startswith(f"{name}[")]
