"""NumPy's least squares over the paths, as regressions on the device.

Coefficients are an ordinary array, read off the fit at known points. Where a script hands them back
to `polyval` or to `@`, they are recognised, and the fit itself is evaluated instead.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

import numpy as np
from numpy import polynomial

from clexplore.tracing import fits
from clexplore.tracing.arrays import Array, cells_of, depends_on_path
from clexplore.tracing.language import checked_count
from clexplore.tracing.recorder import here
from clexplore.tracing.scripts.broadcasts import broadcast, stacked
from clexplore.tracing.scripts.refusals import mixing, refusal
from clexplore.tracing.scripts.state import state
from clexplore.tracing.scripts.unknowns import Unknown
from clexplore.tracing.scripts.vectors import Vector, common_extent, spanning
from clexplore.tracing.values import PathValue

Function = Callable[..., Any]

_SERIES = {
    "poly": polynomial.Polynomial,
    "cheb": polynomial.Chebyshev,
    "lag": polynomial.Laguerre,
    "leg": polynomial.Legendre,
    "herm": polynomial.Hermite,
    "herme": polynomial.HermiteE,
}
_FALLING, _LISTED = "falling powers", "listed terms"
_HARMLESS_RCOND = 1e-12
"""NumPy's own default is about this for a few thousand paths."""


def _fit(x: Any, y: Any, **basis: Any) -> Function:
    """`x` has a row for each path."""
    x, y = stacked(x), stacked(y)
    if not (type(x) is type(y) is Vector and x.axis == y.axis == 0 and y.ndim == 1) or x.is_flat:
        raise refusal(
            "a regression here needs a row for each path on both sides, and one column to fit",
            "Put the paths on the first axis, and fit each column by itself.",
        )
    mask = common_extent([x, y]).mask
    return fits.fit(y.cell, list(cells_of(x.inner).flat), mask, **basis)


def _warn_of_cutoff(rcond: Any) -> None:
    if rcond is not None and rcond > _HARMLESS_RCOND:
        state().recorder.warnings.setdefault(
            f"{here()}: a fit over paths ignores rcond. If that would drop a direction of nearly "
            "collinear terms, this fit differs from NumPy's. Leave rcond out, or use fewer terms."
        )


def _polynomial_fit(x: Any, y: Any, deg: Any, **options: Any) -> tuple[Function, int]:
    _warn_of_cutoff(options.pop("rcond", None))
    if np.ndim(x) != 1 or np.ndim(deg):
        raise mixing("a polynomial fit of this shape")
    if named := [
        name for name, value in options.items() if value is not None and value is not False
    ]:
        raise refusal(f"a fit over paths takes no {named[0]}=", "Leave it out.")
    return _fit(x, y, order=(degree := checked_count("deg", deg))), degree


def _remembered(coefficients: Any, basis: object, function: Function) -> Any:
    state().fits[_nodes(coefficients)] = basis, function
    return coefficients


def _nodes(coefficients: Any) -> tuple[int, ...]:
    cells = cells_of(coefficients).flat if type(coefficients) is Array else ()
    return tuple(cell.node if type(cell) is PathValue else -1 for cell in cells)


def _recognised(coefficients: Any, basis: object) -> Function | None:
    if type(coefficients) is not Array or coefficients.ndim != 1 or coefficients.formula:
        return None
    own, function = state().fits.get(_nodes(coefficients), (None, None))
    return function if own == basis else None


def _in_powers(series: Any, degree: int) -> Any:
    """A row for each of its polynomials, with the coefficients of 1, x, x^2..."""
    rows = (series.basis(at).convert(kind=polynomial.Polynomial).coef for at in range(degree + 1))
    return np.array([np.pad(row, (0, degree + 1 - len(row))) for row in rows])


def _coefficients(function: Function, series: Any, degree: int) -> Any:
    points = np.arange(degree + 1.0) - degree // 2
    values = np.array([series.basis(at)(points) for at in range(degree + 1)]).T
    return np.linalg.inv(values) @ function(points)


def _evaluated(function: Function, x: Any) -> Any:
    return broadcast(function, [x]) if spanning(x) else function(x)


def _polyfit(x: Any, y: Any, deg: Any, rcond: object = None, **options: Any) -> Any:
    function, degree = _polynomial_fit(x, y, deg, rcond=rcond, **options)
    return _remembered(
        _coefficients(function, polynomial.Polynomial, degree)[::-1], _FALLING, function
    )


def _series_fit(series: Any, x: Any, y: Any, deg: Any, rcond: object = None, **options: Any) -> Any:
    function, degree = _polynomial_fit(x, y, deg, rcond=rcond, **options)
    return _remembered(_coefficients(function, series, degree), series, function)


