"""Forward-mode differentiation, as a step from a graph to a larger graph.

A *direction* is the derivative by one parameter, and a *tangent* is a value's derivative in a
direction. Those of known values come from `Host.push_forward`, as more numbers of the run. All
others are ordinary nodes, and those of the outputs are summed over the paths.

They all follow the model's own nodes, so a loop or a branch is computed again beside its tangents.
`influence.py` has what they do about fits.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clexplore.graph.activity import active
from clexplore.graph.collector import paused_collector
from clexplore.graph.copying import Copier
from clexplore.graph.host import host_of
from clexplore.graph.influence import InfluenceSweep, smooth_ancestors
from clexplore.graph.kinds import KINDS, Stretch
from clexplore.graph.memories import size_of
from clexplore.graph.ops import ARRAY, TABLE
from clexplore.graph.ssa import HOST, Graph
from clexplore.graph.terms import Term, times


class Tangents(NamedTuple):
    """A graph with tangents, and how to give it its numbers and read its sums."""

    graph: Graph
    seeds: NDArray[np.intp]
    """Two rows, with an entry for each number that the graph takes after the model's own: the
    place of a known value in the array of the model's `Host`, and the direction of its tangent."""
    rows: NDArray[np.intp]
    """By output and direction: the row of the sums, or -1 where the tangent is always 0."""


@lru_cache(maxsize=16)
@paused_collector()
def with_tangents(
    graph: Graph, outputs: tuple[int, ...], directions: tuple[frozenset[int], ...], numbers: int
) -> Tangents:
    """`graph`, which has so many `numbers`, and the tangents of `outputs`.

    A direction may stand for any of its parameters, so one plan serves several groups of them.
    """
    moved = {each: active(graph, each) for each in set(directions)}
    live = smooth_ancestors(graph, outputs, set[int]().union(*moved.values()))
    influence = InfluenceSweep(graph, live)
    weights = {output: influence.weights(output) for output in sorted(set(outputs))}
    sweep = _ForwardSweep(influence.copier, [moved[each] & live for each in directions], numbers)
    totals = sweep.totals(weights)
    cells = [(at, each) for at, output in enumerate(outputs) for each in totals[output]]
    summed = [totals[outputs[at]][direction] for at, direction in cells]
    whole = influence.finished([(node, node) for node in summed])
    rows = np.full((len(outputs), len(directions)), -1, np.intp)
    for cell, (node, _) in zip(cells, whole.sums, strict=True):
        rows[cell] = whole.sum_rows[node]
    return Tangents(whole, np.concatenate(sweep.seeds, axis=1), rows)


def _product(tangent: Term, partial: Term | int) -> Term:
    """0 where either is 0, whatever the other. An adjoint would stop there too."""
    if isinstance(partial, int):
        return tangent if partial == 1 else -tangent if partial == -1 else tangent * partial
    if tangent.builder.is_flag(partial.node):
        return times(tangent, partial)
    return tangent.apply("where", partial, times(tangent, partial), 0)


def _sum(terms: Iterable[tuple[Term, Term | int]]) -> Term | None:
    """Of tangents times their partials."""
    total = None
    for tangent, partial in terms:
        if total is None:
            total = _product(tangent, partial)
        else:
            total = total - tangent if partial == -1 else total + _product(tangent, partial)
    return total


