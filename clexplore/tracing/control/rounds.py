"""`cx.range` and `cx.rows`: what a `for` goes through with its body traced once."""

import builtins
import operator
from collections import namedtuple
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clexplore.errors import InputError, UsageError
from clexplore.graph.ops import INTEGER
from clexplore.graph.ssa import Check
from clexplore.graph.twins import LARGEST_INTEGER
from clexplore.tracing import formulas
from clexplore.tracing.arrays import Array, array_of, formula_of, shape_of
from clexplore.tracing.casts import is_whole
from clexplore.tracing.control.merging import is_array, link
from clexplore.tracing.failures import fail
from clexplore.tracing.recorder import Recorder, active, current, here
from clexplore.tracing.values import Number, PathValue, Scalar, apply, node_of


class Rounds:
    """What `cx.range` and `cx.rows` return: a count, and a function from a round to its item.

    A model's `for` traces its body once for it. Anywhere else it is an ordinary iterable.
    """

    def __init__(
        self,
        count: Any,
        item: Callable[[PathValue], object],
        plain: Callable[[], Iterable[object]],
    ) -> None:
        self.count, self.item, self._plain = count, item, plain

    def __iter__(self) -> Iterator[object]:
        if type(self.count) is PathValue:
            raise self.count.recorder.flow.refusal(
                f"{here()}: the length of this loop is known only as the run goes, so it works "
                "only in a `for` statement of a function whose source can be read."
            )
        return iter(self._plain())

    def __len__(self) -> int:
        return operator.index(self.count)

    def __reversed__(self) -> "Rounds":
        return Rounds(
            self.count, lambda at: self.item(self.count - 1 - at), lambda: list(self)[::-1]
        )

    @property
    def differs_by_path(self) -> bool:
        return type(self.count) is PathValue and formulas.by_path(self.count)


