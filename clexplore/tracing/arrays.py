"""The stand-in for an array, and conversions between it, plain arrays, cells and formulas.

A cell is one entry: a traced value or a number. NumPy does the indexing.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeGuard, cast

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike, NDArray

from clexplore.errors import InputError, UsageError
from clexplore.graph.ops import FLAG, REAL
from clexplore.graph.twins import LARGEST_INTEGER
from clexplore.tracing import formulas, storage
from clexplore.tracing.casts import BOOL, INT, promoted, unified
from clexplore.tracing.formulas import LONG, Formula, Position
from clexplore.tracing.operators import HANDLERS, Operators, add_in_place_operators
from clexplore.tracing.recorder import Recorder, active, here
from clexplore.tracing.storage import Cells, View
from clexplore.tracing.values import (
    PLAIN,
    Number,
    PathValue,
    Scalar,
    Value,
    foreign_value,
    from_python,
    is_flag,
)

_AS_FUNCTIONS = ("argsort", "diagonal", "repeat", "searchsorted", "swapaxes", "take", "trace")
"""Methods of an array that NumPy also has as functions of it."""


def _in_place(ufunc: np.ufunc) -> Callable[..., object]:
    return lambda self, other: self.updated(ufunc(self, other))


def _rearranging(name: str) -> Callable[..., Any]:
    def method(self: "Array", *args: object, **options: object) -> object:
        return self.rearranged(lambda view: getattr(view, name)(*plain(args), **options))

    return method


class Array(Operators):
    """A stand-in for a NumPy array on one path.

    A short one keeps its cells in `view`. For a long one `view` is a placeholder, and `storage` has
    its contents.
    """

    __slots__ = ("view",)

    def __init__(self, view: View) -> None:
        self.view = view

    # Code that asks isinstance(vols, np.ndarray) must take the branch that it takes for the array.
    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return np.ndarray

    shape = property(lambda self: self.view.shape)
    ndim = property(lambda self: self.view.ndim)
    size = property(lambda self: self.view.size)
    dtype = property(lambda self: np.dtype({BOOL: bool, INT: np.int64}.get(kind_of(self), float)))
    real = property(lambda self: self)
    T = property(lambda self: Array(self.view.T))

    reshape, ravel, flatten = map(_rearranging, ("reshape", "ravel", "flatten"))
    transpose, squeeze = map(_rearranging, ("transpose", "squeeze"))
    __imatmul__ = _in_place(np.matmul)

    @property
    def formula(self) -> Formula | None:
        """The entries as a formula, or None if they are kept as cells."""
        contents = storage.contents_of(self.view)
        if not isinstance(contents, Formula) or not self.size:
            return None
        if contents.recorder is not active.get():
            raise foreign_value()
        return storage.formula_through(self.view, contents)

    @property
    def cells(self) -> Cells:
        """The entries as cells. Those of a formula are made now, and are a copy."""
        contents = storage.contents_of(self.view)
        if contents is None or not self.size:
            return self.view if self.size else np.empty(self.shape, object)
        if formula := self.formula:
            return spelled(formula)
        assert not isinstance(contents, Formula)
        return storage.cells_through(self.view, contents)

    def rearranged(self, function: Callable[[View], Any]) -> Any:
        """Apply a function of NumPy's that only moves entries, such as a reshape or a split."""
        found, contents = function(self.view), storage.contents_of(self.view)
        if type(found) in (list, tuple):
            pieces = (partial(lambda at, view: function(view)[at], at) for at in range(len(found)))
            is_cells = contents is None
            return type(found)(map(wrap, found) if is_cells else map(self.rearranged, pieces))
        if contents is None:
            return wrap(found)
        if np.ndim(found) and storage.root_of(found) is storage.root_of(self.view):
            return Array(found)
        if not isinstance(contents, Formula):
            return wrap(function(self.cells))
        start, strides = storage.layout_of(self.view)
        places = np.indices(self.shape, sparse=True)
        positions = sum((at * stride for at, stride in zip(places, strides, strict=True)), start)
        return _gathered(contents, np.asarray(function(np.broadcast_to(positions, self.shape))))

    def updated(self, result: Any) -> object:
        """What `self += x` gives, once it holds the result. pandas hands back its own table."""
        self[...] = result
        return result if isinstance(result, pd.Series | pd.DataFrame) else self

    def copy(self, order: str = "C") -> "Array":
        formula = self.formula
        return Array(storage.placeholder(formula, self.shape) if formula else self.cells.copy())

    def __len__(self) -> int:
        return len(self.view)

    def __iter__(self) -> "Iterator[Traced]":
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: object) -> "Traced":
        if _is_unknown_mask(index):
            return HANDLERS["pick by a mask"](self, index)  # type: ignore[return-value]
        index = index if type(index) is int else positions_of(index)
        if storage.contents_of(self.view) is None:
            return wrap(self.view[index])
        at = index if type(index) is tuple else (index,)
        if len(at) == self.ndim and all(type(each) is int for each in at):
            cell: Scalar = Array(self.view[(*at, None)]).cells.item()
            return cell
        return cast(Traced, self.rearranged(lambda view: view[index]))

    def __setitem__(self, index: object, value: object) -> None:
        if _is_unknown_mask(index):
            HANDLERS["assign under a mask"](self, index, value)
        else:
            HANDLERS["assign"](self, positions_of(index), value)

    def __bool__(self) -> bool:
        return bool(only_cell(self))

    def __array__(
        self, dtype: DTypeLike | None = None, copy: bool | None = None
    ) -> NDArray[np.generic]:
        if depends_on_path(self):
            np.asarray(next(cell for cell in samples(self) if type(cell) is PathValue))
        return np.asarray(plain(self), dtype=dtype)

    def __getattr__(self, name: str) -> object:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"'numpy.ndarray' object has no attribute {name!r}")
        if name in _AS_FUNCTIONS:
            return partial(getattr(np, name), self)
        if name == "flat" and self.view.flags.c_contiguous:
            return self.ravel()
        if name == "item" and self.size == 1:
            return self.cells.item
        array = np.asarray(self)
        array.flags.writeable = False  # A change to this copy would be lost in silence.
        return getattr(array, name)

    def __copy__(self, memo: object = None) -> "Array":
        return Array.copy(self)

    __deepcopy__ = __copy__

    def __repr__(self) -> str:
        return f"<traced array of shape {self.shape}>"

    def tolist(self) -> object:
        cells = self.cells
        for cell in cells.flat:
            from_python(cell)
        return cells.tolist()

    def fill(self, value: object) -> None:
        self[...] = value

    def sort(self, axis: int = -1) -> None:
        self[...] = np.sort(self, axis)


