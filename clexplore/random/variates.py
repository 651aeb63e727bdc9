"""Words to numbers in NumPy: the twins of `lanes.cl`, `variates.cl` and `acklam.cl`."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

_CENTRE_TOP = (
    -3.969683028665376e01,
    2.209460984245205e02,
    -2.759285104469687e02,
    1.383577518672690e02,
    -3.066479806614716e01,
    2.506628277459239,
)
_CENTRE_BOTTOM = (
    -5.447609879822406e01,
    1.615858368580409e02,
    -1.556989798598866e02,
    6.680131188771972e01,
    -1.328068155288572e01,
    1.0,
)
_TAIL_TOP = (
    -7.784894002430293e-03,
    -3.223964580411365e-01,
    -2.400758277161838,
    -2.549732539343734,
    4.374664141464968,
    2.938163982698783,
)
_TAIL_BOTTOM = (
    7.784695709041462e-03,
    3.224671290700398e-01,
    2.445134137142996,
    3.754408661907416,
    1.0,
)


def unit(words: NDArray[np.integer]) -> NDArray[np.float64]:
    return (words + 0.5) * 2.0**-32


def normal_pair(
    radial: NDArray[np.integer], angular: NDArray[np.integer]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    radius, angle = np.sqrt(-2 * np.log(unit(radial))), 2 * np.pi * unit(angular)
    return radius * np.cos(angle), radius * np.sin(angle)


def box_muller(words: Sequence[NDArray[np.integer]]) -> list[NDArray[np.float64]]:
    """Four normals of four words."""
    return [*normal_pair(*words[:2]), *normal_pair(*words[2:])]


def inverse_normal(words: NDArray[np.integer]) -> NDArray[np.float64]:
    u = unit(words)
    q, tail = u - 0.5, np.minimum(u, 1 - u)
    normals: NDArray[np.float64] = (
        np.polyval(_CENTRE_TOP, q * q) * q / np.polyval(_CENTRE_BOTTOM, q * q)
    )
    far = tail < 0.02425
    z = np.sqrt(-2 * np.log(tail[far]))
    normals[far] = -np.sign(q[far]) * np.polyval(_TAIL_TOP, z) / np.polyval(_TAIL_BOTTOM, z)
    return normals
