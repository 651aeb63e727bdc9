"""Finds the values that are worth laying over a regression's fit, such as the payoff."""

from collections.abc import Iterator

from clexplore.graph.ops import FLAG, OPS, REAL
from clexplore.graph.ssa import Graph

_NEARBY = 30
"""How many ids a value may be from a regression's, and count as near it."""
_SCALING = ("multiply", "divide")
"""With these, a numeraire that differs by path leaves a fit comparable."""
_CHOOSING = ("maximum", "minimum", "fmax", "fmin", "max", "min")


def overlays(graph: Graph, fits: list[int], regression: int) -> list[int]:
    """What the fit is compared with, and then the last value of each other line near it."""
    by_line = {graph.line_of(value)[:3]: value for value in _near(graph, fits, regression)}
    rivals = list(dict.fromkeys(rivals_of(graph, fits[regression])))
    lines = {graph.line_of(value)[:3] for value in rivals}
    return rivals + sorted(value for line, value in by_line.items() if line not in lines)


def rivals_of(graph: Graph, fit: int) -> Iterator[int]:
    """The values that a fit is compared with, as it is, scaled, or combined with known numbers."""
    nodes = graph.nodes
    alike = {graph.fitted_by[fit]}
    for value in range(fit, graph.first_adjoint or len(nodes)):
        op, args, *_ = nodes[value]
        if op not in OPS or alike.isdisjoint(args):
            continue
        others = [each for each in args if each not in alike and _is_drawable(graph, each)]
        if nodes[value].gives == FLAG or op in (*_CHOOSING, "subtract"):
            yield from others
        if nodes[value].gives == REAL and (not others or op in _SCALING):
            alike.add(value)


def _near(graph: Graph, fits: list[int], regression: int) -> list[int]:
    """Those between the regressions before and after, with the nearest before this one last."""
    fit = fits[regression]
    start = max(fits[regression - 1] + 2 if regression else 0, fit - _NEARBY)
    stop = min(*fits[regression + 1 : regression + 2], fit + _NEARBY, len(graph.nodes))
    values = sorted(range(start, stop), key=lambda value: (value < fit, value))
    return [
        each for each in values if _is_drawable(graph, each) and graph.nodes[each].op != "fitted"
    ]


def _is_drawable(graph: Graph, value: int) -> bool:
    node = graph.nodes[value]
    return bool(node.varies) and node.gives == REAL and not node.loops
