"""Which region each value of a kernel is computed in, and what each region takes from outside."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property, lru_cache

from clexplore.graph.kinds import FITTED, SCATTERS, with_role
from clexplore.graph.record import RegionRole
from clexplore.graph.ssa import ALIKE, Graph

TOP = -1
"""Stands for the region where a value is in none."""

_GUESSED_ROUNDS = 16
_TURNS = {"carry": -2, "stream": -1, "next": 1}
"""The order within a round. All other values have 0."""
_PLACED_WITH_END = with_role(RegionRole.OPENER, RegionRole.RESULT)
AT_THE_EDGES = with_role(RegionRole.ENTRY, RegionRole.UPDATE)
"""The kinds that are inside a loop without being part of its body."""


class Regions:
    """The nesting of a graph's loops and branches, and the values that each one computes.

    A region is named by its `loop` or `when`, and runs at the place of its `end`.
    """

    def __init__(self, graph: Graph) -> None:
        self.graph, self._nodes, self._links = graph, graph.nodes, graph.links
        self.place: dict[int, int] = {}
        """Of the values that are in a region. An opener is in its own."""
        self.inside: dict[int, list[int]] = {opener: [] for opener in graph.links.end}
        """In order. A region stands here as its `end`, without its opener and results."""
        self._uses: dict[int, int] = {}
        if self.inside:
            self._place_all()

    def parent(self, region: int) -> int:
        return self.place.get(self._links.end[region], TOP)

    def around(self, value: int) -> list[int]:
        """The regions that a value is in, the outermost first."""
        found, region = [], self.place.get(value, TOP)
        while region != TOP:
            found.append(region)
            region = self.parent(region)
        return found[::-1]

    def repeats(self, value: int) -> float:
        """Roughly how often a path computes a value."""
        means = (self.graph.rounds.get(region, (1, 1))[1] for region in self.around(value))
        return math.prod(_GUESSED_ROUNDS if mean == math.inf else mean for mean in means)

    def outermost(self, value: int) -> int:
        """The value itself, or the end of the outermost region that it is in."""
        return self._links.end[self.around(value)[0]] if value in self.place else value

    def _place_all(self) -> None:
        graph = self.graph
        sums = [value for value in graph.sum_rows if self._nodes[value].op not in SCATTERS]
        self._uses = dict.fromkeys([*graph.tallied, *sums], TOP)
        for value in reversed(range(len(self._nodes))):
            op, args, _, _, varies, _, _ = self._nodes[value]
            if not varies or op in _PLACED_WITH_END:
                continue
            region = self._region_for(value)
            if region != TOP:
                self.place[value] = region
                self.inside[region].append(value)
            if op == "end":
                self._close(value, region)
            elif op != "carry":
                self._use(args, region)
            else:
                self._use(args[1:], self.parent(region))
        for values in self.inside.values():
            values.sort(key=lambda value: (_TURNS.get(self._nodes[value].op, 0), value))

    def _close(self, end: int, region: int) -> None:
        opener, *going = self._nodes[end].args
        self.place[opener] = opener
        self._use(self._nodes[opener].args, region)
        self._use(going, opener)
        for result in self._links.results[end]:
            self.place |= {result: region} if region != TOP else {}
            self._use(self._nodes[result].args[1:2], opener)
            self._use(self._nodes[result].args[2:], region)

    def _use(self, values: Iterable[int], region: int) -> None:
        for value in values:
            if self._nodes[value].op == "result":
                value = self._nodes[value].args[0]
            self._uses[value] = self._common(self._uses.get(value, region), region)

    def _common(self, first: int, second: int) -> int:
        while first != second:
            first, second = min(first, second), self.parent(max(first, second))
        return first

    def _region_for(self, value: int) -> int:
        """As deep as all its uses are, but in no loop that it does not depend on, and in no branch
        that opened after it. What has no use is an effect, and stays where it was made.
        """
        node = self._nodes[value]
        loop = node.loops[-1] if node.loops else TOP
        if node.op in AT_THE_EDGES:
            return loop
        region = self._uses[value] if value in self._uses else self._made_in(value)
        found = region
        while region != loop and region != TOP:
            if region > value or self._nodes[region].op == "loop":
                found = self.parent(region)
            region = self.parent(region)
        return found if region == loop else loop

    def _made_in(self, value: int) -> int:
        if self._nodes[value].op not in SCATTERS:
            return TOP
        ends = self._links.end
        return max((opener for opener in ends if opener < value < ends[opener]), default=TOP)

    def members(self, end: int) -> Iterator[int]:
        """All that is computed in a region and in those within it, its own results last."""
        opener = self._nodes[end].args[0]
        yield opener
        for value in self.inside[opener]:
            yield from self.members(value) if self._nodes[value].op == "end" else [value]
        yield end
        yield from self._links.results[end]

    @cached_property
    def arguments(self) -> list[tuple[int, ...]]:
        """By value, the arguments that a kernel holds in variables: no numbers, tables or fits.
        A region counts as one value, its `end`, which takes all that it needs from outside.
        """
        nodes = self._nodes
        held = [node.varies and node.op != "fit" for node in nodes]
        found = [tuple([each for each in node.args if held[each]]) for node in nodes]
        for end in self._links.results.keys() - self.place.keys():
            members = list(self.members(end))
            taken = dict.fromkeys(each for member in members for each in found[member])
            found[end] = tuple(sorted(taken.keys() - members))
            for result in self._links.results[end]:
                found[result] = (end,)
        return found

    @cached_property
    def fits_used(self) -> dict[int, list[int]]:
        """The fits that a value evaluates. Here too a region counts as its `end`."""
        found: dict[int, list[int]] = {}
        for value, (op, args, *_) in enumerate(self._nodes if self.graph.fits else ()):
            if op in FITTED and self._nodes[args[0]].op == "fit":
                found.setdefault(self.outermost(value), []).append(args[0])
        return found

    def needed(self, roots: Iterable[int], through_fits: bool = True) -> list[int]:
        """The values of kernels, outside all regions, that `roots` need, in order."""
        nodes, arguments, needed = self._nodes, self.arguments, bytearray(len(self._nodes))
        for root in roots:
            needed[self.outermost(root)] = True
        found, value, fits_used = [], len(needed), self.fits_used
        while (value := needed.rfind(True, 0, value)) >= 0:
            found.append(value)
            if through_fits or nodes[value].op != "fit":
                for argument in (*arguments[value], *fits_used.get(value, ())):
                    needed[argument] = True
        return [value for value in reversed(found) if nodes[value].varies]


@lru_cache(maxsize=16)
def regions_of(graph: Graph) -> Regions:
    return Regions(graph)


def in_kernels(graph: Graph, values: Iterable[int]) -> Graph:
    """`graph`, where kernels compute these values of the host too, and count their own rounds."""
    moved = [value for value in (*values, *graph.loops) if not graph.nodes[value].varies]
    if not moved:
        return graph
    nodes = list(graph.nodes)
    for value in moved:
        nodes[value] = nodes[value]._replace(varies=ALIKE)
    return replace(graph, nodes=tuple(nodes))
