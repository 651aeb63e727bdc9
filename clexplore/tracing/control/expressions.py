"""What a rewritten function calls for `and`, `or`, `not`, `in` and a conditional expression, and
in place of Python's functions that branch or convert.
"""

import builtins
import math
import operator
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from clexplore.tracing.arrays import Array, lazy_formula
from clexplore.tracing.casts import BOOL, FLOAT, INT, cast, kind_of_cell
from clexplore.tracing.control import branches, statements
from clexplore.tracing.control.branches import truth
from clexplore.tracing.control.exits import RETURN, Exit, Signal
from clexplore.tracing.control.merging import is_single
from clexplore.tracing.control.rounds import RowLabel, enumerated, zipped
from clexplore.tracing.labelled import Labelled
from clexplore.tracing.lists import Listed
from clexplore.tracing.masks import Picked
from clexplore.tracing.mixed import Mixed
from clexplore.tracing.origins import Origin
from clexplore.tracing.recorder import current, here
from clexplore.tracing.values import (
    Number,
    PathValue,
    Scalar,
    apply,
    from_python,
    is_flag,
    origin,
)

Later = Callable[[], object]
"""An operand that is evaluated only if it is needed."""


def either(test: object, then: Later, otherwise: Later) -> object:
    """`then() if test else otherwise()`."""
    condition = truth(test)
    if type(condition) is PathValue:
        return branches.either(condition, then, otherwise)
    return then() if condition else otherwise()


def both(first: object, second: Later) -> object:
    """`first and second()`."""
    return either(first, second, lambda: first)


def one_of(first: object, second: Later) -> object:
    """`first or second()`."""
    return either(first, lambda: first, second)


def negated(value: object) -> bool | PathValue:
    """`not value`."""
    condition = truth(value)
    return from_python(~condition) if type(condition) is PathValue else not condition


def contains(item: object, container: Any) -> object:
    """`item in container`."""
    if type(item) in (PathValue, RowLabel) and isinstance(
        container, tuple | list | set | frozenset | dict | range
    ):
        return _any(item == each for each in container)
    return item in container


def identical(a: object, b: object) -> object:
    """`a is b`."""
    if type(a) is RowLabel and type(b) is not RowLabel:
        return a.tested(lambda label: label is b)
    if type(b) is bool and type(a) is PathValue and a.is_flag and Origin.PYTHON in origin(a):
        return a if b else ~a
    if type(b) is bool and type(a) is Number and a.is_flag:
        a.recorder.doubt("tests a comparison with `is`")
    return a is b


def subject(value: object) -> object:
    """Check the subject of a `match`, whose patterns would mistake a stand-in for another type."""
    for each in value if type(value) is tuple else [value]:
        if type(each) in (PathValue, RowLabel):
            raise current("match").flow.refusal(
                f"{here()}: `match` cannot choose by a value that differs by path or by round. "
                "Write `if` and `elif`."
            )
    return value


def _asking(
    question: Callable[..., object], of_numbers: Callable[..., object]
) -> Callable[..., object]:
    """Wrap a question about a type, such as `isinstance`, which a stand-in would answer wrongly."""

    def ask(*args: object, **options: object) -> object:
        if args and type(args[0]) is RowLabel:
            return args[0].tested(lambda label: question(label, *args[1:]))
        return (of_numbers if args and type(args[0]) is PathValue else question)(*args, **options)

    return ask


def _of_stand_ins(
    question: Callable[..., object], traced: Callable[..., object]
) -> Callable[..., object]:
    """Wrap a test for NaN, which pandas would not see in a `Number`."""

    def ask(*args: object, **options: object) -> object:
        is_known = len(args) == 1 and type(args[0]) is Number
        return bool(traced(*args)) if is_known else question(*args, **options)

    return ask


def _is_instance(value: PathValue, kind: Any) -> bool:
    return isinstance({BOOL: True, INT: 0}.get(kind_of_cell(value), np.float64(0)), kind)


def _type(*args: Any, **options: object) -> object:
    if len(args) == 1 and isinstance(args[0], Listed):
        return args[0].kind
    if len(args) == 1 and type(args[0]) in (Number, Array, Labelled, Mixed):
        return args[0].__class__
    return type(*args, **options)


_SKIPPED = object()


