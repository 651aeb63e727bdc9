"""`array[mask]`, where the mask differs by path and so the length of the result is not known."""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from clexplore.errors import InputError, UsageError
from clexplore.graph.ops import INTEGER
from clexplore.graph.ssa import HOST, Check, Line
from clexplore.tracing import formulas
from clexplore.tracing.arrays import Array, as_array, formula_of, kind_of, lazy_formula, shape_of
from clexplore.tracing.casts import BOOL, FLOAT
from clexplore.tracing.dtypes import as_kind, fit_to_store
from clexplore.tracing.failures import fail
from clexplore.tracing.labelled import PANDAS
from clexplore.tracing.operators import Operators, add_in_place_operators, handles
from clexplore.tracing.recorder import current, here
from clexplore.tracing.values import PathValue, node_of


def _refusal(what: str, line: Line | None = None) -> UsageError:
    return UsageError(
        f"{line or here()}: this mask differs by path, and so does the length of what it picks, "
        f"so {what}. It can be summed, averaged and the like, or assigned under the same mask. "
        "For more, write np.where(mask, a, 0)."
    )


def _in_place(ufunc: np.ufunc) -> Callable[..., object]:
    def update(self: "Picked", other: object) -> "Picked":
        self.entries = as_array(self.entries)
        self.entries[...] = ufunc(self, other).entries
        return self

    return update


class Picked(Operators):
    """The entries that a mask picks. It keeps them all, and the mask beside them."""

    __slots__ = ("entries", "line", "mask")
    ndim = 1

    def __init__(self, entries: Any, mask: Array) -> None:
        self.entries, self.mask, self.line = entries, mask, here()

    def refusal(self, what: str) -> UsageError:
        return _refusal(what, self.line)

    size = property(lambda self: np.count_nonzero(self.mask))

    def _operate(self, op: str, *operands: object) -> Any:
        return self.__array_ufunc__(getattr(np, op), "__call__", *operands)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        if method != "__call__" or options or ufunc.signature or ufunc.nout > 1:
            raise _refusal(f"{ufunc.__name__}() does not work on it")
        return Picked(ufunc(*map(self.lined_up, operands)), self.mask)

    def __array_function__(
        self, function: Callable[..., Any], _: object, args: Sequence[Any], options: dict[str, Any]
    ) -> object:
        if function in (np.where, np.clip, np.round) and not options:
            return Picked(function(*map(self.lined_up, args)), self.mask)
        if function is np.astype:
            return Picked(function(self.entries, args[1]), self.mask)
        if function is np.size:
            return self.size
        if function not in REDUCERS or args[1:] or set(options) - {"ddof"}:
            raise _refusal(f"{function.__name__}() does not work on it")
        return REDUCERS[function](self.entries, self.mask, **options)

    def lined_up(self, value: Any) -> Any:
        """Another operand, as an array of the mask's shape."""
        if type(value) is Picked and _is_same_mask(self.mask, value.mask):
            return value.entries
        if type(value) is Picked or (value is not None and shape_of(value)):
            raise _refusal("it cannot be paired with another array or another mask's entries")
        return value

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise _refusal("Python cannot go through it or take items from it")

    __len__ = __iter__ = __getitem__ = __setitem__ = __bool__ = __array__ = __float__ = _refuse
    shape = _entries = property(_refuse)


add_in_place_operators(Picked, _in_place)


def _is_same_mask(first: Array, second: Array) -> bool:
    """Equal work is merged in the graph, so equal masks have the same nodes."""
    recorder = current("A mask")
    if first.shape != second.shape:
        return False
    if not (lazy_formula(first) and lazy_formula(second)):
        pairs = zip(first.cells.flat, second.cells.flat, strict=True)
    else:
        at = recorder.append("positions", (), first.size, HOST, INTEGER, (len(recorder.nodes),))
        index = formulas.unravelled(PathValue(recorder, at), first.shape)
        entries = [formula_of(recorder, each).entry(index) for each in (first, second)]
        return node_of(recorder, entries[0]) == node_of(recorder, entries[1])
    return all(node_of(recorder, a) == node_of(recorder, b) for a, b in pairs)


def _extreme(function: Callable[..., Any], neutral: float) -> Callable[..., Any]:
    def reduce(entries: Any, mask: Any) -> Any:
        problem = f"{here()}: the mask picks no entry, so there is no {function.__name__}."
        fail(current("A mask"), Check(InputError, problem), ~np.any(mask))
        found = function(np.where(mask, entries, neutral))
        return found if kind_of(entries) == FLOAT else as_kind(found, kind_of(entries))

    return reduce


def _sum(entries: Any, mask: Any, axis: Any = None, keepdims: Any = False) -> Any:
    return np.sum(np.where(mask, entries, 0), axis, keepdims=keepdims)


def _mean(entries: Any, mask: Any, axis: Any = None, keepdims: bool = False) -> Any:
    return _sum(entries, mask, axis, keepdims) / _sum(
        np.ones_like(entries, int), mask, axis, keepdims
    )


def _variance(
    entries: Any, mask: Any, axis: Any = None, keepdims: bool = False, ddof: int = 0
) -> Any:
    squares = np.square(entries - _mean(entries, mask, axis, True))
    count = _sum(np.ones_like(entries, int), mask, axis, keepdims)
    return _sum(squares, mask, axis, keepdims) / np.maximum(count - ddof, 0)


ALONG_AXES: dict[object, Callable[..., Any]] = {
    np.sum: _sum,
    np.prod: lambda x, mask, axis=None, keepdims=False: np.prod(
        np.where(mask, x, 1), axis, keepdims=keepdims
    ),
    np.any: lambda x, mask, axis=None, keepdims=False: np.any(
        np.logical_and(x, mask), axis, keepdims=keepdims
    ),
    np.all: lambda x, mask, axis=None, keepdims=False: np.all(
        np.where(mask, x, 1), axis, keepdims=keepdims
    ),
    np.mean: _mean,
    np.var: _variance,
    np.std: lambda *args, **options: np.sqrt(_variance(*args, **options)),
}
"""Reductions of the entries under a mask, which also serve `where=` and those that skip NaN."""
REDUCERS: dict[object, Callable[..., Any]] = {
    **ALONG_AXES,
    np.count_nonzero: lambda x, mask: np.count_nonzero(np.logical_and(x, mask)),
    **dict.fromkeys((np.max, np.amax), _extreme(np.max, -np.inf)),
    **dict.fromkeys((np.min, np.amin), _extreme(np.min, np.inf)),
}


def is_mask(key: object) -> bool:
    return type(key) is Array and kind_of(key) == BOOL


@handles("pick by a mask")
def picked(table: Any, mask: Array) -> Picked:
    if isinstance(table, PANDAS):
        raise _refusal("it cannot pick from a Series or a frame. Take .to_numpy() first")
    if shape_of(table) != mask.shape:
        raise _refusal("it must be of the shape of an array that it picks from")
    return Picked(
        table.copy() if type(table) is np.ndarray else as_array(table).copy(), mask.copy()
    )


@handles("assign under a mask")
def assign_under(target: Array, mask: Array, value: object) -> None:
    """`target[mask] = value`."""
    new = fit_to_store(current("A mask"), target, picked(target, mask).lined_up(value))
    target[...] = np.where(mask, new, target)
