"""What an operation's C computes, in NumPy, where NumPy has no such function of its own."""

import importlib
from collections.abc import Callable
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from clexplore.graph.record import Evaluator, Flags, Reals

LARGEST_COUNT = 1e9
LARGEST_INTEGER = 2**31 - 1

Rows = list[Reals]
"""The interpreter's form of an array: for each entry, its value on all paths."""


def special(name: str) -> Callable[[Reals], Reals]:
    # SciPy takes longer to import than all of clexplore, and most models never need it.
    return lambda x: getattr(importlib.import_module("scipy.special"), name)(x)


def normal_pdf(x: Reals) -> Reals:
    return np.exp(-0.5 * x * x) * 0.3989422804014327


def poisson(uniform: Reals, rate: Reals) -> Reals:
    from scipy import stats

    valid = (rate >= 0) & (rate <= LARGEST_COUNT)
    return np.where(valid, stats.poisson.ppf(uniform, np.where(valid, rate, 0)), np.nan)


def binomial(uniform: Reals, trials: Reals, chance: Reals) -> Reals:
    from scipy import stats

    valid = (trials >= 0) & (trials <= LARGEST_COUNT) & (trials == np.floor(trials))
    valid = valid & (chance >= 0) & (chance <= 1)
    arguments = (np.where(valid, each, 0).astype(np.float64) for each in (trials, chance))
    return np.where(valid, stats.binom.ppf(uniform, *arguments), np.nan)


def close(x: Reals, y: Reals, tolerance: Reals) -> ArrayLike:
    distance, larger = np.abs(x - y), np.maximum(np.abs(x), np.abs(y))
    near = np.where((x == 0) | (y == 0), distance < tolerance**2, distance <= tolerance * larger)
    return np.equal(x, y) | (near & np.isfinite(distance))


def take(table: Reals, index: Reals) -> Reals:
    valid = (index == np.floor(index)) & (index >= -len(table)) & (index < len(table))
    return np.where(valid, table[np.where(valid, index, 0).astype(np.intp)], np.nan)


def scattered(paths: Evaluator, _: None, table: Reals, index: Reals, g: Reals) -> list[Reals]:
    """Whoever sums it needs the table and the index too."""
    return [np.asarray(table), paths.per_path(index), paths.per_path(g)]


def to_integer(x: Reals) -> Reals:
    return np.trunc(np.clip(np.nan_to_num(x), -LARGEST_INTEGER, LARGEST_INTEGER))


def _place(rows: Rows, index: Reals) -> NDArray[np.intp]:
    """A bad index fails a check if a path gets to it, and until then must do no harm."""
    return np.clip(to_integer(index), 0, len(rows) - 1).astype(np.intp)


def gather(rows: Rows, index: Reals) -> ArrayLike:
    places = _place(rows, index)
    found: ArrayLike = 0.0
    for place in np.unique(places):
        found = np.where(places == place, rows[place], found)
    return found


def put(rows: Rows, index: Reals, value: Reals, mask: Flags) -> Rows:
    places = _place(rows, index)
    for place in np.unique(places):
        rows[place] = np.where(mask & (places == place), value, rows[place])
    return rows


def search(side: Literal["left", "right"]) -> Callable[[Reals, Reals], ArrayLike]:
    return lambda table, x: np.searchsorted(table, x, side) * 1.0


def gamma(x: Reals) -> Reals:
    """At its poles SciPy's versions differ, and this is C's."""
    return np.where(
        (x < 0) & (x == np.floor(x)), np.nan, np.where(x == 0, 1 / x, special("gamma")(x))
    )


def log_gamma(x: Reals) -> Reals:
    return np.where(np.isinf(x), np.inf, special("gammaln")(x))


def exponent(x: Reals) -> ArrayLike:
    return np.where(np.isfinite(x), np.frexp(x)[1], 0) * 1.0


def log_gamma_ppf(uniform: Reals, shape: Reals) -> Reals:
    """Where the quantile is too small for a double, the first term of its series is exact."""
    from scipy import special

    u, a = np.broadcast_arrays(np.asarray(uniform, float), np.asarray(shape, float))
    is_sound = (u > 0) & (u < 1) & (a > 0) & np.isfinite(a)
    first = (np.log(u) + np.where(a < 1e-4, _log_factorial(a), special.gammaln(a + 1))) / a
    found = np.where(first < -50, first, np.log(special.gammaincinv(a, u)))
    found = np.where(a > 1e5, _large_shape_log(special.ndtri(u), a), found)
    return np.where(is_sound, found, np.where(a == 0, -np.inf, np.nan))


def _log_factorial(a: Reals) -> Reals:
    """Adding 1 would round away the digits of a tiny shape."""
    return a * (a * (np.pi**2 / 12 - a * 0.4006856343865314) - np.euler_gamma)


def _large_shape_log(z: Reals, a: Reals) -> Reals:
    """By Cornish and Fisher's expansion. SciPy's lower tail drifts for shapes in the millions."""
    terms = z, (z**2 - 1) / 3, z * (z**2 - 7) / 36, (16 - 7 * z**2 - 3 * z**4) / 810
    excess = sum(term * a ** (-k / 2) for k, term in enumerate(terms, 1))
    return np.asarray(np.log(a) + np.log1p(excess))


def gamma_ppf(uniform: Reals, shape: Reals) -> Reals:
    return np.exp(log_gamma_ppf(uniform, shape))


def log_gamma_slope(uniform: Reals, shape: Reals) -> Reals:
    """By the shape. SciPy has no such derivative, and these differences are good to 1e-10."""
    a = np.asarray(shape, float)
    near, far = (
        log_gamma_ppf(uniform, a * (1 + step)) - log_gamma_ppf(uniform, a * (1 - step))
        for step in (5e-4, 1e-3)
    )
    return np.where(a == 0, 0, (8 * near - far) / (6e-3 * a))


def non_central_slope(x: Reals, df: Reals, nonc: Reals) -> Reals:
    """By the device's continued fraction, as SciPy's Bessel functions underflow at a large `df`."""
    z = np.sqrt(x) * np.sqrt(nonc)
    rest = np.zeros_like(z)
    for k in range(48, 0, -1):
        rest = (df + (2 * k - 1)) * z / (df + k + 2 * z - rest)
    return np.where(df > 0, x / (df + np.abs(z - rest)), np.nan)
