"""The mapping from (seed, path, draw) to a number, the twin of `variates.cl`.

It is fixed: a seed gives the same draws in every release. docs/models.md states it.
"""

from collections.abc import Callable
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any

import numpy as np

from clexplore.random import philox

GENERATORS = {"philox": philox.path_words}


@cache
def generator_source(rng: str) -> str:
    """The OpenCL C with which a model's kernels draw."""
    names = f"{rng}.cl", "variates.cl"
    return "\n".join(files(__package__).joinpath(name).read_text("utf-8") for name in names)


def unit(words: Any) -> Any:
    return (words + 0.5) * 2.0**-32


def normal_pair(radial: Any, angular: Any) -> tuple[Any, Any]:
    radius, angle = np.sqrt(-2 * np.log(unit(radial))), 2 * np.pi * unit(angular)
    return radius * np.cos(angle), radius * np.sin(angle)


def path_draws(rng: str, seed: int, paths: range) -> Callable[[str, int], Any]:
    """A function that gives the "normal" or "uniform" draw with a given number on `paths`."""
    numbers = np.arange(paths.start, paths.stop, paths.step, dtype=np.uint64)

    @lru_cache(maxsize=2)
    def four(kind: str, block: int) -> list[Any]:
        words = GENERATORS[rng](seed, numbers, block, int(kind == "uniform"))
        if kind == "uniform":
            return list(map(unit, words))
        return [*normal_pair(*words[:2]), *normal_pair(*words[2:])]

    return lambda kind, number: four(kind, number // 4)[number % 4]
