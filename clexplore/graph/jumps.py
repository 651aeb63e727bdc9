"""Finds the jumps that each parameter moves, and which of them a ramp can stand in for.

A ramp over a narrow band gives a jump's term to second order in its width, as long as each output
is linear in each ramp. So a ramp is kept only while that can be shown. Any other jump is *hard*.

Sets of inputs and of boundaries are the bits of ints, since every value has several.
"""

from collections.abc import Callable, Hashable, Iterable
from functools import lru_cache
from typing import NamedTuple

from clexplore.graph.activity import numbers_of
from clexplore.graph.boundaries import EQUALITIES, Boundaries, Choice
from clexplore.graph.kinds import KINDS
from clexplore.graph.ops import ARRAY, FLAG, INTEGER, OPS, REAL
from clexplore.graph.ssa import BY_PATH, Graph

_LOGIC = frozenset(("logical_and", "logical_or", "logical_xor", "logical_not"))
_NAN_TESTS = frozenset(("isnan", "isfinite"))
_SUMS = frozenset(
    ("add", "subtract", "negative", "broadcast", "as_float", "as_int", "indicator", "next", "load")
)
"""These are linear in all their arguments at once."""
_STILL = frozenset(("held", "ranked", "piece"))
"""These pass on no movement of a parameter."""
_FRAMES = frozenset(("loop", "when", "end", "stream"))


class Reach(NamedTuple):
    """What gets to a value."""

    moves: int = 0
    """The inputs that move it, smoothly or not."""
    jumps: int = 0
    """Those that move a jump before it."""
    hard: int = 0
    """Those that move a hard jump."""
    soft: int = 0
    """Those that move the ramps that it is made of. A fit ends them: one path cannot move it."""
    rising: int = 0
    falling: int = 0
    """Those ramps, as they enter it. Each has two bits: for this round, and for earlier ones."""
    choice: int | None = None
    """The flag by which it is one of two values that have no ramps. Any function keeps that so."""

    @property
    def ramps(self) -> int:
        return self.rising | self.falling

    def hardened(self) -> "Reach":
        return Reach(self.moves, self.jumps, self.hard | self.soft)

    def with_hard_jump(self) -> "Reach":
        return Reach(self.moves, self.jumps | self.moves, self.hard | self.moves)


_NOTHING = Reach()


def _joined(reaches: Iterable[Reach]) -> Reach:
    moves = jumps = hard = soft = rising = falling = 0
    for each in reaches:
        moves, jumps, hard = moves | each.moves, jumps | each.jumps, hard | each.hard
        soft, rising, falling = soft | each.soft, rising | each.rising, falling | each.falling
    return Reach(moves, jumps, hard, soft, rising, falling)


class Findings(NamedTuple):
    """What the numbers of a run, and a pilot of it, add to the graph."""

    zeros: frozenset[int]
    """The values that are the number 0."""
    hard: frozenset[int] = frozenset()
    """Comparisons that many paths sit on, those that NaN decides on some, and divisions by what
    changes its sign."""


