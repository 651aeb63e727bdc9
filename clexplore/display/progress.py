"""A line of progress, which appears once the work has proved slow and goes when it ends.

A notebook gets a display that is updated, and a terminal a line that is overwritten. A pipe or a
file can take nothing back, so it gets no bar.
"""

import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import Any, Self

_QUIET_SECONDS = 1.0
_REFRESH_SECONDS = 0.25
_WIDTH = 24
_silent = ContextVar("silent", default=False)


@contextmanager
def silenced() -> Iterator[None]:
    """For work that has no cell of its own to show progress in, such as a widget's."""
    token = _silent.set(True)
    try:
        yield
    finally:
        _silent.reset(token)


def _in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return hasattr(ipython and ipython.get_ipython(), "kernel")


def _in_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()


class _Line:
    """It is plain text and no widget, so a notebook that is saved meanwhile holds nothing dead."""

    def __init__(self) -> None:
        self._handle: Any = None
        self._length = 0

    def show(self, text: str) -> None:
        if _in_notebook():
            self._display({"text/plain": text})
        elif _in_terminal():
            text = text[: shutil.get_terminal_size().columns - 1]
            print(f"\r{text:{self._length}}", end="", file=sys.stderr, flush=True)
            self._length = len(text)

    def _display(self, bundle: dict[str, str]) -> None:
        from IPython.display import display

        if self._handle:
            self._handle.update(bundle, raw=True)
        else:
            self._handle = display(bundle, raw=True, display_id=True)

    def clear(self) -> None:
        if self._handle:
            self._display({})
        elif self._length:
            print(f"\r{'':{self._length}}\r", end="", file=sys.stderr, flush=True)


class Progress:
    """A bar for work whose total is known."""

    def __init__(self, total: float, label: str = "Running", shown: bool = True) -> None:
        self.total, self.done, self._label, self._shown = total, 0.0, label, shown
        self._due = time.perf_counter() + _QUIET_SECONDS
        self._first: tuple[float, float] | None = None
        """When the first work was done, and how much. What went before it may have been a build."""
        self._line = _Line()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._line.clear()

    def reach(self, done: float) -> None:
        if done > self.done:
            self.advance(done - self.done)

    def advance(self, amount: float) -> None:
        self.done, now = self.done + amount, time.perf_counter()
        self._first = since, before = self._first or (now, self.done)
        if now < self._due or self.done >= self.total or not self._shown or _silent.get():
            return
        self._due, share = now + _REFRESH_SECONDS, self.done / self.total
        text = f"{self._label} {'█' * round(_WIDTH * share):░<{_WIDTH}} {share:.0%}"
        if self.done > before:
            left = (now - since) * (self.total - self.done) / (self.done - before)
            text += f", {duration_text(left)} left"
        self._line.show(text)


@contextmanager
def waiting(label: str, remark: Callable[[], str] = str, piped: float = 10) -> Iterator[None]:
    """Say what work goes on, if it cannot report. A pipe is told once, after `piped` seconds."""
    if _silent.get():
        yield
        return
    finished, line, start = threading.Event(), _Line(), time.perf_counter()

    def tick() -> None:
        is_live = _in_notebook() or _in_terminal()
        pause = _QUIET_SECONDS if is_live else piped
        while not finished.wait(pause):
            so_far = duration_text(time.perf_counter() - start)
            text = f"{label}, {so_far} so far. {remark()}".rstrip()
            if not is_live:
                print(text, file=sys.stderr, flush=True)
                return
            line.show(text)
            pause = 2 * _REFRESH_SECONDS

    # A notebook finds the cell of a display from the context.
    ticker = threading.Thread(target=copy_context().run, args=[tick], daemon=True)
    ticker.start()
    try:
        with silenced():
            yield
    finally:
        finished.set()
        ticker.join()
        line.clear()


def duration_text(seconds: float) -> str:
    units = ("years", 365.25 * 86_400), ("days", 86_400), ("hours", 3600), ("min", 60)
    unit, length = next((each for each in units if seconds >= 2 * each[1]), ("s", 1))
    return f"{seconds / length:,.0f} {unit}"
