"""Splits a graph where the result of a regression or a mean is first needed."""

from collections.abc import Collection
from dataclasses import dataclass, field

from clexplore.compiler.recomputation import recomputed
from clexplore.graph.regions import Regions


@dataclass
class Stage:
    """Values that need no sum across paths between them, and the fits that follow them."""

    values: set[int] = field(default_factory=set)
    fits: list[int] = field(default_factory=list)
    repeated: set[int] = field(default_factory=set)
    """Those of `values` that an earlier stage has computed too."""


def split(regions: Regions, targets: Collection[int], fitting: bool) -> list[Stage]:
    """Without `fitting` the coefficients are known already, and there is one stage."""
    graph, results = regions.graph, regions.graph.links.results
    targets = [regions.outermost(value) for value in targets]
    needed = regions.needed(targets, fitting)
    needed = (
        sorted({*needed, *(each for value in needed for each in results.get(value, ()))})
        if results
        else needed
    )
    if not fitting:
        return [Stage({value for value in needed if graph.nodes[value].op != "fit"})]
    home = _homes(regions, needed)
    stages = [Stage() for _ in range(max(home.values()) + 1)]
    for value in targets:
        stages[home[value]].values.add(value)
    for value in needed:
        if graph.nodes[value].op == "fit":
            stages[home[value]].fits.append(value)
    for number in reversed(range(len(stages))):
        for value in _complete(regions, stages[number], number, home):
            stages[home[value]].values.add(value)
    return stages


def _homes(regions: Regions, needed: list[int]) -> dict[int, int]:
    """A fit goes in the first stage it can, so that independent fits share one.

    Any other value stays where the user computed it, unless a fit needs it sooner. Moving it
    earlier would store it for longer, and moving it later would store its arguments instead.
    """
    nodes, arguments = regions.graph.nodes, regions.arguments
    home: dict[int, int] = {}
    earliest: dict[int, int] = {}
    reached = 0
    for value in needed:
        node = nodes[value]
        first = max([earliest.get(argument, 0) for argument in arguments[value]], default=0)
        for fit in regions.fits_used.get(value, ()):
            first = max(first, earliest[fit] + 1)
        earliest[value], reached = first, max(reached, first)
        home[value] = first if node.op == "fit" else reached
    for value in reversed(needed):
        for argument in arguments[value]:
            if home[argument] > home[value]:
                home[argument] = home[value]
    for end, results in regions.graph.links.results.items():
        home |= dict.fromkeys(results, home[end]) if end in home else {}
    return home


def _complete(regions: Regions, stage: Stage, number: int, home: dict[int, int]) -> set[int]:
    """Add what the stage's values and fits need. Returns what it takes from earlier stages."""
    graph = regions.graph
    fitted_on = {argument for fit in stage.fits for argument in graph.nodes[fit].args}
    waiting, earlier = [*stage.values, *fitted_on], set()
    stage.values.clear()
    while waiting:
        value = waiting.pop()
        if home[value] < number:
            earlier.add(value)
        elif value not in stage.values:
            stage.values.add(value)
            waiting += [*regions.arguments[value], *graph.links.results.get(value, ())]
    stage.repeated = recomputed(regions, earlier, fitted_on)
    stage.values |= stage.repeated
    return earlier - stage.repeated
