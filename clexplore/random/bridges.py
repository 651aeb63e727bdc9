"""Gives a model's draws their Sobol dimensions, and lays out the table that `bridges.cl` reads.

A stream of normals is bridged: its first dimension gives its sum, and each later one divides a sum
between two halves. That is a rotation of independent normals, so the answer is right however the
draws are grouped. Only the gain depends on it. docs/generators.md has the rules, which are fixed.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clexplore.random.sobol import directions
from clexplore.tracing.streams import Stream

DIMENSIONS = 256
NODES = 32
"""The most dimensions of one stream."""
_MOST_BRIDGES = 32
"""Each takes some of a work item's own memory."""
LONGEST_BLOCK = 8
BLOCK_SHIFT, BRIDGE_SHIFT = 10, 3
"""The entry of a bridged draw has its block from 1, its bridge, and its place in the block."""
_SHALLOW, _DEEPEST = 5, 15


class Bridge(NamedTuple):
    """A stream of normals, halved `depth` times into blocks.

    Node 0 is its sum. Node 2^level + k divides the k-th part of that level.
    """

    length: int
    depth: int
    first_block: int
    """Among those of all bridges."""
    dimensions: list[int]
    """By node, from 1. A node with 0 takes its normal from Philox."""

    def edge(self, part: int, level: int) -> int:
        return part * self.length >> level

    def nodes(self) -> Iterator[int]:
        """Those that may have a dimension. Halving a single draw needs none."""
        yield 0
        for level in range(min(self.depth, _SHALLOW)):
            for part in range(1 << level):
                if self.edge(part, level) < self.edge(2 * part + 1, level + 1):
                    yield (1 << level) + part


@dataclass(frozen=True, eq=False)
class Bridges:
    """Where each draw of one model comes from."""

    entries: NDArray[np.uint32]
    """By the draw's number: 0 for Philox, a dimension from 1, or a place in a bridge."""
    bridges: list[Bridge]
    dimensions: int

    @cached_property
    def table(self) -> NDArray[np.uint32]:
        """The counts of entries and of bridges, then those, and then the direction numbers."""
        records = [[*bridge[:3], *bridge.dimensions] for bridge in self.bridges]
        head = [len(self.entries), len(self.bridges)]
        pieces = head, self.entries, np.ravel(records), directions(DIMENSIONS)[: self.dimensions]
        return np.concatenate([np.asarray(each, np.uint32).ravel() for each in pieces])

    @cached_property
    def sizes(self) -> tuple[int, int]:
        """Room for the bridges and for their depth. It is rounded up, so that it seldom builds."""
        is_shallow = all(bridge.depth <= _SHALLOW for bridge in self.bridges)
        return 1 << max(len(self.bridges) - 1, 0).bit_length(), _SHALLOW if is_shallow else _DEEPEST


@lru_cache(maxsize=16)
def bridges_of(streams: Sequence[Stream]) -> Bridges:
    size = max((int(stream.numbers.max()) + 1 for stream in streams), default=0)
    entries, bridges = np.zeros(size, np.uint32), list[Bridge]()
    # Each is a level, a table, and the place in it that would take a dimension.
    wishes: list[tuple[int, list[int] | NDArray[np.uint32], int]] = []
    for is_normal, numbers in ((each.is_normal, each.numbers) for each in streams):
        if is_normal and len(numbers) > 1 and len(bridges) < _MOST_BRIDGES:
            bridge = _bridge(len(numbers), bridges)
            entries[numbers] = _entries(bridge) | len(bridges) << BRIDGE_SHIFT
            wishes += [(node.bit_length(), bridge.dimensions, node) for node in bridge.nodes()]
            bridges.append(bridge)
        else:
            wishes += [(at.bit_length(), entries, each) for at, each in enumerate(numbers[:NODES])]
    granted = sorted(wishes, key=lambda wish: wish[0])[:DIMENSIONS]
    for dimension, (_, table, place) in enumerate(granted, 1):
        table[place] = dimension
    return Bridges(entries, bridges, len(granted))


def _bridge(length: int, earlier: list[Bridge]) -> Bridge:
    to_single_draws, to_blocks = ((length - 1) // size for size in (1, LONGEST_BLOCK))
    depth = max(min(to_single_draws.bit_length(), _SHALLOW), to_blocks.bit_length())
    return Bridge(length, depth, sum(1 << each.depth for each in earlier), [0] * NODES)


def _entries(bridge: Bridge) -> NDArray[np.int64]:
    edges = np.arange((1 << bridge.depth) + 1) * bridge.length >> bridge.depth
    blocks = np.repeat(np.arange(1 << bridge.depth), np.diff(edges))
    entries: NDArray[np.int64] = (blocks + 1) << BLOCK_SHIFT | np.arange(len(blocks)) - edges[
        blocks
    ]
    return entries
