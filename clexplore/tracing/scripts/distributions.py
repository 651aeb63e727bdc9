"""NumPy's and SciPy's distributions in the language of models.

Each takes the shape of one path's draws, and then the library's own parameters.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from clexplore.errors import InputError
from clexplore.tracing import draws
from clexplore.tracing.arrays import depends_on_path, plain, shape_of
from clexplore.tracing.broadcasting import elementwise
from clexplore.tracing.language import normal_cdf, normal_ppf
from clexplore.tracing.laws import box_cox
from clexplore.tracing.recorder import here
from clexplore.tracing.scripts.refusals import mixing
from clexplore.tracing.values import Value

Shape = tuple[int, ...]


def _scale(value: Any) -> Any:
    """As in NumPy, it must not be negative."""
    return elementwise(lambda each: draws.sound("scale", each), value)


def _moved(standard: Any, loc: Any, scale: Any) -> Any:
    """The usual 0 and 1 add no operation."""
    is_one, is_zero = (
        not isinstance(x, Value) and np.isscalar(x) and x == y for x, y in ((scale, 1), (loc, 0))
    )
    scaled = standard if is_one else _scale(scale) * standard
    return scaled if is_zero else loc + scaled


def _normal(size: Shape, loc: Any = 0, scale: Any = 1) -> Any:
    return _moved(draws.normal(size), loc, scale)


def _uniform(size: Shape, low: Any = 0, high: Any = 1) -> Any:
    return low + (high - low) * draws.uniform(size)


def _beta(size: Shape, a: Any, b: Any) -> Any:
    first = draws.gamma(a, 1, size)
    return first / (first + draws.gamma(b, 1, size))


def _triangular(size: Shape, left: Any, mode: Any, right: Any) -> Any:
    u, width = draws.uniform(size), right - left
    below = left + np.sqrt(u * width * (mode - left))
    return np.where(
        u * width < mode - left, below, right - np.sqrt((1 - u) * width * (right - mode))
    )


def _laplace(size: Shape, loc: Any = 0, scale: Any = 1) -> Any:
    u = draws.uniform(size)
    return _moved(np.where(u < 0.5, np.log(2 * u), -np.log(2 - 2 * u)), loc, scale)


def _logistic(size: Shape, loc: Any = 0, scale: Any = 1) -> Any:
    u = draws.uniform(size)
    return _moved(np.log(u / (1 - u)), loc, scale)


def _geometric(size: Shape, p: Any) -> Any:
    return (np.floor(np.log(draws.uniform(size)) / np.log1p(-p)) + 1).astype(int)


def _integers(size: Shape, low: Any, high: Any = None, endpoint: bool = False) -> Any:
    low, high = (0, low) if high is None else (low, high)
    count = high - low + endpoint
    if not depends_on_path(count) and not np.all(count > 0):
        raise InputError(f"{here()}: low must be below high.")
    return (low + np.minimum(np.floor(draws.uniform(size) * count), count - 1)).astype(int)


def _exponential(size: Shape, scale: Any = 1) -> Any:
    return draws.exponential(scale, size)


def _wald(size: Shape, mean: Any, scale: Any) -> Any:
    """By Michael, Schucany and Haas's two roots, whose product is the square of the mean."""
    half = _scale(mean) * draws.normal(size) ** 2 / (2 * _scale(scale))
    ratio = 1 + half + np.sqrt(half * (2 + half))
    return mean * np.where(draws.uniform(size) * (1 + ratio) <= ratio, 1 / ratio, ratio)


def _f(size: Shape, dfnum: Any, dfden: Any) -> Any:
    return draws.chisquare(dfnum, size) / dfnum / (draws.chisquare(dfden, size) / dfden)


def _truncated_normal(size: Shape, a: Any, b: Any) -> Any:
    """Drawn on the negative side, where the distribution function keeps its digits."""
    sign = np.where(a > -b, -1, 1)
    first, last = normal_cdf(sign * a), normal_cdf(sign * b)
    return sign * normal_ppf(first + (last - first) * draws.uniform(size))


def _skewed_normal(size: Shape, a: Any) -> Any:
    return (a * abs(draws.normal(size)) + draws.normal(size)) / np.sqrt(1 + a**2)


ELEMENTWISE: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("standard_normal", "randn"), lambda size: draws.normal(size)),
    **dict.fromkeys(
        ("random", "random_sample", "ranf", "sample", "rand"), lambda size: draws.uniform(size)
    ),
    "normal": _normal,
    "uniform": _uniform,
    "lognormal": lambda size, mean=0, sigma=1: np.exp(_normal(size, mean, sigma)),
    "exponential": _exponential,
    "standard_exponential": lambda size: _exponential(size),
    "gamma": lambda size, shape, scale=1: draws.gamma(shape, scale, size),
    "standard_gamma": lambda size, shape: draws.gamma(shape, 1, size),
    "beta": _beta,
    "chisquare": lambda size, df: draws.chisquare(df, size),
    "noncentral_chisquare": lambda size, df, nonc: draws.chisquare(df, size, nonc=nonc),
    "standard_t": lambda size, df: draws.student_t(df, size),
    "standard_cauchy": lambda size: np.tan(np.pi * (draws.uniform(size) - 0.5)),
    "triangular": _triangular,
    "laplace": _laplace,
    "logistic": _logistic,
    "gumbel": lambda size, loc=0, scale=1: _moved(-np.log(_exponential(size)), loc, scale),
    "weibull": lambda size, a: _exponential(size) ** (1 / _scale(a)),
    "pareto": lambda size, a: np.expm1(_exponential(size) / _scale(a)),
    "rayleigh": lambda size, scale=1: _moved(np.sqrt(_exponential(size, 2)), 0, scale),
    "wald": _wald,
    "f": _f,
    "power": lambda size, a: draws.uniform(size) ** (1 / _scale(a)),
    "poisson": lambda size, lam=1: draws.poisson(lam, size),
    "binomial": lambda size, n, p: draws.binomial(n, p, size),
    "negative_binomial": lambda size, n, p: draws.poisson(draws.gamma(n, (1 - p) / p, size), size),
    "geometric": _geometric,
    "randint": lambda size, low, high=None: _integers(size, low, high),
    "integers": _integers,
}
"""Their parameters broadcast against the draws, and may have paths. `size` follows those that NumPy
takes by position."""


