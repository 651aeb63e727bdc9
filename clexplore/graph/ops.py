"""The records of the operations: the kinds of node that are plain functions of their arguments."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from clexplore.graph import derivatives, twins
from clexplore.graph.record import (
    Form,
    Kind,
    at,
)
from clexplore.graph.terms import Term

REAL, FLAG, TABLE, FIT = "r", "f", "t", "c"
"""The types of values: a number, a truth value, a path-independent array, and coefficients."""

INTEGER, ARRAY, REGION, STREAM = "i", "a", "g", "s"
"""A round, an index or a draw's number, which is alike on all paths; numbers on each path that are
read and written by index; the two ends of a region; and a stream of draws."""


@dataclass(frozen=True, eq=False)
class Op(Kind):
    """A kind with no attribute and fixed types, whose value is one NumPy function everywhere."""

    template: str = field()
    takes: str
    """One type letter for each argument."""
    gives: str
    numpy: Callable[..., Any]
    _: KW_ONLY
    varies: int = 0
    """The least that the result varies; see `Node.varies`."""

    def __post_init__(self) -> None:
        numpy = self.numpy
        implied = {
            "on_host": lambda _, *args: numpy(*args),
            "on_paths": lambda paths, _, *args: numpy(*args),
            "is_pure": ARRAY not in self.takes,
            "smooth": tuple if self.partials else None,
        }
        for name, default in implied.items():
            object.__setattr__(self, name, getattr(self, name) or default)


def on_numbers(op: str, *args: ArrayLike) -> ArrayLike:
    """The `m` with which the host runs `Kind.partials`."""
    result: ArrayLike = OPS[op].numpy(*args)
    return result


def _libm(
    function: str,
    numpy: Callable[..., ArrayLike],
    partials: Callable[..., tuple[Term | int, ...]],
    name: str = "",
    jumps: bool = False,
) -> Op:
    """A function that OpenCL C has, under NumPy's name for it."""
    count = getattr(numpy, "nin", 1)
    template = f"{function}({', '.join(f'{{{at}}}' for at in range(count))})"
    return Op(
        name or numpy.__name__,
        template,
        REAL * count,
        REAL,
        numpy,
        cost=100,
        partials=partials,
        jumps=jumps,
    )


def _in_base(base: int, numpy: np.ufunc, function: str, cost: int) -> Op:
    """A logarithm that is exact at the whole powers of its base."""
    return Op(
        numpy.__name__,
        f"{function}({{0}})",
        "r",
        REAL,
        numpy,
        cost=cost,
        library="digits",
        partials=lambda m, r, x: (1 / (x * m("log", base)),),
    )


def _circular(numpy: np.ufunc, cost: int, partials: Callable[..., tuple[Term | int, ...]]) -> Op:
    name = numpy.__name__
    template = f"model_{name}({{0}})"
    return Op(
        name, template, "r", REAL, numpy, cost=cost, library="trigonometry", partials=partials
    )


def _gamma_draw(
    name: str, numpy: Callable[..., Any], partials: Callable[..., tuple[Term | int, ...]] | None
) -> Op:
    """A function of a uniform draw, which has no derivative, and of a shape."""
    library = "digamma gaussian incomplete_gamma"
    return Op(
        name,
        f"{name}({{0}}, {{1}})",
        "rr",
        REAL,
        numpy,
        cost=1500,
        library=library,
        partials=partials,
    )


