"""The launch sizes that a tuned kernel takes where a call gives none."""

from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from clexplore.errors import InputError
from clexplore.kernels.signature import Signature


class TunedSizes(NamedTuple):
    """The sizes that won, and the arrays that they won on."""

    global_size: object
    local_size: object
    shapes: dict[int, tuple[int, ...]]
    """By position."""
    follows_arrays: bool
    """Whether `global_size` is what a call takes by default."""

    def global_size_for(self, signature: Signature, given: Sequence[object]) -> object:
        for position, shape in () if self.follows_arrays else self.shapes.items():
            if given[position] is not None and (found := shape_of(given[position])) != shape:
                raise InputError(
                    f"{signature.parameters[position].name} has the shape {found}, and the "
                    f"global_size of {self.global_size} was tuned for {shape}. Pass global_size=."
                )
        return None if self.follows_arrays else self.global_size


def shape_of(value: object) -> tuple[int, ...]:
    """A pyopencl buffer has only a size."""
    size = getattr(value, "size", None)
    shape = getattr(value, "shape", None) or ((size,) if size else np.shape(cast(Any, value)))
    return tuple(shape)
