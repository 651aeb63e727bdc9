"""The two precisions, and which of them a device can do."""

from typing import Any

import numpy as np

from clexplore.errors import InputError, UnknownNameError, suggestion
from clexplore.runtime.device import Device
from clexplore.runtime.selection import Choice

PRECISIONS: dict[str, type[np.floating[Any]]] = {"single": np.float32, "double": np.float64}


def precision_on(device: Choice, precision: Any) -> str:
    """`precision`, checked. None is double where the device has it."""
    has_double = not isinstance(device, Device) or device.double
    if precision is None:
        return "double" if has_double else "single"
    if not isinstance(precision, str) or precision not in PRECISIONS:
        hint = suggestion(precision, PRECISIONS)
        raise UnknownNameError(f"There is no precision {precision!r}. {hint}")
    if precision == "double" and not has_double:
        raise InputError(
            f"{device} has no double precision. Use precision='single' or another device."
        )
    return precision
