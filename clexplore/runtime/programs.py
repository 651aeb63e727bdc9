"""Builds OpenCL programs, and keeps the most recently used ones in memory."""

import pickle
import re
import sqlite3
import threading
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import cast

import pyopencl as cl
from pyopencl.tools import is_spirv

from clexplore.display.progress import waiting
from clexplore.errors import BuildError, DeviceError
from clexplore.muting import muted
from clexplore.runtime import disk_caches
from clexplore.runtime.device import Device
from clexplore.runtime.events import BUILD, Timeline
from clexplore.runtime.forks import refuse_if_forked
from clexplore.runtime.prototypes import SKIP_HEADER, with_prototypes

ARGUMENT_INFO = "-cl-kernel-arg-info"
_PYOPENCLS_OWN = re.compile(
    r"^(clBuildProgram failed|Build on <|\(options: |\(source saved).*", re.M
)
_CACHES = threading.Lock()
"""Even a look-up reorders an LRUCache."""


def as_written(name: str) -> str:
    """PoCL renames whatever shares a name with a built-in function, such as `step` or `length`."""
    return name.removeprefix("_cl_")


class BuiltProgram:
    """A program that was built for one device, with its kernels by name and the compiler's log."""

    def __init__(self, handle: cl.Program, device: Device) -> None:
        self.handle = handle
        self.log = str(handle.get_build_info(device.handle, cl.program_build_info.LOG)).strip()
        self.kernels = {as_written(kernel.function_name): kernel for kernel in _kernels_of(handle)}
        self.description: object = None
        """For a hand-written program, its signatures once they are known."""
        self.launched: set[Hashable] = set()
        """The shapes of launch that the driver has made machine code for."""
        self._device = device

    @property
    def binary(self) -> bytes:
        """A program has one for each device of its context, and those of the others are empty."""
        devices = cast(list[cl.Device], self.handle.get_info(cl.program_info.DEVICES))
        return bytes(self.handle.binaries[devices.index(self._device.handle)])

    @cached_property
    def largest_group(self) -> int:
        """The most work items in a group that every kernel of the program allows.

        It is below the device's own limit if a kernel needs many registers.
        """
        query, device = cl.kernel_work_group_info.WORK_GROUP_SIZE, self._device.handle
        limits = [kernel.get_work_group_info(query, device) for kernel in self.kernels.values()]
        return min(cast(list[int], limits), default=device.max_work_group_size)


def _kernels_of(program: cl.Program) -> Sequence[cl.Kernel]:
    try:
        return program.all_kernels()
    except (sqlite3.Error, pickle.UnpicklingError, OSError) as error:
        raise DeviceError(
            f"pyopencl's cache in {disk_caches.invoker_folder()} cannot be used: {error}. Delete "
            "it, or set PYOPENCL_NO_CACHE=1, and restart Python."
        ) from None


def build(
    device: Device,
    timeline: Timeline,
    name: str,
    source: str | bytes,
    options: Sequence[str] = (),
    prepare: Callable[[BuiltProgram], None] = lambda program: None,
    is_ours: bool = False,
) -> BuiltProgram:
    """The program of `source`, from memory if it was built before.

    pyopencl or the driver keeps it on disk. `prepare` runs once, and counts as build time.
    `is_ours` says that clexplore wrote the source, so that it needs few of the built-in functions.
    """

    def build_now() -> BuiltProgram:
        with waiting(f"Building {name}"), timeline.on_host(BUILD, name, device=device.label):
            if is_ours and isinstance(source, str) and device.skips_header:
                handle = _compiled_without_header(device, name, source, options)
            else:
                handle = compiled(device, name, source, options)
            program = BuiltProgram(handle, device)
            prepare(program)
        return program

    return cached_program(device, (source, tuple(options)), build_now)


def cached_program(device: Device, key: Hashable, make: Callable[[], BuiltProgram]) -> BuiltProgram:
    """The device's program with this key. `make` is called if there is none."""
    refuse_if_forked()
    with _CACHES:
        program = device.programs.get(key)
    if isinstance(program, BuiltProgram):
        return program
    program = make()
    with _CACHES:
        device.programs[key] = program
    return program


def _compiled_without_header(
    device: Device, name: str, source: str, options: Sequence[str]
) -> cl.Program:
    with suppress(BuildError):
        return compiled(device, name, with_prototypes(source), [*options, *SKIP_HEADER])
    program = compiled(device, name, source, options)
    device.skips_header = False  # The source is sound, so this PoCL needs its header.
    return program


def compiled(device: Device, name: str, source: str | bytes, options: Sequence[str]) -> cl.Program:
    folder = None if device.caches_builds else disk_caches.binary_folder()
    try:
        # What the compiler said is in the log.
        with muted():
            if isinstance(source, str) or is_spirv(source):
                program = cl.Program(device.context, source)
            else:
                program = cl.Program(device.context, [device.handle], [source])
            if ARGUMENT_INFO in options:
                # Touching the program turns off pyopencl's cache, whose binaries have no such info.
                program.get_info(cl.program_info.NUM_DEVICES)
            program.build(list(options), [device.handle], folder)
            return program
    except cl.Error as error:
        log = str(error)
        said = _PYOPENCLS_OWN.sub("", log).strip() or log.strip()
        cause = next((line for line in said.splitlines() if "error" in line), said)
        raise BuildError(f"{device.name} could not build {name}: {cause}", log) from None
