"""A call whose arguments have passed their checks, and the kinds of argument that it serves.

Binding takes several times as long as a GPU's launch. But apart from the scalars' ranges, its
checks depend only on the arguments' kinds, so a kernel remembers what it has bound by those.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import pyopencl as cl

from clexplore.errors import InputError, KernelFailure, UsageError
from clexplore.kernels.binding import Binding, Local
from clexplore.kernels.buffer import Buffer
from clexplore.kernels.call import KernelCall, LocalBytes, Resident
from clexplore.kernels.capture import STDOUT, captured
from clexplore.kernels.engine import Engine
from clexplore.kernels.isolation import KernelEngine
from clexplore.kernels.signature import Signature
from clexplore.kernels.sized import SizedKernel
from clexplore.kernels.spec import ProgramSpec
from clexplore.runtime.device import Device
from clexplore.runtime.events import Timeline
from clexplore.runtime.forks import refuse_if_forked
from clexplore.runtime.queue import Argument, device_error

Packers = Sequence[Callable[[object], bytes] | None]
"""By position: what gives the bytes of a parameter that is passed by value."""


def kind_of(value: object) -> Hashable:
    """All that binding looks at in a pointer's argument, or None if it must be bound each time."""
    if type(value) is Buffer:
        # The lowest set bit of the offset says which alignments it has.
        return value._dtype, value._shape, value._offset & -value._offset
    return value if type(value) is Local else "null" if value is None else None


def named_error(signature: Signature, error: UsageError | InputError) -> Exception:
    return type(error)(f"{signature}: {error}")


class StagedCall:
    """A call that needs copies, or a worker process. It serves only the arguments that it bound."""

    def __init__(
        self,
        device: Device,
        engine: KernelEngine,
        spec: ProgramSpec,
        call: KernelCall,
        binding: Binding,
        timeout: float | None,
    ) -> None:
        self.device, self.geometry = device, call.geometry
        self._engine, self._spec, self._call = engine, spec, call
        self._binding, self._timeout = binding, timeout

    def run(self, given: Sequence[object], timeline: Timeline) -> str:
        """Returns what the kernel printed."""
        try:
            output = self._engine.run(self._spec, self._call, timeline, self._timeout)
        except (KernelFailure, KeyboardInterrupt) as error:
            _distrust(self._binding.written, self._call.kernel, error)
            raise
        self._binding.finish()
        return output


class InPlaceCall:
    """A call in this process that uses its Buffers where they are.

    It serves any arguments of the kinds that it was bound to, from any thread, and keeps none.
    """

    def __init__(
        self,
        engine: Engine,
        spec: ProgramSpec,
        signature: Signature,
        packers: Packers,
        call: KernelCall,
        timeline: Timeline,
    ) -> None:
        self.device, self.geometry = engine.device, call.geometry
        has_slice = any(isinstance(each, Resident) and each.offset for each in call.arguments)
        self.can_start = "printf" not in spec.text and not has_slice
        """What a kernel prints is caught only while the host waits for it. And PoCL 7.1 crashes if
        a launch ends, and frees its sub-buffer, while another on that memory is being queued."""
        self._engine, self._signature, self._may_print = engine, signature, spec.may_print
        self._kernel = SizedKernel(
            self.device, engine.program(spec, timeline), call.kernel, call.geometry
        )
        self._scalars = [(position, pack) for position, pack in enumerate(packers) if pack]
        self._buffers = [
            (position, each.name, each.size)
            for position, each in enumerate(call.arguments)
            if isinstance(each, Resident)
        ]
        self._written = [at for at, *_ in self._buffers if signature.parameters[at].writable]
        self._template: list[Argument] = [
            cl.LocalMemory(each.size) if isinstance(each, LocalBytes) else None
            for each in call.arguments
        ]
        """The local memory in its places, and gaps for what each call brings."""

    def run(self, given: Sequence[Any], timeline: Timeline) -> str:
        """Launch, and wait. Returns what the kernel printed."""
        arguments, output = self._arguments(given, timeline), ""
        try:
            if self._may_print:
                output = self._printed(arguments, timeline)
            else:
                with self.device.lock:
                    event = self._kernel.enqueue(arguments, timeline)
                event.wait()
            for position in self._written:
                given[position]._storage.host = None
        except cl.Error as error:
            raise device_error(self.device, error) from error
        except KeyboardInterrupt as error:
            _distrust([given[at] for at in self._written], self._signature.name, error)
            self.device.queue.finish()  # It may still be reading the other Buffers.
            raise
        return output

    def _printed(self, arguments: Sequence[Argument], timeline: Timeline) -> str:
        with self.device.lock, captured(STDOUT) as text:
            self._kernel.enqueue(arguments, timeline)
            self.device.queue.finish()  # The driver may hold the text back until then.
        return text.getvalue()

    def start(self, given: Sequence[Any], timeline: Timeline) -> cl.Event:
        """Launch, and do not wait. The queue is in order, so launches cannot race for memory."""
        arguments = self._arguments(given, timeline)
        with self.device.lock:
            event = self._kernel.enqueue(arguments, timeline)
            for position, _, _ in self._buffers:
                given[position]._storage.handle.pending = event
        for position in self._written:
            given[position]._storage.host = None
        return event

    def _arguments(self, given: Sequence[Any], timeline: Timeline) -> list[Argument]:
        refuse_if_forked()
        arguments = self._template.copy()
        try:
            for position, pack in self._scalars:
                arguments[position] = pack(given[position])
            for position, name, size in self._buffers:
                buffer = given[position]
                allocation = buffer._storage.handle_in(self._engine, name, timeline)
                arguments[position] = allocation.region(buffer._offset, size)
        except (UsageError, InputError) as error:
            raise named_error(self._signature, error) from None
        except cl.Error as error:
            raise device_error(self.device, error) from error
        return arguments


def _distrust(written: Sequence[Buffer], kernel: str, error: BaseException) -> None:
    for buffer in written:
        buffer._storage.drop(str(error) or f"The kernel {kernel} was interrupted.")
