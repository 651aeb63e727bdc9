"""Corrects a wide central bump that reaches over a kink of the mean.

A probability of 0.0001, bumped by 0.01, is flat for nearly all of the lower side. The central slope
is then half of the truth at every width, so narrowing does not notice.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from clexplore.regression.solver import Floats
from clexplore.simulate.narrowing import Estimate

_ERRORS = 5
_TOLERANCE = 0.02
"""The share of a slope by which its two sides may differ through curvature alone."""


def beside_kinks(central: Estimate, means_at: Callable[[float], Floats], step: float) -> Estimate:
    """Takes the side that is straight. If that cannot be told, the error covers both."""

    def size(means: Floats) -> tuple[Floats, NDArray[np.bool_]]:
        value, error = central.sections._replace(means=means).estimate()
        return np.abs(value), np.abs(value) > _ERRORS * error

    def side(step: float) -> tuple[Floats, NDArray[np.bool_]]:
        """Its slope to second order, and whether it bends."""
        near, far = ((means_at(each) - means_at(0.0)) / each for each in (step, 2 * step))
        value, error = central.sections._replace(means=near - far).estimate()
        return 2 * near - far, np.abs(value) > 3 * error

    with np.errstate(invalid="ignore"):
        (above, bends_above), (below, bends_below) = side(step), side(-step)
        jump, is_kinked = size(above - below)
        is_kinked &= jump > _TOLERANCE * size(central.sections.means)[0]
    is_clear = is_kinked & (bends_above != bends_below)
    central.sections.means[is_clear] = np.where(bends_below[..., None], above, below)[is_clear]
    bias = np.where(is_kinked & ~is_clear, np.hypot(central.bias, jump / 2), central.bias)
    return central._replace(bias=bias)