add_in_place_operators(Array, _in_place)

Traced = Array | Scalar
"""What an operation gives the model: an array, or a single value."""


def _is_unknown_mask(index: object) -> bool:
    return type(index) is Array and kind_of(index) == BOOL and depends_on_path(index)


def kind_of(value: Any) -> str:
    """The kind of the array that NumPy would make of a value."""
    if type(value) is Array and (recorder := active.get()):
        if pinned := recorder.kinds.get(id(storage.root_of(value.view))):
            return pinned[0]
        if formula := value.formula:
            return promoted([formula.sample])
    if _is_numeric(value):
        return str(np.asarray(value).dtype.kind).replace("u", INT)
    if isinstance(value, Operators) and not isinstance(value, Value) and type(value) is not Array:
        return kind_of(as_array(value))
    return promoted(samples(list(value) if type(value) is range else value))


def only_cell(array: Array) -> Scalar:
    if array.size != 1:
        raise InputError(f"{here()}: an array has no one truth value. Use .any() or .all().")
    cell: Scalar = array.cells.item()
    return cell


def wrap(result: Cells | Traced) -> Traced:
    """Turn cells into what the model sees: an `Array`, or the single value if there is no axis."""
    if type(result) is np.ndarray:
        return Array(result) if result.ndim else result.item()
    return result  # type: ignore[return-value]


