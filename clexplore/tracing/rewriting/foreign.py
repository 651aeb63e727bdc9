"""Traced forms of the libraries' functions that do not ask a stand-in what to do.

SciPy is slow to import, so its objects are known by the names of their classes.
"""

from collections.abc import Callable
from functools import partial
from types import MethodType
from typing import Any

import numpy as np

from clexplore.tracing import surfaces
from clexplore.tracing.arrays import Array, as_array, depends_on_path, kind_of, shape_of
from clexplore.tracing.copies import as_plain
from clexplore.tracing.dtypes import kind_for
from clexplore.tracing.generators import is_a_draw
from clexplore.tracing.language import zeros
from clexplore.tracing.recorder import Recorder, here
from clexplore.tracing.rewriting.scipy_stats import frozen_arguments, of_distribution
from clexplore.tracing.rewriting.watching import watched

_OF_SEQUENCES = frozenset(
    (np.concatenate, np.stack, np.hstack, np.vstack, np.dstack, np.column_stack, np.select)
)
_INTERPOLATORS: dict[str, Callable[..., object]] = {
    "PPoly": surfaces.piecewise_polynomial,
    "RegularGridInterpolator": surfaces.on_regular_grid,
}


def traced_form(recorder: Recorder, called: Any) -> Callable[..., object] | None:
    """It is used only where an argument differs by path. Otherwise the library does the work."""
    if is_a_draw(called):
        return partial(_drawing, recorder, called)
    if type(called) is type(np.sum) and called not in _OF_SEQUENCES:
        inner = watched(recorder, called) if recorder.flow.watching else called
        return partial(_with_lists_as_arrays, inner)
    if (traced := _ARRAY_MAKERS.get(id(called)) or _of_scipy(called)) is None:
        return None

    def call(*args: Any, **options: Any) -> object:
        if called in (np.asarray, np.asanyarray) and _is_known_table(*args, **options):
            return as_plain(recorder, args[0])
        given = [args, options, *frozen_arguments(getattr(called, "__self__", None))]
        return (traced if depends_on_path(given) else called)(*args, **options)

    return call


def _is_known_table(
    given: Any = None, /, dtype: Any = None, *more: object, **others: object
) -> bool:
    """Whether `np.asarray` with these arguments would give a table of known numbers back."""
    if type(given) is not Array or more or others or depends_on_path(given):
        return False
    return dtype is None or bool(np.dtype(dtype) == given.dtype)


def _with_lists_as_arrays(called: Callable[..., object], *args: Any, **options: object) -> object:
    """NumPy does not look inside a list for what might handle the call."""

    def given(value: object) -> object:
        return as_array(value) if type(value) in (list, tuple) and depends_on_path(value) else value

    return called(*map(given, args), **{name: given(each) for name, each in options.items()})


def _drawing(
    recorder: Recorder, draw: Callable[..., Any], *args: object, **options: object
) -> object:
    found = (watched(recorder, draw) if recorder.flow.watching else draw)(*args, **options)
    recorder.foreign_draws.append(
        (here(), getattr(found, "shape", (len(found),) if type(found) is list else ()))
    )
    return found


def _as_array(copies: bool, given: Any, /, dtype: Any = None) -> Any:
    array = as_array(given) if shape_of(given) else given
    if dtype is not None and kind_for(dtype) != kind_of(array):
        return array.astype(dtype)
    return array.copy() if copies else array


_ARRAY_MAKERS: dict[int, Callable[..., object]] = {
    id(np.array): partial(_as_array, True),
    id(np.asarray): partial(_as_array, False),
    id(np.asanyarray): partial(_as_array, False),
    id(np.full): lambda shape, fill_value, dtype=None: np.full_like(
        zeros(shape), fill_value, dtype or kind_of(fill_value).replace("b", "?")
    ),
}


def _of_scipy(called: Any) -> Callable[..., object] | None:
    if type(called).__module__.startswith("scipy.interpolate"):
        kinds = (kind.__name__ for kind in type(called).__mro__)
        return next(
            (partial(_INTERPOLATORS[k], called) for k in kinds if k in _INTERPOLATORS), None
        )
    return of_distribution(called.__self__, called.__name__) if type(called) is MethodType else None
