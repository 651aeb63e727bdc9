"""Reductions along the path axis. Each becomes means or quantiles across the paths."""

import inspect
import math
from collections.abc import Callable
from functools import partial, wraps
from itertools import permutations
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from clexplore.graph.boundaries import ORDERINGS
from clexplore.tracing import language, spread
from clexplore.tracing.arrays import (
    Array,
    as_array,
    boxed,
    cells_of,
    depends_on_path,
    kind_of,
    wrap,
)
from clexplore.tracing.casts import BOOL, FLOAT, INT, cast
from clexplore.tracing.operators import Tested, handles
from clexplore.tracing.origins import Origin
from clexplore.tracing.scripts.broadcasts import broadcast, stacked
from clexplore.tracing.scripts.lockstep import Extreme, Tally, needs_all_paths
from clexplore.tracing.scripts.refusals import mixing, refusal
from clexplore.tracing.scripts.state import Extent, Quantile, state
from clexplore.tracing.scripts.vectors import LENGTH, Vector, narrowed
from clexplore.tracing.values import PathValue, apply, from_python, with_origin

Axes = tuple[int, ...]
"""Those of the inner array, the path axis among them. The reducers here keep all dimensions."""


def by_cell(function: Callable[[Any], Any], values: Any) -> Any:
    """One by one, since a long array would become a loop, where no mean can stand."""
    cells = cells_of(values)
    return wrap(boxed(list(map(function, cells.flat)), cells.shape))


def _across(cell: Any) -> Any:
    if type(cell) is PathValue and cell.recorder.open_loops:
        raise needs_all_paths()
    return with_origin(language.mean(cell), Origin.NUMPY) if type(cell) is PathValue else cell * 1.0


def _kept(a: Vector, otherwise: float) -> Any:
    return a.inner if a.extent.mask is None else np.where(a.extent.mask, a.inner, otherwise)


def _whole(total: Any) -> Any:
    """A mean times the path count is a whole number only to rounding."""
    if type(total) is not PathValue:
        return cast(np.rint(total), INT)
    found: Any = apply("sloped_as", np.rint(apply("held", total)), total)
    state().rounded[found.node] = total.node
    total.recorder.integral.add(found.node)
    return with_origin(found, Origin.NUMPY)


def _sum(a: Vector, axes: Axes) -> Any:
    if a.ranks:
        return _sum_of_ranks(a)
    if kind_of(a.inner) == BOOL and a.inner.size == 1 and not a.is_flat:
        count = with_origin(length(narrowed(a.extent, a.cell)), Origin.NUMPY)
        return count if type(count) is Tally else np.reshape(as_array([count]), a.inner.shape)
    return _total(a, axes)


def _total(a: Vector, axes: Axes) -> Any:
    means = by_cell(_across, np.sum(_kept(a, 0), axes, keepdims=True))
    totals = means * state().unmasked_length(a.extent)
    return totals if kind_of(a.inner) == FLOAT else by_cell(_whole, totals)


@handles(LENGTH)
def length(extent: Extent) -> Any:
    if extent.mask is None:
        return state().unmasked_length(extent)
    if state().recorder.open_loops and type(extent.mask) is PathValue:
        return Tally(state().lockstep, extent)
    flags = as_array(extent.mask if type(extent.mask) is Array else [extent.mask])
    count = _total(Vector(flags, 0, extent._replace(mask=None)), tuple(range(flags.ndim))).item()
    if type(count) is PathValue:
        state().lengths[count.node] = extent
    return from_python(count)


def _count(a: Vector, axes: Axes) -> Any:
    """How many entries go into each result."""
    if a.is_flat:
        return _total(Vector(a.extent.mask, a.axis, a.extent._replace(mask=None)), axes)
    return a.shape[a.axis] * math.prod(a.inner.shape[at] for at in axes)


def _mean(a: Vector, axes: Axes) -> Any:
    if a.extent.mask is not None or a.ranks:
        found = _sum(a, axes) / _count(a, axes)
        if a.inner.size == 1 and type(a.extent.mask) is PathValue:
            _note_tail(found.item(), a.cell, a.extent.mask)
        return found
    return by_cell(_across, a.inner.mean(axes, keepdims=True))


