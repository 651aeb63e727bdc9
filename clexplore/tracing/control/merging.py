"""Merges the two values of a variable after a branch, where each path has one or the other."""

import math
from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeGuard

import numpy as np

from clexplore.tracing import storage
from clexplore.tracing.arrays import Array, as_array, shape_of
from clexplore.tracing.broadcasting import elementwise, is_fused, selected
from clexplore.tracing.control.reachable import reachable
from clexplore.tracing.control.variables import Missing
from clexplore.tracing.labelled import PANDAS, Axes, Labelled, relabelled
from clexplore.tracing.lists import LISTS, Listed
from clexplore.tracing.operators import Spanning
from clexplore.tracing.recorder import Recorder, here
from clexplore.tracing.values import (
    PLAIN,
    PathValue,
    Scalar,
    Value,
    apply,
    is_flag,
    origin,
    with_origin,
)

Choice = Callable[[Scalar, Scalar], Scalar]


class Mismatch(Exception):
    """Two values cannot be merged, because their kinds, shapes or labels differ."""


def is_single(value: object) -> TypeGuard[Scalar]:
    """Whether a value is one number or truth value. An array with no axis counts as one."""
    kind = type(value)
    return issubclass(kind, (Value, *PLAIN)) or (type(value) is np.ndarray and not value.ndim)


def is_array(value: object) -> bool:
    """Whether a value is an array, a Series or a frame of numbers, traced or plain."""
    kind = type(value)
    if kind in (np.ndarray, *PANDAS):
        return bool(np.asarray(value).dtype.kind in "biuf")
    return issubclass(kind, Array | Labelled | Listed)


def is_same(a: object, b: object) -> bool:
    """Whether two values are surely equal, so that they need no merging."""
    if a is b or type(a) is not type(b):
        return a is b
    if isinstance(a, Value) and isinstance(b, Value):
        return a.node == b.node
    return type(a) is Missing or (issubclass(type(a), (str, *PLAIN)) and repr(a) == repr(b))


def axes_of(*values: object) -> Axes | None:
    """The labels that the tables among these values share. Raises `Mismatch` if they differ."""
    labelled = [list(value.axes) for value in values if isinstance(value, PANDAS)]
    for axes in labelled[1:]:
        if len(axes) != len(labelled[0]) or not all(
            map(lambda a, b: a.equals(b), axes, labelled[0])
        ):
            raise Mismatch
    return labelled[0] if labelled else None


def rebuilt(kind: type, keys: Iterable[Hashable], items: list[object]) -> object:
    if kind is dict:
        return dict(zip(keys, items, strict=True))
    return kind(*items) if hasattr(kind, "_fields") else kind(items)


def keys_of(value: Any) -> tuple[Hashable, ...] | None:
    """The keys of a dict, the positions of a tuple or a list, or else None."""
    if type(value) is dict:
        return tuple(value)
    is_sequence = type(value) in (list, tuple) or (
        issubclass(type(value), tuple) and hasattr(value, "_fields")
    )
    return tuple(range(len(value))) if is_sequence else None


def choice_on(condition: PathValue) -> Choice:
    """A function that picks between two single values, by `and` or `or` where they will do."""

    def choose(a: Scalar, b: Scalar) -> Scalar:
        if is_same(a, b):
            return a
        both = origin(a) | origin(b)
        if not (is_flag(a) and is_flag(b)):
            found = selected(condition, a, b)
            if type(found) is PathValue and (is_flag(a) or is_flag(b)):
                condition.recorder.sometimes_flags.add(found.node)
        elif b is False or is_same(b, condition):
            found = condition if a is True else apply("logical_and", condition, a)
        elif a is True or is_same(a, condition):
            found = apply("logical_or", condition, b)
        else:
            found = selected(condition, a, b)
        return with_origin(found, both)

    return choose


