"""Sums up all that is in a model's arguments besides their run-time numbers."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from functools import cached_property
from types import FunctionType, MemberDescriptorType
from typing import Any

import numpy as np
import pandas as pd

from clexplore.tracing.containers import Contents, is_generated
from clexplore.tracing.libraries import is_library

_BY_TEXT = frozenset((date, datetime, time, timedelta, Decimal, pd.Timestamp, pd.Timedelta))
_BY_EQUALITY = frozenset((str, date, type(None)))
_BOOKKEEPING = frozenset(("_fields", "_field_defaults", "_abc_impl", "_is_protocol"))


class Fingerprint:
    """Two sets of arguments differ only in their numbers if both of these lists say so."""

    def __init__(self) -> None:
        self.layout: list[object] = []
        """What can be compared with `==`."""
        self.others: list[object] = []
        """What is left for `Reach` to look into."""
        self.classes: dict[type, None] = {}

    def add(self, value: Any) -> None:
        kind = type(value)
        if kind is str:
            self.layout.append(value)
        elif kind in _BY_TEXT:
            self.layout.append((kind, repr(value)))
        elif isinstance(value, Enum):
            self.layout.append((kind, value.name))
            self._add_class(kind)
            self.others.append(value.value)
        else:
            self.add_unseen(value)

    def add_unseen(self, value: object) -> None:
        self.layout.append(...)
        self.others.append(value)

    def add_container(self, value: Any, contents: Contents) -> None:
        """Without its items, and without the keys of a dict."""
        kind, keys = type(value), contents.keys
        self.layout.append((kind, len(keys) if isinstance(value, dict) else keys))
        self._add_class(kind)
        if contents.extra:
            self.add_unseen(contents.extra)
        if isinstance(value, defaultdict) and value.default_factory not in (float, int, list):
            self.add_unseen(value.default_factory)
        elif isinstance(value, defaultdict):
            self.layout.append(value.default_factory)
        if kind is pd.DataFrame:
            self.layout.append((value.columns.names, value.index.names, repr(value.attrs)))
            for level in range(value.index.nlevels):
                self.add_column(value.index.get_level_values(level))

    def add_column(self, column: Any) -> None:
        """A frame's column or index that is no parameter."""
        self.layout.append((str(column.dtype), getattr(column, "freqstr", None)))
        if isinstance(column.dtype, pd.CategoricalDtype):
            self.layout.append((column.array.codes.tobytes(), column.dtype.ordered))
            self.add_column(column.dtype.categories)
        elif column.dtype.kind in "mM":
            self.layout.append(column.array.asi8.tobytes())
        elif isinstance(column.dtype, np.dtype) and column.dtype.kind != "O":
            self.layout.append(column.to_numpy().tobytes())
        elif _BY_EQUALITY.issuperset(map(type, cells := np.asarray(column, object).tolist())):
            self.layout.append(cells)
        else:
            self.add_unseen(cells)

    def _add_class(self, kind: type) -> None:
        if kind not in self.classes:
            self.classes[kind] = None
            own = [base for base in kind.__mro__ if not is_library(base.__module__)]
            for name, member in (each for base in own for each in members_of(base)):
                self.layout.append(name)
                self.others.append(member)


def members_of(kind: Any) -> Iterator[tuple[str, object]]:
    """The methods and constants that the user wrote in a class, without its fields' defaults."""
    fields = {*getattr(kind, "__dataclass_fields__", ()), *getattr(kind, "_fields", ())}
    for name, member in vars(kind).items():
        if isinstance(member, property):
            yield from ((name, each) for each in (member.fget, member.fset) if each)
        elif isinstance(member, cached_property):
            yield name, member.func
        elif isinstance(member, staticmethod | classmethod | FunctionType):
            function: Any = getattr(member, "__func__", member)
            module = getattr(function, "__globals__", {}).get("__name__")
            yield from [(name, function)] * (not is_generated(function) and not is_library(module))
        elif not _is_bookkeeping(kind, name, member) and (
            name not in fields or _is_class_variable(kind, name)
        ):
            yield name, member


def _is_class_variable(kind: Any, name: str) -> bool:
    field = getattr(kind, "__dataclass_fields__", {}).get(name)
    return field is not None and "ClassVar" in str(field.type)


def _is_bookkeeping(kind: type, name: str, member: object) -> bool:
    if issubclass(kind, Enum) and (name.startswith("_") or isinstance(member, Enum)):
        return True
    return name.startswith("__") or name in _BOOKKEEPING or type(member) is MemberDescriptorType
