"""Numbers, containers, arrays and frames as strict JSON, and back without running any code.

A JSON object is always a tagged value: its one key names its kind. `docs/runs.md` has the table.
"""

import datetime
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

_TIMES: dict[type, str] = {
    pd.Timestamp: "timestamp",
    datetime.datetime: "datetime",
    datetime.date: "date",
}
_DAYS_AND_SPANS = "mM"
"""NumPy's kinds whose entries are stored as counts of their unit."""


class Unstorable(Exception):
    """A value of a type that could be restored only by running its code."""


def encoded(value: Any) -> Any:
    kind = type(value)
    if value is None or kind in (bool, int, str):
        return value
    if kind is float:
        return value if math.isfinite(value) else {"float": repr(value)}
    if kind in (list, tuple, range):
        return _sequence(value)
    if kind is dict:
        return {"dict": [[encoded(key), encoded(item)] for key, item in value.items()]}
    if kind is np.ndarray or isinstance(value, np.generic):
        return {"array" if kind is np.ndarray else "scalar": _array(np.asarray(value))}
    if kind in _TIMES and isinstance(getattr(value, "tzinfo", None), datetime.timezone | None):
        return {_TIMES[kind]: value.isoformat()}
    if value is pd.NA or value is pd.NaT:
        return {"missing": str(value)}
    return _of_pandas(value)


def _sequence(value: Any) -> Any:
    if type(value) is range:
        return {"range": [value.start, value.stop, value.step]}
    items = list(map(encoded, value))
    return items if type(value) is list else {"tuple": items}


def _array(array: Any) -> dict[str, Any]:
    kind = array.dtype.kind
    if kind not in f"biufUO{_DAYS_AND_SPANS}" or (kind == "f" and array.itemsize > 8):
        raise Unstorable
    entries = (array.astype(np.int64) if kind in _DAYS_AND_SPANS else array).ravel().tolist()
    return {"dtype": array.dtype.str, "shape": list(array.shape), "entries": encoded(entries)}


def _of_pandas(value: Any) -> Any:
    if isinstance(value, pd.Index):
        return {"index": _index(value)}
    if type(value) is pd.Series:
        return {"series": {"index": _index(value.index), **_column(value)}}
    if type(value) is not pd.DataFrame:
        raise Unstorable
    data = [_column(value.iloc[:, at].rename(None)) for at in range(value.shape[1])]
    return {"frame": {"index": _index(value.index), "columns": _index(value.columns), "data": data}}


def _index(index: Any) -> list[dict[str, Any]]:
    return [_column(index.get_level_values(level)) for level in range(index.nlevels)]


def _column(column: Any) -> dict[str, Any]:
    if isinstance(column.dtype, pd.CategoricalDtype):
        raise Unstorable
    is_zoned = isinstance(column.dtype, pd.DatetimeTZDtype)  # Its dtype keeps the zone.
    entries = encoded((pd.DatetimeIndex(column).tz_convert("UTC") if is_zoned else column).tolist())
    return {"name": encoded(column.name), "dtype": str(column.dtype), "entries": entries}


def decoded(stored: Any) -> Any:
    if type(stored) is list:
        return list(map(decoded, stored))
    if type(stored) is not dict:
        return stored
    ((tag, content),) = stored.items()
    return _DECODERS[tag](content)


def _array_from(stored: dict[str, Any]) -> Any:
    entries, dtype = decoded(stored["entries"]), np.dtype(stored["dtype"])
    return np.fromiter(entries, dtype, len(entries)).reshape(stored["shape"])


def _series_from(stored: dict[str, Any]) -> Any:
    # Before pandas 3, "str" would turn missing entries into text.
    is_old = stored["dtype"] == "str" and pd.Series(["text"]).dtype == object
    dtype = object if is_old else stored["dtype"]
    return pd.Series(decoded(stored["entries"]), dtype=dtype, name=decoded(stored["name"]))


def _index_from(stored: list[dict[str, Any]]) -> Any:
    levels = list(map(_series_from, stored))
    if levels[1:]:
        return pd.MultiIndex.from_arrays(levels)
    return pd.Index(levels[0], levels[0].dtype, tupleize_cols=False)


def _frame_from(stored: dict[str, Any]) -> pd.DataFrame:
    index, columns = _index_from(stored["index"]), _index_from(stored["columns"])
    frame = pd.DataFrame(dict(enumerate(map(_series_from, stored["data"]))), range(len(index)))
    return frame.set_axis(index).set_axis(columns, axis=1)


_DECODERS: dict[str, Callable[[Any], Any]] = {
    "float": float,
    "tuple": lambda items: tuple(decoded(items)),
    "range": lambda bounds: range(*bounds),
    "dict": lambda pairs: dict(decoded(pairs)),
    "array": _array_from,
    "scalar": lambda stored: _array_from(stored)[()],
    "timestamp": pd.Timestamp,
    "datetime": datetime.datetime.fromisoformat,
    "date": datetime.date.fromisoformat,
    "missing": {str(pd.NA): pd.NA, str(pd.NaT): pd.NaT}.__getitem__,
    "series": lambda stored: _series_from(stored).set_axis(_index_from(stored["index"])),
    "index": _index_from,
    "frame": _frame_from,
}
