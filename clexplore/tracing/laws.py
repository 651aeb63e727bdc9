"""Continuous distributions in their standard forms, on single values, under SciPy's names.

A choice between two forms of one function compares `held` values, so that it is taken for no jump.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from clexplore.tracing import student
from clexplore.tracing.language import normal_cdf, normal_ppf
from clexplore.tracing.values import apply

Function = Callable[..., Any]

_LOG_ROOT_TWO_PI = np.log(2 * np.pi) / 2


def positive(value: Any) -> Any:
    """The value, or NaN if it is 0 or less."""
    return apply("above_zero", value, np.nan)


class Law(NamedTuple):
    """Each function takes a point or a chance, and then the shape parameters."""

    functions: Mapping[str, Function]
    """By SciPy's names. They need be right only inside the support, and at its finite ends."""
    support: Function = lambda *_: (-np.inf, np.inf)
    checked: Function = positive
    """A shape parameter, or NaN if it is not allowed."""


def _from(low: float) -> Function:
    return lambda *_: (low, np.inf)


def _times_log(factor: Any, x: Any) -> Any:
    """It is 0 where both are."""
    return factor * np.log(np.where(apply("held", abs(factor) + x) == 0, 1, x))


def _log_gamma(x: Any) -> Any:
    return apply("gammaln", x)


def box_cox(x: Any, c: Any) -> Any:
    """`(exp(c * x) - 1) / c`, with its limit and its slope where `c` is 0."""
    return np.where(c == 0, _near_zero(x, c), np.expm1(c * x) / np.where(c == 0, 1, c))


def _box_cox_inverse(x: Any, c: Any) -> Any:
    inside = np.log1p(np.maximum(c * x, -1)) / np.where(c == 0, 1, c)
    return np.where(c == 0, _near_zero(x, -c), inside)


def _near_zero(x: Any, c: Any) -> Any:
    return x * (1 + c * np.clip(x, -1e30, 1e30) / 2)


def _by_hazard(hazard: Function, inverse: Function, log_rate: Function) -> dict[str, Function]:
    """The chance of exceeding x is exp(-hazard(x)), and `log_rate` is the log of its slope."""
    return {
        "logpdf": lambda *given: log_rate(*given) - hazard(*given),
        "cdf": lambda *given: -np.expm1(-hazard(*given)),
        "sf": lambda *given: np.exp(-hazard(*given)),
        "ppf": lambda q, *shapes: inverse(-np.log1p(-q), *shapes),
        "isf": lambda q, *shapes: inverse(-np.log(q), *shapes),
    }


def _symmetric(logpdf: Function, cdf: Function, ppf: Function | None) -> dict[str, Function]:
    functions = {"logpdf": logpdf, "cdf": cdf, "sf": lambda x, *shapes: cdf(-x, *shapes)}
    return functions | ({"ppf": ppf, "isf": lambda *given: -ppf(*given)} if ppf else {})


def _mirrored(functions: Mapping[str, Function]) -> dict[str, Function]:
    """Those of minus the variable."""
    return {
        "logpdf": lambda x, *shapes: functions["logpdf"](-x, *shapes),
        "cdf": lambda x, *shapes: functions["sf"](-x, *shapes),
        "sf": lambda x, *shapes: functions["cdf"](-x, *shapes),
        "ppf": lambda *given: -functions["isf"](*given),
        "isf": lambda *given: -functions["ppf"](*given),
    }


def _by_halves(lower: Function) -> Function:
    """A symmetric quantile function from its lower half, which keeps the digits of both tails."""

    def ppf(q: Any) -> Any:
        is_low = apply("held", q) < 0.5
        return np.where(is_low, 1, -1) * lower(np.where(is_low, q, 1 - q))

    return ppf


def _laplace_cdf(x: Any) -> Any:
    is_low = apply("held", x) < 0
    tail = np.exp(np.where(is_low, x, -x)) / 2
    return np.where(is_low, tail, 1 - tail)


def _gamma_logpdf(x: Any, a: Any) -> Any:
    return _times_log(a - 1, x) - x - _log_gamma(a)


def _gamma_ppf(q: Any, a: Any) -> Any:
    """The draw's operation has no slope in its uniform, so that comes from the density."""
    x = apply("gamma_ppf", q, a)
    return apply("sloped_as", x, x + q * apply("held", np.exp(-_gamma_logpdf(x, a))))


def _beta_logpdf(x: Any, a: Any, b: Any) -> Any:
    powers = _times_log(a - 1, x) + _times_log(b - 1, 1 - x)
    return powers + (_log_gamma(a + b) - _log_gamma(a) - _log_gamma(b))


def _is_rising(x: Any, c: Any) -> Any:
    return (apply("held", x - c) < 0) | (apply("held", c) == 1)


