"""Pickles a model together with the source of its function and helpers.

cloudpickle sends the code that another process could not import, such as a notebook's. The tracer
also needs that code's text, to rewrite `if` and `while` and to quote lines in errors. So each piece
of code travels with the text of its file or cell, which is put in the receiver's `linecache`.
"""

import contextlib
import dis
import functools
import hashlib
import inspect
import io
import linecache
import pickle
import sys
from collections.abc import Callable, Iterator, Mapping
from types import CodeType, FunctionType
from typing import Protocol

import cloudpickle  # type: ignore[import-untyped]

from clexplore.errors import InputError, UsageError
from clexplore.tracing.tracer import Tracer

Reduced = tuple[Callable[..., object], tuple[object, ...]]

_CACHED_FUNCTION = type(functools.cache(abs))
_REFUSALS = (pickle.PicklingError, TypeError, ValueError, AttributeError, RuntimeError)


class Picklable(Protocol):
    """What this module uses of a `Model`."""

    __name__: str
    tracer: Tracer

    @property
    def parameters(self) -> Mapping[str, object]: ...


class _SourcePickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO, model_type: type[Picklable]) -> None:
        super().__init__(file)
        self._model_type = model_type

    def reducer_override(self, obj: object) -> object:
        if isinstance(obj, self._model_type):
            # By its attributes and in this same pickle, since models may refer to each other.
            return object.__new__, (type(obj),), vars(obj)
        if isinstance(obj, Tracer):
            return Tracer, (obj.function, obj.front)  # Traces are large, and soon made again.
        if isinstance(obj, CodeType):
            # linecache gives the same list each time, so pickle writes a file's lines once.
            lines = linecache.getlines(obj.co_filename)
            return _code_with_source, (*self.dispatch_table[CodeType](obj), lines)
        if isinstance(obj, _CACHED_FUNCTION) and _cannot_be_imported(obj.__wrapped__):
            return _cached, (obj.__wrapped__, obj.cache_parameters())
        return super().reducer_override(obj)


def _cannot_be_imported(function: Callable[..., object]) -> bool:
    name = getattr(function, "__qualname__", "")
    return function.__module__ == "__main__" or "<" in name


def _cached(function: Callable[..., object], options: Mapping[str, int]) -> object:
    return functools.lru_cache(options["maxsize"], bool(options["typed"]))(function)


def _code_with_source(
    make: Callable[..., CodeType], arguments: tuple[object, ...], lines: list[str]
) -> CodeType:
    code = make(*arguments)
    file = code.co_filename
    if not lines or (known := linecache.getlines(file)) == lines:
        return code
    text = "".join(lines)
    if known:  # Other text has that name here, such as a later version of the file.
        file = f"<{file} as pickled, {hashlib.sha256(text.encode()).hexdigest()[:12]}>"
    # With no time of change, linecache never drops the entry as out of date.
    linecache.cache[file] = len(text), None, lines, file
    return code.replace(co_filename=file)


def _dumps(value: object, model_type: type[Picklable]) -> bytes:
    file = io.BytesIO()
    _SourcePickler(file, model_type).dump(value)
    return file.getvalue()


def _loads(name: str, python: tuple[int, int], data: bytes) -> object:
    if python != sys.version_info[:2]:
        raise InputError(
            f"The model {name} was pickled by Python {python[0]}.{python[1]}, and only that "
            "version can run its code. Define the model again here."
        )
    return pickle.loads(data)


def reduced(model: Picklable) -> Reduced:
    """What `Model.__reduce__` returns."""
    name = model.__name__
    try:
        return _loads, (name, sys.version_info[:2], _dumps(model, type(model)))
    except _REFUSALS as error:
        names = " through ".join(f"`{each}`" for each in _culprit(model, type(model), set()))
        raise UsageError(
            f"The model {name} cannot be pickled{f', because it uses {names}' if names else ''}: "
            f"{str(error).rstrip('.')}. Make that object inside the function, or give the model "
            "only the numbers that it needs."
        ) from error


def _culprit(value: object, model_type: type[Picklable], seen: set[int]) -> list[str]:
    """The variable that cannot be pickled, followed by the helpers through which it is used."""
    seen.add(id(value))
    for name, part in _variables(value, model_type):
        if id(part) in seen or _can_be_pickled(part, model_type):
            continue
        inner = _culprit(part, model_type, seen)
        # A helper may fail only because it refers back to what is being searched.
        if inner or not isinstance(part, (FunctionType, model_type)):
            return [*inner, name]
    return []


def _variables(value: object, model_type: type[Picklable]) -> Iterator[tuple[str, object]]:
    if isinstance(value, model_type):
        yield from value.parameters.items()
        value = value.tracer.function
    if isinstance(value, FunctionType):
        for name, parameter in inspect.signature(value, follow_wrapped=False).parameters.items():
            yield name, parameter.default
        for name, cell in zip(value.__code__.co_freevars, value.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):  # The variable has no value yet.
                yield name, cell.cell_contents
        known = value.__globals__
        yield from ((name, known[name]) for name in _names(value.__code__) if name in known)


def _names(code: CodeType) -> Iterator[str]:
    """The globals that a function reads, in its comprehensions and inner functions too."""
    for instruction in dis.get_instructions(code):
        if instruction.opname == "LOAD_GLOBAL":
            yield instruction.argval
        elif isinstance(instruction.argval, CodeType):
            yield from _names(instruction.argval)


def _can_be_pickled(value: object, model_type: type[Picklable]) -> bool:
    try:
        _dumps(value, model_type)
    except _REFUSALS:
        return False
    return True
