"""`table[i]` and `a[i] = x`, where the index differs by path or by round."""

from collections.abc import Mapping
from functools import partial
from typing import Any, cast

import numpy as np
import pandas as pd

from clexplore.errors import PositionError, UnknownNameError, UsageError
from clexplore.graph.ops import INTEGER
from clexplore.graph.ssa import Check
from clexplore.tracing import arrays, assignment, formulas, masks, storage
from clexplore.tracing.arrays import Array, Traced, as_array, formula_of
from clexplore.tracing.broadcasting import elementwise
from clexplore.tracing.casts import is_whole
from clexplore.tracing.control import effects
from clexplore.tracing.control.merging import Mismatch, is_array, is_single, link, merged
from clexplore.tracing.control.variables import MISSING
from clexplore.tracing.dtypes import fit_to_store
from clexplore.tracing.failures import fail
from clexplore.tracing.flow import Location
from clexplore.tracing.formulas import Index, Position
from clexplore.tracing.labelled import PANDAS, Indexer, Labelled
from clexplore.tracing.lists import LISTS, Listed
from clexplore.tracing.origins import Origin
from clexplore.tracing.recorder import Recorder, here
from clexplore.tracing.storage import View
from clexplore.tracing.values import PathValue, apply, from_python, is_flag, with_origin


def is_unknown(key: object) -> bool:
    """Whether an index differs by path or by round."""
    if type(key) is tuple:
        return PathValue in map(type, key)
    return type(key) is PathValue or (type(key) is Array and arrays.depends_on_path(key))


def _ends(recorder: Recorder, index: int) -> list[Any]:
    """The first and the last value of an index such as `k + 1`, if Python knows them."""
    op, args, *_ = recorder.nodes[index]
    if op == "from_integer":
        return _ends(recorder, args[0])
    if op in ("add", "subtract") and recorder.nodes[args[1]].op == "whole":
        shift = recorder.nodes[args[1]].attribute * (1 if op == "add" else -1)
        return [end + shift for end in _ends(recorder, args[0])]
    return list(recorder.index_bounds.get(index, ()))


def _checked(recorder: Recorder, index: PathValue, length: int, wraps: bool = True) -> PathValue:
    """Turn an index into a position from the start. A path with a bad one fails the run."""
    ends = _ends(recorder, index.node)
    if ends and all(bool((end >= 0) & (end < length)) for end in ends):
        return PathValue(recorder, recorder.convert(index.node, INTEGER))
    valid = (index >= -length * wraps) & (index < length)
    valid = valid if is_whole(recorder, index.node) else valid & (index == np.floor(index))
    problem = f"an index is not a whole number from {-length * wraps:,} to {length - 1:,}."
    fail(recorder, Check(PositionError, f"{here()}: {problem}"), ~valid)
    found = cast(PathValue, apply("where", index < 0, index + length, index))
    return (
        found
        if formulas.by_path(found)
        else PathValue(recorder, recorder.convert(found.node, INTEGER))
    )


def _split(
    recorder: Recorder, shape: tuple[int, ...], key: object, wraps: bool = True
) -> tuple[tuple[int | slice, ...], dict[int, PathValue]]:
    """Split a key into a plain one, with a full slice for each unknown index, and those indices.

    The unknown indices are keyed by their axis in the result of the plain key.
    """
    keys, known, unknown = key if type(key) is tuple else (key,), list[Any](), {}
    if len(keys) > len(shape):
        raise PositionError(f"{here()}: an array of shape {shape} takes no {len(keys)} indices.")
    for each, length in zip(keys, shape, strict=False):
        if type(each) is PathValue and each.is_flag:
            raise UsageError(
                f"{here()}: to NumPy one truth value is a mask, and not the index 0 or 1. "
                "Write int(flag) as the index, or np.where(flag, a, b)."
            )
        if type(each) is PathValue:
            unknown[sum(type(other) is slice for other in known)] = _checked(
                recorder, each, length, wraps
            )
        known.append(slice(None) if type(each) is PathValue else arrays.positions_of(each))
        if type(known[-1]) not in (int, slice):
            raise UsageError(f"{here()}: beside this index, the others must be numbers or slices.")
    return tuple(known), unknown


def _filled_in(unknown: dict[int, PathValue], index: Index) -> Index:
    rest = iter(index)
    return tuple(
        unknown[axis] if axis in unknown else next(rest)
        for axis in range(len(index) + len(unknown))
    )


def read(recorder: Recorder, table: Any, key: Any) -> Any:
    """`table[key]` for an array, a list, a dict or a pandas table."""
    if type(key) is Array:
        return _read_many(recorder, table, key)
    if isinstance(table, Listed):
        return _read_list(recorder, as_array(table), key)
    if isinstance(table, Mapping):
        found = [(key == each, table[each]) for each in table if is_single(each)]
        problem = Check(UnknownNameError, f"{here()}: a key is not in this dict.")
        fail(recorder, problem, ~np.any(np.stack([hit for hit, _ in found])) if found else None)
        return _chosen(recorder, found)
    if isinstance(table, PANDAS) or type(table).__name__.endswith("Indexer"):
        return _read_labelled(recorder, table, key)
    if type(table) in (list, tuple, range) and not all(map(is_single, table)):
        index = _checked(recorder, key, len(table))
        return _chosen(recorder, [(index == at, item) for at, item in enumerate(table)])
    if not (is_array(table) or type(table) in (list, tuple, range)):
        return table[key]
    if not is_array(table):
        return _read_list(recorder, as_array(list(table)), key)
    return with_origin(_read_array(recorder, table, key), Origin.NUMPY)