def _choice(size: Shape, a: Any, replace: bool = True, p: Any = None) -> Any:
    if not replace:
        raise mixing("choice() without replacement")
    return draws.choice(a, size, p=p)


def _multivariate_normal(size: Shape, mean: Any, cov: Any, **checks: object) -> Any:
    known = np.asarray(plain(cov), float)
    if known.shape != 2 * shape_of(mean) or not np.allclose(known, known.T):
        raise InputError(f"{here()}: cov must be symmetric, with a row for each entry of mean.")
    variances, axes = np.linalg.eigh(known)
    if variances[0] < -1e-8 * variances[-1]:
        raise InputError(f"{here()}: cov is not positive semidefinite.")
    # The symmetric root exists for a singular matrix too, and moves smoothly under a bump.
    root = axes * np.sqrt(np.maximum(variances, 0)) @ axes.T
    return mean + draws.normal((*size, len(known))) @ root


def _dirichlet(size: Shape, alpha: Any) -> Any:
    parts = draws.gamma(alpha, 1, (*size, len(alpha)))
    return parts / parts.sum(axis=-1, keepdims=True)


def _multinomial(size: Shape, n: Any, pvals: Any) -> Any:
    """Each count is binomial among the trials that the earlier ones have left."""
    if np.ndim(pvals) != 1 or np.ndim(n) or not np.sum(pvals[:-1]) <= 1 + 1e-12:
        raise InputError(f"{here()}: pvals must be one row of shares that add up to 1.")
    counts, rest = list[Any](), 1.0
    for share in pvals[:-1]:
        chance = np.minimum(share / np.maximum(rest, 1e-30), 1)
        counts.append(draws.binomial(n - sum(counts), chance, size))
        rest = rest - share
    return np.stack([*counts, n - sum(counts, np.zeros(size, int))], axis=-1)


WHOLE: dict[str, Callable[..., Any]] = {
    "multinomial": _multinomial,
    "choice": _choice,
    "multivariate_normal": _multivariate_normal,
    "dirichlet": _dirichlet,
}
"""Their parameters are tables with no paths, and any further axes follow those of `size`."""

_STANDARD: dict[str, Callable[..., Any]] = {
    "norm": ELEMENTWISE["standard_normal"],
    "uniform": ELEMENTWISE["random"],
    "expon": _exponential,
    "lognorm": lambda size, s: np.exp(_normal(size, 0, s)),
    "t": ELEMENTWISE["standard_t"],
    "gamma": ELEMENTWISE["standard_gamma"],
    "chi2": ELEMENTWISE["chisquare"],
    "ncx2": ELEMENTWISE["noncentral_chisquare"],
    "beta": _beta,
    "cauchy": ELEMENTWISE["standard_cauchy"],
    "laplace": _laplace,
    "logistic": _logistic,
    "weibull_min": ELEMENTWISE["weibull"],
    "triang": lambda size, c: _triangular(size, 0, c, 1),
    "truncnorm": _truncated_normal,
    "skewnorm": _skewed_normal,
    "gumbel_r": ELEMENTWISE["gumbel"],
    "genextreme": lambda size, c: -box_cox(np.log(_exponential(size)), c),
    "genpareto": lambda size, c: box_cox(_exponential(size), c),
    "pareto": lambda size, b: 1 + ELEMENTWISE["pareto"](size, b),
    "lomax": ELEMENTWISE["pareto"],
    "rayleigh": ELEMENTWISE["rayleigh"],
    "invgauss": lambda size, mu: _wald(size, mu, 1),
    "f": _f,
    "powerlaw": ELEMENTWISE["power"],
    "nbinom": ELEMENTWISE["negative_binomial"],
    "geom": _geometric,
    "randint": _integers,
    "poisson": ELEMENTWISE["poisson"],
    "binom": ELEMENTWISE["binomial"],
    "bernoulli": lambda size, p: draws.binomial(1, p, size),
}


def of_scipy(name: str, shapes: int) -> Callable[..., Any] | None:
    """A function of the size, so many shape parameters, and then `loc` and `scale`."""
    if name not in _STANDARD:
        return None
    return lambda size, *given: _moved(_STANDARD[name](size, *given[:shapes]), *given[shapes:])


def of_scipys_normal(law: Any, size: Shape) -> Any:
    """`law` is a frozen `multivariate_normal`. SciPy drops a last axis of length 1."""
    found = _multivariate_normal(size, law.mean, law.cov)
    return found[..., 0] if law.dim == 1 else found
