"""Starts one of clexplore's modules in a new process. A live driver does not survive a fork."""

import os
import signal
import sys
from contextlib import suppress
from pathlib import Path


def command(module: str, *arguments: object) -> list[str]:
    """With -P, since a `random.py` in the working folder would break it. With -u, C's printf is
    not buffered either, so a crash loses none of it.
    """
    return [sys.executable, "-P", "-u", "-m", module, *map(str, arguments)]


def environment() -> dict[str, str]:
    folders = [os.environ.get("PYTHONPATH"), str(Path(__file__).absolute().parents[2])]
    return {**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, folders))}


def crash_of(status: int) -> str | None:
    """The signal behind an exit status, or on Windows the exception, if there is one."""
    if status < 0:
        return signal.strsignal(-status)
    return f"exception {status:#x}" if status >= 0xC0000000 else None


def expect_crashes() -> None:
    """For the child: a core dump would take long, and fill the user's folder."""
    with suppress(ImportError):  # Windows makes none.
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
