"""Formats sizes, times, estimates and counts for people to read."""

import math


def size_text(size: float) -> str:
    """A number of bytes to three digits, in decimal units.

    >>> size_text(1_234_567)
    '1.23 MB'
    """
    for unit, scale in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if size >= scale * 0.9995:
            return f"{size / scale:.3g} {unit}"
    return f"{size:.0f} B"


def time_unit(seconds: float) -> tuple[str, float]:
    """The unit that suits a time, and its length in seconds."""
    return (
        ("s", 1.0) if seconds >= 0.9995 else ("ms", 1e-3) if seconds >= 0.9995e-3 else ("µs", 1e-6)
    )


def time_text(seconds: float) -> str:
    """A time to three digits, in the unit that suits it.

    >>> time_text(0.0421)
    '42.1 ms'
    """
    if not seconds > 0:
        return "0 s" if seconds == 0 else "NaN"
    unit, length = time_unit(seconds)
    return f"{seconds / length:.3g} {unit}" if seconds < 999 else f"{seconds:,.0f} s"


def estimate_text(mean: float, error: float) -> str:
    """A mean and its standard error, to the error's second digit.

    >>> estimate_text(4.47812, 0.0093)
    '4.4781 ± 0.0093'
    """
    if not (math.isfinite(mean) and math.isfinite(error) and error > 0):
        return f"{mean:.10g}" + (" ± 0" if error == 0 else "")
    decimals = 1 - math.floor(math.log10(error))
    if 0 <= decimals <= 10 and abs(mean) < 1e12:
        return f"{mean:,.{decimals}f} ± {error:.{decimals}f}"
    if decimals < 0 and max(abs(mean), error) < 1e12:
        return f"{mean:,.0f} ± {error:,.0f}"
    digits = min(max(math.floor(math.log10(abs(mean) or error)) + decimals + 1, 2), 16)
    return f"{mean:.{digits}g} ± {error:.2g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