def kept(test: object, item: Later, neutral: object) -> object:
    """An item of a filtered comprehension in `sum`, `any` or `all`; `neutral` if dropped."""
    condition = truth(test)
    if type(condition) is PathValue:
        return branches.either(condition, item, lambda: neutral)
    return item() if condition else _SKIPPED


def without_skipped(items: Iterable[object]) -> object:
    rest = (each for each in items if each is not _SKIPPED)
    return list(rest) if type(items) is list else rest


COMPARISONS: dict[str, Callable[..., object]] = {
    "Lt": operator.lt,
    "LtE": operator.le,
    "Gt": operator.gt,
    "GtE": operator.ge,
    "Eq": operator.eq,
    "NotEq": operator.ne,
    "Is": identical,
    "IsNot": lambda a, b: negated(identical(a, b)),
    "In": contains,
    "NotIn": lambda item, container: negated(contains(item, container)),
}


def chained(left: object, names: tuple[str, ...], following: Later, *rest: Later) -> object:
    """`a < b < c`, with the names of its comparisons."""
    right = following()
    found = COMPARISONS[names[0]](left, right)
    return both(found, lambda: chained(right, names[1:], *rest)) if rest else found


def _search(wanted: bool, values: Iterable[object], /) -> object:
    """`any` or `all`. A path stops at the item that decides, so later ones do no harm on it."""
    if (formula := lazy_formula(values)) and len(formula.shape) == 1:
        return (np.any if wanted else np.all)(values)  # type: ignore[call-overload]

    def body(value: object) -> Signal:
        return statements.branch(
            truth(value) if wanted else negated(value), lambda: Exit(RETURN, wanted)
        )

    def search() -> Signal:
        return next(filter(None, map(body, values)), Exit(RETURN, not wanted))

    return statements.function(search)


_any = partial(_search, True)


def _extreme(
    builtin: Callable[..., object], beats: Callable[..., object], *args: Any, **options: Any
) -> object:
    """`max` or `min`. As in Python, a tie or a comparison with NaN keeps the earlier item."""
    if not args or not set(options) <= {"key", "default"} or (args[1:] and "default" in options):
        return builtin(*args, **options)
    items, key = iter(args if args[1:] else args[0]), options.get("key") or (lambda item: item)
    for first in items:
        best: Any = first, key(first)
        for item in items:
            rival = item, key(item)
            if options.get("key") is None and _are_numbers(best[0], item):
                best = (apply(builtin.__name__, best[0], item),) * 2
            else:
                wins = beats(rival[1], best[1])
                wins = bool(wins) if type(wins) is Number else wins  # It counts nothing.
                best = either(wins, lambda: rival, lambda: best)  # noqa: B023
        return best[0]
    return builtin((), **options)


def _are_numbers(*values: object) -> bool:
    """Whether they are all numbers, and Python cannot know which is larger."""
    return PathValue in map(type, values) and all(is_single(x) and not is_flag(x) for x in values)


def _sum(values: Any, /, start: Any = 0) -> object:
    if type(values) is Picked:
        return start + np.sum(values)
    return start + np.sum(values, axis=0) if lazy_formula(values) else sum(values, start)


def _on_paths(
    builtin: Callable[..., object], traced: Callable[..., object]
) -> Callable[..., object]:
    """A function that calls `traced` if an argument differs by path, and else `builtin`."""

    def call(*args: Any, **options: object) -> object:
        if PathValue not in map(type, args):
            return builtin(*args, **options)
        return from_python(traced(*args, **options))

    return call


def _operation(builtin: Callable[..., object], op: str, count: int = 1) -> Callable[..., object]:
    """A function of `math` as an operation of the graph.

    A `Number` keeps its derivative, and still raises what Python would.
    """

    def call(*args: Any) -> object:
        kinds = set(map(type, args))
        if len(args) != count or kinds.isdisjoint((PathValue, Number)):
            return builtin(*args)
        if PathValue not in kinds:
            builtin(*(each.known if type(each) is Number else each for each in args))
        reals = (x * 1.0 if type(x) is Number and type(x.known) is int else x for x in args)
        return from_python(apply(op, *reals))

    return call


def _log(x: Any, *base: Any) -> object:
    if not base:
        return _operation(math.log, "log")(x)
    return np.log(x) / np.log(*base) if PathValue in map(type, (x, *base)) else math.log(x, *base)


