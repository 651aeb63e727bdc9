"""The values that vary by round alone, such as a trade's discount factor, as arrays on the host.

Such an array has an entry for each combination of rounds of the loops that the value depends on,
in the order in which they happen.
"""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from clexplore.errors import LimitError
from clexplore.graph.host import host_of
from clexplore.graph.kinds import DRAWS
from clexplore.graph.ops import INTEGER, OPS
from clexplore.graph.record import Doubles
from clexplore.graph.ssa import Domain, Extents, Graph
from clexplore.graph.twins import LARGEST_INTEGER

LARGEST_DOMAIN = 1 << 24

ByRound = NDArray[np.float64 | np.int64 | np.bool_]
"""A value for each combination of rounds."""


class Twins:
    """Finds values by round that have equal arrays in different loops, to compute each once."""

    def __init__(self, graph: Graph) -> None:
        self._nodes = graph.nodes
        self._first: dict[Hashable, int] = {}
        self.of: dict[int, int] = {}
        """The first value with the same array."""
        for value, node in enumerate(graph.nodes if graph.loops else ()):
            if node.loops and not node.varies and self._nodes[node.loops[0]].op == "loop":
                args = [self._seen_from(argument, node.loops) for argument in node.args]
                key = node.op, self.space(node.loops), *args
                self.of[value] = self._first.setdefault(key, value)

    def _seen_from(self, value: int, domain: Domain) -> Hashable:
        return self.of.get(value, value), *map(domain.index, self._nodes[value].loops)

    def space(self, domain: Domain) -> Hashable:
        return tuple(self._seen_from(self._nodes[loop].args[0], domain) for loop in domain)


@lru_cache(maxsize=16)
def twins_of(graph: Graph) -> Twins:
    return Twins(graph)


class Tabulation:
    """Computes the arrays of the values by round, for the numbers of one run."""

    def __init__(self, graph: Graph, found: Doubles) -> None:
        """`found` is what the host gave for the known values."""
        self._graph, self._nodes, self._twins = graph, graph.nodes, twins_of(graph).of
        self._known: Callable[[int], ByRound] = lambda value: host_of(graph).pick(found, value)
        self._counts: dict[Domain, NDArray[np.int64]] = {}
        self._starts: dict[Domain, NDArray[np.int64]] = {}
        self._arrays: dict[int, ByRound] = {}

    def size(self, domain: Domain) -> float:
        if not domain:
            return 1
        if self._nodes[domain[-1]].varies or self.size(domain[:-1]) > LARGEST_DOMAIN:
            return math.inf
        return int(self.counts(domain).sum())

    def counts(self, domain: Domain) -> NDArray[np.int64]:
        """The rounds of the innermost loop, for each entry of the others."""
        if domain not in self._counts:
            count, outer = self._nodes[domain[-1]].args[0], domain[:-1]
            spread = self._spread(self.array(count), self._nodes[count].loops, outer)
            counts = np.maximum(spread, 0).astype(np.int64)
            self._counts[domain] = np.broadcast_to(counts, int(self.size(outer)))
        return self._counts[domain]

    def starts(self, domain: Domain) -> NDArray[np.int64]:
        """Where the innermost loop begins, for each entry of the others."""
        if domain not in self._starts:
            self._starts[domain] = np.cumsum(self.counts(domain)) - self.counts(domain)
        return self._starts[domain]

    def entry(self, value: int, rounds: Mapping[int, int]) -> ByRound:
        """A value in one round of each loop. Its whole array is kept."""
        domain, twin = self._nodes[value].loops, self._twins[value]
        if twin not in self._arrays:
            self._arrays[twin] = self.array(value)
        position = rounds[domain[0]]
        for length in range(2, len(domain) + 1):
            position = self.starts(domain[:length])[position] + rounds[domain[length - 1]]
        found: ByRound = self._arrays[twin][position]
        return found

    def rounds(self, domain: Domain) -> list[ByRound]:
        """For each loop, its round at each entry."""
        outer = (domain[: depth + 1] for depth in range(len(domain)))
        return [self._spread(self._rounds(each), each, domain) for each in outer]

    def _rounds(self, domain: Domain) -> NDArray[np.int64]:
        starts = np.repeat(self.starts(domain), self.counts(domain))
        return np.arange(len(starts)) - starts

    def _spread(self, array: ByRound, own: Domain, domain: Domain) -> ByRound:
        """An array over some of the loops of `domain`, as one over all of them."""
        if not own or own == domain:
            return array
        if own[-1] != domain[-1]:
            return np.repeat(self._spread(array, own, domain[:-1]), self.counts(domain))
        if own == domain[-len(own) :]:
            return np.tile(array, int(self.size(domain[: -len(own)])))
        starts = self._spread(self.starts(own), own[:-1], domain)
        places: NDArray[np.int64] = starts.astype(np.int64, copy=False) + self._rounds(domain)
        return array[places]

    def array(self, value: int) -> ByRound:
        if value not in self._twins:
            return self._known(value)
        return next(self.arrays([value]))[1]

    def arrays(self, wanted: Iterable[int]) -> Iterator[tuple[int, ByRound]]:
        """By the first twin. What leads to them is held only until its last use."""
        twins, asked = self._twins, {self._twins[value] for value in wanted}
        order = self._leading_to(asked)
        last_use = {twins.get(each): value for value in order for each in self._nodes[value].args}
        held: dict[int | None, ByRound] = {}
        for value in order:
            array = self._computed(value, held)
            if value in last_use:
                held[value] = array
            for argument in map(twins.get, self._nodes[value].args):
                if last_use[argument] == value:
                    held.pop(argument, None)
            if value in asked:
                yield value, array

    def _leading_to(self, asked: set[int]) -> list[int]:
        needed, waiting = set(asked), list(asked)
        while waiting:
            node = self._nodes[waiting.pop()]
            args = () if node.op == "loop" else node.args
            fresh = {self._twins[each] for each in args if each in self._twins} - needed
            needed |= fresh
            waiting += fresh
        return sorted(needed)

    def _computed(self, value: int, held: dict[int | None, ByRound]) -> ByRound:
        op, args, _, _, _, _, domain = self._nodes[value]
        if op == "loop":
            return self._rounds(domain)
        operands = [
            self._spread(held[self._twins[each]], self._nodes[each].loops, domain)
            if each in self._twins
            else self._known(each)
            for each in args
        ]
        with np.errstate(all="ignore"):
            found: ByRound = OPS[op].numpy(*operands)
        return found


