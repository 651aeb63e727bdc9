"""Finds the draws whose place among the generator's four is known before the kernel runs.

Such a draw needs no test for a new block of four, and on a GPU no choice among registers.
"""

from typing import NamedTuple

from clexplore.compiler.parts import Part
from clexplore.compiler.wiring import Statement, Wiring
from clexplore.graph.ops import DRAWS
from clexplore.graph.ssa import Graph


class Phase(NamedTuple):
    """In round r the draw has the place (first + step * r) % 4. 0 starts a block."""

    first: int
    step: int

    @property
    def generates(self) -> bool:
        return any((self.first + self.step * turn) % 4 == 0 for turn in range(4))


def phases(graph: Graph, part: Part, wiring: Wiring) -> dict[Statement, Phase | None]:
    """For each statement that draws."""
    held, regular = dict.fromkeys(DRAWS, -1), {}
    for value in part.values:
        op, _, number, *_ = graph.nodes[value]
        if op in held:
            regular[value] = (held[op] != number // 4) == (number % 4 == 0)
            held[op] = number // 4
    return {
        statement: _phase(graph, statement) if all(map(regular.get, statement.values)) else None
        for statement in wiring.statements
        if statement.values[0] in regular
    }


def _phase(graph: Graph, statement: Statement) -> Phase | None:
    places = [graph.nodes[value].attribute % 4 for value in statement.values]
    turns = [turn for count in statement.block.counts or [1] for turn in range(count)]
    for step in range(4):
        if all(
            place == (places[0] + step * turn) % 4
            for place, turn in zip(places, turns, strict=True)
        ):
            return Phase(places[0], step)
    return None
