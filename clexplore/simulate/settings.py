"""The checked settings of one run."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from clexplore.bounds import whole_number
from clexplore.compiler.library import Target
from clexplore.errors import InputError, UnknownNameError, suggestion
from clexplore.graph.ssa import Inputs
from clexplore.random.draws import GENERATORS, generator_source
from clexplore.runtime.device import Device
from clexplore.runtime.precision import PRECISIONS, precision_on
from clexplore.runtime.selection import Choice

DEFAULT_PATHS = 100_000


@dataclass(frozen=True)
class Settings:
    paths: int
    seed: int
    rng: str
    precision: str
    device: Choice

    @property
    def dtype(self) -> type[np.floating[Any]]:
        return PRECISIONS[self.precision]

    @cached_property
    def target(self) -> Target:
        """For the interpreter, a GPU's, so that its run has parts and source to show."""
        bits, generator = np.finfo(self.dtype).bits, generator_source(self.rng)
        if not isinstance(self.device, Device):
            return Target(bits, generator=generator)
        width, group, _ = self.device.profile
        return Target(bits, self.device.double, width, group, self.device.type == "cpu", generator)


def checked(
    paths: Any, seed: Any, rng: Any, precision: Any, device: Choice, inputs: Inputs | None = None
) -> Settings:
    precision = precision_on(device, precision)
    if not isinstance(rng, str) or rng not in GENERATORS:
        raise UnknownNameError(f"There is no rng {rng!r}. {suggestion(rng, GENERATORS)}")
    return Settings(
        _paths(paths, inputs), whole_number("seed", seed, bits=64), rng, precision, device
    )


def _paths(paths: Any, inputs: Inputs | None) -> int:
    fixed = len(inputs.columns[0]) if inputs and inputs.columns else None
    if paths is None:
        return fixed or DEFAULT_PATHS
    count = whole_number("paths", paths, least=1, bits=48)
    if fixed and count != fixed:
        raise InputError(
            f"paths is {count:,}, but the cx.pathwise data has {fixed:,} rows. Leave paths out."
        )
    return count
