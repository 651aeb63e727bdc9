"""Compiles a graph to a plan: one program, its tables, and the launches that run it."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clexplore.compiler import library
from clexplore.compiler.emit import INDENT, Code, Emitter, Literals
from clexplore.compiler.library import Target
from clexplore.compiler.parts import Part, parts_of
from clexplore.compiler.recomputation import cost
from clexplore.compiler.slots import State, assign_state
from clexplore.compiler.tables import Tables
from clexplore.compiler.wiring import Wiring
from clexplore.graph.collector import paused_collector
from clexplore.graph.host import host_of
from clexplore.graph.ops import OPS
from clexplore.graph.ssa import Graph, Node


class Kernel(NamedTuple):
    name: str
    code: list[Code]


class Step(NamedTuple):
    """One part, compiled."""

    part: Part
    kernel: Kernel
    table: int
    """Where its entries start in the table of integers."""
    cost: int
    """Rough time for one path, in additions."""
    summed: list[int]
    """The outputs that it tallies and the adjoints that it adds to, as rows of the summary."""
    draws: bool


@dataclass(frozen=True, eq=False)
class Plan:
    graph: Graph
    target: Target
    steps: list[Step]
    prelude: str
    tables: Tables
    state: State
    tallies: dict[int, int]
    """The position of each value whose mean and spread are wanted."""
    scratch_slots: int

    @cached_property
    def kernels(self) -> list[Kernel]:
        return list({step.kernel.name: step.kernel for step in self.steps}.values())

    @cached_property
    def source(self) -> str:
        texts = ("\n".join(line.text for line in kernel.code) + "\n" for kernel in self.kernels)
        return "\n".join([self.prelude, *texts])

    @cached_property
    def bare_source(self) -> str:
        return library.without_comments(self.source)

    @property
    def sum_rows(self) -> int:
        """The rows of adjoints' sums, which follow the three rows of each tally."""
        return self.graph.sum_count if self.tallies else 0

    @cached_property
    def output_rows(self) -> list[int]:
        return [self.tallies[value] for _, value in self.graph.outputs]

    def summed_by(self, steps: range) -> list[int]:
        return sorted({row for step in steps for row in self.steps[step].summed})

    @cached_property
    def cost(self) -> int:
        return sum(step.cost for step in self.steps)

    @cached_property
    def number_places(self) -> NDArray[np.intp]:
        """Where each of the table of numbers stands among the host's values."""
        places = host_of(self.graph).places
        return np.array([places[value] for value in self.tables.numbers], dtype=np.intp)

    @cached_property
    def integers(self) -> NDArray[np.int32]:
        return np.array(self.tables.integers, dtype=np.int32)


@lru_cache(maxsize=16)
@paused_collector()
def compile_graph(
    graph: Graph, target: Target, results: tuple[int, ...], fitting: bool = True
) -> Plan:
    """A plan that fits the regressions, tallies the outputs, and leaves `results` for the host.

    Without `fitting` it takes the fits as given, and computes `results` alone.
    """
    outputs = dict.fromkeys(value for _, value in graph.outputs) if fitting else {}
    tallies = {value: position for position, value in enumerate(outputs)}
    sums = {value: 3 * len(tallies) + row for value, row in graph.sum_rows.items() if fitting}
    parts = parts_of(graph, [*outputs, *sums, *results], fitting)
    state = assign_state(graph, parts, results)
    tables, literals = Tables(graph), _literals(graph)
    kernels, steps, untallied, scratch = _Kernels(graph), [], dict(tallies), 0
    for part in parts:
        mine = {value: untallied.pop(value) for value in part.values if value in untallied}
        summed = {value: sums.pop(value) for value in part.values if value in sums}
        emitter = Emitter(part, Wiring(graph, part), tables, literals, mine, summed)
        body, table = emitter.emit()
        rows = [
            *mine.values(),
            *(len(tallies) + row for each in summed for row in _rows(graph, each)),
        ]
        kernel, draws = kernels.of(body, emitter), bool(emitter.phases)
        steps.append(Step(part, kernel, table, _cost(graph, part), rows, draws))
        scratch = max(scratch, max(emitter.wiring.scratch.values(), default=-1) + 1)
    return Plan(graph, target, steps, kernels.prelude(target), tables, state, tallies, scratch)


def _rows(graph: Graph, value: int) -> range:
    op, args, *_ = graph.nodes[value]
    first = graph.sum_rows[value]
    return range(first, first + (len(graph.nodes[args[0]].args) if op == "scatter" else 1))


def _cost(graph: Graph, part: Part) -> int:
    traffic = len(part.reads) + len(part.keeps) + 1
    return 10 * traffic + sum(cost(graph, value) for value in part.values)


def _literals(graph: Graph) -> Literals:
    """An int that differs anywhere, such as a loop's counter, would make equal parts differ."""
    nodes = graph.nodes
    literals: dict[tuple[str, int, int], int | None] = {}
    for op, args, _, line, varies in nodes:
        for position, argument in enumerate(args if varies else ()):
            if not nodes[argument].varies:
                whole = nodes[argument].attribute if nodes[argument].op == "whole" else None
                if literals.setdefault((op, line, position), whole) != whole:
                    literals[op, line, position] = None
    return literals


class _Kernels:
    """Parts of equal shape share one."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._known = graph, dict[tuple[str, ...], Kernel]()
        self._used: list[Node] = []
        self._generators = 0

    def of(self, body: list[Code], emitter: Emitter) -> Kernel:
        key = tuple([text if text[0] == "/" else text.partition("//")[0] for text, _ in body])
        if key not in self._known:
            self._known[key] = _kernel(f"kernel_{len(self._known)}", body, bool(emitter.phases))
            self._used += [self._graph.nodes[each.values[0]] for each in emitter.wiring.statements]
            generators = sum(not phase or phase.generates for phase in emitter.phases.values())
            self._generators = max(self._generators, generators)
        return self._known[key]

    def prelude(self, target: Target) -> str:
        libraries = [
            name for node in self._used if node.op in OPS and (name := OPS[node.op].library)
        ]
        bases = [
            (self._graph.nodes[node.args[0]].attribute.basis, node.attribute)
            for node in self._used
            if node.op == "fitted"
        ]
        return library.prelude(target, libraries, self._generators, bases)


def _kernel(name: str, body: list[Code], draws: bool) -> Kernel:
    opening = [Code("Draws draws = start_draws(DRAW_SETTINGS);")] * draws
    head = [f"kernel void {name}(PART_PARAMETERS)", "{", f"{INDENT}FOR_EACH_PATH {{"]
    inner = [Code(2 * INDENT + text, number) for text, number in [*opening, *body]]
    return Kernel(name, [*map(Code, head), *inner, Code(INDENT + "}"), Code("}")])
