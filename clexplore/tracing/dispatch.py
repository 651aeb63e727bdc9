"""Handles NumPy's ufuncs and computing functions on stand-ins.

A call that the graph can express is recorded. Any other gets the plain numbers, unless they differ
by path.
"""

import inspect
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from clexplore.errors import UsageError
from clexplore.tracing import composed, lookups, masks, mutation, reductions
from clexplore.tracing.arrays import Traced, as_array, depends_on_path, kind_of, shape_of
from clexplore.tracing.broadcasting import elementwise, selected
from clexplore.tracing.casts import BOOL, FLOAT, cast
from clexplore.tracing.dtypes import as_kind, kind_for
from clexplore.tracing.labelled import (
    PANDAS,
    Labelled,
    aligned,
    by_pandas,
    clipped,
    product_of_tables,
    relabelled,
)
from clexplore.tracing.lists import Listed
from clexplore.tracing.operators import handles
from clexplore.tracing.recorder import here
from clexplore.tracing.ufuncs import BITWISE, OF_FLAGS, ON_CELLS
from clexplore.tracing.values import PLAIN, Value


def _clip(
    a: ArrayLike,
    a_min: ArrayLike | None = None,
    a_max: ArrayLike | None = None,
    *,
    min: ArrayLike | None = None,
    max: ArrayLike | None = None,
) -> Any:
    given = a
    if isinstance(a, PANDAS):
        return clipped(a, min if a_min is None else a_min, max if a_max is None else a_max)
    for bound, limit in (
        (a_min, np.maximum),
        (min, np.maximum),
        (a_max, np.minimum),
        (max, np.minimum),
    ):
        if bound is not None:
            a = limit(a, bound)
    return np.positive(a) if a is given else a


def _select(
    condlist: Iterable[object], choicelist: Iterable[object], default: object = 0
) -> object:
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        default = elementwise(selected, condition, choice, default)
    return default


def _round(a: Any, decimals: int = 0) -> object:
    if kind_of(a) != FLOAT and decimals >= 0:
        return np.positive(a)
    if decimals < 0:  # A tenth has no exact form, and ten has.
        found = np.rint(a / 10.0**-decimals) * 10.0**-decimals
        return found if kind_of(a) == FLOAT else as_kind(found, kind_of(a))
    return np.rint(a * 10.0**decimals) / 10.0**decimals if decimals else np.rint(a)


def _filled_like(a: object, fill_value: object, dtype: DTypeLike | None = None) -> object:
    kind = kind_of(a) if dtype is None else kind_for(dtype)
    found = elementwise(lambda _, value: cast(value, kind), a, fill_value)
    return (
        np.array(found)[()] if isinstance(found, PLAIN) and not isinstance(found, Value) else found
    )


def _where(condition: object, x: object, y: object) -> Traced:
    return elementwise(selected, condition, x, y)


_FUNCTIONS: dict[object, Callable[..., object]] = {
    np.where: _where,
    np.clip: _clip,
    np.select: _select,
    np.round: _round,
    np.around: _round,
    np.full_like: _filled_like,
    np.zeros_like: lambda a, dtype=None: _filled_like(a, 0, dtype),
    np.empty_like: lambda a, dtype=None: _filled_like(a, 0, dtype),
    np.ones_like: lambda a, dtype=None: _filled_like(a, 1, dtype),
    np.count_nonzero: lambda a, axis=None: np.sum(np.where(a != 0, 1, 0), axis),
    np.shape: lambda a: a.shape,
    np.ndim: lambda a: a.ndim,
    np.size: lambda a: a.size,
    np.interp: lookups.interp,
    np.searchsorted: lookups.searchsorted,
    **reductions.FUNCTIONS,
}

_PRODUCTS = {"vecdot": "...i,...i", "matvec": "...ij,...j", "vecmat": "...i,...ij"}
_INSTEAD = {
    "take": "cx.take(table, x)",
    "where": "np.where(condition, a, b), with all three arguments",
    **dict.fromkeys(BITWISE, "& | ^ ~ on comparisons, each in brackets: (a > b) & (c > d)"),
}


def _unlisted(values: Iterable[Any]) -> list[Any]:
    """NumPy makes an array of a list before anything else."""
    return [as_array(each) if isinstance(each, Listed) else each for each in values]


