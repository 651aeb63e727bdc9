"""Keeps NumPy's meaning where a call changes an array in place."""

import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from clexplore.errors import UsageError
from clexplore.tracing.arrays import Array, cells_of, depends_on_path, plain, wrap
from clexplore.tracing.labelled import Labelled
from clexplore.tracing.recorder import current, here, is_at_an_operator, user_frame
from clexplore.tracing.storage import View
from clexplore.tracing.values import NOT_IN_PANDAS


def store(result: object, target: Any) -> object:
    """Put a ufunc's result in its target, for `out=target` and `target *= x`."""
    if type(target) is Labelled and depends_on_path(result):
        raise UsageError(f"{here()}: {NOT_IN_PANDAS}")
    if isinstance(target, Array):
        return target.updated(result)
    if not depends_on_path(result):
        target[...] = plain(result)
        return result if type(result) is Labelled else target
    if not is_at_an_operator():
        raise UsageError(
            f"{here()}: out= is a plain array, which cannot hold values that differ by path. "
            "Use the result instead, or make the array with cx.zeros(shape)."
        )
    _expect_no_other_name(target)
    return result


def _expect_no_other_name(target: View) -> None:
    """Fail the trace unless the plain array `target` is freed on this very line.

    In `a *= x` Python binds the name to what is returned. So a new array will do, unless the old
    one has another name or a view.
    """
    recorder, line, frame = current("An in-place operator"), here(), id(user_frame())

    def freed(reference: object) -> None:
        if id(user_frame()) == frame and here() == line:
            del recorder.rebound[id(reference)]

    for snapshot in recorder.flow.snapshots.values():
        snapshot[:] = [target.copy() if value is target else value for value in snapshot]
    reference = weakref.ref(target.base if isinstance(target.base, np.ndarray) else target, freed)
    recorder.rebound[id(reference)] = line, reference


def call_on_numbers(
    function: Callable[..., object], args: Sequence[object], options: dict[str, object]
) -> object:
    """Call a function outside the op table, and bring back what it wrote into its arguments."""
    given = [*args, *options.values()]
    numbers = plain(given)
    pairs = [
        (array, copy, copy.copy())
        for each, its in zip(given, numbers, strict=True)
        for array, copy in (zip(each, its, strict=True) if type(each) is tuple else [(each, its)])
        if type(array) is Array
    ]
    result = function(
        *numbers[: len(args)], **dict(zip(options, numbers[len(args) :], strict=True))
    )
    for array, after, before in pairs:
        changed = (after != before) & ((after == after) | (before == before))
        if changed.any():
            array[changed] = after[changed]
    for array, after, _ in pairs:
        if result is after:
            return array
        if any(np.may_share_memory(each, after) for each in _arrays_in(result)):
            return _as_views(function, args, options, array)
    return result


def _arrays_in(result: object) -> list[View]:
    pieces = result if type(result) in (list, tuple) else [result]
    return [each for each in pieces if type(each) is np.ndarray]  # type: ignore[attr-defined]


def _as_views(
    function: Callable[..., object],
    args: Sequence[object],
    options: dict[str, object],
    array: Array,
) -> object:
    """The function gives views of `array`, so it is called again on that, and not on a copy."""
    if function is np.broadcast_arrays or function is np.meshgrid:
        cells = function(*map(cells_of, args), **plain(options))
        return tuple(map(wrap, cells))

    def on(view: View) -> object:
        given = (view if each is array else plain(each) for each in args)
        return function(*given, **{k: view if v is array else plain(v) for k, v in options.items()})

    return array.rearranged(on)
