"""Runs a shader through wgpu.

It runs only in a worker process: Mesa and PoCL each bring an LLVM, and two abort a shared process.
"""

import ctypes
import json
from collections.abc import Callable
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np

from clexplore.errors import BuildError, DeviceError, InputError, MissingExtraError
from clexplore.kernels.call import KernelCall, Transfer
from clexplore.kernels.layout import Bytes
from clexplore.kernels.spec import ProgramSpec
from clexplore.runtime.events import BUILD, CALC, COPY, Timeline
from clexplore.shaders.glsl import HOW_TO_GET_SHADERS, compiler
from clexplore.shaders.reflection import InterfaceBlock

_FEATURES = {"immediates", "shader-f64", "shader-f16", "shader-int64", "shader-i16", "subgroup"}
_PREFERENCE = ("DiscreteGPU", "IntegratedGPU", "CPU")


class ShaderDevice(NamedTuple):
    """The name and limits of the adapter. It stands for a `Device` in `Binding` and `Kernel`."""

    name: str
    platform: str
    driver: str
    axis_limits: tuple[int, ...]
    work_group_limit: int
    most_groups: int
    """On one axis."""
    largest_allocation: int

    def __repr__(self) -> str:
        return f"{self.name} ({self.platform})"


class _Adapter:
    """The best of wgpu's adapters: a discrete GPU, else an integrated one, else the CPU."""

    def __init__(self) -> None:
        # The loader in the conda environment that glslang is from, which the system would not find.
        if (loader := Path(compiler() or "/").parent.parent / "lib" / "libvulkan.so.1").exists():
            ctypes.CDLL(str(loader))
        try:
            import wgpu
        except ImportError:
            raise MissingExtraError(f"Shaders need wgpu. {HOW_TO_GET_SHADERS}") from None
        self.wgpu: Any = wgpu
        found = [
            each
            for each in wgpu.gpu.enumerate_adapters_sync()
            if each.info["backend_type"] != "OpenGL"
        ]
        if not found:
            raise MissingExtraError(f"Shaders need a Vulkan or Metal driver. {HOW_TO_GET_SHADERS}")
        self.adapter: Any = min(
            found,
            key=lambda each: (*_PREFERENCE, each.info["adapter_type"]).index(
                each.info["adapter_type"]
            ),
        )
        info, self.limits = self.adapter.info, self.adapter.limits
        self.name = info["device"]
        axes = tuple(self.limits[f"max-compute-workgroup-size-{axis}"] for axis in "xyz")
        limit = self.limits["max-compute-invocations-per-workgroup"]
        self.facts = ShaderDevice(
            self.name,
            info["backend_type"],
            info["description"],
            axes,
            limit,
            self.limits["max-compute-workgroups-per-dimension"],
            min(self.limits["max-storage-buffer-binding-size"], self.limits["max-buffer-size"]),
        )

    @cached_property
    def gpu(self) -> Any:
        features = sorted(_FEATURES & set(self.adapter.features))
        return self.adapter.request_device_sync(
            required_features=features, required_limits=dict(self.limits)
        )


_adapter = cache(_Adapter)


@lru_cache(maxsize=32)
def _pipeline(module: bytes, description: str) -> tuple[Any, Any, list[InterfaceBlock]]:
    device, blocks = _adapter(), [InterfaceBlock(*each) for each in json.loads(description)]
    gpu, stage = device.gpu, device.wgpu.ShaderStage.COMPUTE
    entries = [
        {"binding": block.binding, "visibility": stage, "buffer": {"type": block.kind}}
        for block in blocks
        if block.kind != "push"
    ]
    push = sum(block.size + -block.size % 16 for block in blocks if block.kind == "push")
    try:
        bindings = gpu.create_bind_group_layout(entries=entries)
        layout = gpu.create_pipeline_layout(bind_group_layouts=[bindings], immediate_size=push)
        compute = {"module": gpu.create_shader_module(code=module), "entry_point": "main"}
        return gpu.create_compute_pipeline(layout=layout, compute=compute), bindings, blocks
    except device.wgpu.GPUError as error:
        raise BuildError(f"{device.name} could not build the shader: {error}", str(error)) from None