def spelled(formula: Formula) -> Cells:
    """Make a cell for every entry of a formula."""
    formula.recorder.check_room(formula.size * (not formula.is_zero))
    if formula.is_zero:
        return np.full(formula.shape, 0.0, object)
    return boxed(list(map(formula.entry, np.ndindex(formula.shape))), formula.shape)


def array_of(formula: Formula, shape: tuple[int, ...] | None = None) -> Traced:
    """Turn a formula into what the model sees. `shape` reshapes a formula of one axis."""
    shape = formula.shape if shape is None else shape
    if formula.size < LONG:
        return wrap(spelled(formula).reshape(shape))
    if formula.size > LARGEST_INTEGER:
        formula.recorder.check_room(formula.size)
    return Array(storage.placeholder(formula, shape))


def _gathered(source: Formula, positions: NDArray[np.intp]) -> Traced:
    """The entries of a formula at these positions in C order."""
    recorder, flat = source.recorder, positions.ravel()
    if flat.size < LONG:
        cells = [source.entry(formulas.unravelled(at, source.shape)) for at in flat.tolist()]
        return wrap(boxed(cells, positions.shape))
    start, step = int(flat[0]), int(flat[1] - flat[0])
    is_even = (np.diff(flat) == step).all()
    listed = None if is_even else formulas.of_numbers(recorder, flat)

    def place(index: formulas.Index) -> formulas.Index:
        at = (
            cast(Position, listed.entry(index))
            if listed
            else formulas.linear(recorder, start, index, [step])
        )
        return formulas.unravelled(at, source.shape)

    return array_of(formulas.remapped(source, flat.shape, place), positions.shape)


def boxed(values: Sequence[object], shape: tuple[int, ...]) -> Cells:
    """Put single values in a NumPy array of objects."""
    # np.array would ask each value for its number.
    return np.fromiter(values, dtype=object, count=math.prod(shape)).reshape(shape)


def as_array(value: object) -> Array:
    """The array behind a Series or a frame, or a new one of a list or of numbers."""
    if isinstance(value, Operators) and not isinstance(value, Value):
        found: Array = value if issubclass(type(value), Array) else value._entries  # type: ignore[assignment, attr-defined]
        return found
    return Array(cells_of(value))


def cells_of(value: object) -> Cells:
    """The cells of any array, list or single value."""
    if isinstance(value, Value):
        return boxed([value], ())
    if isinstance(value, Operators):
        return as_array(value).cells
    if isinstance(value, list | tuple) and value:
        return cells_of_items(value)
    return boxed([value], ()) if isinstance(value, float | int) else _numbers(value).astype(object)


def cells_of_items(given: Any) -> Cells:
    """The cells of the array that NumPy would make of a list."""
    items = list(given)
    if all(isinstance(item, (Value, *PLAIN)) for item in items):
        return unified(boxed(items, (len(items),)))
    rows = list(map(cells_of, items))
    if len({row.shape for row in rows}) > 1:
        raise InputError(f"{here()}: the items of this list have unequal lengths.")
    return unified(np.stack(rows))


def _numbers(value: object) -> NDArray[np.generic]:
    array = np.asarray(value)
    if array.dtype.kind not in "biufO":
        raise UsageError(f"{here()}: a model computes with real numbers, not with {array.dtype}.")
    return array


def _is_numeric(value: object) -> TypeGuard[NDArray[np.generic]]:
    """Whether it is a plain array or table of numbers."""
    is_plain = type(value) in (np.ndarray, pd.Series, pd.DataFrame)
    return is_plain and np.asarray(value).dtype.kind in "biuf"


def lazy_formula(value: object) -> Formula | None:
    """The formula behind a value, or None if it has none."""
    is_array = isinstance(value, Operators) and not isinstance(value, Value)
    return as_array(value).formula if is_array else None


def formula_of(recorder: Recorder, value: object) -> Formula:
    """A formula of the present entries of any array or list."""
    if formula := lazy_formula(value):
        return formula
    if _is_numeric(value):
        return formulas.shaped(formulas.of_numbers(recorder, value), value.shape)
    cells = cells_of(value)
    return formulas.shaped(formulas.of_cells(recorder, cells.ravel().tolist()), cells.shape)


