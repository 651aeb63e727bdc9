"""`cx.limits` and the check of free memory, which refuse work that is too large."""

from dataclasses import dataclass

from clexplore.display.units import size_text
from clexplore.errors import DeviceMemoryError, LimitError

_SURELY_FREE_BYTES = 256 << 20


@dataclass(slots=True)
class Limits:
    """Bounds that turn a runaway model into a quick error.

    `cx.limits` holds the bounds in force. To raise one, assign to its attribute.

    Example:
        >>> cx.limits.operations = 10_000_000
    """

    operations: int = 4_000_000
    """Operations in one trace of a model."""
    basis_terms: int = 512
    """Terms in one regression."""
    idle_seconds: float = 10.0
    """How long a model's Python may run without recording an operation."""
    recomputing_hours: float = 1.0
    """The estimated time of a run whose state fits neither on its device nor on disk."""
    rounds: int = 1_000_000
    """Rounds of a loop whose length differs by path."""
    followed_steps: int = 5_000_000
    """Operations that the interpreter does to follow one path."""
    stderr_hours: float = 1.0
    """The estimated time of a run to the error that `stderr=` asks for."""


limits = Limits()


def past_limit(problem: str, limit: str, advice: str = "") -> LimitError:
    """The error for passing the field `limit` of `cx.limits`, which says how to raise it."""
    return LimitError(
        f"{problem}: the limit is {getattr(limits, limit):,}. "
        f"If this is meant, raise it with `cx.limits.{limit} = ...`. {advice}".rstrip()
    )


def check_host_memory(size: int, action: str, remedy: str) -> None:
    """Raise if `size` bytes are not free. The system might grant them, then kill the process."""
    if size > _SURELY_FREE_BYTES:
        import psutil

        if size > (free := psutil.virtual_memory().available):
            raise DeviceMemoryError(
                f"{action} takes {size_text(size)}, and this machine has {size_text(free)} free. "
                f"{remedy}"
            )
