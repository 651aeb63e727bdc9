"""Replaces regressions with given coefficients, so that paths no longer need each other."""

from dataclasses import replace
from functools import lru_cache

from clexplore.graph.kinds import FITTED, Stretch
from clexplore.graph.ops import TABLE
from clexplore.graph.ssa import HOST, Extents, Graph


def held_in_place(graph: Graph, fits: tuple[int, ...], start: int) -> Graph:
    """These fits become tables: their records, one after another from the number `start` on."""
    nodes, held = list(graph.nodes), set(fits)
    for fit in fits:
        size = graph.records[fit].stop - graph.records[fit].start
        own, start = Stretch(start, size), start + size
        nodes[fit] = nodes[fit]._replace(
            op="block", args=(), attribute=own, varies=HOST, gives=TABLE
        )
    for value, node in enumerate(graph.nodes):
        if node.op in FITTED and node.args[0] in held:
            evaluation = graph.evaluation(value)._replace(is_held=True)
            nodes[value] = node._replace(op="evaluated", attribute=evaluation)
    return replace(graph, nodes=tuple(nodes))


@lru_cache(maxsize=16)
def with_fits_held(graph: Graph, fits: tuple[int, ...], start: int) -> Graph:
    """The same, without what only served to fit them. It is still to be `measured`."""
    return replace(held_in_place(graph, fits, start), extents=Extents()).pruned(dict(graph.outputs))
