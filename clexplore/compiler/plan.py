"""Compiles a graph to a plan: one program, its tables, and the launches that run it."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from clexplore.compiler import library
from clexplore.compiler.arrays import assign_arrays
from clexplore.compiler.fusing import fused_kinds
from clexplore.compiler.hoisting import MOST_TABULATED, divided
from clexplore.compiler.lowering import Lowering
from clexplore.compiler.naming import Hints, Namer
from clexplore.compiler.operands import LoweringContext, literals_of
from clexplore.compiler.parts import Part, members, parts_of
from clexplore.compiler.recomputation import cost
from clexplore.compiler.render import Code, kernel, render
from clexplore.compiler.slots import State, assign_state
from clexplore.compiler.tables import Tables
from clexplore.display.progress import waiting
from clexplore.graph.collector import paused_collector
from clexplore.graph.kinds import FITTED, KINDS, SCATTERS
from clexplore.graph.ops import ARRAY
from clexplore.graph.regions import Regions, regions_of
from clexplore.graph.ssa import Graph
from clexplore.packaged import kernels_first
from clexplore.regression.moments import Moments, moments_of
from clexplore.target import Target, defines


class PartKernel(NamedTuple):
    """The text of one kernel, which all parts of its shape share."""

    name: str
    code: list[Code]
    bare: str
    """The text without comments or the user's names, so that editing those needs no new build."""
    moments: Moments | None = None
    """The kind of regression that it can sum."""


class Step(NamedTuple):
    """One part, compiled."""

    part: Part
    kernel: PartKernel
    table: int
    """Where its entries start in the table of integers."""
    cost: int
    """Rough time for one path, in additions."""
    summed: list[int]
    """The outputs that it tallies and the adjoints that it adds to, as rows of the summary."""
    draws: bool
    open_ended: bool
    """Whether it has a loop of unknown length, so that `cost` is a guess."""


@dataclass(frozen=True, eq=False)
class Plan:
    """A graph compiled for one target: its source, its tables, and a step for each launch."""

    graph: Graph
    regions: Regions
    target: Target
    steps: list[Step]
    library: str
    tables: Tables
    state: State
    tallies: dict[int, int]
    """The position of each value whose mean and spread are wanted."""
    scratch_slots: int

    @cached_property
    def kernels(self) -> list[PartKernel]:
        return list({step.kernel.name: step.kernel for step in self.steps}.values())

    @cached_property
    def _kernel_text(self) -> str:
        return "\n".join("".join(f"{line.text}\n" for line in each.code) for each in self.kernels)

    @cached_property
    def source(self) -> str:
        return kernels_first(self._kernel_text, self.library)

    @property
    def library_line(self) -> int:
        """How many lines of `source` stand before its library."""
        return self._kernel_text.count("\n") + 1

    @cached_property
    def bare_source(self) -> str:
        """What is built. Its lines are numbered as those of `source` are."""
        kernels = "\n".join(each.bare for each in self.kernels)
        first = self.library_line + 3
        return f"#line {first}\n{library.without_comments(self.library)}\n#line 2\n{kernels}"

    @property
    def sum_rows(self) -> int:
        """The rows of adjoints' sums, which follow the three rows of each tally."""
        return self.graph.sum_count if self.tallies else 0

    def summed_by(self, steps: range) -> list[int]:
        return sorted({row for step in steps for row in self.steps[step].summed})

    @cached_property
    def open_ended(self) -> bool:
        return any(step.open_ended for step in self.steps)

    @cached_property
    def cost(self) -> int:
        return sum(step.cost for step in self.steps)


