"""The stand-in for a Series or a frame, and the alignment of labels in arithmetic."""

import inspect
import operator
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from typing import Any, cast

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike, NDArray

from clexplore.errors import InputError, UsageError
from clexplore.tracing.arrays import (
    Array,
    Traced,
    as_array,
    depends_on_path,
    kind_of,
    plain,
    shape_of,
)
from clexplore.tracing.casts import FLOAT
from clexplore.tracing.flow import Effect
from clexplore.tracing.operators import Operators, add_in_place_operators
from clexplore.tracing.recorder import current, here
from clexplore.tracing.values import NOT_IN_PANDAS

PANDAS = (pd.Series, pd.DataFrame)
Axes = list[pd.Index]


class Labelled(Operators):
    """A traced array with pandas' labels. pandas does the indexing, on a table of positions."""

    _entries: Array
    axes: Axes
    name: Hashable

    def __init__(self, array: Array, axes: Sequence[pd.Index], name: Hashable = None) -> None:
        vars(self).update(_entries=array, axes=list(axes), name=name)

    # Code that asks isinstance(curve, pd.Series) must take the branch that it takes for the table.
    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return PANDAS[self._entries.ndim - 1]

    shape = property(lambda self: self._entries.shape)
    ndim = property(lambda self: self._entries.ndim)
    size = property(lambda self: self._entries.size)
    index = property(lambda self: self.axes[0])
    columns = property(lambda self: self._positions().columns)
    values = property(lambda self: self._entries)
    _typ = property(lambda self: self.__class__.__name__.lower())
    """How pandas tells its own objects."""
    T = property(lambda self: self if self.ndim == 1 else self.gathered(self._positions().T))
    loc = at = property(lambda self: Indexer(self, "loc"))
    iloc = iat = property(lambda self: Indexer(self, "iloc"))

    def as_pandas(self, array: Any) -> Any:
        if self.ndim == 1:
            return pd.Series(array, self.index, name=self.name)
        return pd.DataFrame(array, index=self.axes[0], columns=self.axes[1])

    def to_numpy(self, dtype: DTypeLike | None = None, copy: bool = False) -> Array:
        return self._entries.copy() if dtype is None else self._entries.astype(dtype)

    def astype(self, dtype: DTypeLike, copy: bool = True) -> "Labelled":
        return Labelled(self._entries.astype(dtype), self.axes, self.name)

    def copy(self, deep: bool = True) -> "Labelled":
        return Labelled(self._entries.copy(), self.axes, self.name)

    def through_pandas(
        self, action: Callable[..., object], *args: object, **options: object
    ) -> object:
        """Call `action` on a real table of the numbers, and keep what it changes."""
        if depends_on_path([self, args, options]):
            raise UsageError(f"{here()}: {NOT_IN_PANDAS}")
        table = plain(self)
        before, result = table.copy(), action(table, *plain(args), **plain(options))
        if not table.equals(before) or (table.ndim == 1 and table.name != before.name):
            cells = table.astype(object).to_numpy(copy=True)
            current("Changing a table").flow.effect(Effect(here(), "changing this table", self))
            self.__init__(Array(cells), table.axes, table.name if table.ndim == 1 else None)  # type: ignore[misc]
        return result

    def __setitem__(self, key: object, value: object) -> None:
        self.through_pandas(operator.setitem, key, value)

    def __setattr__(self, name: str, value: object) -> None:
        self.through_pandas(setattr, name, value)

    def abs(self) -> Any:
        return np.abs(self)

    def dot(self, other: object) -> object:
        return self @ other

    def items(self) -> Iterator[tuple[object, object]]:
        return ((label, self[label]) for label in self.axes[-1])

    def select(self, indexer: str | None, key: object) -> object:
        is_entry = self.ndim == 1 and type(key) is int and 0 <= key < len(self)
        if is_entry and (indexer == "iloc" or self.index.equals(pd.RangeIndex(len(self)))):
            return self._entries[key]  # A table of positions would make a loop quadratic.
        positions = self._positions()
        keys = [
            each(self) if callable(each) else each
            for each in (key if type(key) is tuple else [key])
        ]
        key = plain(tuple(keys) if type(key) is tuple else keys[0], escapes=False)
        return self.gathered((getattr(positions, indexer) if indexer else positions)[key])

    def stand_in(self) -> Any:
        """A real table of ones with these labels."""
        return self.as_pandas(np.ones(self.shape))

    def gathered(self, found: Any) -> object:
        """The entries at these positions, with the labels that the positions have."""
        if type(found) in (list, tuple):
            return type(found)(map(self.gathered, found))
        places = np.asarray(found)
        gaps = places != places  # pandas fills with NaN what a mask leaves out of a frame.
        places = np.where(gaps, 0, places).astype(int)[()]
        cells = self._entries.rearranged(lambda view: view.ravel()[places])
        cells = np.where(gaps, np.nan, cells) if gaps.any() else cells
        if not isinstance(found, PANDAS):
            return cells
        return Labelled(
            as_array(cells), found.axes, found.name if isinstance(found, pd.Series) else None
        )

    def _positions(self) -> Any:
        return self.as_pandas(np.arange(self._entries.size).reshape(self._entries.shape))

    def __getitem__(self, key: object) -> object:
        return self.select(None, key)

    def __len__(self) -> int:
        return len(self._entries)

    def __iter__(self) -> Iterator[object]:
        return iter(self._entries if self._entries.ndim == 1 else self.axes[1])

    def __contains__(self, label: object) -> bool:
        return plain(label, escapes=False) in self.axes[-1]

    def __bool__(self) -> bool:
        return bool(self._positions())

    def __array__(
        self, dtype: DTypeLike | None = None, copy: bool | None = None
    ) -> NDArray[np.generic]:
        return np.asarray(self._entries, dtype=dtype)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name in ("_entries", "axes"):
            raise AttributeError(name)
        if not hasattr(self.__class__, name) and not name.startswith("_") and name in self.axes[-1]:
            return self[name]
        if inspect.isfunction(getattr(self.__class__, name, None)):
            return partial(self.through_pandas, getattr(self.__class__, name))
        if not hasattr(self._positions(), name):
            raise AttributeError(f"{self.__class__.__name__!r} object has no attribute {name!r}")
        return self.through_pandas(getattr, name)

    def __repr__(self) -> str:
        return f"<traced {self.__class__.__name__} of shape {self.shape}>"


