"""Notes the arguments of the libraries' functions that count, such as `np.arange`."""

import bisect
from collections.abc import Callable, Iterator
from types import BuiltinFunctionType, MethodType
from typing import Any

import numpy as np

from clexplore.tracing.arrays import depends_on_path, lazy_formula, samples
from clexplore.tracing.casts import FLOAT, promoted
from clexplore.tracing.recorder import Recorder
from clexplore.tracing.values import Number

_SEARCHES = frozenset(
    map(id, (np.searchsorted, np.digitize, bisect.bisect_left, bisect.bisect_right))
)


def counts(called: Any) -> bool:
    is_method = type(called) in (BuiltinFunctionType, MethodType)
    is_search = id(called) in _SEARCHES or (is_method and called.__name__ == "searchsorted")
    return is_search or called is np.arange


def counting(
    recorder: Recorder, called: Any, form: Callable[..., object], /, *args: Any, **options: Any
) -> object:
    """Call `form`, which stands for `called`."""
    given = [*args, *options.values()]
    if not depends_on_path(given) and (called is not np.arange or _has_floats(given)):
        recorder.locate()
        for value in _known(given):
            recorder.steps.note_rounding(value)
    return form(*args, **options)


def _has_floats(given: list[object]) -> bool:
    return promoted(each for each in given if isinstance(each, int | float | np.number)) == FLOAT


def _known(given: list[object]) -> Iterator[int]:
    for each in given:
        if formula := lazy_formula(each):
            yield formula.table
        else:
            yield from (cell.node for cell in samples(each) if type(cell) is Number)
