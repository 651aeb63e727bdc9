"""Converts a user's arguments to those of a `KernelCall`, and writes the results back."""

import itertools
from collections.abc import Hashable
from functools import lru_cache
from typing import Any, NamedTuple, cast

import numpy as np
import pyopencl as cl
import pyopencl.array
from numpy.typing import NDArray

from clexplore.errors import DeviceMemoryError, InputError, UsageError
from clexplore.kernels import staging
from clexplore.kernels.buffer import Buffer, Storage
from clexplore.kernels.call import CallArgument, LocalBytes, Resident, Sampler
from clexplore.kernels.images import staged_image
from clexplore.kernels.isolation import KernelEngine
from clexplore.kernels.layout import Bytes
from clexplore.kernels.signature import KernelParameter
from clexplore.quantities import whole_number
from clexplore.runtime.device import Device
from clexplore.runtime.events import Timeline

PYOPENCL = (cl.MemoryObjectHolder, cl.array.Array, cl.Sampler)


class Local(NamedTuple):
    """A count of elements in local memory. Made by `cx.local`."""

    elements: int


def local(count: int) -> Local:
    """Make the argument for a kernel's `local` pointer.

    Args:
        count: How many elements of the pointer's type each work group gets.

    Returns:
        A value to pass to the kernel in that parameter's place.

    Example:
        >>> reduce(x, sums, cx.local(64), local_size=64)
    """
    return Local(whole_number("The count of cx.local", count, least=1))


@lru_cache(maxsize=1024)
def _count_if_laid_out(
    parameter: KernelParameter, dtype: np.dtype[np.generic], shape: tuple[int, ...]
) -> int | None:
    # Only the shape and the type are looked at, so the pages of this array are never touched.
    stand_in = np.empty(shape, dtype)
    return (
        staging.count_of(parameter, stand_in) if staging.is_laid_out(parameter, stand_in) else None
    )