@lru_cache(maxsize=16)
@waiting("Generating the kernels")
@paused_collector()
def compile_graph(
    graph: Graph,
    target: Target,
    results: tuple[int, ...],
    fitting: bool = True,
    most_tabulated: int = MOST_TABULATED,
) -> Plan:
    """A plan that fits the regressions, tallies the outputs, and leaves `results` for the host.

    Without `fitting` it takes the fits as given, and computes `results` alone.
    """
    tallies = graph.tally_rows if fitting else {}
    sums = {value: 3 * len(tallies) + row for value, row in graph.sum_rows.items() if fitting}
    regions = regions_of(divided(graph, most_tabulated))
    parts = parts_of(regions, [*tallies, *sums, *results], fitting)
    state = assign_state(graph, parts, results)
    arrays = assign_arrays(regions, parts, state.slots)
    tables, literals = Tables(graph), literals_of(regions.graph)
    context = LoweringContext(
        regions, tables, literals, Hints(regions.graph), arrays.places, arrays.scratch_slots
    )
    kernels, steps, untallied, scratch = _Kernels(graph), [], dict(tallies), 0
    for part in parts:
        values = list(members(regions, part)) if graph.links.end else part.values
        mine = {value: untallied.pop(value) for value in values if value in untallied}
        summed = {value: sums.pop(value) for value in values if value in sums}
        lowered = Lowering(context, part, mine, summed)
        rows = {len(tallies) + row for each in summed for row in _rows(graph, each)}
        is_open = any(graph.rounds.get(value, (0,))[0] == math.inf for value in values)
        steps.append(
            Step(
                part, kernels.of(lowered), lowered.table, _cost(regions, part, values),
                [*mine.values(), *rows], bool(lowered.phases), is_open,
            )
        )  # fmt: skip
        scratch = max(scratch, max(lowered.wiring.scratch.values(), default=-1) + 1)
    state, scratch = state._replace(slots=arrays.state_slots), scratch + arrays.scratch_slots
    steps = kernels.fused(steps, target) if target.has_double and graph.fits else steps
    # A later part may compute a value again, and must get the very same number.
    may_contract = target.fast and len(parts) == 1 and not graph.fits
    text = defines(MAY_CONTRACT=may_contract) + kernels.library(target)
    return Plan(graph, regions, target, steps, text, tables, state, tallies, scratch)


def _rows(graph: Graph, value: int) -> range:
    op, args, *_ = graph.nodes[value]
    first = graph.sum_rows[value]
    return range(first, first + (graph.size_of(args[0]) if op in SCATTERS else 1))


def _cost(regions: Regions, part: Part, values: list[int]) -> int:
    graph, traffic = regions.graph, len(part.reads) + len(part.keeps) + 1
    if regions.place:
        return 10 * traffic + int(sum(cost(graph, each) * regions.repeats(each) for each in values))
    work = sum(cost(graph, value) for value in values)
    return 10 * traffic + work


class _Kernels:
    """Collects the kernels of a plan, one for each shape of part, and the C that they call."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._known = graph, dict[tuple[str, ...], PartKernel]()
        self._used: list[int] = []
        self._generators = 0
        self._bodies: dict[str, tuple[list[Code], list[Code]]] = {}
        self._summed: list[Moments] = []

    def of(self, lowered: Lowering) -> PartKernel:
        tree, plain = lowered.tree, render(lowered.tree, "v{}".format)
        key = tuple(
            [
                text.partition("  // ")[0] if ";" in text.partition("//")[0] else text
                for text, _ in plain
            ]
        )
        if key not in self._known:
            name = f"kernel_{len(self._known)}"
            self._bodies[name] = plain, render(tree, Namer(tree.hints))
            self._known[key] = self._kernel(name)
            self._used += [each.values[0] for each in lowered.wiring.statements]
            generators = sum(not phase or phase.generates for phase in lowered.phases.values())
            self._generators = max(self._generators, generators)
        return self._known[key]

    def _kernel(self, name: str, moments: Moments | None = None) -> PartKernel:
        summed = self._summed.index(moments) if moments else None
        plain, named = (kernel(name, body, summed) for body in self._bodies[name])
        bare = library.without_comments("".join(f"{line.text}\n" for line in plain))
        return PartKernel(name, named, bare, moments)

    def fused(self, steps: list[Step], target: Target) -> list[Step]:
        """The same steps, with kernels that sum the regressions after them where that pays."""

        def kinds(part: Part) -> set[Moments]:
            return {
                moments_of(self._graph.nodes[fit].attribute, target.is_cpu) for fit in part.fits
            }

        chosen = fused_kinds((step.kernel.name, kinds(step.part)) for step in steps)
        self._summed = list(dict.fromkeys(chosen.values()))
        made = {name: self._kernel(name, kind) for name, kind in chosen.items()}
        return [step._replace(kernel=made.get(step.kernel.name, step.kernel)) for step in steps]

    def library(self, target: Target) -> str:
        used = {value: self._graph.nodes[value] for value in self._used}
        names = [name for node in used.values() for name in (KINDS[node.op].library or "").split()]
        names += ["arrays" for node in used.values() if node.gives == ARRAY]
        fitted = [self._graph.evaluation(at) for at, node in used.items() if node.op in FITTED]
        return library.assembled(target, names, self._generators, fitted, self._summed)
