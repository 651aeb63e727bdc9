"""Lists the devices, and turns whatever a user calls a device into one."""

import numbers
import os
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Literal

import pyopencl as cl

from clexplore.errors import DeviceError, UnknownNameError, UsageError, warn
from clexplore.quantities import true_or_false
from clexplore.runtime.device import POCL, Device
from clexplore.runtime.drivers import HOW_TO_GET_A_DEVICE, platforms
from clexplore.runtime.events import Timeline
from clexplore.runtime.health import health
from clexplore.runtime.precision import checked_precision

NUMPY: Literal["numpy"] = "numpy"
Choice = Device | Literal["numpy"]

_chosen: Choice | None = None
_fast = False
_precision: str | None = None
_UNCHANGED = object()
observers: list[Callable[[], None]] = []
"""Called when `use` changes the current device, maths or precision."""


@cache
def all_devices() -> list[Device]:
    handles: list[cl.Device] = []
    for platform in platforms():
        try:
            handles += platform.get_devices()
        except cl.Error:  # A driver whose hardware is absent; the doctor shows it.
            continue
    # A driver that is registered twice lists the same handles twice.
    return [Device(handle, row=row) for row, handle in enumerate(dict.fromkeys(handles))]


def use(
    device: object = _UNCHANGED, fast: bool | None = None, precision: object = _UNCHANGED
) -> None:
    """Set the current device, and the default `fast` and `precision` of runs.

    A setting that you leave out stays as it is. The exception is `cx.use(None)`, which puts all
    three back to their defaults.

    Args:
        device: A row number of `cx.devices()`, "gpu", "cpu", part of a device's name, ORE's
            "OpenCL/platform/name", or a pyopencl device, context or queue. "numpy" runs models
            without OpenCL.
        fast: Whether runs use faster, approximate maths.
        precision: "single", "double", or None for the best that the device has.

    Example:
        >>> cx.use("cpu")
    """
    global _chosen, _fast, _precision
    if device is _UNCHANGED and fast is None and precision is _UNCHANGED:
        raise UsageError("cx.use needs a device, or fast=True or False, or a precision.")
    if precision is _UNCHANGED:
        precision = None if device is None else _precision
    named = None if precision is None else checked_precision(precision, None)
    is_fast = False if device is None and fast is None else resolve_fast(fast)
    if device is not _UNCHANGED:
        _chosen = None if device is None else resolve(device)
    _fast, _precision = is_fast, named
    for observer in list(observers):
        observer()


def resolve_fast(fast: object = None) -> bool:
    """None is the current choice."""
    return _fast if fast is None else true_or_false("fast", fast)


def current_precision() -> str | None:
    return _precision


def resolve(device: object = None, timeline: Timeline | None = None) -> Choice:
    """The usable device that `device` names. None is the current one."""
    if device is None:
        return _chosen or _default(timeline)
    if isinstance(device, str) and device.lower() == NUMPY:
        return NUMPY
    found = matching(device)
    if usable := _first_usable(found, timeline):
        return usable
    raise DeviceError(
        f"{found[0].full_name} cannot be used. {health(found[0]).problem} "
        "cx.devices() lists the others."
    )


def resolve_opencl(device: object = None, timeline: Timeline | None = None) -> Device:
    """The same, for kernels and Buffers, which the NumPy interpreter cannot serve."""
    found = resolve(device, timeline)
    if isinstance(found, Device):
        return found
    if any(health(each, may_crash=True).problem is None for each in all_devices()):
        raise DeviceError('"numpy" runs models only. Choose an OpenCL device from cx.devices().')
    raise DeviceError(f"This needs an OpenCL device, and none is usable. {HOW_TO_GET_A_DEVICE}")


