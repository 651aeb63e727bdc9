"""Work on a device: the one place where buffers are taken, data is copied and kernels launch."""

import time
from collections.abc import Sequence
from types import TracebackType
from typing import Any

import numpy as np
import pyopencl as cl

from clexplore.display.units import size_text
from clexplore.errors import DeviceError, DeviceMemoryError
from clexplore.runtime.device import Device
from clexplore.runtime.events import CALC, COPY, Timeline

_SPARE_BYTES = 256 << 20
"""How much more than the last call used may stay in a device's pool."""


class Work:
    """One call's use of a device. On leaving it the device is idle and the buffers are free."""

    def __init__(self, device: Device, timeline: Timeline) -> None:
        self.device, self.timeline = device, timeline
        self.part: int | None = None
        """The part that the next events belong to."""
        self.memory = 0
        self._buffers: list[Any] = []

    def __enter__(self) -> "Work":
        self.device.lock.acquire()
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        try:
            self.device.queue.finish()
        except cl.Error as late:
            error = error or late
        finally:
            self._release()
        if isinstance(error, cl.Error):
            failure = DeviceMemoryError if isinstance(error, cl.MemoryError) else DeviceError
            raise failure(f"{self.device.name} failed: {error}") from error

    def _release(self) -> None:
        try:
            for buffer in self._buffers:
                buffer.release()
            if self.device.pool.managed_bytes > self.memory + _SPARE_BYTES:
                self.device.pool.free_held()
        finally:
            self.device.lock.release()

    def allocate(self, size: int, purpose: str) -> Any:
        if size > self.device.largest_allocation:
            raise DeviceMemoryError(
                f"{size_text(size)} is needed for {purpose}, and {self.device.name} allows "
                f"{size_text(self.device.largest_allocation)} in one piece. Use fewer paths or "
                "single precision."
            )
        self._buffers.append(self.device.pool.allocate(max(size, 128)))
        self.memory += self._buffers[-1].size
        return self._buffers[-1]

    def upload(self, name: str, array: Any, buffer: Any = None, offset: int = 0) -> Any:
        """Copy into `buffer`, or into a new one, which is returned."""
        buffer = buffer or self.allocate(array.nbytes, name)
        self._copy(name, array, buffer, np.ascontiguousarray(array), dst_offset=offset)
        return buffer

    def download(self, name: str, buffer: Any, array: Any, offset: int = 0) -> Any:
        """Copy into `array`, which holds the data after the next `wait`."""
        self._copy(name, array, array, buffer, src_offset=offset)
        return array

    def _copy(self, name: str, array: Any, target: Any, source: Any, **offset: Any) -> None:
        if array.nbytes:
            queued = time.perf_counter()
            event = cl.enqueue_copy(self.device.queue, target, source, is_blocking=False, **offset)
            self.timeline.on_device(COPY, name, self.part, array.nbytes, queued, event)

    def launch(
        self,
        name: str | None,
        kernel: Any,
        arguments: Sequence[Any],
        global_size: tuple[int, ...],
        local_size: tuple[int, ...] | None,
    ) -> Any:
        """A launch with no name is not recorded. Arguments left off stay as they were."""
        for position, argument in enumerate(arguments):
            kernel.set_arg(position, argument)
        queued = time.perf_counter()
        event = cl.enqueue_nd_range_kernel(self.device.queue, kernel, global_size, local_size)
        if name:
            self.timeline.on_device(CALC, name, self.part, 0, queued, event)
        return event

    def wait(self) -> None:
        self.device.queue.finish()
