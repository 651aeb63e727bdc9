"""Philox-4x32-10 in NumPy, the twin of `philox.cl`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

_LOW = 0xFFFFFFFF


def philox(counter: Sequence[Any], key: Sequence[Any]) -> list[Any]:
    """Four words from a counter of four words and a key of two. Each may be an array."""
    a, b, c, d = (np.asarray(word, dtype=np.uint64) for word in counter)
    low, high = (np.asarray(word, dtype=np.uint64) for word in key)
    for _ in range(10):
        first, second = a * 0xD2511F53, c * 0xCD9E8D57
        a, b, c, d = second >> 32 ^ b ^ low, second & _LOW, first >> 32 ^ d ^ high, first & _LOW
        low, high = (low + 0x9E3779B9) & _LOW, (high + 0xBB67AE85) & _LOW
    return [a, b, c, d]


def path_words(seed: int, paths: Any, number: int, stream: int) -> list[Any]:
    """The words of draws `4 * number` to `4 * number + 3` on each of `paths`."""
    return philox((number, stream, paths & _LOW, paths >> 32), (seed & _LOW, seed >> 32))
