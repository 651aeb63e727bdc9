"""Finds the bias of a band or a bump from one twice as wide, and narrows it while that shows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clexplore.executor.statistics import Sections
from clexplore.regression.solver import Floats

HALVINGS = 7
_TOLERANCE = 1e-3
"""A change of this share of a value is never worth another run."""


class Estimate(NamedTuple):
    """Numbers by section of paths, and what their spread does not show."""

    sections: Sections
    bias: Floats
    diverges: NDArray[np.bool_]
    """Where narrowing leads to no limit."""

    @classmethod
    def unbiased(cls, sections: Sections) -> "Estimate":
        shape = sections.means.shape[:-1]
        return cls(sections, np.zeros(shape), np.zeros(shape, bool))

    def with_error(self) -> tuple[Floats, Floats]:
        value, error = self.sections.estimate()
        return value, np.hypot(error, self.bias)


def narrowed(at_width: Callable[[float], Sections], halvings: int = HALVINGS) -> Estimate:
    """Each number is from the widest of 1, 1/2, 1/4... that agrees with twice that width.

    The change between the two is three times a bias of second order, and equals one of first order.
    """
    wide = at_width(2.0)
    found = Estimate.unbiased(wide._replace(means=wide.means.copy()))
    waiting, earlier = ~found.diverges, np.full(found.bias.shape, np.inf)
    for step in range(halvings + 1):
        narrow = at_width(0.5**step)
        value, error = narrow.estimate()
        with np.errstate(invalid="ignore"):
            change, noise = narrow._replace(means=wide.means - narrow.means).estimate()
        change, noise = np.abs(change), np.nan_to_num(noise)
        found.sections.means[waiting] = narrow.means[waiting]
        found.bias[waiting] = np.sqrt(np.maximum(change**2 - noise**2, 0) / 2)[waiting]
        waiting &= change > np.fmax(np.fmax(3 * noise, error), _TOLERANCE * np.abs(value))
        # What is left of a change once it has shrunk a hundredfold is rounding.
        found.diverges[...] = waiting & (change > 0.6 * earlier)
        if not waiting.any():
            break
        wide, earlier = narrow, change
    return found
