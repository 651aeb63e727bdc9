"""The sizes past which work is refused, and the checks of counts and sizes that users give."""

import numbers
import re
from dataclasses import dataclass
from typing import Any

from clexplore.display.units import size_text
from clexplore.errors import DeviceMemoryError, InputError, LimitError, UsageError

_SURELY_FREE_BYTES = 256 << 20


@dataclass(slots=True)
class Limits:
    """Bounds that turn a runaway model into a quick error. Assign to raise one.

    >>> cx.limits.operations = 5_000_000
    """

    operations: int = 2_000_000
    """Operations in one trace of a model."""
    basis_terms: int = 512
    """Terms in one regression."""
    idle_seconds: float = 10.0
    """How long a model's Python may run without recording an operation."""
    recomputing_hours: float = 1.0
    """The estimated time of a run whose state fits neither on its device nor on disk."""


limits = Limits()


def past_limit(problem: str, limit: str) -> LimitError:
    return LimitError(
        f"{problem}: the limit is {getattr(limits, limit):,}. "
        f"If this is meant, raise it with `cx.limits.{limit} = ...`."
    )


def whole_number(name: str, value: Any, least: int = 0, bits: int = 63) -> int:
    """`value` as an int. A float such as 1e6 will do, a bool or a fraction will not."""
    wanted = f"{name} must be a whole number from {least} to 2**{bits} - 1, not {value!r}."
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise UsageError(wanted)
    number: Any = value
    if not least <= number < 2**bits or number != int(number):
        raise InputError(wanted)
    return int(number)


def byte_count(name: str, value: Any) -> int:
    """A number of bytes, or text such as "8MB" or "1.5 GiB"."""
    if not isinstance(value, str):
        return whole_number(name, value, least=1)
    parts = re.fullmatch(r"(\d+\.?\d*(?:e\d\d?)?) *(?:([kmgt])(i?))?b?", value.strip().lower())
    size = parts and float(parts[1]) * (1024 if parts[3] else 1000) ** " kmgt".index(
        parts[2] or " "
    )
    if not size or not 1 <= size < 2**63:
        raise InputError(f"{name} is a size such as '8MB', '2GiB' or 500_000, not {value!r}.")
    return int(size)


def check_host_memory(size: int, action: str, remedy: str) -> None:
    """The system may grant more than it has, and then kill the process."""
    if size > _SURELY_FREE_BYTES:
        import psutil

        if size > (free := psutil.virtual_memory().available):
            raise DeviceMemoryError(
                f"{action} takes {size_text(size)}, and this machine has {size_text(free)} free. "
                f"{remedy}"
            )
