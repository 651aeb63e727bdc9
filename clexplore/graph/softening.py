"""Gives each value that jumps a soft twin, in which a ramp stands for each comparison.

Only derivatives are taken of the twins, and never a price. A soft flag is a share from 0 to 1.
`and` is the least of two, so a barrier on 252 dates has one ramp a path, at its closest date.
"""

from functools import lru_cache, reduce
from typing import NamedTuple

from clexplore.graph.boundaries import Choice
from clexplore.graph.builder import Builder
from clexplore.graph.collector import paused_collector
from clexplore.graph.jumps import Jumps
from clexplore.graph.kinds import Stretch
from clexplore.graph.ops import ARRAY, FLAG, INTEGER, OPS, REAL, TABLE
from clexplore.graph.ssa import HOST, Graph

_OF_SHARES = {"logical_and": "min", "logical_or": "max"}


class Ramp(NamedTuple):
    """What stands for one comparison."""

    comparison: int
    """In the graph that was softened."""
    gap: int
    """In the soft graph: how far the comparison is from failing."""
    slopes: Stretch
    """The numbers that multiply the gap: one for each round of the outermost loop around it.
    As many follow them, which are first added to the gap."""
    among: int | None
    """If a regression has a part in the gap, its filter."""


class Softened(NamedTuple):
    """A graph whose outputs are twins. Its numbers go on with the ramps' slopes and shifts."""

    graph: Graph
    ramps: tuple[Ramp, ...]
    numbers: int
    is_fitted: bool
    """Whether a fit or a mean has a part in any gap."""
    is_exercise: bool
    """Whether a regression makes every choice, and what is chosen is regressed again."""

    @property
    def values(self) -> tuple[int, ...]:
        return tuple(value for _, value in self.graph.outputs)


@lru_cache(maxsize=16)
@paused_collector()
def softened(jumps: Jumps, values: tuple[int, ...], numbers: int) -> Softened:
    twins = _Twins(jumps, numbers)
    for value in range(len(jumps.graph.nodes)):
        twins.copy(value)
    outputs = {str(at): twins.builder.per_path(twins.soft(each)) for at, each in enumerate(values)}
    whole = twins.builder.unpruned(outputs, None)
    kept = whole.ancestors(outputs.values())
    new: dict[int | None, int] = {value: position for position, value in enumerate(kept)}
    ramps = tuple(
        ramp._replace(gap=new[ramp.gap], among=new.get(ramp.among))
        for share, ramp in twins.ramps.items()
        if share in new
    )
    graph = whole.renumbered(kept)
    is_fitted = bool(graph.fits_behind(ramp.gap for ramp in ramps))
    is_exercise = twins.undecided.isdisjoint(new) and not twins.regressed.isdisjoint(new)
    return Softened(graph, ramps, twins.numbers, is_fitted, is_fitted and is_exercise)


