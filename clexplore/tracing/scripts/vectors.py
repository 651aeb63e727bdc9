"""The stand-ins for an array that has an axis of paths, and for the positions of some paths."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np

from clexplore.errors import InputError
from clexplore.tracing.arrays import Array, Traced, as_array, cells_of
from clexplore.tracing.operators import HANDLERS, Arithmetic, Spanning, add_in_place_operators
from clexplore.tracing.recorder import here
from clexplore.tracing.scripts.alikeness import are_alike
from clexplore.tracing.scripts.refusals import loop_over_paths, mixing, refusal
from clexplore.tracing.scripts.state import Extent, state
from clexplore.tracing.values import PathValue

CALL, READ, WRITE, LENGTH = "call on paths", "read paths", "write paths", "count paths"
"""Keys of `HANDLERS`."""

_AS_FUNCTIONS = frozenset(
    ("argsort", "diagonal", "nonzero", "ravel", "repeat", "searchsorted", "squeeze", "swapaxes",
     "take", "trace")
)  # fmt: skip


def _out_of_reach(what: str) -> Callable[..., NoReturn]:
    def refuse(*_: object, **__: object) -> NoReturn:
        raise mixing(what)

    return refuse


class _OfPaths(Arithmetic, Spanning):
    """What an array of paths and their positions share."""

    extent: Extent
    __hash__ = None  # type: ignore[assignment]

    # Code that asks isinstance(x, np.ndarray) must take the branch that it takes for the array.
    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return np.ndarray

    def _operate(self, op: str, *operands: object) -> Any:
        if any(each is None or isinstance(each, str) for each in operands):
            return NotImplemented
        return getattr(np, op)(*operands)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        called = ufunc if method == "__call__" else getattr(ufunc, method)
        return HANDLERS[CALL](called, operands, options)

    def __array_function__(
        self, function: Callable[..., object], types: object, args: Sequence[object], options: Any
    ) -> Any:
        return HANDLERS[CALL](function, args, options)

    def __getitem__(self, key: object) -> Any:
        return HANDLERS[READ](self, key)

    def __array__(self, *_: object, **__: object) -> NoReturn:
        raise refusal(
            "this needs the values of all paths at once, as pandas, a plot or a plain array does",
            "Return the array, and do that outside the function. To store it, make the array "
            "with the path count in its shape.",
        )

    def __len__(self) -> NoReturn:
        raise refusal("Python asks for the number of paths here", "Write x.shape[0].")

    def __bool__(self) -> NoReturn:
        raise InputError(
            f"{here()}: an array of paths has no one truth value. Use .any(), .all() or np.where."
        )

    __float__ = __int__ = __index__ = item = _out_of_reach("taking this array for one number")
    tolist = _out_of_reach("tolist()")


class Ranks(NamedTuple):
    """Which of the sorted paths an array has, counted from the least."""

    start: Any
    stop: Any
    is_falling: bool = False


class Vector(_OfPaths):
    """An array with an axis of paths. `inner` has one path's values, and that axis of length 1."""

    def __init__(self, inner: Any, axis: int, extent: Extent, ranks: Ranks | None = None) -> None:
        self.inner: Array = inner if type(inner) is Array else as_array(inner)
        self.axis, self.extent = axis, extent
        self.ranks = ranks
        """Only if it is sorted along the paths."""

    @property
    def is_flat(self) -> bool:
        """Whether a mask has picked single entries, so that all its axes have become one."""
        return type(self.extent.mask) is Array

    @property
    def ndim(self) -> int:
        return 1 if self.is_flat else self.inner.ndim

    @property
    def shape(self) -> tuple[Any, ...]:
        length = self.ranks.stop - self.ranks.start if self.ranks else HANDLERS[LENGTH](self.extent)
        own = self.inner.shape
        return (length,) if self.is_flat else (*own[: self.axis], length, *own[self.axis + 1 :])

    @property
    def size(self) -> Any:
        length, others = self.shape[0 if self.is_flat else self.axis], math.prod(self.inner.shape)
        return length if self.is_flat or others == 1 else length * others

    dtype = property(lambda self: self.inner.dtype)
    real = property(lambda self: self)
    T = property(np.transpose)

    @property
    def on_one_path(self) -> Traced:
        return self.inner[(slice(None),) * self.axis + (0,)]

    @property
    def cell(self) -> Any:
        """The value on one path, where that is a single one."""
        return self.inner.cells.item()

    def like(self, inner: Any) -> "Vector":
        return Vector(inner, self.axis, self.extent, self.ranks)

    def is_like(self, other: object) -> bool:
        if type(other) is not Vector or self.ranks or other.ranks:
            return False
        return other.axis == self.axis and agree(self, other)

    def __setitem__(self, key: object, value: object) -> None:
        HANDLERS[WRITE](self, key, value)

    def __iter__(self) -> Iterator["Vector"]:
        if not self.axis or self.is_flat:
            raise loop_over_paths()
        return map(self.__getitem__, range(len(self.inner)))

    def __reversed__(self) -> Iterator["Vector"]:
        return reversed(list(iter(self)))

    def __getattr__(self, name: str) -> Any:
        if name in _AS_FUNCTIONS:
            return lambda *args, **options: getattr(np, name)(self, *args, **options)
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"'numpy.ndarray' object has no attribute {name!r}")
        raise mixing(f".{name}")

    def copy(self, order: object = "C") -> "Vector":
        return self.like(self.inner.copy())

    __copy__ = __deepcopy__ = copy

    def astype(self, dtype: Any, copy: bool = True) -> "Vector":
        return self.like(self.inner.astype(dtype, copy=copy))

    def reshape(self, *shape: Any, **options: Any) -> Any:
        return np.reshape(self, shape[0] if len(shape) == 1 else shape, **options)

    def transpose(self, *axes: Any) -> Any:
        return np.transpose(self, axes[0] if len(axes) == 1 else axes or None)

    def flatten(self, *order: Any, **options: Any) -> Any:
        return np.ravel(self, *order, **options).copy()

    def fill(self, value: object) -> None:
        self[...] = value

    def sort(self, axis: int = -1) -> None:
        found: Any = np.sort(self, axis)
        if not found.ranks:
            self[...] = found
        elif self.inner.view.base is not None and self.inner.view.base.size > 1:
            raise mixing("sorting a part of an array in place")
        elif state().recorder.flow.watching:
            raise refusal("this sorts in place under a condition", "Write x = np.sort(x).")
        else:
            self.inner, self.ranks = found.inner, found.ranks

    def __repr__(self) -> str:
        lengths = ["paths" if at == self.axis else str(x) for at, x in enumerate(self.inner.shape)]
        return f"<array of shape ({', '.join(lengths)})>"


