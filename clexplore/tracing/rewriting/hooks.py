"""The hooks: all that rewritten code calls. Those for calls, subscripts and attributes are here."""

import functools
import itertools
import operator
import sys
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from clexplore.tracing import storage
from clexplore.tracing.arrays import Array, as_array, positions_of
from clexplore.tracing.control import effects, indexing
from clexplore.tracing.control.branches import truth
from clexplore.tracing.control.exits import Exit
from clexplore.tracing.control.expressions import (
    REPLACED,
    both,
    chained,
    either,
    kept,
    negated,
    one_of,
    subject,
    without_skipped,
)
from clexplore.tracing.control.statements import (
    Call,
    branch,
    for_loop,
    function,
    raising,
    trying,
    while_loop,
)
from clexplore.tracing.formulas import Formula
from clexplore.tracing.labelled import PANDAS, Indexer, Labelled
from clexplore.tracing.libraries import is_library
from clexplore.tracing.lists import LISTS, ListTable
from clexplore.tracing.operators import Spanning
from clexplore.tracing.recorder import Front, Recorder, active, current
from clexplore.tracing.rewriting.caches import cached_form
from clexplore.tracing.rewriting.counting import counting, counts
from clexplore.tracing.rewriting.foreign import traced_form
from clexplore.tracing.rewriting.functions import Rewriter
from clexplore.tracing.rewriting.pandas_calls import is_of_pandas, pandas_form
from clexplore.tracing.rewriting.watching import CONTAINERS, changes_noted, watched
from clexplore.tracing.snapshots import note, note_argument
from clexplore.tracing.transcript import TEST
from clexplore.tracing.values import PLAIN, Number, PathValue

__all__ = [
    "Attributes",
    "Call",
    "Exit",
    "ItemTarget",
    "Items",
    "both",
    "branch",
    "callee",
    "chained",
    "either",
    "for_loop",
    "function",
    "given",
    "item",
    "kept",
    "named",
    "negated",
    "noted",
    "one_of",
    "operand",
    "owner",
    "raising",
    "shared",
    "subject",
    "tested",
    "trying",
    "updated",
    "while_loop",
    "without_skipped",
]  # fmt: skip

_rewriter = Rewriter(sys.modules[__name__])
_TAKE_A_FUNCTION = (map, filter, functools.reduce, itertools.starmap, partial)
_MOST_NAMED_CELLS = 16
_MUTABLE = (*CONTAINERS, ListTable, np.ndarray, *PANDAS)


def callee(called: Any) -> Any:
    """What to call in place of `called`: its twin, a traced replacement, a wrapper, or itself."""
    recorder, kind = active.get(), type(called)
    if recorder is None or (kind is np.ufunc and not recorder.flow.watching):
        return called
    if twin := _twin(called):
        return twin
    if called is locals:
        return _own_locals
    if recorder.front and (own := recorder.front.form(called, partial(_call, recorder, called))):
        return own
    return _form(recorder, called)


def _call(recorder: Recorder, called: Any, /, *args: object, **options: object) -> Any:
    return _form(recorder, called)(*args, **options)


def _form(recorder: Recorder, called: Any) -> Any:
    form = _library_form(recorder, called)
    if recorder.nested and is_of_pandas(called):
        return pandas_form(called, form)
    return partial(counting, recorder, called, form) if counts(called) else form


def _library_form(recorder: Recorder, called: Any) -> Any:
    kind = type(called)
    if traced := traced_form(recorder, called):
        return traced
    if recorder.nested and (cached := cached_form(recorder, called, callee)):
        return cached
    if kind in (BuiltinFunctionType, type, FunctionType):
        if called in _TAKE_A_FUNCTION:
            return lambda first, /, *rest, **options: called(
                callee(first) if callable(first) else first, *rest, **options
            )
        if replacement := REPLACED.get(called):
            is_watched = recorder.flow.watching
            return (
                changes_noted(recorder, replacement, called.__name__) if is_watched else replacement
            )
        if id(getattr(called, "__self__", None)) in recorder.flow.merged:
            return changes_noted(recorder, called, called.__name__)
    is_watched = recorder.flow.watching or (called is next and len(recorder.flow.spent))
    return watched(recorder, called) if is_watched and callable(called) else called


def _own_locals() -> dict[str, object]:
    variables = sys._getframe(1).f_locals
    return {name: value for name, value in variables.items() if not name.startswith("_cx_")}


def _twin(called: Any) -> Callable[..., object] | None:
    """The rewritten form of any of the user's callables."""
    kind = type(called)
    if kind is FunctionType:
        return None if is_library(called.__globals__.get("__name__")) else _rewriter.twin(called)
    if kind is MethodType:
        twin = _twin(called.__func__)
        return twin and MethodType(twin, called.__self__)
    if kind is partial:
        return partial(callee(called.func), *called.args, **called.keywords)
    if isinstance(called, type) and kind.__call__ is type.__call__:
        made: Any = called
        start = made.__new__ is object.__new__ and _twin(made.__init__)
        return partial(_construct, called, start) if start else None
    return _method(called, "__call__")


