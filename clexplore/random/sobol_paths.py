"""The draws of a Sobol run in NumPy: the twin of `sobol_paths.cl` and `bridges.cl`."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from clexplore.random import variates
from clexplore.random.bridges import BLOCK_SHIFT, BRIDGE_SHIFT, DIMENSIONS, Bridge, Bridges
from clexplore.random.counter import Words, halves
from clexplore.random.philox import philox
from clexplore.random.sobol import coordinates, directions, scramble_key

Normals = NDArray[np.float64]

_NODE_STREAM, _BLOCK_STREAM = 6, 7


class SobolPaths:
    """Some paths of a run, whose `total` is shared among `scramblings`."""

    def __init__(
        self, bridges: Bridges, seed: int, paths: Words, total: int, scramblings: range
    ) -> None:
        own = ((paths + 1) * len(scramblings) - 1) // total
        self._points = paths - own * total // len(scramblings)
        self._scramblings = own + scramblings.start
        self._bridges, self._seed = bridges, seed
        self._key = scramble_key(seed, self._scramblings)
        self._blocks: dict[int, tuple[int, Normals]] = {}
        self._node = lru_cache(2 * bridges.sizes[0] * (bridges.sizes[1] + 1))(self._normal_of_node)

    def words(self, seed: int, number: int, stream: int) -> list[Words]:
        return philox((number, stream, self._points, self._scramblings), halves(seed))

    def draw(self, kind: str, number: int) -> Normals | None:
        """None if it is left to Philox."""
        entries = self._bridges.entries
        entry = int(entries[number]) if 0 <= number < len(entries) else 0
        block, rest = divmod(entry, 1 << BLOCK_SHIFT)
        if block and kind == "uniform":
            return None
        if block:
            bridge, place = divmod(rest, 1 << BRIDGE_SHIFT)
            if self._blocks.get(bridge, [0])[0] != block:
                self._blocks[bridge] = block, self._block(self._bridges.bridges[bridge], block - 1)
            return np.asarray(self._blocks[bridge][1][place])
        convert = variates.unit if kind == "uniform" else variates.inverse_normal
        return convert(self._coordinate(entry - 1)) if entry else None

    def _coordinate(self, dimension: int) -> Words:
        return coordinates(directions(DIMENSIONS), dimension, self._points, self._key)

    def _philox_normals(self, number: int, stream: int) -> list[Normals]:
        return variates.box_muller(self.words(self._seed, number, stream))

    def _normal_of_node(self, bridge: Bridge, node: int) -> Normals:
        if dimension := int(bridge.nodes["dimension"][node]):
            return variates.inverse_normal(self._coordinate(dimension - 1))
        return self._philox_normals(bridge.first_block + node, _NODE_STREAM)[0]

    def _sum(self, bridge: Bridge, block: int) -> Normals:
        total = np.zeros(len(self._points))
        for below in range(bridge.depth + 1, 0, -1):
            share, spread, *_ = bridge.nodes[node := (1 << bridge.depth | block) >> below]
            first = share * total + (spread * self._node(bridge, node) if spread else 0)
            total = total - first if block >> below - 1 & 1 else first
        return total

    def _block(self, bridge: Bridge, block: int) -> Normals:
        total, size = self._sum(bridge, block), bridge.nodes["size"][block]
        if size == 1:
            return total[None]
        fours = range(2 * (bridge.first_block + block), 2 * (bridge.first_block + block + 1))
        draws = np.concatenate([self._philox_normals(each, _BLOCK_STREAM) for each in fours])[:size]
        moved: Normals = draws + (total - draws.sum(axis=0)) / size
        return moved