add_in_place_operators(Vector, lambda ufunc: lambda self, other: ufunc(self, other, out=self))


class Positions(_OfPaths):
    """The numbers of the paths in an extent, from `np.where(mask)[0]` or `np.arange(n)`."""

    ndim = 1
    on_one_path = None

    def __init__(self, extent: Extent, among: Extent) -> None:
        self.extent, self.among = extent, among
        """They count the paths of `among`."""

    size = property(lambda self: HANDLERS[LENGTH](self.extent))
    shape = property(lambda self: (self.size,))

    def __iter__(self) -> NoReturn:
        raise loop_over_paths()


def narrowed(extent: Extent, mask: Any) -> Extent:
    """Those of its paths, or of their entries, where `mask` holds."""
    if type(mask) is not Array and type(mask) is not PathValue:
        if mask:
            return extent
        recorder = state().recorder
        mask = PathValue(recorder, recorder.per_path(recorder.truth(False), "f"))
    return extent._replace(mask=mask if extent.mask is None else extent.mask & mask)


def agree(first: Vector | Positions, second: Vector | Positions) -> bool:
    return are_same(first.extent, second.extent)


def are_same(first: Extent, second: Extent) -> bool:
    if first.is_half != second.is_half or type(first.mask) is not type(second.mask):
        return False
    if type(first.mask) is not Array or first.mask is second.mask:
        return are_alike(first.mask, second.mask)
    if first.mask.shape != second.mask.shape:
        return False
    return all(map(are_alike, *(cells_of(each.mask).flat for each in (first, second))))


def common_extent(vectors: Sequence[Vector | Positions]) -> Extent:
    for each in vectors:
        if type(each) is Positions:
            raise mixing("arithmetic on the numbers of paths")
        if type(each) is Vector and each.ranks:
            raise mixing("work on an array that is sorted along the paths")
        if not agree(each, vectors[0]):
            raise refusal(
                "these arrays hold different paths: not all have the same mask, or the same half",
                "Pick each with one and the same mask, or write np.where(mask, a, b).",
            )
    return vectors[0].extent


def spanning(value: Any) -> list[Any]:
    """The stand-ins of this module in lists, tuples and dicts."""
    if type(value) in (list, tuple, dict):
        items = value.values() if type(value) is dict else value
        return [found for item in items for found in spanning(item)]
    return [value] if issubclass(type(value), Spanning) else []


def replaced(value: Any, change: Callable[[Any], object]) -> Any:
    """The same lists, tuples and dicts, with `change` applied to all else."""
    if type(value) is dict:
        return {key: replaced(item, change) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(replaced(item, change) for item in value)
    return change(value)


def inner_of(value: Any) -> Any:
    return value.inner if type(value) is Vector else value
