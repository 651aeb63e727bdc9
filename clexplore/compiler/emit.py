"""Writes the body of one part's kernel. Whatever is particular to the part goes in the tables."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from clexplore.compiler.library import comment, fitted_name
from clexplore.compiler.parts import Part
from clexplore.compiler.phases import phases
from clexplore.compiler.tables import Tables
from clexplore.compiler.wiring import Block, Carried, Source, Statement, Wiring
from clexplore.graph.ops import DRAWS, FLAG, GIVES, OPS

INDENT = "    "
_LONGEST_UNROLLED = 48


class Code(NamedTuple):
    """A line of C."""

    text: str
    statement: int | None = None
    """The number of the statement that it belongs to."""


Literals = Mapping[tuple[str, int, int], int | None]
"""By op, line and argument position: the small int that stands there in the whole graph, if any."""


@dataclass
class _Row:
    """What a block reads from the tables in each of its rounds, a list for each entry."""

    integer_name: str
    number_name: str
    counter: str = ""
    integers: list[Sequence[int]] = field(default_factory=list)
    numbers: list[Sequence[int]] = field(default_factory=list)


class Emitter:
    def __init__(
        self,
        part: Part,
        wiring: Wiring,
        tables: Tables,
        literals: Literals,
        tallies: Mapping[int, int],
        sums: Mapping[int, int],
    ) -> None:
        self.part, self.wiring, self.tables, self.graph = part, wiring, tables, tables.graph
        self.literals, self.tallies, self.sums = literals, tallies, sums
        self.phases = phases(self.graph, part, wiring)
        self._reads = set(part.reads)
        self._top = _Row("table", "given")
        self._rows = {wiring.body: self._top}
        self._constants: dict[int, str] = {}
        self._declarations: list[Code] = []
        """What the current statement or outermost loop needs declared before it."""
        self._line: int | None = None
        self._carried: dict[Carried, str] = {}
        self._copies: defaultdict[Source, list[str]] = defaultdict(list)

    def emit(self) -> tuple[list[Code], int]:
        """The lines, and where the part's entries start in the table of integers."""
        code = self._declare_carried()
        for item in self.wiring.body.items:
            lines = self._item(item)
            heading = 1 if lines and lines[0].text.startswith("//") else 0
            code += [*lines[:heading], *self._declarations, *lines[heading:]]
            self._declarations.clear()
        numbers_start = self.tables.add_numbers(self._top.numbers)
        return code, self.tables.add_integers([[numbers_start], *self._top.integers])

    def _declare_carried(self) -> list[Code]:
        code = []
        for operand in self.wiring.operands.values():
            if isinstance(operand, frozenset) and operand not in self._carried:
                name = self._carried[operand] = f"carried{len(self._carried)}"
                for source in operand:
                    self._copies[source].append(f"{name} = v{source.statement.number};")
                code.append(Code(f"{self._type(source.statement.values[0])} {name};"))
        return code

    def _item(self, item: Statement | Block) -> list[Code]:
        return self._loop(item) if isinstance(item, Block) else self._statement(item)

    def _loop(self, block: Block) -> list[Code]:
        suffix = len(self._rows)
        row = self._rows[block] = _Row(f"row{suffix}", f"given{suffix}", f"round{suffix}")
        self._line = None
        body = [line for item in block.items for line in self._item(item)]
        for item in block.items:
            if isinstance(item, Statement):
                body += [Code(text, item.number) for text in self._copies[Source(item, True)]]
        self._line = None
        counter, count = row.counter, self._integer(block.outer[-1], block.counts)
        steps = ", ".join([f"{counter}++", *self._cursors(row)])
        opening = Code(
            f"{self._unrolling(block)}for (int {counter} = 0; {counter} < {count}; {steps}) {{"
        )
        return [opening, *(Code(INDENT + text, statement) for text, statement in body), Code("}")]

    def _unrolling(self, block: Block) -> str:
        """So many rounds that each draw in them has a fixed place."""
        inner = [item for item in block.items if isinstance(item, Statement)]
        steps = {phase.step for item in inner if (phase := self.phases.get(item))} - {0}
        if not steps or not len(block.items) == len(inner) <= _LONGEST_UNROLLED:
            return ""
        return "IN_TWOS " if steps == {2} else "IN_FOURS "

    def _cursors(self, row: _Row) -> list[str]:
        """Declare the pointers that walk a loop's rows. Returns the steps that move them on."""
        steps = []
        for name, columns, add, kind, table in (
            (row.integer_name, row.integers, self.tables.add_integers, "int", "tables"),
            (row.number_name, row.numbers, self.tables.add_numbers, "scalar", "numbers"),
        ):
            if columns:
                start = self._integer(self.wiring.body, [add(columns)])
                self._declarations.append(Code(f"global const {kind} *{name} = {table} + {start};"))
                steps.append(f"{name} += {len(columns)}")
        return steps

    def _statement(self, statement: Statement) -> list[Code]:
        first, name = statement.values[0], f"v{statement.number}"
        lines = [f"const {self._type(first)} {name} = {self._expression(statement)};"]
        lines += self._effects(statement, name)
        lines += self._copies[Source(statement, False)]
        line = self.graph.nodes[first].line
        if first not in self._reads and line != self._line:
            self._line, source = line, self.graph.lines[line]
            lines.insert(0, comment(f"line {source.number}: {source.text}"))
        return [Code(text, statement.number) for text in lines]

    def _type(self, value: int) -> str:
        return "flag" if GIVES[self.graph.nodes[value].op] == FLAG else "real"

    def _expression(self, statement: Statement) -> str:
        first, block, nodes = statement.values[0], statement.block, self.graph.nodes
        if first in self._reads:
            slot = self._integer(block, [self.part.slots[value] for value in statement.values])
            return f"read_{self._type(first)}({slot})"
        node = nodes[first]
        if node.op in DRAWS:
            return self._draw(statement, node.op)
        operands = [self._operand(statement, position) for position in range(len(node.args))]
        if node.op == "fitted":
            name = fitted_name(nodes[node.args[0]].attribute.basis, node.attribute)
            return f"{name}({', '.join(operands)})"
        return OPS[node.op].template.format(*operands)

    def _draw(self, statement: Statement, kind: str) -> str:
        block, phase = statement.block, self.phases[statement]
        number = self._integer(
            block, [self.graph.nodes[each].attribute for each in statement.values]
        )
        if phase is None:
            return f"draw_{kind}(&draws, {number})"
        moving = f"({phase.first} + {phase.step} * {self._rows[block].counter}) & 3"
        return f"draw_{kind}_at(&draws, {number}, {moving if phase.step else phase.first})"

    def _operand(self, statement: Statement, position: int) -> str:
        nodes, block = self.graph.nodes, statement.block
        needed = [nodes[value].args[position] for value in statement.values]
        if nodes[needed[0]].op == "fit":
            starts = [self.graph.records[fit].start for fit in needed]
            return f"fits + {self._integer(block, starts)}"
        if nodes[needed[0]].op == "table":
            size = self._integer(block, [len(nodes[table].args) for table in needed])
            if nodes[statement.values[0]].op == "scatter":
                return (
                    f"{self._integer(block, [self.sums[value] for value in statement.values])}, "
                    f"{size}"
                )
            return f"numbers + {self._integer(block, list(map(self.tables.array, needed)))}, {size}"
        if not nodes[needed[0]].varies:
            node = nodes[statement.values[0]]
            literal = self.literals[node.op, node.line, position]
            text = self._number(block, needed) if literal is None else f"(real)({literal})"
            return f"({text} != (real)0)" if self._type(needed[0]) == "flag" else text
        operand = self.wiring.operands[statement, position]
        if isinstance(operand, str):
            slots = self.wiring.state if operand == "state" else self.wiring.scratch
            slot = self._integer(block, [slots[value] for value in needed])
            return f"{'read' if operand == 'state' else 'fetch'}_{self._type(needed[0])}({slot})"
        return f"v{operand.number}" if isinstance(operand, Statement) else self._carried[operand]

    def _effects(self, statement: Statement, name: str) -> list[str]:
        kind, lines = self._type(statement.values[0]), []
        is_read = statement.values[0] in self._reads
        for action, places in (
            (f"stash_{kind}", self.wiring.scratch),
            (f"keep_{kind}", {} if is_read else self.part.keeps),
            ("tally", self.tallies),
            ("total", {} if self.graph.nodes[statement.values[0]].op == "scatter" else self.sums),
        ):
            if places and not places.keys().isdisjoint(statement.values):
                slots = [places.get(value, -1) for value in statement.values]
                slot = self._integer(statement.block, slots)
                lines.append(f"if ({slot} >= 0) " * (min(slots) < 0) + f"{action}({slot}, {name});")
        return lines

    def _integer(self, block: Block, column: Sequence[int]) -> str:
        if len(column) == 1 or len(set(column)) == 1:
            self._top.integers.append(column[:1])
            return f"table[{len(self._top.integers)}]"
        row = self._rows[block]
        row.integers.append(column)
        return f"{row.integer_name}[{len(row.integers) - 1}]"

    def _number(self, block: Block, column: Sequence[int]) -> str:
        if len(set(column)) > 1:
            row = self._rows[block]
            if column not in row.numbers:
                row.numbers.append(column)
            return f"(real){row.number_name}[{row.numbers.index(column)}]"
        value = column[0]
        if value not in self._constants:
            place = len(self._top.numbers)
            self._top.numbers.append([value])
            self._constants[value] = f"c{place}"
            text = f"const real c{place} = given[{place}];  {comment(self._origin(value))}"
            self._declarations.append(Code(text))
        return self._constants[value]

    def _origin(self, value: int) -> str:
        node = self.graph.nodes[value]
        if node.op == "parameter":
            return self.graph.parameters[int(node.attribute)]
        what = "a number" if node.op in ("constant", "whole") else f"the host's {node.op}"
        return f"{what} on line {self.graph.line_of(value).number}"
