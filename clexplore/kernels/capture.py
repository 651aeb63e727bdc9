"""Catches what a driver writes straight to a file descriptor, past `sys.stdout`."""

import ctypes
import io
import os
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

STDOUT, STDERR = 1, 2
_MOST_BYTES = 4 << 20
_C = ctypes.cdll.ucrtbase if sys.platform == "win32" else ctypes.pythonapi
"""The C library, whose buffers a driver may print through."""
_redirecting = threading.RLock()


@contextmanager
def captured(descriptor: int) -> Iterator[io.StringIO]:
    """The text is there once the block has ended."""
    text = io.StringIO()
    with _redirecting, tempfile.TemporaryFile() as file:
        (sys.stdout if descriptor == STDOUT else sys.stderr).flush()
        _C.fflush(None)
        original = os.dup(descriptor)
        os.dup2(file.fileno(), descriptor)
        try:
            yield text
        finally:
            _C.fflush(None)
            os.dup2(original, descriptor)
            os.close(original)
            text.write(text_of(file))


def text_of(file: IO[bytes]) -> str:
    file.seek(0)
    text = file.read(_MOST_BYTES).decode(errors="replace")
    return text + "\n[The rest of the output is left out.]\n" * len(file.read(1))
