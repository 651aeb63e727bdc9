"""Sorts a model's arguments into run-time numbers, tables, data by path, and the rest."""

import numbers
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from clexplore.tracing.arrays import Array, boxed
from clexplore.tracing.labelled import PANDAS, Labelled
from clexplore.tracing.language import PathData
from clexplore.tracing.lists import ListTable
from clexplore.tracing.recorder import Recorder
from clexplore.tracing.values import Number, Value, foreign_value

_LARGEST_EXACT_INT = 2**53


def is_number(value: Any) -> bool:
    if isinstance(value, bool) or not isinstance(value, float | int | np.floating | np.integer):
        return False
    return not isinstance(value, numbers.Integral) or abs(int(value)) <= _LARGEST_EXACT_INT


def run_time_numbers(value: Any) -> np.ndarray[Any, Any] | None:
    """The numbers of an argument that can change without a build, or None."""
    if type(value) is float:
        return np.array(value) if value == value else None
    if isinstance(value, Value):
        raise foreign_value()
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


def why_no_table(value: Any) -> str | None:
    """For an argument that holds numbers and is passed through all the same: what to do."""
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


def like(value: Any, numbers: Any) -> Any:
    """Other numbers as the same kind of argument."""
    if isinstance(value, PANDAS):
        return value.astype(float).where(np.zeros(value.shape, bool), numbers)
    return type(value)(numbers.tolist()) if isinstance(value, list | tuple) else numbers[()]


def _entry(arguments: Mapping[str, Any], position: int) -> tuple[str, Any, int]:
    """The name, the numbers and the place in them of a run-time number, counted across them all."""
    for name, value in arguments.items():
        table = run_time_numbers(value)
        if table is not None and position < table.size:
            return name, table, position
        position -= 0 if table is None else table.size
    raise IndexError(position)


def mirror(arguments: Mapping[str, Any], position: int) -> int | None:
    """The position of the entry across the diagonal, if this is one of a symmetric matrix."""
    _, table, place = _entry(arguments, position)
    if table.ndim != 2 or not np.array_equal(table, table.T):
        return None
    row, column = divmod(place, len(table))
    return None if row == column else position - place + column * len(table) + row


def assigned(arguments: Mapping[str, Any], position: int, number: float) -> dict[str, Any]:
    """The arguments with another value for one of their run-time numbers."""
    name, table, place = _entry(arguments, position)
    changed = np.array(table, np.float64, order="C")
    changed.flat[place] = number
    return {**arguments, name: like(arguments[name], changed)}


def moved(arguments: Mapping[str, Any], position: int, step: float) -> dict[str, Any]:
    _, table, place = _entry(arguments, position)
    return assigned(arguments, position, float(table.flat[place]) + step)


def stand_ins(recorder: Recorder, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """What the model's function is called with."""
    return {name: _stand_in(recorder, name, value) for name, value in arguments.items()}


def _stand_in(recorder: Recorder, name: str, value: Any) -> Any:
    if isinstance(value, PathData):
        return value.traced(recorder)
    array = run_time_numbers(value)
    if array is None:
        return value
    known = (
        (value.astype(object).to_numpy() if isinstance(value, PANDAS) else array).ravel().tolist()
    )
    cells = [
        Number(recorder, recorder.parameter(label, float(number)), number)
        for label, number in zip(_labels(name, value, array.shape), known, strict=True)
    ]
    if not array.ndim:
        return cells[0]
    table = boxed(cells, array.shape)
    if isinstance(value, PANDAS):
        return Labelled(table, value.axes, value.name if value.ndim == 1 else None)
    return Array(table) if isinstance(value, np.ndarray) else ListTable(table, type(value))


def _labels(name: str, value: Any, shape: tuple[int, ...]) -> Iterator[str]:
    if not shape:
        return iter([name])
    axes: Any = (
        value.axes if isinstance(value, pd.Series | pd.DataFrame) else list(map(range, shape))
    )
    keys = ([str(axis[k]) for axis, k in zip(axes, at, strict=True)] for at in np.ndindex(shape))
    return (f"{name}[{', '.join(key)}]" for key in keys)
