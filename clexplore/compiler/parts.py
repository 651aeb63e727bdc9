"""Parts: what one launch computes. A stage is one part, or several if its code is too long."""

from collections.abc import Collection, Hashable, Iterator
from dataclasses import dataclass, field

from clexplore.compiler.folding import Item, Region, fold
from clexplore.compiler.recomputation import cost
from clexplore.compiler.schedule import schedule
from clexplore.compiler.stages import split
from clexplore.graph.kinds import DATA, DRAWS, FITTED, with_role
from clexplore.graph.ops import ARRAY, FLAG, OPS, REAL
from clexplore.graph.record import RegionRole
from clexplore.graph.regions import AT_THE_EDGES, Regions
from clexplore.graph.ssa import Graph

LONGEST_CODE = 1000
"""The cap on a kernel's length, in additions. Drivers take more than linear time beyond it."""

_SURELY_SHORT = 30
_ENTRIES, _UPDATES = with_role(RegionRole.ENTRY), with_role(RegionRole.UPDATE)


@dataclass
class Part:
    """The values that one launch computes, and what it reads from and leaves in state."""

    values: list[int]
    """What it computes outside its regions, in order."""
    items: list[Item]
    """The same, with its reads, nested and folded."""
    reads: list[int]
    """The values that it takes from earlier parts, and the user's data."""
    fits: list[int] = field(default_factory=list)
    """The regressions and means that follow it."""
    keeps: dict[int, int] = field(default_factory=dict)
    """The slot of each value that it stores for later."""
    slots: dict[int, int] = field(default_factory=dict)
    """The slot of each value that it or its fits read."""
    array_slots: tuple[set[int], set[int]] = field(default_factory=lambda: (set(), set()))
    """The slots of the arrays that it takes from earlier parts, and of all that it may change."""


def parts_of(regions: Regions, targets: Collection[int], fitting: bool) -> list[Part]:
    parts: list[Part] = []
    for stage in split(regions, targets, fitting):
        whole = _part(regions, stage.values, stage.repeated)
        cuts = _cut(regions.graph, whole.items) if len(stage.values) > _SURELY_SHORT else []
        pieces = [stage.values.intersection(piece) for piece in cuts]
        if len(pieces) > 1:
            parts += [_part(regions, piece, stage.repeated) for piece in pieces if piece]
        else:
            parts.append(whole)
        parts[-1].fits = stage.fits
    return parts


def members(regions: Regions, part: Part) -> Iterator[int]:
    """All that a part computes, in its regions too."""
    for value in part.values:
        op = regions.graph.nodes[value].op
        yield from regions.members(value) if op == "end" else [value] * (op != "result")


def _part(regions: Regions, values: set[int], repeated: set[int]) -> Part:
    nodes = regions.graph.nodes
    order = schedule(regions, values, repeated)
    order = [value for value in order if value in values or nodes[value].gives != ARRAY]
    reads = {value for value in order if value not in values or nodes[value].op in DATA}
    listed = [value for value in order if value in reads or nodes[value].op != "result"]
    computed = [value for value in order if value in values]
    return Part(computed, _nested(regions, listed, reads), sorted(reads))


def _nested(regions: Regions, order: list[int], reads: set[int]) -> list[Item]:
    graph, items = regions.graph, list[Item](order)
    nodes = graph.nodes
    for position, value in enumerate(order if graph.links.end else ()):
        if nodes[value].op == "end":
            inside = regions.inside[nodes[value].args[0]]
            body = [each for each in inside if nodes[each].op not in AT_THE_EDGES]
            items[position] = Region([_nested(regions, body, reads)], value)
    shapes = [_shape_of(regions, item, reads) for item in items]
    lines = [graph.line_of(value).number for value in order]
    # A draw waits for its first use, so a round can start with it only where that comes first.
    for position, value in reversed(list(enumerate(order[:-1]))):
        lines[position] = lines[position + 1] if nodes[value].op in DRAWS else lines[position]
    sizes = [1 if isinstance(item, int) else _length(graph, item) for item in items]

    def is_harmless(item: Item) -> bool:
        if not isinstance(item, int) or item in reads:
            return False
        op, args, *_ = nodes[item]
        return (op in DRAWS and not args) or (op in OPS and set(OPS[op].takes) <= {REAL, FLAG})

    return fold(items, shapes, lines, sizes, is_harmless)


def edges(regions: Regions, end: int) -> tuple[list[int], list[int]]:
    """The values of a region that stand before its body, and those after it."""
    nodes = regions.graph.nodes
    opener = nodes[end].args[0]
    before = [each for each in regions.inside[opener] if nodes[each].op in _ENTRIES]
    after = [each for each in regions.inside[opener] if nodes[each].op in _UPDATES]
    return [opener, *before], [*after, end, *regions.graph.links.results[end]]


def _shape_of(regions: Regions, item: Item, reads: set[int]) -> Hashable:
    graph = regions.graph
    if isinstance(item, int):
        return ("read", graph.nodes[item].gives) if item in reads else _shape(graph, item)
    body = tuple(_shape_of(regions, inner, reads) for inner in item.rounds[0])
    if item.end is None:
        return body
    before, after = edges(regions, item.end)
    carried = {carry: position for position, carry in enumerate(before)}
    links = [carried.get(each) for value in after for each in graph.nodes[value].args[:2]]
    kind = graph.nodes[before[0]].attribute
    return kind, body, tuple(links), *[_shape(graph, value) for value in (*before, *after)]


def _shape(graph: Graph, value: int) -> Hashable:
    nodes = graph.nodes
    op, args, _, line, _, gives, loops = nodes[value]
    if op in FITTED:
        return op, line, graph.evaluation(value)
    if not loops and op != "when":
        return op, line, gives, len(args)
    return op, line, gives, *[_tabulated_over(graph, argument) for argument in args]


def _tabulated_over(graph: Graph, value: int) -> tuple[int, ...]:
    """How deep the loops are that a value of the host's varies with."""
    node = graph.nodes[value]
    loops = () if node.varies else node.loops
    return tuple(len(graph.nodes[graph.links.end[loop]].loops) for loop in loops)


def _cut(graph: Graph, items: list[Item]) -> list[list[int]]:
    pieces: list[list[int]] = [[]]
    length = 0
    for item in items:
        more = _length(graph, item)
        if isinstance(item, Region) and item.end is None and more > LONGEST_CODE:
            # Every round is cut at the same places, so its pieces share their kernels.
            pieces += [piece for body in item.rounds for piece in _cut(graph, body)] + [[]]
            length = 0
            continue
        if length + more > LONGEST_CODE:
            pieces.append([])
            length = 0
        pieces[-1] += _values(graph, item)
        length += more
    return [piece for piece in pieces if piece]


def _length(graph: Graph, item: Item) -> int:
    if isinstance(item, Region):
        return 4 + sum(_length(graph, inner) for inner in item.rounds[0])
    return 1 + min(cost(graph, item), 40) // 4


def _values(graph: Graph, item: Item) -> Iterator[int]:
    if isinstance(item, int):
        yield item
    elif item.end is not None:
        yield from (item.end, *graph.links.results[item.end])
    else:
        for body in item.rounds:
            for inner in body:
                yield from _values(graph, inner)
