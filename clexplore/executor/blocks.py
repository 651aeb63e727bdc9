"""How paths are cut up for sums.

A run has up to 32 sections, which depend on its path count alone, so a standard error from their
spread is the same on any devices. Shards meet at the edges of blocks, and so do sections.
"""

from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

BLOCK = 128
"""Paths. A multiple of what one work group takes at a time on any device."""
SECTIONS = 32


def section_size(paths: int) -> int:
    return -(-paths // (SECTIONS * BLOCK)) * BLOCK


def section_count(paths: int) -> int:
    return -(-paths // section_size(paths))


def cut(paths: range, size: int) -> list[range]:
    return [paths[start : start + size] for start in range(0, len(paths), size)]


def divided(paths: int, speeds: list[float]) -> list[range]:
    """A shard for each speed, in proportion. Each has a block at least, while blocks last."""
    blocks = -(-paths // BLOCK)
    least = np.minimum(np.arange(1, len(speeds) + 1), blocks)
    ends = least + np.round((blocks - least[-1]) * np.cumsum(speeds) / sum(speeds))
    return [range(*pair) for pair in pairwise([0, *(min(int(end) * BLOCK, paths) for end in ends)])]


class Deal(NamedTuple):
    """A shard's tiles of paths, dealt to work groups so that none crosses a section's edge."""

    groups: int
    sweeps: int
    """The most tiles that one group has."""
    sections: slice
    edges: Any
    """The first tile of each group and the end, then the first group of each section and the end.
    """


@lru_cache(maxsize=64)
def dealt(paths: range, total: int, tile: int, groups: int) -> Deal:
    """There are at most two groups more than `groups`, or one for each section."""
    size, tiles = section_size(total), -(-len(paths) // tile)
    sections = slice(paths.start // size, -(-paths.stop // size))
    inner = [(at * size - paths.start) // tile for at in range(sections.start + 1, sections.stop)]
    starts = [
        first + np.arange(count) * (end - first) // count
        for first, end in pairwise([0, *inner, tiles])
        for count in [min(max(groups * (end - first) // tiles, 1), end - first)]
    ]
    by_group, by_section = (
        np.append(np.concatenate(starts), tiles),
        np.cumsum([0, *map(len, starts)]),
    )
    edges = np.concatenate([by_group, by_section]).astype(np.uint64)
    return Deal(len(by_group) - 1, int(np.diff(by_group).max()), sections, edges)
