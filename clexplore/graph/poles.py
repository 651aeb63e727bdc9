"""Finds the divisions that may jump, as `1 / x` and `x / abs(x)` do where `x` changes its sign."""

from functools import lru_cache

from clexplore.graph.boundaries import Boundaries
from clexplore.graph.ssa import Graph

_KEEPS_SIGN = frozenset(("add", "multiply", "divide", "sqrt", "power", "broadcast"))
_FOLDS = frozenset(("absolute", "sqrt", "square"))
"""These are 0 where what they take is."""


@lru_cache(maxsize=16)
def divisors(graph: Graph) -> dict[int, int]:
    """By division: the random value whose sign a pilot must watch."""
    nodes, found = graph.nodes, dict[int, int]()
    divisions = [at for at, node in enumerate(nodes) if node.op == "divide"]
    if not any(nodes[nodes[at].args[1]].varies for at in divisions):
        return found
    random = Boundaries(graph, frozenset()).random
    positive = _positive(graph, random)
    for at in divisions:
        divisor = nodes[at].args[1]
        while nodes[divisor].op in _FOLDS:
            divisor = nodes[divisor].args[0]
        if divisor in random and divisor not in positive:
            found[at] = divisor
    return found


def _positive(graph: Graph, random: set[int]) -> set[int]:
    """Numeraires and annuities, which need no pilot. Their known factors are taken as positive."""
    found = set[int]()
    for at, (op, args, *_) in enumerate(graph.nodes):
        deciding = args if op == "add" else random.intersection(args)
        if op == "exp" or (at in random and op in _KEEPS_SIGN and found.issuperset(deciding)):
            found.add(at)
    return found
