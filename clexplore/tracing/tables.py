"""Tells which values are run-time numbers or tables of them, and what shapes a trace of each."""

import numbers
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clexplore.tracing.labelled import PANDAS
from clexplore.tracing.values import LARGEST_EXACT_INT, Value, foreign_value

_LONG_FRAME = 1000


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
    if _starts_with_no_number(value):
        return None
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


def _starts_with_no_number(value: object) -> bool:
    """This spares a long book of trades a look at every row."""
    if isinstance(value, pd.DataFrame):
        return len(value) > _LONG_FRAME and np.asarray(value.iloc[:1]).dtype.kind == "O"
    if not isinstance(value, list | tuple) or not value or is_number(value[0]):
        return False
    return not isinstance(value[0], (list, tuple, np.ndarray, Value, *PANDAS)) or hasattr(
        value[0], "_fields"
    )


def like(value: object, numbers: Any) -> object:
    """Put other numbers in the same kind of container as `value`."""
    if isinstance(value, PANDAS):
        return value.astype(float).where(np.zeros(value.shape, bool), numbers)
    return type(value)(numbers.tolist()) if isinstance(value, list | tuple) else numbers[()]


def layout_of(value: object, table: NDArray[np.generic]) -> object:
    """The type, shape and labels of a parameter: all that shapes a trace but its values."""
    if not isinstance(value, PANDAS):
        items = tuple(map(type, value)) if isinstance(value, list | tuple) else ()
        return type(value).__name__ if table.ndim else "", table.dtype.kind, table.shape, items
    axes = [
        (axis if isinstance(axis, pd.RangeIndex) else axis.tolist(), axis.names, axis.dtype)
        for axis in value.axes
    ]
    return repr((axes, list(pd.DataFrame(value).dtypes), value.ndim == 1 and value.name))