class Jumps:
    """The `Reach` of each value, from the inputs that `is_source` picks."""

    def __init__(self, graph: Graph, is_source: Callable[[int], bool], findings: Findings) -> None:
        self.graph, self._nodes, self._hard = graph, graph.nodes, findings.hard
        self.boundaries = Boundaries(graph, findings.zeros)
        self.reach = [_NOTHING] * len(graph.nodes)
        self.nan_tests: set[int] = set()
        """Those that are jumps if paths differ in them, which only a pilot can tell."""
        self._ramps: dict[Hashable, int] = {}
        self._in_loop = dict.fromkeys(graph.loops, 0)
        self._inputs: list[int] = []
        by_path = (node for node in graph.nodes if node.varies == BY_PATH)
        if self._hard or any(_may_jump(node.op, node.gives) for node in by_path):
            self._inputs = list(filter(is_source, range(len(graph.nodes))))
            for bit, value in enumerate(self._inputs):
                self.reach[value] = Reach(1 << bit)
            while self._swept():
                pass

    def parameters(self, bits: int) -> set[int]:
        """The positions of the parameters among these inputs."""
        inputs = (value for bit, value in enumerate(self._inputs) if bits >> bit & 1)
        return {at for value in inputs for at in numbers_of(self.graph, value)} if bits else set()

    def _swept(self) -> bool:
        """One pass over the graph. Returns whether a loop needs another."""
        for value, node in enumerate(self._nodes):
            if node.args and node.op not in _FRAMES:
                self.reach[value] = self._of(value)
        return any(self.reach[carry] != self._carried(carry) for carry in self.graph.links.next)

    def _of(self, value: int) -> Reach:
        op, args, _, _, varies, gives, _ = self._nodes[value]
        if op == "carry":
            return self._carried(value)
        if choice := self.boundaries.choice(value):
            return self._chosen(value, choice)
        given = [self.reach[each] for each in args[op == "next" :]]
        if given.count(_NOTHING) == len(given):
            return _NOTHING
        found = _joined(given)
        if op in _STILL or (varies != BY_PATH and (KINDS[op].jumps or gives in (FLAG, INTEGER))):
            # A quantile's Greek is a mean of slopes, which knows of no jump.
            hard = found.hard | found.soft | found.jumps * (op == "ranked")
            return Reach(0, found.jumps, hard)
        if op in _LOGIC:
            return _logic(op, given, found)
        if gives == FLAG and op != "result" and op != "next":
            return self._compared(value, found)
        if KINDS[op].jumps or value in self._hard:
            is_random = not self.boundaries.random.isdisjoint(args)
            return found.with_hard_jump() if is_random else found.hardened()
        return self._computed(value, given, found) if found.ramps else found

    def _carried(self, carry: int) -> Reach:
        loop, initial = self._nodes[carry].args
        last, now = self.reach[self.graph.links.next[carry]], self._in_loop[loop]
        rising, falling = (bits & ~now | (bits & now) << 1 for bits in last[4:6])
        earlier = last._replace(rising=rising, falling=falling)
        return _joined([self.reach[carry], self.reach[initial], earlier])

    def _compared(self, value: int, found: Reach) -> Reach:
        (op, args, *_), boundaries = self._nodes[value], self.boundaries
        if not found.moves or boundaries.random.isdisjoint(args):
            return found.hardened()
        if (boundary := boundaries.boundary(value)) and not found.ramps and value not in self._hard:
            bit = self._ramps.setdefault(frozenset(boundary), 1 << 2 * len(self._ramps))
            for loop in self._nodes[value].loops:
                self._in_loop[loop] |= bit
            sides = (bit, 0) if boundary.above < boundary.below else (0, bit)
            return Reach(found.moves, found.jumps | found.moves, found.hard, found.moves, *sides)
        if op in _NAN_TESTS and value not in self._hard:
            self.nan_tests.update([value] * (args[0] in boundaries.partial))
            return found.hardened()
        is_never = op in EQUALITIES and boundaries.kinked.isdisjoint(args)
        return found.hardened() if is_never else found.with_hard_jump()

    def _chosen(self, value: int, choice: Choice) -> Reach:
        condition, first, second = (self.reach[each] for each in choice)
        if self._nodes[value].gives == ARRAY:
            return first
        if (side := self.boundaries.only_side(choice)) is not None:
            return self.reach[side]
        if condition.jumps and self.boundaries.is_continuous(choice):
            compared = self.boundaries.compared(choice.condition)
            found = _joined([first, second])
            return found.hardened() if any(self.reach[each].ramps for each in compared) else found
        if self._nodes[value].gives == FLAG:
            condition = condition._replace(rising=condition.ramps, falling=condition.ramps)
        found = _joined([condition, first, second])
        sides = [each for each in (first, second) if each.ramps]
        is_one_choice = all(each.choice == choice.condition for each in sides)
        if self._nodes[value].gives == REAL and condition.ramps and is_one_choice:
            return found._replace(choice=choice.condition)
        return found.hardened() if condition.ramps & (first.ramps | second.ramps) else found

    def _computed(self, value: int, given: list[Reach], found: Reach) -> Reach:
        """Of an operation on values with ramps."""
        op, args, *_ = self._nodes[value]
        if op == "fit":
            return Reach(found.moves, found.jumps, found.hard | _joined(given[2:]).soft)
        if op == "indicator":
            return found._replace(choice=args[0])
        choices = {each.choice for each in given if each.ramps}
        if op in OPS and OPS[op].partials and len(choices) == 1 and None not in choices:
            return found._replace(choice=choices.pop())
        return found if _is_linear(op, [each.ramps for each in given]) else found.hardened()


def _may_jump(op: str, gives: str) -> bool:
    return gives == FLAG or KINDS[op].jumps


def _logic(op: str, given: list[Reach], found: Reach) -> Reach:
    """A flag that meets its own opposite would have a dip where it has no jump."""
    if op == "logical_not":
        return found._replace(rising=found.falling, falling=found.rising)
    first, second = given
    if op == "logical_xor":
        both = found._replace(rising=found.ramps, falling=found.ramps)
        return found.hardened() if first.ramps & second.ramps else both
    is_opposed = first.rising & second.falling or first.falling & second.rising
    return found.hardened() if is_opposed else found


def _is_linear(op: str, ramps: list[int]) -> bool:
    """Whether the result is linear in each ramp, given those of its arguments."""
    if op == "multiply":
        return not ramps[0] & ramps[1]
    if op in ("divide", "gather"):
        return not ramps[1]
    if op in ("store", "put"):
        return not ramps[1] | ramps[3]
    return op in _SUMS or op == "result"


@lru_cache(maxsize=16)
def jumps_of(graph: Graph, parameters: frozenset[int], findings: Findings) -> Jumps:
    return Jumps(graph, lambda value: not parameters.isdisjoint(numbers_of(graph, value)), findings)


@lru_cache(maxsize=16)
def jumps_of_constants(graph: Graph, findings: Findings) -> Jumps:
    """A parameter that has passed through Python may be behind any number of the graph."""
    nodes = graph.nodes
    return Jumps(graph, lambda value: not nodes[value].varies and not nodes[value].args, findings)
