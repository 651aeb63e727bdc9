"""The form of a value that a loop carries: which nodes it takes, and how they make the value."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from clexplore.graph.ops import FLAG, REAL
from clexplore.graph.ssa import ALIKE, BY_PATH
from clexplore.tracing import formulas, fusion
from clexplore.tracing.arrays import (
    array_of,
    as_array,
    boxed,
    cells_of,
    formula_of,
    lazy_formula,
    samples,
    shape_of,
    wrap,
)
from clexplore.tracing.assignment import in_memory
from clexplore.tracing.broadcasting import elementwise
from clexplore.tracing.casts import FLOAT, promoted
from clexplore.tracing.control.merging import (
    Mismatch,
    axes_of,
    identity_of,
    is_array,
    is_same,
    is_single,
    keys_of,
    rebuilt,
)
from clexplore.tracing.control.variables import Missing
from clexplore.tracing.formulas import LONG, Formula
from clexplore.tracing.labelled import relabelled
from clexplore.tracing.lists import Listed, listed
from clexplore.tracing.operators import Spanning
from clexplore.tracing.origins import Origin
from clexplore.tracing.recorder import Recorder
from clexplore.tracing.storage import FrozenCells
from clexplore.tracing.values import PathValue, apply, is_flag, node_of, origin, with_origin


class Numbers(NamedTuple):
    """The form of a single value, an array, or the contents of an array changed in place."""

    shape: tuple[int, ...]
    gives: str
    varies: int
    in_memory: bool
    is_contents: bool = False
    like: Any = None
    """A table whose labels it has."""
    is_integral: bool = False
    origin: Origin = Origin.NUMPY
    is_mixed: bool = False
    """Whether it holds truth values in some rounds, and numbers in others."""
    changes_kind: bool = False
    """Whether it is an array of floats in some rounds, and of whole numbers in others."""


class Container(NamedTuple):
    """The form of a tuple, a list or a dict."""

    kind: type
    keys: tuple[Any, ...]
    items: tuple["Form", ...]


class Fixed(NamedTuple):
    """The form of any other object, which must stay the same in every round."""

    value: object


class OfPaths(NamedTuple):
    """The form of a script's array that has an axis of paths."""

    like: Spanning
    inner: "Form"


Form = Numbers | Container | Fixed | OfPaths


def form_of(value: Any) -> Form:
    if issubclass(type(value), Spanning):
        return OfPaths(value, form_of(value.inner))
    if isinstance(value, Formula):
        return Numbers((value.size,), FLAG if is_flag(value.sample) else REAL, BY_PATH, True, True)
    if isinstance(value, FrozenCells):
        return _numbers(list(value), (len(value),))._replace(is_contents=True)
    if is_single(value) or is_array(value):
        like = value if axes_of(value) or isinstance(value, Listed) else None
        found = _numbers(list(samples(value)), shape_of(value))._replace(like=like)
        found = found._replace(origin=origin(value)) if is_single(value) else found
        return found._replace(varies=BY_PATH) if lazy_formula(value) else found
    keys = keys_of(value)
    if keys is None:
        return Fixed(value)
    return Container(type(value), keys, tuple(form_of(value[key]) for key in keys))


def _numbers(cells: list[object], shape: tuple[int, ...]) -> Numbers:
    levels = [each.recorder.nodes[each.node].varies for each in cells if type(each) is PathValue]
    is_long = math.prod(shape) >= LONG
    varies = BY_PATH if is_long else max([ALIKE, *levels])
    gives = FLAG if all(map(is_flag, cells)) else REAL
    return Numbers(shape, gives, varies, is_long, is_integral=promoted(cells) != FLOAT)


def widened(form: Form, other: Form) -> Form:
    """The least form that holds both. It is `form` itself if that does."""
    if isinstance(form, Numbers) and isinstance(other, Numbers):
        return _widened_numbers(form, other)
    if isinstance(form, Numbers) and isinstance(form.like, Listed) and isinstance(other, Container):
        if form.shape[:1] != (len(other.keys),):
            raise Mismatch
        entries = (each.varies for each in other.items if isinstance(each, Numbers))
        varies = max(form.varies, *entries, BY_PATH * (len(form.shape) > 1))
        is_same_form = varies == form.varies and not form.is_integral
        return form if is_same_form else form._replace(varies=varies, is_integral=False)
    if isinstance(form, Container) and isinstance(other, Container):
        if (form.kind.__name__, form.keys) != (other.kind.__name__, other.keys):
            raise Mismatch
        items = tuple(map(widened, form.items, other.items))
        return (
            form
            if all(a is b for a, b in zip(items, form.items, strict=True))
            else form._replace(items=items)
        )
    if isinstance(form, OfPaths) and isinstance(other, OfPaths) and form.like.is_like(other.like):
        inner = widened(form.inner, other.inner)
        return form if inner is form.inner else form._replace(inner=inner)
    if isinstance(form, Fixed) and isinstance(other, Fixed) and is_same(form.value, other.value):
        return form
    raise Mismatch


