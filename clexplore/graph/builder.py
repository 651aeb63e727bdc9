"""Makes a graph node by node, merging equal nodes and converting between numbers and flags."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from clexplore.bounds import limits, past_limit
from clexplore.graph.ops import FLAG, GIVES, OPS, REAL
from clexplore.graph.ssa import Graph, Inputs, Line, Node, Regression, new_node

LARGEST_WHOLE = 16
"""Ints up to this size may be written in the source. All other numbers travel in a table."""


class Builder:
    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.numbers: list[float] = []
        self.columns: list[Any] = []
        self.parameters: list[str] = []
        self.operations = 0
        """Counts merged operations too, so that a loop that adds nothing new still ends."""
        self.line = 0
        """The line that new nodes are given; see `line_number`."""
        self._lines: dict[Line, int] = {}
        self._fits: dict[tuple[Any, ...], Regression] = {}
        self._known: dict[tuple[Any, ...], int] = {}

    @classmethod
    def continuing(cls, graph: Graph) -> "Builder":
        builder = cls()
        builder.nodes, builder.parameters = list(graph.nodes), list(graph.parameters)
        builder._lines = {line: number for number, line in enumerate(graph.lines)}
        builder._known = {node[:3]: value for value, node in enumerate(graph.nodes)}
        return builder

    def line_number(self, line: Line) -> int:
        return self._lines.setdefault(line, len(self._lines))

    def check_room(self, operations: int) -> None:
        if self.operations + operations > limits.operations:
            line = list(self._lines)[self.line]
            raise past_limit(f"{line}: the model has too many operations", "operations")

    def add(self, op: str, args: tuple[int, ...], attribute: Any, varies: bool) -> int:
        if self.operations >= limits.operations:
            self.check_room(1)
        self.operations += 1
        fresh = len(self.nodes)
        value = self._known.setdefault((op, args, attribute), fresh)
        if value == fresh:
            self.nodes.append(new_node((op, args, attribute, self.line, varies)))
        return value

    def apply(self, op: str, *args: int) -> int:
        """An operation of the table."""
        nodes, varies = self.nodes, op == "broadcast"
        takes = OPS[op].takes
        for wanted, argument in zip(takes, args):  # noqa: B905
            node = nodes[argument]
            if GIVES[node.op] != wanted:
                return self.apply(op, *map(self.convert, args, takes))
            varies = varies or node.varies
        return self.add(op, args, None, varies)

    def is_flag(self, value: int) -> bool:
        return GIVES[self.nodes[value].op] == FLAG

    def convert(self, value: int, wanted: str) -> int:
        if GIVES[self.nodes[value].op] == wanted:
            return value
        return self.apply("nonzero" if wanted == FLAG else "indicator", value)

    def per_path(self, value: int, wanted: str = REAL) -> int:
        """`value` as one that kernels compute, as outputs and the inputs of a fit must be."""
        if not self.nodes[value].varies:
            value = self.apply("broadcast", value)
        return self.convert(value, wanted)

    def parameter(self, label: str, number: float) -> int:
        """All parameters come before the first constant."""
        self.parameters.append(label)
        return self._number("parameter", number)

    def constant(self, number: float) -> int:
        return self._number("constant", number)

    def whole(self, number: int) -> int:
        return self.add("whole", (), number, False)

    def _number(self, op: str, number: float) -> int:
        self.numbers.append(number)
        return self.add(op, (), len(self.numbers) - 1, False)

    def column(self, values: Any) -> int:
        self.columns.append(values)
        return self.add("pathwise", (), len(self.columns) - 1, True)

    def table(self, entries: Sequence[int]) -> int:
        return self.add("table", tuple(self.convert(entry, REAL) for entry in entries), None, False)

    def expect(
        self, regressand: int, where: int, regressors: Sequence[int], regression: Regression
    ) -> int:
        """A fit across the paths, evaluated on each."""
        given = tuple(self.per_path(regressor) for regressor in regressors)
        args = (self.per_path(regressand), self.per_path(where, FLAG), *given)
        # Equal fits merge, whatever their variables are called.
        regression = self._fits.setdefault((args, regression._replace(variables=())), regression)
        return self.add("fitted", (self.add("fit", args, regression, True), *given), None, True)

    def graph(self, outputs: Mapping[str, int], sums: Sequence[tuple[int, int]] = ()) -> Graph:
        whole = Graph(tuple(self.nodes), tuple(self._lines), (), tuple(self.parameters))
        return whole.pruned(outputs, sums)

    def inputs(self) -> Inputs:
        return Inputs(np.array(self.numbers, dtype=np.float64), tuple(self.columns))
