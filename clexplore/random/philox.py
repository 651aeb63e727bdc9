"""Philox-4x32, and the twins of `philox.cl` and `philox_paths.cl`."""

from collections.abc import Sequence

from numpy.typing import ArrayLike

from clexplore.errors import InputError
from clexplore.quantities import whole_number
from clexplore.random.counter import LOW, CounterBased, Words, halves, widened

_MOST_ROUNDS = 16


def philox(counter: Sequence[ArrayLike], key: Sequence[ArrayLike], rounds: int = 10) -> list[Words]:
    """Four words from a counter of four words and a key of two. Each may be an array."""
    a, b, c, d, low, high = map(widened, (*counter, *key))
    for _ in range(rounds):
        first, second = a * 0xD2511F53, c * 0xCD9E8D57
        a, b, c, d = second >> 32 ^ b ^ low, second & LOW, first >> 32 ^ d ^ high, first & LOW
        low, high = (low + 0x9E3779B9) & LOW, (high + 0xBB67AE85) & LOW
    return [a, b, c, d]


def path_words(
    seed: int, paths: int | Words, number: int, stream: int, rounds: int = 10
) -> list[Words]:
    """The words of draws `4 * number` to `4 * number + 3` on each of `paths`."""
    return philox((number, stream, *halves(widened(paths))), halves(seed), rounds)


class Philox(CounterBased):
    """The counter-based generator Philox-4x32.

    Args:
        seed: A whole number of up to 64 bits, which is the cipher's key.
        device: The device that draws, named as for `cx.use`. By default it is the current one.
        rounds: The cipher's rounds, at most 16. Fewer are faster and less random.

    Example:
        >>> cx.random.Philox(seed=1, device="cpu").uniform(5)
    """

    _BLOCK, _FILE = 4, "philox"

    def __init__(self, seed: int = 42, device: object = None, rounds: int = 10) -> None:
        self._rounds = whole_number("rounds", rounds)
        if self._rounds > _MOST_ROUNDS:
            raise InputError(f"Philox has at most {_MOST_ROUNDS} rounds, not {rounds}.")
        super().__init__(seed, device)

    def _reseeded(self, seed: int) -> "Philox":
        return Philox(seed, self._device, self._rounds)

    def _cipher(self, counter: Sequence[ArrayLike], key: Sequence[ArrayLike]) -> list[Words]:
        return philox(counter, key, self._rounds)

    def _cipher_in_c(self) -> str:
        return f"philox_rounds(block, low, high, {self._rounds})"
