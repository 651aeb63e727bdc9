"""The draws of a model. Each takes a fixed count of numbers, so that bumps stay aligned.

They return `Any`, because a stand-in must pass for a float or an array in typed user code.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import numpy as np

from clexplore.errors import InputError
from clexplore.graph.twins import LARGEST_COUNT
from clexplore.tracing.arrays import Traced, array_of, as_array, boxed, shape_of, wrap
from clexplore.tracing.broadcasting import elementwise
from clexplore.tracing.casts import INT, cast
from clexplore.tracing.formulas import LONG
from clexplore.tracing.fusion import drawn
from clexplore.tracing.language import Size, checked_count, checked_shape
from clexplore.tracing.lookups import take
from clexplore.tracing.recorder import Recorder, current, here
from clexplore.tracing.values import PLAIN, PathValue, Scalar, Value, apply


def normal(size: Size | None = None) -> Any:
    """Draw from the standard normal distribution, inside a model.

    Args:
        size: The length or shape of an array of draws. By default there is one draw.

    Returns:
        This path's next draw, or an array of shape `size`.

    Example:
        >>> shocks = cx.normal((steps, assets))
    """
    recorder = current("cx.normal")
    return _draws(recorder, "normal", size)


def uniform(size: Size | None = None) -> Any:
    """Draw from the uniform distribution, strictly between 0 and 1, inside a model.

    Args:
        size: The length or shape of an array of draws. By default there is one draw.

    Returns:
        This path's next draw, or an array of shape `size`.

    Example:
        >>> default_time = -np.log(cx.uniform()) / hazard
    """
    recorder = current("cx.uniform")
    return _draws(recorder, "uniform", size)


def poisson(rate: object, size: Size | None = None) -> Any:
    """Draw a Poisson count, inside a model.

    Each count uses one of the path's random numbers, whatever the rate.

    Args:
        rate: The mean, from 0 to 1e9. It may differ by path.
        size: The length or shape of an array of draws. By default it is the shape of `rate`.

    Returns:
        A count, or an array of counts.

    Example:
        >>> jumps = cx.poisson(intensity * dt)
    """
    current("cx.poisson")

    def count(draw: Scalar, mean: Scalar) -> Scalar:
        if type(mean) is not PathValue and not (mean >= 0) & (mean <= LARGEST_COUNT):
            raise InputError(f"{here()}: a Poisson rate must be from 0 to 1e9, not {mean}.")
        return apply("poisson", draw, mean)

    return elementwise(count, uniform(shape_of(rate) if size is None else size), rate)


def binomial(trials: object, chance: object, size: Size | None = None) -> Any:
    """Draw the number of successes in independent trials, inside a model.

    Each count uses one of the path's random numbers, however many trials there are.

    Args:
        trials: The number of trials, a whole number from 0 to 1e9. It may differ by path.
        chance: The probability that one trial succeeds. It may differ by path.
        size: The length or shape of an array of draws. By default it is the shape of `trials` and
            `chance`, broadcast together.

    Returns:
        A count, or an array of counts.

    Example:
        >>> infections = cx.binomial(susceptible, 1 - np.exp(-force))
    """
    current("cx.binomial")

    def count(draw: Scalar, n: Scalar, p: Scalar) -> Scalar:
        if type(n) is not PathValue and not (n >= 0) & (n <= LARGEST_COUNT) & (n == np.floor(n)):
            raise InputError(f"{here()}: trials must be a whole number from 0 to 1e9, not {n}.")
        if type(p) is not PathValue and not (p >= 0) & (p <= 1):
            raise InputError(f"{here()}: a chance must be from 0 to 1, not {p}.")
        return apply("binomial", draw, n, p)

    shape = np.broadcast_shapes(shape_of(trials), shape_of(chance))
    return elementwise(count, uniform(shape if size is None else size), trials, chance)


def _draws(recorder: Recorder, kind: Literal["normal", "uniform"], size: Size | None) -> Traced:
    shape = () if size is None else checked_shape(size)
    make = partial(_new_draws, recorder, kind, shape)
    return recorder.front.draws(kind, shape, make) if recorder.front else make()


_LONG_IN_A_SCRIPT = 1024
"""A script reads its array of steps in several ways. As a formula, each would draw it again."""


def _new_draws(
    recorder: Recorder, kind: Literal["normal", "uniform"], shape: tuple[int, ...]
) -> Traced:
    recorder.note_draws(kind, shape)
    if not shape:
        return PathValue(recorder, recorder.draw(kind))
    count = math.prod(shape)
    if count >= (_LONG_IN_A_SCRIPT if recorder.front else LONG):
        return array_of(drawn(recorder, kind, count), shape)
    return wrap(boxed([PathValue(recorder, recorder.draw(kind)) for _ in range(count)], shape))


def _uniforms(name: str, size: Size | None, *parameters: object) -> Any:
    """One for each draw. As in NumPy, the parameters must broadcast to `size`."""
    current(name)
    shapes = list(map(shape_of, parameters))
    try:
        shape = np.broadcast_shapes(*shapes, () if size is None else checked_shape(size))
        if size is None or shape == checked_shape(size):
            return uniform(shape)
    except ValueError as error:
        if isinstance(error, InputError):
            raise
    listed = " and ".join(map(str, shapes))
    raise InputError(f"{here()}: {name}'s parameters, of shapes {listed}, do not fit its size.")


def sound(name: str, value: Any, above_zero: bool = False) -> Any:
    """A parameter that must not be negative. If it differs by path, a bad one gives NaN."""
    if type(value) is PathValue:
        return apply("above_zero", value, np.nan if above_zero else 0)
    if not isinstance(value, (Value, *PLAIN)):
        raise InputError(f"{here()}: {name} must be a number, not {value!r}.")
    if not (value > 0 if above_zero else value >= 0) & (value < np.inf):
        least = "above 0" if above_zero else "0 or more"
        raise InputError(f"{here()}: {name} must be finite and {least}, not {value}.")
    return value


def _by_element(name: str, draw: Callable[..., Scalar], size: Size | None, *given: object) -> Any:
    return elementwise(draw, _uniforms(name, size, *given), *given)


def exponential(scale: object = 1, size: Size | None = None) -> Any:
    """Draw from the exponential distribution, inside a model.

    Each draw uses one of the path's random numbers.

    Args:
        scale: The mean, 0 or more. It may differ by path.
        size: The length or shape of an array of draws. By default it is the shape of `scale`.

    Returns:
        A draw, or an array of draws.

    Example:
        >>> default_time = cx.exponential(1 / hazard)
    """
    return _by_element(
        "cx.exponential", lambda u, mean: -sound("scale", mean) * np.log(u), size, scale
    )


def gamma(shape: object, scale: object = 1, size: Size | None = None) -> Any:
    """Draw from the gamma distribution with mean `shape * scale`, inside a model.

    Each draw uses one of the path's random numbers.

    Args:
        shape: The distribution's shape parameter, 0 or more. It may differ by path.
        scale: Its scale parameter, 0 or more. It may differ by path.
        size: The length or shape of an array of draws. By default there is a draw for each entry of
            `shape` and `scale`, broadcast together.

    Returns:
        A draw, or an array of draws.

    Example:
        >>> business_time = cx.gamma(dt / 0.2, 0.2)
    """

    def draw(u: Scalar, a: Scalar, unit: Scalar) -> Any:
        return sound("scale", unit) * apply("gamma_ppf", u, sound("shape", a))

    return _by_element("cx.gamma", draw, size, shape, scale)


def chisquare(df: object, size: Size | None = None, *, nonc: object = 0) -> Any:
    """Draw from the chi-square distribution, central or not, inside a model.

    Each draw uses one of the path's random numbers, or three if `nonc` is given.

    Args:
        df: The degrees of freedom, above 0. They may differ by path.
        size: The length or shape of an array of draws. By default it is the shape of `df` and
            `nonc`, broadcast together.
        nonc: The non-centrality, 0 or more. It may differ by path.

    Returns:
        A draw, or an array of draws.

    Example:
        >>> variance = 0.001 * cx.chisquare(3.2, nonc=40.0)
    """
    first = _uniforms("cx.chisquare", size, df, nonc)
    if type(nonc) is int and not nonc:
        return elementwise(lambda u, k: _central(u, sound("df", k, True)), first, df)
    shape = shape_of(first)
    return elementwise(_non_central, first, normal(shape), uniform(shape), df, nonc)


def _central(u: Scalar, df: Any) -> Any:
    return 2 * apply("gamma_ppf", u, df / 2)


def _non_central(u: Scalar, z: Any, v: Scalar, df: Any, nonc: Any) -> Any:
    """The draw's own slope in `nonc` would miss a count's jumps, or be infinite at 0."""
    df, nonc = sound("df", df, True), sound("nonc", nonc)
    return apply("non_central", _shifted_or_mixed(u, z, v, df, apply("held", nonc)), df, nonc)


def _shifted_or_mixed(u: Scalar, z: Any, v: Scalar, df: Any, nonc: Any) -> Any:
    """One degree of freedom can carry all the shift. With less, it is a Poisson mixture."""
    shift, is_known = np.square(z + np.sqrt(nonc)), type(df) is not PathValue
    if is_known and df > 1:
        return _central(u, df - 1) + shift
    mixed = df + 2 * apply("poisson", v, nonc / 2)
    if is_known:
        return _central(u, mixed)
    shifts: Any = apply("held", df) > 1  # Both ways give one distribution, so it is no jump.
    return _central(u, np.where(shifts, df - 1, mixed)) + np.where(shifts, shift, 0)


def student_t(df: object, size: Size | None = None) -> Any:
    """Draw from Student's t distribution, inside a model.

    Each draw uses two of the path's random numbers.

    Args:
        df: The degrees of freedom, above 0. They may be under 1, and may differ by path.
        size: The length or shape of an array of draws. By default it is the shape of `df`.

    Returns:
        A draw, or an array of draws.

    Example:
        >>> shock = cx.student_t(4) * np.sqrt(2 / 4)
    """

    def draw(u: Scalar, z: Any, k: Any) -> Any:
        half = sound("df", k, True) / 2
        return z * np.sqrt(half) * np.exp(-0.5 * apply("log_gamma_ppf", u, half))

    first = _uniforms("cx.student_t", size, df)
    return elementwise(draw, first, normal(shape_of(first)), df)


def choice(values: Any, size: Size | None = None, *, p: object = None) -> Any:
    """Draw an item at random, with replacement, inside a model.

    Each draw uses one of the path's random numbers.

    Args:
        values: The items, or a table whose rows are the items. A whole number `n` means `range(n)`.
        size: The length or shape of an array of draws. By default there is one draw.
        p: The probability of each item, adding up to 1. They may differ by path. By default all
            items are equally likely.

    Returns:
        The chosen item or row, or an array of them.

    Example:
        >>> rating = cx.choice([1, 2, 3], p=[0.9, 0.08, 0.02])
    """
    current("cx.choice")
    count = shape_of(values)[0] if shape_of(values) else checked_count("values", values)
    if not count or (p is not None and shape_of(p) != (count,)):
        raise InputError(f"{here()}: cx.choice needs at least one value, and a chance for each.")
    u = uniform(size)
    if p is None:
        index = elementwise(lambda x: cast(np.minimum(np.floor(x * count), count - 1), INT), u)
    else:
        index = _by_chance(u, as_array(p))
    return take(values, index) if shape_of(values) else index


def _by_chance(u: Any, p: Any) -> Any:
    edges = np.cumsum(p)
    is_sound = np.all(p >= 0) & (np.abs(edges[-1] - 1) < 1e-5)
    # Dividing by the sum leaves no sliver for a last item whose chance is 0.
    edges = edges[:-1] / edges[-1]
    if type(is_sound) is PathValue:
        return np.where(is_sound, np.sum(np.expand_dims(u, -1) >= edges, axis=-1), np.nan)
    if not is_sound:
        raise InputError(f"{here()}: the chances of cx.choice must be 0 or more, and add up to 1.")
    return np.searchsorted(edges, u, "right") if len(edges) else cast(0 * u, INT)
