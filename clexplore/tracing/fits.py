"""`cx.fit`: a regression as a function, which can be evaluated away from the paths' own values."""

import inspect
import math
from collections.abc import Callable
from typing import Any

from clexplore.errors import InputError, UsageError
from clexplore.tracing.arrays import boxed, shape_of, wrap
from clexplore.tracing.broadcasting import elementwise
from clexplore.tracing.language import expect, regressors_of
from clexplore.tracing.recorder import Recorder, current, here
from clexplore.tracing.rewriting.hooks import callee
from clexplore.tracing.values import PathValue, Scalar, node_of


def fit(
    y: object,
    given: object,
    where: object = None,
    order: int = 3,
    basis: Callable[..., object] | None = None,
    name: str | None = None,
) -> Callable[..., Any]:
    """Regress `y` across the paths, and return the fit as a function.

    The regression is that of `cx.expect`, but it can be evaluated at points other than the paths'
    own.

    Args:
        y: The value to regress.
        given: A list of the regressors.
        where: A condition that selects the paths to fit on. By default all are used.
        order: The highest degree of the monomials of `given` that are the terms.
        basis: A function that takes a value for each item of `given`, and returns a list of terms
            to use in place of the monomials.
        name: A label for the regression, shown in `Run.regressions`.

    Returns:
        A function that takes a value for each item of `given`, and returns the fitted value there.
        It may be called anywhere later in the model, also in branches and `cx.range` loops.

    Example:
        >>> hold = cx.fit(value, given=[s], where=payoff > 0)
        >>> slope = hold(s + 0.5) - hold(s - 0.5)
    """
    recorder = current("cx.fit")
    if basis is not None and not callable(basis):
        raise UsageError(
            f"{here()}: the basis of cx.fit is a function from the regressors to the terms, such "
            "as lambda s: [1, s, np.log(s)]."
        )
    is_listed = isinstance(given, list | tuple) or hasattr(given, "__next__")
    items = list(given) if is_listed else regressors_of(given)  # type: ignore[call-overload]
    if basis is not None and not _takes(basis, len(items)):
        raise UsageError(f"{here()}: basis must take {len(items)} values, one for each of given.")
    own = expect(y, items, where, order, None if basis is None else callee(basis)(*items), name)
    return FittedFunction(recorder, own, list(map(shape_of, items)), basis)


def _takes(function: Callable[..., object], count: int) -> bool:
    try:
        inspect.signature(function).bind(*range(count))
    except TypeError:
        return False
    return True


class FittedFunction:
    """What `cx.fit` gives."""

    def __init__(
        self,
        recorder: Recorder,
        own: object,
        shapes: list[tuple[int, ...]],
        basis: Callable[..., object] | None,
    ) -> None:
        """`own` has the fitted values, and `shapes` are those of the items of `given`."""
        self._recorder, self._own, self._shapes, self._basis = recorder, own, shapes, basis

    def __call__(self, *values: object) -> Any:
        if current("A fit") is not self._recorder:
            raise UsageError(f"{here()}: this fit is of another run. Pass that run as fits=.")
        if len(values) == len(self._shapes) and not any(self._shapes):
            return elementwise(self._at, self._own, *values)
        points, wanted = regressors_of(values), sum(map(math.prod, self._shapes))
        if len(points) != wanted:
            raise InputError(f"{here()}: this fit has {wanted} regressors, and got {len(points)}.")
        return elementwise(self._at, self._own, *points)

    def _at(self, own: Scalar, *points: Scalar) -> PathValue:
        recorder = self._recorder
        terms = regressors_of(callee(self._basis)(*self._items(points))) if self._basis else points
        recorder.locate()
        fit, *regressors = recorder.nodes[node_of(recorder, own)].args
        if len(terms) != len(regressors):
            raise InputError(
                f"{here()}: basis gave {len(regressors)} terms for the fit, and {len(terms)} here."
            )
        return PathValue(recorder, recorder.evaluated(fit, [node_of(recorder, x) for x in terms]))

    def _items(self, points: tuple[Scalar, ...]) -> list[object]:
        """The points, in the shapes that `given` had."""
        rest = iter(points)
        return [
            wrap(boxed([next(rest) for _ in range(math.prod(shape))], shape))
            for shape in self._shapes
        ]
