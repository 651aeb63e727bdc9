"""Makes a graph of a transcript: it computes each entry's numbers, and which paths get there."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from clexplore.errors import Error, LimitError
from clexplore.graph.collector import paused_collector
from clexplore.graph.ops import REAL
from clexplore.graph.record import Doubles
from clexplore.graph.ssa import BY_PATH, Domain, Graph
from clexplore.tracing.flow import Condition
from clexplore.tracing.recorder import Recorder, active
from clexplore.tracing.snapshots import MOST_ENTRIES, Table, spelled_out
from clexplore.tracing.transcript import MOST_NUMBERS, Entry, Transcript
from clexplore.tracing.values import Scalar, Value

_MOST_OF_FORMULAS = 50_000
"""The entries that are made of all long arrays together. Each gets an equal share, and a few."""
_LEAST_OF_A_FORMULA = 4


class Watch(NamedTuple):
    """An entry of the transcript. Its ints are positions among the outputs of the graph."""

    entry: Entry
    gate: int | None
    """The output that is 1 where a path gets to the entry. None if every path does, once."""
    values: list[tuple[str, int | float]]
    """Each label with its output, or with the number that Python had."""


class Watches(NamedTuple):
    """An output in a loop has a value in each round, so only the interpreter runs this graph."""

    graph: Graph
    numbers: Doubles
    """The trace's, and then any more that this graph needs."""
    entries: list[Watch]
    results: list[int]
    """The outputs that are those of the model."""
    fits: list[int]
    """The value in this graph of each fit of the trace's graph."""


class Script:
    """A finished trace's transcript, with the recorder that can still add nodes for it."""

    def __init__(self, recorder: Recorder, outputs: Mapping[str, int], failure: int | None) -> None:
        self._transcript, recorder.transcript = recorder.transcript, Transcript()
        self.sources = self._transcript.sources
        self._recorder = recorder if self._transcript.is_whole else None
        self._outputs, self._failure, self._lock = outputs, failure, threading.Lock()
        self._watches: Watches | None = None
        recorder.forget()

    @property
    def watches(self) -> Watches:
        if self._recorder is None:
            raise LimitError(
                f"This model's variables take more than {MOST_NUMBERS:,} values while it is "
                "traced, which is too many to follow. Run it with fewer steps or trades."
            )
        with self._lock:
            if self._watches is None:
                token = active.set(self._recorder)
                try:
                    watcher = _Watcher(self._recorder, self._transcript.entries)
                    self._watches = watcher.watches(self._outputs, self._failure)
                finally:
                    active.reset(token)
            return self._watches


class _Watcher:
    def __init__(self, recorder: Recorder, entries: list[Entry]) -> None:
        self._recorder, self._entries = recorder, entries
        self._nodes: list[int] = []
        self._positions: dict[tuple[int, Domain], int] = {}
        formulas = sum(type(each.value) is Table and each.value.is_lazy for each in entries)
        share = max(_MOST_OF_FORMULAS // max(formulas, 1), _LEAST_OF_A_FORMULA)
        self._most = min(share, MOST_ENTRIES)

    @paused_collector()
    def watches(self, outputs: Mapping[str, int], failure: int | None) -> Watches:
        recorder = self._recorder
        entries = list(map(self._watch, self._entries))
        results = [self._output(node) for node in outputs.values()]
        # As outputs, the run's fits keep their identity through each renumbering.
        nodes, count = [*self._nodes, *self._fits_of_run(outputs, failure)], len(self._nodes)
        graph = _within_their_loops(recorder.graph({str(at): of for at, of in enumerate(nodes)}))
        fits = [value for _, value in graph.outputs[count:]]
        graph = replace(graph, outputs=graph.outputs[:count])
        return Watches(graph, np.array(recorder.numbers, float), entries, results, fits)

    def _fits_of_run(self, outputs: Mapping[str, int], failure: int | None) -> list[int]:
        whole = Graph(tuple(self._recorder.nodes), (), tuple(outputs.items()), failure=failure)
        return whole.fits_behind(whole.tallied)

    def _watch(self, entry: Entry) -> Watch:
        with self._recorder.back_at(0, entry.loops):
            gate = self._gate(entry.conditions) if entry.conditions or entry.loops else None
            return Watch(entry, gate, list(self._values(entry)))

    def _gate(self, conditions: tuple[Condition, ...]) -> int:
        recorder = self._recorder
        flags = [
            node if holds else recorder.apply("logical_not", node) for node, holds in conditions
        ]
        return self._output(recorder.flow.conjunction(flags or [recorder.truth(True)]) or 0)

    def _values(self, entry: Entry) -> Iterator[tuple[str, int | float]]:
        # A value that the model never uses may be one that it could not have used.
        with suppress(Error):
            for label, value in spelled_out(entry.name, entry.value, self._most):
                if (number := self._number(value)) is not None:
                    yield label, number

    def _number(self, value: Scalar) -> int | float | None:
        if isinstance(value, Value):
            return self._output(value.node) if value.recorder is self._recorder else None
        if isinstance(value, np.timedelta64):  # NumPy counts it among the integers.
            return None
        with suppress(OverflowError):
            return float(value)
        return None

    def _output(self, node: int) -> int:
        """In a loop, it is a node of its own: the value itself may be made once, outside it."""
        recorder, loops = self._recorder, self._recorder.open_loops
        if (node, loops) not in self._positions:
            recorder.loops_of([node])
            own = recorder.convert(node, REAL)
            if loops:
                own = recorder.append("broadcast", (own,), None, BY_PATH, REAL, loops)
            self._positions[node, loops] = len(self._nodes)
            self._nodes.append(own)
        return self._positions[node, loops]


def _within_their_loops(graph: Graph) -> Graph:
    """Nodes that were added to a closed loop move in front of its end, with all that they need."""
    nodes, ends = graph.nodes, graph.links.end
    places: list[float] = list(range(len(nodes)))
    for _, value in graph.outputs:
        if nodes[value].loops:
            places[value] = ends[nodes[value].loops[-1]] - 0.5
    for value in reversed(range(len(nodes))) if graph.loops else ():
        if nodes[value].op == "next":
            places[value] = min(places[value], places[ends[nodes[value].loops[-1]]])
        for argument in nodes[value].args:
            places[argument] = min(places[argument], places[value])
    return graph.renumbered(sorted(range(len(nodes)), key=places.__getitem__))
