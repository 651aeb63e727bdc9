"""Shows errors and warnings at the user's cell and line, without clexplore's own frames."""

import ast
import traceback
from collections.abc import Callable
from types import FrameType, TracebackType
from typing import Any, TypeVar

from IPython.core.interactiveshell import InteractiveShell

from clexplore.errors import Error
from clexplore.tracing.libraries import is_library
from clexplore.tracing.rewriting.transform import ITEM

T = TypeVar("T")
_CALLER = "%clkernel"
_CELL_RUNNERS = frozenset(("clexplore.notebook.magics", "clexplore.notebook.python_cell"))


def called_from(file: str, line: int, function: Callable[[], T]) -> T:
    """Call a function as if from a line of a cell, which its errors and warnings then point at."""
    call = ast.increment_lineno(ast.parse("function()", mode="eval"), line - 1)
    for node in ast.walk(call):
        node.col_offset = node.end_col_offset = -1  # type: ignore[attr-defined]
    code = compile(call, file, "eval").replace(co_name=_CALLER)
    result: T = eval(code, {"function": function, "__name__": "__main__"})
    return result


def install(shell: InteractiveShell) -> None:
    """IPython has room for one such handler, and one that is there already stays."""
    if not shell.custom_exceptions:
        shell.set_custom_exc((Exception, KeyboardInterrupt), _show)


def _show(
    shell: InteractiveShell, kind: type, error: BaseException, trace: TracebackType, **_: Any
) -> None:
    modules = [_module(frame) for frame, _ in traceback.walk_tb(trace)]
    is_in_cell = not _CELL_RUNNERS.isdisjoint(modules)
    # Any other error of our own making is a fault in clexplore, and needs its frames.
    is_meant = isinstance(error, Error | KeyboardInterrupt | SyntaxError)
    if not any(map(_is_ours, modules)) or not (is_meant or _is_users(modules)):
        shell.showtraceback((kind, error, trace), running_compiled_code=True)
        return
    if isinstance(error, Error | KeyboardInterrupt):
        error.__suppress_context__ = True
        if error.__cause__:
            error.__cause__.__traceback__ = users_frames(error.__cause__.__traceback__, False)
    shell.showtraceback((kind, error, users_frames(trace, is_in_cell)), tb_offset=0)


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _is_ours(module: str) -> bool:
    return module.partition(".")[0] == "clexplore" and is_library(module)


def _is_users(modules: list[str]) -> bool:
    """Whether the error came from the user's line, or from a library that it called."""
    callers = [each for each in modules if _is_ours(each) or not is_library(each)]
    return not _is_ours(callers[-1]) or callers[-1].startswith("clexplore.tracing.")


def users_frames(trace: TracebackType | None, is_in_cell: bool) -> TracebackType | None:
    """A library's frames go with their caller's. A magic's cell drops all before the magic."""
    kept: list[TracebackType] = []
    is_hidden = True
    while trace:
        module = _module(trace.tb_frame)
        if is_in_cell and module in _CELL_RUNNERS:
            kept.clear()
        if _is_ours(module) or not is_library(module):
            is_hidden = _is_ours(module)
        if not is_hidden:
            kept[len(kept) - bool(kept and _stands_for(kept[-1], trace)) :] = [trace]
        trace = trace.tb_next
    for each in reversed(kept):
        trace = TracebackType(trace, each.tb_frame, each.tb_lasti, each.tb_lineno)
    return trace


def _stands_for(outer: TracebackType, inner: TracebackType) -> bool:
    """Whether a frame only leads to the next: that of `called_from`, or a block's function."""
    first, second = outer.tb_frame.f_code, inner.tb_frame.f_code
    is_block = second.co_varnames[: second.co_argcount] in ((), (ITEM,))
    is_same = first.co_name == _CALLER or (is_block and first.co_qualname == second.co_qualname)
    return is_same and first.co_filename == second.co_filename