class _ForwardSweep:
    """Walks a graph that has been copied. The records' rules see a `TangentSweep`."""

    def __init__(self, copied: Copier, live: Sequence[set[int]], numbers: int) -> None:
        """`live` has the values that need a tangent in each direction."""
        self.graph, self.builder, self._live = copied.graph, copied.builder, live
        self._copier = Copier(self.graph, self.builder, set())
        self._copier.new, self._numbers = copied.new, numbers
        self._tangents: list[dict[int, Term]] = [{} for _ in live]
        self._lines: dict[tuple[int, int], int] = {}
        self.seeds: list[NDArray[np.intp]] = [np.empty((2, 0), np.intp)]

    def arguments(self, value: int) -> tuple[int, ...]:
        return self.graph.nodes[value].args

    def term(self, value: int) -> Term:
        return Term(self.builder, self._copier.of(value))

    def tangent(self, value: int, direction: int) -> Term:
        if (found := self._found(value, direction)) is not None:
            return found
        builder = self.builder
        if self.graph.nodes[value].gives != ARRAY:
            return Term(builder, builder.whole(0))
        open_loops, builder.open_loops = builder.open_loops, self._copier.loops_around(value)
        zeros = Term(builder, builder.array(size_of(self.graph, value)))
        self._tangents[direction][value], builder.open_loops = zeros, open_loops
        return zeros

    def _found(self, value: int, direction: int) -> Term | None:
        tangents, node = self._tangents[direction], self.graph.nodes[value]
        is_known = not node.varies and not node.loops
        if is_known and value not in tangents and value in self._live[direction]:
            tangents[value] = Term(self.builder, self._seed(value, direction))
        return tangents.get(value)

    def _seed(self, known: int, direction: int) -> int:
        start, places = self._numbers, np.atleast_1d(host_of(self.graph).index(known))
        self.seeds.append(np.array([places, np.full_like(places, direction)]))
        self._numbers += len(places)
        if self.graph.nodes[known].gives == TABLE:
            return self.builder.add("block", (), Stretch(start, len(places)), HOST, TABLE)
        return self.builder.add("constant", (), start, HOST)

    def _locate(self, value: int, direction: int) -> None:
        """Each direction has sites of its own. Else the directions would fold into a loop, which
        passes its values through memory.
        """
        if (key := (self.graph.nodes[value].line, direction)) not in self._lines:
            line = self.graph.line_of(value)
            site = line.site * len(self._live) + direction
            own = line._replace(text=f"tangent of {line.text}", site=site)
            self._lines[key] = self.builder.line_number(own)
        self.builder.line = self._lines[key]

    def totals(self, weights: dict[int, dict[int, Term]]) -> dict[int, dict[int, int]]:
        """By output and direction, the node to sum. `weights` has the outputs, with their own."""
        nodes, regions, live = self.graph.nodes, self._copier.regions, set[int]().union(*self._live)
        ends = {
            regions.outermost(nodes[each].args[0]) for each in live if nodes[each].op == "result"
        }
        plain = {each for each in live if nodes[each].varies and each not in regions.place}
        totals = {}
        for value in sorted({*ends, *plain, *weights}):
            if value in ends:
                self._through_region(value)
            elif value in plain and nodes[value].op != "result":
                self._step(value)
            # Right here, so that the tangents that it takes need not wait in memory.
            if value in weights:
                totals[value] = self._total(value, weights[value])
        return totals

    def _total(self, output: int, weights: dict[int, Term]) -> dict[int, int]:
        found = {}
        for direction in range(len(self._live)):
            self._locate(output, direction)
            total = self._combined([(output, 1), *weights.items()], direction)
            if total is not None:
                found[direction] = self.builder.per_path(total.node)
        return found

    def _combined(self, partials: list[tuple[int, Term | int]], direction: int) -> Term | None:
        pairs = ((self._found(each, direction), partial) for each, partial in partials if partial)
        return _sum((tangent, partial) for tangent, partial in pairs if tangent is not None)

    def _directions(self, value: int) -> list[int]:
        """A carried tangent needs its next value, even if that is 0."""
        op, args, *_ = self.graph.nodes[value]
        deciding = args[0] if op == "next" else value
        return [direction for direction, live in enumerate(self._live) if deciding in live]

    def _step(self, value: int) -> None:
        kind, partials = KINDS[self.graph.nodes[value].op], None
        for direction in self._directions(value):
            self._locate(value, direction)
            found = None
            if kind.tangent:
                found = kind.tangent(self, value, direction)
            elif kind.role:
                found = self._at_edge(value, direction)
            elif kind.partials:
                if partials is None:
                    result, args = self.term(value), self.arguments(value)
                    slopes = kind.partials(result.apply, result, *map(self.term, args))
                    partials = list(zip(args, slopes, strict=True))
                found = self._combined(partials, direction)
            if found is not None:
                self._tangents[direction][value] = found

    def _through_region(self, end: int) -> None:
        """Only tangents leave the second copy. What follows reads the results of the first."""
        builder, copier, (opener, *_) = self.builder, self._copier, self.arguments(end)
        for value in (opener, *copier.within(opener), end):
            self._before_end(self.graph.links.results.get(value, ()))
            copier.copy([value])
            builder.open_loops = copier.loops_around(value)
            self._step(value)
            builder.open_loops = ()
        for result in self.graph.links.results[end]:
            self._step(result)

    def _before_end(self, results: Iterable[int]) -> None:
        """Make the arrays of zeros that these will take, as all that a region takes precedes it."""
        for result in results:
            for direction in self._directions(result):
                for argument in self.arguments(result)[1:]:
                    self.tangent(argument, direction)

    def _at_edge(self, value: int, direction: int) -> Term | None:
        """A variable of a region has another beside it, for its tangent."""
        builder, (op, (owner, *given), *_) = self.builder, self.graph.nodes[value]
        tangents = [self.tangent(each, direction).node for each in given]
        if op == "next":
            builder.pass_on(self.tangent(owner, direction).node, *tangents)
            return None
        if op == "carry":
            return Term(builder, builder.carry(self._copier.of(owner), *tangents))
        return Term(builder, builder.result(self._copier.of(owner), *tangents))
