"""Sorts a model's arguments into run-time numbers, tables, data by path, and the rest."""

import numbers
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clexplore.graph.labels import Parameter
from clexplore.tracing.arrays import array_of, as_array, boxed, wrap
from clexplore.tracing.formulas import LONG, of_parameter
from clexplore.tracing.labelled import PANDAS, Labelled
from clexplore.tracing.language import PathData
from clexplore.tracing.lists import listed
from clexplore.tracing.recorder import Recorder
from clexplore.tracing.values import LARGEST_EXACT_INT, Number, Value, foreign_value


def is_number(value: object) -> bool:
    if isinstance(value, bool) or not isinstance(value, float | int | np.floating | np.integer):
        return False
    return not isinstance(value, numbers.Integral) or abs(int(value)) <= LARGEST_EXACT_INT


def run_time_numbers(value: object) -> NDArray[np.number] | None:
    """The numbers of an argument that can change without a build, or None."""
    if type(value) is float:
        return np.array(value) if value == value else None
    if isinstance(value, Value):
        raise foreign_value()
    if type(value) in (list, tuple) and set(map(type, value)) == {float}:  # type: ignore[call-overload]
        return np.array(value)
    if isinstance(value, list | tuple):
        rows = [np.asarray(item) if is_number(item) else run_time_numbers(item) for item in value]
        shapes = {None if row is None else row.shape for row in rows}
        is_table = len(shapes) == 1 and None not in shapes and not hasattr(value, "_fields")
        return np.array(rows) if is_table else None
    if is_number(value) or type(value) is np.ndarray or isinstance(value, PANDAS):
        array = np.asarray(value)
        is_missing = not array.ndim and array.dtype.kind == "f" and np.isnan(array)
        return array if array.dtype.kind in "iuf" and array.size and not is_missing else None
    return None


def why_no_table(value: object) -> str | None:
    """For an argument whose numbers are fixed in the trace, the reason and the remedy."""
    if run_time_numbers(value) is not None:
        return None
    if isinstance(value, Mapping) and any(
        run_time_numbers(each) is not None for each in value.values()
    ):
        return "it is a dict. Make each entry a parameter, or use a Series"
    if isinstance(value, PANDAS) and any(map(is_number, value.to_numpy().flat)):
        kinds = ", ".join(dict.fromkeys(map(str, pd.DataFrame(value).dtypes)))
        return f"it holds {kinds}. Pass .select_dtypes('number').astype(float), or .astype(float)"
    return None


def like(value: object, numbers: Any) -> object:
    """Put other numbers in the same kind of container as `value`."""
    if isinstance(value, PANDAS):
        return value.astype(float).where(np.zeros(value.shape, bool), numbers)
    return type(value)(numbers.tolist()) if isinstance(value, list | tuple) else numbers[()]


def _entry(arguments: Mapping[str, object], position: int) -> tuple[str, NDArray[np.number], int]:
    """The name, the numbers and the place in them of a run-time number, counted across them all."""
    for name, value in arguments.items():
        table = run_time_numbers(value)
        if table is not None and position < table.size:
            return name, table, position
        position -= 0 if table is None else table.size
    raise IndexError(position)


def mirror(arguments: Mapping[str, object], position: int) -> int | None:
    """The position of the entry across the diagonal, if this is one of a symmetric matrix."""
    _, table, place = _entry(arguments, position)
    if table.ndim != 2 or not np.array_equal(table, table.T):
        return None
    row, column = divmod(place, len(table))
    return None if row == column else position - place + column * len(table) + row


def assigned(arguments: Mapping[str, object], position: int, number: float) -> dict[str, object]:
    """The arguments with another value for one of their run-time numbers."""
    name, table, place = _entry(arguments, position)
    changed = np.array(table, np.float64, order="C")
    changed.flat[place] = number
    return {**arguments, name: like(arguments[name], changed)}


def moved(arguments: Mapping[str, object], position: int, step: float) -> dict[str, object]:
    """The arguments with `step` added to one of their run-time numbers."""
    _, table, place = _entry(arguments, position)
    return assigned(arguments, position, float(table.flat[place]) + step)


def stand_ins(recorder: Recorder, arguments: Mapping[str, object]) -> dict[str, object]:
    """The arguments that the model's function is called with while it is traced."""
    return {name: _stand_in(recorder, name, value) for name, value in arguments.items()}


def _stand_in(recorder: Recorder, name: str, value: object) -> object:
    if isinstance(value, PathData):
        return value.traced(recorder)
    array = run_time_numbers(value)
    if array is None:
        return value
    axes = value.axes if isinstance(value, PANDAS) else list(map(range, array.shape))
    parameter = Parameter(name, tuple(map(_keys, axes)))
    block = recorder.block_of(array.astype(np.float64).ravel().tolist(), parameter)
    recorder.are_integers += _are_integers(value, array)
    formula = of_parameter(recorder, block, _known(value, array))
    if array.size >= LONG and not (isinstance(value, list | tuple) and array.ndim > 1):
        table = array_of(formula, array.shape)
    else:
        cells = [formula.entry((at,)) for at in range(array.size)]
        recorder.integral.update(
            cell.node for cell in cells if type(cell) is Number and type(cell.known) is int
        )
        table = wrap(boxed(cells, array.shape))
    if isinstance(value, PANDAS):
        return Labelled(
            as_array(table), value.axes, value.name if isinstance(value, pd.Series) else None
        )
    return listed(as_array(table), value) if isinstance(value, list | tuple) else table


def _are_integers(value: object, array: NDArray[np.number]) -> list[bool]:
    if isinstance(value, pd.DataFrame):
        return [dtype.kind in "iu" for dtype in value.dtypes] * len(value)
    if isinstance(value, list | tuple) and array.ndim == 1:
        return [isinstance(each, int | np.integer) for each in value]
    return [array.dtype.kind in "iu"] * array.size


def _keys(axis: pd.Index | range) -> Sequence[object]:
    if isinstance(axis, pd.RangeIndex):
        return range(axis.start, axis.stop, axis.step)
    return axis if isinstance(axis, range) else tuple(map(str, axis))


def _known(value: object, array: NDArray[np.number]) -> Callable[[int], float]:
    """A function from a position to its entry. Each column of a frame keeps its own type."""
    if isinstance(value, list | tuple) and array.ndim == 1:
        return lambda at: value[at] if type(value[at]) in (int, float) else value[at].item()
    flat = array.flatten()
    if not isinstance(value, pd.DataFrame):
        return flat.item
    kinds = [int if dtype.kind in "iu" else float for dtype in value.dtypes]
    return lambda at: kinds[at % len(kinds)](flat[at])
