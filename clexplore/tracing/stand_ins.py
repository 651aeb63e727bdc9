"""Makes the arguments that a model's function is called with while it is traced."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clexplore.graph.kinds import Stretch
from clexplore.graph.labels import Parameter
from clexplore.graph.ops import TABLE
from clexplore.graph.ssa import HOST
from clexplore.tracing.arrays import array_of, as_array, boxed, wrap
from clexplore.tracing.codes import Sources
from clexplore.tracing.containers import filled
from clexplore.tracing.formulas import LONG, of_parameter
from clexplore.tracing.labelled import PANDAS, Labelled
from clexplore.tracing.language import PathData
from clexplore.tracing.lists import listed
from clexplore.tracing.mixed import Mixed
from clexplore.tracing.nesting import Nest, Part, above
from clexplore.tracing.rebuilding import Rebuilder, plain_copies
from clexplore.tracing.recorder import Recorder
from clexplore.tracing.values import Number


class Opening(NamedTuple):
    """How far a trace goes into the containers among its arguments."""

    passed: tuple[tuple[str, str], ...] = ()
    """The label of each that the model gets as it is, and why."""
    plain_integers: str = ""
    """Why the single integers in the others are passed as they are, if they are."""
    is_thorough: bool = False
    """Whether it was made for Greeks, and so spared no time."""
    is_rehearsal: bool = False
    """Whether the copies hold plain numbers, to show what the model does with those."""

    def fixed(self, nest: Nest) -> set[Part]:
        return nest.under(label for label, _ in self.passed)


def parameter_of(leaf: Part) -> Parameter:
    if leaf.is_column:
        axes = _keys(leaf.value.index), (str(leaf.value.name),)
        return Parameter(leaf.parents[0].label, axes, is_nested=True)
    own = leaf.value.axes if isinstance(leaf.value, PANDAS) else map(range, _shape(leaf))
    return Parameter(leaf.label, tuple(map(_keys, own)), is_nested=bool(leaf.parents))


def _shape(leaf: Part) -> tuple[int, ...]:
    return getattr(leaf.numbers, "shape", ())


def _keys(axis: pd.Index | range) -> Sequence[object]:
    if isinstance(axis, pd.RangeIndex):
        return range(axis.start, axis.stop, axis.step)
    return axis if isinstance(axis, range) else tuple(map(str, axis.tolist()))


def stand_ins(recorder: Recorder, nest: Nest, opening: Opening) -> dict[str, object]:
    """Every leaf has its place among the numbers, even if the model gets it as it is."""
    recorder.numbers += nest.numbers.tolist()
    fixed, new = opening.fixed(nest), dict[Part, object]()
    for leaf, positions in nest.positions.items():
        recorder.parameters.append(parameter_of(leaf))
        recorder.are_integers += _are_integers(leaf)
        if leaf not in fixed and not (opening.is_rehearsal and leaf.parents):
            new[leaf] = _stand_in(recorder, leaf, Stretch(positions.start, len(positions)), opening)
    if opening.is_rehearsal:
        new |= plain_copies(leaf for leaf in nest.inner if leaf not in fixed)
    is_made = any(x.contents and x.contents.extra is not None for x in nest.holders)
    _assume(recorder, nest, [leaf for leaf in nest.inner if is_made or leaf in fixed])
    given = _copies(recorder, nest, new, fixed)
    return {
        x: each.traced(recorder) if isinstance(each, PathData) else each
        for x, each in given.items()
    }


def _assume(recorder: Recorder, nest: Nest, leaves: list[Part]) -> None:
    """Make the trace hold only for the present numbers of these leaves."""
    runs: list[range] = []
    for positions in map(nest.positions.__getitem__, leaves):
        is_next = runs and runs[-1].stop == positions.start
        runs.append(range(runs.pop().start, positions.stop) if is_next else positions)
    for run in runs:
        block = recorder.add("block", (), Stretch(run.start, len(run)), HOST, TABLE)
        recorder.assumed[block] = nest.numbers[run.start : run.stop].tobytes()


def _copies(
    recorder: Recorder, nest: Nest, new: dict[Part, object], fixed: set[Part]
) -> dict[str, object]:
    """A list or a dict beside the numbers is copied too, since the model may write to it."""
    changing = above(new)
    also = [
        child
        for part in changing
        for child in part.children.values()
        if child not in fixed and isinstance(child.value, list | dict)
        and child.contents and child.contents.extra is None
    ]  # fmt: skip
    rebuilder = Rebuilder(new, also, partial(_filled, Sources()))
    given = rebuilder.arguments(nest)
    recorder.nested = {id(made): made for part, made in rebuilder.made.items() if part.contents}
    return given


def _filled(sources: Sources, value: Any, shell: Any, keys: Any, items: Any) -> object:
    if type(value) is not pd.DataFrame or Labelled not in map(type, items):
        return filled(value, shell, keys, items)
    columns = [
        sources.codes(as_array(each), dtype) if type(each) is Labelled else each
        for each, dtype in zip(items, value.dtypes, strict=True)
    ]
    coded: Any = filled(value, shell, keys, columns)
    return Mixed(coded, sources)


def _stand_in(recorder: Recorder, leaf: Part, block: Stretch, opening: Opening) -> object:
    value, array = leaf.value, leaf.numbers
    if type(array) is not np.ndarray:
        return _single(recorder, value, block, opening)
    known = _known(value, array)
    formula = of_parameter(recorder, block, _at_a_cost(recorder, known) if leaf.parents else known)
    if array.size >= LONG and not (isinstance(value, list | tuple) and array.ndim > 1):
        table = array_of(formula, array.shape)
    else:
        cells = [formula.entry((at,)) for at in range(array.size)]
        recorder.integral.update(
            cell.node for cell in cells if type(cell) is Number and type(cell.known) is int
        )
        table = wrap(boxed(cells, array.shape))
    if isinstance(value, PANDAS):
        return Labelled(
            as_array(table), value.axes, value.name if isinstance(value, pd.Series) else None
        )
    return listed(as_array(table), value) if isinstance(value, list | tuple) else table


def _single(recorder: Recorder, value: Any, block: Stretch, opening: Opening) -> object:
    node = recorder.entry(block, 0)
    if isinstance(value, float):
        return Number(recorder, node, value)
    recorder.integral.add(node)
    number = Number(recorder, node, int(value))
    if opening.plain_integers:
        number.__index__()
    return value if opening.plain_integers else number


def _at_a_cost(recorder: Recorder, known: Callable[[int], float]) -> Callable[[int], float]:
    def entry(at: int) -> float:
        recorder.spend()
        return known(at)

    return entry


def _are_integers(leaf: Part) -> list[bool]:
    value = leaf.value
    if type(leaf.numbers) is not np.ndarray:
        return [not isinstance(value, float)]
    if isinstance(value, pd.DataFrame):
        return [dtype.kind in "iu" for dtype in value.dtypes] * len(value)
    if isinstance(value, list | tuple) and leaf.numbers.ndim == 1:
        return [isinstance(each, int | np.integer) for each in value]
    return [leaf.numbers.dtype.kind in "iu"] * leaf.size


def _known(value: object, array: NDArray[np.number]) -> Callable[[int], float]:
    """A function from a position to its entry. Each column of a frame keeps its own type."""
    if isinstance(value, list | tuple) and array.ndim == 1:
        return lambda at: value[at] if type(value[at]) in (int, float) else value[at].item()
    flat = array.flatten()
    if not isinstance(value, pd.DataFrame):
        return flat.item
    kinds = [int if dtype.kind in "iu" else float for dtype in value.dtypes]
    return lambda at: kinds[at % len(kinds)](flat[at])
