"""Checks that a device can build and run a kernel, and that its types are the host's."""

import numpy as np
import pyopencl as cl

from clexplore.errors import DeviceError
from clexplore.packaged import opencl_c
from clexplore.runtime.crashes import crash_of_driver, watched
from clexplore.runtime.device import Device, Health
from clexplore.runtime.events import BUILD, Timeline
from clexplore.runtime.forks import refuse_if_forked
from clexplore.runtime.programs import build
from clexplore.runtime.queue import DeviceQueue

_HOST_SIZES = {"uint": 4, "ulong": 8, "float": 4, "double": 8}


def health(device: Device, timeline: Timeline | None = None, may_crash: bool = False) -> Health:
    """Checked once in a process. The wait is mostly the driver starting its compiler.

    With `may_crash`, a device that has never passed is first tried in a process of its own.
    """
    if device.health is None or device.health.problem is None:
        refuse_if_forked()
    if device.health is None:
        with (Timeline() if timeline is None else timeline).on_host(
            BUILD, "health check", device=device.label
        ):
            if crash := crash_of_driver(device, may_crash):
                device.health = Health(crash, {})
            else:
                with watched(device):
                    device.health = checked_here(device)
    return device.health


def checked_here(device: Device) -> Health:
    try:
        return _check(device)
    except (DeviceError, cl.Error) as error:
        return Health(str(error), {})


def _check(device: Device) -> Health:
    source = opencl_c("runtime", "health")
    results = np.zeros(5, dtype=np.uint64)
    with DeviceQueue(device, Timeline()) as queue:
        options = [f"-DHAS_DOUBLE={device.double:d}"]
        program = build(device, queue.timeline, "a test kernel", source, options, is_ours=True)
        buffer = queue.upload("results", results)
        queue.launch("health", program.kernels["health"], [buffer], (1,), (1,))
        queue.download("results", buffer, results)
    checks: dict[str, object] = {}
    problem = None
    for (kind, wanted), found in zip(_HOST_SIZES.items(), results.tolist(), strict=False):
        if kind != "double" or device.double:
            checks |= {f"host_sizeof({kind})": wanted, f"device_sizeof({kind})": found}
            if found != wanted:
                problem = f"Its {kind} has {found} bytes, and the host's has {wanted}."
    if device.double:
        checks["double_arithmetic"] = "ok" if results[4] else "loses digits"
        problem = problem or (None if results[4] else "Its double arithmetic loses digits.")
    return Health(problem, checks)
