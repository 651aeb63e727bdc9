"""NumPy's and SciPy's ufuncs on single values, by name. Most are operations of the graph."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from clexplore.graph.ops import OPS
from clexplore.tracing.casts import FLOAT, INT, cast, kind_of_cell
from clexplore.tracing.values import ON_FLAGS, Scalar, apply

_OF_SCIPY = {"ndtr": "normal_cdf", "ndtri": "normal_ppf"}


def _heaviside(x: Any, at_zero: Scalar) -> Scalar:
    return apply("where", x == 0, cast(at_zero, FLOAT), apply("maximum", apply("sign", x), 0.0))


def _log_of_sum(exp: str, per_nat: float, x: Any, y: Any) -> Any:
    larger = apply("maximum", x, y)
    is_tie: Any = apply("held", x) == apply("held", y)
    gap = apply("where", is_tie, 0.0, apply("minimum", x, y) - larger)
    # At a tie this is smooth, so each side must get half of the slope.
    tie = apply("where", is_tie & apply("isfinite", apply("held", x)), (x + y) / 2, larger)
    return tie + apply("log1p", apply(exp, gap)) * per_nat


def _expit(x: Any) -> Any:
    is_negative = apply("held", x) < 0  # The two forms meet, so it is no jump.
    small = np.exp(apply("where", is_negative, x, -x))
    return apply("where", is_negative, small, 1.0) / (1 + small)


def _ldexp(x: Any, exponent: Any) -> Any:
    """In two steps, as the power itself may be out of range."""
    half = apply("floor", exponent / 2)
    return x * apply("power", 2.0, half) * apply("power", 2.0, exponent - half)


def _frexp(x: Any) -> tuple[Scalar, Scalar]:
    exponent = apply("exponent", x)
    return _ldexp(x, -exponent), cast(exponent, INT)


def _modf(x: Any) -> tuple[Scalar, Scalar]:
    whole = apply("trunc", cast(x, FLOAT))
    return apply("copysign", apply("where", x == whole, 0.0, x - whole), x), whole


def _reciprocal(x: Any) -> Scalar:
    return apply("divide", 1, x) if kind_of_cell(x) == FLOAT else cast(apply("divide", 1, x), INT)


def _of_floats(op: str) -> Callable[..., Scalar]:
    return lambda *given: apply(op, *(cast(each, FLOAT) for each in given))


def _rounding(op: str) -> Callable[[Scalar], Scalar]:
    return lambda x: apply(op, x) if kind_of_cell(x) == FLOAT else x


ON_CELLS: dict[str, Callable[..., Any]] = {
    **{name: partial(apply, name) for name in OPS if isinstance(getattr(np, name, 0), np.ufunc)},
    **{name: partial(apply, name) for name in ("erf", "erfc", "gamma", "gammaln")},
    **{name: partial(apply, op) for name, op in _OF_SCIPY.items()},
    **{name: _rounding(name) for name in ("floor", "ceil", "trunc")},
    **dict.fromkeys(("positive", "conjugate"), lambda x: x),
    **dict.fromkeys(("deg2rad", "radians"), lambda x: x * (math.pi / 180)),
    **dict.fromkeys(("rad2deg", "degrees"), lambda x: x * (180 / math.pi)),
    "fabs": _of_floats("absolute"),
    "float_power": _of_floats("power"),
    "reciprocal": _reciprocal,
    "isinf": lambda x: apply("equal", apply("absolute", x), np.inf),
    "signbit": lambda x: apply("less", apply("copysign", 1.0, x), 0),
    "spacing": lambda x: apply("nextafter", x, apply("where", x < 0, -np.inf, np.inf)) - x,
    "heaviside": _heaviside,
    "logaddexp": partial(_log_of_sum, "exp", 1.0),
    "logaddexp2": partial(_log_of_sum, "exp2", 1 / math.log(2)),
    "ldexp": _ldexp,
    "frexp": _frexp,
    "modf": _modf,
    "divmod": lambda x, y: (apply("floor_divide", x, y), apply("remainder", x, y)),
    "expit": _expit,
    "logit": lambda p: apply("log", apply("divide", p, 1 - p)),
}

BITWISE = {
    "bitwise_and": "logical_and",
    "bitwise_or": "logical_or",
    "bitwise_xor": "logical_xor",
    "invert": "logical_not",
}
OF_FLAGS = {**BITWISE, **ON_FLAGS, "absolute": "positive"}
"""What a ufunc is on truth values alone."""