def _triangle_cdf(x: Any, c: Any) -> Any:
    return np.where(_is_rising(x, c), x * x / c, (x * (2 - x) - c) / (1 - c))


def _triangle_ppf(q: Any, c: Any) -> Any:
    return np.where(_is_rising(q, c), np.sqrt(c * q), 1 - np.sqrt((1 - c) * (1 - q)))


def _lognormal_logpdf(x: Any, s: Any) -> Any:
    inside = -((np.log(x) / s) ** 2) / 2 - np.log(s * x) - _LOG_ROOT_TWO_PI
    return np.where(apply("held", x) == 0, -np.inf, inside)


def _gamma_law(logpdf: Function, ppf: Function) -> Law:
    return Law({"logpdf": logpdf, "ppf": ppf}, _from(0))


def _with_unit_range(functions: Mapping[str, Function], checked: Function = positive) -> Law:
    return Law(functions, lambda *_: (0, 1), checked)


LAWS = {
    "uniform": _with_unit_range(
        {"logpdf": lambda x: 0 * x}
        | dict.fromkeys(("cdf", "ppf"), lambda x: x)
        | dict.fromkeys(("sf", "isf"), lambda x: 1 - x)
    ),
    "triang": _with_unit_range(
        {
            "logpdf": lambda x, c: np.log(2 * np.where(_is_rising(x, c), x / c, (1 - x) / (1 - c))),
            "cdf": _triangle_cdf,
            "sf": lambda x, c: _triangle_cdf(1 - x, 1 - c),
            "ppf": _triangle_ppf,
            "isf": lambda q, c: 1 - _triangle_ppf(q, 1 - c),
        },
        lambda c: c + 0 * apply("above_zero", c * (1 - c), 0),
    ),
    "beta": _with_unit_range({"logpdf": _beta_logpdf}),
    "expon": Law(_by_hazard(lambda x: x, lambda h: h, lambda x: 0), _from(0)),
    "rayleigh": Law(_by_hazard(lambda x: x * x / 2, lambda h: np.sqrt(2 * h), np.log), _from(0)),
    "weibull_min": Law(
        _by_hazard(
            np.power, lambda h, c: h ** (1 / c), lambda x, c: np.log(c) + _times_log(c - 1, x)
        ),
        _from(0),
    ),
    "pareto": Law(
        _by_hazard(
            lambda x, b: b * np.log(x), lambda h, b: np.exp(h / b), lambda x, b: np.log(b / x)
        ),
        _from(1),
    ),
    "lomax": Law(
        _by_hazard(
            lambda x, c: c * np.log1p(x),
            lambda h, c: np.expm1(h / c),
            lambda x, c: np.log(c) - np.log1p(x),
        ),
        _from(0),
    ),
    "genpareto": Law(
        _by_hazard(_box_cox_inverse, box_cox, lambda x, c: -np.log1p(c * x)),
        lambda c: (0, np.where(c < 0, -1 / np.where(c < 0, c, 1), np.inf)),
        lambda c: c,
    ),
    "gumbel_r": Law(_mirrored(_by_hazard(np.exp, np.log, lambda x: x))),
    "lognorm": Law(
        {
            "logpdf": _lognormal_logpdf,
            "cdf": lambda x, s: normal_cdf(np.log(x) / s),
            "sf": lambda x, s: normal_cdf(-np.log(x) / s),
            "ppf": lambda q, s: np.exp(s * normal_ppf(q)),
            "isf": lambda q, s: np.exp(-s * normal_ppf(q)),
        },
        _from(0),
    ),
    "gamma": _gamma_law(_gamma_logpdf, _gamma_ppf),
    "chi2": _gamma_law(
        lambda x, df: _gamma_logpdf(x / 2, df / 2) - np.log(2),
        lambda q, df: 2 * _gamma_ppf(q, df / 2),
    ),
    "logistic": Law(
        _symmetric(
            lambda x: -abs(x) - 2 * np.log1p(np.exp(-abs(x))),
            lambda x: np.exp(-np.logaddexp(0, -x)),
            lambda q: np.log(q / (1 - q)),
        )
    ),
    "laplace": Law(
        _symmetric(lambda x: -abs(x) - np.log(2), _laplace_cdf, _by_halves(lambda q: np.log(2 * q)))
    ),
    "cauchy": Law(
        _symmetric(
            lambda x: -np.log(np.pi) - np.log1p(x * x),
            lambda x: np.arctan2(1, -x) / np.pi,
            _by_halves(lambda q: -1 / np.tan(np.pi * q)),
        )
    ),
    "t": Law(_symmetric(student.logpdf, student.cdf, None)),
}
