"""Threefry-2x32, and the twins of `threefry.cl` and `threefry_paths.cl`."""

from collections.abc import Sequence

from numpy.typing import ArrayLike

from clexplore.errors import InputError
from clexplore.quantities import whole_number
from clexplore.random.counter import LOW, CounterBased, Words, halves, widened

_TURNS = (13, 15, 26, 6, 17, 29, 16, 24)
_MOST_ROUNDS = 32


def threefry(
    counter: Sequence[ArrayLike], key: Sequence[ArrayLike], rounds: int = 20
) -> list[Words]:
    """Two words from a counter of two words and a key of two. Each may be an array."""
    a, b, low, high = map(widened, (*counter, *key))
    keys = low, high, low ^ high ^ 0x1BD11BDA
    a, b = (a + low) & LOW, (b + high) & LOW
    for done in range(rounds):
        a, turn = (a + b) & LOW, _TURNS[done % 8]
        b = (b << turn | b >> (32 - turn)) & LOW ^ a
        if done % 4 == 3:
            step = done // 4 + 1
            a, b = (a + keys[step % 3]) & LOW, (b + keys[(step + 1) % 3] + step) & LOW
    return [a, b]


def path_words(
    seed: int, paths: int | Words, number: int, stream: int, rounds: int = 20
) -> list[Words]:
    """The words of draws `4 * number` to `4 * number + 3` on each of `paths`."""
    low, high = halves(widened(paths))
    key = threefry((high, stream), halves(seed), rounds)
    return [
        *threefry((low, 2 * number), key, rounds),
        *threefry((low, 2 * number + 1), key, rounds),
    ]


class Threefry(CounterBased):
    """The counter-based generator Threefry-2x32.

    Args:
        seed: A whole number of up to 64 bits, which is the cipher's key.
        rounds: The cipher's rounds, at most 32. Fewer are faster and less random.
        device: The device that draws, named as for `cx.use`. By default it is the current one.

    Example:
        >>> cx.random.Threefry(seed=0, rounds=20).words(4)
    """

    _BLOCK, _FILE = 2, "threefry"

    def __init__(self, seed: int = 42, rounds: int = 20, device: object = None) -> None:
        self._rounds = whole_number("rounds", rounds)
        if self._rounds > _MOST_ROUNDS:
            raise InputError(f"Threefry has at most {_MOST_ROUNDS} rounds, not {rounds}.")
        super().__init__(seed, device)

    def _reseeded(self, seed: int) -> "Threefry":
        return Threefry(seed, self._rounds, self._device)

    def _cipher(self, counter: Sequence[ArrayLike], key: Sequence[ArrayLike]) -> list[Words]:
        return threefry(counter, key, self._rounds)

    def _cipher_in_c(self) -> str:
        return f"threefry(block, low, high, {self._rounds})"