def shape_of(value: Any) -> tuple[int, ...]:
    is_array = isinstance(value, Operators) or _is_numeric(value)
    return tuple(value.shape if is_array else cells_of(value).shape)


def leaves(value: object) -> Iterator[object]:
    """The single values inside arrays, lists, tuples and dicts."""
    if isinstance(value, Operators):
        yield from cells_of(value).flat
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    else:
        yield value


def samples(value: Any) -> Iterator[object]:
    """Like `leaves`, but with one entry to stand for each long or plain array."""
    if formula := lazy_formula(value):
        recorder, sample = formula.recorder, formula.sample
        is_hidden = not formula.known and type(sample) is not PathValue
        kind = FLAG if is_flag(sample) else REAL
        yield (
            PathValue(recorder, recorder.per_path(recorder.unset(), kind)) if is_hidden else sample
        )
    elif _is_numeric(value):
        yield from np.asarray(value).flat[:1].tolist()
    elif type(value) in (list, tuple, dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from samples(item)
    else:
        yield from leaves(value)


def depends_on_path(value: object) -> bool:
    """Whether there is a `PathValue` anywhere in a value."""
    return any(type(leaf) is PathValue for leaf in samples(value))


def plain(value: Any, escapes: bool = True) -> Any:
    """A value with each `Number` in it read, for code that knows no stand-ins."""
    if type(value) is Number:
        return value.read() if escapes else _chooser(value)
    if isinstance(value, Operators) and isinstance(value, list | tuple):
        return plain(list(value) if isinstance(value, list) else tuple(value), escapes)
    if isinstance(value, Operators) and not isinstance(value, Value):
        return _plain_array(value, escapes)
    if type(value) in (list, tuple):
        return type(value)(plain(item, escapes) for item in value)
    if type(value) is dict:
        return {key: plain(item, escapes) for key, item in value.items()}
    return value


def _chooser(number: Number) -> float:
    """The value of an index, or of an entry of a mask."""
    if number.is_flag:
        number.tested()
    else:
        number.steps.note_index(number.node)
    return number.read(escapes=False)


def _plain_array(value: Any, escapes: bool) -> Any:
    formula, is_array = lazy_formula(value), issubclass(type(value), Array)
    if formula and formula.known and formula.size >= LONG:
        numbers, firsts = formula.numbers(escapes), cells_of(as_array(value)[0]).flat[:LONG]
        if not escapes:
            _note_choice(formula, numbers)
        kinds = [np.result_type(each.known if type(each) is Number else each) for each in firsts]
        if is_array or value.ndim == 1:
            numbers = numbers.astype(np.result_type(*kinds))
            return numbers if is_array else value.as_pandas(numbers)
        frame = pd.DataFrame(numbers).astype(dict(enumerate(kinds)))
        return frame.set_axis(value.axes[0]).set_axis(value.axes[1], axis=1)
    cells = cells_of(value)
    known = [plain(cell, escapes) for cell in cells.flat]
    if is_array:
        return np.array(known, None if known else value.dtype).reshape(cells.shape)
    return value.as_pandas(boxed(known, cells.shape)).infer_objects()


def _note_choice(formula: Formula, numbers: NDArray[np.float64]) -> None:
    formula.recorder.locate()
    formula.recorder.steps.note_index(formula.table)
    if is_flag(formula.sample) and numbers.any() and not numbers.all():
        formula.recorder.steps.note_turn(formula.table)


def positions_of(index: object) -> Any:
    """An index in the plain form that NumPy takes. It must not differ by path."""
    if type(index) is tuple:
        return tuple(map(positions_of, index))
    if type(index) is Number and isinstance(index.known, bool | np.bool_):
        return index.read(escapes=False)
    if type(index) is Number or isinstance(index, np.integer):
        return index.__index__()
    if depends_on_path(index):
        raise UsageError(
            f"{here()}: this index differs by path. For table[x], write cx.take(table, x); "
            "for a mask, np.where(mask, a, b)."
        )
    positions = plain(index, escapes=False)
    return positions.to_numpy() if isinstance(positions, pd.Series) else positions
