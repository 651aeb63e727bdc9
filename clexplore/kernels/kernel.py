"""A kernel as a Python function."""

import math
import re
import sys
from collections.abc import Collection, Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any

import pandas as pd

from clexplore.errors import InputError, UsageError, suggestion, warn
from clexplore.kernels import geometry, oclgrind, values
from clexplore.kernels.binding import PYOPENCL, Binding
from clexplore.kernels.bound import InPlaceCall, StagedCall, kind_of, named_error
from clexplore.kernels.call import Geometry, KernelCall
from clexplore.kernels.engine import Engine, engine_of
from clexplore.kernels.geometry import Sizes
from clexplore.kernels.isolation import KernelEngine, isolated_engine_of
from clexplore.kernels.launch import Launch
from clexplore.kernels.second_opinion import compared
from clexplore.kernels.signature import Signature
from clexplore.kernels.spec import ProgramSpec
from clexplore.kernels.text import without_comments
from clexplore.kernels.tuned import TunedSizes
from clexplore.muting import muted
from clexplore.runtime.device import Device
from clexplore.runtime.events import Timeline
from clexplore.runtime.selection import resolve_opencl

_BY_AXIS = "global_size=(columns, rows): for an image, the reverse of its shape"
_BINDINGS_KEPT = 256


class ProgramBase:
    """What a `Kernel` needs of its `Program`, or of a shader, whose device is a `ShaderDevice`."""

    def __init__(self, spec: ProgramSpec, device: Any, engine: KernelEngine, isolate: bool) -> None:
        self._spec, self._device, self._engine, self._isolate = spec, device, engine, isolate
        self.log = ""


