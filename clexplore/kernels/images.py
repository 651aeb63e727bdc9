"""Arrays as images, and samplers."""

import re

import numpy as np
from numpy.typing import NDArray

from clexplore.errors import InputError, UnknownNameError, UsageError, suggestion
from clexplore.kernels.call import ImageFormat, Sampler
from clexplore.kernels.layout import vector
from clexplore.kernels.signature import KernelParameter
from clexplore.kernels.staging import Staged

_AXES = {"image1d_t": 1, "image2d_t": 2, "image3d_t": 3, "image1d_array_t": 2, "image2d_array_t": 3}
_CHANNEL_TYPES = {
    "f": {
        "f4": "FLOAT",
        "f2": "HALF_FLOAT",
        "u1": "UNORM_INT8",
        "u2": "UNORM_INT16",
        "i1": "SNORM_INT8",
        "i2": "SNORM_INT16",
    },
    "i": {"i4": "SIGNED_INT32", "i1": "SIGNED_INT8", "i2": "SIGNED_INT16"},
    "ui": {"u4": "UNSIGNED_INT32", "u1": "UNSIGNED_INT8", "u2": "UNSIGNED_INT16"},
}
_ADDRESSING = ("clamp_to_edge", "clamp", "repeat", "mirrored_repeat", "none")
_FILTERS = ("nearest", "linear")


def sampler(
    normalized: bool = False, addressing: str = "clamp_to_edge", filter: str = "nearest"
) -> Sampler:
    """Make the argument for a kernel's `sampler_t` parameter, which says how to read an image.

    Args:
        normalized: Whether coordinates run from 0 to 1 instead of counting pixels.
        addressing: What a read outside the image gives: "clamp_to_edge", "clamp", "repeat",
            "mirrored_repeat" or "none". The two that repeat need `normalized=True`.
        filter: "nearest" reads the nearest pixel, and "linear" interpolates between pixels.

    Returns:
        A value to pass to the kernel in that parameter's place.

    Example:
        >>> resize(image, smaller, cx.sampler(normalized=True, filter="linear"))
    """
    for what, value, choices in (
        ("addressing", addressing, _ADDRESSING),
        ("filter", filter, _FILTERS),
    ):
        if value not in choices:
            raise UnknownNameError(f"There is no {what} {value!r}. {suggestion(value, choices)}")
    if "repeat" in addressing and not normalized:
        raise InputError(f"Addressing {addressing!r} needs normalized=True.")
    return Sampler(bool(normalized), addressing, filter)


def _access(parameter: KernelParameter, text: str, dtype: np.dtype[np.generic]) -> str:
    """Whether the kernel uses read_imagef, i or ui. With the wrong format they give garbage."""
    call = r"\b(?:read|write)_image(f|i|ui|h)\s*\(\s*"
    found = re.findall(rf"{call}{re.escape(parameter.name)}\b", text) or re.findall(call, text)
    used = {suffix.replace("h", "f") for suffix in found}
    return used.pop() if len(used) == 1 else {"f": "f", "i": "i"}.get(dtype.kind, "ui")


def staged_image(
    parameter: KernelParameter, array: NDArray[np.generic], text: str, careful: bool
) -> Staged:
    """Rows come first and channels last, as in every Python image library."""
    axes = _AXES.get(parameter.type_name)
    if axes is None:
        raise UsageError(f"`{parameter}` takes only a pyopencl Image.")
    channels = array.shape[-1] if array.ndim == axes + 1 else 1
    if array.ndim not in (axes, axes + 1) or channels > 4 or not array.size:
        raise InputError(
            f"`{parameter}` takes an array of {axes} axes, and perhaps one more of up to 4 "
            f"channels, not one of shape {array.shape}."
        )
    formats = _CHANNEL_TYPES[_access(parameter, text, array.dtype)]
    dtype = array.dtype.str[1:] if array.dtype.str[1:] in formats else next(iter(formats))
    staged = Staged(parameter._replace(layout=vector(dtype, channels)), array, careful)
    if channels == 3:  # An image that has no alpha reads as opaque.
        opaque = np.iinfo(dtype).max if "NORM" in formats[dtype] else 1
        staged.transfer.data.view(dtype)[3::4] = opaque
    staged.count = array.shape[:axes][::-1]
    staged.transfer.image = ImageFormat(
        parameter.type_name, staged.count, channels + (channels == 3), formats[dtype]
    )
    return staged
