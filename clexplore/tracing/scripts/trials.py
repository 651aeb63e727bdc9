"""Any of NumPy's or SciPy's functions on vectors, as long as it keeps the paths apart.

The library itself says whether it does. It is called on a few made-up paths, all at once and one by
one. If the results agree, it is traced on one path, and their shapes tell where the paths end up.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from clexplore.errors import InputError
from clexplore.muting import muted
from clexplore.tracing.arrays import depends_on_path, kind_of, plain, shape_of
from clexplore.tracing.casts import BOOL, FLOAT
from clexplore.tracing.operators import Operators
from clexplore.tracing.recorder import current, here
from clexplore.tracing.rewriting.hooks import callee
from clexplore.tracing.scripts.late_calls import LateCall
from clexplore.tracing.scripts.refusals import mixing, refusal
from clexplore.tracing.scripts.state import Extent
from clexplore.tracing.scripts.vectors import Vector, common_extent, inner_of, replaced, spanning

_LEVELS = np.array([0.7, 0.2, 0.9, 0.4, 0.1])
"""In no order, so that sorting, turning or accumulating them shows, as numbers and as flags."""


class Length:
    """Stands for the length of the path axis in a shape that is given to a function."""


def apart(
    called: Callable[..., Any],
    args: Sequence[Any],
    options: dict[str, Any],
    extent: Extent | None = None,
) -> Any:
    """`extent` is that of any `Length` among the arguments."""
    vectors, name = (
        spanning([args, options]),
        f"{getattr(called, '__name__', type(called).__name__)}()",
    )
    extent = common_extent([*vectors, *([Vector([0], 0, extent)] if extent else [])])
    if any(each.is_flat for each in vectors) or "out" in options:
        raise mixing(
            f"{name} on what a mask has picked" if "out" not in options else f"{name} with out="
        )
    axes = _axes(called, replaced([list(args), options], _made_up), name)
    args, options = replaced([args, options], lambda x: 1 if x is Length else inner_of(x))
    if isinstance(found := callee(called)(*args, **options), LateCall):
        raise _not_on_the_device(name)
    if isinstance(axes, int):
        return Vector(found, axes, extent)
    return type(found)(Vector(each, axis, extent) for each, axis in zip(found, axes, strict=True))


class _Paths:
    """Made-up values for a vector."""

    def __init__(self, vector: Vector) -> None:
        shape, self.axis = vector.inner.shape, vector.axis
        levels = _LEVELS.reshape([-1 if at == self.axis else 1 for at in range(len(shape))])
        self.values = _of_kind(levels + _noise(shape) / 20, kind_of(vector.inner))


def _noise(shape: tuple[int, ...]) -> Any:
    return np.random.default_rng(0).random(shape)


def _of_kind(levels: Any, kind: str) -> Any:
    return levels if kind == FLOAT else (levels > 0.5).astype(bool if kind == BOOL else int)


def _made_up(value: Any) -> Any:
    if type(value) is Vector:
        return _Paths(value)
    if not isinstance(value, Operators):
        return value
    if depends_on_path(value):
        return _of_kind(_noise(shape_of(value)), kind_of(value))
    recorder = current("A trial")  # What it reads is no assumption of the trace.
    read, recorder.assumed, recorder.escaped = (recorder.assumed, recorder.escaped), {}, set()
    try:
        return plain(value)
    finally:
        recorder.assumed, recorder.escaped = read


def _on(paths: list[int], value: Any) -> Any:
    if value is Length:
        return len(paths)
    return value.values.take(paths, value.axis) if type(value) is _Paths else value


def _axes(called: Callable[..., Any], given: Any, name: str) -> int | list[int]:
    """Where the paths are in the result, or in each of several."""

    def trial(paths: list[int]) -> Any:
        args, options = replaced(given, partial(_on, paths))
        with muted(), np.errstate(all="ignore"):
            return called(*args, **options)

    every = list(range(len(_LEVELS)))
    try:
        together = trial(every)
    except (ValueError, IndexError, TypeError) as error:
        raise InputError(
            f"{here()}: {name} failed in a trial with {len(every)} made-up paths: {error}"
        ) from None
    try:
        alone = [trial([path]) for path in every]
        if type(together) in (list, tuple):
            return [_axis(whole, parts) for whole, *parts in zip(together, *alone, strict=True)]
        return _axis(together, alone)
    except (ValueError, IndexError, TypeError):
        if isinstance(together, tuple) and type(together) is not tuple:  # A result of SciPy's.
            raise _not_on_the_device(name) from None
        raise mixing(f"{name} along this axis") from None


def _not_on_the_device(name: str) -> Exception:
    return refusal(
        f"{name} cannot run on the device",
        "docs/models.md lists what can. Write it with those, or return the array and call it "
        "outside the function. For a smooth function of one value, tabulate it and use np.interp.",
    )


def _axis(together: Any, alone: list[Any]) -> int:
    if type(together) is not np.ndarray:
        raise ValueError
    lengths = zip(together.shape, alone[0].shape, strict=True)
    (axis,) = [at for at, (many, one) in enumerate(lengths) if many != one]
    joined = np.concatenate(alone, axis)
    is_one_each = joined.shape == together.shape and joined.shape[axis] == len(alone)
    if not is_one_each or not np.allclose(joined, together, equal_nan=True):
        raise ValueError
    return axis
