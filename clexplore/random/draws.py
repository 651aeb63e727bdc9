"""The draws of models: the mapping from (seed, path, draw) to a number, for each `rng`.

It is fixed: a seed gives the same draws in every release. docs/generators.md states it.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache, partial, reduce
from typing import NamedTuple, cast
from weakref import WeakKeyDictionary

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from clexplore.errors import InputError
from clexplore.graph.interpreter import Draw
from clexplore.graph.record import Reals
from clexplore.kernels.allocations import Allocation
from clexplore.kernels.buffer import Buffer, empty_buffer
from clexplore.kernels.engine import engine_of
from clexplore.packaged import opencl_c
from clexplore.random import philox, threefry, variates
from clexplore.random.bridges import Bridges
from clexplore.random.counter import LOW, Words, halves
from clexplore.random.lagged_fibonacci import LaggedFibonacci
from clexplore.random.mt19937 import MT19937
from clexplore.random.sobol_paths import SobolPaths
from clexplore.runtime.device import Device
from clexplore.runtime.events import BUILD
from clexplore.runtime.queue import DeviceQueue
from clexplore.target import defines


class _Cipher(NamedTuple):
    file: str
    rounds: int
    path_words: Callable[[int, int | Words, int, int, int], list[Words]]

    def words(self, seed: int, paths: int | Words, number: int, stream: int) -> list[Words]:
        return self.path_words(seed, paths, number, stream, self.rounds)


_COUNTER_BASED = {
    "philox": _Cipher("philox", 10, philox.path_words),
    "philox7": _Cipher("philox", 7, philox.path_words),
    "threefry": _Cipher("threefry", 20, threefry.path_words),
}
_STREAMS = {"mt19937": MT19937, "lfg": LaggedFibonacci}
SOBOL = "sobol"
GENERATORS = (*_COUNTER_BASED, *_STREAMS, SOBOL)
_REPLICATE_STREAM, _LOOP_STREAM = 3, 4
OVERHANG = 1024
"""The last vector or work group of paths reads past the last path."""

_HOST_WORDS = 1 << 26
"""The most words of a stream that the host holds at once."""


class Sampler(NamedTuple):
    """How the paths of a job get their draws."""

    rng: str
    antithetic: bool = False
    bridges: Bridges | None = None
    scramblings: range = range(0)
    """Those of a Sobol run that the paths are shared among, one after another."""

    @property
    def source(self) -> str:
        """The OpenCL C with which a model's kernels draw."""
        return _source(self.rng, self.antithetic, self.bridges.sizes if self.bridges else None)


class Pool(NamedTuple):
    """The start of a sequential generator's stream, on a device, for a model's kernels to read.

    Keep the pool while `handle` is in use: its memory is reused once `words` is dropped.
    """

    rng: str
    seed: int
    words: Buffer
    handle: cl.Buffer


_pools: WeakKeyDictionary[Device, Pool] = WeakKeyDictionary()


def replicate_seed(rng: str, seed: int, number: int) -> int:
    """Not `seed + number`, with which the replicates of neighbouring seeds would be the same."""
    if not number:
        return seed
    low, high, *_ = map(int, philox.philox((number, _REPLICATE_STREAM, 0, 0), halves(seed)))
    return low if rng == "mt19937" else high << 32 | low


@lru_cache(maxsize=64)
def _loop_seed(rng: str, seed: int, ordinal: int) -> int:
    cipher = _COUNTER_BASED["philox" if rng == SOBOL else rng]
    low, high, *_ = map(int, cipher.words(seed, 0, ordinal, _LOOP_STREAM))
    return high << 32 | low


def check_generator(rng: str, draws: float) -> None:
    """`draws` is infinite if the number that a path makes is not known before the run."""
    if rng in _STREAMS and draws == math.inf:
        *others, last = map(repr, _COUNTER_BASED)
        raise InputError(
            f"rng={rng!r} deals one stream across the paths, so it cannot draw in a loop whose "
            f"length is not known before the run. Use {', '.join(others)} or {last}."
        )


def is_stream(rng: str) -> bool:
    return rng in _STREAMS


@cache
def _source(rng: str, antithetic: bool, bridges: tuple[int, int] | None) -> str:
    start = defines(ANTITHETIC=antithetic) + opencl_c("random", "lanes") + "\n"
    if rng in _STREAMS:
        return start + opencl_c("random", "acklam", "pool")
    if bridges:
        files = "philox", "sobol_paths", "box_muller", "variates", "acklam", "sobol", "bridges"
        return defines(BRIDGES=bridges[0], DEEPEST=bridges[1]) + start + opencl_c("random", *files)
    name, rounds = _COUNTER_BASED[rng][:2]
    own = opencl_c("random", name, f"{name}_paths", "box_muller", "variates")
    return defines(RNG_ROUNDS=rounds) + start + own


