"""The two precisions, and which of them a device can do."""

from typing import Any

import numpy as np

from clexplore.errors import InputError, UnknownNameError, suggestion
from clexplore.runtime.device import Device

PRECISIONS: dict[str, type[np.floating[Any]]] = {"single": np.float32, "double": np.float64}


def precision_on(device: Device | str, precision: object) -> str:
    lacks_double = isinstance(device, Device) and not device.double
    return checked_precision(precision, str(device) if lacks_double else None)


def checked_precision(precision: object, lacking: str | None) -> str:
    """None is double, unless `lacking` names a device that has none."""
    if precision is None:
        return "single" if lacking else "double"
    if not isinstance(precision, str) or precision not in PRECISIONS:
        hint = suggestion(precision, PRECISIONS)
        raise UnknownNameError(f"There is no precision {precision!r}. {hint}")
    if precision == "double" and lacking:
        raise InputError(
            f"{lacking} has no double precision. Use precision='single' or another device."
        )
    return precision
