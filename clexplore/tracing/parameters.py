"""Gives a model's arguments with another value for something inside them."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from clexplore.errors import InputError, UnknownNameError, suggestion
from clexplore.graph.labels import Labels, plain_form
from clexplore.tracing.fixed_entries import fixed_entry
from clexplore.tracing.nesting import Nest, Part, above
from clexplore.tracing.outside import REACHED, Outside
from clexplore.tracing.rebuilding import Rebuilder, unfaithful
from clexplore.tracing.stand_ins import parameter_of
from clexplore.tracing.tables import like, run_time_numbers


def _entry(nest: Nest, position: int) -> tuple[Part, int]:
    """The leaf that has a run-time number, and its place in that."""
    for leaf, positions in nest.positions.items():
        if position in positions:
            return leaf, position - positions.start
    raise IndexError(position)


def mirror(arguments: Mapping[str, object], position: int) -> int | None:
    """The position of the entry across the diagonal, if this is one of a symmetric matrix."""
    leaf, place = _entry(Nest(arguments), position)
    table = np.asarray(leaf.numbers)
    if table.ndim != 2 or not np.array_equal(table, table.T):
        return None
    row, column = divmod(place, len(table))
    return None if row == column else position - place + column * len(table) + row


def assigned(arguments: Mapping[str, object], position: int, number: float) -> dict[str, object]:
    """The arguments with another value for one of their run-time numbers.

    The containers around it are copies. A dataclass that refuses the value raises its own error.
    """
    leaf, place = _entry(nest := Nest(arguments), position)
    return Rebuilder({leaf: _with_entry(leaf, place, number)}).arguments(nest)


def moved(arguments: Mapping[str, object], position: int, step: float) -> dict[str, object]:
    """The arguments with `step` added to one of their run-time numbers."""
    leaf, place = _entry(nest := Nest(arguments), position)
    number = float(np.ravel(leaf.numbers)[place]) + step
    return Rebuilder({leaf: _with_entry(leaf, place, number)}).arguments(nest)


def _with_entry(leaf: Part, place: int, number: float) -> object:
    changed = np.array(leaf.numbers, np.float64, order="C")
    changed.flat[place] = number
    return with_numbers(leaf, changed) if leaf.parents else like(leaf.value, changed)


def with_numbers(leaf: Part, numbers: Any) -> object:
    """A nested leaf with other numbers. Its integers stay so where they can, as they may count."""
    value, old = leaf.value, np.asarray(leaf.numbers)
    if isinstance(value, list | tuple) or not old.ndim:
        return _as_given(value, numbers.tolist())
    found: Any = like(value, numbers)
    if isinstance(value, pd.DataFrame):
        kinds = value.dtypes.items() if value.columns.is_unique else ()
        return found.astype({x: kind for x, kind in kinds if (found[x] % 1 == 0).all()})
    return found.astype(old.dtype) if (numbers % 1 == 0).all() else found


def _as_given(value: Any, numbers: Any) -> object:
    if isinstance(value, list | tuple):
        return type(value)(map(_as_given, value, numbers))
    return type(value)(numbers) if isinstance(value, float) or numbers % 1 == 0 else numbers


def with_named(
    function: Callable[..., object], arguments: Mapping[str, object], values: Mapping[str, Any]
) -> dict[str, object]:
    """The arguments with other values for what is inside them, such as `market.vol`."""
    for name, value in values.items():
        nest = Nest(arguments)
        leaf, new = _named(nest, name, value)
        around = above([leaf])
        outside = Outside(function, nest) if leaf.parents or leaf.contents else None
        problems = [
            *((part, REACHED) for part in around if outside and outside.reaches(part)),
            *unfaithful(nest, around),
        ]
        for part, reason in problems:
            raise InputError(f"{name} cannot be set alone in {part.label}, because {reason}.")
        arguments = Rebuilder({leaf: new}).arguments(nest)
    return dict(arguments)


def _named(nest: Nest, name: str, value: Any) -> tuple[Part, object]:
    """The leaf that a name is in, and what it becomes."""
    labels = Labels(tuple(map(parameter_of, nest.leaves)))
    if positions := labels.positions(name):
        leaf, place = _entry(nest, positions[0])
        if plain_form(leaf.label) == plain_form(name):
            return leaf, _whole(leaf, name, value)
        if len(positions) == 1 and plain_form(name).startswith(
            plain_form(labels.owner(positions[0]).name)
        ):
            return leaf, _with_entry(leaf, place, value)
        raise InputError(f"{name} holds several numbers. Name one, such as {labels[positions[0]]}.")
    if entry := fixed_entry(nest, name):
        return entry.replaced(value)
    raise UnknownNameError(f"There is no entry {name!r}. {suggestion(name, labels)}")


def _whole(leaf: Part, name: str, value: Any) -> object:
    if not leaf.is_column:
        return value
    if run_time_numbers(value) is None or np.shape(value) not in ((), leaf.numbers.shape):
        raise InputError(f"{name} takes one number, or one for each of its {leaf.size:,} rows.")
    return pd.Series(value, leaf.value.index)
