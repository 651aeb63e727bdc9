"""The stand-in for a frame that has numbers in some columns, and text or dates in others.

pandas works on a real frame in which each traced number is a code. A code is a complex number, so
that it is known wherever pandas moves it: its imaginary part counts the source from 1, and its real
part is the place in that source. A method that does more than move rows gets the plain numbers.
"""

import operator
import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from clexplore.errors import UsageError
from clexplore.tracing.arrays import Array, as_array, depends_on_path, plain
from clexplore.tracing.codes import Sources, is_coded
from clexplore.tracing.labelled import PANDAS, Labelled
from clexplore.tracing.operators import Operators
from clexplore.tracing.recorder import current, here, user_frame
from clexplore.tracing.values import NOT_IN_PANDAS, Number

_OF_LABELS = frozenset(("index", "columns", "axes", "shape", "ndim", "size", "empty", "keys"))
_MOVING = frozenset(
    ("head", "tail", "take", "drop", "rename", "rename_axis", "reset_index", "sort_index", "copy",
     "filter", "xs", "add_prefix", "add_suffix", "get")
)  # fmt: skip
_CHANGING = frozenset(("insert", "pop", "update", "isetitem"))
_OF_NUMBERS = frozenset(("values", "to_numpy", "dot", "T"))


class Mixed:
    """A frame with some traced columns. One column of it is a `Labelled`, or a real Series."""

    coded: Any
    sources: Sources
    __pandas_priority__ = 5000
    _typ = "dataframe"
    """How pandas tells its own objects."""

    def __init__(self, coded: pd.DataFrame, sources: Sources) -> None:
        vars(self).update(coded=coded, sources=sources)

    # Code that asks isinstance(trades, pd.DataFrame) must take the branch that it takes for one.
    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return pd.DataFrame

    loc, iloc = (property(lambda self, x=name: _Indexer(self, x)) for name in ("loc", "iloc"))  # type: ignore[misc]
    at, iat = (property(lambda self, x=name: _Indexer(self, x)) for name in ("at", "iat"))  # type: ignore[misc]
    dtypes = property(lambda self: self._typed().dtypes)

    def decoded(self, found: Any) -> Any:
        """What the model gets for something that pandas took from the coded frame."""
        if type(found) in PANDAS and is_coded(found.index.dtype):
            raise UsageError(f"{here()}: a traced column cannot become the index in this way.")
        if type(found) is pd.DataFrame:
            return Mixed(found, self.sources) if any(map(is_coded, found.dtypes)) else found
        return self.sources.series(found) if type(found) is pd.Series else self.sources.cell(found)

    def traced_columns(self, among: Iterable[Hashable] | None = None) -> list[Hashable]:
        own = [name for name, dtype in self.coded.dtypes.items() if is_coded(dtype)]
        return own if among is None else [name for name in own if name in among]

    def with_plain(self, names: Iterable[Hashable] | None, read: Callable[[Any], Any]) -> Any:
        """The coded frame, with what `read` gives in place of these columns."""
        frame = self.coded.copy()
        for name in self.traced_columns(names):
            frame[name] = read(frame[name])
        return frame

    def real(self) -> Any:
        """A real frame of the numbers, which no adjoint can follow."""
        return self.with_plain(None, self.sources.numbers)

    def _typed(self) -> Any:
        frame = self.coded.iloc[:0].copy()
        for name in self.traced_columns():
            frame[name] = np.zeros(0, self.sources.dtype(self.coded[name]))
        return frame

    def table(self) -> Any:
        """Itself for arithmetic, which is traced if all its columns are."""
        if not all(map(is_coded, self.coded.dtypes)):
            return self.real()
        columns = [as_array(column) for _, column in self.items()]
        return Labelled(as_array(np.stack(columns, axis=1)), self.coded.axes)

    def _moved(self, name: str, /, *args: object, **options: object) -> object:
        found = getattr(self.coded, name)(*chosen(args), **plain(options, escapes=False))
        return self.decoded(found)

    def _through_pandas(self, name: str, /, *args: object, **options: object) -> object:
        frame = self.real()
        found = getattr(frame, name)(*real(args), **real(options))
        if options.get("inplace") or name in _CHANGING:
            vars(self).update(coded=frame)
        return found

    def _result(self, coded: Any, options: dict[str, Any]) -> object:
        if options.get("inplace"):
            return vars(self).update(coded=coded)
        return self.decoded(coded)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name in ("coded", "sources"):
            raise AttributeError(name)
        if name in _OF_LABELS:
            return getattr(self.coded, name)
        if name in _MOVING:
            return partial(self._moved, name)
        if name in _OF_NUMBERS:
            return getattr(self.table(), name)
        if not hasattr(pd.DataFrame, name) and name in self.coded.columns:
            return self[name]
        if callable(getattr(pd.DataFrame, name, None)):
            return partial(self._through_pandas, name)
        getattr(self.coded, name)  # A wrong name must not read the numbers.
        return getattr(self.real(), name)

    def __setattr__(self, name: str, value: object) -> None:
        if name in self.coded.columns and not hasattr(pd.DataFrame, name):
            self[name] = value
        else:
            setattr(self.coded, name, real(value))

    def __getitem__(self, key: object) -> Any:
        return self.decoded(self.coded[chosen(key(self) if callable(key) else key)])

    def __setitem__(self, key: Any, value: Any) -> None:
        if depends_on_path(value):
            raise UsageError(f"{here()}: {NOT_IN_PANDAS}")
        if type(key) is not str:
            self.assign_plainly(lambda frame: operator.setitem(frame, real(key), real(value)))
        elif type(value) is Labelled and value.ndim == 1:
            self.coded[key] = pd.Series(self.sources.codes(as_array(value)), value.index)
        elif type(value) is Array and value.ndim == 1:
            self.coded[key] = self.sources.codes(value)
        else:
            self.coded[key] = real(value)

    def assign_plainly(self, action: Callable[[Any], None]) -> None:
        action(frame := self.real())
        vars(self).update(coded=frame)

    def __delitem__(self, key: Hashable) -> None:
        del self.coded[key]

    def __len__(self) -> int:
        return len(self.coded)

    def __iter__(self) -> Iterator[Hashable]:
        return iter(list(self.coded))

    def __contains__(self, label: object) -> bool:
        return label in self.coded

    def __bool__(self) -> bool:
        return bool(self.coded)

    def __repr__(self) -> str:
        return repr(self.with_plain(None, partial(self.sources.numbers, escapes=False)))

    def __copy__(self, memo: object = None) -> "Mixed":
        return Mixed(self.coded.copy(), self.sources)

    __deepcopy__ = __copy__

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.asarray(self.table(), dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        return getattr(ufunc, method)(*map(_table, operands), **options)

    def items(self) -> Iterator[tuple[Hashable, object]]:
        return ((name, self.decoded(column)) for name, column in self.coded.items())

    def iterrows(self) -> Iterator[tuple[Hashable, object]]:
        return ((label, self.decoded(row)) for label, row in self.coded.iterrows())

    def itertuples(self, index: bool = True, name: str | None = "Pandas") -> Iterator[object]:
        for row in self.coded.itertuples(index, name):
            yield tuple.__new__(type(row), map(self.sources.cell, row))

    def to_dict(self, orient: str = "dict", **options: Any) -> object:
        def cells(value: Any) -> Any:
            if isinstance(value, dict):
                return {key: cells(item) for key, item in value.items()}
            return list(map(cells, value)) if type(value) is list else self.decoded(value)

        if options:
            return self.real().to_dict(orient, **options)
        return cells(self.coded.to_dict(orient))

    def assign(self, **columns: Any) -> "Mixed":
        made = self.__copy__()
        for name, column in columns.items():
            made[name] = column(made) if callable(column) else column
        return made

    def select_dtypes(self, *args: object, **options: object) -> object:
        return self[list(self._typed().select_dtypes(*args, **options).columns)]

    def sort_values(self, by: Any, **options: Any) -> object:
        if options.get("axis", 0) not in (0, "index") or options.get("key"):
            return self._through_pandas("sort_values", by, **options)
        keys = self.with_plain(_listed(by), partial(self.sources.numbers, escapes=False))
        keys[_PLACE] = np.arange(len(keys))
        ordered = keys.sort_values(by, **_not_in_place(options))
        return self._result(self.coded.iloc[ordered[_PLACE]].set_axis(ordered.index), options)

    def set_index(self, keys: Any, **options: Any) -> object:
        frame = self.with_plain(_names(keys), self.sources.keys)
        return self._result(frame.set_index(real(keys), **_not_in_place(options)), options)

    def query(self, expr: str, **options: Any) -> object:
        """The text may name variables, which no check for changes can see."""
        recorder, frame = current("query"), user_frame()
        recorder.is_reusable &= "@" not in expr
        wanted = re.findall(r"@(\w+)", expr)
        scope = {**frame.f_globals, **frame.f_locals, **options.get("local_dict", {})}
        values = {name: plain(scope[name], escapes=False) for name in wanted if name in scope}
        named = [name for name in self.traced_columns() if str(name) in expr]
        keys = self.with_plain(named, partial(self.sources.numbers, escapes=False))
        mask = keys.eval(expr, **_not_in_place(options) | {"local_dict": values})
        return self._result(self.coded.loc[mask], options)

    def pipe(self, function: Callable[..., object], *args: object, **options: object) -> object:
        return function(self, *args, **options)

    def groupby(self, by: Any = None, **options: Any) -> object:
        if any(isinstance(each, pd.Grouper) for each in _listed(by)):
            return self._through_pandas("groupby", by, **options)
        return _Groups(self, by, options)

    def merge(self, right: Any, *args: Any, **options: Any) -> object:
        return merge(self, right, *args, **options)

    def join(self, other: Any, on: Any = None, *args: Any, **options: Any) -> object:
        left, right = (_with_keys(self.sources, each, _names(on)) for each in (self, other))
        return self.decoded(left.join(right, real(on), *args, **options))


_PLACE = "the place of the row"


def _not_in_place(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name != "inplace"}


def _table(value: Any) -> Any:
    return value.table() if type(value) is Mixed else value


def _operator(name: str) -> Callable[..., object]:
    return lambda self, *others: getattr(self.table(), name)(*map(_table, others))


for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "and", "or"):
    setattr(Mixed, f"__{_name}__", _operator(f"__{_name}__"))
    setattr(Mixed, f"__r{_name}__", _operator(f"__r{_name}__"))