def _isclose(a: Scalar, b: Scalar, *, rel_tol: float = 1e-9, abs_tol: float = 0.0) -> object:
    tolerance = np.maximum(rel_tol * np.maximum(abs(a), abs(b)), abs_tol)
    return (a == b) | ((abs(a - b) <= tolerance) & np.isfinite(a - b))


def _factorial(n: Scalar) -> Any:
    return np.where((n >= 0) & (n == np.floor(n)), np.rint(apply("gamma", n + 1)), np.nan)


def _permutations(n: Scalar, k: Scalar | None = None) -> object:
    return _factorial(n) if k is None else np.rint(_combinations(n, k) * _factorial(k))


def _combinations(n: Scalar, k: Scalar) -> Any:
    logs = [apply("gammaln", each + 1.0) for each in (n, k, n - k)]
    return np.where(k > n, 0, np.rint(np.exp(logs[0] - logs[1] - logs[2])))


def _norm(*coordinates: Any) -> object:
    return (
        np.hypot(*coordinates)
        if len(coordinates) == 2
        else np.sqrt(sum(x * x for x in coordinates))
    )


def _of_lists(
    builtin: Callable[..., object], traced: Callable[..., object]
) -> Callable[..., object]:
    def call(*given: Any) -> object:
        lists = list(map(list, given))
        return (traced if any(PathValue in map(type, each) for each in lists) else builtin)(*lists)

    return call


_SAME_NAME = ("exp", "expm1", "log1p", "sqrt", "cbrt", "sin", "cos", "tan", "sinh", "cosh", "tanh")
_OPERATIONS = {
    **{name: name for name in (*_SAME_NAME, "erf", "erfc", "gamma")},
    **{f"a{name}": f"arc{name}" for name in _SAME_NAME[5:]},
    "lgamma": "gammaln",
    "fabs": "absolute",
}
_OF_TWO = {"pow": "power", "atan2": "arctan2", "fmod": "fmod", "copysign": "copysign"}
_COMPOSED: dict[Callable[..., object], Callable[..., object]] = {
    float: partial(cast, kind=FLOAT),
    int: partial(cast, kind=INT),
    bool: truth,
    math.floor: lambda x: cast(np.floor(x), INT),
    math.ceil: lambda x: cast(np.ceil(x), INT),
    math.trunc: partial(cast, kind=INT),
    math.isinf: np.isinf,
    math.isfinite: np.isfinite,
    math.isclose: _isclose,
    math.log2: np.log2,
    math.log10: np.log10,
    math.exp2: np.exp2,
    math.ldexp: np.ldexp,
    math.degrees: lambda x: x * (180 / math.pi),
    math.radians: lambda x: x * (math.pi / 180),
    math.hypot: _norm,
    math.modf: np.modf,
    math.frexp: np.frexp,
    math.remainder: lambda x, y: x - np.rint(x / y) * y,
    math.isqrt: lambda x: np.floor(np.sqrt(x)),
    math.factorial: _factorial,
    math.comb: _combinations,
    math.perm: _permutations,
}

REPLACED: dict[object, Callable[..., object]] = {
    **{builtin: _on_paths(builtin, traced) for builtin, traced in _COMPOSED.items()},
    **{
        getattr(math, name): _operation(getattr(math, name), op) for name, op in _OPERATIONS.items()
    },
    **{getattr(math, name): _operation(getattr(math, name), op, 2) for name, op in _OF_TWO.items()},
    math.log: _log,
    math.fsum: _of_lists(math.fsum, sum),
    math.dist: _of_lists(
        math.dist, lambda p, q: _norm(*(a - b for a, b in zip(p, q, strict=True)))
    ),
    builtins.max: partial(_extreme, max, operator.gt),
    builtins.min: partial(_extreme, min, operator.lt),
    builtins.any: _any,
    builtins.all: partial(_search, False),
    builtins.sum: _sum,
    len: lambda value, /: value.size if type(value) is Picked else len(value),
    type: _type,
    isinstance: _asking(isinstance, _is_instance),
    np.isscalar: _asking(np.isscalar, lambda _: True),
    math.isnan: _of_stand_ins(_on_paths(math.isnan, np.isnan), np.isnan),
    pd.isna: _of_stand_ins(_asking(pd.isna, np.isnan), np.isnan),
    pd.notna: _of_stand_ins(_asking(pd.notna, lambda x: ~np.isnan(x)), lambda x: ~np.isnan(x)),
    enumerate: enumerated,
    zip: zipped,
}
