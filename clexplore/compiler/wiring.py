"""Finds where each operand of a folded part comes from.

A statement in a loop stands for one value in each round. An operand is, in order of preference,
another statement's variable, a variable carried between rounds, or a slot of memory. The
first two are used only after checking that they hold the right value in every round.
"""

import bisect
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from clexplore.compiler.folding import Item, Loop
from clexplore.compiler.parts import Part
from clexplore.compiler.slots import allocate
from clexplore.graph.ssa import Graph

_MOST_SOURCES = 4


@dataclass(eq=False)
class Block:
    """The body of a loop, or of the whole part."""

    outer: tuple["Block", ...]
    items: list["Statement | Block"] = field(default_factory=list)
    counts: list[int] = field(default_factory=list)
    """The number of rounds each time the loop is entered."""

    def contains(self, statement: "Statement") -> bool:
        return statement.block is self or self in statement.block.outer


@dataclass(eq=False)
class Statement:
    number: int
    block: Block
    values: list[int] = field(default_factory=list)


class Source(NamedTuple):
    statement: Statement
    delayed: bool
    """Whether the copy is made at the end of the round, and not straight after the statement."""


Carried = frozenset[Source]
"""A variable that each of its sources is copied to."""

Operand = Statement | Carried | Literal["state", "scratch"]


class Wiring:
    def __init__(self, graph: Graph, part: Part) -> None:
        self.statements: list[Statement] = []
        self.body = self._block(part.items, ())
        self.operands: dict[tuple[Statement, int], Operand] = {}
        """By statement and argument position, for the arguments that are values on the path."""
        self.state = {value: part.slots[value] for value in part.reads} | part.keeps
        """The slots of the values that are in per-path memory anyway."""
        self._statement_of: dict[int, Statement] = {}
        self._time: dict[int, int] = {}
        self._round_end: dict[int, int] = {}
        self._overwritten: dict[int, int] = {}
        self._copies: dict[Carried, tuple[list[int], list[int]]] = {}
        self._lives: dict[int, tuple[int, int]] = {}
        self._walk(self.body, part.items)
        reads = set(part.reads)
        for statement in self.statements:
            if statement.values[0] not in reads:
                self._connect(graph, statement)
        self.scratch = allocate(self._lives)
        """The slot of each value that goes through scratch memory."""

    def _block(self, items: list[Item], outer: tuple[Block, ...]) -> Block:
        block = Block(outer)
        for item in items:
            if isinstance(item, Loop):
                block.items.append(self._block(item.rounds[0], (*outer, block)))
            else:
                self.statements.append(Statement(len(self.statements), block))
                block.items.append(self.statements[-1])
        return block

    def _walk(self, block: Block, items: list[Item]) -> None:
        """Run one round in thought, to learn when each value is made and replaced."""
        made = []
        for place, item in zip(block.items, items, strict=True):
            if isinstance(place, Statement) and isinstance(item, int):
                if place.values:
                    self._overwritten[place.values[-1]] = len(self._time)
                self._time[item], self._statement_of[item] = len(self._time), place
                place.values.append(item)
                made.append(item)
            elif isinstance(place, Block) and isinstance(item, Loop):
                place.counts.append(len(item.rounds))
                for body in item.rounds:
                    self._walk(place, body)
        self._round_end.update(dict.fromkeys(made, len(self._time) - 1))

    def _connect(self, graph: Graph, statement: Statement) -> None:
        nodes = graph.nodes
        times = [self._time[value] for value in statement.values]
        columns = zip(*[nodes[value].args for value in statement.values], strict=True)
        for position, needed in enumerate(columns):
            if nodes[needed[0]].varies and nodes[needed[0]].op != "fit":
                reads = list(zip(needed, times, strict=True))
                self.operands[statement, position] = (
                    self._direct(statement, reads)
                    or self._carried(statement, reads)
                    or self._from_memory(reads)
                )

    def _direct(self, reader: Statement, reads: list[tuple[int, int]]) -> Statement | None:
        source = self._statement_of[reads[0][0]]
        if source.number >= reader.number or not source.block.contains(reader):
            return None
        current = all(
            self._statement_of[value] is source and self._overwritten.get(value, time + 1) > time
            for value, time in reads
        )
        return source if current else None

    def _carried(self, reader: Statement, reads: list[tuple[int, int]]) -> Carried | None:
        from_earlier_round = {
            self._statement_of[value]: self._round_end[value] < time for value, time in reads
        }
        if len(from_earlier_round) > _MOST_SOURCES:
            return None
        carried = frozenset(
            Source(
                source, earlier and source.number < reader.number and source.block.contains(reader)
            )
            for source, earlier in from_earlier_round.items()
        )
        if carried not in self._copies:
            self._copies[carried] = self._history(carried)
        times, values = self._copies[carried]
        for value, time in reads:
            latest = bisect.bisect_left(times, time) - 1
            if latest < 0 or values[latest] != value:
                return None
        return carried

    def _history(self, carried: Carried) -> tuple[list[int], list[int]]:
        """When the variable is assigned, and what to. An inner round ends before the outer."""
        copies = sorted(
            (self._round_end[value], 1, -len(source.block.outer), self._time[value], value)
            if delayed
            else (self._time[value], 0, 0, 0, value)
            for source, delayed in carried
            for value in source.values
        )
        return [copy[0] for copy in copies], [copy[-1] for copy in copies]

    def _from_memory(self, reads: list[tuple[int, int]]) -> Operand:
        if all(value in self.state for value, _ in reads):
            return "state"
        for value, time in reads:
            written, last_read = self._lives.get(value, (self._time[value], time))
            self._lives[value] = written, max(last_read, time)
        return "scratch"