def _construct(
    kind: type, start: Callable[..., object], /, *args: object, **options: object
) -> object:
    made: Any = object.__new__(kind)
    start(made, *args, **options)
    return made


def _method(value: object, name: str) -> Callable[..., object] | None:
    found = getattr(type(value), name, None)
    return _twin(MethodType(found, value)) if type(found) is FunctionType else None


def item(table: Any, key: object) -> object:
    """`table[key]`."""
    if front := _front_for(table, key):
        return front.read(table, key)
    if type(table) in (Number, PathValue):
        return as_array(table)[key]
    if (
        type(key) in (PathValue, tuple, Array)
        and indexing.is_unknown(key)
        and not _method(table, "__getitem__")
    ):
        return indexing.read_view(current("An index"), table, key)
    if type(table) in (list, tuple, dict, np.ndarray, Array) or active.get() is None:
        return table[_for_numpy(table, key)]
    if isinstance(table, defaultdict) and key not in table:
        effects.record(current("A key"), "adding this key", table)
    own = _method(table, "__getitem__")
    return own(key) if own else table[key]


def _front_for(table: object, key: object, value: object = None) -> Front | None:
    """That of a script, if this is an array and any of these has an axis of paths."""
    recorder = active.get()
    if not (recorder and recorder.front):
        return None
    if not (isinstance(table, np.ndarray) or table is np.c_ or table is np.r_):
        return None
    given = table, value, *(key if type(key) is tuple else [key])
    return recorder.front if any(issubclass(type(each), Spanning) for each in given) else None


def _for_numpy(table: object, key: object) -> Any:
    """A plain array would take a traced truth value for 0 or 1, where a plain one is a mask."""
    return positions_of(key) if type(table) is np.ndarray and type(key) in (Number, Array) else key


class Items:
    """Wraps an object whose subscript has a slice, which cannot be written as an argument."""

    def __init__(self, table: Any) -> None:
        self._table = table

    def __getitem__(self, key: object) -> object:
        return item(self._table, key)


def _stored(table: Any, key: object, value: Any) -> object:
    """What an array has made of a value: one of ints cuts 2.7 to 2."""
    if type(table) is not np.ndarray or table.dtype.kind not in "biuf":
        return value
    stored = table[key]  # type: ignore[call-overload]
    return stored.flat[0] if stored.size and isinstance(value, (Number, *PLAIN)) else stored


class ItemTarget(Items):
    """Wraps an object that is assigned to by a subscript, so that the write can be masked."""

    def __init__(self, table: Any, label: str = "") -> None:
        self._table, self._label = table, label

    def __getitem__(self, key: object) -> object:
        is_own = indexing.is_unknown(key) and issubclass(type(self._table), Array)
        return (
            indexing.read(current("An index"), self._table, key)
            if is_own
            else item(self._table, key)
        )

    def __setitem__(self, key: Any, value: object) -> None:
        recorder, table = active.get(), self._table
        if recorder is None:
            table[key] = value
        elif front := _front_for(table, key, value):
            front.write(table, key, value)
        elif own := _method(table, "__setitem__"):
            own(key, value)
        elif indexing.is_unknown(key):
            indexing.write(current("An index"), table, key, value)
        elif recorder.flow.watching and _is_location(table, key, value):
            indexing.write_item(
                recorder, table, key.__index__() if type(table) in LISTS else key, value
            )
        else:
            self._changing()
            table[_for_numpy(table, key)] = value
            value = _stored(table, key, value)
        note(recorder, self._label, value)

    def __delitem__(self, key: object) -> None:
        self._changing()
        del self._table[key]

    def _changing(self) -> None:
        recorder, table = active.get(), self._table
        if recorder and not issubclass(type(table), Array | Labelled | Indexer):
            whole = table.obj if type(table).__name__.endswith("Indexer") else table
            whole = whole.base if type(whole) is np.flatiter else whole
            effects.record(recorder, f"assigning to this {type(whole).__name__}", whole)


def _is_location(table: Any, key: Any, value: object) -> bool:
    """Whether this item of a list or a dict can be assigned on some paths only.

    An item that is put back after `+=` has been changed in place already, which is recorded.
    """
    if type(table) in LISTS and hasattr(key, "__index__"):
        return not (table[key] is value and type(value) in _MUTABLE) or _changed(value)
    return isinstance(table, dict) and (
        not (table.get(key) is value and type(value) in _MUTABLE) or _changed(value)
    )


def _changed(value: object) -> bool:
    effects.record(current("An update"), f"changing this {type(value).__name__}", value)
    return True


def _property(value: object, name: str) -> property | None:
    found = getattr(type(value), name, None)
    return found if type(found) is property else None