@handles(np.ufunc)
def ufunc(
    called: np.ufunc, method: str, operands: Sequence[Any], options: dict[str, Any]
) -> object:
    """Trace a call of a ufunc, or of one of its methods such as `reduce`."""
    if set(options) == {"out"} and called.nout == 1:
        return mutation.store(ufunc(called, method, operands, {}), *options["out"])
    for picked in (each for each in operands if type(each) is masks.Picked):
        return picked.__array_ufunc__(called, method, *operands, **options)
    name, operands = called.__name__, _unlisted(operands)
    counts = method in ("reduce", "accumulate") and name in ("add", "multiply")
    if name in OF_FLAGS and not counts and all(kind_of(each) == BOOL for each in operands):
        name = OF_FLAGS[name]
    found = _by_method(called, name, method, operands, options)
    if found is NotImplemented:
        return _outside_table(getattr(called, method), name, operands, options)
    return found


def _by_method(
    called: np.ufunc, name: str, method: str, operands: list[Any], options: dict[str, Any]
) -> object:
    if method == "__call__" and not options:
        return _applied(name, called.nout, operands)
    if name not in ON_CELLS or (called.nin, called.nout) != (2, 1):
        return NotImplemented
    if method == "outer" and not options and not any(isinstance(x, PANDAS) for x in operands):
        spread = (..., *[None] * len(shape_of(operands[1])))
        return elementwise(ON_CELLS[name], as_array(operands[0])[spread], operands[1])
    fold = {"reduce": reductions.reduce, "accumulate": reductions.accumulate}.get(method)
    if fold is None or not accepts(fold, 2, tuple(options)):
        return NotImplemented
    if type(operands[0]) is Labelled:
        return by_pandas(getattr(called, method), operands, options)
    return fold(name, operands[0], **{"axis": 0, **options})


def _applied(name: str, results: int, operands: list[Any]) -> object:
    if name == "matmul":
        return product_of_tables(reductions.matmul, *operands)
    if name in _PRODUCTS and depends_on_path(operands):
        return np.einsum(_PRODUCTS[name], *operands)
    if name not in ON_CELLS:
        return NotImplemented
    (arrays, axes), each = aligned(operands), ON_CELLS[name]
    if results == 1:
        return relabelled(elementwise(each, *arrays), axes)
    picks = (partial(lambda at, *cells: each(*cells)[at], at) for at in range(results))
    return tuple(relabelled(elementwise(pick, *arrays), axes) for pick in picks)


@handles(None)
def function(
    called: Callable[..., object], args: Sequence[object], options: dict[str, object]
) -> object:
    """Trace a call of any NumPy function that has no handler of its own."""
    for picked in (each for each in args if type(each) is masks.Picked):
        return picked.__array_function__(called, (), args, options)
    if Labelled in map(type, args) and called is not np.clip:
        return by_pandas(called, args, options)
    args, traced = _unlisted(args), _FUNCTIONS.get(called)
    if called in composed.FUNCTIONS and depends_on_path([args, options]):
        traced = composed.FUNCTIONS[called]
    if "where" in options and called in masks.ALONG_AXES and len(args) <= 2:
        traced = partial(_under_a_mask, masks.ALONG_AXES[called])
    if traced and accepts(traced, len(args), tuple(options)):
        return traced(*args, **options)
    return _outside_table(called, called.__name__, args, options)


def _under_a_mask(
    reducer: Callable[..., object], a: Any, axis: Any = None, *, where: Any, keepdims: bool = False
) -> object:
    return reducer(as_array(a), where, axis, keepdims)


@lru_cache(maxsize=1024)
def accepts(traced: Callable[..., object], positional: int, names: tuple[str, ...]) -> bool:
    """Whether our form of a function takes these arguments."""
    try:
        inspect.signature(traced).bind(*range(positional), **dict.fromkeys(names))
    except TypeError:
        return False
    return True


def _outside_table(
    called: Callable[..., object], name: str, args: Sequence[object], options: dict[str, object]
) -> object:
    """Call a function that cannot be recorded on plain numbers, or say what to write."""
    if not depends_on_path([args, options]):
        return mutation.call_on_numbers(called, args, options)
    call = f"{name}() with {', '.join(options)}" if options else f"{name}()"
    remedy = f"Write {_INSTEAD[name]}." if name in _INSTEAD else "docs/models.md lists what does."
    raise UsageError(f"{here()}: {call} does not work on values that differ by path. {remedy}")
