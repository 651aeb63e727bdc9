"""Splits a graph where the result of a regression or a mean is first needed."""

from collections.abc import Collection
from dataclasses import dataclass, field

from clexplore.compiler.recomputation import recomputed
from clexplore.graph.ssa import Graph


@dataclass
class Stage:
    """Values that need no sum across paths between them, and the fits that follow them."""

    values: set[int] = field(default_factory=set)
    fits: list[int] = field(default_factory=list)
    repeated: set[int] = field(default_factory=set)
    """Those of `values` that an earlier stage has computed too."""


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
            waiting.extend(graph.path_arguments[value])
    stage.repeated = recomputed(graph, earlier, fitted_on)
    stage.values |= stage.repeated
    return earlier - stage.repeated