_TABLE = (
    Op(
        "add",
        "{0} + {1}",
        "rr",
        REAL,
        np.add,
        precedence=2,
        partials=lambda m, r, x, y: (1, 1),
        noun="sum",
    ),
    Op(
        "subtract",
        "{0} - {1}",
        "rr",
        REAL,
        np.subtract,
        precedence=2,
        partials=lambda m, r, x, y: (1, -1),
        noun="difference",
    ),
    Op(
        "multiply",
        "{0} * {1}",
        "rr",
        REAL,
        np.multiply,
        precedence=3,
        partials=lambda m, r, x, y: (y, x),
        noun="product",
    ),
    Op(
        "divide",
        "{0} / {1}",
        "rr",
        REAL,
        np.divide,
        cost=5,
        precedence=3,
        partials=lambda m, r, x, y: (1 / y, -r * (1 / y)),
        noun="quotient",
    ),
    Op(
        "floor_divide",
        "floor_divide({0}, {1})",
        "rr",
        REAL,
        np.floor_divide,
        cost=80,
        library="division",
        jumps=True,
    ),
    Op(
        "remainder",
        "floor_remainder({0}, {1})",
        "rr",
        REAL,
        np.remainder,
        cost=80,
        library="division",
        partials=lambda m, r, x, y: (1, -m("floor_divide", x, y)),
        jumps=True,
    ),
    Op(
        "power",
        "pow({0}, {1})",
        "rr",
        REAL,
        np.power,
        cost=100,
        partials=derivatives.power_partials,
    ),
    Op("negative", "-{0}", "r", REAL, np.negative, precedence=3, partials=lambda m, r, x: (-1,)),
    Op("absolute", "fabs({0})", "r", REAL, np.absolute, partials=lambda m, r, x: (m("sign", x),)),
    Op("sign", "signum({0})", "r", REAL, np.sign, jumps=True),
    Op("floor", "floor({0})", "r", REAL, np.floor, cost=2, jumps=True),
    Op("ceil", "ceil({0})", "r", REAL, np.ceil, cost=2, jumps=True),
    Op("trunc", "trunc({0})", "r", REAL, np.trunc, cost=2, jumps=True),
    Op("rint", "rint({0})", "r", REAL, np.rint, cost=2, jumps=True),
    Op(
        "square", "{0} * {0}", "r", REAL, np.square, precedence=3, partials=lambda m, r, x: (2 * x,)
    ),
    Op(
        "sqrt",
        "sqrt({0})",
        "r",
        REAL,
        np.sqrt,
        cost=8,
        partials=lambda m, r, x: (m("where", m("equal", r, 0), 0, 1 / (2 * r)),),
    ),
    Op(
        "exp",
        "exponential({0})",
        "r",
        REAL,
        np.exp,
        cost=20,
        library="exponential",
        partials=lambda m, r, x: (r,),
    ),
    Op("expm1", "expm1({0})", "r", REAL, np.expm1, cost=60, partials=lambda m, r, x: (r + 1,)),
    Op(
        "log",
        "logarithm({0})",
        "r",
        REAL,
        np.log,
        cost=40,
        library="logarithm",
        shortcut="unchecked_logarithm({0})",
        partials=lambda m, r, x: (1 / x,),
    ),
    Op(
        "log1p", "log1p({0})", "r", REAL, np.log1p, cost=60, partials=lambda m, r, x: (1 / (x + 1),)
    ),
    _circular(np.sin, 60, lambda m, r, x: (m("cos", x),)),
    _circular(np.cos, 60, lambda m, r, x: (-m("sin", x),)),
    Op("tanh", "tanh({0})", "r", REAL, np.tanh, cost=80, partials=lambda m, r, x: (1 - r * r,)),
    _circular(np.tan, 100, lambda m, r, x: (1 + r * r,)),
    _libm("sinh", np.sinh, lambda m, r, x: (m("cosh", x),)),
    _libm("cosh", np.cosh, lambda m, r, x: (m("sinh", x),)),
    _libm("asin", np.arcsin, lambda m, r, x: (1 / m("sqrt", 1 - x * x),)),
    _libm("acos", np.arccos, lambda m, r, x: (-1 / m("sqrt", 1 - x * x),)),
    _libm("atan", np.arctan, lambda m, r, x: (1 / (1 + x * x),)),
    _libm("asinh", np.arcsinh, lambda m, r, x: (1 / m("sqrt", x * x + 1),)),
    _libm("acosh", np.arccosh, lambda m, r, x: (1 / m("sqrt", x * x - 1),)),
    _libm("atanh", np.arctanh, lambda m, r, x: (1 / (1 - x * x),)),
    _libm("cbrt", np.cbrt, lambda m, r, x: (1 / (3 * r * r),)),
    _libm("atan2", np.arctan2, derivatives.angle_partials, jumps=True),
    _in_base(2, np.log2, "binary_log", 20),
    _in_base(10, np.log10, "decimal_log", 100),
    Op(
        "exp2",
        "pow((real)2, {0})",
        "r",
        REAL,
        np.exp2,
        cost=100,
        partials=lambda m, r, x: (r * m("log", 2),),
    ),
    Op(
        "exponent",
        "binary_exponent({0})",
        "r",
        REAL,
        twins.exponent,
        cost=20,
        library="digits",
        jumps=True,
    ),
    _libm("nextafter", np.nextafter, lambda m, r, x, y: (1, 0)),
    _libm("hypot", np.hypot, lambda m, r, x, y: (x / r, y / r)),
    _libm("copysign", np.copysign, lambda m, r, x, y: (m("sign", x * r), 0), jumps=True),
    _libm("fmod", np.fmod, lambda m, r, x, y: (1, -m("trunc", x / y)), jumps=True),
    _libm("erf", twins.special("erf"), lambda m, r, x: (derivatives.erf_slope(m, x),), "erf"),
    _libm("erfc", twins.special("erfc"), lambda m, r, x: (-derivatives.erf_slope(m, x),), "erfc"),
    _libm("lgamma", twins.log_gamma, lambda m, r, x: (m("digamma", x),), "gammaln"),
    _libm("tgamma", twins.gamma, lambda m, r, x: (r * m("digamma", x),), "gamma"),
    # It occurs only in adjoints. It has no partials, so gamma has no second derivative.
    Op("digamma", "digamma({0})", "r", REAL, twins.special("digamma"), cost=200, library="digamma"),
    Op(
        "minimum",
        "minimum({0}, {1})",
        "rr",
        REAL,
        np.minimum,
        partials=lambda m, r, x, y: derivatives.either(m, m("less", x, y)),
    ),
    Op(
        "maximum",
        "maximum({0}, {1})",
        "rr",
        REAL,
        np.maximum,
        partials=lambda m, r, x, y: derivatives.either(m, m("greater_equal", x, y)),
    ),
    Op(
        "fmin",
        "{0} < {1} || {1} != {1} ? {0} : {1}",
        "rr",
        REAL,
        np.fmin,
        partials=lambda m, r, x, y: derivatives.either(m, m("equal", r, y))[::-1],
    ),
    Op(
        "fmax",
        "{0} > {1} || {1} != {1} ? {0} : {1}",
        "rr",
        REAL,
        np.fmax,
        partials=lambda m, r, x, y: derivatives.either(m, m("equal", r, x)),
    ),
    # Python's own, which keep the first where a comparison with NaN is false.
    Op(
        "min",
        "smaller({0}, {1})",
        "rr",
        REAL,
        lambda x, y: np.where(y < x, y, x),
        partials=lambda m, r, x, y: derivatives.either(m, m("less", y, x))[::-1],
    ),
    Op(
        "max",
        "larger({0}, {1})",
        "rr",
        REAL,
        lambda x, y: np.where(y > x, y, x),
        partials=lambda m, r, x, y: derivatives.either(m, m("greater", y, x))[::-1],
    ),
    Op("less", "{0} < {1}", "rr", FLAG, np.less),
    Op("less_equal", "{0} <= {1}", "rr", FLAG, np.less_equal),
    Op("greater", "{0} > {1}", "rr", FLAG, np.greater),
    Op("greater_equal", "{0} >= {1}", "rr", FLAG, np.greater_equal),
    Op("equal", "{0} == {1}", "rr", FLAG, np.equal),
    Op("not_equal", "{0} != {1}", "rr", FLAG, np.not_equal),
    Op("close", "is_close({0}, {1}, {2})", "rrr", FLAG, twins.close, cost=6, library="closeness"),
    Op("isnan", "{0} != {0}", "r", FLAG, np.isnan),
    Op("isfinite", "is_finite({0})", "r", FLAG, np.isfinite),
    Op("logical_and", "{0} & {1}", "ff", FLAG, np.logical_and),
    Op("logical_or", "{0} | {1}", "ff", FLAG, np.logical_or),
    Op("logical_xor", "{0} ^ {1}", "ff", FLAG, np.logical_xor),
    Op("logical_not", "NOT({0})", "f", FLAG, np.logical_not),
    Op(
        "where",
        "where({0}, {1}, {2})",
        "frr",
        REAL,
        np.where,
        partials=lambda m, r, condition, x, y: (0, *derivatives.either(m, condition)),
        noun="chosen",
    ),
    Op("indicator", "{0} ? (real)1 : (real)0", "f", REAL, lambda x: x * 1.0),
    Op("nonzero", "{0} != (real)0", "r", FLAG, lambda x: x != 0),
    Op(
        "broadcast",
        "{0}",
        "r",
        REAL,
        lambda x: x,
        partials=lambda m, r, x: (1,),
        varies=2,
        is_lazy=True,
    ),
    # These two only mark what NumPy's type of a number would be. An integer has no -0.
    Op("as_float", "{0}", "r", REAL, lambda x: x, partials=lambda m, r, x: (1,)),
    Op(
        "as_int",
        "{0} + (real)0",
        "r",
        REAL,
        lambda x: x + 0,
        precedence=2,
        partials=lambda m, r, x: (1,),
    ),
    # (the number that holds it, a value, 1 on the paths that count, a level, a side): a quantile
    # across paths, an edge of the paths near it, or its slope in the level. The value is infinite
    # on the other paths. The host finds it before the run.
    Op("ranked", "{0}", "rrrrr", REAL, lambda found, *_: found, noun="quantile"),
    # The first, with the derivative of the second.
    Op("sloped_as", "{0}", "rr", REAL, lambda x, _: x, partials=lambda m, r, x, y: (0, 1)),
    # The same value, with no derivative.
    Op("held", "{0}", "r", REAL, lambda x: x),
    # (a value, what 0 gives): NaN if it is negative. A `where` would be taken for a jump.
    Op(
        "above_zero",
        "above_zero({0}, {1})",
        "rr",
        REAL,
        lambda x, at_zero: np.where(x > 0, x, np.where(x == 0, at_zero, np.nan)),
        library="above_zero",
        partials=lambda m, r, x, at_zero: (1, 0),
    ),
    # (a gap, a slope): the share of a comparison that holds, from 0 to 1. See `softening.py`.
    Op(
        "ramp",
        "ramp({0}, {1})",
        "rr",
        REAL,
        lambda gap, slope: np.fmin(np.fmax(gap * slope + 0.5, 0), 1),
        cost=3,
        library="ramps",
        partials=lambda m, r, gap, slope: (m("where", derivatives.is_between(m, r), slope, 0), 0),
        noun="share",
    ),
    # (a share, a value, another): the first where the share is 1, and the second where it is 0.
    Op(
        "blend",
        "blend({0}, {1}, {2})",
        "rrr",
        REAL,
        lambda p, a, b: np.where(p >= 1, a, np.where(p > 0, b + p * (a - b), b)),
        cost=4,
        library="ramps",
        partials=derivatives.blend_partials,
        noun="blended",
    ),
    # (a fitted value, the share of its filter): the value, with a derivative by the share.
    Op(
        "reweighted",
        "{0}",
        "rr",
        REAL,
        lambda fitted, share: fitted,
        smooth=tuple,
        adjoint=derivatives.reweighted_adjoint,
    ),
    Op("to_integer", "to_integer({0})", "r", INTEGER, twins.to_integer),
    Op("from_integer", "(real)({0})", "i", REAL, lambda x: x * 1.0, is_free=True),
    Op(
        "offset",
        "{0} + {1} * {2}",
        "iii",
        INTEGER,
        lambda base, n, stride: base + n * stride,
        is_free=True,
        noun="index",
    ),
    Op("where_integer", "first_lane({0}) ? {1} : {2}", "fii", INTEGER, np.where),
    Op(
        "load",
        "load({0}, {1})",
        "ai",
        REAL,
        twins.gather,
        cost=3,
        library="arrays",
        smooth=at(0),
        adjoint=derivatives.read_adjoint("load", "store"),
        tangent=derivatives.linear_tangent("load", 0),
        is_taped=True,
        noun="entry",
    ),
    Op(
        "gather",
        "gather({0}, {1})",
        "ar",
        REAL,
        twins.gather,
        cost=15,
        library="arrays",
        smooth=at(0),
        adjoint=derivatives.read_adjoint("gather", "put"),
        tangent=derivatives.linear_tangent("gather", 0),
        is_taped=True,
        noun="entry",
    ),
    Op(
        "store",
        "store({0}, {1}, {2}, {3})",
        "airf",
        ARRAY,
        twins.put,
        cost=3,
        library="arrays",
        form=Form.ARRAY,
        source=0,
        smooth=at(0, 2),
        adjoint=derivatives.write_adjoint("load", "store"),
        tangent=derivatives.linear_tangent("store", 0, 2),
        noun="entries",
    ),
    Op(
        "put",
        "put({0}, {1}, {2}, {3})",
        "arrf",
        ARRAY,
        twins.put,
        cost=15,
        library="arrays",
        form=Form.ARRAY,
        source=0,
        smooth=at(0, 2),
        adjoint=derivatives.write_adjoint("gather", "put"),
        tangent=derivatives.linear_tangent("put", 0, 2),
        noun="entries",
    ),
    Op(
        "normal_cdf",
        "normal_cdf({0})",
        "r",
        REAL,
        twins.special("ndtr"),
        cost=100,
        library="gaussian",
        partials=lambda m, r, x: (m("normal_pdf", x),),
    ),
    Op(
        "normal_pdf",
        "normal_pdf({0})",
        "r",
        REAL,
        twins.normal_pdf,
        cost=30,
        library="gaussian",
        partials=lambda m, r, x: (-x * r,),
    ),
    Op(
        "normal_ppf",
        "normal_ppf({0})",
        "r",
        REAL,
        twins.special("ndtri"),
        cost=400,
        library="gaussian",
        partials=lambda m, r, x: (1 / m("normal_pdf", r),),
    ),
    Op(
        "poisson",
        "poisson({0}, {1})",
        "rr",
        REAL,
        twins.poisson,
        cost=1000,
        library="poisson",
        jumps=True,
    ),
    Op(
        "binomial",
        "binomial({0}, {1}, {2})",
        "rrr",
        REAL,
        twins.binomial,
        cost=1000,
        library="binomial",
        jumps=True,
    ),
    _gamma_draw(
        "gamma_ppf",
        twins.gamma_ppf,
        lambda m, r, u, a: (0, m("chain", r, m("log_gamma_slope", u, a))),
    ),
    _gamma_draw(
        "log_gamma_ppf", twins.log_gamma_ppf, lambda m, r, u, a: (0, m("log_gamma_slope", u, a))
    ),
    _gamma_draw("log_gamma_slope", twins.log_gamma_slope, None),
    # (a chi-square draw, its df, its nonc): the draw, which moves with nonc as its quantile does.
    Op(
        "non_central",
        "{0}",
        "rrr",
        REAL,
        lambda x, *_: x,
        partials=lambda m, r, x, df, nonc: (1, 0, m("non_central_slope", x, df, nonc)),
    ),
    Op(
        "non_central_slope",
        "non_central_slope({0}, {1}, {2})",
        "rrr",
        REAL,
        twins.non_central_slope,
        cost=500,
        library="non_central",
    ),
    # Its adjoint by the table is `scatter`.
    Op(
        "take",
        "take({0}, {1})",
        "tr",
        REAL,
        twins.take,
        cost=15,
        library="tables",
        smooth=at(0),
        adjoint=lambda sweep, value, g: sweep.scatter(value, g),
        pull_back=derivatives.take_pull_back,
        tangent=derivatives.linear_tangent("take", 0),
        push_forward=derivatives.take_push_forward,
        noun="entry",
    ),
    Op(
        "piece",
        "search({0}, {1}, true)",
        "tr",
        REAL,
        twins.search("right"),
        cost=80,
        library="tables",
    ),
    # An adjoint times a derivative. Where the adjoint is 0, a NaN beside it must not spread.
    Op(
        "chain",
        "chain({0}, {1})",
        "rr",
        REAL,
        lambda g, p: np.where(g == 0, 0, g * p),
        cost=2,
        partials=derivatives.chain_partials,
        noun="adjoint",
    ),
    # The adjoint of `take`. As a sum over paths it goes to the table's entry at the index.
    # The shortcut is for an index that is alike on all paths.
    Op(
        "scatter",
        "scatter({0}, {1}, {2})",
        "trr",
        REAL,
        lambda table, index, g: g,
        cost=30,
        form=Form.SCATTER,
        shortcut="sum_up_at({0}, {1}, {2})",
        on_paths=twins.scattered,
        shown_as=2,
    ),
    Op(
        "count_below",
        "search({0}, {1}, false)",
        "tr",
        REAL,
        twins.search("left"),
        cost=80,
        library="tables",
        jumps=True,
    ),
    Op(
        "count_up_to",
        "search({0}, {1}, true)",
        "tr",
        REAL,
        twins.search("right"),
        cost=80,
        library="tables",
        jumps=True,
    ),
)

OPS = {op.name: op for op in _TABLE}
