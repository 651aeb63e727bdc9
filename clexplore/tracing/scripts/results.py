"""Takes what a script returns and prints apart into outputs, and puts it together from a run."""

import copy
import dataclasses
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clexplore.errors import UsageError
from clexplore.tracing.arrays import as_array, cells_of, depends_on_path, kind_of, plain, shape_of
from clexplore.tracing.casts import BOOL, FLOAT, INT
from clexplore.tracing.control.reachable import objects_from
from clexplore.tracing.labelled import Labelled
from clexplore.tracing.lists import Listed
from clexplore.tracing.operators import Operators, Spanning, Tested
from clexplore.tracing.scripts.alikeness import literal
from clexplore.tracing.scripts.influence import Influences
from clexplore.tracing.scripts.late_calls import LateCall
from clexplore.tracing.scripts.lockstep import needs_all_paths
from clexplore.tracing.scripts.refusals import mixing, refusal
from clexplore.tracing.scripts.regressions import Fitted
from clexplore.tracing.scripts.state import State
from clexplore.tracing.scripts.unknowns import Unknown
from clexplore.tracing.scripts.vectors import Vector
from clexplore.tracing.values import PLAIN, Number, PathValue, Value

_DTYPES = {BOOL: bool, INT: np.int64, FLOAT: np.float64}
_MARK = "\ue000"
_MARKED = re.compile(f"{_MARK}(\\d+){_MARK}")
"""Stands in a text for a statistic, whose digits are known only after the run."""


class Outputs(Protocol):
    """The outputs of a run, by name."""

    def means(self, names: Sequence[str]) -> NDArray[np.float64]: ...
    def values(self, names: Sequence[str]) -> NDArray[Any]:
        """A row for each, and a column for each path."""


Maker = Callable[[Outputs], Any]
"""Makes one of the script's values, from a run."""


def awaits_numbers(value: object) -> bool:
    return isinstance(value, Operators) or (isinstance(value, str) and _MARK in value)


def _of_kind(numbers: NDArray[Any], kind: str) -> NDArray[Any]:
    if kind == FLOAT or not np.isfinite(numbers).all():
        return np.asarray(numbers, np.float64)
    return np.rint(np.asarray(numbers, np.float64)).astype(_DTYPES[kind])


def _unrounded(cell: Any) -> tuple[Any, float]:
    """What `round` was given, which has the Greeks and the error, and its power of ten or NaN."""
    if type(cell) is PathValue:
        nodes, number = cell.recorder.nodes, partial(literal, cell.recorder)
        op, args, *_ = nodes[cell.node]
        if op == "divide" and nodes[args[0]].op == "rint" and (scale := number(args[1])):
            op, args, *_ = nodes[nodes[args[0]].args[0]]
            if op == "multiply" and number(args[1]) == scale:
                return PathValue(cell.recorder, args[0]), float(scale)
    return cell, np.nan


class Print(NamedTuple):
    """A call of `print`."""

    args: tuple[Any, ...]
    options: dict[str, Any]
    condition: Any


