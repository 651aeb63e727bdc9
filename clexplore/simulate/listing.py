"""One part as three linked listings: the user's lines, the SSA operations, and the C."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from clexplore.compiler.wiring import Block, Statement, Wiring
from clexplore.graph.ssa import Graph
from clexplore.simulate.frames import detail
from clexplore.simulate.simulation import Simulation
from clexplore.simulate.user_code import Place

_MOST_ARGUMENTS = 8


class Row(NamedTuple):
    """A line of a listing."""

    text: str
    statements: frozenset[int] = frozenset()
    """Rows of different listings belong together if they share a statement."""


def value_text(simulation: Simulation, value: int) -> str:
    """A value as a line of SSA, such as `%7 = multiply(%5, vol)`."""
    graph = simulation.graph
    op, args, *_ = graph.nodes[value]
    shown = [_operand(graph, argument) for argument in args[:_MOST_ARGUMENTS]]
    inside = ", ".join(shown + ["…"] * (len(args) > len(shown)))
    return f"%{value} = {op}({inside or detail(graph, simulation.inputs, value)})"


def _operand(graph: Graph, value: int) -> str:
    node = graph.nodes[value]
    if node.op == "parameter":
        return str(graph.parameters[node.attribute])
    return str(node.attribute) if node.op == "whole" else f"%{value}"


def folded_around(block: Block) -> Block | None:
    """The folded loop around a block. Its statements have a value for each of its rounds."""
    return next((each for each in block.chain if each.is_folded), None)


class Listing:
    """The rows that the Parts tab shows for one part."""

    def __init__(self, simulation: Simulation, part: int, names: Mapping[int, str]) -> None:
        self._simulation, self._graph, self._names = simulation, simulation.graph, names
        self.step = simulation.plan.steps[part]
        wiring = Wiring(simulation.plan.regions, self.step.part)
        self.statements, self._body = wiring.statements, wiring.body
        self._reads = set(self.step.part.reads)

    def by_line(self) -> dict[Place, set[int]]:
        """The statements that each of the user's lines gave."""
        found: dict[Place, set[int]] = {}
        for statement in self.statements:
            if statement.values[0] not in self._reads:
                line = self._graph.line_of(statement.values[0])
                found.setdefault(line[:2], set()).add(statement.number)
        return found

    def ssa(self, rounds: Mapping[Block, int]) -> list[Row]:
        """Each loop once, in the round chosen for it. An inner loop's rounds count on."""
        return list(self._block(self._body, rounds))

    def _block(self, block: Block, rounds: Mapping[Block, int]) -> Iterator[Row]:
        shown = rounds.get(folded_around(block) or block, 0)
        for item in [*block.before, *block.items, *block.after]:
            if isinstance(item, Statement):
                is_edge = item in block.before[:1] or item.block is not block
                indent = "  " * (len(block.chain) - 1 - is_edge)
                text = self._statement(item.values[min(shown, len(item.values) - 1)])
                yield Row(
                    indent + "← " * self._graph.is_adjoint(item.values[0]) + text,
                    frozenset([item.number]),
                )
            else:
                heading = f"loop, round {rounds.get(item, 0)} of 0 to {sum(item.counts) - 1}:"
                yield from [Row("  " * (len(block.chain) - 1) + heading)] * item.is_folded
                yield from self._block(item, rounds)

    def _statement(self, value: int) -> str:
        text = f"read(%{value})" if value in self._reads else value_text(self._simulation, value)
        remarks = [self._names.get(value), "kept" if value in self.step.part.keeps else None]
        return text + f"  ; {', '.join(filter(None, remarks))}" * any(remarks)

    def c(self) -> list[Row]:
        """Without the comments that quote the user's lines, which stand beside it."""
        return [
            Row(text.replace("    ", "  "), statements)
            for text, statements in self.step.kernel.code
            if not text.lstrip().startswith("//")
        ]
