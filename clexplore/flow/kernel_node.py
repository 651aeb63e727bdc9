"""A kernel as a node. It queues a launch and passes its arguments on, without waiting."""

import copy
import itertools
import sys
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Literal, TypeVar

from clexplore.errors import UnknownNameError, UsageError, suggestion
from clexplore.flow.loans import regions, storages
from clexplore.flow.node import Emitted, FlowNode
from clexplore.kernels.binding import PYOPENCL
from clexplore.kernels.bound import InPlaceCall
from clexplore.kernels.buffer import Buffer, Storage
from clexplore.kernels.geometry import Sizes
from clexplore.kernels.kernel import Kernel
from clexplore.kernels.signature import KernelParameter
from clexplore.kernels.staging import as_array
from clexplore.runtime import history
from clexplore.runtime.device import Device
from clexplore.runtime.events import Timeline
from clexplore.runtime.selection import resolve_opencl

LaunchSize = int | Sequence[int] | Literal["port"] | None
"""A global size, local size or offset. "port" means that it arrives in a message."""
DeviceT = TypeVar("DeviceT")

_SIZES = ("global_size", "local_size", "global_offset")


def round_robin() -> Callable[[Sequence[DeviceT]], DeviceT]:
    """Make a selector that sends a kernel node's launches to the graph's devices in turn.

    Returns:
        A function to pass as the `device` of `Graph.kernel`. Each call of it takes the list of
        devices and returns the next one.

    Example:
        >>> select = cx.flow.round_robin()
        >>> twice = graph.kernel(program.twice, device=select)
        >>> [select(["first", "second"]) for _ in range(3)]
        ['first', 'second', 'first']
    """
    turns = itertools.count()
    return lambda devices: devices[next(turns) % len(devices)]


class KernelNode(FlowNode):
    """A node that launches a kernel, with a port for each of its parameters.

    `global_size`, `local_size` and `global_offset` can be assigned between runs.
    """

    _kind = "kernel"

    def __init__(
        self,
        kernel: Kernel,
        sizes: Sequence[LaunchSize],
        fixed: Mapping[str, object],
        match: str,
        devices: list[Device],
        device: object,
    ) -> None:
        if type(kernel) is not Kernel:
            raise UsageError(
                f"A kernel node needs a kernel of a cx.program or a cell, not {kernel!r}."
            )
        self._kernel, self._devices = kernel, devices or [kernel._program._device]
        self._selector = device if device is None or callable(device) else resolve_opencl(device)
        self._parameters: dict[Hashable, KernelParameter] = {
            each.name: each for each in kernel._signature.parameters
        }
        for name in fixed:
            if name not in self._parameters:
                raise UnknownNameError(
                    f"{kernel._signature} has no {name!r} to fix. "
                    f"{suggestion(name, self._parameters)}"
                )
        self._fixed: dict[Hashable, object] = {}
        self._fix(fixed)
        self.global_size, self.local_size, self.global_offset = sizes
        size_ports = [
            name
            for name, size in zip(_SIZES, sizes, strict=True)
            if isinstance(size, str) and size == "port"
        ]
        if clash := set(size_ports) & set(self._parameters):
            raise UsageError(
                f"{clash.pop()} cannot arrive on a port, because a parameter has that name."
            )
        inputs = [*(name for name in self._parameters if name not in fixed), *size_ports]
        super().__init__(inputs or ["start"], self._parameters, match)
        self.name = kernel.__name__
        places = {name: place for place, name in enumerate([*self.inputs, *self._fixed])}
        self._order = [places[name] for name in self._parameters]
        """Where each argument is among the messages' values followed by the fixed ones."""
        self._size_ports = [(_SIZES.index(name), places[name]) for name in size_ports]

    def fix(self, /, **values: object) -> None:
        """Change arguments that were fixed.

        >>> add.fix(scale=3.0)
        """
        for name in values:
            if name not in self._fixed:
                raise UnknownNameError(
                    f"{name!r} is not a fixed argument of {self.name}. "
                    f"{suggestion(name, self._fixed)}"
                )
        self._fix(values)

    def _fix(self, values: Mapping[str, object]) -> None:
        # A new dict, so that a copy of the node and a launch in progress keep theirs.
        self._fixed = self._fixed | {
            name: self._captured(name, each) for name, each in values.items()
        }
        written = (each for name, each in self._fixed.items() if self._parameters[name].writable)
        self._fixed_memory = regions(self._fixed.values())
        self._overwrites = regions(written)

    def _feeds_a_kernel(self, seen: set[FlowNode]) -> bool:
        return True

    def _captured(self, port: Hashable, value: object) -> object:
        parameter = self._parameters.get(port)
        if value is None or type(value) in (Buffer, int, float):
            return value
        if isinstance(value, PYOPENCL):
            raise UsageError("A flow graph cannot order pyopencl's objects. Use a cx.Buffer.")
        return (
            Buffer(as_array(parameter, value))
            if parameter and parameter.is_memory
            else copy.deepcopy(value)
        )

    def _memory(self, values: Sequence[object]) -> set[Storage]:
        return storages([*self._fixed.values(), *values])

    def _device(self) -> Device:
        if self._selector is None or isinstance(self._selector, Device):
            return self._selector or self._devices[0]
        return resolve_opencl(self._selector(list(self._devices)))

    def _run(self, values: Sequence[object]) -> Emitted:
        given = [*values, *self._fixed.values()]
        for position, name in enumerate(self.inputs):
            if type(given[position]) is not Buffer:
                given[position] = self._captured(name, given[position])
        sizes: list[object] = [
            ... if self.global_size is None else self.global_size,
            ... if self.local_size is None else self.local_size,
            self.global_offset,
        ]
        for size, position in self._size_ports:
            sizes[size] = given[position]
        arguments = [given[position] for position in self._order]
        self._launch(arguments, self._kernel._sizes(arguments, *sizes))
        return zip(self._parameters, arguments, strict=True)

    def _launch(self, arguments: list[object], sizes: Sizes) -> None:
        device, timeline, log = self._device(), Timeline(), self._scheduler.log
        call = self._kernel._bound(arguments, sizes, timeline, None, device)
        if type(call) is InPlaceCall and call.can_start:
            event = call.start(arguments, timeline)
            log.add(self.name, timeline)
            log.track(self.name, event, device)
        else:
            sys.stdout.write(call.run(arguments, timeline))
            log.add(self.name, timeline)
        history.collect(timeline)
