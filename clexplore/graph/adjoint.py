"""Reverse-mode differentiation, as a step from a graph to a larger graph.

The adjoints of a kernel's values become ordinary nodes. They end at the known values that kernels
read, where they are summed over the paths. `Host.pull_back` takes those sums through the host's
arithmetic to the parameters.

The adjoint of a branch is a branch, and that of a loop runs backwards. Both compute their values
again, a loop from tapes of what it carried.
"""

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache

from clexplore.graph.activity import active
from clexplore.graph.builder import Builder
from clexplore.graph.collector import paused_collector
from clexplore.graph.copying import Copier, over_entries, stored
from clexplore.graph.kinds import KINDS, smooth_arguments
from clexplore.graph.memories import size_of
from clexplore.graph.ops import ARRAY, REAL, TABLE
from clexplore.graph.regions import TOP
from clexplore.graph.ssa import BY_PATH, HOST, Graph
from clexplore.graph.terms import Term, times


@lru_cache(maxsize=16)
@paused_collector()
def differentiated(
    graph: Graph, outputs: tuple[int, ...], parameters: frozenset[int], numbers: int
) -> Graph:
    """`graph` and the adjoint of a weighted sum of `outputs`.

    The weights follow the `numbers` that the graph has already. So one plan gives the Greeks of
    each output in turn, and neither its length nor its memory grows with their count.
    """
    sweep = ReverseSweep(graph, active(graph, parameters), graph.loops)
    builder, copy_of = sweep.builder, sweep.copier.of
    for position, output in enumerate(outputs):
        sweep.seed(output, numbers + position)
    sweep.through(sweep.copier.regions.needed(outputs))
    sums = [(builder.per_path(term.node), copy_of(at)) for at, term in sweep.adjoints.items()]
    return sweep.finished([*sums, *sweep.scatters])