class Results:
    """Collects the outputs of one trace."""

    def __init__(self, state: State) -> None:
        self._state, self._influences = state, Influences(state)
        self.outputs: dict[str, Any] = {}
        self.summaries: list[str] = []
        """The outputs that have no value on one path, such as a quantile or a ratio of means."""
        self.prints: list[Print] = []
        self._texts: list[tuple[Any, str]] = []

    def text(self, value: Any, layout: str) -> str:
        self._texts.append((value, layout))
        return f"{_MARK}{len(self._texts) - 1}{_MARK}"

    def finished(self, returned: Any) -> Maker:
        """What prints all that the script would have, and gives what it would have returned."""
        result = self.maker("value", returned, is_top=True)
        prints = [
            (self.maker(f"printed_{at}", [*each.args, each.condition]), each.options)
            for at, each in enumerate(self.prints)
        ]

        def make(outputs: Outputs) -> Any:
            for maker, options in prints:
                *args, is_reached = maker(outputs)
                if is_reached is None or is_reached:
                    print(*args, **options)
            return result(outputs)

        return make

    def maker(self, name: str, value: Any, is_top: bool = False) -> Maker:
        if issubclass(type(value), Spanning):
            return self._of_paths(name, value)
        if isinstance(value, LateCall):
            return self._of_call(name, value)
        _check_returnable(value)
        if isinstance(value, str):
            return self._of_text(name, value)
        if type(value) is Labelled:
            return self._of_table(name, value)
        is_number = isinstance(value, PLAIN) and not name.startswith("printed_")
        if is_number or (isinstance(value, Operators) and not isinstance(value, Listed)):
            return self._of_statistics(name, value)
        if parts := _parts(name, value, is_top):
            makers, rebuild = [self.maker(*each) for each in parts[0]], parts[1]
            return lambda outputs: rebuild([maker(outputs) for maker in makers])
        if any(issubclass(type(each), Operators | Spanning) for each in objects_from([value])):
            raise UsageError(
                f"The script returns a {type(value).__name__} that holds its results. Return "
                "numbers and arrays, in tuples, lists, dicts or dataclasses."
            )
        kept = copy.copy(value) if type(value) is np.ndarray else value
        return lambda _: copy.copy(kept) if type(kept) is np.ndarray else kept

    def _of_call(self, name: str, call: LateCall) -> Maker:
        """Plain numbers among them, such as a degree, are no outputs."""

        def made(value: Any) -> Maker:
            is_late = depends_on_path([value]) or isinstance(value, LateCall)
            kept = None if is_late else plain(value)
            return self.maker(name, value) if is_late else lambda _: kept

        args, named = list(map(made, call.args)), {x: made(y) for x, y in call.options.items()}
        return lambda run: call.called(*(x(run) for x in args), **{x: named[x](run) for x in named})

    def _added(self, name: str, values: Any, change: Callable[[Any], Any]) -> list[str]:
        cells, names = cells_of(values), []
        for index, cell in np.ndenumerate(cells):
            own = name + "".join(f"[{at}]" for at in index)
            while own in self.outputs:
                own += "'"
            self.outputs[own] = change(cell)
            names.append(own)
        return names

    def _of_statistics(self, name: str, value: Any) -> Maker:
        kind, scales, are_linear = kind_of(value), list[float](), list[bool]()

        def on_paths(cell: Any) -> Any:
            exact, scale = _unrounded(cell) if kind == FLOAT else (cell, np.nan)
            scales.append(scale)
            found = self._influences.on_paths(exact)
            are_linear.append(self._influences.is_linear(exact))
            return found

        names = self._added(name, value, on_paths)
        self.summaries += [
            x for x, is_linear in zip(names, are_linear, strict=True) if not is_linear
        ]
        if not isinstance(value, Operators):
            return lambda _: value
        shape = shape_of(value)
        is_pythons = type(value) is Number or getattr(value, "node", None) in self._state.floats

        def make(outputs: Outputs) -> Any:
            means = outputs.means(names)
            means = np.where(np.isnan(scales), means, np.rint(means * scales) / scales)
            found = _of_kind(means, kind).reshape(shape)
            return found.item() if is_pythons else found[()]

        return make

    def _of_table(self, name: str, table: Labelled) -> Maker:
        numbers, (index, *columns) = self._of_statistics(name, as_array(table)), table.axes
        if table.ndim == 1:
            label = table.name
            return lambda outputs: pd.Series(numbers(outputs), index, name=label)
        return lambda outputs: pd.DataFrame(numbers(outputs), index, columns[0])

    def _of_text(self, name: str, text: str) -> Maker:
        pieces = _MARKED.split(text)
        marked = [self._texts[int(at)] for at in pieces[1::2]]
        makers = [(self.maker(f"{name}_text", value), layout) for value, layout in marked]

        def make(outputs: Outputs) -> str:
            numbers = [format(maker(outputs), layout) for maker, layout in makers]
            return "".join(a + b for a, b in zip(pieces[::2], [*numbers, ""], strict=True))

        return make

    def _of_paths(self, name: str, vector: Any) -> Maker:
        if type(vector) is not Vector:
            flags = self._of_paths(name, _flags_of(vector))
            return lambda outputs: np.flatnonzero(flags(outputs))
        (is_half, mask), shape, axis = vector.extent, vector.inner.shape, vector.axis
        kind, is_flat, ranks = kind_of(vector.inner), vector.is_flat, self._ranks(name, vector)
        names = self._added(name, vector.on_one_path, lambda cell: cell)
        masks = [] if mask is None else self._added(f"{name}_picked", mask, lambda cell: cell)
        halves, step = self._halves(), -1 if vector.ranks and vector.ranks.is_falling else 1

        def make(outputs: Outputs) -> Any:
            rows = outputs.values([*names, *masks, *halves])
            if halves:  # The script has one half of the paths after the other.
                first = rows[:, rows[-1] != 0]
                rows = first if is_half else np.hstack([first, rows[:, rows[-1] == 0]])
            values, picked = rows[: len(names)], rows[len(names) : len(names) + len(masks)] != 0
            values = values[:, picked[0]] if masks and not is_flat else values
            found = _with_axis(values, shape, axis)
            found = _of_kind(found[_with_axis(picked, shape, axis)] if is_flat else found, kind)
            return np.sort(found)[slice(*ranks(outputs))][::step] if ranks else found

        return make

    def _halves(self) -> list[str]:
        if self._state.first_half is None:
            return []
        self.outputs["first_half"] = self._state.first_half
        return ["first_half"]

    def _ranks(self, name: str, vector: Vector) -> Maker | None:
        return self.maker(f"{name}_ranks", vector.ranks[:2]) if vector.ranks else None


