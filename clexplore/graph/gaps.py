"""The gap of a node: a number that is 0 where it has a kink, a jump or the end of its domain."""

from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clexplore.graph.boundaries import LARGER, ORDERINGS, SMALLER
from clexplore.graph.host import host_of
from clexplore.graph.ops import REAL
from clexplore.graph.record import Doubles
from clexplore.graph.ssa import Graph

_ROOTS: dict[str, Callable[..., Any]] = {
    "sqrt": lambda x: x,
    "cbrt": lambda x: x,
    "power": lambda x, y: np.where(y < 1, x, 1.0),
    "gamma_ppf": lambda u, shape: shape,
}
ROOTS = frozenset(_ROOTS)
"""At a gap of 0 their partials give 0, where the slope is one-sided or infinite."""


def _from_whole(x: Doubles) -> Doubles:
    """sin(pi x), but exactly 0 at whole numbers. It changes its sign at each."""
    nearest = np.rint(x)
    return np.asarray(np.sin(np.pi * (x - nearest)) * (-1) ** nearest)


_GAPS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys((*ORDERINGS, *LARGER, *SMALLER, "equal", "not_equal"), np.subtract),
    **dict.fromkeys(("absolute", "sign", "nonzero"), lambda x: x),
    **dict.fromkeys(("floor", "ceil", "trunc"), _from_whole),
    **_ROOTS,
}


def has_gap(op: str) -> bool:
    return op in _GAPS


def gap(op: str, *args: object) -> Doubles:
    with np.errstate(all="ignore"):
        return np.asarray(_GAPS[op](*args), np.float64)


def is_on_host(graph: Graph, value: int) -> bool:
    node = graph.nodes[value]
    return not node.varies and not (node.loops and node.loops[0] in graph.links.end)


def known_gaps(
    graph: Graph, numbers: Doubles, is_read: bool = False
) -> tuple[NDArray[np.intp], Doubles]:
    """The known values that have a gap, and their gaps. Those of a long table come once an entry.

    With `is_read`, the outputs are numbers that Python read, perhaps to see whether they are 0.
    """
    nodes, groups = _known(graph, is_read)
    found = host_of(graph).values(numbers) if groups else numbers
    return nodes, np.concatenate([[], *(gap(op, *found[places]) for op, places in groups)])


@lru_cache(maxsize=32)
def _known(
    graph: Graph, is_read: bool
) -> tuple[NDArray[np.intp], list[tuple[str, NDArray[np.intp]]]]:
    """The nodes, and by op the places of their arguments on the host."""
    host, by_op = host_of(graph), defaultdict[str, list[NDArray[np.intp]]](list)
    listed = [
        (at, node.op, node.args)
        for at, node in enumerate(graph.nodes)
        # What is held gets its slope another way, so its root does no harm.
        if node.op in _GAPS and not (node.op in ROOTS and graph.nodes[node.args[0]].op == "held")
    ]
    if is_read:
        read = (at for _, at in graph.outputs if graph.nodes[at].gives == REAL)
        listed += [(at, "nonzero", (at,)) for at in read]
    for value, op, args in listed:
        if is_on_host(graph, value):
            columns = np.broadcast_arrays([value], *map(host.index, args))
            by_op[op].append(np.array(columns))
    tables = {op: np.concatenate(pieces, axis=1) for op, pieces in by_op.items()}
    nodes = np.concatenate([np.empty(0, np.intp), *(table[0] for table in tables.values())])
    return nodes, [(op, table[1:]) for op, table in tables.items()]
