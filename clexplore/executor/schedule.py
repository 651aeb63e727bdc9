"""Which paths of a batch each work group takes, so that no sum mixes two sections."""

import bisect
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clexplore.executor.statistics import Edges


class TileSchedule(NamedTuple):
    """The tiles of each work group. A tile is a path for each lane of a group.

    A tile that has paths of several sections gets a group to itself. Each lane's sums are then
    those of one path, and can go to that path's section.
    """

    groups: int
    sweeps: int
    """The most tiles that one group has."""
    sections: slice
    splits_tiles: bool
    """Whether a section starts inside a tile."""
    edges: NDArray[np.uint64]
    """The first tile of each group and the end. Then a `Section` of `tallies.cl` for each."""


@lru_cache(maxsize=64)
def tile_schedule(paths: range, edges: Edges, tile: int, groups: int) -> TileSchedule:
    """About `groups` groups for these paths of a run, and `most_groups` at most."""
    sections = slice(bisect.bisect(edges, paths.start) - 1, bisect.bisect_left(edges, paths.stop))
    bounds = np.clip(edges[sections.start : sections.stop + 1], paths.start, paths.stop)
    bounds -= paths.start
    below, above = bounds // tile, -(-bounds // tile)
    by_group = _divided(np.union1d(below[:-1], above).tolist(), groups)
    firsts, ends = np.searchsorted(by_group, [below[:-1], above[1:]])
    by_section = np.stack([firsts, ends, bounds[:-1], bounds[1:]], axis=1)
    return TileSchedule(
        len(by_group) - 1,
        int(np.diff(by_group).max()),
        sections,
        bool((bounds[:-1] % tile).any()),
        np.append(by_group, by_section).astype(np.uint64),
    )


def _divided(cuts: list[int], groups: int) -> NDArray[np.int64]:
    """The cuts, with more between them so that each stretch has its share of the groups."""
    tiles = cuts[-1]
    starts = [
        first + np.arange(count) * (end - first) // count
        for first, end in pairwise(cuts)
        for count in [min(max(groups * (end - first) // tiles, 1), end - first)]
    ]
    return np.append(np.concatenate(starts), tiles)


def most_sections(paths: int, edges: Edges) -> int:
    """Those that a batch of so many paths can meet, wherever it starts."""
    return min(-(-paths // edges[1]) + 1, len(edges) - 1)


def most_groups(paths: int, edges: Edges, tile: int, groups: int) -> int:
    """A bound for any batch of up to so many paths. The sections at its ends may be short."""
    sections = most_sections(paths, edges)
    split = min(sum(edge % tile > 0 for edge in edges[:-1]), sections - 1)
    return min(max(groups, sections) + 2 + split, -(-paths // tile))
