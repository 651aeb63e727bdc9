"""Sobol's sequence with Joe and Kuo's direction numbers, and the twin of `sobol.cl`."""

from functools import lru_cache
from importlib.resources import files

import numpy as np
from numpy.typing import ArrayLike, NDArray

from clexplore.errors import InputError
from clexplore.kernels.buffer import Buffer
from clexplore.kernels.launch import Launch
from clexplore.packaged import opencl_c
from clexplore.quantities import true_or_false, whole_number
from clexplore.random.counter import LOW, Words, halves, widened
from clexplore.random.generator import Generator
from clexplore.random.philox import philox
from clexplore.target import Target, types

DIGITS = 32
MOST_DIMENSIONS = 21_201
_SCRAMBLE_STREAM = 5


@lru_cache(maxsize=4)
def directions(dimensions: int) -> NDArray[np.uint32]:
    """A row of direction numbers for each dimension, with their digits in reverse."""
    with files("clexplore.random").joinpath("joe_kuo.npz").open("rb") as file:
        data = np.load(file)
        polynomials, initial = (data[name][:dimensions] for name in ("polynomials", "initial"))
    degrees, m = np.frexp(polynomials)[1] - 1, np.zeros((dimensions, DIGITS), np.uint32)
    m[:, : initial.shape[1]] = initial
    for digit in range(DIGITS):
        following = m[np.arange(dimensions), digit - degrees]
        for back in range(1, min(digit, degrees.max()) + 1):
            has_term = (back <= degrees) & (polynomials >> np.maximum(degrees - back, 0) & 1 == 1)
            following ^= (m[:, digit - back] << back) * has_term
        m[:, digit] = np.where(digit < degrees, m[:, digit], following)
    m[0] = 1
    return _reversed_bits(m << np.arange(DIGITS - 1, -1, -1)).astype(np.uint32)


def scramble_key(seed: int, scrambling: ArrayLike) -> list[Words]:
    return philox((0, _SCRAMBLE_STREAM, 0, scrambling), halves(seed))[:2]


def coordinates(
    table: NDArray[np.uint32], dimension: int | Words, points: Words, key: list[Words] | None
) -> Words:
    """The words of these points, in a dimension that is a row of `table`."""
    gray, found = points ^ points >> 1, np.zeros_like(points)
    for digit in range(int(gray.max(initial=0)).bit_length()):
        found ^= (gray >> digit & 1) * table[dimension, digit]
    return _reversed_bits(found if key is None else _scrambled(found, widened(dimension), *key))


def _hashed(x: Words) -> Words:
    x = (x ^ x >> 16) * 0x7FEB352D & LOW
    x = (x ^ x >> 15) * 0x846CA68B & LOW
    return x ^ x >> 16


def _scrambled(x: Words, dimension: Words, low: Words, high: Words) -> Words:
    shift = _hashed(low + dimension * 0x9E3779B9 & LOW)
    x = x ^ x * 0x3D20ADEA & LOW
    x = (x + shift & LOW) * (_hashed(high + shift & LOW) | 1) & LOW
    x ^= x * 0x05526C56 & LOW
    return x ^ x * 0x53A22864 & LOW


def _reversed_bits(x: Words) -> Words:
    for width, mask in (1, 0x55555555), (2, 0x33333333), (4, 0x0F0F0F0F), (8, 0x00FF00FF):
        x = x >> width & mask | (x & mask) << width
    return (x >> 16 | x << 16) & LOW


class Sobol(Generator):
    """Sobol's quasi-random points.

    `points` gives whole points. `words`, `uniform` and `normal` give their coordinates in one
    stream, point after point.

    Args:
        seed: A whole number of up to 64 bits, which decides the scrambling.
        device: The device that draws, named as for `cx.use`. By default it is the current one.
        dimensions: The number of coordinates of a point, at most 21,201.
        scramble: Whether to scramble the points. With False they equal SciPy's unscrambled points,
            and start at the origin.

    Example:
        >>> cx.random.Sobol(seed=1, dimensions=2).points(4)
    """

    def __init__(
        self, seed: int = 42, device: object = None, dimensions: int = 1, scramble: bool = True
    ) -> None:
        self._dimensions = whole_number("dimensions", dimensions, least=1)
        if self._dimensions > MOST_DIMENSIONS:
            raise InputError(f"Sobol has {MOST_DIMENSIONS:,} dimensions, not {dimensions:,}.")
        self._scrambles = true_or_false("scramble", scramble)
        super().__init__(seed, device)
        self._directions, self._key = directions(self._dimensions), scramble_key(self._seed, 0)

    def points(self, n: int) -> NDArray[np.float64]:
        """Draw the next points. Earlier draws must not have stopped in the middle of a point.

        Args:
            n: How many points to draw.

        Returns:
            An array of shape `(n, dimensions)`, whose values are at least 0 and below 1.

        Example:
            >>> cx.random.Sobol(dimensions=3, scramble=False).points(8)
        """
        if self._position % self._dimensions:
            raise InputError("The stream is in the middle of a point. Take whole points from it.")
        words = self.words(whole_number("n", n) * self._dimensions)
        return np.reshape(words * 2.0**-DIGITS, (-1, self._dimensions))

    def _reseeded(self, seed: int) -> "Sobol":
        return Sobol(seed, self._device, self._dimensions, self._scrambles)

    def _check_room(self, count: int) -> None:
        if self._position + count > self._dimensions << DIGITS:
            raise InputError(f"A Sobol sequence ends after 2**{DIGITS} points.")

    def _fill(self, words: Buffer) -> Launch:
        source = types(Target(32, has_double=False)) + opencl_c("random", "sobol", "sobol_stream")
        return self._launch(
            self._program(source).fill, len(words), words, self._position, len(words),
            self._directions, self._dimensions, tuple(map(int, self._key)), int(self._scrambles),
        )  # fmt: skip

    def _twin(self, count: int) -> NDArray[np.uint32]:
        numbers = np.arange(self._position, self._position + count, dtype=np.uint64)
        points, dimension = np.divmod(numbers, self._dimensions)
        key = self._key if self._scrambles else None
        return coordinates(self._directions, dimension, points, key).astype(np.uint32)
