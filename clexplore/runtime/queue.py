"""A call's access to a device: allocations, copies and launches, each recorded on a timeline."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import TracebackType
from typing import Any, TypeVar

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray
from pyopencl.tools import PooledBuffer

from clexplore.display.units import size_text
from clexplore.errors import DeviceError, DeviceMemoryError
from clexplore.runtime.device import Device
from clexplore.runtime.events import CALC, COPY, Timeline
from clexplore.runtime.forks import refuse_if_forked
from clexplore.runtime.kept_tables import TABLE_BYTES

LEAST_BYTES = 128
_SPARE_BYTES = 256 << 20
"""How much may stay in a device's pool, beyond 1.5 times the last call's largest run. Greeks take
turns between runs of two sizes, and fresh memory would cost more than the runs themselves."""
_MOST_TABLES = 4
_RAW_BYTES = np.dtype("V")

DeviceBuffer = cl.Buffer | PooledBuffer
Argument = bytes | cl.MemoryObjectHolder | cl.LocalMemory | cl.Sampler | None
"""What a kernel can be given. A scalar or a struct is its bytes."""
_Scalar = TypeVar("_Scalar", bound=np.generic)


class DeviceQueue:
    """Queues one call's copies and launches on a device, and owns the buffers that it allocates.

    Use it in a `with` block, which locks the device. At the end of the block the device is idle,
    the buffers are back in its pool, and pyopencl's errors have become `DeviceError`s.
    """

    def __init__(
        self, device: Device, timeline: Timeline, queue: cl.CommandQueue | None = None
    ) -> None:
        """`queue` is one of the device's `copy_queues`. Copies there need not lock the device."""
        refuse_if_forked()
        self.device, self.timeline, self.handle = device, timeline, queue or device.queue
        self._lock = threading.Lock() if queue else device.lock
        self.part: int | None = None
        """The part that the next events belong to."""
        self.memory = 0
        """The bytes of device memory that the call has taken."""
        self._busy = False
        self._buffers: list[PooledBuffer] = []
        self._tables: dict[bytes, cl.Buffer] = {}
        self._copies: list[cl.Event] = []
        """pyopencl waits for a copy as soon as its event is dropped."""

    def __enter__(self) -> "DeviceQueue":
        self._lock.acquire()
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        try:
            self._settle(error)
        finally:
            try:
                self._release()
            finally:
                self._lock.release()

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Like a `with` block on the queue, but repeatable: the buffers stay until `close`."""
        refuse_if_forked()
        with self._lock:
            try:
                yield
            except BaseException as error:
                self._settle(error)
                raise
            self._settle(None)

    def close(self, free_pool: bool) -> None:
        with self._lock:
            self._release()
            if free_pool:
                self.device.pool.free_held()

    def _settle(self, error: BaseException | None) -> None:
        try:
            self.wait()
        except cl.Error as late:
            error = error or late
        if error:
            self._tables = {}  # Their copies may not have been made.
        if isinstance(error, cl.Error):
            raise device_error(self.device, error) from error

    def _release(self) -> None:
        if self._tables:
            self.device.tables.give_back(self._tables)
            self._tables = {}
        for buffer in self._buffers:
            buffer.release()
        largest = self.timeline.most_memory = max(self.timeline.most_memory, self.memory)
        if self._buffers and self.device.pool.managed_bytes > self._kept(largest):
            self.device.pool.free_held()

    def _kept(self, largest: int) -> float:
        return min(1.5 * largest, self.device.capacity.memory) + _SPARE_BYTES

    def check_size(self, size: int, purpose: str | None) -> None:
        if size > self.device.largest_allocation:
            raise DeviceMemoryError(
                f"{size_text(size)} is needed for {purpose}, and {self.device.name} allows "
                f"{size_text(self.device.largest_allocation)} in one piece. Use fewer paths, "
                "less data or single precision."
            )

    def allocate(self, size: int, purpose: str | None) -> PooledBuffer:
        self.check_size(size, purpose)
        self.memory += max(size, LEAST_BYTES)
        self._buffers.append(self.device.pool.allocate(max(size, LEAST_BYTES)))
        return self._buffers[-1]

    def upload(
        self,
        name: str | None,
        array: NDArray[np.generic],
        buffer: DeviceBuffer | None = None,
        offset: int = 0,
    ) -> DeviceBuffer:
        """Copy into `buffer`, or into a new one, which is returned."""
        buffer = buffer or self.allocate(array.nbytes, name)
        data = np.ascontiguousarray(array)
        self._copy(name, data.nbytes, buffer, data, dst_offset=offset, is_blocking=False)
        return buffer

    def upload_table(
        self, name: str, array: NDArray[np.generic], buffer: DeviceBuffer | None = None
    ) -> DeviceBuffer:
        """`upload` for what kernels only read. It may return a buffer that has the data already."""
        buffer = buffer or self.allocate(array.nbytes, name)
        if array.nbytes > TABLE_BYTES or len(self._tables) == _MOST_TABLES:
            return self.upload(name, array, buffer)
        contents = array.tobytes()
        if contents not in self._tables:
            kept, is_filled = self.device.tables.take(contents)
            if not is_filled:
                self.upload(name, array, kept)
            self._tables[contents] = kept
        return self._tables[contents]

    def download(
        self, name: str | None, buffer: DeviceBuffer, array: NDArray[_Scalar], offset: int = 0
    ) -> NDArray[_Scalar]:
        """Copy into `array`, which holds the data after the next `wait`."""
        self._copy(name, array.nbytes, array, buffer, src_offset=offset, is_blocking=False)
        return array

    def clear(self, name: str, buffer: DeviceBuffer, size: int) -> None:
        queued, self._busy = time.perf_counter(), True
        event = cl.enqueue_fill_buffer(self.handle, buffer, np.uint32(0), 0, size)
        self.timeline.on_device(CALC, name, self.part, 0, queued, event, self.device.label)

    def move(
        self, name: str, source: DeviceBuffer, start: int, target: DeviceBuffer, to: int, size: int
    ) -> None:
        """Copy between two buffers on the device."""
        self._copy(name, size, target, source, src_offset=start, dst_offset=to, byte_count=size)

    def copy_image(
        self,
        name: str,
        target: cl.Image | NDArray[np.uint8],
        source: cl.Image | NDArray[np.uint8],
        size: tuple[int, ...],
    ) -> None:
        """Copy an array to an image of this size in pixels, or back."""
        count = sum(each.nbytes for each in (source, target) if isinstance(each, np.ndarray))
        self._copy(name, count, target, source, origin=(0, 0, 0), region=size)

    def _copy(self, name: str | None, size: int, target: Any, source: Any, **how: Any) -> None:
        """A copy with no name is not recorded."""
        if size:
            queued, self._busy = time.perf_counter(), True
            event = cl.enqueue_copy(self.handle, target, source, **how)
            self._copies.append(event)
            if name:
                self.timeline.on_device(
                    COPY, name, self.part, size, queued, event, self.device.label
                )

    def launch(
        self,
        name: str | None,
        kernel: cl.Kernel,
        arguments: Sequence[Argument],
        global_size: tuple[int, ...],
        local_size: tuple[int, ...] | None,
    ) -> cl.Event:
        """A launch with no name is not recorded."""
        set_arguments(kernel, arguments)
        queued, self._busy = time.perf_counter(), True
        event = cl.enqueue_nd_range_kernel(self.handle, kernel, global_size, local_size)
        if name:
            self.timeline.on_device(CALC, name, self.part, 0, queued, event, self.device.label)
        return event

    def relaunch(
        self, name: str, kernel: cl.Kernel, first: bytes, items: int, group: int
    ) -> cl.Event:
        """Launch again with another first argument.

        pyopencl has no quick public way to set one scalar, and a model's run makes hundreds of
        launches that change nothing else. `./run bench kernels` compares the ways.
        """
        kernel._set_arg_buf(0, first)  # type: ignore[attr-defined]
        queued, self._busy = time.perf_counter(), True
        event = cl.enqueue_nd_range_kernel(self.handle, kernel, (items,), (group,))
        self.timeline.on_device(CALC, name, self.part, 0, queued, event, self.device.label)
        return event

    def wait(self) -> None:
        """Block until all that was queued has finished."""
        if self._busy:
            self.handle.finish()
            self._busy = False
            while self._copies:
                self._copies.pop().wait()  # Only this makes the event let go of its array.


def device_error(device: Device, error: cl.Error) -> DeviceError:
    failure = DeviceMemoryError if isinstance(error, cl.MemoryError) else DeviceError
    return failure(f"{device.name} failed: {error}")


def set_arguments(kernel: cl.Kernel, arguments: Sequence[Argument]) -> None:
    """pyopencl is told once which arguments are bytes.

    Untold, it finds that out at each launch by C++ exceptions, which take 10 µs an argument.
    """
    if "clexplore_declared" not in vars(kernel):
        kernel.set_scalar_arg_dtypes(
            [_RAW_BYTES if type(each) is bytes else None for each in arguments]
        )
        vars(kernel)["clexplore_declared"] = True
    kernel.set_args(*arguments)  # type: ignore[arg-type]  # The stubs lack PooledBuffer.
