"""Which values have a derivative by a parameter, and which parameters adjoints cannot follow."""

import math
from collections.abc import Collection, Iterable
from functools import lru_cache

from clexplore.graph.kinds import KINDS, kinds_where, smooth_arguments
from clexplore.graph.ops import FLAG, INTEGER, TABLE
from clexplore.graph.ssa import Graph

_INPUTS = kinds_where(lambda kind: kind.parameters)


def spread(graph: Graph, sources: Iterable[int]) -> set[int]:
    """`sources`, and all that is a smooth function of them."""
    found, nexts = set(sources), graph.links.next
    while True:
        for value, (op, args, _, _, _, gives, _) in enumerate(graph.nodes):
            if not found.isdisjoint(args) and gives not in (FLAG, INTEGER):
                found.update([value][: not found.isdisjoint(smooth_arguments(op, args))])
        carried = {carry for carry, following in nexts.items() if following in found} - found
        if not carried:
            return found
        found |= carried


def active(graph: Graph, parameters: Collection[int]) -> set[int]:
    """The values that have a derivative by any of these parameters, given by position."""
    inputs = (value for value, node in enumerate(graph.nodes) if node.op in _INPUTS)
    wanted = frozenset(parameters)
    return spread(
        graph, (each for each in inputs if not wanted.isdisjoint(numbers_of(graph, each)))
    )


def numbers_of(graph: Graph, value: int) -> range:
    """The parameters that a value stands for. A block may hold constants instead."""
    node = graph.nodes[value]
    if not (parameters := KINDS[node.op].parameters):
        return range(0)
    numbers = parameters(node.attribute)
    return range(numbers.start, min(numbers.stop, len(graph.parameters)))


def parameters_behind(graph: Graph, values: Iterable[int], blocks: bool = True) -> frozenset[int]:
    """With `blocks`, reading part of a long table counts as reading all of it."""
    behind = (
        each for each in graph.ancestors(values) if blocks or graph.nodes[each].gives != TABLE
    )
    return frozenset(at for value in behind for at in numbers_of(graph, value))


@lru_cache(maxsize=16)
def beyond_adjoints(graph: Graph, outputs: tuple[int, ...]) -> frozenset[int]:
    """The parameters that act on a loop of unknown length, for which no tape can be sized, or on a
    fit that is evaluated away from its own regressors.
    """
    endless = {graph.links.end[loop] for loop in graph.loops if graph.rounds[loop][0] == math.inf}
    needed, nodes = graph.ancestors(outputs) if endless or graph.fits else [], graph.nodes
    results = [at for at in needed if nodes[at].op == "result" and nodes[at].args[0] in endless]
    fits = [nodes[at].args[0] for at in needed if nodes[at].op == "evaluated"]
    return parameters_behind(graph, results + fits)
