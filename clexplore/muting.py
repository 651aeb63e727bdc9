"""Ignores warnings in one thread. `warnings.catch_warnings` would change them for all threads."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, cast

_categories: ContextVar[tuple[type[Warning], ...]] = ContextVar("muted", default=())


class _ByThread(type):
    def __subclasscheck__(cls, category: type) -> bool:
        return issubclass(category, _categories.get())


class _Muted(Warning, metaclass=_ByThread):
    """A filter for this category matches what the thread that warns has muted."""


_FILTER = ("ignore", None, _Muted, None, 0)
_lock, _blocks = threading.Lock(), 0


@contextmanager
def muted(category: type[Warning] = Warning) -> Iterator[None]:
    token = _categories.set((*_categories.get(), category))
    _count(1)
    try:
        yield
    finally:
        _categories.reset(token)
        _count(-1)


def _count(change: int) -> None:
    """The filter comes first while any thread is in a block, and is gone when none is."""
    global _blocks
    with _lock:
        _blocks += change
        filters = cast(list[Any], warnings.filters)
        if _blocks and filters[:1] != [_FILTER]:
            filters.insert(0, _FILTER)
        while not _blocks and _FILTER in filters:
            filters.remove(_FILTER)
