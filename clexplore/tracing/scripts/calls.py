"""Sends each call that a script makes of a library to the module that can trace it."""

import builtins
import math
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from clexplore.tracing.arrays import depends_on_path
from clexplore.tracing.casts import INT, cast
from clexplore.tracing.control import rounds
from clexplore.tracing.dispatch import accepts
from clexplore.tracing.operators import Spanning, handles
from clexplore.tracing.reach import module_of
from clexplore.tracing.scripts import (
    equations,
    families,
    flats,
    late_calls,
    quantiles,
    regressions,
    scipy_forms,
    shapes,
    statistics,
    subscripts,
    summaries,
)
from clexplore.tracing.scripts.broadcasts import applied, broadcast, stacked
from clexplore.tracing.scripts.lockstep import Tally
from clexplore.tracing.scripts.refusals import bound, loop_over_paths, mixing
from clexplore.tracing.scripts.state import state
from clexplore.tracing.scripts.trials import apart
from clexplore.tracing.scripts.vectors import CALL, Positions, Vector, spanning
from clexplore.tracing.values import Number, PathValue

Function = Callable[..., Any]

_REDUCING: dict[object, Function] = {
    np.add: np.sum,
    np.maximum: np.max,
    np.minimum: np.min,
    np.logical_or: np.any,
    np.logical_and: np.all,
}
_IN_PLACE = np.put, np.put_along_axis, np.fill_diagonal


def _where(condition: Any, *choices: Any) -> Any:
    if not choices:
        return (subscripts.positions(stacked(condition)),)
    return broadcast(np.where, [condition, *choices])


def _elementwise(called: Function) -> Function:
    def call(*args: Any, **options: Any) -> Any:
        target = options.pop("out", None)
        given = [each for each in (*args, *options.values()) if each is not None]

        def on_inner(*inner: Any) -> Any:
            rest = iter(inner)
            own = [x if x is None else next(rest) for x in (*args, *options.values())]
            return called(*own[: len(args)], **dict(zip(options, own[len(args) :], strict=True)))

        return applied(np.positive, [broadcast(on_inner, given)], {"out": (target,)})

    return call


def _copyto(dst: Any, src: Any, casting: object = None, where: Any = True) -> None:
    dst[...] = np.where(where, src, dst)


def _take(a: Any, indices: Any, axis: int | None = None) -> Any:
    if spanning(a) and not spanning(indices):
        return NotImplemented
    table = np.ravel(a) if axis is None else a
    return subscripts.read(table, (slice(None),) * ((axis or 0) % np.ndim(table)) + (indices,))


def _take_along_axis(arr: Any, indices: Any, axis: int = -1) -> Any:
    is_table = all(type(each) is Vector and each.ndim == 2 for each in (arr, indices))
    if not is_table or arr.axis != indices.axis or axis % 2 == arr.axis:
        return NotImplemented
    rows, every = np.moveaxis(arr, arr.axis, 0), Positions(arr.extent, arr.extent)
    return np.stack([rows[every, each] for each in np.moveaxis(indices, axis, 0)], axis)


def _reshape(a: Any, shape: Any, **options: Any) -> Any:
    first, *others = lengths = shapes.lengths_of(shape)
    if type(first) is int and first == -1 and not others and not options:
        return flats.ravel(a)
    if flats.is_whole(a) and not options:
        return flats.reshaped(a, lengths)
    return shapes.FUNCTIONS[np.reshape](a, shape, **options)


def _product(called: Function, a: Any, b: Any) -> Any:
    found = regressions.product(a, b)
    return summaries.FUNCTIONS[called](a, b) if found is NotImplemented else found


_ON_VECTORS: dict[object, Function] = {
    **statistics.FUNCTIONS,
    **quantiles.FUNCTIONS,
    **summaries.FUNCTIONS,
    **regressions.FUNCTIONS,
    **{each: partial(_product, each) for each in (np.dot, np.matmul)},
    **{each: _elementwise(each) for each in (np.clip, np.round, np.around, np.isclose)},
    np.where: _where,
    np.nonzero: _where,
    np.flatnonzero: lambda a: _where(a)[0],
    np.copyto: _copyto,
    np.putmask: lambda a, mask, values: _copyto(a, values, where=mask),
    np.take: _take,
    np.ravel: flats.ravel,
    np.reshape: _reshape,
    np.take_along_axis: _take_along_axis,
    np.allclose: lambda *args, **options: np.all(np.isclose(*args, **options)),
    **dict.fromkeys((np.float64, np.float32, np.double), lambda a: a.astype(float)),
    **dict.fromkeys((np.int64, np.int32), lambda a: a.astype(int)),
}


_WITHOUT_VECTORS: dict[object, Function] = {
    **shapes.FUNCTIONS,
    np.float64: lambda x: x * 1.0 if type(x) is PathValue else NotImplemented,
    np.poly1d: regressions.poly1d,
    np.polyval: regressions.FUNCTIONS[np.polyval],
}


def _attempt(handler: Function | None, name: str, args: Sequence[Any], options: Any) -> Any:
    if handler is None:
        return NotImplemented
    bound(handler, f"{name}() on paths", args, options)
    return handler(*args, **options)