@functools.lru_cache(maxsize=1024)
def _has_properties(kind: type) -> bool:
    own = [base for base in kind.__mro__ if not is_library(base.__module__)]
    return any(type(each) is property for base in own for each in vars(base).values())


def owner(value: object) -> object:
    """Wrap an object whose attribute is read, if it has properties that must be rewritten."""
    kind: Any = type(value)
    return Attributes(value) if kind is not ModuleType and _has_properties(kind) else value


class Attributes:
    """Wraps an object, so that its properties are rewritten and its assignments masked."""

    def __init__(self, value: object, label: str = "") -> None:
        object.__setattr__(self, "value", value)
        object.__setattr__(self, "label", label)

    def __getattribute__(self, name: str) -> object:
        value = object.__getattribute__(self, "value")
        found = _property(value, name)
        return callee(found.fget)(value) if found and found.fget else getattr(value, name)

    def __setattr__(self, name: str, new: object) -> None:
        value, recorder = object.__getattribute__(self, "value"), active.get()
        found, what = _property(value, name), f"setting the attribute {name}"
        if found and found.fset and _twin(found.fset):
            callee(found.fset)(value, new)
        elif not (recorder and recorder.flow.watching):
            setattr(value, name, new)
        elif is_library(type(value).__module__) and type(value).__name__ != "SimpleNamespace":
            effects.record(
                recorder, what, value if isinstance(value, (np.ndarray, *PANDAS)) else None
            )
            setattr(value, name, new)
        else:
            if type(new) in _MUTABLE and getattr(value, name, None) is new:
                _changed(new)
            effects.assign(recorder, effects.attribute_location(value, name), new, what)
        note(recorder, object.__getattribute__(self, "label"), new)

    def __delattr__(self, name: str) -> None:
        value = object.__getattribute__(self, "value")
        if recorder := active.get():
            effects.record(recorder, f"deleting the attribute {name}", value)
        delattr(value, name)


_OPERATORS = (
    "add",
    "sub",
    "mul",
    "truediv",
    "floordiv",
    "mod",
    "pow",
    "matmul",
    "and",
    "or",
    "xor",
)
_OPERATORS_AND_COMPARISONS = (*_OPERATORS, "lshift", "rshift", "lt", "le", "gt", "ge", "eq", "ne")
_USUAL = frozenset((float, int, np.float64, PathValue, Number, Array, np.ndarray, str, list, tuple))


def operand(value: object) -> object:
    """Wrap the left operand of an operator, if it is one of the user's objects."""
    kind = type(value)
    return value if kind in _USUAL or is_library(kind.__module__) else _Operand(value)


class _Operand:
    """Wraps one of the user's objects, so that its operators are rewritten."""

    def __init__(self, value: object) -> None:
        self.value = value

    def operate(self, name: str, other: object) -> object:
        own = _method(self.value, name) if active.get() else None
        goes_first = type(self.value) not in type(other).__mro__[1:]
        found = own(other) if own and goes_first else NotImplemented
        return getattr(operator, name)(self.value, other) if found is NotImplemented else found


for _name in (f"__{each}__" for each in _OPERATORS_AND_COMPARISONS):
    setattr(_Operand, _name, functools.partialmethod(_Operand.operate, _name))


def shared(name: str) -> None:
    """Record an assignment to a global or nonlocal variable."""
    if recorder := active.get():
        effects.record(recorder, f"setting {name}, which is not this function's own variable,")


def noted(name: str, value: object) -> object:
    """Enter a value in the transcript, and pass it on."""
    note(active.get(), name, value)
    return value


def given(name: str, value: object) -> None:
    """Note a parameter of a function."""
    note_argument(active.get(), name, value)


def tested(value: object) -> object:
    """The same for the condition of an `if`."""
    condition = value if type(value) is bool else truth(value)
    note(active.get(), TEST, condition)
    return condition


def named(name: str, value: object) -> None:
    """Note an assignment to a variable."""
    if name != "_":
        note(active.get(), name, value)
    _give_name(name, value)


def _give_name(name: str, value: object) -> None:
    """Give a value the user's name in the C."""
    if type(value) is PathValue or type(value) is Number:
        value.recorder.names.setdefault(value.node, name)
    elif issubclass(type(value), Spanning):
        _give_name(name, getattr(value, "inner", None))
    elif type(value) is Array and (recorder := active.get()):
        recorder.array_names[id(storage.root_of(value.view))] = name
        contents = storage.contents_of(value.view)
        if isinstance(contents, Formula):
            contents.name = contents.name or name
        elif contents is None and value.size <= _MOST_NAMED_CELLS:
            for cell in value.view.flat:
                _give_name(name, cell)


def updated(name: str, value: object) -> None:
    """Like `named`, after `name += ...`, which changes a list or an array in place."""
    if type(value) in _MUTABLE and active.get():
        _changed(value)
    note(active.get(), name, value)
    _give_name(name, value)
