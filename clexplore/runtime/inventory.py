"""The devices and their details, as frames."""

import pandas as pd
import pyopencl as cl

from clexplore.runtime.device import Device
from clexplore.runtime.health import health
from clexplore.runtime.selection import NUMPY, all_devices, matching, resolve

_COLUMNS = (
    "platform", "name", "type", "version", "driver", "compute_units", "memory", "double", "usable",
    "note",
)  # fmt: skip
_LIMITS = (
    "vendor", "opencl_c_version", "max_clock_frequency", "max_mem_alloc_size", "local_mem_size",
    "global_mem_cache_size", "max_constant_buffer_size", "mem_base_addr_align", "address_bits",
    "max_work_group_size", "max_work_item_sizes", "preferred_vector_width_float",
    "preferred_vector_width_double", "image_support", "profiling_timer_resolution",
)  # fmt: skip
_FLOAT_FLAGS = (
    "DENORM", "INF_NAN", "ROUND_TO_NEAREST", "ROUND_TO_ZERO", "ROUND_TO_INF", "FMA", "SOFT_FLOAT",
)  # fmt: skip


def devices() -> pd.DataFrame:
    """List the OpenCL devices of this machine.

    Returns:
        A frame with a row for each device, whose number `cx.use` takes. `memory` is in bytes,
        `double` says whether the device has double precision, and `note` says why a device is not
        `usable`.

    Example:
        >>> cx.devices().query("usable and double")
    """
    return pd.DataFrame([_overview(device) for device in all_devices()], columns=list(_COLUMNS))


def device_info(device: object = None) -> pd.DataFrame:
    """Describe one device in full, with its limits, its extensions and its health checks.

    Args:
        device: The device, named as for `cx.use`. By default it is the current one.

    Returns:
        A frame with a row for each property, and one column, `value`.

    Example:
        >>> cx.device_info("cpu").loc["max_mem_alloc_size", "value"]
    """
    is_interpreter = isinstance(device, str) and device.lower() == NUMPY
    found = resolve(device) if device is None or is_interpreter else matching(device)[0]
    if isinstance(found, Device):
        details = _details(found)
    else:
        details = {"name": NUMPY, "type": "interpreter", "double": True, "usable": True}
    return pd.Series(details, dtype=object).rename_axis("property").to_frame("value")


def _overview(device: Device) -> dict[str, object]:
    problem, handle = health(device, may_crash=True).problem, device.handle
    values = (
        device.platform, device.name, device.type, handle.version, handle.driver_version,
        device.compute_units, handle.global_mem_size, device.double, problem is None, problem or "",
    )  # fmt: skip
    return dict(zip(_COLUMNS, values, strict=True))


def _details(device: Device) -> dict[str, object]:
    config = device.handle.double_fp_config if device.double else 0
    flags = [name.lower() for name in _FLOAT_FLAGS if config & getattr(cl.device_fp_config, name)]
    return {
        **_overview(device),
        "ore_name": device.full_name,
        **{name: getattr(device.handle, name) for name in _LIMITS},
        "extensions": " ".join(device.handle.extensions.split()),
        "double_fp_config": ", ".join(flags),
        **health(device).checks,
    }
