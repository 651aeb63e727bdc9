"""Adds the values that a run must tally besides its outputs, for pairs and for controls."""

from dataclasses import replace
from functools import lru_cache

from clexplore.graph.builder import Builder
from clexplore.graph.ops import REAL
from clexplore.graph.ssa import BY_PATH, HOST, Graph

Control = tuple[int, int | None]
"""The position of an output, and that of the output that gives its mean, if one does."""


@lru_cache(maxsize=16)
def with_moments(graph: Graph, in_pairs: bool, controls: tuple[Control, ...], start: int) -> Graph:
    """The graph's ids stay. The controls' means are the numbers from `start` on.

    Its `moments` are the outputs, then each control less its mean, and then the product of each of
    those with each of the latter. `in_pairs` takes them all of the means of pairs of paths.
    """
    builder = Builder.beside(graph)
    builder.adopt(graph)
    values = [value for _, value in graph.outputs]
    if in_pairs:
        values = [builder.add("pair_mean", (each,), None, BY_PATH, REAL) for each in values]
    deviations = []
    for number, (output, known) in enumerate(controls, start):
        mean = builder.add("constant", (), number, HOST) if known is None else values[known]
        deviations.append(builder.apply("subtract", values[output], mean))
    values += deviations
    products = [builder.apply("multiply", each, other) for each in values for other in deviations]
    return replace(graph, nodes=tuple(builder.nodes), moments=(*values, *products))