def matching(device: object) -> list[Device]:
    """The devices that `device` may mean, best first, usable or not."""
    if isinstance(device, Device):
        return [device]
    if isinstance(device, cl.Device | cl.Context | cl.CommandQueue):
        return [_adopted(device)]
    if isinstance(device, bool) or not isinstance(device, numbers.Integral | str):
        raise UsageError(
            f"A device is a row number of cx.devices(), 'gpu', 'cpu', part of a name, 'numpy', "
            f"or a pyopencl device, context or queue, not {device!r}."
        )
    if found := _by_text(str(device).strip().lower()):
        return found
    listed = "; ".join(f"{row}: {each.full_name}" for row, each in enumerate(all_devices()))
    choices = f"The devices are {listed}; and 'numpy'." if listed else HOW_TO_GET_A_DEVICE
    raise UnknownNameError(f"No device matches {device!r}. {choices}")


def _by_text(text: str) -> list[Device]:
    devices = all_devices()
    if text.lstrip("-").isdecimal() and int(text) < 100:  # A larger number is part of a name: 4090.
        return [each for row, each in enumerate(devices) if row == int(text)]
    ranked = sorted(devices, key=_rank)
    if text in ("gpu", "cpu"):
        return [each for each in ranked if each.type == text]
    exact = [each for each in ranked if text in (each.full_name.lower(), each.name.lower())]
    return exact or [each for each in ranked if text and text in _searchable(each)]


def _searchable(device: Device) -> str:
    short_name = " pocl" if device.platform == POCL else ""
    return device.full_name.lower() + short_name


def _rank(device: Device) -> tuple[int, bool, int]:
    kind = ("gpu", "cpu", "accelerator", "simulator").index(device.type)
    # An integrated GPU counts many small compute units, and shares the host's memory.
    integrated = device.type == "gpu" and bool(device.handle.host_unified_memory)
    return kind, integrated, -device.compute_units


@lru_cache(maxsize=16)
def _adopted(given: cl.Device | cl.Context | cl.CommandQueue) -> Device:
    platforms()  # It checks the caches, and notes that a fork can no longer use a device.
    if isinstance(given, cl.CommandQueue):
        return Device(given.device, _context_of(given), given)
    if isinstance(given, cl.Context):
        return Device(given.devices[0], given)
    return next((each for each in all_devices() if each.handle == given), None) or Device(given)


def _context_of(queue: cl.CommandQueue) -> cl.Context:
    try:
        return queue.context
    except cl.LogicError as error:
        # On Intel's runtime a queue does not keep its context alive.
        raise DeviceError(
            "The context of this queue has been released. "
            "Keep the cl.Context in a variable for as long as you use the queue."
        ) from error


def _first_usable(devices: list[Device], timeline: Timeline | None) -> Device | None:
    return next((each for each in devices if health(each, timeline).problem is None), None)


def _default(timeline: Timeline | None) -> Choice:
    for variable, meaning in (("CLEXPLORE_DEVICE", str), ("PYOPENCL_CTX", _pyopencl_choice)):
        if text := os.environ.get(variable):
            try:
                return resolve(meaning(text), timeline)
            except (UnknownNameError, DeviceError) as error:
                raise type(error)(f"{variable} is set to {text!r}. {error}") from None
    return _first_usable(_by_rank(tuple(all_devices())), timeline) or _fall_back()


@lru_cache(maxsize=1)
def _by_rank(devices: tuple[Device, ...]) -> list[Device]:
    return [each for each in sorted(devices, key=_rank) if each.type != "simulator"]


@cache
def _pyopencl_choice(text: str) -> cl.Device:
    platforms()
    try:
        return cl.choose_devices(interactive=False, answers=text.split(":"))[0]
    except (cl.Error, RuntimeError, IndexError) as error:
        raise UnknownNameError(f"pyopencl finds no such device: {error}") from None


@cache
def _fall_back() -> Choice:
    warn(
        f"No OpenCL device is usable, so models run in NumPy. {HOW_TO_GET_A_DEVICE}", RuntimeWarning
    )
    return NUMPY
