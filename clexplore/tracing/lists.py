"""The stand-ins for a parameter that is a list or a tuple of numbers.

Each is a real list or tuple of stand-ins, so whatever Python does with one, it does with these.
Where Python would raise, as for `weights * 0.5`, it acts as an array.
"""

import copy
import functools
import operator
from collections.abc import Callable, Iterable
from typing import Any, Self, cast

import numpy as np
import pandas as pd

from clexplore.errors import UsageError
from clexplore.tracing.arrays import Array, cells_of_items, plain
from clexplore.tracing.casts import FLOAT, kind_of_cell
from clexplore.tracing.labelled import PANDAS, Labelled
from clexplore.tracing.operators import Operators
from clexplore.tracing.recorder import here, is_at_an_operator
from clexplore.tracing.values import Number, PathValue, Value

_CHANGES = (
    "append", "extend", "insert", "pop", "remove", "reverse", "clear", "sort", "__setitem__",
    "__delitem__",
)  # fmt: skip


def _is_count(value: object) -> bool:
    """Whether Python would repeat a list that is multiplied by it."""
    if type(value) is PathValue and not value.is_flag and kind_of_cell(value) != FLOAT:
        raise UsageError(
            f"{here()}: Python would repeat this list a number of times that differs by path. "
            "For arithmetic, write np.multiply(values, n)."
        )
    known = value.known if type(value) is Number else value
    return isinstance(known, int | np.integer)


def _compared(name: str) -> Callable[[Any, object], Any]:
    def compare(self: "Listed", other: Any) -> object:
        if isinstance(other, self.kind):
            return getattr(self.kind, name)(self, other)
        if (
            isinstance(other, pd.DataFrame) and np.ndim(self._entries) > 1
        ):  # It takes the rows as objects.
            return getattr(operator, name)(plain(self), plain(other))
        is_python = (
            not isinstance(other, (np.ndarray, np.generic, *PANDAS))
            and type(other) is not PathValue
        )
        if name in ("__eq__", "__ne__") and is_python:
            return name == "__ne__"
        return getattr(self._entries, name)(other)

    return compare


class Listed(Operators):
    """What the two share. It goes before `list` or `tuple` among the bases."""

    __slots__ = ()
    kind: Any
    _array: Array | None = None
    """Its items as an array, until it is changed."""

    @classmethod
    def of(cls, items: Iterable[object], array: Array | None = None) -> Self:
        made: Any = cls(items)  # type: ignore[call-arg]
        made._array = array
        return made  # type: ignore[no-any-return]

    @property
    def _entries(self) -> Array:
        return self._array.copy() if self._array is not None else Array(cells_of_items(self))

    def __getitem__(self, index: Any) -> Any:
        if type(index) is slice:
            return self.of(self.kind.__getitem__(self, index))
        if type(index) is not PathValue and isinstance(index, int | np.integer | Value):
            return self.kind.__getitem__(self, index)
        return self._entries[index]

    def __add__(self: Any, other: Any) -> Any:
        return (
            self.of([*self, *other]) if isinstance(other, list | tuple) else self._entries + other
        )

    def __radd__(self: Any, other: Any) -> Any:
        return (
            self.of([*other, *self]) if isinstance(other, list | tuple) else other + self._entries
        )

    def __mul__(self: Any, other: Any) -> Any:
        if _is_count(other):
            return self.of([*self] * operator.index(other))
        return self._entries * other

    __rmul__ = __mul__
    __eq__, __ne__ = _compared("__eq__"), _compared("__ne__")
    __lt__, __le__, __gt__, __ge__ = map(_compared, ("__lt__", "__le__", "__gt__", "__ge__"))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        """NumPy's integers repeat a plain list too, and hand this one to their ufunc."""
        if ufunc is np.multiply and isinstance(operands[0], np.integer) and is_at_an_operator():
            return self * operands[0]
        return super().__array_ufunc__(ufunc, method, *operands, **options)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.asarray(self._entries, dtype)

    def __getattr__(self, name: str) -> object:
        if name.startswith("_") or name == "view":
            raise AttributeError(f"{self.kind.__name__!r} object has no attribute {name!r}")
        return getattr(self._entries, name)

    def __copy__(self: Any) -> Any:
        return self[:]

    def __deepcopy__(self: Any, memo: dict[int, object]) -> Any:
        return self.of(copy.deepcopy(each, memo) for each in self)


class ListTable(Listed, list[Any]):
    kind = list
    copy = Listed.__copy__

    def __iadd__(self, other: Any) -> Any:
        if isinstance(other, np.ndarray | Labelled) or not isinstance(other, Iterable):
            return self + other
        self.extend(other)
        return self

    def __imul__(self, other: Any) -> Any:
        if not _is_count(other):
            return self * other
        self[:] = self * other
        return self


def _changing(name: str) -> Callable[..., object]:
    def change(self: ListTable, *args: Any, **options: object) -> object:
        self._array = None
        if name == "__setitem__" and type(args[0]) is tuple:
            *outer, last = args[0]
            return operator.setitem(functools.reduce(operator.getitem, outer, self), last, args[1])
        if name == "__setitem__" and not _is_pythons(*args):
            (array := self._entries)[args[0]] = args[1]
            return list.__setitem__(self, slice(None), cast(Any, listed(array, list)))
        return getattr(list, name)(self, *args, **options)

    change.__name__ = name
    return change


def _is_pythons(index: object, value: object) -> bool:
    """Whether a list takes this assignment."""
    return (
        np.iterable(value) if type(index) is slice else isinstance(index, int | np.integer | Value)
    )


for _name in _CHANGES:
    setattr(ListTable, _name, _changing(_name))


class TupleTable(Listed, tuple[Any, ...]):
    kind = tuple
    __hash__ = tuple.__hash__


LISTS = (list, ListTable)


def listed(array: Array, like: Any) -> Listed:
    """The entries of an array in the lists and tuples that `like` is made of."""
    table = TupleTable if isinstance(like, tuple) else ListTable
    if array.ndim == 1:
        return table.of(array.cells.tolist(), array if array.formula else None)
    rows = like if isinstance(like, list | tuple) else [list] * len(array)
    return table.of(
        row if type(own) is np.ndarray else listed(row, own)  # type: ignore[arg-type]
        for row, own in zip(array, rows, strict=True)
    )