def merged(condition: PathValue, a: Any, b: Any, choose: Choice | None = None) -> object:
    """`a` where the condition holds and `b` elsewhere, through arrays, tuples, lists and dicts.

    `choose` picks between single values. A long array, whose entries are made later, cannot use it.
    """
    choose, keys = choose or choice_on(condition), keys_of(a)
    if is_same(a, b):
        return a
    if is_single(a) and is_single(b):
        return choose(*(each.item() if isinstance(each, np.ndarray) else each for each in (a, b)))
    if issubclass(type(a), Spanning):
        if not a.is_like(b):
            raise Mismatch
        return a.like(merged(condition, a.inner, b.inner, choose))
    if all(isinstance(each, list | tuple) for each in (a, b)) and Listed in map(_family, (a, b)):
        return _merged_lists(condition, a, b, choose)
    if keys is not None and keys_of(b) is not None and set(keys) == set(keys_of(b) or ()):
        if type(a) is not type(b) and type(a).__name__ != type(b).__name__:
            raise Mismatch
        found = rebuilt(type(a), keys, [merged(condition, a[key], b[key], choose) for key in keys])
    elif all(is_single(each) or is_array(each) for each in (a, b)):
        found = _merged_arrays(condition, a, b, choose)
    else:
        raise Mismatch
    link(condition.recorder, found, aliases_of(condition.recorder, a, b))
    return found


def _family(value: object) -> type:
    return Listed if isinstance(value, Listed) else type(value)


def _merged_lists(condition: PathValue, a: Any, b: Any, choose: Choice) -> object:
    """A list parameter stays a list."""
    table = type(a if isinstance(a, Listed) else b)
    items: Any = merged(condition, list(a), list(b), choose)
    found = table.of(items)
    link(condition.recorder, found, aliases_of(condition.recorder, a, b))
    return found


def _merged_arrays(condition: PathValue, a: object, b: object, choose: Choice) -> object:
    shapes = {shape_of(each) for each in (a, b)} - {()}
    is_labelled = {isinstance(each, PANDAS) for each in (a, b) if shape_of(each)}
    if len(shapes) > 1 or len(is_labelled) > 1:
        raise Mismatch
    if not is_fused([a, b], math.prod(min(shapes, default=()))):
        return relabelled(elementwise(choose, a, b), axes_of(a, b))
    return relabelled(elementwise(selected, condition, a, b), axes_of(a, b))


def identity_of(value: object) -> object:
    """The object that a change in place would change, if any."""
    if issubclass(type(value), Spanning):
        return identity_of(value.inner)  # type: ignore[attr-defined]
    if issubclass(type(value), Array | Labelled):
        return storage.root_of(as_array(value).view)
    if type(value) is np.ndarray:
        return storage.root_of(value)
    return value if type(value) in (*LISTS, dict) else None


def aliases_of(recorder: Recorder, *values: object) -> list[object]:
    """The objects that these are, or may be on some path."""
    identities = (each for each in map(identity_of, values) if each is not None)
    return [other for each in identities for other in recorder.flow.merged.get(id(each), [each])]


def link(recorder: Recorder, copy: object, others: list[object]) -> None:
    """Note that `copy` is a copy of what, in plain Python, would be one of `others` itself.

    While both are in use, a change to either would miss the other.
    """
    groups, own = recorder.flow.merged, identity_of(copy)
    for other in {id(each): each for each in map(identity_of, others)}.values():
        if own is not None and other is not None and other is not own:
            groups.setdefault(id(own), [own]).append(other)
            groups.setdefault(id(other), [other]).append(own)


def check_aliases(recorder: Recorder, group: list[object]) -> None:
    """Refuse a change to the first of a group while the model can still see another."""
    if not reachable().isdisjoint(map(id, group[1:])):
        raise recorder.flow.refusal(
            f"{here()}: this array or list was chosen by a condition, a loop or an index that "
            "Python cannot know, and it may have another name, which would miss the change. "
            "Change a .copy() of it, or assign by the whole index, as in a[i, j] = x."
        )
