"""A run's Greeks as the cells of a heat map: scaled, in order, and few enough to tell apart."""

import re
from collections import defaultdict, deque
from itertools import count, groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clexplore.display.names import list_of, table_of
from clexplore.regression.solver import Floats
from clexplore.simulate.run import Run

_NAMED_COLUMN = re.compile(r", ([^\W\d][^,\]]*)\]$")


class Bands(NamedTuple):
    """The rows or the columns of a heat map. Each stands for one name, or a few neighbours."""

    names: list[str]
    """The first of each."""
    starts: NDArray[np.intp]
    sizes: NDArray[np.intp]
    groups: list[range]
    """The bands of each table, list or single name."""


class Cells(NamedTuple):
    """A row for each band of parameters, and a column for each band of outputs."""

    rows: Bands
    columns: Bands
    limits: list[float]
    """The size that has full colour: one for all, or one for each unit of parameters."""
    shares: Floats
    """The finite entry of each cell that is nearest its limit, over that limit, or else NaN."""
    values: Floats
    """That entry itself."""
    is_noise: NDArray[np.bool_]
    """Whether it is within two standard errors of 0."""
    is_broken: NDArray[np.bool_]
    """Whether any entry is not finite."""


def cells_of(run: Run, in_percent: bool, most_rows: int, most_columns: int) -> Cells:
    """With `in_percent`, each Greek is multiplied by a hundredth of its parameter's size."""
    greeks = run.greeks
    outputs = list(greeks.index.unique("output"))
    labels = list(greeks.index[: len(greeks) // len(outputs)].get_level_values("parameter"))
    order = _like_with_like(labels)
    table = greeks[["value", "stderr"]].to_numpy().reshape(len(outputs), -1, 2).T
    if in_percent:
        with np.errstate(invalid="ignore"):
            table = table * abs(_parameter_values(run, labels))[:, None] / 100
    labels, (values, errors) = [labels[at] for at in order], table[:, order]
    values, units = np.where(np.isfinite(values), values, np.nan), list(map(_unit, labels))
    lengths = np.array([len(labels)]) if in_percent else _run_lengths(units)
    limits = np.maximum.reduceat(np.nan_to_num(abs(values)).max(axis=1), lengths.cumsum() - lengths)
    shares = values / np.where(limits, limits, 1).repeat(lengths)[:, None]
    rows = _bands(labels, units, most_rows)
    columns = _bands(outputs, [list_of(name) or name for name in outputs], most_columns)
    return Cells(rows, columns, limits.tolist(), *_pooled(rows, columns, shares, values, errors))


def _parameter_values(run: Run, labels: list[str]) -> Floats:
    """A Series may have a label twice, so equal labels take their numbers in turn."""
    simulation, numbers = run.inspection.simulation, defaultdict[str, deque[float]](deque)
    for label, number in zip(simulation.graph.parameters, simulation.inputs.numbers, strict=False):
        numbers[label].append(number)
    return np.array([numbers[label].popleft() for label in labels])


def _unit(label: str) -> str:
    """Alike for parameters that share a unit: a table's entries, or one named column of a frame."""
    column = _NAMED_COLUMN.search(label)
    return (table_of(label) or label) + (column[0] if column else "")


def _like_with_like(labels: list[str]) -> list[int]:
    places: dict[str, int] = {}
    keys = [places.setdefault(_unit(label), len(places)) for label in labels]
    return sorted(range(len(labels)), key=keys.__getitem__)


def _run_lengths(kinds: list[str]) -> NDArray[np.intp]:
    return np.array([len(list(same)) for _, same in groupby(kinds)])


def _bands(names: list[str], kinds: list[str], most: int) -> Bands:
    """A band has names of one kind, so that a long table cannot swallow a single number.

    With more kinds than bands, all count as one group.
    """
    lengths = _run_lengths(kinds)
    lengths = lengths if len(lengths) <= most else np.array([len(names)])
    size = next(size for size in count(-(-len(names) // most)) if sum(-(-lengths // size)) <= most)
    starts: list[int] = []
    groups = []
    for end, length in zip(np.cumsum(lengths), lengths, strict=True):
        first = len(starts)
        starts += range(end - length, end, size)
        groups.append(range(first, len(starts)))
    sizes = np.diff(starts, append=len(names))
    return Bands([names[at] for at in starts], np.array(starts), sizes, groups)


def _pooled(
    rows: Bands, columns: Bands, shares: Floats, values: Floats, errors: Floats
) -> tuple[Floats, Floats, NDArray[np.bool_], NDArray[np.bool_]]:
    """A mean would hide a lone risk among its neighbours, and would net a long against a short."""

    def most(entries: NDArray[np.generic]) -> Floats:
        by_row = np.fmax.reduceat(entries.astype(float), rows.starts)
        return np.fmax.reduceat(by_row, columns.starts, axis=1)

    high, low = most(shares), -most(-shares)
    largest = np.where(high >= -low, high, low)
    is_shown = shares == largest.repeat(rows.sizes, axis=0).repeat(columns.sizes, axis=1)
    is_noise = is_shown & (values != 0) & (abs(values) < 2 * errors)
    shown = most(np.where(is_shown, values, np.nan))
    return largest, shown, most(is_noise) > 0, most(np.isnan(values)) > 0
