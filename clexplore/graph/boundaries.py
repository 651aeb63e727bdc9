"""Reads a comparison as a boundary: which side is which, and whether a choice jumps there."""

from functools import cached_property
from typing import NamedTuple

from clexplore.graph.activity import spread
from clexplore.graph.kinds import DATA, DRAWS
from clexplore.graph.ops import FLAG
from clexplore.graph.ssa import BY_PATH, Graph

ORDERINGS = frozenset(("less", "less_equal", "greater", "greater_equal"))
EQUALITIES = frozenset(("equal", "not_equal", "nonzero"))
LARGER, SMALLER = frozenset(("maximum", "fmax", "max")), frozenset(("minimum", "fmin", "min"))
KINKS = LARGER | SMALLER | {"absolute"}

_PARTIAL = frozenset(
    ("sqrt", "power", "log", "log1p", "log2", "log10", "arcsin", "arccos", "arccosh", "arctanh",
     "normal_ppf", "above_zero")
)  # fmt: skip
_MIRRORED = {"less": "greater", "less_equal": "greater_equal"}
_MIRRORED |= {second: first for first, second in _MIRRORED.items()}
_IS_BEYOND = {"greater": True, "not_equal": True, "less_equal": False, "equal": False}
"""For `max(x, y)` against `y`: whether the comparison holds where `x` is beyond `y`."""


class Boundary(NamedTuple):
    """A comparison holds where the first value is above the second."""

    above: int
    below: int


class Choice(NamedTuple):
    """A `where`, or what leaves a branch."""

    condition: int
    first: int
    second: int


class Boundaries:
    """The comparisons and choices of a graph. `zeros` are its values that are the number 0."""

    def __init__(self, graph: Graph, zeros: frozenset[int]) -> None:
        self._graph, self._nodes, self._zeros = graph, graph.nodes, zeros

    @cached_property
    def random(self) -> set[int]:
        """The smooth functions of draws and data. Only these can come close to a boundary."""
        sources = DRAWS | DATA
        return spread(
            self._graph, (at for at, node in enumerate(self._nodes) if node.op in sources)
        )

    @cached_property
    def kinked(self) -> set[int]:
        """The values that a kink or a choice may hold at one number on many paths."""
        sources = (
            value
            for value, node in enumerate(self._nodes)
            if node.varies == BY_PATH and (node.op in KINKS or self._is_switch(value))
        )
        return spread(self._graph, sources)

    @cached_property
    def partial(self) -> set[int]:
        """The values that may be NaN on some paths."""
        nodes = enumerate(self._nodes)
        sources = (at for at, node in nodes if node.op in _PARTIAL or self._is_switch(at))
        return spread(self._graph, (at for at in sources if self._nodes[at].varies == BY_PATH))

    def _is_switch(self, value: int) -> bool:
        return self._nodes[value].op == "indicator" or self.choice(value) is not None

    def boundary(self, comparison: int) -> Boundary | None:
        """`max(x, 0) > 0` and `max(x, y) == y` have the boundary of what is inside."""
        op, args, *_ = self._nodes[comparison]
        if op not in ORDERINGS and op not in ("equal", "not_equal"):
            return None
        left, right = args
        inside = self._inside(op, left, right) or self._inside(_MIRRORED.get(op, op), right, left)
        if inside or op not in ORDERINGS:
            return inside
        return Boundary(left, right) if op.startswith("greater") else Boundary(right, left)

    def _inside(self, op: str, kink: int, level: int) -> Boundary | None:
        kind, args, *_ = self._nodes[kink]
        if kind not in LARGER | SMALLER:
            return None
        is_beyond = _IS_BEYOND.get(op if kind in LARGER else _MIRRORED.get(op, op))
        for own, other in (args, args[::-1]):
            if is_beyond is not None and (other == level or {other, level} <= self._zeros):
                is_above = is_beyond == (kind in LARGER)
                return Boundary(own, other) if is_above else Boundary(other, own)
        return None

    def choice(self, value: int) -> Choice | None:
        op, args, *_ = self._nodes[value]
        if op == "where":
            return Choice(args[0], args[1], args[2])
        if op == "result" and len(args) == 3:
            return Choice(self._nodes[self._nodes[args[0]].args[0]].args[1], args[1], args[2])
        if op == "logical_or" and all(self._nodes[each].op == "logical_and" for each in args):
            (condition, first), (opposite, second) = (self._nodes[each].args for each in args)
            if self._nodes[opposite][:2] == ("logical_not", (condition,)):
                return Choice(condition, first, second)
        return None

    def only_side(self, choice: Choice) -> int | None:
        """The side that paths read, where the other stands for a variable with no value."""
        if self._is_unset(choice.second):
            return choice.first
        return choice.second if self._is_unset(choice.first) else None

    def _is_unset(self, value: int) -> bool:
        op, args, _, _, _, gives, _ = self._nodes[value]
        return op == "unset" or (op == "nonzero" and gives == FLAG and self._is_unset(args[0]))

    def is_continuous(self, choice: Choice) -> bool:
        """As np.where(s > k, s - k, 0) and np.where(a > b, a, b) are."""
        flag, first, second = self._plain(choice.condition), *map(self.computed, choice[1:])
        if self._nodes[flag].op not in ORDERINGS:
            return False
        for changed, kept in ((first, second), (second, first)):
            op, args, *_ = self._nodes[changed]
            if op in ("add", "subtract") and args[0] == kept and self._is_gap(args[1], flag):
                return True
        at_zero = all(each in self._zeros or self._is_gap(each, flag) for each in (first, second))
        return at_zero or {first, second} == set(self._nodes[flag].args)

    def compared(self, flag: int) -> tuple[int, ...]:
        """The two sides of a comparison, or of its opposite."""
        return self._nodes[self._plain(flag)].args

    def _plain(self, flag: int) -> int:
        return self._nodes[flag].args[0] if self._nodes[flag].op == "logical_not" else flag

    def computed(self, value: int) -> int:
        """Itself, unless it leaves a branch only to be chosen by a `where`."""
        choice = self.choice(value)
        side = choice and self.only_side(choice)
        return value if side is None else self.computed(side)

    def _is_gap(self, value: int, comparison: int, depth: int = 4) -> bool:
        """Whether `value` is 0 where the two sides of the comparison meet."""
        sides, (op, args, *_) = set(self._nodes[comparison].args), self._nodes[value]
        if (op == "subtract" and set(args) == sides) or (value in sides and sides & self._zeros):
            return True
        is_floored = op in LARGER | SMALLER and not self._zeros.isdisjoint(args)
        keeps_zero = is_floored or op in ("multiply", "square", "negative", "absolute", "divide")
        factors = [each for each in args[: 1 if op == "divide" else 2] if each not in self._zeros]
        is_safe = op != "divide" or not self._nodes[args[1]].varies
        return bool(depth and keeps_zero and is_safe) and any(
            self._is_gap(each, comparison, depth - 1) for each in factors
        )