class Binding:
    """The arguments of one call. `add` each, `complete` before the launch and `finish` after."""

    def __init__(
        self,
        device: Device,
        engine: KernelEngine | None,
        text: str,
        timeline: Timeline,
        copies: bool = False,
    ) -> None:
        self._device, self._engine, self._text, self._timeline = device, engine, text, timeline
        self._copies = copies
        """Whether Buffers go as arrays, and so stay where they are."""
        self.arguments: list[CallArgument] = []
        self.counts: dict[int, int | tuple[int, ...]] = {}
        """By position: the global size that each array suggests."""
        self.local_bytes = 0
        self.warned = False
        """A call that drew a warning is not remembered, so that the next such call warns too."""
        self.written: list[Buffer] = []
        self._buffers: list[tuple[KernelParameter, Buffer]] = []
        self._arrays: dict[int, tuple[KernelParameter, NDArray[np.generic]]] = {}
        self._staged: list[staging.Staged] = []
        self._converted: dict[Storage, Bytes] = {}
        self._changed: set[Storage] = set()

    def add(self, parameter: KernelParameter, value: object) -> None:
        argument: CallArgument = None  # `_stage` fills in those of arrays.
        if parameter.kind == "local":
            argument = self._local(parameter, value)
        elif parameter.kind == "sampler":
            if not isinstance(value, Sampler | cl.Sampler):
                raise UsageError(
                    f"`{parameter}` takes cx.sampler(...), not {type(value).__name__}."
                )
            argument = value
        elif type(value) is Buffer:
            argument = self._buffer(parameter, value)
        elif isinstance(value, PYOPENCL):
            argument = self._pyopencl(parameter, value)
        elif isinstance(value, Local | Sampler):
            raise UsageError(
                f"`{parameter}` takes an array, not cx.{type(value).__name__.lower()}()."
            )
        elif value is not None or parameter.kind == "image":
            self._array(parameter, staging.as_array(parameter, value))
        self.arguments.append(argument)

    def _local(self, parameter: KernelParameter, value: object) -> LocalBytes:
        if not isinstance(value, Local | cl.LocalMemory):
            raise UsageError(f"`{parameter}` takes cx.local(count), not {type(value).__name__}.")
        size = (
            value.elements * (parameter.layout.size or 1)
            if isinstance(value, Local)
            else value.size
        )
        self.local_bytes += size
        return LocalBytes(size)

    def _array(self, parameter: KernelParameter, array: NDArray[np.generic]) -> None:
        """Arrays are staged last, when it is known which of them overlap."""
        if parameter.kind != "image":
            size = parameter.layout.size if parameter.layout.leaves else array.itemsize
            self._check_size(parameter, staging.count_of(parameter, array) * size)
        self._arrays[len(self.arguments)] = parameter, array

    def _buffer(self, parameter: KernelParameter, buffer: Buffer) -> Resident | None:
        count = (
            None
            if parameter.kind == "image"
            else _count_if_laid_out(parameter, buffer._dtype, buffer._shape)
        )
        if count is None or self._copies or self._engine is None:
            self._array(parameter, self._on_host(buffer, parameter.writable))
            return None
        self.counts[len(self.arguments)], size = count, buffer.nbytes
        self._check_size(parameter, size)
        self._check_allocation(parameter, buffer._storage.size)
        self._buffers.append((parameter, buffer))
        if parameter.writable:
            self.written.append(buffer)
        handle = buffer._storage.handle_in(self._engine, parameter.name, self._timeline)
        return Resident(parameter.name, handle, buffer._offset, size, parameter.writable)

    def _on_host(self, buffer: Buffer, writable: bool) -> NDArray[np.generic]:
        """A view of one copy of all its memory, so that slices of it still overlap."""
        storage = buffer._storage
        if storage not in self._converted:
            self._converted[storage] = storage.read(0, storage.size, self._timeline)
        if writable:
            self._changed.add(storage)
        return (
            self._converted[storage][buffer._offset :][: buffer.nbytes]
            .view(buffer.dtype)
            .reshape(buffer.shape)
        )

    def _pyopencl(self, parameter: KernelParameter, value: Any) -> CallArgument:
        if isinstance(value, cl.Sampler) or isinstance(value, cl.Image) != (
            parameter.kind == "image"
        ):
            raise UsageError(f"`{parameter}` cannot take a pyopencl {type(value).__name__}.")
        if isinstance(value, cl.array.Array):
            count = _count_if_laid_out(parameter, value.dtype, value.shape)
            if (
                count is None
                or not value.flags.c_contiguous
                or value.offset % self._device.alignment
            ):
                raise UsageError(
                    f"`{parameter}` cannot read this pyopencl array of {value.dtype} in place. "
                    "It needs the "
                    "parameter's type, C order, and an offset that is a multiple of "
                    f"{self._device.alignment} bytes."
                )
            value.finish()
            if value.queue:
                value.queue.finish()
            memory: Any = value.base_data
            whole: Any = cl.Buffer.from_int_ptr(memory.int_ptr)
            value = whole.get_sub_region(value.offset, value.nbytes) if value.offset else whole
        else:
            count = (
                value.shape
                if parameter.kind == "image"
                else value.size // (parameter.layout.size or 1)
            )
        self.counts[len(self.arguments)] = count
        return cast(cl.MemoryObjectHolder, value)

    def _check_allocation(self, parameter: KernelParameter, size: int) -> None:
        if size > (most := self._device.largest_allocation):
            raise DeviceMemoryError(
                f"{parameter.name} has {size:,} bytes, and the largest allocation of "
                f"{self._device.name} is {most:,}. Split it, and make a call for each piece."
            )

    def _check_size(self, parameter: KernelParameter, size: int) -> None:
        self._check_allocation(parameter, size)
        if parameter.kind == "constant" and size > (
            most := self._device.handle.max_constant_buffer_size
        ):
            raise InputError(
                f"`{parameter}` has {size:,} bytes, and constant memory holds {most:,}. Make it "
                "global const."
            )

    def complete(self) -> None:
        if len(self._buffers) > 1:
            self._check_slices()
        if self._changed and any(buffer._storage in self._changed for buffer in self.written):
            raise UsageError("one Buffer is written as two types, and one would undo the other.")
        if self._arrays:
            self._stage()

    def _check_slices(self) -> None:
        """A slice that cannot be aligned is a copy, which an overlapping one would not see."""
        step = self._device.alignment
        for (first, a), (second, b) in itertools.combinations(self._buffers, 2):
            if a._storage is not b._storage or not (first.writable or second.writable):
                continue
            overlap = a._offset < b._offset + b.nbytes and b._offset < a._offset + a.nbytes
            if overlap and (a._offset % step or b._offset % step):
                raise InputError(
                    f"{first.name} and {second.name} are overlapping slices of one Buffer, so "
                    "each must "
                    f"start at a multiple of {step} bytes ({step / a.dtype.itemsize:g} of its "
                    "elements)."
                )

    def _stage(self) -> None:
        written = [array for parameter, array in self._arrays.values() if parameter.writable]
        pairs = itertools.combinations(written, 2)
        careful = (
            self._copies
            or any(not array.flags.writeable for array in written)
            or any(np.may_share_memory(*pair) for pair in pairs)
        )
        # One array passed twice is one piece of memory, as it would be in C.
        same: dict[Hashable, staging.Staged] = {}
        for position, (parameter, array) in sorted(
            self._arrays.items(), key=lambda item: not item[1][0].writable
        ):
            key: Hashable
            if parameter.kind == "image":
                key, staged = position, staged_image(parameter, array, self._text, careful)
            else:
                key = array.ctypes.data, array.shape, array.strides, array.dtype, parameter.layout
                staged = same.get(key) or staging.Staged(parameter, array, careful)
            same[key] = staged
            self.arguments[position], self.counts[position] = staged.transfer, staged.count
        self._staged = list(same.values())

    def results(self) -> dict[str, NDArray[np.generic]]:
        """Copies of what the kernel left in its arrays, by parameter. It needs `copies`."""
        return {name: array for staged in self._staged for name, array in staged.results()}

    def finish(self) -> None:
        for buffer in self.written:
            buffer._storage.host = None
        # Every array is checked before any is written.
        for given, after, changed in [
            change for staged in self._staged for change in staged.changes()
        ]:
            np.copyto(given, after, casting="unsafe", where=changed)
        for storage in self._changed:
            storage.write(0, self._converted[storage], self._timeline)
