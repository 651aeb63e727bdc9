"""Turns one wired part into a tree of statements. Whatever is particular to it goes in tables."""

from collections import Counter
from collections.abc import Mapping

from clexplore.compiler.expressions import ATOM, TYPES, Expression, applied, bracketed, offset
from clexplore.compiler.operands import LoweringContext, Operands
from clexplore.compiler.parts import Part
from clexplore.compiler.phases import Phase, phases
from clexplore.compiler.reading import Reader
from clexplore.compiler.tree import Assign, Branch, Comment, Do, Loop, Step, Tree, pass_on
from clexplore.compiler.wiring import (
    Block,
    Carried,
    Given,
    Statement,
    Stored,
    Wiring,
)
from clexplore.graph.kinds import DRAWS, KINDS
from clexplore.graph.ops import ARRAY, OPS, STREAM
from clexplore.graph.record import Form
from clexplore.graph.ssa import BY_PATH, Node
from clexplore.regression.fitted import fitted_name

_LONGEST_UNROLLED = 48
_LONGEST_EXPRESSION = 60


class Lowering:
    """Lowers one part when it is made, and leaves the statements in `tree`."""

    def __init__(
        self,
        context: LoweringContext,
        part: Part,
        tallies: Mapping[int, int],
        sums: Mapping[int, int],
    ) -> None:
        self.context, self.part, self.tallies, self.sums = context, part, tallies, sums
        self.graph, self.wiring = context.regions.graph, Wiring(context.regions, part)
        self.phases, self.tree = phases(self.graph, self.wiring), Tree()
        self._reader = Reader(self.wiring, context.tables, self.tree, context.hints)
        self._reads, self._inlined = set(part.reads), set[Statement]()
        self._operands = Operands(context, self.wiring, self._reader)
        self._held = self._operands.held
        self._line: tuple[str, int, str] | None = None
        self._late = {
            (statement, action): (places[statement.values[-1]], operand)
            for statement in self.wiring.statements
            for action, places in self._effects(statement)
            if places.keys().isdisjoint(statement.values[:-1])
            and (operand := self.wiring.afterwards(statement))
        }
        """Effects of a last round alone, which wait until after the loop."""
        self._choose_inlined()
        if self.phases:
            self.tree.steps.append(Do("Draws draws = start_draws(DRAW_SETTINGS)"))
        self._items(self.wiring.body)
        self.table = self._reader.finish()
        """Where the part's entries start in the table of integers."""

    def _node(self, statement: Statement) -> Node:
        return self.graph.nodes[statement.values[0]]

    def _add(self, block: Block, step: Step) -> None:
        self._reader.bodies[block].append(step)

    def _choose_inlined(self) -> None:
        """Find the values that need no variable: no name, and one use on their own line."""
        uses, reads_memory = Counter[Statement](), set[Statement]()
        for (reader, position), operand in self.wiring.operands.items():
            if isinstance(operand, Stored):
                reads_memory.add(reader)
            if isinstance(operand, Statement):
                op = self._node(reader).op
                times = OPS[op].template.count(f"{{{position}}}") if op in OPS else 1
                is_near = operand.block is reader.block and self._at(operand) == self._at(reader)
                uses[operand] += times if is_near and (op in OPS or op in DRAWS) else 2
        for block in {statement.block for statement in self.wiring.statements}:
            for carried in (each for outer in block.chain for each in outer.carried):
                uses.update(
                    x for x in (carried.next, carried.initial) * 2 if isinstance(x, Statement)
                )
        self._inlined = {
            statement
            for statement, count in uses.items()
            if count == 1 and statement not in reads_memory and self._is_plain(statement)
        }

    def _at(self, statement: Statement) -> tuple[str, int, str]:
        return self.graph.line_of(statement.values[0])[:3]

    def _is_plain(self, statement: Statement) -> bool:
        first, op = statement.values[0], self._node(statement).op
        if op not in OPS or not OPS[op].is_pure or first in self._reads:
            return False
        return first not in self.context.hints.users and not self._effects(statement)

    def _items(self, block: Block) -> None:
        for item in block.items:
            if isinstance(item, Statement):
                self._statement(item)
            elif item.before and self._node(item.before[0]).op == "when":
                self._branch(item, block)
            else:
                self._loop(item, block)

    def _heading(self, statement: Statement, block: Block) -> None:
        if statement.values[0] not in self._reads and self._at(statement) != self._line:
            self._line = _, number, text = self._at(statement)
            body = self._reader.bodies[block]
            if body and isinstance(body[-1], Comment):
                body.pop()
            body.append(Comment(f"line {number}: {text}"))

    def _statement(self, statement: Statement) -> None:
        node, block = self._node(statement), statement.block
        self._heading(statement, block)
        if node.gives == ARRAY:
            self._write_array(statement)
        elif KINDS[node.op].form is Form.SCATTER:
            self._scatter(statement)
        else:
            text, rank, sources = self._expression(statement)
            found = Expression(text, rank, sources | {statement.number})
            if statement in self._inlined and len(text) <= _LONGEST_EXPRESSION:
                self._held[statement] = found
            else:
                self._define(statement, block, "const ", found)
                self._apply_effects(statement)

    def _define(
        self, holder: Statement | Carried, block: Block, how: str, value: Expression
    ) -> str:
        values = holder.values if isinstance(holder, Statement) else [holder.value]
        named = next(
            (each for each in (values[0], values[-1]) if each in self.context.hints.users), None
        )
        variable = self.tree.variable(self.context.hints.of(values[0] if named is None else named))
        kind = how + TYPES[self.graph.nodes[values[0]].gives]
        own = frozenset([holder.number] if isinstance(holder, Statement) else [])
        self._add(block, Assign(kind, variable, value.text, value.sources | own))
        self._held[holder] = Expression(variable)
        return variable

    def _expression(self, statement: Statement) -> Expression:
        node = self._node(statement)
        if statement.values[0] in self._reads:
            slots = [self.part.slots[value] for value in statement.values]
            return Expression(
                f"read_{TYPES[node.gives]}({self._reader.integer(statement.block, slots)})"
            )
        if node.op in DRAWS:
            return self._draw(statement, node)
        operands = [
            self._operands.argument(statement, position) for position in range(len(node.args))
        ]
        if KINDS[node.op].form is Form.FITTED:
            name = fitted_name(self.graph.evaluation(statement.values[0]))
            return Expression(f"{name}({', '.join(each.text for each in operands)})")
        if node.op == "log" and self._is_of_uniform(statement):
            call = KINDS["log"].shortcut.format(operands[0].text)
            return Expression(call, ATOM, operands[0].sources)
        return offset(*operands) if node.op == "offset" else applied(node.op, operands)

    def _is_of_uniform(self, statement: Statement) -> bool:
        nodes = self.graph.nodes
        return all(nodes[nodes[value].args[0]].op == "uniform" for value in statement.values)

    def _draw(self, statement: Statement, node: Node) -> Expression:
        block, phase = statement.block, self.phases[statement]
        numbers = [self.graph.nodes[each].attribute for each in statement.values]
        given = [self._operands.argument(statement, at) for at in range(len(node.args))]
        terms = [bracketed(base, 2) for base in given[:1]]
        if any(numbers) or not given:
            terms.append(self._reader.progression(block, statement.column(numbers)))
        kind, stream = KINDS[node.op], given[1].text if given[1:] else "draws"
        number = " + ".join(terms)
        if phase is None:
            return Expression(kind.template.format(stream, number))
        return Expression(kind.shortcut.format(stream, number, self._place(block, phase)))

    def _place(self, block: Block, phase: Phase) -> str:
        if not phase.step:
            return str(phase.first)
        moved = f"{phase.step} * " * (phase.step > 1) + self._reader.counters[block]
        return f"({phase.first} + {moved}) & 3" if phase.first else f"{moved} & 3"

    def _scatter(self, statement: Statement) -> None:
        block, nodes = statement.block, [self.graph.nodes[value] for value in statement.values]
        if statement.values[0] not in self.sums:
            return
        row = self._reader.integer(block, [self.sums[value] for value in statement.values])
        size = self._reader.integer(block, [self.graph.size_of(node.args[0]) for node in nodes])
        by_path = any(self.graph.nodes[node.args[1]].varies == BY_PATH for node in nodes)
        index, adjoint = (self._operands.argument(statement, position) for position in (1, 2))
        kind = KINDS[nodes[0].op]
        template = kind.template if by_path else kind.shortcut
        call = template.format(f"{row}, {size}", index.text, adjoint.text)
        self._add(block, Do(call, index.sources | adjoint.sources | {statement.number}))

    def _effects(self, statement: Statement) -> list[tuple[str, Mapping[int, int]]]:
        first = statement.values[0]
        kind = TYPES.get(self.graph.nodes[first].gives)
        actions = (
            (f"stash_{kind}", self._operands.scratch),
            (f"keep_{kind}", {} if first in self._reads else self.part.keeps),
            ("tally", self.tallies),
            ("sum_up", self.sums),
        )
        return [
            each for each in actions if each[1] and not each[1].keys().isdisjoint(statement.values)
        ]

    def _apply_effects(self, statement: Statement) -> None:
        for action, places in self._effects(statement):
            if (statement, action) in self._late:
                continue
            slots = [
                -1 if value is None else places.get(value, -1)
                for value in statement.column(statement.values)
            ]
            slot = self._reader.integer(statement.block, slots)
            call, condition = f"{action}({slot}, {self._held[statement].text})", f"{slot} >= 0"
            self._add(
                statement.block, Do(call, frozenset([statement.number]), condition * (-1 in slots))
            )

    def _moves(self, statement: Statement, position: int, block: Block) -> list[Step]:
        """A copy of an argument into the statement's array, unless they are always one."""
        sources = [self.graph.nodes[value].args[position] for value in statement.values]
        places = self.context.arrays
        if all(places[a] == places[b] for a, b in zip(statement.values, sources, strict=True)):
            return []
        target, source = (self._operands.array(block, each) for each in (statement.values, sources))
        return [Do(f"copy({target}, {source})", frozenset([statement.number]))]

    def _write_array(self, statement: Statement) -> None:
        node, block = self._node(statement), statement.block
        target = Expression(
            self._operands.array(block, statement.values), ATOM, frozenset([statement.number])
        )
        if (source := KINDS[node.op].source) is not None:
            self._reader.bodies[block] += self._moves(statement, source, block)
        others = (self._operands.argument(statement, at) for at in range(1, len(node.args)))
        call = applied(node.op, [target, *others])
        self._add(block, Do(call.text, call.sources))

    def _loop(self, block: Block, parent: Block) -> None:
        """Write a loop, whether it was folded or the graph has it."""
        opener = block.before[0] if block.before else None
        if opener:
            self._heading(opener, parent)
        count = (
            self._operands.argument(opener, 0).text
            if opener
            else self._reader.integer(parent, block.counts)
        )
        for carried in block.carried:
            self._define(
                carried,
                parent,
                "",
                self._operands.operand(carried.initial) if carried.initial else Expression(""),
            )
        for statement in block.before[1:]:
            self._enter(statement, parent)
        depth = sum(each in self._reader.counters for each in parent.chain)
        hint = opener and self.context.hints.of_round(opener.values[0])
        counter = self._reader.counters[block] = self.tree.variable(hint or "ijk"[depth % 3])
        self._held |= {opener: Expression(counter)} if opener else {}
        body = self._reader.bodies[block] = []
        self._line = self._line if opener else None
        for statement in block.before:
            self._apply_effects(statement)
        self._items(block)
        self._end_round(block, count)
        self._line, sources = None, frozenset([opener.number] if opener else [])
        self._add(parent, Loop(counter, count, body, sources, self._unrolling(block)))
        for (statement, action), (slot, operand) in self._late.items():
            if statement.block is block:
                place, value = self._reader.integer(parent, [slot]), self._operands.operand(operand)
                self._add(
                    parent, Do(f"{action}({place}, {value.text})", frozenset([statement.number]))
                )
        for result in (each for each in block.after if self._node(each).op == "result"):
            if self._node(result).gives != ARRAY:
                self._held[result] = self._operands.operand(self.wiring.operands[result, 1])
                self._apply_effects(result)

    def _enter(self, statement: Statement, parent: Block) -> None:
        node = self._node(statement)
        if node.gives == STREAM:
            ordinal, *outer = (
                self._operands.argument(statement, at).text for at in range(1, len(node.args))
            )
            variable = self.tree.variable("stream")
            self._held[statement] = Expression(variable)
            call = KINDS[node.op].template.format(outer[0] if outer else "draws", ordinal)
            self._add(parent, Assign("Draws", variable, call, frozenset([statement.number])))
        elif node.gives == ARRAY:
            self._reader.bodies[parent] += self._moves(statement, 1, parent)
        else:
            self._define(statement, parent, "", self._operands.argument(statement, 1))

    def _end_round(self, block: Block, count: str) -> None:
        body, moves = self._reader.bodies[block], dict[str, tuple[str, str]]()
        for carried in block.carried:
            kind = TYPES[self.graph.nodes[carried.value].gives]
            moves[self._held[carried].text] = kind, self._operands.operand(carried.next).text
        for statement in (each for each in block.after if self._node(each).op == "next"):
            node = self._node(statement)
            if node.gives == ARRAY:
                body += self._moves(statement, 1, block)
            else:
                carry = self._held[self.wiring.statement_of[node.args[0]]].text
                moves[carry] = TYPES[node.gives], self._operands.argument(statement, 1).text
        ending = self._ending(block, count)
        pass_on(self.tree, body, moves)
        body += ending

    def _ending(self, block: Block, count: str) -> list[Step]:
        end = next((each for each in block.after if self._node(each).op == "end"), None)
        if not end or len(self._node(end).args) < 2:
            return []
        test = f"!any_path({self._operands.argument(end, 1).text})"
        if self._node(block.before[0]).attribute == "while":
            number = self._reader.integer(block, [value + 1 for value in end.values])
            test += f" || is_over({number}, {self._reader.counters[block]}, {count})"
        done = self._reader.declare(block, "bool", "done", test)
        return [Do("break", frozenset([end.number]), done)]

    def _unrolling(self, block: Block) -> str:
        """The macro that unrolls a loop until its draws have fixed places or its reads overlap."""
        if block.before:
            return "IN_FOURS " * self._is_short_and_plain(block)
        inner = [item for item in block.items if isinstance(item, Statement)]
        steps = {phase.step for item in inner if (phase := self.phases.get(item))} - {0}
        if not steps or not len(block.items) == len(inner) <= _LONGEST_UNROLLED:
            return ""
        return "IN_TWOS " if steps == {2} else "IN_FOURS "

    def _is_short_and_plain(self, block: Block) -> bool:
        """Whether a loop of the graph has no loop in it, no draw and no early end."""
        inner = [each for each in self.wiring.statements if block in each.block.chain]
        nodes = list(map(self._node, inner[1:]))
        is_plain = not any(
            node.op in ("loop", *DRAWS) or (node.op == "end" and node.args[1:]) for node in nodes
        )
        is_flat = not any(
            outer.is_folded for each in inner for outer in each.block.chain if block in outer.chain
        )
        return is_plain and is_flat and len(inner) <= _LONGEST_UNROLLED

    def _branch(self, block: Block, parent: Block) -> None:
        (opener,), results = block.before, block.after[1:]
        self._heading(opener, parent)
        mask = self.wiring.operands[opener, 0]
        is_given = isinstance(mask, Given)
        test = (
            self._reader.scalar(*mask)
            if isinstance(mask, Given)
            else self._operands.operand(mask).text
        )
        conditions = (self.graph.nodes[self.graph.nodes[each].args[1]] for each in opener.values)
        choice = (
            self._operands.argument(opener, 1)
            if any(each.varies == BY_PATH for each in conditions)
            else None
        )
        arrays = [result for result in results if self._node(result).gives == ARRAY]
        variables = {
            result: self._define(result, parent, "", self._operands.argument(result, 2))
            for result in results
            if result not in arrays
        }
        skipped = [step for result in arrays for step in self._moves(result, 2, parent)]
        body = self._reader.bodies[block] = []
        self._items(block)
        body += [step for result in arrays for step in self._moves(result, 1, block)]
        moves = {}
        for result, variable in variables.items():
            value = self._operands.argument(result, 1)
            text = value.text
            if choice:  # The C of `where` takes only reals, and a result may be a flag.
                text = f"{bracketed(choice, 2)} ? {bracketed(value, 2)} : {variable}"
            moves[variable] = TYPES[self._node(result).gives], text
        pass_on(self.tree, body, moves)
        self._line, sources = None, frozenset([opener.number])
        self._add(parent, Branch(test if is_given else f"any_path({test})", body, skipped, sources))
        for result in variables:
            self._apply_effects(result)
