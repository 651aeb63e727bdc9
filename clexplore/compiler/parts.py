"""Parts: what one launch computes. A stage is one part, or several if its code is too long."""

from collections.abc import Collection, Hashable, Iterator
from dataclasses import dataclass, field

from clexplore.compiler.folding import Item, Loop, fold
from clexplore.compiler.recomputation import cost
from clexplore.compiler.schedule import schedule
from clexplore.compiler.stages import split
from clexplore.graph.ops import GIVES
from clexplore.graph.ssa import Graph

LONGEST_CODE = 1000
"""The cap on a kernel's length, in additions. Drivers take more than linear time beyond it."""

_SURELY_SHORT = 30


@dataclass
class Part:
    values: list[int]
    """What it computes, in order."""
    items: list[Item]
    """The same, with its reads, folded."""
    reads: list[int]
    """The values that it takes from earlier parts, and the user's data."""
    fits: list[int] = field(default_factory=list)
    """The regressions and means that follow it."""
    keeps: dict[int, int] = field(default_factory=dict)
    """The slot of each value that it stores for later."""
    slots: dict[int, int] = field(default_factory=dict)
    """The slot of each value that it or its fits read."""


def parts_of(graph: Graph, targets: Collection[int], fitting: bool) -> list[Part]:
    parts: list[Part] = []
    for stage in split(graph, targets, fitting):
        whole = _part(graph, stage.values, stage.repeated)
        cuts = _cut(graph, whole.items) if len(stage.values) > _SURELY_SHORT else []
        pieces = [stage.values.intersection(piece) for piece in cuts]
        if len(pieces) > 1:
            parts += [_part(graph, piece, stage.repeated) for piece in pieces if piece]
        else:
            parts.append(whole)
        parts[-1].fits = stage.fits
    return parts


def _part(graph: Graph, values: set[int], repeated: set[int]) -> Part:
    nodes = graph.nodes
    order = schedule(graph, values, repeated)
    reads = {value for value in order if value not in values or nodes[value].op == "pathwise"}
    shapes = [
        ("read", GIVES[nodes[value].op]) if value in reads else _shape(graph, value)
        for value in order
    ]
    lines = [graph.lines[nodes[value].line].number for value in order]
    computed = [value for value in order if value in values]
    return Part(computed, fold(order, shapes, lines), sorted(reads))


def _shape(graph: Graph, value: int) -> Hashable:
    nodes = graph.nodes
    op, args, _, line, _ = nodes[value]
    if op == "fitted":
        return op, line, nodes[args[0]].attribute.basis, nodes[value].attribute
    return op, line, *[nodes[argument].varies for argument in args]


def _cut(graph: Graph, items: list[Item]) -> list[list[int]]:
    pieces: list[list[int]] = [[]]
    length = 0
    for item in items:
        more = _length(graph, item)
        if isinstance(item, Loop) and more > LONGEST_CODE:
            # Every round is cut at the same places, so its pieces share their kernels.
            pieces += [piece for body in item.rounds for piece in _cut(graph, body)] + [[]]
            length = 0
            continue
        if length + more > LONGEST_CODE:
            pieces.append([])
            length = 0
        pieces[-1] += _values(item)
        length += more
    return [piece for piece in pieces if piece]


def _length(graph: Graph, item: Item) -> int:
    if isinstance(item, Loop):
        return 4 + sum(_length(graph, inner) for inner in item.rounds[0])
    return 1 + min(cost(graph, item), 40) // 4


def _values(item: Item) -> Iterator[int]:
    if isinstance(item, Loop):
        for body in item.rounds:
            for inner in body:
                yield from _values(inner)
    else:
        yield item