def _polyval(p: Any, x: Any) -> Any:
    if function := _recognised(p, _FALLING):
        return _evaluated(function, x)
    return NotImplemented


def _series_value(series: Any, x: Any, c: Any) -> Any:
    if function := _recognised(c, series):
        return _evaluated(function, x)
    if spanning(c) or np.ndim(c) != 1:
        raise mixing("a polynomial with these coefficients")
    return np.polyval((c @ _in_powers(series, len(c) - 1))[::-1], x)


def _series_terms(series: Any, x: Any, deg: Any) -> Any:
    rows = _in_powers(series, checked_count("deg", deg))
    return np.stack([np.polyval(row[at::-1], x) for at, row in enumerate(rows)], axis=-1)


def _vander(x: Any, N: Any, increasing: bool = False) -> Any:  # NumPy's name for it.
    return _series_terms(polynomial.Polynomial, x, N - 1)[..., :: 1 if increasing else -1]


class Fitted:
    """What `Polynomial.fit` or `np.poly1d` gives: a function with coefficients."""

    def __init__(self, function: Function, coefficients: Callable[[], Any]) -> None:
        self._function, self._coefficients = function, coefficients

    def __call__(self, x: Any) -> Any:
        return _evaluated(self._function, x)

    coef = coeffs = coefficients = c = property(lambda self: self._coefficients())


class _Scaled(Fitted):
    """NumPy fits on a range that it maps to -1 to 1. Only `convert` undoes that."""

    def convert(self) -> Fitted:
        return Fitted(self._function, self._coefficients)

    @property
    def coef(self) -> NoReturn:
        raise refusal("these coefficients depend on the paths' range", "Write .convert().coef.")


def class_fit(series: Any, x: Any, y: Any, deg: Any, domain: Any = None, **options: Any) -> Fitted:
    function, degree = _polynomial_fit(x, y, deg, **options)
    return _Scaled(function, lambda: _series_fit(series, x, y, degree))


def poly1d(c_or_r: Any, *more: Any, **options: Any) -> Any:
    if more or options or spanning(c_or_r) or not depends_on_path(c_or_r):
        return NotImplemented
    own = c_or_r.copy()
    return Fitted(_recognised(own, _FALLING) or partial(np.polyval, own), lambda: own)


def lstsq(a: Any, b: Any, rcond: object = None, **ignored: object) -> tuple[Any, ...]:
    _warn_of_cutoff(ignored.get("cond", rcond))  # SciPy's name for it.
    if np.ndim(a) != 2:
        raise mixing("lstsq() of this shape")
    function = _fit(a, b, basis=lambda *terms: list(terms))
    coefficients = np.stack(
        [function(*unit) for unit in np.eye(stacked(a).shape[1], dtype=int).tolist()]
    )
    rest = Unknown("lstsq over paths gives only the coefficients", "Work out the rest from them.")
    return _remembered(coefficients, _LISTED, function), rest, rest, rest


class _PseudoInverse(Unknown):
    """Of a matrix with a row for each path. Its product with a column is a regression."""

    def __init__(self, a: Vector) -> None:
        super().__init__("pinv() over paths can only multiply a column", "Write pinv(a) @ y.")
        self._a = a.copy()

    def dot(self, y: Any) -> Any:
        return lstsq(self._a, y)[0]

    __matmul__ = dot


def product(a: Any, b: Any) -> Any:
    """`terms @ coefficients`, or `coefficients @ terms`."""
    for terms, coefficients, axis in (a, b, 0), (b, a, 1):
        is_table = type(terms) is Vector and (terms.ndim, terms.axis) == (2, axis)
        function = _recognised(coefficients, _LISTED) if is_table else None
        if function and terms.inner.size == coefficients.size:
            return Vector([function(*cells_of(terms.inner).flat)], 0, common_extent([terms]))
    return NotImplemented


def _of_series(suffix: str, handler: Function) -> dict[object, Function]:
    modules = {
        name: getattr(polynomial, kind.__module__.rpartition(".")[2])
        for name, kind in _SERIES.items()
    }
    return {
        getattr(modules[name], name + suffix): partial(handler, kind)
        for name, kind in _SERIES.items()
    }


FUNCTIONS: dict[object, Function] = {
    np.polyfit: _polyfit,
    np.polyval: _polyval,
    np.vander: _vander,
    np.linalg.lstsq: lstsq,
    np.linalg.pinv: lambda a: _PseudoInverse(stacked(a)),
    **_of_series("fit", _series_fit),
    **_of_series("val", _series_value),
    **_of_series("vander", _series_terms),
}
"""For calls with a vector."""
SERIES = tuple(_SERIES.values())