class ReverseSweep:
    """Copies a graph and then walks it backwards. The records' rules see an `AdjointSweep`."""

    def __init__(self, graph: Graph, live: set[int], loops: Iterable[int]) -> None:
        """`loops` are those that it may have to go back through."""
        self.graph, self.live, self.builder = graph, live, Builder.beside(graph)
        self.adjoints: dict[int, Term] = {}
        self.scatters: list[tuple[int, int]] = []
        self._loop = TOP
        sized = {loop for loop in loops if graph.rounds[loop][0] < math.inf}
        self.copier = Copier(graph, self.builder, sized)
        if graph.loops:
            self.copier.copy(range(len(graph.nodes)))
        else:
            self.builder.adopt(graph)
        # The periods of a trade share its notional, and their adjoints must still fold.
        nodes = self.builder.nodes
        self.builder.recurring = {
            value for value, node in enumerate(nodes) if node.op == "constant"
        }
        self._outputs = {name: self.copier.of(value) for name, value in graph.outputs}
        self._failure = None if graph.failure is None else self.copier.of(graph.failure)
        self._moments, self._first = list(map(self.copier.of, graph.moments)), len(nodes)

    def finished(self, sums: Sequence[tuple[int, int]]) -> Graph:
        """The copy, with all that has been added to it for these sums."""
        return self.builder.graph(self._outputs, sums, self._failure, self._first, self._moments)

    def arguments(self, value: int) -> tuple[int, ...]:
        return self.graph.nodes[value].args

    def term(self, value: int) -> Term:
        return Term(self.builder, self.copier.of(value))

    def _locate(self, value: int) -> None:
        line = self.graph.line_of(value)
        self.builder.line = self.builder.line_number(line._replace(text=f"adjoint of {line.text}"))

    def seed(self, output: int, number: int) -> None:
        self._locate(output)
        weight = self.builder.add("constant", (), number, HOST)
        self.add(output, Term(self.builder, self.builder.per_path(weight)))

    def through(self, values: list[int]) -> None:
        for value in reversed(values):
            op, args, *_ = self.graph.nodes[value]
            if op == "end":
                self._through_region(value, args[0])
            elif value in self.adjoints and not KINDS[op].role:
                self._locate(value)
                self._step(value, self.adjoints.pop(value))

    def add(self, value: int, term: Term, sign: int = 1) -> None:
        if value not in self.live:
            return
        node, earlier = self.graph.nodes[value], self.adjoints.get(value)
        if self._is_by_round(value):
            self._through_host(value, term if sign > 0 else -term)
        elif earlier is None:
            self.adjoints[value] = term if sign > 0 else -term
        elif node.gives == ARRAY:
            self.adjoints[value] = self._array_sum(size_of(self.graph, value), earlier, term)
        else:
            self.adjoints[value] = earlier + term if sign > 0 else earlier - term

    def so_far(self, value: int) -> Term:
        if value in self.adjoints:
            return self.adjoints[value]
        if self.graph.nodes[value].gives == ARRAY:
            return Term(self.builder, self.builder.array(size_of(self.graph, value)))
        return Term(self.builder, self.builder.whole(0))

    def _step(self, value: int, adjoint: Term) -> None:
        if rule := KINDS[self.graph.nodes[value].op].adjoint:
            rule(self, value, adjoint)
            return
        for argument, partial in self._partials(value):
            if isinstance(partial, int):
                self.add(argument, adjoint, partial)
            else:
                self.add(argument, times(adjoint, partial))

    def _partials(self, value: int) -> Iterable[tuple[int, Term | int]]:
        op, args, *_ = self.graph.nodes[value]
        if not (rule := KINDS[op].partials):
            return []
        result = self.term(value)
        pairs = zip(args, rule(result.apply, result, *map(self.term, args)), strict=True)
        return [(each, partial) for each, partial in pairs if each in self.live and partial]

    def adjoint_fit(self, fit: int, adjoint: Term, regressors: Sequence[int]) -> Term:
        node, copy_of = self.graph.nodes[fit], self.copier.of
        where, given = copy_of(node.args[1]), list(map(copy_of, regressors))
        regression = node.attribute._replace(is_adjoint=True)
        return Term(self.builder, self.builder.expect(adjoint.node, where, given, regression))

    def scatter(self, take: int, adjoint: Term) -> None:
        builder, args = self.builder, tuple(map(self.copier.of, self.graph.nodes[take].args))
        node = builder.append(
            "scatter", (*args, adjoint.node), None, BY_PATH, REAL, builder.open_loops
        )
        self.scatters.append((node, args[0]))

    def _through_host(self, value: int, adjoint: Term) -> None:
        """Pass on the adjoint of a value by round.

        A sum over paths for each round would not fit in memory. So the host multiplies up the
        derivatives, as far as a table or a value from outside the loop, and the kernel adds there.
        """
        slopes = {value: Term(self.builder, self.builder.whole(1))}
        one = slopes[value].node
        while slopes:
            slope = slopes.pop(at := max(slopes))
            if not self._is_multiplied_up(at):
                passed = adjoint if slope.node == one else times(adjoint, slope)
                if self._is_by_round(at):
                    self.scatter(at, passed)
                else:
                    self.add(at, passed)
                continue
            for argument, partial in self._partials(at):
                more = (
                    (slope if partial > 0 else -slope)
                    if isinstance(partial, int)
                    else times(slope, partial)
                )
                slopes[argument] = slopes[argument] + more if argument in slopes else more

    def _array_sum(self, size: int, first: Term, second: Term) -> Term:
        builder = self.builder

        def step(total: int, at: int) -> int:
            entries = (builder.apply("load", each, at) for each in (total, second.node))
            return stored(builder, total, at, builder.apply("add", *entries))

        return Term(builder, over_entries(builder, size, first.node, step))

    def _through_region(self, end: int, opener: int) -> None:
        results = self.graph.links.results[end]
        seeds = {each: self.adjoints.pop(each) for each in results if each in self.adjoints}
        if seeds:
            self._locate(opener)
            values = self.copier.within(opener)
            outer = {value: self.copier.of(value) for value in (opener, *values)}
            is_loop = self.graph.nodes[opener].op == "loop"
            (self._through_loop if is_loop else self._through_branch)(opener, values, seeds)
            self.copier.new |= outer

    def _taken_by(self, values: list[int], *others: int) -> list[int]:
        """The live values from outside that these values take, apart from tables."""
        nodes = [self.graph.nodes[value] for value in values]
        taken = {each for node in nodes for each in smooth_arguments(node.op, node.args)}
        outside = (taken | set(others)).intersection(self.live).difference(values)
        return sorted(each for each in outside if self.graph.nodes[each].gives != TABLE)

    def _through_branch(self, when: int, values: list[int], seeds: dict[int, Term]) -> None:
        builder, nodes = self.builder, self.graph.nodes
        mask, condition = map(self.term, nodes[when].args)
        arrays = {nodes[each].args[2]: each for each in seeds if nodes[each].gives == ARRAY}
        without_seed = {each: self.adjoints[each] for each in arrays if each in self.adjoints}
        for result, seed in seeds.items():
            passed = seed if nodes[result].gives == ARRAY else seed.apply("where", mask, 0, seed)
            self.add(nodes[result].args[2], passed)
        taken = self._taken_by(values, *arrays, *(nodes[result].args[1] for result in seeds))
        targets = self._beyond_host(taken)
        before = {target: self.so_far(target) for target in targets}
        opener = builder.when(mask.node, condition.node)
        self.adjoints = {each: term for each, term in self.adjoints.items() if each not in arrays}
        self.adjoints |= without_seed
        self.copier.copy(values)
        self._locate(when)
        for result, seed in seeds.items():
            self.add(
                nodes[result].args[1], seed if nodes[result].gives == ARRAY else times(seed, mask)
            )
        self.through(self.copier.regions.inside[when])
        after = {target: self.so_far(target) for target in targets}
        self._locate(when)
        end = builder.end(opener)
        for target in (each for each in targets if after[each].node != before[each].node):
            result = builder.result(end, after[target].node, before[target].node)
            self.adjoints[target] = Term(builder, result)

    def _beyond_host(self, values: list[int]) -> list[int]:
        """Where the adjoints of these end up: see `_through_host`."""
        nodes, found, waiting = self.graph.nodes, set[int](), list(values)
        while waiting:
            node = nodes[value := waiting.pop()]
            if value in self.live and value not in found:
                found.add(value)
                waiting += node.args if self._is_multiplied_up(value) else ()
        return sorted(value for value in found if not self._is_by_round(value))

    def _is_multiplied_up(self, value: int) -> bool:
        """Whether `_through_host` goes on past a value. It stops at the read of a table."""
        return self._is_by_round(value) and bool(KINDS[self.graph.nodes[value].op].partials)

    def _is_by_round(self, value: int) -> bool:
        node = self.graph.nodes[value]
        return not node.varies and node.loops[-1:] == (self._loop,)

    def _through_loop(self, loop: int, values: list[int], seeds: dict[int, Term]) -> None:
        builder, nodes, copier = self.builder, self.graph.nodes, self.copier
        inside = copier.regions.inside[loop]
        carries = [each for each in inside if nodes[each].op == "carry" and each in self.live]
        outer, outer_loop = self.adjoints, self._loop
        targets = self._taken_by([each for each in values if each not in carries])
        targets = [each for each in targets if each not in carries]
        self.adjoints = {nodes[result].args[1]: seed for result, seed in seeds.items()}
        self.adjoints |= {each: outer.pop(each) for each in targets if each in outer}
        initial = {each: self.so_far(each).node for each in (*carries, *targets)}
        count = copier.of(nodes[loop].args[0])
        last = builder.offset(count, builder.integer(1), builder.integer(-1))
        backwards = copier.loops[loop] = builder.loop(count)
        held = {each: builder.carry(backwards, node) for each, node in initial.items()}
        round = copier.new[loop] = builder.offset(last, backwards, builder.integer(-1))
        taped = {each: copier.read(each, round) for each in copier.taped(loop)}
        passing_on = {each for each in inside if nodes[each].op == "next"}
        copier.copy((each for each in values if each not in passing_on), taped)
        self.adjoints = {each: Term(builder, held[each]) for each in targets}
        self._loop = loop
        self._locate(loop)
        for carry in carries:
            self.add(nodes[self.graph.links.next[carry]].args[1], Term(builder, held[carry]))
        self.through(inside)
        self._locate(loop)
        for value, carry in held.items():
            builder.pass_on(carry, self.so_far(value).node)
        end = builder.end(backwards)
        self.adjoints, self._loop = outer, outer_loop
        for value, carry in held.items():
            target = nodes[value].args[1] if value in carries else value
            self.add(target, Term(builder, builder.result(end, carry)))
