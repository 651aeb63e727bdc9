"""Builds and launches hand-written kernels in this process."""

import time
from collections import deque
from collections.abc import Callable
from contextlib import nullcontext, suppress
from functools import cache
from typing import Any, cast

import pyopencl as cl

from clexplore.errors import InputError, OverrunError
from clexplore.kernels import loading
from clexplore.kernels.allocations import Allocation, GuardedAllocation
from clexplore.kernels.call import CallArgument, KernelCall, LocalBytes, Resident, Sampler, Transfer
from clexplore.kernels.capture import STDOUT, captured
from clexplore.kernels.sized import SizedKernel
from clexplore.kernels.spec import ProgramSpec
from clexplore.runtime.assembly import assembly_of
from clexplore.runtime.device import Device
from clexplore.runtime.events import Timeline
from clexplore.runtime.programs import BuiltProgram, cached_program
from clexplore.runtime.queue import Argument, DeviceBuffer, DeviceQueue

_LARGEST_RECYCLED = 16 << 20
_CHANNEL_ORDERS = {1: "R", 2: "RG", 4: "RGBA"}
_IMAGE_KINDS = {"image1d_array_t": "IMAGE1D_ARRAY", "image2d_array_t": "IMAGE2D_ARRAY"}


class Engine:
    """Builds programs, holds Buffers' memory and runs kernel calls on one device.

    A worker process has a `guarded` one, which puts guard zones around every buffer, and leaves
    what kernels print in the worker's output.
    """

    def __init__(self, device: Device, guarded: bool = False, catches_output: bool = True) -> None:
        self.device, self.guarded, self._catches_output = device, guarded, catches_output
        self.generation, self.last_death = 0, ""
        """As in `IsolatedEngine`. They never change here, since there is no worker to die."""
        self.spare: list[GuardedAllocation] = []
        """The last launch's guarded allocations, which the next is likely to want again."""
        self._freed: deque[Allocation] = deque(maxlen=16)
        self.on_start: Callable[[], None] | None = None

    def program(self, spec: ProgramSpec, timeline: Timeline) -> BuiltProgram:
        return cached_program(
            self.device, spec.digest, lambda: loading.built(self.device, spec, timeline)
        )

    def describe(self, spec: ProgramSpec, timeline: Timeline) -> loading.Description:
        program = self.program(spec, timeline)
        if not isinstance(program.description, loading.Description):
            program.description = loading.described(self.device, spec, program, timeline)
        return program.description

    def binary(self, spec: ProgramSpec, timeline: Timeline) -> bytes:
        return self.program(spec, timeline).binary

    def assembly(self, spec: ProgramSpec, timeline: Timeline) -> str:
        return assembly_of(self.program(spec, timeline), self.device)

    def store(self, size: int, transfer: Transfer, timeline: Timeline) -> Allocation:
        """Returns the handle of new memory that holds the data, and lives as long as the handle."""
        with DeviceQueue(self.device, timeline, self.device.copy_queues[0]) as queue:
            queue.check_size(size, transfer.name)
            allocation = (
                GuardedAllocation(queue, size) if self.guarded else self._plain_allocation(size)
            )
            queue.upload(transfer.name, transfer.data, allocation.buffer)
        return allocation

    def _plain_allocation(self, size: int) -> Allocation:
        for _ in range(len(self._freed)):
            with suppress(IndexError):  # Another thread took the last.
                allocation = self._freed.popleft()
                if allocation.size == size:
                    allocation.settle()
                    return allocation
        return Allocation(self.device, size)

    def recycle(self, allocation: object) -> None:
        """New device memory costs more than a copy into it, so a stream of messages reuses it."""
        if isinstance(allocation, Allocation) and allocation.size <= _LARGEST_RECYCLED:
            self._freed.append(allocation)

    def write(self, place: Resident, transfer: Transfer, timeline: Timeline) -> None:
        with DeviceQueue(self.device, timeline, self.device.copy_queues[0]) as queue:
            (allocation := cast(Allocation, place.handle)).settle()
            queue.upload(place.name, transfer.data, allocation.buffer, place.offset)

    def read(self, place: Resident, transfer: Transfer, timeline: Timeline) -> None:
        assert transfer.result is not None
        with DeviceQueue(self.device, timeline, self.device.copy_queues[1]) as queue:
            (allocation := cast(Allocation, place.handle)).settle()
            queue.download(place.name, allocation.buffer, transfer.result, place.offset)

    def run(
        self, spec: ProgramSpec, call: KernelCall, timeline: Timeline, timeout: float | None = None
    ) -> str:
        """Returns what the kernel printed. `timeout` is kept by a worker's proxy."""
        program = self.program(spec, timeline)
        with DeviceQueue(self.device, timeline) as queue:
            launch = _Launch(self, queue, call)
            catches = spec.may_print and self._catches_output
            with captured(STDOUT) if catches else nullcontext() as printed:
                launch.run(program)
            launch.finish()
        return printed.getvalue() if printed else ""

    def runs_in_place(self, call: KernelCall) -> bool:
        """Whether it is one launch, with no copy before or after it and nothing to release."""
        # NVIDIA's driver crashes if overlapping sub-buffers are released oldest first. So on
        # that driver they live for one `run` only, and are released newest first.
        step, only_whole = self.device.alignment, self.device.is_nvidia
        return 0 not in call.geometry.global_size and all(
            not (each.offset if only_whole else each.offset % step)
            if isinstance(each, Resident)
            else isinstance(each, bytes | LocalBytes | None)
            for each in call.arguments
        )