def pool(queue: DeviceQueue, rng: str, seed: int, words: int) -> Pool | None:
    """A pool with at least the stream's first `words`, or None if `rng` needs none.

    A device keeps its last pool. It holds words, so it serves both precisions.
    """
    if rng not in _STREAMS or not words:
        return None
    device, words = queue.device, words + OVERHANG
    kept = _pools.get(device)
    if not kept or kept[:2] != (rng, seed) or not words <= len(kept.words) <= 4 * words + (1 << 24):
        _pools.pop(device, None)
        kept = None
        generator, buffer = _STREAMS[rng](seed, device=device), empty_buffer(words, np.uint32)
        with queue.timeline.on_host(BUILD, f"the {rng} kernel"):
            generator._fill(buffer[:0])
        for launch in generator._advance(buffer):
            queue.timeline.extend(launch._timeline.spans())
        allocation = buffer._storage.handle_in(engine_of(device), "pool", queue.timeline)
        kept = _pools[device] = Pool(rng, seed, buffer, cast(Allocation, allocation).buffer)
    queue.memory += 4 * words
    return kept


def dealt_words(
    rng: str, seed: int, total: int, draws: int, shards: Sequence[range]
) -> Iterator[tuple[int, range, NDArray[np.uint32]]]:
    """The words of each draw on each shard, from one pass through the stream on the host."""
    generator, position = _STREAMS[rng](seed, device="numpy"), 0
    for draw in range(draws):
        for paths in shards:
            start = draw * total + paths.start
            for skipped in range(position, start, _HOST_WORDS):
                generator.words(min(start - skipped, _HOST_WORDS))
            words = generator.words(paths[-1] + 1 - paths.start)
            position = start + len(words)
            yield draw, paths, np.ascontiguousarray(words[:: paths.step])


@lru_cache(maxsize=1)
def _words_on(rng: str, seed: int, paths: range, total: int, draws: int) -> NDArray[np.uint32]:
    size = max(_HOST_WORDS // paths.step, 1)
    shards = [paths[start : start + size] for start in range(0, len(paths), size)]
    words = np.empty((draws, len(paths)), np.uint32)
    for draw, shard, piece in dealt_words(rng, seed, total, draws, shards):
        words[draw, paths.index(shard.start) :][: len(piece)] = piece
    return words


def path_draws(
    sampler: Sampler, seed: int, paths: range, total: int, draws: int, fast: bool = False
) -> Draw:
    """The draws on `paths`, of a run that has `total` paths with `draws` draws each.

    With `fast`, normals are rounded to single.
    """
    rng, numbers = sampler.rng, np.arange(paths.start, paths.stop, paths.step, dtype=np.uint64)
    mirrored = numbers % 2 if sampler.antithetic else None
    if sampler.bridges:
        exact = _bridged(
            SobolPaths(sampler.bridges, seed, numbers, total, sampler.scramblings), seed
        )
    elif rng in _STREAMS:
        exact = _dealt(rng, seed, paths, total, draws, mirrored)
    else:
        drawing, cipher = numbers if mirrored is None else numbers - mirrored, _COUNTER_BASED[rng]
        exact = _counted(
            lambda key, *block: cipher.words(key, drawing, *block), rng, seed, mirrored
        )

    def rounded(kind: str, number: int, ordinals: tuple[int, ...]) -> Reals:
        draws = exact(kind, number, ordinals)
        return draws.astype(np.float32).astype(np.float64) if kind == "normal" else draws

    return rounded if fast else exact


def _dealt(
    rng: str, seed: int, paths: range, total: int, draws: int, mirrored: Words | None
) -> Draw:
    def words_on(own: range, number: int) -> Words:
        held = range(total) if total * draws <= _HOST_WORDS else own
        words: Words = _words_on(rng, seed, held, total, draws)[number]
        return words if held is own else words[own.start : own.stop : own.step]

    def draw(kind: str, number: int, _: tuple[int, ...]) -> Reals:
        if mirrored is None:
            words = words_on(paths, number)
        else:
            pairs = range(paths.start & ~1, paths.stop, 2)
            words = words_on(pairs, number)[(np.asarray(paths) - pairs.start) // 2] ^ mirrored * LOW
        return variates.unit(words) if kind == "uniform" else variates.inverse_normal(words)

    return draw


def _counted(
    words_of: Callable[[int, int, int], list[Words]], rng: str, seed: int, mirrored: Words | None
) -> Draw:
    @lru_cache(maxsize=2)
    def four(kind: str, block: int, ordinals: tuple[int, ...]) -> list[NDArray[np.float64]]:
        key = reduce(partial(_loop_seed, rng), ordinals, seed)
        words = words_of(key, block, int(kind == "uniform"))
        found = list(map(variates.unit, words)) if kind == "uniform" else variates.box_muller(words)
        if mirrored is None:
            return found
        return [np.where(mirrored, (kind == "uniform") - each, each) for each in found]

    return lambda kind, number, ordinals: four(kind, number // 4, ordinals)[number % 4]


def _bridged(paths: SobolPaths, seed: int) -> Draw:
    from_philox = _counted(paths.words, SOBOL, seed, None)

    def draw(kind: str, number: int, ordinals: tuple[int, ...]) -> Reals:
        found = None if ordinals else paths.draw(kind, number)
        return from_philox(kind, number, ordinals) if found is None else found

    return draw
