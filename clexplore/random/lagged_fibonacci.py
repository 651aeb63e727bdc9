"""A multiplicative lagged Fibonacci generator with many streams, and its twin."""

import numpy as np
from numpy.typing import NDArray

from clexplore.errors import InputError
from clexplore.kernels.buffer import Buffer
from clexplore.kernels.launch import Launch
from clexplore.packaged import opencl_c
from clexplore.quantities import whole_number
from clexplore.random.counter import halves
from clexplore.random.generator import Generator
from clexplore.random.philox import philox

SHORT_LAGS = {17: 5, 31: 13, 55: 24, 89: 38, 127: 30, 521: 168, 607: 273, 1279: 418}
"""By state size. Each x^long + x^short + 1 is primitive, which gives the full period."""
_MOST_STATE = 1 << 27
_SEEDING_STREAM = 2


class LaggedFibonacci(Generator):
    """A multiplicative lagged Fibonacci generator, with many interleaved streams.

    Each stream follows `x[n] = x[n - short] * x[n - state_size] mod 2**64`, and a word is the top
    32 bits of `x[n]`. Word `i` comes from stream `i % streams`.

    Args:
        seed: A whole number of up to 64 bits, from which Philox fills each stream's state.
        streams: The number of streams.
        state_size: The long lag, which also decides the short one. It is 17, 31, 55, 89, 127, 521,
            607 or 1279.
        device: The device that draws, named as for `cx.use`. By default it is the current one.

    Example:
        >>> cx.random.LaggedFibonacci(seed=1, streams=256, state_size=55).uniform(5)
    """

    def __init__(
        self, seed: int = 42, streams: int = 4096, state_size: int = 55, device: object = None
    ) -> None:
        self._streams = whole_number("streams", streams, least=1)
        self._long = whole_number("state_size", state_size)
        if self._long not in SHORT_LAGS:
            raise InputError(
                f"There are no good lags for a state_size of {state_size}. Use one of "
                f"{list(SHORT_LAGS)}."
            )
        if self._streams * self._long > _MOST_STATE:
            raise InputError(
                f"streams times state_size is at most {_MOST_STATE:,}, not "
                f"{self._streams * self._long:,}."
            )
        super().__init__(seed, device)
        counter = np.arange(self._long)[:, None], _SEEDING_STREAM, np.arange(self._streams), 0
        low, high, *_ = philox(counter, halves(self._seed))
        self._ring = high << 32 | low | 1
        # The full period needs odd numbers, and one of them 3 or 5 modulo 8.
        self._ring[0] = self._ring[0] >> 3 << 3 | 3
        self._state = Buffer(self._ring)

    def _reseeded(self, seed: int) -> "LaggedFibonacci":
        return LaggedFibonacci(seed, self._streams, self._long, self._device)

    def _fill(self, words: Buffer) -> Launch:
        is_cpu = self._opencl.type == "cpu"
        tile = 256 if is_cpu else 1
        items = -(-self._streams // tile)
        fill = self._program(opencl_c("random", "lagged_fibonacci"), {"TILE": tile}).fill
        lags = SHORT_LAGS[self._long], self._long
        arguments = words, self._state, self._position, len(words), self._streams, *lags
        if is_cpu:
            return fill(*arguments, global_size=items, local_size=1)
        return self._launch(fill, items, *arguments)

    def _twin(self, count: int) -> NDArray[np.uint32]:
        words, done = np.empty(count, np.uint32), 0
        while done < count:
            step, first = divmod(self._position + done, self._streams)
            streams = slice(first, first + count - done)
            row = self._ring[step % self._long, streams]
            row *= self._ring[(step - SHORT_LAGS[self._long]) % self._long, streams]
            words[done : done + len(row)] = row >> 32
            done += len(row)
        return words
