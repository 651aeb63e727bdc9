"""The scaling kernel, `x = alpha * x + beta`, in five precisions."""

from pathlib import Path

import numpy as np

import clexplore as cx
from clexplore.errors import UsageError

SCALE_SOURCE = Path(__file__).with_name("scale.cl")
_PRECISIONS = {"f2": 16, "f4": 32, "f8": 64, "c8": 3232, "c16": 6464}


def scale(
    x: np.ndarray | cx.Buffer,
    alpha: complex,
    beta: complex = 0,
    vw: int = 4,
    wpt: int = 1,
    wgs: int = 64,
) -> None:
    """Compute `x = alpha * x + beta` in place, with hand-written kernels.

    A vectorised kernel does the elements that fill whole work groups, and a general one does the
    rest.

    Args:
        x: A one-dimensional array or Buffer of real or complex floats.
        alpha: The factor.
        beta: The number to add.
        vw: The width of a vector.
        wpt: The number of vectors for each work item.
        wgs: The size of a work group.

    Example:
        >>> scale(x, 2, 1, vw=8)
    """
    if x.dtype.str[1:] not in _PRECISIONS or len(x.shape) != 1:
        raise UsageError(
            f"scale takes one dimension of floats or complex numbers, not {x.dtype} {x.shape}."
        )
    defines = {"PRECISION": _PRECISIONS[x.dtype.str[1:]], "VW": vw, "WPT": wpt, "WGS": wgs}
    program, factors = cx.program(SCALE_SOURCE, defines), (x.dtype.type(alpha), x.dtype.type(beta))
    whole, rest = divmod(len(x), vw * wpt * wgs)
    if whole:
        program.scale_fast(*factors, x[: len(x) - rest], global_size=whole * wgs)
    if rest:
        program.scale(rest, *factors, x[len(x) - rest :], 0, 1, global_size=wgs)