class _Twins:
    """Copies a graph, with each twin next to its value, so that rounds still fold into loops."""

    def __init__(self, jumps: Jumps, numbers: int) -> None:
        self.graph, self.nodes, self.reach = jumps.graph, jumps.graph.nodes, jumps.reach
        self.boundaries, self.numbers = jumps.boundaries, numbers
        self.builder = Builder.beside(self.graph)
        self.hard: dict[int, int] = {}
        self.ramps: dict[int, Ramp] = {}
        """By the node of their share."""
        self.undecided: set[int] = set()
        """The blends by flags that no regression has a part in."""
        self.regressed: set[int] = set()
        """The fits of twins."""
        self._soft: dict[int, int] = {}
        self._sides: dict[int, tuple[int, int]] = {}
        """Of the values that have a `Reach.choice`."""
        self._filters: dict[int, int] = {}
        """For each value that depends on a regression, the filter of the latest."""
        self._names, self._flat = dict(self.graph.names), self._flattened()

    def _flattened(self) -> set[int]:
        """The branches whose values are needed on paths that do not take them, with their ends."""
        links, flat = self.graph.links, set[int]()
        for opener, end in links.end.items():
            deciding = [self.nodes[opener].args[0], *links.results[end]]
            if self.nodes[opener].op == "when" and any(self.reach[each].ramps for each in deciding):
                flat |= {opener, end}
        return flat

    def soft(self, value: int) -> int:
        """A flag's twin is its share."""
        if value in self._soft:
            return self._soft[value]
        hard = self.hard[value]
        return self.builder.convert(hard, REAL) if self.builder.is_flag(hard) else hard

    def copy(self, value: int) -> None:
        if value in self._flat:
            return
        node = self.nodes[value]
        self.builder.line, self.hard[value] = node.line, len(self.builder.nodes)
        self.hard[value] = self._hard(value)
        if value in self._names:
            self.builder.names.setdefault(self.hard[value], self._names[value])
        if node.op == "fit" and not node.attribute.is_mean:
            self._filters[value] = self.hard[node.args[1]]
        elif filters := [self._filters[each] for each in node.args if each in self._filters]:
            self._filters[value] = max(filters)
        if self.reach[value].ramps or (node.op == "next" and node.args[0] in self._soft):
            self._soft[value] = self._twin(value)

    def _like(self, value: int, args: tuple[int, ...], gives: str) -> int:
        op, _, attribute, _, varies, _, loops = self.nodes[value]
        loops = tuple(map(self.hard.__getitem__, loops))
        return self.builder.append(op, args, attribute, varies, gives, loops)

    def _hard(self, value: int) -> int:
        builder, (op, old, _, _, _, gives, _) = self.builder, self.nodes[value]
        if op == "result" and old[0] in self._flat:
            return self._either(value)
        # Paths in a band go on, as they must for the adjoint of a loop.
        is_counted = op == "end" and self.graph.rounds.get(old[0], (0,))[0] < float("inf")
        args = [self.hard[each] for each in (old[:1] if is_counted else old)]
        if op == "fit" and old[0] in self._soft:
            args[0] = self._soft[old[0]]
            self.regressed.add(len(builder.nodes))
        copy = self._like(value, tuple(args), gives)
        builder.open_loops += (copy,) * (op == "loop")
        if op == "fitted" and (where := self.nodes[old[0]].args[1]) in self._soft:
            weighed = copy, self._soft[where]
            return builder.append("reweighted", weighed, None, self.nodes[value].varies, REAL, ())
        return copy

    def _either(self, result: int) -> int:
        """What leaves a branch that all paths compute."""
        choice, gives, m = self.boundaries.choice(result), self.nodes[result].gives, self.builder
        assert choice
        side = choice.first if gives == ARRAY else self.boundaries.only_side(choice)
        condition, first, second = map(self.hard.__getitem__, choice)
        if side is not None:
            return self.hard[side]
        chosen = m.apply("where_integer" if gives == INTEGER else "where", condition, first, second)
        return m.convert(chosen, gives)

    def _twin(self, value: int) -> int:
        op, args, _, _, _, gives, _ = self.nodes[value]
        if choice := self.boundaries.choice(value):
            return self._chosen(value, choice)
        if op not in OPS:
            given = [self.soft(args[0]) if op == "next" else self.hard[args[0]], self.soft(args[1])]
            return self._like(value, tuple(given), REAL if gives == FLAG else gives)
        if gives == FLAG:
            return self._share(value)
        if (flag := self.reach[value].choice) is not None:
            return self._blend(value, flag, *(self._on_side(value, side) for side in (0, 1)))
        given = [self._soft.get(each, self.hard[each]) for each in args]
        return self.builder.apply(op, *given)

    def _on_side(self, value: int, side: int) -> int:
        op, args, *_ = self.nodes[value]
        if op == "indicator":
            return self.builder.whole(1 - side)
        return self.builder.apply(op, *(self._side(each, side) for each in args))

    def _side(self, value: int, side: int) -> int:
        return self._sides[value][side] if value in self._sides else self.hard[value]

    def _blend(self, value: int, flag: int, first: int, second: int) -> int:
        if self.reach[value].choice is not None:
            self._sides[value] = first, second
        blend = self.builder.apply("blend", self._soft[flag], first, second)
        self.undecided.update([blend] * (flag not in self._filters))
        return blend

    def _chosen(self, value: int, choice: Choice) -> int:
        (flag, first, second), gives, m = choice, self.nodes[value].gives, self.builder.apply
        side = first if gives == ARRAY else self.boundaries.only_side(choice)
        if side is not None:
            self._sides |= {value: self._sides[side]} if side in self._sides else {}
            return self.soft(side)
        if self.reach[value].choice is not None:
            return self._blend(value, flag, self._side(first, 0), self._side(second, 1))
        a, b = self.soft(first), self.soft(second)
        if flag not in self._soft or self.boundaries.is_continuous(choice):
            return m("where", self.hard[flag], a, b)
        if gives != FLAG:
            return self._nested_exercise(choice) or self._blend(value, flag, a, b)
        # With the last term, it has no dip where the two sides agree.
        pairs = (self._soft[flag], a), (self._opposite(self._soft[flag]), b), (a, b)
        return reduce(lambda x, y: m("max", x, y), [m("min", *pair) for pair in pairs])

    def _nested_exercise(self, outer: Choice) -> int | None:
        """`if in_the_money: if payoff > hold:` is one choice, as it would be with `and`."""
        inner = self.boundaries.choice(self.boundaries.computed(outer.first))
        if not inner or inner.condition not in self._filters or inner.condition not in self._soft:
            return None
        if outer.second not in (inner.first, inner.second):
            return None
        share, taken, m = self._soft[inner.condition], inner.first, self.builder.apply
        if taken == outer.second:
            share, taken = self._opposite(share), inner.second
        both = m("min", self._soft[outer.condition], share)
        return m("blend", both, self.soft(taken), self.soft(outer.second))

    def _opposite(self, share: int) -> int:
        return self.builder.apply("subtract", self.builder.whole(1), share)

    def _share(self, value: int) -> int:
        (op, args, *_), m = self.nodes[value], self.builder.apply
        if boundary := self.boundaries.boundary(value):
            return self._ramp(value, m("subtract", *map(self.hard.__getitem__, boundary)))
        shares = list(map(self.soft, args))
        if op == "logical_xor":
            return m("min", m("max", *shares), self._opposite(m("min", *shares)))
        return self._opposite(*shares) if op == "logical_not" else m(_OF_SHARES[op], *shares)

    def _ramp(self, comparison: int, gap: int) -> int:
        builder, loops = self.builder, self.nodes[comparison].loops
        rounds = self.graph.rounds[loops[0]][0] if loops else 1
        slopes = Stretch(self.numbers, int(rounds) if 1 < rounds < float("inf") else 1)
        slope, shift = (self._by_round(slopes.size, loops) for _ in range(2))
        share = builder.apply("ramp", builder.apply("add", gap, shift), slope)
        self.ramps[share] = Ramp(comparison, gap, slopes, self._filters.get(comparison))
        return share

    def _by_round(self, size: int, loops: tuple[int, ...]) -> int:
        """The next `size` numbers of the run."""
        builder, start, self.numbers = self.builder, self.numbers, self.numbers + size
        if size == 1:
            return builder.add("constant", (), start, HOST)
        table = builder.add("block", (), Stretch(start, size), HOST, TABLE)
        return builder.apply("take", table, self.hard[loops[0]])