def _in_place(ufunc: np.ufunc) -> Callable[..., object]:
    """As in pandas, its other names see the change, and what was taken from it does not."""

    def update(self: Labelled, other: object) -> Labelled:
        found = _reordered(ufunc(self, other), self.axes)
        if current("Changing a table").flow.watching:
            self._entries[...] = found
        else:
            vars(self).update(_entries=found)
        return self

    return update


def _as_pandas_does(name: str) -> Callable[..., object]:
    """A reduction. Unlike NumPy, pandas goes by column, skips NaN and divides by n - 1."""

    def method(self: Labelled, *args: Any, **options: Any) -> object:
        if not depends_on_path([self, args, options]):
            return self.through_pandas(getattr(self.__class__, name), *args, **options)
        if name == "clip":
            return clipped(self, *args, **options)
        return _reduced(self, name, *args, **options)

    return method


def clipped(table: Any, lower: Any = None, upper: Any = None) -> object:
    """Unlike NumPy, pandas ignores a bound that is NaN, and swaps two numbers that cross."""
    if lower is not None and upper is not None and not (shape_of(lower) or shape_of(upper)):
        crossed = lower > upper
        lower, upper = np.where(crossed, upper, lower), np.where(crossed, lower, upper)
    arrays, axes = aligned([table, lower, upper])
    entries, low, high = cast(list[Any], arrays)
    found = entries.copy() if low is None else np.where(entries < low, low, entries)
    found = found if high is None else np.where(entries > high, high, found)
    return relabelled(as_array(found), axes)


def _reduced(
    table: Labelled, name: str, axis: Any = 0, skipna: bool = True, ddof: int = 1, **others: object
) -> object:
    if others or (name.startswith("arg") and table.ndim > 1):
        raise UsageError(f"{here()}: {name}() with these arguments: {NOT_IN_PANDAS}")
    like = getattr(table.stand_in(), name)(axis=axis)
    along = {"index": 0, "columns": 1}.get(axis, axis) or 0
    entries: Any = table._entries
    extra = {"ddof": ddof} if name in ("std", "var") else {}
    if skipna and name in ("any", "all", "argmax", "argmin"):
        gap = {"any": 0, "all": 1, "argmax": -np.inf, "argmin": np.inf}[name]
        entries, skipna = np.where(np.isnan(entries), gap, entries), False
    found = getattr(np, "nan" * skipna + name)(entries, along if np.ndim(like) else None, **extra)
    if skipna and name.startswith("cum") and kind_of(entries) == FLOAT:
        found = np.where(np.isnan(entries), np.nan, found)
    return _like(found, like)


_REDUCTIONS = (
    "sum", "prod", "mean", "min", "max", "std", "var", "any", "all", "cumsum", "cumprod", "argmax",
    "argmin",
)  # fmt: skip
for _name in (*_REDUCTIONS, "clip"):
    setattr(Labelled, _name, _as_pandas_does(_name))
add_in_place_operators(Labelled, _in_place)


def _like(found: Any, like: object) -> object:
    """`found` with the labels that pandas gave a result of the same call."""
    if isinstance(like, PANDAS) and type(found) is Array and found.shape == like.shape:
        return Labelled(found, like.axes, like.name if isinstance(like, pd.Series) else None)
    return found


