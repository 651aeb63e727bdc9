"""Chooses between forward and reverse mode, from the structure of a graph alone.

Reverse mode takes a run for each output. Forward mode takes one for each group of parameters, but
its graph is longer, so it must save enough runs to pay for a slower build.
"""

import bisect
import math
from collections import Counter
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from clexplore.graph.activity import active, parameters_behind
from clexplore.graph.influence import after_fits, smooth_ancestors
from clexplore.graph.kinds import ACROSS_PATHS, KINDS
from clexplore.graph.regions import regions_of
from clexplore.graph.ssa import Graph, Node

_LEAST_OUTPUTS = 12
"""With fewer, the runs that it saves seldom take as long as its build."""
_LEAST_GAIN = 1.5
_MOST_DIRECTIONS = 8
_MOST_VALUES, _MOST_CODE = 20_000, 800
"""Tangents in the graph, and in the code once it is folded. A longer model gets fewer directions
and more runs, so that it builds about as fast as in reverse mode."""
_STRETCH = 16
_MOST_OVERLAP = 6
"""How many outputs may have to go back through the same value, on average."""
_FEW_FITS = 10
"""Fewer count as this many, so that dozens of outputs may share one."""


class Groups(NamedTuple):
    """The parameters that forward mode takes in each run."""

    runs: tuple[tuple[int, ...], ...]
    """A parameter that no output has a derivative by is in none."""
    directions: tuple[frozenset[int], ...]
    """The parameters that each position of a run may stand for."""


@lru_cache(maxsize=16)
def forward_groups(
    graph: Graph, outputs: tuple[int, ...], parameters: frozenset[int]
) -> Groups | None:
    """None where reverse mode is the better one."""
    if len(outputs) < _LEAST_OUTPUTS:
        return None
    live = smooth_ancestors(graph, outputs, active(graph, parameters))
    inputs = (value for value in live if KINDS[graph.nodes[value].op].parameters)
    wanted = sorted(parameters & parameters_behind(graph, inputs))
    overlap = _overlap(graph, outputs, live)
    if not wanted or overlap > _MOST_OVERLAP:
        return None
    groups = grouped(graph, wanted, _most_directions(graph, live))
    # In runs of reverse mode.
    cost = len(groups.runs) * (1 + len(groups.directions) / 3 + overlap / 3)
    return groups if _LEAST_GAIN * cost <= len(outputs) else None


def grouped(graph: Graph, parameters: list[int], most: int) -> Groups:
    """A direction stands for whole tables. Single entries would give each date code of its own."""
    size = math.ceil(len(parameters) / math.ceil(len(parameters) / most))
    runs = tuple(tuple(parameters[at : at + size]) for at in range(0, len(parameters), size))
    return Groups(runs, tuple(_whole_tables(graph, parameters[at::size]) for at in range(size)))


def _whole_tables(graph: Graph, parameters: list[int]) -> frozenset[int]:
    edges = list(accumulate((each.size for each in graph.parameters.parameters), initial=0))
    tables = {bisect.bisect_right(edges, at) for at in parameters}
    return frozenset(at for table in tables for at in range(edges[table - 1], edges[table]))


def _most_directions(graph: Graph, live: set[int]) -> int:
    """The entries of arrays count as values, since each direction has its own in memory."""
    nodes = [graph.nodes[each] for each in sorted(live)]
    values = sum(bool(node.varies or node.loops) for node in nodes)
    values += sum(node.attribute for node in graph.nodes if node.op == "array")
    by_values, by_code = _MOST_VALUES // (values or 1), _MOST_CODE // _folded_length(nodes)
    return max(min(_MOST_DIRECTIONS, by_values, by_code), 1)


def _folded_length(nodes: list[Node]) -> int:
    """Roughly, from the distinct stretches of a kernel's values. A loop repeats the same ones."""
    sites = [(node.op, node.line) for node in nodes if node.varies]
    return len({tuple(sites[at : at + _STRETCH]) for at in range(len(sites))}) or 1


def _overlap(graph: Graph, outputs: tuple[int, ...], live: set[int]) -> float:
    """How many outputs go back through a value that follows a fit, on average.

    Loops take the time and fits the memory, so each has an average of its own, and the largest
    counts. It is infinite for a fit that is evaluated in a region, which its weights cannot leave.
    """
    nodes, after = graph.nodes, after_fits(graph, live)
    fitted = {each for each in after if nodes[each].op in ACROSS_PATHS}
    if not fitted.isdisjoint(regions_of(graph).place):
        return math.inf
    looped, visits = {each for each in after if nodes[each].loops}, Counter[int]()
    allowed = min(_MOST_OVERLAP * len(after), len(after) + _MOST_VALUES)
    for output in set(outputs):
        visits.update(way := smooth_ancestors(graph, [output], after))
        if (allowed := allowed - len(way)) < 0:
            return math.inf
    kinds = (after, 1), (looped, 1), (fitted, _FEW_FITS)
    return max(sum(visits[each] for each in kind) / max(len(kind), least) for kind, least in kinds)