def _note_tail(mean: Any, x: Any, mask: PathValue) -> None:
    """The mean of `x` beyond a quantile spreads as its excess over its value at that edge does."""
    own, (op, sides, *_) = state(), mask.recorder.nodes[mask.node]
    if op not in ORDERINGS or type(x) is not PathValue:
        return
    for (edge, sign), (compared, its_sign) in permutations(map(_signed, sides)):
        found = own.quantiles.get(edge)
        if not found or found.picked is not None:
            continue
        if _signed(found.value.node) == (compared, sign * its_sign):
            base, own_sign = _signed(x.node)
            at_edge: Any = PathValue(own.recorder, edge) * (own_sign * sign * its_sign)
            at_edge = at_edge if base == compared else spread.mean_near(x, found.value, found.level)
            own.influences[mean.node] = np.where(mask, x - at_edge, 0) / _across(1.0 * mask)


def _signed(value: int) -> tuple[int, int]:
    """What is left of a node without its minus signs, and their product."""
    op, args, *_ = state().recorder.nodes[value]
    if op != "negative":
        return value, 1
    base, sign = _signed(args[0])
    return base, -sign


def _var(a: Vector, axes: Axes, ddof: Any = 0) -> Any:
    squares = _mean(unsorted(a).like(np.square(a.inner - _mean(a, axes))), axes)
    is_plain = type(ddof) is int and not ddof
    return squares if is_plain else squares * _count(a, axes) / (_count(a, axes) - ddof)


def _any(a: Vector, axes: Axes) -> Any:
    flags = np.any(_kept(unsorted(a), False), axes, keepdims=True)
    if state().recorder.open_loops and depends_on_path(flags):
        return by_cell(state().lockstep.any, flags)
    return by_cell(_across, flags) > 0


def _all(a: Vector, axes: Axes) -> Any:
    return ~_any(a.like(np.logical_not(a.inner)), axes)


def quantile_of(cell: Any, level: Any, picked: Any = None) -> Any:
    if type(cell) is not PathValue and picked is None:
        return cell * 1.0
    if state().recorder.open_loops:
        raise needs_all_paths()
    found: Any = spread.quantile_among(cell, level, picked)
    state().quantiles[found.node] = Quantile(cell, level, picked)
    return found


def _extreme(reducer: Callable[..., Any], level: int, a: Vector, axes: Axes) -> Any:
    if kind_of(a.inner) == BOOL:
        return (_any if level else _all)(a, axes)
    own = reducer(_kept(unsorted(a), -np.inf if level else np.inf), axes, keepdims=True)
    if state().recorder.open_loops and own.size == 1 and depends_on_path(own):
        return Extreme(state().lockstep, own.item(), bool(level))
    found = by_cell(lambda cell: quantile_of(cell, level), own)
    if kind_of(a.inner) != FLOAT:
        nodes = (cell.node for cell in cells_of(found).flat if type(cell) is PathValue)
        state().recorder.integral.update(nodes)
    return found


_min, _max = partial(_extreme, np.min, 0), partial(_extreme, np.max, 1)


def _is_whole_order(a: Vector) -> bool:
    assert a.ranks
    start, stop, _ = a.ranks
    return type(start) is int and not start and getattr(stop, "node", None) == state().paths.node


def unsorted(a: Vector) -> Vector:
    if a.ranks and not _is_whole_order(a):
        raise mixing("this statistic of a part of a sorted array")
    return Vector(a.inner, a.axis, a.extent) if a.ranks else a


def at_rank(a: Vector, rank: Any) -> Any:
    """The value of a sorted array at a position among all paths."""
    return quantile_of(a.cell, rank / np.maximum(state().paths - 1, 1))