for _name in ("lt", "le", "gt", "ge", "eq", "ne", "neg", "abs", "invert"):
    setattr(Mixed, f"__{_name}__", _operator(f"__{_name}__"))


def _listed(keys: Any) -> list[Any]:
    return list(keys) if type(keys) in (list, tuple, pd.Index) else [keys]


def _names(keys: Any) -> list[Hashable]:
    """The labels among some keys, which may also be whole columns."""
    labels = (plain(each, False) if type(each) is Number else each for each in _listed(keys))
    return [each for each in labels if each is not None and pd.api.types.is_scalar(each)]


def chosen(key: Any) -> Any:
    """A key in the plain form that pandas takes."""
    if type(key) is tuple:
        return tuple(map(chosen, key))
    if type(key) is slice:
        return slice(*chosen((key.start, key.stop, key.step)))
    if type(key) is Mixed:
        raise UsageError(f"{here()}: a whole frame cannot choose among the entries of this one.")
    if type(key) is Number and type(key.known) is int:
        return operator.index(key)
    return plain(key, escapes=False)


class _Indexer:
    """The `.loc`, `.iloc`, `.at` or `.iat` of a `Mixed`, with the attributes of pandas' own."""

    def __init__(self, frame: Mixed, name: str) -> None:
        self.obj, self.name = frame, name

    def __getitem__(self, key: Any) -> object:
        frame = self.obj
        keys = [each(frame) if callable(each) else each for each in _listed_keys(key)]
        key = chosen(tuple(keys) if type(key) is tuple else keys[0])
        return frame.decoded(getattr(frame.coded, self.name)[key])

    def __setitem__(self, key: object, value: object) -> None:
        self.obj.assign_plainly(
            lambda frame: operator.setitem(getattr(frame, self.name), real(key), real(value))
        )