def _widened_numbers(form: Numbers, other: Numbers) -> Numbers:
    if form.shape and other.shape and form.shape != other.shape:
        raise Mismatch
    if axes_of(form.like, other.like) and other.shape and not axes_of(other.like):
        raise Mismatch  # The table has lost its labels.
    like = other.like if form.like is None else form.like
    if any(isinstance(each.like, Listed) for each in (form, other)):
        like = form.like if type(form.like) is type(other.like) else None
    found = Numbers(
        form.shape or other.shape,
        FLAG if form.gives == other.gives == FLAG else REAL,
        max(form.varies, other.varies),
        form.in_memory or other.in_memory,
        form.is_contents,
        is_integral=form.is_integral and other.is_integral,
        origin=form.origin | other.origin,
        is_mixed=form.is_mixed or form.gives != other.gives,
        changes_kind=form.changes_kind
        or bool(form.shape and other.shape and form.is_integral != other.is_integral),
    )
    is_same_form = found == form._replace(like=None) and like is form.like
    return form if is_same_form else found._replace(like=like)


def nodes_of(recorder: Recorder, form: Form, value: Any) -> list[tuple[int, int]]:
    """The nodes that carry a value, each with how it may vary.

    A missing value gives nodes that no path will read.
    """
    if isinstance(form, Fixed):
        return []
    if isinstance(form, OfPaths):
        return nodes_of(recorder, form.inner, value if type(value) is Missing else value.inner)
    if isinstance(form, Container):
        items = [value if type(value) is Missing else value[key] for key in form.keys]
        return [
            each
            for pair in zip(form.items, items, strict=True)
            for each in nodes_of(recorder, *pair)
        ]
    size = math.prod(form.shape)
    if type(value) is Missing:
        nodes = [recorder.array(size)] if form.in_memory else [recorder.unset(form.gives)] * size
    elif form.in_memory:
        nodes = [_version(recorder, form, value)]
    else:
        cells = value if form.is_contents else np.broadcast_to(cells_of(value), form.shape).flat
        nodes = [recorder.convert(node_of(recorder, cell), form.gives) for cell in cells]
    return [(node, form.varies) for node in nodes]


def _version(recorder: Recorder, form: Numbers, value: Any) -> int:
    """The node of a long array. One that takes a new name is copied, so none share memory."""
    if form.is_contents:
        return fusion.version_of(in_memory(recorder, value))
    whole = (
        formula_of(recorder, value)
        if shape_of(value)
        else fusion.filled(recorder, form.shape, value)
    )
    return whole.written()


def value_of(recorder: Recorder, form: Form, nodes: Iterator[int]) -> object:
    """Build a value of this form from its nodes: the inverse of `nodes_of`."""
    if isinstance(form, Fixed):
        return form.value
    if isinstance(form, OfPaths):
        return form.like.like(value_of(recorder, form.inner, nodes))
    if isinstance(form, Container):
        return rebuilt(
            form.kind, form.keys, [value_of(recorder, each, nodes) for each in form.items]
        )
    size = math.prod(form.shape)
    if form.in_memory:
        formula = formulas.of_version(recorder, next(nodes), size, form.gives == FLAG)
        if form.is_contents:
            return formula
        found = array_of(formula, form.shape)
        if form.is_integral and form.gives != FLAG:
            found = elementwise(partial(apply, "as_int"), found)
    else:
        cells = [with_origin(PathValue(recorder, next(nodes)), form.origin) for _ in range(size)]
        recorder.sometimes_flags.update(cell.node for cell in cells if form.is_mixed)
        recorder.integral.update(cell.node for cell in cells if form.is_integral)
        if form.is_contents:
            return FrozenCells(cells)
        found = wrap(boxed(cells, form.shape))
    if isinstance(form.like, Listed):
        return listed(as_array(found), form.like)
    if form.changes_kind and recorder.open_loops and (root := identity_of(found)) is not None:
        recorder.sometimes_whole[id(root)] = root
    return found if form.like is None else relabelled(found, list(form.like.axes))
