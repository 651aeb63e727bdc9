"""The values that do not depend on the path, and their adjoints. The host computes them in double.

A curve makes thousands, so those of one op and one depth are computed in one NumPy call.
"""

from collections import defaultdict
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from clexplore.graph.ops import FLAG, GIVES, OPS, TABLE
from clexplore.graph.ssa import Graph


class _Batch(NamedTuple):
    """Each field but `op` indexes the array of values: with an int, where one will do."""

    op: str
    results: Any
    args: tuple[Any, ...]


class Host:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self.places = {value: place for place, value in enumerate(graph.path_independent)}
        """Where each value stands in the array that `values` gives."""
        self._start = np.zeros(len(self.places))
        given: list[tuple[int, int]] = []
        depths: dict[int, int] = {}
        alike: defaultdict[tuple[Any, ...], list[int]] = defaultdict(list)
        for value, place in self.places.items():
            op, args, attribute, *_ = graph.nodes[value]
            depths[value] = max([depths[argument] + 1 for argument in args], default=0)
            if op in ("parameter", "constant"):
                given.append((place, attribute))
            elif op == "whole":
                self._start[place] = attribute
            elif op != "table":
                # A table is shared, and NumPy squares exactly only for a single exponent.
                shared = args[0] if OPS[op].takes[0] == TABLE else args[1] if op == "power" else -1
                alike[depths[value], op, shared].append(value)
        self._given, self._positions = np.array(given, dtype=np.intp).reshape(-1, 2).T
        self._batches = [self._batch(key[1], alike[key]) for key in sorted(alike)]

    def _batch(self, op: str, values: list[int]) -> _Batch:
        columns = zip(*(self._graph.nodes[value].args for value in values), strict=True)
        return _Batch(op, self._index(values), tuple(map(self._index, columns)))

    def _index(self, values: Any) -> Any:
        node = self._graph.nodes[values[0]]
        if node.op != "table" and len(set(values)) == 1:
            return self.places[values[0]]
        return np.array(
            [self.places[each] for each in (node.args if node.op == "table" else values)]
        )

    def values(self, numbers: Any) -> Any:
        """A truth value is 0 or 1."""
        found = self._start.copy()
        found[self._given] = numbers[self._positions]
        with np.errstate(all="ignore"):
            for op, results, args in self._batches:
                found[results] = OPS[op].numpy(*[found[each] for each in args])
        return found

    def pick(self, found: Any, value: int) -> Any:
        """One value or table, from what `values` gave."""
        picked = found[self._index([value])]
        return picked != 0 if GIVES[self._graph.nodes[value].op] == FLAG else picked

    def pull_back(self, numbers: Any, sums: Any) -> Any:
        """From the rows of `graph.sums` to a row for each parameter. The columns are sections."""
        found, adjoints = self.values(numbers), np.zeros((len(self.places), sums.shape[1]))
        places, rows = _summed_into(self._graph)
        np.add.at(adjoints, places, sums[rows])
        with np.errstate(all="ignore"):
            for batch in reversed(self._batches):
                _pass_back(batch, found, adjoints)
        by_number = np.zeros((len(numbers), sums.shape[1]))
        by_number[self._positions] = adjoints[self._given]
        return by_number[: len(self._graph.parameters)]


@lru_cache(maxsize=32)
def host_of(graph: Graph) -> Host:
    return Host(graph)


@lru_cache(maxsize=16)
def _summed_into(graph: Graph) -> Any:
    places, pairs = host_of(graph).places, []
    for row, target in dict.fromkeys((graph.sum_rows[value], each) for value, each in graph.sums):
        node = graph.nodes[target]
        entries = node.args if node.op == "table" else [target]
        pairs += [(places[entry], row + offset) for offset, entry in enumerate(entries)]
    return np.array(pairs, dtype=np.intp).reshape(-1, 2).T


def _pass_back(batch: _Batch, found: Any, adjoints: Any) -> None:
    op, results, args = batch
    incoming, rule = np.atleast_2d(adjoints[results]), OPS[op].partials
    if op == "take":
        index = np.broadcast_to(found[args[1]], len(incoming))
        valid = ~np.isnan(np.atleast_1d(found[results]))
        np.add.at(adjoints, args[0][index[valid].astype(int)], incoming[valid])
    elif rule:
        partials = rule(_on_numbers, found[results], *[found[each] for each in args])
        for argument, partial in zip(args, partials, strict=True):
            slope = np.reshape(partial, (-1, 1))
            passed = incoming * slope
            if not np.isfinite(passed).all():
                # As in `chain`, a derivative that is not finite matters only where it is used.
                passed[(slope == 0) | (incoming == 0)] = 0
            if isinstance(argument, int):
                adjoints[argument] += passed.sum(axis=0)
            else:
                np.add.at(adjoints, argument, passed)


def _on_numbers(op: str, *args: Any) -> Any:
    return OPS[op].numpy(*args)
