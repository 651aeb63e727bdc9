"""The methods of SciPy's distributions, such as `lognorm.ppf`, on values that differ by path."""

from collections.abc import Callable
from functools import cache, partial
from inspect import Parameter, Signature
from typing import Any

import numpy as np

from clexplore.tracing.arrays import as_array
from clexplore.tracing.broadcasting import elementwise
from clexplore.tracing.language import normal_cdf, normal_pdf, normal_ppf
from clexplore.tracing.laws import LAWS, Law, positive
from clexplore.tracing.values import apply

Function = Callable[..., Any]

_OF_NORMAL: dict[str, Function] = {
    "cdf": lambda x, loc, scale: normal_cdf((x - loc) / scale),
    "sf": lambda x, loc, scale: normal_cdf((loc - x) / scale),
    "pdf": lambda x, loc, scale: normal_pdf((x - loc) / scale) / scale,
    "logpdf": lambda x, loc, scale: (
        -(((x - loc) / scale) ** 2 + np.log(2 * np.pi)) / 2 - np.log(scale)
    ),
    "ppf": lambda q, loc, scale: loc + scale * normal_ppf(q),
    "isf": lambda q, loc, scale: loc - scale * normal_ppf(q),
}
"""It has no shape and no edge, so it does without the checks of the others."""
_QUANTILES = "ppf", "isf"


def shape_names(family: Any) -> list[str]:
    return str(family.shapes or "").replace(",", " ").split()


def frozen_arguments(owner: object) -> tuple[tuple[Any, ...], dict[str, Any]]:
    return getattr(owner, "args", ()), getattr(owner, "kwds", {})


def of_distribution(owner: Any, method: str) -> Function | None:
    """`owner` is a family, or one of its members with the arguments frozen."""
    if not type(owner).__module__.startswith("scipy.stats") or method not in _OF_NORMAL:
        return None
    family = getattr(owner, "dist", owner)
    name = type(family).__name__.removesuffix("_gen")
    function: Function
    if name == "norm":
        function = partial(_normal, method)
    elif name in LAWS and ("logpdf" if method == "pdf" else method) in LAWS[name].functions:
        function = partial(elementwise, partial(_of_law, LAWS[name], method))
    else:
        return None
    point = "q" if method in _QUANTILES else "x"
    return partial(_called, function, _signature(point, *shape_names(family)), owner)


@cache
def _signature(*names: str) -> Signature:
    defaults = dict.fromkeys(names, Parameter.empty) | {"loc": 0, "scale": 1}
    kind = Parameter.POSITIONAL_OR_KEYWORD
    return Signature([Parameter(name, kind, default=x) for name, x in defaults.items()])


def _called(
    function: Function, signature: Signature, owner: Any, /, *args: Any, **named: Any
) -> Any:
    first = args[:1] or [named.pop(x) for x in named.keys() & {"x", "q"}]
    frozen, frozen_named = frozen_arguments(owner)
    bound = signature.bind(*first, *frozen, *args[1:], **frozen_named, **named)
    bound.apply_defaults()
    return function(*bound.args)


def _normal(method: str, x: Any, loc: Any, scale: Any) -> object:
    if type(scale) is not int or scale <= 0:
        scale = np.where(np.greater(scale, 0), scale, np.nan)
    x, loc = (as_array(each) if np.iterable(each) else each for each in (x, loc))
    return _OF_NORMAL[method](x, loc, scale)


def _of_law(law: Law, method: str, *given: Any) -> Any:
    """On single values. As in SciPy, a parameter that is not allowed gives NaN."""
    x, *shapes, loc, scale = (np.float64(1) * each for each in given)
    with np.errstate(all="ignore"):
        shapes, scale = list(map(law.checked, shapes)), positive(scale)
        if method in _QUANTILES:
            found = loc + scale * _quantile(law, method, x, shapes)
        elif method in ("cdf", "sf"):
            found = _chance(law, method, (x - loc) / scale, shapes)
        else:
            found = _log_density(law, (x - loc) / scale, shapes) - np.log(scale)
            found = np.exp(found) if method == "pdf" else found
        return np.where(np.isnan(apply("held", sum(shapes, scale))), np.nan, found)


def _quantile(law: Law, method: str, q: Any, shapes: list[Any]) -> Any:
    first, last = law.support(*shapes)[:: 1 if method == "ppf" else -1]
    held: Any = apply("held", q)
    ends = np.where(held == 0, first, np.where(held == 1, last, np.nan))
    return np.where((held > 0) & (held < 1), law.functions[method](q, *shapes), ends)


def _chance(law: Law, method: str, x: Any, shapes: list[Any]) -> Any:
    low, high = (apply("held", end) for end in law.support(*shapes))
    held: Any = apply("held", x)
    inside, at_top = law.functions[method](x, *shapes), float(method == "cdf")
    return np.where(held <= low, 1 - at_top, np.where(held >= high, at_top, inside))


def _log_density(law: Law, x: Any, shapes: list[Any]) -> Any:
    """A density may jump at an end of its support, so these comparisons count for the Greeks."""
    low, high = law.support(*shapes)
    is_outside = (x < low) | (x > high) | np.isinf(x)
    return np.where(is_outside, -np.inf, law.functions["logpdf"](x, *shapes))
