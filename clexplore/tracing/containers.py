"""Opens each kind of container that may hold parameters, and makes a copy with other contents."""

import dataclasses
import re
from collections import OrderedDict, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from types import MemberDescriptorType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from clexplore.tracing.values import LARGEST_EXACT_INT


class Record(NamedTuple):
    """What a dataclass is made from."""

    fields: tuple[str, ...]
    """The arguments of its constructor."""
    has_logic: bool
    """Whether the constructor does more than store them."""


@lru_cache(maxsize=256)
def record_of(kind: Any) -> Record | None:
    """None unless it is a user's dataclass of which a second instance is harmless."""
    is_ours = kind.__module__.startswith("clexplore.")
    if is_ours or not dataclasses.is_dataclass(kind) or hasattr(kind, "__del__"):
        return None
    made: Any = kind
    if made.__new__ is not object.__new__ or type(made).__call__ is not type.__call__:
        return None
    every = dataclasses.fields(kind)
    given = tuple(each.name for each in every if each.init and not _is_cache(each))
    has_code = hasattr(kind, "__post_init__") or not is_generated(made.__init__)
    return Record(given, has_code or len(given) < len(every))


def _is_cache(field: dataclasses.Field[Any]) -> bool:
    is_aside = not field.compare or bool(re.search("cache|memo", field.name, re.IGNORECASE))
    return is_aside and field.default_factory is dict


def is_generated(function: Any) -> bool:
    """Whether it is a method that `dataclass` or `namedtuple` wrote."""
    code = getattr(function, "__code__", None)
    return (
        code is not None and code.co_filename == "<string>" and function.__name__.startswith("__")
    )


@lru_cache(maxsize=256)
def _slots(kind: type) -> list[Any]:
    members = (each for base in kind.__mro__ for each in vars(base).values())
    return [x for x in members if type(x) is MemberDescriptorType and x.__name__[:2] != "__"]


def state_of(value: Any) -> dict[str, object]:
    """The attributes that an object stores."""
    kind: Any = type(value)
    state = dict(object.__getattribute__(value, "__dict__")) if kind.__dictoffset__ else {}
    for slot in _slots(kind):
        with suppress(AttributeError):
            state[slot.__name__] = slot.__get__(value)
    return state


class Contents(NamedTuple):
    """What a container holds."""

    keys: Sequence[Any]
    items: Sequence[Any]
    extra: dict[str, object] | None = None
    """What it stores besides, if a copy cannot simply be filled with the items."""


def contents_of(value: Any) -> Contents | None:
    """None for what is no container."""
    kind: Any = type(value)
    if kind in (list, tuple):
        return Contents(range(len(value)), value)
    if kind is SimpleNamespace:
        return Contents(tuple(vars(value)), tuple(vars(value).values()))
    if issubclass(kind, dict):
        return _of_dict(value)
    if issubclass(kind, tuple) and hasattr(kind, "_fields"):
        return Contents(kind._fields, tuple(value), state_of(value) or None)
    if kind is pd.DataFrame:
        return _of_frame(value)
    return _of_dataclass(value, record) if (record := record_of(kind)) else None


def _dict_base(value: object) -> Any:
    return OrderedDict if isinstance(value, OrderedDict) else dict


def _is_own_namespace(value: object) -> bool:
    """As in a dict whose keys are also its attributes."""
    return bool(type(value).__dictoffset__) and vars(value) is value


def _of_dict(value: dict[Any, Any]) -> Contents:
    if type(value) is dict:
        return Contents(tuple(value), tuple(value.values()))
    extra = {} if _is_own_namespace(value) else state_of(value)
    extra.pop("default_factory", None)
    keys = tuple(_dict_base(value).keys(value))
    return Contents(keys, [dict.__getitem__(value, key) for key in keys], extra or None)


def _of_dataclass(value: object, record: Record) -> Contents | None:
    state = state_of(value)
    try:
        items = [
            state.pop(name) if name in state else getattr(value, name) for name in record.fields
        ]
    except AttributeError:
        return None
    state.pop("__orig_class__", None)
    return Contents(record.fields, items, state if state or record.has_logic else None)


def _of_frame(frame: pd.DataFrame) -> Contents | None:
    """Complex columns are refused because the stand-in keeps its codes in such."""
    has_names = frame.columns.is_unique and frame.columns.nlevels == 1
    if not has_names or not len(frame) or any(dtype.kind == "c" for dtype in frame.dtypes):
        return None
    return Contents(tuple(frame.columns), [column for _, column in frame.items()])


def is_exact(numbers: Any) -> bool:
    """Whether doubles compute as these do. Single precision would round otherwise."""
    if not isinstance(numbers.dtype, np.dtype) or numbers.dtype.kind not in "iu":
        return bool(numbers.dtype == np.float64)
    return bool(max(-int(numbers.min()), int(numbers.max())) <= LARGEST_EXACT_INT)


def labels_in(label: str, value: object, keys: Sequence[Any]) -> list[str]:
    """`market.vol` for an attribute or a key that could be one, and else `market[3M]`."""
    if type(keys) is range:
        return [f"{label}[{at}]" for at in keys]
    texts = list(map(str, keys))
    if isinstance(value, dict) and len(set(texts)) < len(texts):
        return [f"{label}[{key!r}]" for key in keys]
    return [f"{label}.{text}" if text.isidentifier() else f"{label}[{text}]" for text in texts]


def shell_of(value: Any, contents: Contents) -> Any:
    """An empty copy, which its own contents can refer to. None if it is made in one step."""
    kind: Any = type(value)
    if kind in (list, SimpleNamespace):
        return kind()
    if issubclass(kind, dict):
        shell = _dict_base(value).__new__(kind)
        if _is_own_namespace(value):
            object.__setattr__(shell, "__dict__", shell)
        if isinstance(value, defaultdict):
            object.__setattr__(shell, "default_factory", value.default_factory)
        return shell
    return object.__new__(kind) if record_of(kind) and contents.extra is None else None


def filled(value: Any, shell: Any, keys: Sequence[Any], items: Sequence[Any]) -> object:
    """The copy of `value` with these contents."""
    kind = type(value)
    if issubclass(kind, tuple):
        return tuple.__new__(kind, items)
    if kind is pd.DataFrame:
        return _frame_with(value, items)
    if shell is None:
        return kind(**dict(zip(keys, items, strict=True)))
    if kind is list:
        shell.extend(items)
        return shell
    store = _dict_base(value).__setitem__ if issubclass(kind, dict) else _set_attribute
    for key, item in zip(keys, items, strict=True):
        store(shell, key, item)
    return shell


def _set_attribute(shell: object, name: str, item: object) -> None:
    if type(shell) is SimpleNamespace:
        vars(shell)[name] = item
    else:
        object.__setattr__(shell, name, item)


def _frame_with(frame: pd.DataFrame, columns: Sequence[Any]) -> pd.DataFrame:
    made = frame.copy()
    for at, column in enumerate(columns):
        if column.dtype.kind in "iufc":
            made.isetitem(at, column.array if type(column) is pd.Series else column)
    return made
