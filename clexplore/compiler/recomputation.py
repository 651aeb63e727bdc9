"""Chooses the values that a stage computes again, because that is cheaper than storing them."""

from collections.abc import Container, Hashable

from clexplore.graph.kinds import FITTED, KINDS
from clexplore.graph.regions import Regions
from clexplore.graph.ssa import Graph

_STORING_COST = 30
"""A write and a read, in additions. It is about right for a CPU, and low for a GPU."""
_READING_COST = 3
_MOST_STEPS = 5
_DEEPEST = 12


def cost(graph: Graph, value: int) -> int:
    """Rough time in additions. That of a fitted value depends on its basis."""
    node = graph.nodes[value]
    return 2 * graph.evaluation(value).basis.size if node.op in FITTED else KINDS[node.op].cost


def recomputed(regions: Regions, earlier: set[int], fitted_on: set[int]) -> set[int]:
    """Those of `earlier` that follow in a few steps from the others, and the steps between.

    A recurrence stays stored: its last value would need all of them at once.
    """
    behind: dict[int, frozenset[Hashable]] = {}
    """For each value that is computed again, the shapes of all that it takes to get there."""
    graph = regions.graph
    stored = graph.fitted_on
    for value in sorted(earlier - fitted_on):
        # What a regression reads is stored in any case.
        steps = _steps(
            regions, value, earlier, behind, _READING_COST if value in stored else _STORING_COST
        )
        if steps is None:
            continue
        found: dict[int, frozenset[Hashable]] = {}
        for step in sorted(steps):
            found[step] = frozenset().union(
                *(
                    {_shape(graph, each), *(found.get(each) or behind.get(each) or ())}
                    for each in regions.arguments[step]
                )
            )
        recurs = any(_shape(graph, step) in shapes for step, shapes in found.items())
        if not recurs and len(found[value]) <= _DEEPEST:
            behind |= found
    return set(behind)


def _steps(
    regions: Regions, value: int, earlier: set[int], again: Container[int], budget: int
) -> set[int] | None:
    graph, steps, waiting, total = regions.graph, set[int](), [value], 0
    while waiting:
        step = waiting.pop()
        steps.add(step)
        op, total = graph.nodes[step].op, total + cost(graph, step)
        if total > budget or len(steps) > _MOST_STEPS or not KINDS[op].is_pure:
            return None
        waiting += [
            each
            for each in regions.arguments[step]
            if not (each in earlier or each in again or each in steps)
        ]
    return steps


def _shape(graph: Graph, value: int) -> Hashable:
    op, args, _, line, *_ = graph.nodes[value]
    return op, line, *[graph.nodes[argument].op for argument in args]
