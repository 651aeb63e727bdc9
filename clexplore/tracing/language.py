"""The functions that a model has beyond NumPy's and the draws: data by path, and sums across paths.

They return `Any`, because a stand-in must pass for a float or an array in typed user code.
"""

import inspect
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NoReturn, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, NDArray

from clexplore.bounds import limits, past_limit
from clexplore.errors import Error, InputError, UsageError
from clexplore.graph.ops import OPS
from clexplore.graph.ssa import BY_PATH
from clexplore.regression.basis import MEAN, Basis, Regression
from clexplore.tracing.arrays import (
    Traced,
    array_of,
    boxed,
    cells_of,
    leaves,
    plain,
    samples,
    wrap,
)
from clexplore.tracing.broadcasting import elementwise
from clexplore.tracing.fusion import filled
from clexplore.tracing.operators import Operators
from clexplore.tracing.recorder import Recorder, active, current, here, user_frame
from clexplore.tracing.values import PathValue, Scalar, apply, node_of

Size = SupportsIndex | float | Sequence[SupportsIndex | float]
"""A length, or a shape. A float must be whole."""

_ACROSS_PATHS = (
    "a mean, a quantile or a regression needs all paths at once, so it cannot stand in a loop that "
    "is traced once, or where only some paths get to. Write the loop with range(). For a "
    "condition, compute it before the `if`, `break` or `return`, and give the condition to "
    "cx.expect as where=."
)


def zeros(shape: Size) -> Any:
    """Make an array of zeros that can hold values that differ by path, inside a model.

    Args:
        shape: The length or shape of the array on one path.

    Returns:
        An array whose items can be assigned to.

    Example:
        >>> s = cx.zeros(steps + 1)
        >>> s[0] = spot
    """
    return array_of(filled(current("cx.zeros"), checked_shape(shape), 0.0))


def checked_shape(size: Size) -> tuple[int, ...]:
    return tuple(
        checked_count("a size", each)
        for each in (size if isinstance(size, tuple | list) else [size])
    )


def checked_count(name: str, value: Any) -> int:
    try:
        count = operator.index(int(value) if type(value) is float and not value % 1 else value)
    except Error:
        raise
    except TypeError:
        count = -1
    if count < 0:
        raise InputError(f"{here()}: {name} must be a whole number, 0 or more, not {value!r}.")
    return count


@dataclass(frozen=True, eq=False)
class PathData:
    """The user's data with a row per path, made outside a model."""

    values: NDArray[np.float64]

    def traced(self, recorder: Recorder) -> Traced:
        """Add the data to a trace, and return the stand-in for one path's row."""
        paths = len(self.values)
        if recorder.columns and len(recorder.columns[0]) != paths:
            raise InputError(
                f"{here()}: cx.pathwise arrays have unequal lengths, {len(recorder.columns[0])} "
                f"and {paths}. Each needs one row per path."
            )
        columns = self.values.reshape(paths, -1).T
        cells = [PathValue(recorder, recorder.column(column)) for column in columns]
        return wrap(boxed(cells, self.values.shape[1:]))

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise UsageError(
            f"{here()}: cx.pathwise data made outside a model must be passed in as a parameter. "
            "Or call cx.pathwise inside the model."
        )

    __array__ = __getitem__ = __neg__ = __pow__ = __lt__ = __le__ = __gt__ = __ge__ = _refuse
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = _refuse
    __truediv__ = __rtruediv__ = _refuse


def pathwise(array: object) -> Any:
    """Mark your own data as having one value, or one row, for each path.

    The data is copied, and its length becomes the run's number of paths.

    Args:
        array: Real numbers whose first axis is the paths. Masked entries become NaN.

    Returns:
        Inside a model, this path's value or row. Outside, an object to pass to a model as a
        parameter, where it becomes that value or row.

    Example:
        >>> cx.model(lambda s: np.maximum(s - 1, 0))(s=cx.pathwise([0.9, 1.1, 1.3])).run()
    """
    try:
        given: Any = np.ma.asarray(plain(array.values if isinstance(array, PathData) else array))
        if given.dtype.kind not in "biufO":
            raise TypeError(f"they are {given.dtype}")
        values = np.array(given.astype(np.float64).filled(np.nan), order="F")
    except (TypeError, ValueError) as error:
        raise InputError(f"cx.pathwise needs real numbers, a row per path: {error}") from None
    if not values.ndim or not values.size:
        raise InputError(f"cx.pathwise needs a row per path, and this has shape {values.shape}.")
    values.flags.writeable = False
    return PathData(values).traced(current("cx.pathwise")) if active.get() else PathData(values)


def mean(x: object) -> Any:
    """Take the mean of a value across all paths, for use later in the model.

    It needs all paths at once, so it cannot be called in a `cx.range` loop, or in a branch that
    only some paths take.

    Args:
        x: A value, or an array of values, that differs by path.

    Returns:
        The mean, in the shape of `x`. It is the same on every path.

    Example:
        >>> s = s * forward / cx.mean(s)
    """
    return fitted(current("cx.mean"), x, True, [], Regression(MEAN, is_mean=True))


