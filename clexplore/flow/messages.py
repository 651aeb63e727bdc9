"""Looks inside a message's tuples, lists and dicts, for its Buffers and its arrays."""

import array
import copy
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from clexplore.kernels.buffer import Buffer

_ARRAYS = (np.ndarray, pd.Series, pd.DataFrame, array.array, bytearray)


def buffers(values: Iterable[object]) -> Iterator[Buffer]:
    for value in values:
        if type(value) is Buffer:
            yield value
        elif isinstance(value, tuple | list | dict):
            yield from buffers(value.values() if isinstance(value, dict) else value)


def captured(value: object, lists_too: bool) -> object:
    """With copies of its arrays. Buffers and other objects still pass by reference."""
    return mapped(
        lambda each: _copied(each) if isinstance(each, _ARRAYS) else each, value, lists_too
    )


def mapped(change: Callable[[object], object], value: Any, anew: bool = False) -> object:
    """Unless `anew`, a tuple, list or dict in which nothing changes stays the same object."""
    is_tuple = type(value) is tuple or (isinstance(value, tuple) and hasattr(value, "_make"))
    if not (is_tuple or isinstance(value, list | dict)):
        return change(value)
    old = dict(value.items() if isinstance(value, dict) else enumerate(value))
    new = {key: mapped(change, each, anew) for key, each in old.items()}
    if not anew and all(new[key] is each for key, each in old.items()):
        return value
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(new.values())
    other = copy.copy(value)
    for key, each in new.items():
        other[key] = each
    return other


def _copied(value: Any) -> object:
    return value.copy() if isinstance(value, pd.Series | pd.DataFrame) else copy.copy(value)