class Kernel:
    """A kernel of a built program, which you call like a Python function.

    Get one from a `Program`, as in `program.saxpy`. Pass the kernel's arguments by position or by
    name. NumPy arrays are updated in place, and None is a null pointer. The call returns a
    `Launch`, and also takes these keywords:

    - `global_size` is the number of work items, on one to three axes. By default it is the number
      of elements in the first array, counted in the type of its parameter.
    - `local_size` is the size of a work group. By default it is the kernel's
      `reqd_work_group_size`, or else the driver chooses.
    - `global_offset` is the id of the first work item.
    - `timeout` is the seconds after which to stop the kernel. It needs a program that was built
      with `isolate=True`.

    A kernel from `cx.tune` has its tuned sizes as the defaults.

    Example:
        >>> program.saxpy(2, x, y, local_size=64)
    """

    def __init__(self, program: ProgramBase, signature: Signature) -> None:
        self._program, self._signature = program, signature
        self.__name__ = signature.name
        self._packers = [
            values.packer(each) if each.kind == "value" else None for each in signature.parameters
        ]
        self._pointers = [position for position, pack in enumerate(self._packers) if not pack]
        """The positions of the parameters that are not passed by value."""
        self._remembered: dict[Hashable, InPlaceCall] = {}
        self._tuned: TunedSizes | None = None

    def __call__(
        self,
        /,
        *args: object,
        global_size: object = ...,
        local_size: object = ...,
        global_offset: object = None,
        timeout: float | None = None,
        **named: object,
    ) -> Launch:
        given = self._in_order(args, named)
        return self._launch(
            given, self._sizes(given, global_size, local_size, global_offset), timeout
        )

    def _launch(self, given: Sequence[object], sizes: Sizes, timeout: float | None) -> Launch:
        timeline, program = Timeline(), self._program
        call = self._bound(given, sizes, timeline, timeout)
        if output := call.run(given, timeline):
            sys.stdout.write(output)
        built = program._engine, program._spec, program.log
        return Launch(self.__name__, call.device, timeline, *built, call.geometry, output)

    def check(
        self,
        /,
        *args: object,
        global_size: object = ...,
        local_size: object = ...,
        global_offset: object = None,
        timeout: float | None = None,
        **named: object,
    ) -> pd.DataFrame:
        """Look for bad memory accesses and races, by making the call under Oclgrind.

        It works on copies of the arguments. Oclgrind simulates a device and is slow, so use small
        arrays. It comes with the extra `check`.

        Args:
            *args: The kernel's arguments, as for a call.
            global_size: The number of work items, as for a call.
            local_size: The size of a work group, as for a call.
            global_offset: The id of the first work item, as for a call.
            timeout: The seconds after which to stop the kernel.
            **named: The kernel's arguments by name.

        Returns:
            A frame with a row for each problem on each line of the source, which is empty if none
            was found. Its columns are `line`, `problem`, `count`, `code`, `file`, `work_item` and,
            for a race, `other_line`.

        Example:
            >>> saxpy.check(2, x[:64], y[:64])
        """
        _, call = self._on_copies(
            self._in_order(args, named), global_size, local_size, global_offset
        )
        return oclgrind.report(self._program._spec, call, Timeline(), checked_timeout(timeout))

    def compare(
        self,
        /,
        *args: object,
        global_size: object = ...,
        local_size: object = ...,
        global_offset: object = None,
        timeout: float | None = None,
        **named: object,
    ) -> pd.DataFrame:
        """Make the call on every usable device, and compare the answers.

        Each device runs it with and without the compiler's optimisations. Oclgrind runs it too, if
        it is installed. It works on copies of the arguments.

        Args:
            *args: The kernel's arguments, as for a call.
            global_size: The number of work items, as for a call.
            local_size: The size of a work group, as for a call.
            global_offset: The id of the first work item, as for a call.
            timeout: The seconds after which to stop each call.
            **named: The kernel's arguments by name.

        Returns:
            A frame with a row for each call. `agrees_with` lists the rows with the same answer.
            `difference` is the largest difference from the commonest answer, and `parameter` and
            `index` say where it is. `seconds` is the kernel's time, and `note` says why a call
            failed.

        Example:
            >>> saxpy.compare(2, x[:64], y[:64])
        """
        given = self._in_order(args, named)
        binding, call = self._on_copies(given, global_size, local_size, global_offset)
        return compared(self._program._spec, call, binding.results, checked_timeout(timeout))

    def _on_copies(self, given: Sequence[object], *sizes: object) -> tuple[Binding, KernelCall]:
        program = self._program
        if any(isinstance(value, PYOPENCL) for value in given):
            raise UsageError(
                "check() and compare() run in other processes. Pass NumPy arrays or cx.Buffers, "
                "not pyopencl's."
            )
        binding = Binding(program._device, None, program._spec.text, Timeline(), copies=True)
        return binding, self._bind(binding, program._device, given, self._sizes(given, *sizes))

    def _sizes(
        self, given: Sequence[object], whole: object, group: object, offset: object
    ) -> Sizes:
        """`...` is a size that was left out. None is the plain default, even for a tuned kernel."""
        tuned = self._tuned
        try:
            if whole is ...:
                whole = tuned.global_size_for(self._signature, given) if tuned else None
            if group is ...:
                group = tuned.local_size if tuned else None
            return geometry.requested(whole, group, offset)
        except (UsageError, InputError) as error:
            raise named_error(self._signature, error) from None

    def _bound(
        self,
        given: Sequence[object],
        sizes: Sizes,
        timeline: Timeline,
        timeout: float | None = None,
        chosen: Device | None = None,
    ) -> InPlaceCall | StagedCall:
        """The call with these arguments. On a `chosen` device it is in this process."""
        kinds = [kind_of(given[position]) for position in self._pointers]
        key = chosen, sizes, timeout is None, *kinds
        if remembered := self._remembered.get(key):
            return remembered
        device, engine = (chosen, engine_of(chosen)) if chosen else self._place(given, timeout)
        binding, spec = self._binding(device, engine, timeline), self._program._spec
        call = self._bind(binding, device, given, sizes)
        if not (isinstance(engine, Engine) and engine.runs_in_place(call)):
            return StagedCall(device, engine, spec, call, binding, timeout)
        bound = InPlaceCall(engine, spec, self._signature, self._packers, call, timeline)
        if None not in kinds and not binding.warned:
            if len(self._remembered) >= _BINDINGS_KEPT:
                self._remembered.clear()
            self._remembered[key] = bound
        return bound

    def _binding(self, device: Device, engine: KernelEngine, timeline: Timeline) -> Binding:
        return Binding(device, engine, self._program._spec.text, timeline)

    def _in_order(self, args: Sequence[object], named: Mapping[str, object]) -> Sequence[object]:
        parameters = self._signature.parameters
        if not named and len(args) == len(parameters):
            return args
        names = [parameter.name for parameter in parameters]
        wanted = names[len(args) :]
        if len(args) > len(names):
            problem = f"{len(args)} arguments were given for {len(names)} parameters."
        elif extra := [name for name in named if name not in wanted]:
            choices = [*names, "global_size", "local_size", "global_offset", "timeout"]
            problem = (
                f"{extra[0]} was given twice."
                if extra[0] in names
                else f"It has no parameter {extra[0]!r}. {suggestion(extra[0], choices)}"
            )
        elif missing := [name for name in wanted if name not in named]:
            problem = f"There is no argument for {', '.join(missing)}."
        else:
            return [*args, *(named[name] for name in wanted)]
        raise UsageError(f"{self._signature}: {problem}")

    def _place(self, given: Sequence[object], timeout: float | None) -> tuple[Device, KernelEngine]:
        program = self._program
        contexts = {value.context for value in given if isinstance(value, PYOPENCL)}
        if timeout is not None and (contexts or not program._isolate):
            reason = (
                "pyopencl's objects cannot leave this process"
                if contexts
                else "use cx.program(..., isolate=True)"
            )
            raise UsageError(
                f"{self.__name__}: only an isolated call can be stopped by a timeout; {reason}."
            )
        checked_timeout(timeout)
        if not contexts:
            return program._device, (isolated_engine_of if program._isolate else engine_of)(
                program._device
            )
        if len(contexts) > 1:
            raise InputError(
                f"{self.__name__}: the pyopencl arguments belong to different contexts."
            )
        (context,) = contexts
        device = program._device if context == program._device.context else resolve_opencl(context)
        return device, engine_of(device)

    def _bind(
        self, binding: Binding, device: Device, given: Sequence[object], sizes: Sizes
    ) -> KernelCall:
        signature, (whole, group, offset) = self._signature, sizes
        try:
            for parameter, pack, value in zip(
                signature.parameters, self._packers, given, strict=True
            ):
                if pack:
                    binding.arguments.append(pack(value))
                else:
                    binding.add(parameter, value)
            binding.complete()
            if binding.local_bytes or signature.local_memory:
                _check_local_memory(binding.local_bytes + signature.local_memory, device)
            if whole is None:
                whole = geometry.sizes("global_size", self._default_size(binding, given, group), 0)
            # NVIDIA reports a few bytes of local memory for every kernel.
            tiled = bool(binding.local_bytes) or signature.local_memory > 8
            shape = geometry.checked(
                Geometry(whole, group, offset),
                signature.required_size,
                signature.work_group_limit,
                device.axis_limits,
                tiled,
            )
        except (UsageError, InputError) as error:
            raise named_error(signature, error) from None
        return KernelCall(signature.name, binding.arguments, shape)

    def _is_default_size(self, given: Sequence[object], whole: object, group: object) -> bool:
        device, sizes = self._program._device, self._sizes(given, None, group, None)
        binding = Binding(device, None, self._program._spec.text, Timeline(), copies=True)
        try:
            with muted():
                call = self._bind(binding, device, given, sizes)
        except (UsageError, InputError):
            return False
        return not binding.warned and call.geometry.global_size == geometry.sizes(
            "global_size", whole, 0
        )

    def _default_size(
        self, binding: Binding, given: Sequence[object], group: tuple[int, ...] | None
    ) -> int | tuple[int, ...]:
        if not binding.counts:
            raise UsageError("with no array to count, it needs global_size=.")
        count = binding.counts[self._counted(binding.counts)]
        if isinstance(count, tuple):  # An image's.
            return count
        required = self._signature.required_size or ()
        if len(group or ()) > 1 or math.prod(required[1:]) > 1:
            raise InputError(f"its work groups have several dimensions, so it needs {_BY_AXIS}.")
        if self._reads_second_axis and any(len(getattr(each, "shape", ())) > 1 for each in given):
            warn(
                f"{self.__name__} asks for its place on a second axis, and the default "
                "global_size, "
                f"{count}, has only one. Pass {_BY_AXIS}.",
                RuntimeWarning,
            )
            binding.warned = True
        return count

    def _counted(self, positions: Collection[int]) -> int:
        """Which of these arrays gives the default size."""
        return min(positions)

    @cached_property
    def _reads_second_axis(self) -> bool:
        code = without_comments(self._program._spec.text)
        body = re.search(rf"\b{re.escape(self.__name__)}\s*\((.*?)(\b(__)?kernel\b|\Z)", code, re.S)
        return bool(body and re.search(r"\bget_(global|group)_id\s*\(\s*[12]\s*\)", body[1]))

    def __repr__(self) -> str:
        return f"<kernel {self._signature}>"


def _check_local_memory(size: int, device: Device) -> None:
    if size > (most := device.handle.local_mem_size):
        raise InputError(f"it needs {size:,} bytes of local memory, and the device has {most:,}.")


def checked_timeout(timeout: object) -> float | None:
    if timeout is not None and not (isinstance(timeout, int | float) and 0 < timeout < 1e6):
        raise InputError(f"timeout must be a positive number of seconds, not {timeout!r}.")
    return timeout
