"""The one place where programs are built."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import pyopencl as cl

from clexplore.errors import BuildError
from clexplore.runtime.device import Device
from clexplore.runtime.events import BUILD, Timeline

_PROGRAMS_KEPT = 128


class Program:
    def __init__(self, handle: Any, device: Device) -> None:
        self.handle = handle
        self.log = str(handle.get_build_info(device.handle, cl.program_build_info.LOG)).strip()
        self.kernels = {kernel.function_name: kernel for kernel in handle.all_kernels()}


def build(
    device: Device,
    timeline: Timeline,
    name: str,
    source: str,
    options: Sequence[str] = (),
    prepare: Callable[[Program], None] = lambda program: None,
) -> Program:
    """The program of `source`, from memory if it was built before.

    pyopencl or the driver keeps it on disk. `prepare` runs once, and counts as build time.
    """
    key = source, tuple(options)
    if key not in device.programs:
        with timeline.on_host(BUILD, name):
            program = Program(_compiled(device, name, source, options), device)
            prepare(program)
        device.programs[key] = program
        if len(device.programs) > _PROGRAMS_KEPT:
            device.programs.popitem(last=False)
    device.programs.move_to_end(key)
    built: Program = device.programs[key]
    return built


def _compiled(device: Device, name: str, source: str, options: Sequence[str]) -> Any:
    try:
        with warnings.catch_warnings(action="ignore"):  # What the compiler said is in the log.
            return cl.Program(device.context, source).build(list(options), [device.handle])
    except cl.Error as error:
        log = str(error)
        cause = next((line for line in log.splitlines() if "error" in line), log.strip())
        raise BuildError(f"{device.name} could not build {name}: {cause}", log) from None