def _listed_keys(key: Any) -> Sequence[Any]:
    return key if type(key) is tuple else [key]


class _Groups:
    """What `groupby` gives. Each group stays traced, and a sum over the groups does not."""

    def __init__(self, frame: Mixed, by: Any, options: dict[str, Any], *selection: Any) -> None:
        self._frame, self._by, self._options, self._selection = frame, by, options, selection

    def _of(self, frame: Any, by: Any) -> Any:
        groups = frame.groupby(by, **self._options)
        return groups[self._selection[0]] if self._selection else groups

    def _coded(self) -> Any:
        frame = self._frame
        traced = frame.traced_columns(_names(self._by))
        keys = [
            frame.sources.keys(frame.coded[each]) if _names(each) and each in traced else real(each)
            for each in _listed(self._by)
        ]
        return self._of(frame.coded, keys if type(self._by) is list else keys[0])

    def __iter__(self) -> Iterator[tuple[object, object]]:
        return ((key, self._frame.decoded(group)) for key, group in self._coded())

    def __len__(self) -> int:
        return len(self._coded())

    def __getitem__(self, selection: object) -> "_Groups":
        return _Groups(self._frame, self._by, self._options, selection)

    def get_group(self, key: object) -> object:
        return self._frame.decoded(self._coded().get_group(real(key)))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        frame, groups = self._frame, self._coded()
        if name in ("groups", "indices", "ngroups"):
            return getattr(groups, name)
        if not hasattr(type(groups), name) and name in frame:
            return self[name]
        used = [*_listed(self._selection[0]), *_names(self._by)] if self._selection else None
        return getattr(
            self._of(frame.with_plain(used, frame.sources.numbers), real(self._by)), name
        )