def range(*bounds: Any) -> Any:
    """Loop as with Python's `range`, but compile the body once, however many rounds there are.

    A model's loop over Python's own `range` is unrolled, so a long one is slow to compile. Outside
    a model, this is Python's `range`.

    Args:
        *bounds: `stop`, or `start, stop`, or `start, stop, step`. They are whole numbers, which may
            be parameters, and may differ by path or by the round of an outer loop.

    Returns:
        An iterable for a `for` statement. Its index works in arithmetic, in conditions, and as the
        index of a table or an array.

    Example:
        >>> for step in cx.range(steps):
        ...     s *= np.exp(vol * cx.normal())
    """
    if not 1 <= len(bounds) <= 3:
        raise UsageError(f"cx.range takes one, two or three bounds, not {len(bounds)}.")
    start, stop, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    if active.get() is None:
        return builtins.range(*(_whole(None, each) for each in (start, stop, step)))
    recorder = current("cx.range")
    start, stop, step = (_whole(recorder, each) for each in (start, stop, step))
    _require(recorder, step != 0, "the step of cx.range must not be 0.")
    span = stop if type(start) is int and not start else stop - start
    span = span if type(step) is int and step == 1 else -(-span // step)
    count = max(span, 0) if type(span) is int else apply("maximum", span, 0)

    def item(at: PathValue) -> object:
        if formulas.by_path(start) or formulas.by_path(step):
            return start + at * step
        first, stride = (integer_node(recorder, each) for each in (start, step))
        index = PathValue(
            recorder, recorder.offset(first, recorder.convert(at.node, INTEGER), stride)
        )
        if PathValue not in map(type, (start, stop, step)):
            recorder.index_bounds[index.node] = start, start + (count - 1) * step
        return index

    return Rounds(count, item, lambda: builtins.range(start, stop, step))


def integer_node(recorder: Recorder, value: Scalar) -> int:
    return (
        recorder.integer(value)
        if type(value) is int
        else recorder.convert(node_of(recorder, value), INTEGER)
    )


def _whole(recorder: Recorder | None, bound: Any) -> Any:
    wanted = "a bound of cx.range must be a whole number between -2**31 and 2**31"
    if recorder and type(bound) is PathValue:
        if not is_whole(recorder, bound.node) or formulas.by_path(bound):
            _require(recorder, bound - np.floor(bound) == 0, f"{wanted}.")
        return bound
    known = bound.known if type(bound) is Number else bound
    if not isinstance(known, int | float | np.integer | np.floating):
        raise UsageError(f"{here()}: {wanted}, not a {type(bound).__name__}.")
    if not (bound - np.floor(bound) == 0) & (abs(bound) < LARGEST_INTEGER):
        raise InputError(f"{here()}: {wanted}, not {known}.")
    if recorder and type(bound) is Number:
        bound.note_count()
        return bound
    return int(bound)


def _require(recorder: Recorder, condition: object, problem: str) -> None:
    if type(condition) is PathValue:
        fail(recorder, Check(InputError, f"{here()}: {problem}"), ~condition)
    elif not condition:
        raise InputError(f"{here()}: {problem}")


def rows(table: object) -> Any:
    """Loop over the rows of a table, and compile the body once, however many rows there are.

    Args:
        table: A DataFrame, a Series, an array or a list.

    Returns:
        An iterable for a `for` statement. A frame's rows are named tuples, as `itertuples` gives
        them. A column of text can be compared with `==`, `!=` and `in`.

    Example:
        >>> for trade in cx.rows(trades):
        ...     value += trade.notional * np.maximum(s - trade.strike, 0)
    """
    if isinstance(table, pd.DataFrame):
        plain: Callable[[], Iterable[object]] = table.itertuples
    elif (
        isinstance(table, pd.Series | np.ndarray | list | tuple)
        and getattr(table, "shape", None) != ()
    ):
        plain = table.__iter__
    else:
        raise UsageError(
            f"cx.rows takes a frame, a Series, an array or a list, not a {type(table).__name__}."
        )
    if active.get() is None:
        return plain()
    recorder = current("cx.rows")
    if not len(table):
        return iter(())
    item = (
        _frame_rows(recorder, table)
        if isinstance(table, pd.DataFrame)
        else _entries(recorder, table)
    )
    return Rounds(len(table), item, plain)


def _frame_rows(recorder: Recorder, frame: pd.DataFrame) -> Callable[[PathValue], object]:
    row = namedtuple("Pandas", ["Index", *frame.columns], rename=True)  # type: ignore[misc]
    names: tuple[str, ...] = row._fields
    series = [
        frame.index.to_series(),
        *(frame.iloc[:, at] for at in builtins.range(frame.shape[1])),
    ]
    columns = [_entries(recorder, each) for each in series]

    def item(at: PathValue) -> object:
        values = [column(at) for column in columns]
        for name, value in zip(names, values, strict=True):
            if type(value) is PathValue:
                recorder.names.setdefault(value.node, name)
        return row(*values)

    return item


def _entries(recorder: Recorder, table: object) -> Callable[[PathValue], object]:
    if type(table) is pd.Series and table.dtype.kind in "biuf":
        table = (
            table.to_numpy(na_value=np.nan)
            if table.hasnans
            else table.to_numpy(getattr(table.dtype, "numpy_dtype", None))
        )
    if type(table) in (pd.Series, np.ndarray) and not is_array(table):
        return lambda at: RowLabel(recorder, pd.Series(table), at)
    first, shape = formula_of(recorder, table), shape_of(table)
    is_int = isinstance(first.sample, int | np.integer) and type(table) not in (list, tuple)

    def entry(at: PathValue) -> object:
        at = PathValue(recorder, recorder.convert(at.node, INTEGER))
        # The body may have written to it.
        formula = formula_of(recorder, table) if type(table) is Array else first
        if shape[1:]:
            row = formulas.remapped(formula, shape[1:], lambda index: (at, *index))
            row.known, row.loops = False, recorder.open_loops
            link(recorder, found := array_of(row), [table])
            return found
        found = formula.entry((at,))
        recorder.integral.update([found.node] if is_int and type(found) is PathValue else [])
        return found

    return entry


class RowLabel:
    """A stand-in for a row's entry in a column of text or dates. It can only be compared."""

    def __init__(self, recorder: Recorder, column: pd.Series, at: PathValue) -> None:
        self._recorder, self._column, self._at = recorder, column, at

    def _compared(self, compare: Callable[..., object], other: object) -> object:
        if type(other) is not RowLabel:
            return self._by_row(np.asarray(compare(self._column, other), bool))
        codes = pd.concat([self._column, other._column]).rank(method="dense").to_numpy(float)
        own, its = np.split(codes, [len(self._column)])
        return compare(self._by_row(own), other._by_row(its))

    def _by_row(self, entries: NDArray[np.generic]) -> object:
        return _entries(self._recorder, entries)(self._at)

    def tested(self, test: Callable[[object], object]) -> object:
        return self._by_row(np.array(list(map(test, self._column)), bool))

    def __eq__(self, other: object) -> Any:
        return self._compared(operator.eq, other)

    def __ne__(self, other: object) -> Any:
        return self._compared(operator.ne, other)

    def __lt__(self, other: object) -> object:
        return self._compared(operator.lt, other)

    def __le__(self, other: object) -> object:
        return self._compared(operator.le, other)

    def __gt__(self, other: object) -> object:
        return self._compared(operator.gt, other)

    def __ge__(self, other: object) -> object:
        return self._compared(operator.ge, other)

    def _refuse(self, *_: object) -> NoReturn:
        raise self._recorder.flow.refusal(
            f"{here()}: in cx.rows, a column that holds no numbers can only be compared. Make a "
            "column of numbers from it before the loop, or write itertuples()."
        )

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        self._refuse()

    def __str__(self) -> str:
        return "<a row's label>" if self._recorder.describing else self._refuse()

    __bool__ = __hash__ = __len__ = __getitem__ = __add__ = __sub__ = __rsub__ = _refuse


def enumerated(iterable: Iterable[object], start: int = 0) -> object:
    """`enumerate`, which keeps a loop over `Rounds` traced once."""
    if type(iterable) is not Rounds:
        return enumerate(iterable, start)
    return Rounds(
        iterable.count,
        lambda at: (at if type(start) is int and not start else at + start, iterable.item(at)),
        lambda: enumerate(iterable, start),
    )


def zipped(*iterables: Any, strict: bool = False) -> object:
    """`zip`, which goes through arrays in the same traced loop as the `Rounds` beside them."""
    is_traced = Rounds in map(type, iterables) and all(
        type(each.count) is not PathValue
        if type(each) is Rounds
        else is_array(each) and not isinstance(each, pd.DataFrame)
        for each in iterables
    )
    if not is_traced or len(set(map(len, iterables))) > 1 or not len(iterables[0]):
        return zip(*iterables, strict=strict)
    parts: list[Any] = [each if type(each) is Rounds else rows(each) for each in iterables]
    return Rounds(
        len(parts[0]),
        lambda at: tuple(each.item(at) for each in parts),
        lambda: zip(*iterables, strict=strict),
    )
