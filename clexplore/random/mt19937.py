"""The Mersenne Twister. Its twin is NumPy's own `RandomState`."""

import numpy as np
from numpy.typing import NDArray

from clexplore.kernels.buffer import Buffer
from clexplore.kernels.kernel import Kernel
from clexplore.kernels.launch import Launch
from clexplore.packaged import opencl_c
from clexplore.random.generator import Generator, group_limit

_STATE_WORDS = 624


class MT19937(Generator):
    """The Mersenne Twister, with the words of `np.random.RandomState(seed)` and ORE's normals.

    Args:
        seed: A whole number of up to 32 bits.
        device: The device that draws, named as for `cx.use`. By default it is the current one.

    Example:
        >>> cx.random.MT19937(42).normal(2)
    """

    def __init__(self, seed: int = 42, device: object = None) -> None:
        super().__init__(seed, device, seed_bits=32)
        self._numpy = np.random.RandomState(self._seed)
        self._state = Buffer(self._numpy.get_state(legacy=False)["state"]["key"])

    def _fill(self, words: Buffer) -> Launch:
        # The seeded state counts as used up, so the stream starts with a twist.
        used = (self._position - 1) % _STATE_WORDS + 1
        fill, group = self._kernel()
        return fill(words, self._state, used, len(words), global_size=group, local_size=group)

    def _kernel(self) -> tuple[Kernel, int]:
        """The size of the group is compiled in, and only a built kernel tells its limit."""
        device = self._opencl
        group = 1 if device.type == "cpu" else min(256, device.handle.max_work_group_size)
        while True:
            fill = self._program(opencl_c("random", "mt19937"), {"GROUP": group}).fill
            if group <= group_limit(fill):
                return fill, group
            group = group_limit(fill)

    def _twin(self, count: int) -> NDArray[np.uint32]:
        return self._numpy.randint(0, 2**32, count, dtype=np.uint32)
