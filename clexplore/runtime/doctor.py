"""A report on this machine's drivers and devices, for when something does not work."""

import os
import platform
import warnings
from collections.abc import Iterator

import pyopencl as cl

from clexplore.errors import Error
from clexplore.muting import muted
from clexplore.runtime import disk_caches, drivers
from clexplore.runtime.crashes import forget
from clexplore.runtime.device import POCL
from clexplore.runtime.health import health
from clexplore.runtime.selection import all_devices, resolve

_VARIABLES = ("CLEXPLORE_DEVICE", "PYOPENCL_CTX", "OCL_ICD_VENDORS", "OCL_ICD_FILENAMES")


def examine(shaders: list[str]) -> tuple[str, bool]:
    """The report, and whether a device is usable."""
    caches = _cache_problems()
    for device in all_devices():
        forget(device)
    healthy = None in [health(device, may_crash=True).problem for device in all_devices()]
    sections = {
        "Software": [
            f"Python {platform.python_version()}, pyopencl {cl.VERSION_TEXT}, {platform.platform()}"
        ],
        "Settings": [f"{name}={os.environ[name]}" for name in _VARIABLES if name in os.environ],
        "Searched for drivers": [
            f"{folder}{'' if os.path.exists(folder) else ' (absent)'}"
            for folder in drivers.searched()
        ],
        "Drivers": list(_drivers()),
        "Problems with build caches": caches,
        "Devices": list(_devices()),
        "Default device": [_default()],
        "Shaders": shaders,
        "What to install": list(_advice(healthy)),
    }
    blocks = ("\n  ".join([title, *(lines or ["none"])]) for title, lines in sections.items())
    return "\n".join(blocks), healthy


def _cache_problems() -> list[str]:
    with warnings.catch_warnings(record=True, action="always") as caught:
        if any(each.name == POCL for each in drivers.platforms()):
            disk_caches.check_pocl_cache(most_programs=None)
    return [str(warning.message) for warning in caught or ()]


def _drivers() -> Iterator[str]:
    for named_by, library, problem in drivers.drivers():
        yield f"{library} ({named_by}): {f'does not load: {problem}' if problem else 'loads'}"


def _devices() -> Iterator[str]:
    for row, device in enumerate(all_devices()):
        problem = health(device).problem
        verdict = f"NOT USABLE. {problem}" if problem else "builds and runs a kernel"
        kind = device.type + ", no double" * (not device.double)
        yield f"{row}: {device.full_name} ({kind}): {verdict}"
    served = {device.platform for device in all_devices()}
    for each in drivers.platforms():
        if each.name.strip() not in served:
            yield f"{each.name}: the driver finds no device"


def _default() -> str:
    try:
        with muted():
            return str(resolve())
    except Error as error:
        return str(error)


def _advice(healthy: bool) -> Iterator[str]:
    if any("unknown target CPU" in (health(device).problem or "") for device in all_devices()):
        yield "pocl-binary-distribution is too old for this processor: pip uninstall it."
    if not healthy:
        yield drivers.HOW_TO_GET_A_DEVICE.partition(" `clexplore doctor`")[0]
    elif not any(device.type == "gpu" for device in all_devices()):
        yield "Nothing is needed. If this machine has a GPU, install its maker's OpenCL driver."
    else:
        yield "Nothing is needed."
