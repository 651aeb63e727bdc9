"""Compares what a kernel wrote with what it should have."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


def mismatch(name: str, got: ArrayLike, expected: ArrayLike, tolerance: float | None) -> str | None:
    """How they differ, if they do. Shapes may, since a kernel sees only the elements."""
    got, expected = np.asarray(got), np.asarray(expected)
    if got.size != expected.size:
        return f"{name} has {got.size} elements, not {expected.size}"
    if got.dtype == expected.dtype and got.tobytes() == expected.tobytes():
        return None
    shapes = f"; its shape is {got.shape}, not {expected.shape}" * (got.shape != expected.shape)
    for field in got.dtype.names or [None]:
        a, b = (got, expected) if field is None else (got[field], expected[field])
        b = b.reshape(a.shape)
        if len(bad := np.argwhere(~np.atleast_1d(_close(a, b, tolerance)))):
            first = tuple(bad[0].tolist())
            return (
                f"{name} differs in {len(bad):,} places, first at "
                f"{first if first[1:] else first[0]}: "
                f"{np.atleast_1d(a)[first]}, not {np.atleast_1d(b)[first]}{shapes}"
            )
    return None


def _close(got: NDArray[Any], expected: NDArray[Any], tolerance: float | None) -> Any:
    if got.dtype.kind in "iu" and tolerance and tolerance >= 1:
        return np.maximum(got, expected) - np.minimum(got, expected).astype(float) <= tolerance
    if got.dtype.kind not in "fc":
        return got == expected
    # Another order of summation moves a result by a share of the typical size, not of its own.
    share = min(1000 * np.finfo(got.dtype).eps, 1e-2) if tolerance is None else tolerance
    sizes = np.abs(expected[np.isfinite(expected)])
    floor = share * np.median(sizes) if len(sizes) else 0
    return np.isclose(got, expected, share, floor, equal_nan=True)


def largest_difference(got: NDArray[Any], expected: NDArray[Any]) -> tuple[float, object]:
    """With its index, or None if they are equal. NaN beside a number differs infinitely."""
    got, expected = np.atleast_1d(got, expected)
    if got.dtype.names:
        fields = (largest_difference(got[each], expected[each]) for each in got.dtype.names)
        return max(fields, key=lambda each: each[0])
    if not (differs := ~((got == expected) | ((got != got) & (expected != expected)))).any():
        return 0.0, None
    kind = {"c": complex, "f": float}.get(got.dtype.kind, object)  # Python's ints lose no digits.
    with np.errstate(all="ignore"):
        sizes = np.abs(got[differs].astype(kind) - expected[differs].astype(kind)).astype(float)
    sizes[np.isnan(sizes)] = np.inf
    index = tuple(np.argwhere(differs)[sizes.argmax()].tolist())
    return float(sizes.max()), index if index[1:] else index[0]
