"""Gives a model's draws their Sobol dimensions, and lays out the table that `bridges.cl` reads.

A stream of normals is bridged: its first dimension gives its sum, and each later one divides a sum
between two halves. That is a rotation of independent normals, so the answer is right however the
draws are grouped. Only the gain depends on it. docs/generators.md has the rules, which are fixed.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from clexplore.random.sobol import directions
from clexplore.tracing.streams import Stream

DIMENSIONS, _OF_A_STREAM = 256, 32
_MOST_BRIDGES = 32
"""Each takes some of a work item's own memory."""
_LONGEST_BLOCK = 8
BLOCK_SHIFT, BRIDGE_SHIFT = 10, 3
"""The entry of a bridged draw has its block from 1, its bridge, and its place in the block."""
_SHALLOW, _DEEPEST = 5, 15


@dataclass(frozen=True, eq=False)
class Bridge:
    """A stream of normals, halved `depth` times into blocks. It has as many nodes as blocks.

    Node 0 gives its sum, and node 2^level + k the first half of the k-th part of that level: a
    `share` of the part's sum, plus a `spread` times a normal.
    """

    depth: int
    first_block: int
    """Among those of all bridges."""
    nodes: NDArray[np.void]
    """A `Node` of `bridges.cl` each. Dimensions count from 1, and 0 stands for Philox."""


def _node_type(bits: int) -> np.dtype[np.void]:
    real = f"f{bits // 8}"
    return np.dtype([("share", real), ("spread", real), ("dimension", "u4"), ("size", "u4")])


@dataclass(frozen=True, eq=False)
class Bridges:
    """Where each draw of one model comes from."""

    entries: NDArray[np.uint32]
    """By the draw's number: 0 for Philox, a dimension from 1, or a place in a bridge."""
    bridges: list[Bridge]
    dimensions: int

    @cached_property
    def tables(self) -> dict[int, NDArray[np.uint32]]:
        """By the bits of a run's numbers."""
        return {bits: self._table(bits) for bits in (32, 64)}

    def _table(self, bits: int) -> NDArray[np.uint32]:
        nodes = [each.nodes.astype(_node_type(bits)).view(np.uint32) for each in self.bridges]
        records = [(each.depth, each.first_block) for each in self.bridges]
        rest = self.entries, np.ravel(records), directions(DIMENSIONS)[: self.dimensions].ravel()
        starts = 4 + np.cumsum([sum(map(len, nodes)), *map(len, rest[:2])])
        return np.concatenate([[len(self.entries)], starts, *nodes, *rest]).astype(np.uint32)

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
    wishes: list[tuple[int, NDArray[np.uint32], int]] = []
    for is_normal, numbers in ((each.is_normal, each.numbers) for each in streams):
        if is_normal and len(numbers) > 1 and len(bridges) < _MOST_BRIDGES:
            bridge = _bridge(len(numbers), sum(len(each.nodes) for each in bridges))
            entries[numbers] = _entries(bridge) | len(bridges) << BRIDGE_SHIFT
            drawn = np.flatnonzero(bridge.nodes["spread"][:_OF_A_STREAM]).tolist()
            wishes += [(node.bit_length(), bridge.nodes["dimension"], node) for node in drawn]
            bridges.append(bridge)
        else:
            first = enumerate(numbers[:_OF_A_STREAM])
            wishes += [(at.bit_length(), entries, number) for at, number in first]
    granted = sorted(wishes, key=lambda wish: wish[0])[:DIMENSIONS]
    for dimension, (_, table, place) in enumerate(granted, 1):
        table[place] = dimension
    return Bridges(entries, bridges, len(granted))


def _bridge(length: int, first_block: int) -> Bridge:
    to_single_draws, to_blocks = ((length - 1) // size for size in (1, _LONGEST_BLOCK))
    depth = max(min(to_single_draws.bit_length(), _SHALLOW), to_blocks.bit_length())
    nodes = np.zeros(1 << depth, _node_type(64))
    nodes["spread"][0] = np.sqrt(length)
    for level in range(depth):
        sizes = np.diff(np.arange((2 << level) + 1) * length >> level + 1)
        first, second, own = sizes[::2], sizes[1::2], nodes[1 << level : 2 << level]
        own["share"] = first / (first + second)
        own["spread"] = np.sqrt(own["share"] * second)
    nodes["size"] = sizes
    return Bridge(depth, first_block, nodes)


def _entries(bridge: Bridge) -> NDArray[np.int64]:
    sizes = bridge.nodes["size"].astype(np.int64)
    blocks = np.repeat(np.arange(len(sizes)), sizes)
    places = np.arange(len(blocks)) - (np.cumsum(sizes) - sizes)[blocks]
    entries: NDArray[np.int64] = (blocks + 1) << BLOCK_SHIFT | places
    return entries
