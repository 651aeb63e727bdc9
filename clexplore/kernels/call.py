"""One launch of a kernel as plain data, so that it can be sent to a worker process."""

from dataclasses import dataclass
from typing import NamedTuple

import pyopencl as cl

from clexplore.kernels.layout import Bytes


class ImageFormat(NamedTuple):
    """An image's OpenCL type, its size in pixels, and its channels."""

    type_name: str
    size: tuple[int, ...]
    """Width first."""
    channels: int
    channel_type: str


@dataclass(eq=False, slots=True)
class Transfer:
    """Host memory that is copied to the device, and into `result` afterwards if there is one."""

    name: str
    data: Bytes
    result: Bytes | None = None
    image: ImageFormat | None = None


class Resident(NamedTuple):
    """A range of bytes of memory that stays on the device."""

    name: str
    handle: object
    """What the engine's `store` returned."""
    offset: int
    size: int
    writable: bool


class LocalBytes(NamedTuple):
    """Local memory for each work group."""

    size: int


class Sampler(NamedTuple):
    """How an image is read. Made by `cx.sampler`."""

    normalized: bool
    addressing: str
    filter: str


class Geometry(NamedTuple):
    """The sizes of a launch, in work items."""

    global_size: tuple[int, ...]
    local_size: tuple[int, ...] | None
    global_offset: tuple[int, ...] | None


CallArgument = (
    bytes | Transfer | Resident | LocalBytes | Sampler | cl.MemoryObjectHolder | cl.Sampler | None
)
"""A scalar or a struct is its bytes, and None is a null pointer."""


class KernelCall(NamedTuple):
    """The name of a kernel, with its converted arguments and its checked sizes."""

    kernel: str
    arguments: list[CallArgument]
    geometry: Geometry
