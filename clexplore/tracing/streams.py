"""Groups a model's draws into streams: those of one call site and element, in the order of time.

Each loop around a call, its repeats and each axis of its array is an axis of the site's draws. The
longest is taken for time, and the others tell the streams apart.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from clexplore.graph.host import host_of
from clexplore.graph.record import Doubles
from clexplore.graph.ssa import Graph
from clexplore.graph.tabulation import Tabulation
from clexplore.tracing.recorder import Recorder
from clexplore.tracing.transcript import DrawCall, Span

_MOST_NUMBERS = 1 << 18
"""A draw with a higher number is in no stream."""
_MOST_ROUNDS = 1 << 22
_MOST_STREAMS = 256

_Table = NDArray[np.int64]
"""A row for each draw: its place on each axis, and then its number."""


@dataclass(frozen=True, eq=False)
class Stream:
    """The numbers of some draws of one kind. No other stream has them."""

    is_normal: bool
    numbers: NDArray[np.int64]


class DrawSites:
    """The calls of one trace whose draws have numbers that the host can work out."""

    def __init__(self, recorder: Recorder) -> None:
        nodes, calls = recorder.nodes, recorder.transcript.draws
        self._calls = [each for each in calls if each.base is None or not nodes[each.base].varies]
        bases = {str(each.base): each.base for each in self._calls if each.base is not None}
        self._graph: Graph | None = recorder.graph(bases) if bases else None

    def streams(self, numbers: Doubles) -> tuple[Stream, ...]:
        """For these numbers of a run, in the order of their first draws."""
        return _streams(self, numbers.tobytes() if self._graph else b"")

    def tables(self, numbers: Doubles) -> Iterator[tuple[bool, _Table]]:
        """For each site, with whether it draws normals."""
        places, by_site, rounds = _Places(), defaultdict(list), self._rounds(numbers)
        for call in self._calls:
            site, place = places.of(call)
            found = rounds.get(call.base, np.zeros((1, 1), np.int64))
            key = call.kind, site, len(call.shape), found.shape[1]
            by_site[key].append(_table(call, place, found))
        return ((key[0] == "normal", np.concatenate(each)) for key, each in by_site.items())

    def _rounds(self, numbers: Doubles) -> dict[int | None, _Table]:
        """For each base, its value in each round of the loops around it."""
        if not (graph := self._graph):
            return {}
        tabulation = Tabulation(graph, host_of(graph).values(numbers))
        found: dict[int | None, _Table] = {}
        for name, base in graph.outputs:
            loops = graph.nodes[base].loops
            found[int(name)] = np.zeros((0, len(loops) + 1), np.int64)
            if 0 < tabulation.size(loops) <= _MOST_ROUNDS:
                columns = np.broadcast_arrays(*tabulation.rounds(loops), tabulation.array(base))
                found[int(name)] = np.column_stack(columns).astype(np.int64)
        return found


class _Places:
    """Counts the rounds of plain loops, and the repeats of calls."""

    def __init__(self) -> None:
        self._seen = Counter[Hashable]()
        self._spans: dict[int, tuple[tuple[int, ...], tuple[int, ...]]] = {id(None): ((), ())}

    def of(self, call: DrawCall) -> tuple[Hashable, tuple[int, ...]]:
        """The site of a call, and its place on each of those axes."""
        return self._within(call.span, call.line)

    def _within(self, outer: Span | None, what: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
        if outer and id(outer) not in self._spans:
            self._spans[id(outer)] = self._within(outer.outer, id(outer.code))
        site, place = self._spans[id(outer)]
        self._seen[id(outer), what] += 1
        return (*site, what), (*place, self._seen[id(outer), what] - 1)


def _table(call: DrawCall, place: tuple[int, ...], rounds: _Table) -> _Table:
    rounds = rounds[rounds[:, -1] + call.more < _MOST_NUMBERS]
    size = min(int(np.prod(call.shape)), _MOST_NUMBERS)
    round, item = np.divmod(np.arange(len(rounds) * size), max(size, 1))
    element = np.unravel_index(item, call.shape) if call.shape and size else ()
    numbers = rounds[round, -1] + call.more + item
    columns = np.broadcast_arrays(*place, *rounds[round, :-1].T, *element, numbers)
    table: _Table = np.column_stack(columns)[numbers < _MOST_NUMBERS]
    return table


@lru_cache(maxsize=16)
def _streams(sites: DrawSites, numbers: bytes) -> tuple[Stream, ...]:
    found, is_free = [], np.ones(_MOST_NUMBERS, bool)
    for is_normal, table in sites.tables(np.frombuffer(numbers)):
        # After an exit that all paths take together, later draws get the numbers that it skipped.
        table = table[np.unique(table[:, -1], return_index=True)[1]]
        table = table[is_free[table[:, -1]]]
        is_free[table[:, -1]] = False
        found += [Stream(is_normal, each) for each in _along_time(table)]
    return tuple(sorted(found, key=lambda stream: stream.numbers[0])[:_MOST_STREAMS])


def _along_time(table: _Table) -> list[NDArray[np.int64]]:
    if not len(table):
        return []
    places, numbers = table[:, :-1], table[:, -1]
    others = np.delete(places, np.argmax(places.max(axis=0)), axis=1)
    order = np.lexsort([numbers, *others.T[::-1]])
    starts = np.flatnonzero(np.diff(others[order], axis=0).any(axis=1)) + 1
    return np.split(numbers[order], starts[:_MOST_STREAMS])[:_MOST_STREAMS]