def expect(
    y: object,
    given: object = (),
    where: object = None,
    order: int = 3,
    basis: object = None,
    name: str | None = None,
) -> Any:
    """Estimate the conditional expectation of `y`, by least squares across the paths.

    It needs all paths at once, so it cannot be called in a `cx.range` loop, or in a branch that
    only some paths take. Give the branch's condition as `where` instead.

    Args:
        y: The value to regress. Each entry of an array is regressed separately.
        given: A list of the regressors.
        where: A condition that selects the paths to fit on. By default all are used.
        order: The highest degree of the monomials of `given` that are the terms.
        basis: A list of the exact terms, in place of `given` and `order`. List 1 for a constant.
        name: A label for the regression, shown in `Run.regressions`.

    Returns:
        This path's fitted value, whether or not `where` selected the path.

    Example:
        >>> hold = cx.expect(value, given=[s], where=payoff > 0, order=3)
    """
    recorder = current("cx.expect")
    regressors = regressors_of(given if basis is None else basis)
    degree = checked_count("order", order) if regressors else 0
    terms = Basis(len(regressors), degree if basis is None else None)
    if not terms.size:
        raise InputError(f"{here()}: basis needs at least one value. List 1 for a constant.")
    if terms.size > limits.basis_terms:
        raise past_limit(f"{here()}: this regression has {terms.size:,} basis terms", "basis_terms")
    variables = _variables([y, *regressors])
    regression = Regression(terms, None if name is None else str(name), variables=variables)
    return fitted(recorder, y, True if where is None else where, regressors, regression)


def regressors_of(listed: object) -> list[Any]:
    """The single values in lists and arrays, in order."""
    return [cell for item in leaves(_as_list(listed)) for cell in cells_of(item).flat]


def _variables(values: list[object]) -> tuple[str, ...]:
    """The caller's own names for these values, for the axes of plots."""
    frame = user_frame()
    variables = frame.f_locals
    names = {id(value): name for name, value in variables.items()}
    if type(variables) is dict and frame.f_code.co_flags & inspect.CO_OPTIMIZED:
        variables.clear()  # Before Python 3.13 it is a snapshot, which would keep old arrays alive.
    return tuple(names.get(id(value), "") for value in values)


def _as_list(values: Any) -> object:
    is_iterator = hasattr(values, "__next__") and not isinstance(values, Operators)
    return list(values) if is_iterator else values


def fitted(
    recorder: Recorder, y: object, where: object, given: list[object], regression: Regression
) -> Traced:
    mask = recorder.flow.mask()
    if recorder.open_loops or (mask is not None and recorder.nodes[mask].varies == BY_PATH):
        raise recorder.flow.refusal(f"{here()}: {_ACROSS_PATHS}")
    for operand in (y, where):
        if type(operand) is np.ndarray and operand.ndim:
            raise UsageError(
                f"{here()}: a plain array is the same on every path. For data with one value "
                "per path, write cx.pathwise(array)."
            )
    regressors = [node_of(recorder, regressor) for regressor in given]

    def fit(regressand: Scalar, kept: Scalar) -> PathValue:
        nodes = node_of(recorder, regressand), node_of(recorder, kept)
        return PathValue(recorder, recorder.expect(*nodes, regressors, regression))

    return elementwise(fit, y, where)


def _special(op: str, x: object) -> Any:
    if any(isinstance(leaf, Operators) for leaf in samples(x)) or isinstance(x, Operators):
        return elementwise(partial(apply, op), x)
    return OPS[op].numpy(np.asarray(x, dtype=np.float64))


def normal_cdf(x: object) -> Any:
    """Evaluate the standard normal distribution function.

    Args:
        x: A number or an array, inside a model or outside one.

    Returns:
        The probability that a standard normal draw is at most `x`, in the shape of `x`.

    Example:
        >>> delta = cx.normal_cdf(d1)
    """
    return _special("normal_cdf", x)


def normal_pdf(x: object) -> Any:
    """Evaluate the standard normal density.

    Args:
        x: A number or an array, inside a model or outside one.

    Returns:
        The density at `x`, in the shape of `x`.

    Example:
        >>> vega = s * cx.normal_pdf(d1) * np.sqrt(expiry)
    """
    return _special("normal_pdf", x)


def normal_ppf(p: object) -> Any:
    """Evaluate the inverse of `cx.normal_cdf`.

    Args:
        p: A probability or an array of them, inside a model or outside one.

    Returns:
        The value that a standard normal draw is below with probability `p`, in the shape of `p`.

    Example:
        >>> defaults = asset < cx.normal_ppf(probability)
    """
    return _special("normal_ppf", p)


def step(x: ArrayLike, width: ArrayLike) -> Any:
    """Smooth the indicator of `x > 0`, so that a payoff has a slope in place of a jump.

    Args:
        x: A number or an array.
        width: The scale of the smoothing, in the units of `x`.

    Returns:
        `cx.normal_cdf(x / width)`, which rises from 0 to 1 and is 0.5 where `x` is 0.

    Example:
        >>> digital = cx.step(s - strike, width=0.5)
    """
    return normal_cdf(np.divide(x, width))