def _sum_of_ranks(a: Vector) -> Any:
    """The paths outside are moved to the slice's edges, so that their size costs no digits."""
    assert a.ranks
    (start, stop, _), paths, x = a.ranks, state().paths, a.cell
    if start == stop:
        return as_array([0.0])
    if start == 0 and stop == paths:
        return as_array([_across(x) * paths])
    if stop == paths:
        edge = at_rank(a, start)
        excess, at_edges = np.maximum(x - edge, 0), (stop - start) * edge
    else:
        edge = at_rank(a, stop - 1)
        excess, at_edges = np.minimum(x - edge, 0), (stop - start) * edge
        if start != 0:
            least = at_rank(a, start) - edge
            excess, at_edges = np.maximum(excess, least), at_edges - start * least
    if type(at_edges) is PathValue:  # An edge's error cancels between the two terms.
        state().influences[at_edges.node] = None
    return as_array([_across(excess) * paths + at_edges])


def along_paths(called: Any, reducer: Callable[..., Any], *taken: str) -> Callable[..., Any]:
    """`called` by `reducer`, which also gets the arguments `taken`, if its axes have the paths."""
    signature = inspect.signature(called)

    @wraps(called)
    def call(*args: Any, **options: Any) -> Any:
        given = signature.bind(*args, **options).arguments
        a, axis = stacked(given.pop(next(iter(given)))), given.pop("axis", None)
        if type(a) is not Vector:
            return NotImplemented
        every = tuple(range(a.inner.ndim))
        axes = every if axis is None or a.is_flat else normalize_axis_tuple(axis, a.ndim)
        if a.axis not in axes:
            return NotImplemented
        keeps, _ = given.pop("keepdims", False), given.pop("dtype", None)
        if "where" in given:
            a = _under(a, given.pop("where"))
        if unknown := given.keys() - taken:
            raise refusal(
                f"{called.__name__}() across paths takes no {min(unknown)}=", "Leave it out."
            )
        found = reducer(a, axes, **given)
        if isinstance(found, Tested):
            if keeps or len(axes) < a.inner.ndim:
                raise needs_all_paths()
            return found
        extra = np.ndim(found) - a.inner.ndim
        return found if keeps else np.squeeze(found, tuple(at + extra for at in axes))

    return call


def _under(a: Vector, flags: Any) -> Vector:
    """The entries where `flags` holds, with all axes still there."""
    mask = broadcast(lambda own, kept: np.broadcast_to(kept, own.shape), [a, flags]).inner
    return Vector(a.inner, a.axis, narrowed(a.extent, mask))


def skipping_nan(reducer: Callable[..., Any]) -> Callable[..., Any]:
    return lambda a, axes, **given: reducer(_under(a, ~np.isnan(a)), axes, **given)


def _std(a: Vector, axes: Axes, ddof: Any = 0) -> Any:
    return np.sqrt(_var(a, axes, ddof))


def _average(a: Vector, axes: Axes, weights: Any = None) -> Any:
    if weights is None:
        return _mean(a, axes)
    if type(weights) is Vector and weights.ndim == 1:
        weights = weights.reshape([-1 if at == a.axis else 1 for at in range(a.ndim)])
    return _sum(a * weights, axes) / _sum(weights + np.zeros_like(a), axes)


_REDUCERS: dict[Any, tuple[Any, ...]] = {
    np.mean: (_mean,),
    np.sum: (_sum,),
    np.var: (_var, "ddof"),
    np.std: (_std, "ddof"),
    **dict.fromkeys((np.min, np.amin), (_min,)),
    **dict.fromkeys((np.max, np.amax), (_max,)),
    np.ptp: (lambda a, axes: _max(a, axes) - _min(a, axes),),
    np.any: (_any,),
    np.all: (_all,),
    np.count_nonzero: (lambda a, axes: _sum(a.like(a.inner.astype(bool)), axes),),
    np.average: (_average, "weights"),
    np.nanmean: (skipping_nan(_mean),),
    np.nansum: (skipping_nan(_sum),),
    np.nanvar: (skipping_nan(_var), "ddof"),
    np.nanstd: (skipping_nan(_std), "ddof"),
    np.nanmin: (skipping_nan(_min),),
    np.nanmax: (skipping_nan(_max),),
}

FUNCTIONS: dict[object, Callable[..., Any]] = {
    called: along_paths(called, *how) for called, how in _REDUCERS.items()
}
"""For calls with a vector. Each gives `NotImplemented` if it is along other axes."""
