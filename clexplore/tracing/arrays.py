"""Arrays of traced values. NumPy does the indexing and broadcasting, on an array of objects."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clexplore.errors import InputError, UsageError
from clexplore.tracing.integers import check_stored
from clexplore.tracing.operators import Operators
from clexplore.tracing.recorder import active, here
from clexplore.tracing.values import Number, PathValue, Value

Cells = NDArray[np.object_]


def _in_place(ufunc: np.ufunc) -> Callable[..., Any]:
    def update(self: "Array", other: Any) -> "Array":
        self[...] = ufunc(self, other)
        return self

    return update


def _rearranging(name: str) -> Callable[..., Any]:
    return lambda self, *args, **options: wrap(getattr(self.cells, name)(*plain(args), **options))


class Array(Operators):
    """Several values of one path. A cell is a traced value or a plain number."""

    __slots__ = ("cells",)
    dtype = np.dtype(np.float64)

    def __init__(self, cells: Cells) -> None:
        self.cells = cells

    # Code that asks isinstance(vols, np.ndarray) must take the branch that it takes for the array.
    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return np.ndarray

    shape = property(lambda self: self.cells.shape)
    ndim = property(lambda self: self.cells.ndim)
    size = property(lambda self: self.cells.size)
    T = property(lambda self: Array(self.cells.T))

    reshape, ravel, flatten = map(_rearranging, ("reshape", "ravel", "flatten"))
    copy, transpose, squeeze = map(_rearranging, ("copy", "transpose", "squeeze"))
    __iadd__, __isub__, __imul__ = map(_in_place, (np.add, np.subtract, np.multiply))
    __itruediv__, __ipow__, __imod__ = map(_in_place, (np.divide, np.power, np.remainder))
    __iand__, __ior__, __ixor__ = map(_in_place, (np.bitwise_and, np.bitwise_or, np.bitwise_xor))
    __ifloordiv__ = _in_place(np.floor_divide)

    def __len__(self) -> int:
        return len(self.cells)

    def __iter__(self) -> Iterator[Any]:
        return map(wrap, self.cells)

    def __getitem__(self, index: Any) -> Any:
        return wrap(self.cells[_positions(index)])

    def __setitem__(self, index: Any, value: Any) -> None:
        cells = cells_of(value)
        if any(type(each) is PathValue for each in (index if type(index) is tuple else [index])):
            raise UsageError(
                f"{here()}: this place differs by path, so it cannot be assigned to. For a[k] = x, "
                "write a = np.where(np.arange(len(a)) == k, x, a)."
            )
        check_stored(self.cells, cells)
        self.cells[_positions(index)] = cells if cells.ndim else cells.item()

    def __bool__(self) -> bool:
        if self.size != 1:
            raise InputError(f"{here()}: an array has no one truth value. Use .any() or .all().")
        return bool(self.cells.item())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        if depends_on_path(self):
            np.asarray(next(cell for cell in self.cells.flat if type(cell) is PathValue))
        return np.asarray(plain(self), dtype=dtype)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"'numpy.ndarray' object has no attribute {name!r}")
        array = np.asarray(self)
        array.flags.writeable = False  # A change to this copy would be lost in silence.
        return getattr(array, name)

    def __copy__(self, memo: object = None) -> "Array":
        return Array(self.cells.copy())

    __deepcopy__ = __copy__

    def __repr__(self) -> str:
        return f"<traced array of shape {self.shape}>"

    def tolist(self) -> Any:
        return self.cells.tolist()

    def fill(self, value: Any) -> None:
        self[...] = value

    def sort(self, axis: int = -1) -> None:
        self[...] = np.sort(self, axis)


def wrap(result: Any) -> Any:
    """What the user sees of cells: an `Array`, or the one value."""
    if type(result) is np.ndarray:
        return Array(result) if result.ndim else result.item()
    return result


_SINGLE = (Value, float, int)


def boxed(values: Sequence[Any], shape: tuple[int, ...]) -> Cells:
    # np.array would ask each value for its number.
    return np.fromiter(values, dtype=object, count=math.prod(shape)).reshape(shape)


def cells_of(value: Any) -> Cells:
    if isinstance(value, Value):
        return boxed([value], ())
    if isinstance(value, Operators):
        cells: Cells = value.cells  # type: ignore[attr-defined]
        return cells
    if isinstance(value, list | tuple) and value:
        rows = [cells_of(item) for item in value]
        if len({row.shape for row in rows}) > 1:
            raise InputError(f"{here()}: the items of this list have unequal lengths.")
        return np.stack(rows)
    return _plain_cells(value)


def _plain_cells(value: Any) -> Cells:
    if isinstance(value, float | int):
        return boxed([value], ())
    array = np.asarray(value)
    if array.dtype.kind not in "biufO":
        raise UsageError(f"{here()}: a model computes with real numbers, not with {array.dtype}.")
    return array.astype(object)


def elementwise(function: Callable[..., Any], *operands: Any) -> Any:
    """`function` on each cell of the operands, broadcast together."""
    if all(isinstance(operand, _SINGLE) for operand in operands):
        return function(*operands)
    cells = [cells_of(operand) for operand in operands]
    try:
        together = np.broadcast(*cells)
    except ValueError:
        shapes = " and ".join(str(each.shape) for each in cells)
        raise InputError(f"{here()}: arrays of shapes {shapes} do not broadcast.") from None
    if recorder := active.get():
        recorder.check_room(together.size)
    return wrap(boxed([function(*row) for row in together], together.shape))


def leaves(value: Any) -> Iterator[Any]:
    """The single values inside arrays, lists, tuples and dicts."""
    if isinstance(value, Operators):
        yield from cells_of(value).flat
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    else:
        yield value


def depends_on_path(value: Any) -> bool:
    return any(type(leaf) is PathValue for leaf in leaves(value))


def plain(value: Any, escapes: bool = True) -> Any:
    """`value` with each run-time number read, for code outside the op table."""
    if type(value) is Number:
        return value.read(escapes)
    if isinstance(value, Operators) and not isinstance(value, Value):
        cells = cells_of(value)
        known = [plain(cell, escapes) for cell in cells.flat]
        if isinstance(value, Array):
            return np.array(known).reshape(cells.shape)
        return value.as_pandas(boxed(known, cells.shape)).infer_objects()  # type: ignore[attr-defined]
    if type(value) in (list, tuple):
        return type(value)(plain(item, escapes) for item in value)
    if type(value) is dict:
        return {key: plain(item, escapes) for key, item in value.items()}
    return value


def _positions(index: Any) -> Any:
    if type(index) is tuple:
        return tuple(map(_positions, index))
    if depends_on_path(index):
        raise UsageError(
            f"{here()}: this index differs by path. For table[x], write cx.take(table, x); "
            "for a mask, np.where(mask, a, b)."
        )
    if type(index) is Number:
        return index.__index__()
    positions = plain(index, escapes=False)
    return positions.to_numpy() if isinstance(positions, pd.Series) else positions
