"""The codes that stand for traced numbers inside a real frame, and what each is read as."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clexplore.tracing.arrays import Array, as_array, boxed, cells_of, plain
from clexplore.tracing.casts import unified
from clexplore.tracing.labelled import Labelled
from clexplore.tracing.recorder import current
from clexplore.tracing.values import Number


def is_coded(dtype: Any) -> bool:
    return bool(dtype.kind == "c")


class Sources:
    """The traced columns of one trace."""

    def __init__(self) -> None:
        self._arrays: list[Array] = []
        self._dtypes: list[np.dtype[Any]] = []

    def codes(self, array: Array, dtype: np.dtype[Any] | None = None) -> NDArray[Any]:
        """Add a column."""
        self._arrays.append(array.copy())
        self._dtypes.append(array.dtype if dtype is None else dtype)
        return np.arange(len(array)) + 1j * len(self._arrays)

    def cell(self, code: Any) -> Any:
        """What a code stands for. Anything else is itself, and so is NaN, which pandas must see."""
        if type(code) not in (complex, np.complex128):
            return code
        if code != code or not code.imag:
            return code.real
        array = self._arrays[int(code.imag) - 1]
        formula, at = array.formula, int(code.real)
        cell = formula.entry((at,)) if formula else array[at]
        return cell.read(False) if type(cell) is Number and cell.known != cell.known else cell

    def _source(self, codes: NDArray[Any]) -> int | None:
        """The one source of all these codes. pandas fills a gap with NaN."""
        found = codes.imag[codes == codes]
        return int(found[0]) - 1 if len(found) and found[0] and (found == found[0]).all() else None

    def dtype(self, column: pd.Series) -> np.dtype[Any]:
        source = self._source(column.to_numpy())
        return np.dtype(float) if source is None or column.hasnans else self._dtypes[source]

    def _array(self, codes: NDArray[Any]) -> Any:
        source, gaps = self._source(codes), codes != codes
        if source is None:
            return Array(unified(boxed(list(map(self.cell, codes)), codes.shape)))
        array, places = self._arrays[source], np.where(gaps, 0, codes.real).astype(int)
        found: Any = (
            array.copy() if np.array_equal(places, np.arange(len(array))) else array[places]
        )
        return np.where(gaps, np.nan, found) if gaps.any() else found

    def series(self, found: pd.Series) -> Any:
        """A column, or a row, which holds its stand-ins as objects."""
        if is_coded(found.dtype) and found.empty:
            return pd.Series(np.zeros(0), found.index, name=found.name)
        if is_coded(found.dtype):
            return Labelled(as_array(self._array(found.to_numpy())), found.axes, found.name)
        if found.dtype != object or {complex, np.complex128}.isdisjoint(map(type, found.array)):
            return found
        cells = boxed(list(map(self.cell, found)), found.shape)
        return pd.Series(cells, found.index, object, found.name)

    def numbers(self, column: pd.Series, escapes: bool = True) -> pd.Series:
        """A coded column as the real one."""
        found = np.asarray(plain(self._array(column.to_numpy()), escapes), self.dtype(column))
        return pd.Series(found, column.index, name=column.name)

    def keys(self, column: pd.Series) -> pd.Series:
        """The same for a column that rows are matched by. Integers there are names, not amounts."""
        recorder, array = current("A key"), as_array(self._array(column.to_numpy()))
        formula, is_whole = array.formula, self.dtype(column).kind != "f"
        cells = [] if formula else cells_of(array).tolist()
        for node in [formula.table] if formula else [x.node for x in cells if type(x) is Number]:
            if is_whole:
                recorder.named_by.add(node)
            else:
                recorder.steps.note_rounding(node)
        return self.numbers(column)