def by_pandas(
    called: Callable[..., Any], args: Sequence[Any], options: dict[str, Any], moves: bool = False
) -> object:
    """A call of NumPy's on a table. The same call on a real table gives the labels.

    If the function only `moves` entries, a table of their positions gives the entries too.
    """
    first, name = args[0], {"amin": "min", "amax": "max"}.get(called.__name__, called.__name__)
    if moves and type(first) is Labelled:
        found = called(positions := first._positions(), *plain(args[1:]), **plain(options))
        return first if found is positions else first.gathered(found)
    is_fold = name in ("reduce", "accumulate")
    if (is_fold or name in _REDUCTIONS) and not depends_on_path([args, options]):
        return called(*plain(list(args)), **plain(options))
    if is_fold:
        raise UsageError(f"{here()}: {name}() on a table: {NOT_IN_PANDAS}")
    if name in _REDUCTIONS and type(first) is Labelled:
        like = called(first.stand_in(), *plain(args[1:]), **plain(options))
        axis = args[1] if args[1:] else options.pop("axis", None)
        axis = 0 if axis is None and np.ndim(like) else axis
        return _reduced(first, name, axis, **{"ddof": 0, **options})
    return _on_entries(called, args, options)


def _on_entries(called: Callable[..., Any], args: Sequence[Any], options: dict[str, Any]) -> object:
    arrays = (as_array(each) if type(each) is Labelled else each for each in args)
    found = called(*arrays, **options)
    try:
        like = called(*map(_real, args), **{name: _real(each) for name, each in options.items()})
    except (TypeError, ValueError, np.linalg.LinAlgError):  # Ones do not suit every function.
        return found
    if isinstance(like, PANDAS):
        return _like(as_array(found) if type(found) is np.ndarray else found, like)
    return found


def _real(value: Any) -> Any:
    """Something plain of the same labels and shape."""
    if type(value) is Labelled:
        return value.stand_in()
    is_traced = isinstance(value, Operators) or depends_on_path(value)
    return np.ones(shape_of(value), int)[()] if is_traced else value


class Indexer:
    """The `.loc` or `.iloc` of a `Labelled`."""

    def __init__(self, table: Labelled, kind: str) -> None:
        self.table, self.kind = table, kind

    def __getitem__(self, key: object) -> object:
        return self.table.select(self.kind, key)

    def __setitem__(self, key: object, value: object) -> None:
        self.table.through_pandas(
            lambda table, *args: getattr(table, self.kind).__setitem__(*args), key, value
        )


def aligned(operands: Sequence[object]) -> tuple[list[object], Axes | None]:
    """The operands as arrays in which equal labels line up, and the labels of the result."""
    labelled = [operand for operand in operands if isinstance(operand, PANDAS)]
    if not labelled:
        return list(operands), None
    axes = list(max(labelled, key=lambda operand: operand.ndim).axes)
    for operand in labelled:
        for axis in range(-operand.ndim, 0):
            if not axes[axis].equals(operand.axes[axis]):  # pandas sorts them then.
                axes[axis] = axes[axis].join(operand.axes[axis], how="outer")
    arrays = [
        _reordered(operand, axes[-operand.ndim :]) if isinstance(operand, PANDAS) else operand
        for operand in operands
    ]
    return arrays, axes


def product_of_tables(matmul: Callable[[Any, Any], Traced], left: Any, right: Any) -> object:
    """`left @ right`, which pairs columns with rows where both have labels."""
    has_labels = isinstance(left, PANDAS), isinstance(right, PANDAS)
    if not any(has_labels):
        return matmul(left, right)
    paired = _reordered(right, [left.axes[-1], *right.axes[1:]]) if all(has_labels) else right
    return _like(matmul(left, paired), _real(left) @ _real(right))


def relabelled(result: Traced, axes: Axes | None) -> Traced | Labelled:
    """Give a result these labels, if it is an array of their shape."""
    if axes and type(result) is Array and result.shape == tuple(map(len, axes)):
        return Labelled(result, axes)
    return result


def _reordered(table: Any, axes: Sequence[pd.Index]) -> Any:
    cells = as_array(table) if isinstance(table, Labelled) else table.to_numpy()
    for axis, (have, wanted) in enumerate(zip(table.axes, axes, strict=True)):
        if have.equals(wanted):
            continue
        if not (have.is_unique and wanted.is_unique and set(have) == set(wanted)):
            raise InputError(
                f"{here()}: these tables have different labels, {list(have[:6])} and "
                f"{list(wanted[:6])}. Select the same ones with .loc, or pair them by position "
                "with .to_numpy()."
            )
        cells = cells[(*[slice(None)] * axis, have.get_indexer(wanted))]
    return cells