class ShaderEngine:
    """Builds and runs shaders, as `Engine` does kernels. Its times are from the host's clock."""

    on_start: Callable[[], None] | None = None

    def facts(self, timeline: Timeline) -> ShaderDevice:
        return _adapter().facts

    def describe(self, spec: ProgramSpec, timeline: Timeline) -> None:
        with timeline.on_host(BUILD, "the pipeline"):
            _pipeline(spec.code, spec.options[0])

    def assembly(self, spec: ProgramSpec, timeline: Timeline) -> str:
        raise DeviceError("A shader has no assembly to show: wgpu does not give the driver's code.")

    def run(
        self, spec: ProgramSpec, call: KernelCall, timeline: Timeline, timeout: float | None = None
    ) -> str:
        device = _adapter()
        try:
            if 0 not in call.geometry.global_size:
                self._run(device.gpu, spec, call, timeline)
        except device.wgpu.GPUError as error:
            raise InputError(f"{device.name} refused the launch: {error}") from None
        except RuntimeError as error:
            raise DeviceError(f"{device.name} failed: {error}") from None
        return ""

    def _run(self, gpu: Any, spec: ProgramSpec, call: KernelCall, timeline: Timeline) -> None:
        pipeline, bindings, blocks = _pipeline(spec.code, spec.options[0])
        buffers, entries, push = dict[Transfer, Any](), [], None
        for block in blocks:
            if block.kind == "push":
                push = _packed(block, call)
            else:
                buffer = self._buffer(gpu, block, call, buffers, timeline)
                entries.append(
                    {
                        "binding": block.binding,
                        "resource": {"buffer": buffer, "offset": 0, "size": buffer.size},
                    }
                )
        encoder = gpu.create_command_encoder()
        step = encoder.begin_compute_pass()
        step.set_pipeline(pipeline)
        step.set_bind_group(0, gpu.create_bind_group(layout=bindings, entries=entries))
        if push is not None:
            step.set_immediates(0, push, 0, push.nbytes)
        whole, group, _ = call.geometry
        step.dispatch_workgroups(
            *(total // size for total, size in zip(whole, group or whole, strict=True))
        )
        step.end()
        commands = encoder.finish()
        if self.on_start:
            self.on_start()
        with timeline.on_host(CALC, call.kernel):
            _finish(gpu, [commands])
        for transfer, buffer in buffers.items():
            if transfer.result is not None:
                with timeline.on_host(COPY, transfer.name, size=transfer.result.nbytes):
                    transfer.result[:] = np.frombuffer(
                        gpu.queue.read_buffer(buffer), np.uint8, transfer.result.nbytes
                    )

    def _buffer(
        self,
        gpu: Any,
        block: InterfaceBlock,
        call: KernelCall,
        buffers: dict[Transfer, Any],
        timeline: Timeline,
    ) -> Any:
        if block.kind == "uniform":
            return gpu.create_buffer_with_data(data=_packed(block, call), usage="UNIFORM")
        transfer = cast(Transfer, call.arguments[block.members[0][0]])
        if transfer.data.nbytes < block.size:
            raise InputError(
                f"{transfer.name} has {transfer.data.nbytes} bytes, and the shader needs "
                f"{block.size}."
            )
        if transfer not in buffers:
            with timeline.on_host(COPY, transfer.name, size=transfer.data.nbytes):
                data = np.pad(transfer.data, (0, -transfer.data.nbytes % 4))
                buffers[transfer] = gpu.create_buffer_with_data(data=data, usage="STORAGE|COPY_SRC")
                _finish(gpu, [])
        return buffers[transfer]


def _finish(gpu: Any, commands: list[object]) -> None:
    gpu.queue.submit(commands)
    gpu.queue.on_submitted_work_done_sync()


def _packed(block: InterfaceBlock, call: KernelCall) -> Bytes:
    data = np.zeros(block.size + -block.size % 16, np.uint8)
    for position, offset in block.members:
        value = np.frombuffer(cast(bytes, call.arguments[position]), np.uint8)
        data[offset : offset + len(value)] = value
    return data
