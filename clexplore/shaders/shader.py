"""A GLSL compute shader as a Python function."""

import json
import os
import re
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, cast

import numpy as np

from clexplore.errors import CompilerWarning, Error, InputError, UsageError, warn
from clexplore.kernels import text as source_text
from clexplore.kernels.binding import PYOPENCL, Binding
from clexplore.kernels.bound import named_error
from clexplore.kernels.call import KernelCall
from clexplore.kernels.geometry import Sizes
from clexplore.kernels.isolation import IsolatedEngine, KernelEngine
from clexplore.kernels.kernel import Kernel, ProgramBase, checked_timeout
from clexplore.kernels.launch import Launch
from clexplore.kernels.signature import Signature
from clexplore.kernels.spec import ProgramSpec
from clexplore.runtime import history
from clexplore.runtime.device import Device
from clexplore.runtime.events import BUILD, Timeline
from clexplore.shaders import glsl, limits
from clexplore.shaders.engine import ShaderDevice
from clexplore.shaders.reflection import Reflection


def is_glsl(text: str) -> bool:
    code = source_text.without_comments(text.removeprefix("\ufeff"))
    return bool(re.search(r"^\s*#\s*version\s+\d+|\blayout\s*\(\s*local_size_", code, re.M))


@cache
def _isolated() -> IsolatedEngine:
    return IsolatedEngine("shaders", module="clexplore.shaders.worker")


@cache
def shader_device() -> ShaderDevice:
    return cast(ShaderDevice, _isolated().facts(Timeline()))


class Shader(Kernel):
    """A built shader, called as a kernel is. Its `global_size` counts invocations."""

    def __init__(
        self,
        text: str,
        file: str,
        name: str,
        defines: Mapping[str, object],
        constants: Mapping[str | int, object],
    ) -> None:
        text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
        with history.recording() as timeline, timeline.on_host(BUILD, "the shader"):
            module, log = glsl.to_spirv(glsl.specialised(text, defines, constants), file, text)
            found, device = Reflection(module), shader_device()
            spec = ProgramSpec(module, (json.dumps(found.blocks),), files={file: text})
            built = ProgramBase(spec, device, _isolated(), isolate=True)
            built._engine.describe(spec, timeline)
        if "WARNING" in log:
            warn(log, CompilerWarning)
        limit = device.work_group_limit
        built.log = log
        super().__init__(
            built, Signature(name, tuple(found.parameters), limit, found.local_size, 0, 0)
        )
        self._by_first_use, self._members = found.by_first_use, found.members
        if found.has_loop and text != limits.COUNTING and (problem := _loop_problem()):
            warn(problem, RuntimeWarning)

    def __call__(self, /, *args: object, **named: Any) -> Launch:
        names = [each.name for each in self._signature.parameters]
        if self._by_first_use[: len(args)] != list(range(len(names)))[: len(args)]:
            warn(
                f"{self.__name__} takes its arguments in the order of their bindings: "
                f"{', '.join(names)}. Earlier releases took them in the order of first use: "
                f"{', '.join(names[at] for at in self._by_first_use)}. Pass them by name.",
                RuntimeWarning,
            )
        # A name that several members share stands for them all.
        shared = {
            name: each
            for name, each in zip(names, self._members, strict=True)
            if each in named and each not in names
        }
        named = {name: named[each] for name, each in shared.items()} | {
            name: value for name, value in named.items() if name not in shared.values()
        }
        return super().__call__(*args, **named)

    def _counted(self, positions: Collection[int]) -> int:
        return next(at for at in self._by_first_use if at in positions)

    def _on_copies(self, given: Sequence[object], *sizes: object) -> tuple[Binding, KernelCall]:
        raise UsageError("check() and compare() need OpenCL C, and this is a shader.")

    def _bind(
        self, binding: Binding, device: Device, given: Sequence[object], sizes: Sizes
    ) -> KernelCall:
        call = super()._bind(binding, device, given, sizes)
        try:
            limits.check_launch(self._signature, call, self._program._device)
        except InputError as error:
            raise named_error(self._signature, error) from None
        return call

    def _place(self, given: Sequence[object], timeout: float | None) -> tuple[Device, KernelEngine]:
        if any(isinstance(value, PYOPENCL) for value in given):
            raise UsageError("A shader cannot take pyopencl's objects. Pass a NumPy array.")
        checked_timeout(timeout)
        return self._program._device, self._program._engine

    def _binding(self, device: Device, engine: KernelEngine, timeline: Timeline) -> Binding:
        return Binding(device, engine, "", timeline, copies=True)

    def _sizes(
        self, given: Sequence[object], whole: object, group: object, offset: object
    ) -> Sizes:
        if offset is not None:
            raise UsageError("A shader has no global_offset. Pass one as a push constant.")
        return super()._sizes(given, whole, group, offset)


@cache
def _loop_problem() -> str | None:
    """Some versions of lavapipe end long loops."""
    state = np.zeros(2, np.uint32)
    shader(limits.COUNTING)(state, global_size=1)
    return (
        limits.cut_loops(shader_device(), int(state[0])) if state[0] < limits.LOOP_ROUNDS else None
    )


def shader(
    source: str | os.PathLike[str],
    defines: Mapping[str, object] | None = None,
    constants: Mapping[str | int, object] | None = None,
) -> Shader:
    """Build a GLSL compute shader.

    It needs the extra `glsl`, glslang and a Vulkan driver. `cx.use` does not affect it.

    Args:
        source: GLSL text, or the `Path` of a file.
        defines: Macros, as a dict from name to value.
        constants: The values of specialisation constants, as a dict by name or by id.

    Returns:
        A shader that you call like a `Kernel`, with its buffers, uniforms and push constants as
        arguments. Its `global_size` counts invocations.

    Example:
        >>> cx.shader(source, defines={"WIDTH": 4})(x=x, alpha=2.0, global_size=1024)
    """
    file = "source"
    if isinstance(source, os.PathLike):
        source, file = source_text.read(Path(source)), Path(source).name
    if not isinstance(source, str):
        raise UsageError(f"A shader's source is text or a Path, not {type(source).__name__}.")
    return Shader(source, file, "shader", defines or {}, constants or {})


def stack_report() -> list[str]:
    """For the doctor."""
    try:
        device = f"wgpu: {shader_device()}, {shader_device().driver}"
        problems = [*filter(None, [glsl.compiler() and _loop_problem()])]
    except Error as error:
        device, problems = str(error), []
    return [
        f"glslang: {glsl.compiler() or 'not found. ' + glsl.HOW_TO_GET_SHADERS}",
        device,
        *problems,
    ]
