"""Device memory for hand-written kernels, plain or between guard zones."""

import ctypes
import mmap
import sys

import numpy as np
import pyopencl as cl

from clexplore.kernels.layout import Bytes
from clexplore.runtime.device import Device
from clexplore.runtime.queue import DeviceQueue

_GUARD_BYTES = 8192
_FENCE_BYTES = 8 << 30
"""As far as an int can index floats. It is address space only, and costs no memory."""


class Allocation:
    """A buffer on a device, from which sub-buffers can be taken."""

    def __init__(self, device: Device, size: int, memory: cl.Buffer | None = None) -> None:
        self.size, self.start = size, 0
        self.pending: cl.Event | None = None
        """The last launch on it that nobody waited for."""
        self.whole = self.buffer = memory or cl.Buffer(
            device.context, cl.mem_flags.READ_WRITE, max(size, 1)
        )

    def region(self, offset: int, size: int) -> cl.Buffer:
        return (
            self.whole.get_sub_region(self.start + offset, size) if offset and size else self.buffer
        )

    def settle(self) -> None:
        if self.pending:
            self.pending.wait()


class GuardedAllocation(Allocation):
    """A buffer between two zones of known bytes, which show whether a kernel wrote outside it."""

    def __init__(self, queue: DeviceQueue, size: int) -> None:
        # The second zone runs to the end of its page, so that no byte is left before the fence.
        device, after = queue.device, _GUARD_BYTES + 64 + -(size + 64) % mmap.PAGESIZE
        total = _GUARD_BYTES + size + after
        flags: int = cl.mem_flags.READ_WRITE
        self._host = _fenced(total) if device.type == "cpu" else None
        if self._host is not None:
            flags |= cl.mem_flags.USE_HOST_PTR
        super().__init__(device, size, cl.Buffer(device.context, flags, total, self._host))
        self.start = _GUARD_BYTES
        self.buffer = self.whole.get_sub_region(self.start, max(size, 1))
        # Numbers near 1 as floats and as doubles, so that `+=` changes them. They differ between
        # buffers, so that a copy from one guard zone into another shows too.
        words = np.random.default_rng().integers(
            0x3F800001, 0x40000000, (total - size) // 4 + 1, np.uint32
        )
        self._pattern = np.split(words.view(np.uint8)[: total - size], [_GUARD_BYTES])
        self._found = [np.empty_like(each) for each in self._pattern]
        for pattern, offset in zip(self._pattern, (0, self.start + size), strict=True):
            queue.upload(None, pattern, self.whole, offset)

    def read_guards(self, queue: DeviceQueue) -> None:
        for found, offset in zip(self._found, (0, self.start + self.size), strict=True):
            queue.download(None, self.whole, found, offset)

    def damage(self) -> tuple[str, bool] | None:
        """Where a kernel wrote outside, and whether it may have gone on into other memory."""
        before, after = map(np.not_equal, self._found, self._pattern)
        if not (before.any() or after.any()):
            return None
        escaped = self._host is None and bool(before[:64].any() or after[-64:].any())
        return "past the end" if after.any() else "before the start", escaped


def _fenced(size: int) -> Bytes | None:
    """Memory with no other memory near it, so that a wild index crashes and corrupts nothing."""
    if sys.platform == "win32":  # Python cannot reserve addresses there.
        return None
    pages = size + -size % mmap.PAGESIZE
    try:
        mapping = mmap.mmap(-1, pages + 2 * _FENCE_BYTES, mmap.MAP_PRIVATE, prot=0)
    except OSError:  # Address space is capped. The guard zones still hold.
        return None
    address = np.frombuffer(mapping, np.uint8).ctypes.data + _FENCE_BYTES
    protect = ctypes.pythonapi.mprotect
    if protect(ctypes.c_void_p(address), ctypes.c_size_t(pages), mmap.PROT_READ | mmap.PROT_WRITE):
        return None
    memory = (ctypes.c_uint8 * size).from_address(address)
    memory.mapping = mapping  # type: ignore[attr-defined]
    return np.frombuffer(memory, np.uint8)