def _is_class_fit(called: Any) -> bool:
    owner = getattr(called, "__self__", None)
    return any(owner is each for each in regressions.SERIES) and called.__name__ == "fit"


def _handler(called: Any) -> Function | None:
    owner, name = getattr(called, "__self__", None), getattr(called, "__name__", "")
    if name == "reduce" and owner in _REDUCING:
        return lambda a, axis=0, **options: _REDUCING[owner](a, axis, **options)
    if _is_class_fit(called):
        return partial(regressions.class_fit, owner)
    if module_of(called).startswith(("scipy.stats", "scipy.special")) and owner is None:
        return scipy_forms.FUNCTIONS.get(name)
    if module_of(called).startswith("scipy.linalg") and name == "lstsq":
        return regressions.lstsq
    return _of(_ON_VECTORS, called) or _of(shapes.FUNCTIONS, called)


def _of(table: dict[object, Function], called: Any) -> Function | None:
    return table.get(called) if isinstance(called, Hashable) else None


@handles(CALL)
def on_vectors(called: Any, args: Sequence[Any], options: dict[str, Any]) -> Any:
    name = getattr(called, "__name__", "this call")
    if isinstance(called, np.ufunc) and not called.signature:
        return applied(called, args, dict(options))
    if type(called) is np.vectorize or called is np.apply_along_axis:
        raise loop_over_paths()
    if name == "at" or any(called is each for each in _IN_PLACE):
        raise mixing(f"{name}()")
    found = _attempt(_handler(called), name, args, options)
    return apart(called, args, options) if found is NotImplemented else found


def of_numerics(called: Any, usual: Function) -> Function | None:
    """The form of a function of NumPy, SciPy or pandas, if a script needs its own."""
    owner, module = getattr(called, "__self__", None), module_of(called)
    is_of_stats = module.startswith("scipy.stats")
    if is_of_stats and hasattr(owner, "shapes") and called.__name__ == "interval":
        return partial(families.interval, owner, usual)
    if is_of_stats and hasattr(called, "shapes"):
        return partial(families.frozen, called, usual)
    if called is pd.DataFrame or called is pd.Series:
        return partial(late_calls.put_off, called, usual)
    is_numeric = module.partition(".")[0] in ("numpy", "scipy") or type(called) is np.vectorize
    return partial(_of_a_library, called, usual) if is_numeric or _is_class_fit(called) else None


def _of_a_library(called: Any, usual: Function, /, *args: Any, **options: Any) -> Any:
    """A call of NumPy or SciPy. Some have paths only in a shape, or take a fit's coefficients."""
    if spanning([args, options]):
        return on_vectors(called, args, options)
    own = _of(_WITHOUT_VECTORS, called)
    if _of(equations.FUNCTIONS, called) and depends_on_path(args):
        own = equations.FUNCTIONS[called]
    found = NotImplemented
    if own and accepts(own, len(args), tuple(options)):
        found = own(*args, **options)
    return (
        late_calls.traced_or_put_off(called, usual, args, options)
        if found is NotImplemented
        else found
    )


def _along_first_axis(reducer: Function) -> Function:
    def call(usual: Function, *args: Any, **options: Any) -> Any:
        if len(args) != 1 or options or type(args[0]) is not Vector or args[0].axis:
            return usual(*args, **options)
        return reducer(args[0], axis=0)

    return call


def _len(usual: Function, value: Any) -> Any:
    if not issubclass(type(value), Spanning):
        return usual(value)
    return (
        len(value.inner)
        if type(value) is Vector and value.axis and not value.is_flat
        else value.shape[0]
    )


def _float(usual: Function, *args: Any) -> Any:
    """A parameter keeps its Greek."""
    if args and type(args[0]) is Number:
        return args[0] * 1.0
    found = usual(*args)
    if type(found) is PathValue:
        state().floats.add(found.node)
    return found


def _range(usual: Function, *bounds: Any) -> Any:
    """A count such as `jumps.max()` is known only as the run goes."""
    return rounds.range(*bounds) if PathValue in map(type, bounds) else usual(*bounds)


def _rounding(rounded: Function) -> Function:
    """What follows from the path count must stay a stand-in, to be known for what it is."""

    def call(usual: Function, *args: Any, **options: Any) -> Any:
        if len(args) == 1 and type(args[0]) is Tally:
            return args[0]
        if len(args) != 1 or options or not state().multiples.follows(args[0]):
            return usual(*args, **options)
        return cast(args[0] if isinstance(args[0], int) else rounded(args[0]), INT)

    return call


_OF_PYTHON: dict[object, Function] = {
    builtins.sum: _along_first_axis(np.sum),
    builtins.min: _along_first_axis(np.min),
    builtins.max: _along_first_axis(np.max),
    builtins.any: _along_first_axis(np.any),
    builtins.all: _along_first_axis(np.all),
    builtins.sorted: _along_first_axis(np.sort),
    len: _len,
    range: _range,
    float: _float,
    int: _rounding(np.trunc),
    round: _rounding(np.rint),
    math.floor: _rounding(np.floor),
    math.ceil: _rounding(np.ceil),
}
"""Each takes the usual form of the function first."""


def of_python(called: Any, usual: Function) -> Function | None:
    own = _of(_OF_PYTHON, called)
    return own and partial(own, usual)
