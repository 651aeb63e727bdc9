"""The sizes past which a model is refused, and the check of a whole-number argument."""

import numbers
from dataclasses import dataclass
from typing import Any

from clexplore.errors import InputError, LimitError, UsageError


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