def _read_list(recorder: Recorder, items: Array, key: Any) -> Traced:
    found = _read_array(recorder, items, apply("indicator", key) if is_flag(key) else key)
    return found if arrays.depends_on_path(items) else from_python(found)


def _chosen(recorder: Recorder, options: list[tuple[Any, object]]) -> object:
    found = options[0][1] if options else np.nan
    try:
        for hit, item in options[1:]:
            found = merged(hit, item, found)
    except Mismatch:
        raise recorder.flow.refusal(
            f"{here()}: this index differs by path or by round, so it can choose only among "
            "numbers, arrays of one shape, or tuples of them."
        ) from None
    return found


def _read_array(recorder: Recorder, table: Array | View, key: object, wraps: bool = True) -> Traced:
    known, unknown = _split(recorder, table.shape, key, wraps)
    if not table.size:
        return np.nan
    source = formula_of(recorder, table[known])
    shape = tuple(length for axis, length in enumerate(source.shape) if axis not in unknown)
    part = formulas.remapped(source, shape, partial(_filled_in, unknown))
    part.known, part.loops = False, recorder.open_loops
    return arrays.array_of(part)


def _read_many(recorder: Recorder, table: Any, keys: Array) -> object:
    if masks.is_mask(keys):
        return masks.picked(table, keys)
    source, length = formula_of(recorder, table), len(table)
    if len(source.shape) != 1:
        return np.stack([read(recorder, table, each) for each in keys])
    valid = np.all((keys >= -length) & (keys < length) & (keys == np.floor(keys)))
    problem = f"{here()}: an index is not a whole number from {-length:,} to {length - 1:,}."
    fail(recorder, Check(PositionError, problem), ~valid)
    places = np.where(keys < 0, keys + length, keys)
    return elementwise(lambda at: source.entry((at if type(at) is PathValue else int(at),)), places)


def _read_labelled(recorder: Recorder, table: Any, key: object) -> object:
    by_position = getattr(table, "kind" if type(table) is Indexer else "name", None) in (
        "iloc",
        "iat",
    )
    by_position &= not isinstance(table, PANDAS)
    whole: Any = (
        table if isinstance(table, PANDAS) else table.table if type(table) is Indexer else table.obj
    )
    if type(key) is tuple and whole.ndim == 2 and type(key[1]) is not PathValue:
        whole, key = (whole.iloc if by_position else whole.loc)[:, key[1]], key[0]
    if (
        not is_array(whole)
        or (whole is table and whole.ndim == 2)
        or (type(key) is tuple and not by_position)
    ):
        raise UsageError(
            f"{here()}: this index needs a table of numbers, as in frame['rate'].iloc[i]."
        )
    entries = as_array(whole) if type(whole) is Labelled else whole.to_numpy()
    if by_position or whole.index.equals(pd.RangeIndex(len(whole))):
        found = _read_array(recorder, entries, key, by_position)
    else:
        found = read(recorder, dict(zip(whole.index, entries, strict=True)), key)
    return (
        Labelled(found, [whole.axes[1]])
        if type(found) is Array and type(key) is not tuple
        else found
    )


def read_view(recorder: Recorder, table: Any, key: object) -> object:
    """Like `read`, and note that the row is a copy where NumPy would give a view."""
    found = read(recorder, table, key)
    if type(key) is not Array and is_array(table):
        link(recorder, found, [table])
    return found


def write(recorder: Recorder, target: Any, key: Any, value: Any) -> None:
    """`target[key] = value` for a traced array or a list."""
    if type(target) in LISTS and type(key) is PathValue:
        index = _checked(recorder, key, len(target))
        for at, item in enumerate(target):
            write_item(
                recorder, target, at, _chosen(recorder, [(True, item), (index == at, value)])
            )
    elif not issubclass(type(target), Array):
        raise UsageError(
            f"{here()}: this {type(target).__name__} cannot be assigned to at a place that differs "
            "by path or by round. Make an array with cx.zeros(shape)."
        )
    elif type(key) is not Array:
        _write_array(recorder, target, key, value)
    elif masks.is_mask(key):
        masks.assign_under(target, key, value)
    else:
        raise UsageError(
            f"{here()}: these places differ by path. Assign to one at a time, or write "
            "a = np.where(mask, b, a)."
        )


def _write_array(recorder: Recorder, array: Array, key: object, value: object) -> None:
    known, unknown = _split(recorder, array.shape, key)
    value = fit_to_store(recorder, array, value)
    assignment.before_writing(recorder, array)
    part = array.view[known]
    start, strides = storage.layout_of(part)
    shape = tuple(length for axis, length in enumerate(part.shape) if axis not in unknown)

    def position(index: Index) -> Position:
        return formulas.linear(recorder, start, _filled_in(unknown, index), strides)

    if array.size:
        assignment.write(recorder, array, shape, position, value)


def write_item(recorder: Recorder, target: Any, key: Any, value: object) -> None:
    """Assign to a list or a dict at a known key, on the paths that get here."""
    recorder.flow.before_change(target)
    if type(target) in LISTS:
        target[key]  # A bad index raises here.
        key = key % len(target)

    def get() -> object:
        return target[key] if type(target) in LISTS else target.get(key, MISSING)

    def set_to(new: object) -> None:
        target.pop(key, None) if new is MISSING else target.__setitem__(key, new)

    effects.assign(
        recorder, Location((id(target), key), get, set_to, target), value, "adding this item"
    )