def _check_returnable(value: object) -> None:
    if isinstance(value, Unknown):
        value.refuse()
    if isinstance(value, Fitted):
        raise refusal("a script can return only the coefficients of a fit", "Pick those.")
    if isinstance(value, Tested):
        raise needs_all_paths()


def _flags_of(positions: Any) -> Vector:
    if positions.extent.mask is None:
        raise mixing("returning the numbers of all paths")
    return Vector([positions.extent.mask], 0, positions.among)


def _with_axis(rows: NDArray[Any], shape: tuple[int, ...], axis: int) -> NDArray[Any]:
    return np.moveaxis(rows.reshape(*shape[:axis], *shape[axis + 1 :], rows.shape[1]), -1, axis)


def _parts(
    name: str, value: Any, is_top: bool
) -> tuple[list[tuple[str, Any]], Callable[[list[Any]], Any]] | None:
    """The named items of a container, and what makes another of new items."""

    def named(keys: Any, items: Any) -> list[tuple[str, Any]]:
        pairs = zip(keys, items, strict=True)
        return [(str(key) if is_top else f"{name}[{key}]", item) for key, item in pairs]

    kind = type(value)
    if isinstance(value, Mapping):
        keys = [key.read() if isinstance(key, Value) else key for key in value]  # type: ignore[attr-defined]
        return named(keys, value.values()), lambda items: dict(zip(keys, items, strict=True))
    if isinstance(value, list):
        return [(f"{name}[{at}]", item) for at, item in enumerate(value)], list
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return named(value._fields, value), lambda items: kind(*items)
    if isinstance(value, tuple):
        return [(f"{name}_{at}", item) for at, item in enumerate(value)], tuple
    if kind is SimpleNamespace or (dataclasses.is_dataclass(value) and kind is not type):
        fields = (
            list(vars(value))
            if kind is SimpleNamespace
            else [x.name for x in dataclasses.fields(value)]
        )
        return named(fields, (getattr(value, x) for x in fields)), lambda items: _with(
            kind, fields, items
        )
    return None


def _with(kind: type, fields: list[str], items: list[Any]) -> object:
    """Without a second call of its constructor, which the script has made already."""
    made: Any = kind.__new__(kind)  # type: ignore[call-overload]
    for field, item in zip(fields, items, strict=True):
        object.__setattr__(made, field, item)
    return made
