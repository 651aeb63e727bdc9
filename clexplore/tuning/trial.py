"""One configuration: build it, check its answer, and only then time it."""

import hashlib
import os
import pickle
import statistics
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from clexplore.errors import (
    CompilerWarning,
    Error,
    Interrupted,
    KernelFailure,
    KernelTimeoutError,
    UnknownNameError,
    suggestion,
)
from clexplore.kernels import text
from clexplore.kernels.agreement import mismatch
from clexplore.kernels.kernel import Kernel
from clexplore.kernels.program import Folders, Program, spec_of
from clexplore.kernels.spec import ProgramSpec
from clexplore.kernels.tuned import TunedSizes, shape_of
from clexplore.muting import muted
from clexplore.runtime.device import Device
from clexplore.runtime.events import CALC
from clexplore.runtime.selection import resolve_opencl
from clexplore.shaders.engine import ShaderDevice
from clexplore.shaders.shader import is_glsl, shader, shader_device
from clexplore.tuning.search import Configuration
from clexplore.tuning.store import Measurement

Outputs = Mapping[str, ArrayLike]
"""The arrays that a kernel writes, by parameter."""


def at(value: object, configuration: Configuration) -> Any:
    """A setting's value in a configuration. The user may give either a value or a function."""
    try:
        return value(dict(configuration)) if callable(value) else value
    except KeyError as error:
        name = error.args[0] if error.args else None
        if not isinstance(name, str) or name in configuration:
            raise
        raise UnknownNameError(
            f"A function of the configuration asks for {name!r}, which is not in the space. "
            f"{suggestion(name, configuration)}"
        ) from error


def _digest(value: object) -> str:
    if isinstance(value, np.ndarray):
        return f"{value.dtype}{value.shape}{hashlib.sha256(value.tobytes()).hexdigest()}"
    return hashlib.sha256(pickle.dumps(value, 4)).hexdigest()


@dataclass(eq=False)
class Problem:
    """What `cx.tune` was asked to tune. It builds, checks and times one configuration at a time."""

    source: object
    name: str
    args: Mapping[str, object]
    expect: Outputs | None
    global_size: object
    local_size: object
    defines: Mapping[str, object]
    options: str
    include: Folders
    given_device: object
    repeats: int
    timeout: float
    tolerance: float | None

    @cached_property
    def glsl(self) -> str | None:
        source = (
            text.read(Path(self.source)) if isinstance(self.source, os.PathLike) else self.source
        )
        return source if isinstance(source, str) and is_glsl(source) else None

    @cached_property
    def device(self) -> Device | ShaderDevice:
        return shader_device() if self.glsl else resolve_opencl(self.given_device)

    def _defines(self, configuration: Configuration) -> dict[str, object]:
        return {
            **self.defines,
            **{name: value for name, value in configuration.items() if name != "local_size"},
        }

    def _spec(self, configuration: Configuration) -> ProgramSpec:
        return spec_of(
            self.source,
            "source",
            self._defines(configuration),
            self.options,
            self.include,
            cast(Device, self.device),
        )

    def _arguments(self, configuration: Configuration) -> dict[str, Any]:
        return {name: at(value, configuration) for name, value in self.args.items()}

    def sizes(self, configuration: Configuration) -> dict[str, Any]:
        local = (
            configuration.get("local_size")
            if self.local_size is None
            else at(self.local_size, configuration)
        )
        return {"global_size": at(self.global_size, configuration), "local_size": local}

    @cached_property
    def _identity(self) -> tuple[object, ...]:
        device = self.device
        driver = device.handle.driver_version if isinstance(device, Device) else device.driver
        fixed = {name: _digest(value) for name, value in self.args.items() if not callable(value)}
        expected = self.expect and {name: _digest(value) for name, value in self.expect.items()}
        return (
            self.name,
            str(self.device),
            driver,
            fixed,
            expected,
            self.repeats,
            self.timeout,
            self.tolerance,
            # Rows are stored from when a tolerance did not apply to integers.
            *["steps"] * ((self.tolerance or 0) >= 1),
        )

    def key(self, configuration: Configuration) -> str:
        """Changes with anything that could change the row."""
        code = (
            (self.glsl, self._defines(configuration))
            if self.glsl
            else self._spec(configuration).digest
        )
        varying = [
            _digest(at(value, configuration)) for value in self.args.values() if callable(value)
        ]
        return hashlib.sha256(
            repr((self._identity, code, self.sizes(configuration), varying)).encode()
        ).hexdigest()

    def build(self, configuration: Configuration, isolate: bool = True) -> Kernel:
        with muted(CompilerWarning):
            if self.glsl:
                return shader(self.glsl, self._defines(configuration))
            return Program(self._spec(configuration), cast(Device, self.device), isolate)[self.name]

    def winner(self, configuration: Configuration, isolate: bool) -> Kernel:
        """Its kernel, with its launch sizes as the defaults."""
        kernel = self.build(configuration, isolate)
        whole, group = self.sizes(configuration).values()
        given = kernel._in_order((), self._arguments(configuration))
        parameters = kernel._signature.parameters
        shapes = {
            position: shape_of(value)
            for position, value in enumerate(given)
            if parameters[position].is_memory and value is not None
        }
        follows = whole is None or kernel._is_default_size(given, whole, group)
        kernel._tuned = TunedSizes(whole, group, shapes, follows)
        return kernel

    def call(self, kernel: Kernel, configuration: Configuration) -> tuple[Outputs, float]:
        """What it wrote, starting from fresh copies of the inputs, and the device's time."""
        parameters = {each.name: each for each in kernel._signature.parameters}
        for name in self.expect or ():
            if name not in parameters:
                raise UnknownNameError(
                    f"expect names {name!r}, which is no parameter. {suggestion(name, parameters)}"
                )
        given = self._arguments(configuration)
        written = [
            name
            for name, each in parameters.items()
            if each.writable and given.get(name) is not None
        ]
        given |= {name: np.array(given[name]) for name in written}
        ordered = kernel._in_order((), given)
        whole, group = self.sizes(configuration).values()
        launch = kernel._launch(ordered, kernel._sizes(ordered, whole, group, None), self.timeout)
        events = launch._timeline.spans()
        seconds = sum(each.end - each.start for each in events if each.phase == CALC)
        return {name: given[name] for name in self.expect or written}, seconds

    def difference(self, found: Outputs, wanted: Outputs) -> str | None:
        reasons = (mismatch(name, found[name], wanted[name], self.tolerance) for name in wanted)
        return next(filter(None, reasons), None)

    def measure(self, configuration: Configuration) -> tuple[Measurement, Outputs | None]:
        """The row, and what the kernel wrote if it ran."""
        stage = "build failed"
        try:
            kernel, stage = self.build(configuration), "launch failed"
            found, _ = self.call(kernel, configuration)  # It is the warm-up too.
            if self.expect and (reason := self.difference(found, self.expect)):
                return {"status": "wrong", "reason": reason}, None
            times = [self.call(kernel, configuration)[1] for _ in range(self.repeats)]
        except (Interrupted, UnknownNameError):
            raise
        except Error as error:
            crashed = "crashed" if isinstance(error, KernelFailure) else stage
            return {
                "status": "timed out" if isinstance(error, KernelTimeoutError) else crashed,
                "reason": str(error),
            }, None
        return {
            "status": "ok",
            "reason": "",
            "seconds": statistics.median(times),
            "spread": max(times) - min(times),
        }, found