@cache
def engine_of(device: Device) -> Engine:
    return Engine(device)


class _Launch:
    """One kernel call on the device: its arguments are copied in, and its results out."""

    def __init__(self, engine: Engine, queue: DeviceQueue, call: KernelCall) -> None:
        self.engine, self.queue, self.call = engine, queue, call
        self.allocations: dict[GuardedAllocation, str] = {}
        """Those with guard zones, and the parameter that each is for."""
        self.afterwards: list[Callable[[], object]] = []
        self.temporary: list[GuardedAllocation] = []
        self.placed: dict[Transfer, Argument] = {}
        self.arguments = [self._argument(argument) for argument in call.arguments]

    def _argument(self, argument: CallArgument) -> Argument:
        if isinstance(argument, Resident):
            return self._resident(argument)
        if isinstance(argument, Transfer):
            if argument not in self.placed:
                place = self._image if argument.image else self._transfer
                self.placed[argument] = place(argument)
            return self.placed[argument]
        if isinstance(argument, LocalBytes):
            return cl.LocalMemory(argument.size)
        if isinstance(argument, Sampler):
            modes = (
                getattr(cl.addressing_mode, argument.addressing.upper()),
                getattr(cl.filter_mode, argument.filter.upper()),
            )
            return cl.Sampler(self.queue.device.context, argument.normalized, *modes)
        return argument

    def _scratch(self, name: str, size: int) -> DeviceBuffer:
        if self.queue.device.type == "simulator":  # It checks accesses against the exact size.
            return Allocation(self.queue.device, size).buffer
        if not self.engine.guarded:
            return self.queue.allocate(size, name)
        self.queue.check_size(size, name)
        allocation = next(
            (
                each
                for each in self.engine.spare
                if each.size == size and each not in self.temporary
            ),
            None,
        )
        self.temporary.append(allocation or GuardedAllocation(self.queue, size))
        self.allocations[self.temporary[-1]] = name
        return self.temporary[-1].buffer

    def _transfer(self, transfer: Transfer) -> Argument:
        buffer = self._scratch(transfer.name, transfer.data.nbytes)
        self.queue.upload(transfer.name, transfer.data, buffer)
        if (result := transfer.result) is not None:
            self.afterwards.append(lambda: self.queue.download(transfer.name, buffer, result))
        return buffer

    def _resident(self, place: Resident) -> DeviceBuffer:
        name, handle, offset, size, writable = place
        allocation = cast(Allocation, handle)
        if isinstance(allocation, GuardedAllocation):
            self.allocations[allocation] = name
        if not size or offset % self.queue.device.alignment == 0:
            return allocation.region(offset, size)
        # A sub-buffer cannot start here, so the kernel works on a copy made on the device.
        buffer = self._scratch(name, size)
        self.queue.move(name, allocation.buffer, offset, buffer, 0, size)
        if writable:
            self.afterwards.append(
                lambda: self.queue.move(name, buffer, 0, allocation.buffer, offset, size)
            )
        return buffer

    def _image(self, transfer: Transfer) -> Argument:
        assert transfer.image
        type_name, size, channels, channel_type = transfer.image
        pixel = cl.ImageFormat(
            getattr(cl.channel_order, _CHANNEL_ORDERS[channels]),
            getattr(cl.channel_type, channel_type),
        )
        descriptor: Any = cl.ImageDescriptor()
        descriptor.image_type = getattr(
            cl.mem_object_type, _IMAGE_KINDS.get(type_name, f"IMAGE{len(size)}D")
        )
        is_array = type_name in _IMAGE_KINDS
        descriptor.shape, descriptor.array_size = (size[:-1], size[-1]) if is_array else (size, 0)
        descriptor.pitches = 0, 0
        try:
            image = cl.Image(
                self.queue.device.context, cl.mem_flags.READ_WRITE, pixel, desc=descriptor
            )
        except cl.Error as error:
            raise InputError(
                f"{transfer.name}: the device has no {size} image of {pixel}. {error}"
            ) from None
        self.queue.copy_image(transfer.name, image, transfer.data, size)
        if (result := transfer.result) is not None:
            self.afterwards.append(
                lambda: self.queue.copy_image(transfer.name, result, image, size)
            )
        return image

    def run(self, program: BuiltProgram) -> None:
        if 0 not in self.call.geometry.global_size:
            try:
                self._start(program)
                for allocation in self.allocations:
                    allocation.read_guards(self.queue)
            finally:  # The launch did not go through `self.queue`, which may think itself idle.
                self.queue.handle.finish()
        while self.arguments:  # Newest first; see `Engine.runs_in_place`.
            self.arguments.pop()

    def _start(self, program: BuiltProgram) -> None:
        kernel = SizedKernel(self.queue.device, program, self.call.kernel, self.call.geometry)
        on_start, compiles = self.engine.on_start, kernel.compiles
        if on_start and not compiles:  # NVIDIA's driver queues a kernel that prints, and waits.
            on_start()
        event = kernel.enqueue(self.arguments, self.queue.timeline)
        if on_start and compiles:
            while event.command_execution_status > cl.command_execution_status.RUNNING:
                time.sleep(0.001)
            on_start()

    def finish(self) -> None:
        self.engine.spare = []
        for allocation, name in (
            self.allocations.items() if 0 not in self.call.geometry.global_size else ()
        ):
            if damage := allocation.damage():
                raise OverrunError(f"wrote {damage[0]} of {name}", escaped=damage[1])
        self.engine.spare = self.temporary
        for action in self.afterwards:
            action()
