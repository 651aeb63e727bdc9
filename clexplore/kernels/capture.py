"""Catches what a driver writes straight to a file descriptor, past `sys.stdout`."""

import ctypes
import io
import os
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager

STDOUT, STDERR = 1, 2
_MOST_BYTES = 4 << 20
_redirecting = threading.RLock()


@contextmanager
def captured(descriptor: int) -> Iterator[io.StringIO]:
    """The text is there once the block has ended."""
    text, flush_c = io.StringIO(), ctypes.CDLL(None).fflush
    with _redirecting, tempfile.TemporaryFile() as file:
        (sys.stdout if descriptor == STDOUT else sys.stderr).flush()
        flush_c(None)
        original = os.dup(descriptor)
        os.dup2(file.fileno(), descriptor)
        try:
            yield text
        finally:
            flush_c(None)
            os.dup2(original, descriptor)
            os.close(original)
            file.seek(0)
            text.write(file.read(_MOST_BYTES).decode(errors="replace"))
            text.write("\n[The rest of the output is left out.]\n" if file.read(1) else "")
