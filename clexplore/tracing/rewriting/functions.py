"""Makes the rewritten twin of one of the user's functions, once for each piece of code."""

import inspect
from types import CodeType, FunctionType, ModuleType
from weakref import WeakKeyDictionary

from clexplore.muting import muted
from clexplore.tracing.rewriting.sources import compiled, definition_of
from clexplore.tracing.rewriting.transform import BLOCK, HOOKS, rewritten

_ASYNCHRONOUS = inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


class Rewriter:
    """Makes twins that call the given module of hooks, and keeps each while its original lives."""

    def __init__(self, hooks: ModuleType) -> None:
        self._hooks = hooks
        self._twins: WeakKeyDictionary[CodeType, dict[str, CodeType | None]] = WeakKeyDictionary()
        """Each twin by its original's code and file, since codes compare without the file."""

    def twin(self, function: FunctionType) -> FunctionType | None:
        """The rewritten function, or None if its source is missing or has changed."""
        code = function.__code__
        if self._hooks in code.co_consts:
            return function
        by_file = self._twins.setdefault(code, {})
        if code.co_filename not in by_file:
            by_file[code.co_filename] = self._rewritten(function)
        if (new := by_file[code.co_filename]) is None:
            return None
        cells = function.__closure__ or ()
        closure = tuple([cells[code.co_freevars.index(name)] for name in new.co_freevars])
        twin = FunctionType(
            new, function.__globals__, function.__name__, function.__defaults__, closure
        )
        twin.__kwdefaults__ = function.__kwdefaults__
        return twin

    def _rewritten(self, function: FunctionType) -> CodeType | None:
        with muted():
            definition, code = definition_of(function), function.__code__
            new = definition and compiled(rewritten(definition), code)
        return (
            self._linked(new, code)
            if new and set(new.co_freevars) <= set(code.co_freevars)
            else None
        )

    def _linked(self, code: CodeType, function: CodeType) -> CodeType:
        """Put the hooks in the code's constants, and name each block after its function."""
        if not code.co_flags & inspect.CO_OPTIMIZED or code.co_flags & _ASYNCHRONOUS:
            return code  # A class's methods are rewritten when they are called.
        function = function if code.co_name.startswith(BLOCK) else code
        constants = [
            self._linked(each, function)
            if isinstance(each, CodeType)
            else self._hooks
            if each == HOOKS
            else each
            for each in code.co_consts
        ]
        name, qualified = function.co_name, function.co_qualname
        return code.replace(
            co_consts=(*constants, self._hooks), co_name=name, co_qualname=qualified
        )
