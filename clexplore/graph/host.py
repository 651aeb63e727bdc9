"""The known values and their derivatives. The host computes them once, in double.

A curve makes thousands, so those of one op and one depth are computed in one NumPy call.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from clexplore.graph.kinds import KINDS, scaled
from clexplore.graph.ops import FLAG, OPS, TABLE, on_numbers
from clexplore.graph.record import Doubles, HostBatch, Index
from clexplore.graph.ssa import Graph

_MOST_ADJOINTS = 1 << 24


class Host:
    """Computes the known values of a graph, and takes derivatives through them either way.

    All live in one array: first the values that are computed, and then the numbers of the run.
    """

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self.places: dict[int, int] = {}
        """Where each single value stands in the array."""
        self._spans: dict[int, range] = {}
        """The same for a value on the way to a table, which has many entries."""
        self._size = 0
        depths, given, fixed = dict[int, int](), list[int](), list[int]()
        alike: defaultdict[tuple[int, str, int], list[int]] = defaultdict(list)
        for value, (op, args, _, _, varies, _, loops) in enumerate(graph.nodes):
            if varies or (loops and graph.nodes[loops[0]].op != "positions"):
                continue
            depths[value] = max([depths[argument] for argument in args]) + 1 if args else 0
            if not KINDS[op].view:
                self._allocate(value)
                (alike[depths[value], *self._kin(value)] if args else fixed).append(value)
            elif not KINDS[op].entries:
                given.append(value)
        self.places |= {value: int(self.index(value)) for value in given}
        self._start = np.zeros(self._size)
        for value in fixed:
            node = graph.nodes[value]
            compute = KINDS[node.op].on_host
            assert compute
            self._start[self.index(value)] = compute(node.attribute)
        self._batches = [self._batch(alike[key]) for key in sorted(alike)]

    def _allocate(self, value: int) -> None:
        graph, node = self._graph, self._graph.nodes[value]
        if node.loops or node.gives == TABLE:
            size = graph.nodes[node.loops[0]].attribute if node.loops else graph.size_of(value)
            self._spans[value] = range(self._size, self._size + size)
            self._size += size
        else:
            self.places[value] = self._size
            self._size += 1

    def _kin(self, value: int) -> tuple[str, int]:
        """What those of one batch have in common."""
        op, args, *_ = self._graph.nodes[value]
        if value in self._spans:
            return op, value
        # A table is shared, and NumPy squares exactly only for a single exponent.
        return op, args[0] if OPS[op].takes[0] == TABLE else args[1] if op == "power" else -1

    def _batch(self, values: list[int]) -> HostBatch:
        nodes = self._graph.nodes
        columns = zip(*[nodes[value].args for value in values], strict=True)
        first, args = nodes[values[0]], tuple(map(self._together, columns))
        return HostBatch(KINDS[first.op], first.attribute, self._together(values), args)

    def _together(self, values: Sequence[int]) -> Index:
        if values.count(values[0]) == len(values):
            return self.index(values[0])
        return np.array(list(map(self.places.__getitem__, values)))

    def index(self, value: int) -> Index:
        """Where a value or a table stands in the array."""
        if value in self.places:
            return self.places[value]
        node = self._graph.nodes[value]
        if view := KINDS[node.op].view:
            return view(node.attribute, list(map(self.index, node.args)), self._size)
        return np.arange(self._spans[value].start, self._spans[value].stop)

    def values(self, numbers: Doubles) -> Doubles:
        """The whole array, for the numbers of one run. A truth value is 0 or 1."""
        found = np.concatenate([self._start, numbers])
        with np.errstate(all="ignore"):
            for kind, attribute, results, args in self._batches:
                assert kind.on_host
                found[results] = kind.on_host(attribute, *[found[each] for each in args])
        return found

    def pick(self, found: Doubles, value: int) -> NDArray[np.float64 | np.bool_]:
        """One value or table, from what `values` gave."""
        picked: Doubles = found[self.index(value)]
        return picked != 0 if self._graph.nodes[value].gives == FLAG else picked

    def pull_back(self, numbers: Doubles, sums: Doubles, parameters: list[int]) -> Doubles:
        """From the rows of `graph.sums` to a row for each parameter. The columns are sections."""
        found, (places, rows) = self.values(numbers), _summed_into(self._graph)
        pieces, wanted = [], self._size + np.array(parameters, np.intp)
        step = max(_MOST_ADJOINTS // len(found), 1)
        for first in range(0, sums.shape[1], step):
            incoming = sums[rows, first : first + step]
            adjoints = np.zeros((len(found), incoming.shape[1]))
            np.add.at(adjoints, places, incoming)
            with np.errstate(all="ignore"):
                for batch in reversed(self._batches):
                    _pass_back(batch, found, adjoints)
            pieces.append(adjoints[wanted])
        return np.concatenate(pieces, axis=1)

    def push_forward(self, numbers: Doubles, parameters: Sequence[int]) -> Doubles:
        """The derivatives of the whole array, with a column for each parameter."""
        found = self.values(numbers)
        tangents = np.zeros((len(found), len(parameters)))
        tangents[self._size + np.array(parameters, np.intp), np.arange(len(parameters))] = 1
        with np.errstate(all="ignore"):
            for batch in self._batches:
                _pass_on(batch, found, tangents)
        return tangents


@lru_cache(maxsize=32)
def host_of(graph: Graph) -> Host:
    return Host(graph)


@lru_cache(maxsize=16)
def _summed_into(graph: Graph) -> NDArray[np.intp]:
    """Two rows: places in the host's array, and the row of sums that goes to each."""
    host, pairs = host_of(graph), [np.empty((2, 0), np.intp)]
    for row, target in dict.fromkeys((graph.sum_rows[value], each) for value, each in graph.sums):
        places = np.atleast_1d(host.index(target))
        pairs.append(np.array([places, row + np.arange(len(places))]))
    return np.concatenate(pairs, axis=1)


def _pass_back(batch: HostBatch, found: Doubles, adjoints: Doubles) -> None:
    kind, _, results, args = batch
    incoming = np.atleast_2d(adjoints[results])
    if not incoming.any():
        return
    if kind.pull_back:
        kind.pull_back(batch, incoming, found, adjoints)
    elif kind.partials:
        partials = kind.partials(on_numbers, found[results], *[found[each] for each in args])
        for argument, partial in zip(args, partials, strict=True):
            passed = scaled(incoming, np.reshape(partial, (-1, 1)))
            if isinstance(argument, int):
                adjoints[argument] += passed.sum(axis=0)
            else:
                np.add.at(adjoints, argument, passed)


def _pass_on(batch: HostBatch, found: Doubles, tangents: Doubles) -> None:
    kind, _, results, args = batch
    incoming = [tangents[each] for each in args]
    if not any(each.any() for each in incoming):
        return
    if kind.push_forward:
        tangents[results] = kind.push_forward(batch, found, tangents)
    elif kind.partials:
        partials = kind.partials(on_numbers, found[results], *[found[each] for each in args])
        tangents[results] = sum(
            scaled(each, np.expand_dims(partial, -1))
            for each, partial in zip(incoming, partials, strict=True)
        )
