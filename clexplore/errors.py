"""The errors and warnings that clexplore raises on purpose.

Each error is an `Error` and also the built-in type that a caller would expect.
"""

import difflib
import os
import sys
import warnings
from collections.abc import Iterable
from types import FrameType


class Error(Exception):
    """The base class of every error that clexplore raises on purpose.

    Most are also the built-in type that a caller would expect, such as `ValueError`.

    Example:
        >>> try:
        ...     cx.use("no such device")
        ... except cx.Error as error:
        ...     print(error)
        No device matches 'no such device'. ...
    """


class UsageError(Error, TypeError):
    """A value of the wrong kind, or an operation that it does not support."""


class InputError(Error, ValueError):
    """A value of the right kind that cannot be used."""


class UnknownNameError(Error, KeyError, ValueError):
    """A name or an id that does not exist."""

    # KeyError would print the message inside quotes.
    __str__ = Exception.__str__


class PositionError(Error, IndexError):
    """An index outside an array."""


class LimitError(Error, ValueError, RuntimeError):
    """Input past one of `cx.limits`."""


class CallOrderError(Error, RuntimeError):
    """A call that is not allowed at this point."""


class DeviceError(Error, RuntimeError):
    """A device or its driver could not do the work."""


class DeviceMemoryError(DeviceError, MemoryError):
    """The work does not fit in memory."""


class BuildError(DeviceError):
    """The device's compiler refused a program. `log` is all that it said."""

    def __init__(self, message: str, log: str = "") -> None:
        super().__init__(message)
        self.log = log


class MissingAttributeError(Error, AttributeError):
    """An attribute that does not exist."""


class MissingFileError(Error, FileNotFoundError):
    """A file that cannot be read."""


class MissingExtraError(Error, ImportError):
    """A feature whose optional packages are not installed."""


class KernelFailure(DeviceError):
    """An isolated kernel did not finish properly. The caller's arrays are as they were."""


class CrashError(KernelFailure):
    """The worker process died."""


class OverrunError(KernelFailure, IndexError):
    """A kernel wrote into a guard zone. With `escaped`, perhaps beyond it too."""

    def __init__(self, message: str, escaped: bool = False) -> None:
        super().__init__(message)
        self.escaped = escaped


class KernelTimeoutError(KernelFailure, TimeoutError):
    """A kernel ran past its timeout."""


class Interrupted(KernelFailure, KeyboardInterrupt):
    """The user stopped an isolated kernel."""


class LostDataError(DeviceError):
    """The only copy of a Buffer died with a kernel or its worker process."""


class NodeError(Error, RuntimeError):
    """A node of a flow graph failed. `__cause__` is the original error."""


class WaitTimeoutError(Error, TimeoutError):
    """A flow graph is still running."""


class CompilerWarning(UserWarning):
    """A warning from the device's compiler about a hand-written kernel or shader.

    Example:
        >>> warnings.simplefilter("error", cx.CompilerWarning)
    """


class ModelWarning(RuntimeWarning):
    """A warning that a run finished, but its result may not be what was meant.

    Example:
        >>> warnings.simplefilter("error", cx.ModelWarning)
    """


def own_error(kind: type[Exception], message: str) -> Exception:
    """An `Error` that is also a `kind`, so that the user's `except kind` still catches it."""
    if issubclass(kind, Error):
        return kind(message)
    members = {"__init__": Exception.__init__, "__str__": Exception.__str__}
    error: Exception = type(kind.__name__, (Error, kind), members)(message)
    return error


def suggestion(name: object, choices: Iterable[object]) -> str:
    """The sentence that follows an unknown name: the nearest valid one, or all of them."""
    names = [str(choice) for choice in choices]
    if nearest := difflib.get_close_matches(str(name), names, n=1):
        return f"Did you mean {nearest[0]!r}?"
    if not names:
        return "There are none."
    return f"The choices are {', '.join(map(repr, names[:12]))}{', ...' * (len(names) > 12)}."


def warn(message: str, category: type[Warning] = ModelWarning) -> None:
    """Warn at the line that called into clexplore, every time: each run has its own result."""
    package = os.path.dirname(__file__) + os.sep
    frame: FrameType = sys._getframe(1)
    while frame.f_back and frame.f_code.co_filename.startswith(package):
        frame = frame.f_back
    warnings.warn_explicit(message, category, frame.f_code.co_filename, frame.f_lineno)