def _with_keys(sources: Sources, frame: Any, names: Iterable[Hashable]) -> Any:
    """One side of a merge as a real frame, coded but for its keys."""
    if type(frame) is Mixed:
        return frame.with_plain(list(names), sources.keys)
    if any(map(is_coded, pd.DataFrame(frame := real(frame)).dtypes)):
        raise UsageError(f"{here()}: a model computes with real numbers, not complex ones.")
    return frame


def merge(left: Any, right: Any, how: Any = "inner", on: Any = None, **options: Any) -> object:
    """`pd.merge`, where at least one side is a `Mixed`."""
    own = left if type(left) is Mixed else right
    keys = [
        each
        for key in (on, options.get("left_on"), options.get("right_on"))
        for each in _names(key)
    ]
    if not keys and how != "cross" and not options.get("left_index"):
        keys = [name for name in getattr(left, "columns", ()) if name in right]
    left, right = (_with_keys(own.sources, each, keys) for each in (left, right))
    return own.decoded(pd.merge(left, right, how, on, **real(options)))


def real(value: Any) -> Any:
    """A value with plain numbers for all its known stand-ins, to be given to pandas."""
    kind = type(value)
    if kind is Mixed:
        return value.real()
    if isinstance(value, Operators):
        return value if depends_on_path(value) else plain(value)
    if kind in (list, tuple) or (issubclass(kind, tuple) and hasattr(kind, "_fields")):
        items = list(map(real, value))
        if all(map(operator.is_, items, value)):
            return value
        return items if kind is list else tuple.__new__(kind, items)
    if isinstance(value, dict) and any(real(item) is not item for item in value.values()):
        return {key: real(item) for key, item in value.items()}
    return value
