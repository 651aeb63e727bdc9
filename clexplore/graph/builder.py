"""Makes a graph node by node, merging equal nodes and converting between types."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from clexplore.bounds import limits, past_limit
from clexplore.errors import UsageError
from clexplore.graph.kinds import Stretch
from clexplore.graph.labels import Labels, Parameter
from clexplore.graph.ops import ARRAY, FIT, FLAG, INTEGER, OPS, REAL, REGION, TABLE
from clexplore.graph.record import Doubles
from clexplore.graph.ssa import (
    ALIKE,
    BY_PATH,
    HOST,
    Check,
    Domain,
    Graph,
    Inputs,
    Line,
    Node,
    new_node,
)
from clexplore.regression.basis import Evaluation, Regression

LARGEST_WHOLE = 16
"""Ints up to this size may be written in the source. All other numbers travel in a table."""

_TO_REAL = {FLAG: "indicator", INTEGER: "from_integer"}
_FROM_REAL = {FLAG: "nonzero", INTEGER: "to_integer"}


class Builder:
    """A graph in the making. Each method that adds a node returns its id."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.numbers: list[float] = []
        self.columns: list[Any] = []
        self.parameters: list[Parameter] = []
        self.names: dict[int, str] = {}
        self.checks: list[Check] = []
        self.operations = 0
        """Counts merged operations too, so that a loop that adds nothing new still ends."""
        self.line = 0
        """The line that new nodes are given; see `line_number`."""
        self.open_loops: Domain = ()
        self.recurring: set[int] = set()
        """Known values that come back by coincidence, such as a date that two trades share. Work
        on them is not merged, since rounds that lacked some of it would not fold into a loop."""
        self.lines: list[Line] = []
        self._lines: dict[Line, int] = {}
        self._fits: dict[tuple[tuple[int, ...], Regression], Regression] = {}
        self._known: dict[tuple[str, tuple[int, ...], Hashable], int] = {}

    @classmethod
    def beside(cls, graph: Graph) -> "Builder":
        """With the lines, parameters and checks of `graph`, and none of its nodes."""
        builder = cls()
        builder.parameters, builder.checks = list(graph.parameters.parameters), list(graph.checks)
        for line in graph.lines:
            builder.line_number(line)
        return builder

    def adopt(self, graph: Graph) -> None:
        self.nodes, self.names = list(graph.nodes), dict(graph.names)
        self._known = {node[:3]: value for value, node in enumerate(graph.nodes)}

    def line_number(self, line: Line) -> int:
        if line not in self._lines:
            self._lines[line] = len(self.lines)
            self.lines.append(line)
        return self._lines[line]

    def check_room(self, operations: int) -> None:
        if self.operations + operations > limits.operations:
            problem = f"{self.lines[self.line]}: the model has too many operations"
            raise past_limit(problem, "operations", self.advice())

    def advice(self) -> str:
        """How to make a long trace shorter."""
        return ""

    def add(
        self,
        op: str,
        args: tuple[int, ...],
        attribute: Hashable,
        varies: int,
        gives: str = REAL,
        loops: Domain = (),
    ) -> int:
        """The node, or an equal one made earlier."""
        if self.operations >= limits.operations:
            self.check_room(1)
        self.operations += 1
        fresh = len(self.nodes)
        value = self._known.setdefault((op, args, attribute), fresh)
        if value == fresh:
            self.nodes.append(new_node((op, args, attribute, self.line, varies, gives, loops)))
        return value

    def append(
        self,
        op: str,
        args: tuple[int, ...],
        attribute: Hashable,
        varies: int,
        gives: str,
        loops: Domain,
    ) -> int:
        """A node that is never merged with another."""
        self.operations += 1
        self.nodes.append(new_node((op, args, attribute, self.line, varies, gives, loops)))
        return len(self.nodes) - 1

    def apply(self, op: str, *args: int) -> int:
        """An operation of the table."""
        nodes, record, in_loop = self.nodes, OPS[op], False
        varies = record.varies
        for wanted, argument in zip(record.takes, args):  # noqa: B905
            node = nodes[argument]
            if node.gives != wanted:
                return self.apply(op, *map(self.convert, args, record.takes))
            if node.varies > varies:
                varies = node.varies
            if node.loops:
                in_loop = True
        loops = self.loops_of(args) if in_loop else ()
        if self.recurring and not self.recurring.isdisjoint(args):
            if varies:
                return self.append(op, args, None, varies, record.gives, loops)
            self.recurring.add(value := self.add(op, args, None, varies, record.gives, loops))
            return value
        return self.add(op, args, None, varies, record.gives, loops)

    def loops_of(self, args: Sequence[int]) -> Domain:
        loops = tuple(sorted({loop for each in args for loop in self.nodes[each].loops}))
        if not all(loop in self.open_loops or self.nodes[loop].op == "positions" for loop in loops):
            raise UsageError(
                f"{self.lines[self.line]}: this value was kept from inside a loop that is traced "
                "once, where it has a value for each round. Pass it out in a variable, or in an "
                "array from cx.zeros."
            )
        return loops

    def is_flag(self, value: int) -> bool:
        return self.nodes[value].gives == FLAG

    def convert(self, value: int, wanted: str) -> int:
        op, args, attribute, _, _, gives, _ = self.nodes[value]
        if gives == wanted:
            return value
        if gives != REAL:
            return self.convert(self.apply(_TO_REAL[gives], value), wanted)
        if wanted == INTEGER and op in ("from_integer", "whole"):
            return args[0] if args else self.integer(attribute)
        return self.apply(_FROM_REAL[wanted], value)

    def per_path(self, value: int, wanted: str = REAL) -> int:
        """`value` as one that kernels compute, as outputs and the inputs of a fit must be."""
        self.loops_of([value])
        if not self.nodes[value].varies:
            value = self.apply("broadcast", value)
        return self.convert(value, wanted)

    def parameter(self, label: str, number: float) -> int:
        return self.entry(self.block_of([number], Parameter(label)), 0)

    def block_of(self, numbers: Sequence[float], parameter: Parameter | None = None) -> Stretch:
        """All parameters come before the first constant."""
        self.parameters += [parameter] if parameter else []
        self.numbers += numbers
        return Stretch(len(self.numbers) - len(numbers), len(numbers))

    def entry(self, block: Stretch, position: int) -> int:
        """Of a parameter."""
        return self.add("parameter", (), block.start + position, HOST)

    def constant(self, number: float) -> int:
        self.numbers.append(number)
        return self.append("constant", (), len(self.numbers) - 1, HOST, REAL, ())

    def whole(self, number: int) -> int:
        return self.add("whole", (), number, HOST)

    def unset(self, gives: str = REAL) -> int:
        return self.convert(self.add("unset", (), 0, HOST), gives)

    def truth(self, value: bool) -> int:
        return self.apply("nonzero", self.whole(int(value)))

    def integer(self, number: int) -> int:
        return self.add("integer", (), number, HOST, INTEGER)

    def offset(self, base: int, steps: int, stride: int) -> int:
        """The integer `base + steps * stride`, of three nodes."""
        zero, one = self.integer(0), self.integer(1)
        if (base, stride) == (zero, one):
            return steps
        return base if zero in (steps, stride) else self.apply("offset", base, steps, stride)

    def column(self, values: Doubles | None) -> int:
        """The user's data on each path. With None, the caller makes its own `Inputs`."""
        self.columns.append(values)
        return self.add("pathwise", (), len(self.columns) - 1, BY_PATH)

    def table(self, entries: Sequence[int]) -> int:
        args = tuple(self.convert(entry, REAL) for entry in entries)
        return self.add("table", args, None, HOST, TABLE)

    def array(self, size: int) -> int:
        return self.append("array", (), size, ALIKE, ARRAY, self.open_loops)

    def expect(
        self, regressand: int, where: int, regressors: Sequence[int], regression: Regression
    ) -> int:
        """A fit across the paths, evaluated on each."""
        given = tuple(self.per_path(regressor) for regressor in regressors)
        args = (self.per_path(regressand), self.per_path(where, FLAG), *given)
        # Equal fits merge, whatever their variables are called.
        regression = self._fits.setdefault((args, regression._replace(variables=())), regression)
        fit = self.add("fit", args, regression, BY_PATH, FIT)
        return self.add("fitted", (fit, *given), None, BY_PATH if given else ALIKE)

    def evaluated(self, fit: int, points: Sequence[int]) -> int:
        """A fit at any values of its regressors."""
        args, node = (fit, *map(self.per_path, points)), self.nodes[fit]
        if args[1:] == node.args[2:]:
            return self.add("fitted", args, None, BY_PATH if points else ALIKE)
        evaluation = Evaluation(node.attribute.basis)
        return self.add("evaluated", args, evaluation, BY_PATH, REAL, self.loops_of(args))

    def slope(self, fitted: int, regressor: int) -> int:
        op, args, attribute, *_, loops = self.nodes[fitted]
        if op == "fitted":
            return self.add(op, args, regressor, BY_PATH)
        return self.append(op, args, attribute._replace(slope_by=regressor), BY_PATH, REAL, loops)

    def ranked(self, value: int, picked: int, level: int, side: int) -> int:
        """A quantile of `value`. Sides -1 and 1 bound the paths near it, and 2 is its slope."""
        return self.apply("ranked", self.constant(np.nan), value, picked, level, self.whole(side))

    def loop(self, count: int, kind: str = "for") -> int:
        """Open a loop. The node is its round."""
        loop, node = len(self.nodes), self.nodes[count]
        varies = ALIKE if node.varies or kind == "while" else HOST
        self.open_loops += (loop,)
        return self.append("loop", (count,), kind, varies, INTEGER, (*node.loops, loop))

    def carry(self, loop: int, initial: int, varies: int = BY_PATH) -> int:
        loops = self.open_loops[: self.open_loops.index(loop) + 1]
        return self.append("carry", (loop, initial), None, varies, self.nodes[initial].gives, loops)

    def pass_on(self, carry: int, value: int) -> None:
        node = self.nodes[carry]
        args = carry, self.convert(value, node.gives)
        self.append("next", args, None, node.varies, node.gives, node.loops)

    def when(self, mask: int, condition: int) -> int:
        return self.append("when", (mask, condition), None, ALIKE, REGION, self.open_loops)

    def end(self, opener: int, *going: int) -> int:
        if self.nodes[opener].op == "loop":
            self.open_loops = self.open_loops[:-1]
        return self.append("end", (opener, *going), None, ALIKE, REGION, self.open_loops)

    def result(self, end: int, value: int, *otherwise: int) -> int:
        nodes = self.nodes
        deciding = nodes[nodes[end].args[0]].args[1:] if otherwise else nodes[end].args[1:]
        varies = max(ALIKE, *(nodes[each].varies for each in (value, *otherwise, *deciding)))
        args = end, value, *otherwise
        return self.append("result", args, None, varies, nodes[value].gives, nodes[end].loops)

    def graph(
        self,
        outputs: Mapping[str, int],
        sums: Sequence[tuple[int, int]] = (),
        failure: int | None = None,
        first_adjoint: int | None = None,
        moments: Sequence[int] = (),
    ) -> Graph:
        return self.unpruned(outputs, failure, first_adjoint).pruned(outputs, sums, moments)

    def unpruned(
        self, outputs: Mapping[str, int], failure: int | None, first_adjoint: int | None = None
    ) -> Graph:
        return Graph(
            tuple(self.nodes),
            tuple(self.lines),
            tuple(outputs.items()),
            Labels(tuple(self.parameters)),
            first_adjoint=first_adjoint,
            names=tuple(self.names.items()),
            failure=failure,
            checks=tuple(self.checks),
        )

    def inputs(self) -> Inputs:
        return Inputs(np.array(self.numbers, dtype=np.float64), tuple(self.columns))
