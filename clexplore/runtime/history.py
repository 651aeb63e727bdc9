"""Remembers the latest run or launch for `cx.last`, and collects the timelines of a cell."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from clexplore.errors import UnknownNameError
from clexplore.runtime.events import Timeline

_latest: object = None
_is_aside = ContextVar("is_aside", default=False)
_collections: dict[int, tuple[list[Timeline], int | None]] = {}


def add(result: object, timeline: Timeline) -> None:
    global _latest
    if _is_aside.get():
        timeline.finish()
    else:
        _latest = result
        _finish(timeline)


@contextmanager
def aside() -> Iterator[None]:
    """For runs that a widget makes, which are not the user's latest and belong to no cell."""
    token = _is_aside.set(True)
    try:
        yield
    finally:
        _is_aside.reset(token)


def _finish(timeline: Timeline) -> None:
    timeline.finish()
    collect(timeline)


def collect(timeline: Timeline) -> None:
    for collection, thread in list(_collections.values()):
        if thread in (None, threading.get_ident()):
            collection.append(timeline)


@contextmanager
def recording() -> Iterator[Timeline]:
    """For device work that has no result of its own to show, such as a Buffer's copy."""
    timeline = Timeline()
    yield timeline
    _finish(timeline)


def has_run() -> bool:
    return _latest is not None


def last() -> Any:
    """Get the result of the latest run of a model or call of a kernel.

    Returns:
        A `Run` or a `Launch`. It is an error if nothing has run yet.

    Example:
        >>> cx.last().timings
    """
    if _latest is None:
        raise UnknownNameError("Nothing has run yet. Run a model or a kernel first.")
    return _latest


@contextmanager
def collected(this_thread: bool = False) -> Iterator[list[Timeline]]:
    timelines: list[Timeline] = []
    _collections[id(timelines)] = timelines, threading.get_ident() if this_thread else None
    try:
        yield timelines
    finally:
        del _collections[id(timelines)]
