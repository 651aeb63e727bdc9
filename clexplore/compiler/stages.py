"""Splits a graph where the result of a regression or a mean is first needed."""

from collections.abc import Collection
from dataclasses import dataclass, field

from clexplore.graph.ops import OPS
from clexplore.graph.ssa import Graph

_RECOMPUTE_DEPTH = 3


@dataclass
class Stage:
    """Values that need no sum across paths between them, and the fits that follow them."""

    values: set[int] = field(default_factory=set)
    fits: list[int] = field(default_factory=list)


def path_arguments(graph: Graph, value: int) -> tuple[int, ...]:
    """The arguments that a kernel holds in variables: not numbers, tables or coefficients."""
    nodes = graph.nodes
    node = nodes[value]
    if node.op == "fitted":
        return node.args[1:]
    return tuple([argument for argument in node.args if nodes[argument].varies])


def split(graph: Graph, targets: Collection[int], fitting: bool) -> list[Stage]:
    """Without `fitting` the coefficients are known already, and there is one stage."""
    needed = [value for value in graph.ancestors(targets, fitting) if graph.nodes[value].varies]
    if not fitting:
        return [Stage({value for value in needed if graph.nodes[value].op != "fit"})]
    home = _homes(graph, needed)
    stages = [Stage() for _ in range(max(home.values()) + 1)]
    for value in targets:
        stages[home[value]].values.add(value)
    for value in needed:
        if graph.nodes[value].op == "fit":
            stages[home[value]].fits.append(value)
    for number in reversed(range(len(stages))):
        for value in _complete(graph, stages[number], number, home):
            stages[home[value]].values.add(value)
    return stages


def _homes(graph: Graph, needed: list[int]) -> dict[int, int]:
    """A fit goes in the first stage it can, so that independent fits share one.

    Any other value stays where the user computed it, unless a fit needs it sooner. Moving it
    earlier would store it for longer, and moving it later would store its arguments instead.
    """
    nodes = graph.nodes
    home: dict[int, int] = {}
    earliest: dict[int, int] = {}
    reached = 0
    for value in needed:
        node = nodes[value]
        first = max([earliest.get(argument, 0) for argument in node.args], default=0)
        if node.op == "fitted":
            first = earliest[node.args[0]] + 1
        earliest[value], reached = first, max(reached, first)
        home[value] = first if node.op == "fit" else reached
    for value in reversed(needed):
        for argument in nodes[value].args:
            if home.get(argument, 0) > home[value]:
                home[argument] = home[value]
    return home


def _complete(graph: Graph, stage: Stage, number: int, home: dict[int, int]) -> set[int]:
    """Add what the stage's values and fits need. Returns what it takes from earlier stages."""
    fitted_on = {argument for fit in stage.fits for argument in graph.nodes[fit].args}
    waiting, earlier = [*stage.values, *fitted_on], set()
    stage.values.clear()
    while waiting:
        value = waiting.pop()
        if home[value] < number:
            earlier.add(value)
        elif value not in stage.values:
            stage.values.add(value)
            waiting.extend(path_arguments(graph, value))
    for value in earlier - fitted_on:
        stage.values.update(_recomputation(graph, value, earlier, _RECOMPUTE_DEPTH) or ())
    return earlier - stage.values


def _recomputation(graph: Graph, value: int, at_hand: set[int], depth: int) -> list[int] | None:
    """The few cheap operations that give `value` from what the stage reads anyway, if any do."""
    node = graph.nodes[value]
    is_mean = node.op == "fitted" and len(node.args) == 1
    if not depth or not (is_mean or (node.op in OPS and OPS[node.op].cost == 1)):
        return None
    steps = [value]
    for argument in path_arguments(graph, value):
        if argument not in at_hand:
            more = _recomputation(graph, argument, at_hand, depth - 1)
            if more is None:
                return None
            steps += more
    return steps