def measured(graph: Graph, numbers: Doubles) -> Graph:
    """`graph` with the extents that these numbers give it."""
    if not _structure(graph).has_extents:
        return graph
    tabulation = Tabulation(graph, host_of(graph).values(numbers))
    sizes = tuple((domain, tabulation.size(domain)) for domain in _structure(graph).domains)
    rounds = {loop: _rounds_of(graph, tabulation, loop) for loop in graph.loops}
    draws = _most_draws(graph, tabulation, {loop: most for loop, (most, _) in rounds.items()})
    extents = Extents(sizes, tuple((loop, *each) for loop, each in rounds.items()), draws)
    return graph if extents == graph.extents else _with_extents(graph, extents)


@lru_cache(maxsize=16)
def _with_extents(graph: Graph, extents: Extents) -> Graph:
    return replace(graph, extents=extents)


class _Structure:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self.draws = [
            value for value, node in enumerate(graph.nodes) if node.op in DRAWS and node.args
        ]
        self.has_extents = bool(graph.loops or self.draws)

    @cached_property
    def domains(self) -> list[Domain]:
        whole = {self._graph.nodes[value].loops for value in twins_of(self._graph).of}
        return sorted({each[:length] for each in whole for length in range(len(each) + 1)})


_structure = lru_cache(maxsize=16)(_Structure)


def _rounds_of(graph: Graph, tabulation: Tabulation, loop: int) -> tuple[float, float]:
    node = graph.nodes[loop]
    if node.varies or tabulation.size(node.loops[:-1]) > LARGEST_DOMAIN:
        return math.inf, math.inf
    counts = tabulation.counts(node.loops)
    if counts.max(initial=0) >= LARGEST_INTEGER:
        raise LimitError(f"{graph.line_of(loop)}: a loop must have fewer than 2**31 - 1 rounds.")
    return int(counts.max(initial=0)), float(counts.mean()) if counts.size else 0


def _most_draws(graph: Graph, tabulation: Tabulation, rounds: dict[int, float]) -> float:
    """Bounds each integer that numbers a draw. A counter grows by no more than in round 0."""
    nodes, draws = graph.nodes, _structure(graph).draws
    if any(len(nodes[draw].args) > 1 for draw in draws):
        return math.inf
    most: dict[int, float] = {}
    for value in graph.ancestors(nodes[draw].args[0] for draw in draws):
        if nodes[value].gives == INTEGER:
            most[value] = _bound(graph, tabulation, rounds, most, value)
    bounds = [most[nodes[draw].args[0]] + nodes[draw].attribute + 1 for draw in draws]
    grown = [_grown(graph, rounds, most, each) for each in most if nodes[each].op == "carry"]
    found = max([*bounds, *grown], default=0)
    if not grown and LARGEST_INTEGER < found < math.inf:
        line = graph.line_of(draws[bounds.index(found)])
        raise LimitError(f"{line}: a path can make fewer than 2**31 draws, not {found:,.0f}.")
    return found


def _bound(
    graph: Graph, tabulation: Tabulation, rounds: dict[int, float], most: dict[int, float], at: int
) -> float:
    op, args, _, _, varies, _, loops = graph.nodes[at]
    if op == "loop":
        return max(rounds[at] - 1, 0)
    if op == "offset" and (varies or loops):
        base, steps, stride = map(most.__getitem__, args)
        return base + (max(steps * stride, 0) if steps and stride else 0)
    if op == "result" and len(args) == 2:
        return _grown(graph, rounds, most, args[1])
    if op in ("carry", "next", "result", "where_integer"):
        return max(most[each] for each in args[1:])
    if varies or (loops and (loops[0] not in rounds or tabulation.size(loops) > LARGEST_DOMAIN)):
        return math.inf
    return float(np.max(tabulation.array(at) * 1.0, initial=-math.inf))


def _grown(graph: Graph, rounds: dict[int, float], most: dict[int, float], carry: int) -> float:
    growth = most[graph.links.next[carry]] - most[carry]
    return most[carry] + (rounds[graph.nodes[carry].args[0]] * growth if growth > 0 else 0)
