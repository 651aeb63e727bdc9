"""The stand-ins for single values: `PathValue` differs by path, `Number` does not."""

import math
import numbers
import operator
import sys
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, TypeVar, final

import numpy as np
from numpy.typing import DTypeLike, NDArray

from clexplore.errors import InputError, UsageError
from clexplore.graph.labels import Labels
from clexplore.graph.ops import OPS, REAL
from clexplore.graph.ssa import BY_PATH
from clexplore.tracing.operators import Operators
from clexplore.tracing.origins import Origin, origin_of
from clexplore.tracing.recorder import Recorder, active, here, is_at_a_test, is_inside_pandas
from clexplore.tracing.steps import Steps

PLAIN = (float, int, np.floating, np.integer, np.bool_)

NOT_IN_PANDAS = (
    "pandas cannot hold values that differ by path. Take .to_numpy() of the Series or frame, and "
    "use NumPy's functions: frame.to_numpy() @ z."
)

_BY_ROUND = (
    "Python asks for one value here, and this one is known only as the run goes, such as the index "
    "of a loop that is traced once. Use it in arithmetic, in a condition, in cx.range or as the "
    "index of one entry or row. Or write that loop with range(), which traces every round."
)

_A_STATISTIC = (
    "Python or a library asks for one plain number here, and a statistic across the paths is known "
    "only after the run. Return it, and do this outside the function. For a solver such as brentq, "
    "call the vectorised function from the solver, with a seed."
)

_COUNT_OR_EITHER = (
    "on some paths or rounds this + counts, and on others it joins two of NumPy's truth values, "
    "where it means `or`. Write 1 * a + b to count, or np.logical_or(a, b)."
)

LARGEST_EXACT_INT = 2**53

_Given = TypeVar("_Given")

KEEP_WHOLE = frozenset(
    ("add", "subtract", "multiply", "floor_divide", "remainder", "power", "negative", "absolute",
     "sign", "square", "minimum", "maximum", "fmin", "fmax", "min", "max", "where", "indicator",
     "fmod")
)  # fmt: skip

# NumPy's arithmetic on two truth values gives a truth value.
ON_FLAGS = {
    "add": "logical_or",
    "maximum": "logical_or",
    "multiply": "logical_and",
    "minimum": "logical_and",
    "fmax": "logical_or",
    "fmin": "logical_and",
}


def _arithmetic(op: str, reflected: bool = False) -> Callable[[Any, Any], Any]:
    """A fast form of `apply` for + - * and / on real numbers, which most of a long trace is."""

    def operate(self: Any, other: Any) -> Any:
        recorder: Recorder = self.recorder
        kind, is_active = type(other), recorder is active.get()
        is_traced = kind is Number or kind is PathValue
        is_usual = other.recorder is recorder if is_traced else kind in _USUAL
        is_usual = is_usual and (kind is not int or abs(other) <= LARGEST_EXACT_INT)
        is_usual = is_usual and self.node not in recorder.sometimes_flags
        if not is_usual or not is_active or recorder.nodes[self.node].gives != REAL:
            return self._operate(op, *((other, self) if reflected else (self, other)))
        recorder.locate()
        own, its = self.node, other.node if is_traced else recorder.literal(other)
        node = recorder.apply(op, its, own) if reflected else recorder.apply(op, own, its)
        if kind is PathValue or type(self) is PathValue:
            return PathValue(recorder, node)
        return _number(recorder, node, op, (other, self) if reflected else (self, other))

    return operate


class Value(Operators):
    """A stand-in for a single value: one node of the graph that is being recorded."""

    __slots__ = ("node", "recorder")
    shape, ndim, size = (), 0, 1

    def __init__(self, recorder: Recorder, node: int) -> None:
        self.recorder = recorder
        self.node = node

    __add__, __radd__ = _arithmetic("add"), _arithmetic("add", True)
    __sub__, __rsub__ = _arithmetic("subtract"), _arithmetic("subtract", True)
    __mul__, __rmul__ = _arithmetic("multiply"), _arithmetic("multiply", True)
    __truediv__, __rtruediv__ = _arithmetic("divide"), _arithmetic("divide", True)

    @property
    def is_flag(self) -> bool:
        return self.recorder.is_flag(self.node)

    def _operate(self, op: str, *operands: Any) -> Any:
        for operand in operands:
            if type(operand) not in _USUAL and not isinstance(operand, _SINGLE):
                return self._with_others(op, operands)
        if op == "add" and all(map(is_flag, operands)) and PathValue in map(type, operands):
            return _sum_of_flags(*operands)
        return apply(op, *operands)

    def _with_others(self, op: str, operands: tuple[object, ...]) -> object:
        return super()._operate(op, *operands)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        """Record a ufunc on single values at once, and pass any other to its handler."""
        op = _DIRECT.get(ufunc) if method == "__call__" and not options else None
        if op and _USUAL.issuperset(map(type, operands)):
            if op in _REFLECTED and type(operands[0]) is np.float64:
                return _REFLECTED[op](self, operands[0])
            if not (op in _BY_TYPE or (op in ON_FLAGS and all(map(is_flag, operands)))):
                return apply(op, *operands)
        return super().__array_ufunc__(ufunc, method, *operands, **options)

    def __copy__(self) -> "Value":
        return self

    def __deepcopy__(self, memo: object) -> "Value":
        return self

    def __round__(self, decimals: int | None = None) -> Any:
        found = super().__round__(decimals)
        return from_python(found) if decimals is None else found

    def item(self) -> "Value":
        return from_python(self)

    copy, squeeze, tolist = __copy__, __copy__, item
    real = T = property(__copy__)

    def reshape(self: Any, *shape: Any) -> Any:
        return np.reshape(self, shape[0] if len(shape) == 1 else shape)

    def ravel(self) -> Any:
        return self.reshape(1)

    flatten = ravel


Scalar = Value | int | float
"""A single value, traced or plain. A bool or one of NumPy's scalars passes too."""

_SINGLE = (Value, *PLAIN)


def _refusal(action: str, remedy: str) -> Callable[..., NoReturn]:
    """A method that raises an error: Python needs one value, and the stand-in has many."""

    def refuse(value: Value, *_: object, **__: object) -> NoReturn:
        if is_inside_pandas():
            raise UsageError(f"{here()}: {NOT_IN_PANDAS}")
        if (node := value.recorder.nodes[value.node]).varies != BY_PATH:
            is_statistic = value.recorder.front and not node.loops
            reason = _A_STATISTIC if is_statistic else _BY_ROUND
            raise value.recorder.flow.refusal(f"{here()}: {reason}")
        raise UsageError(f"{here()}: this value differs by path, so {action}. {remedy}")

    return refuse


_ITEM_ASSIGNMENT = "To store it in an array, make that array with cx.zeros(shape)."


@final
class PathValue(Value):
    """A number or truth value that Python cannot know: it differs by path, or by round."""

    __slots__ = ()

    __bool__ = _refusal(
        "Python cannot branch on it here",
        "A model's own `if` and `while` can, but not a library's, a comprehension's, one with a "
        "`yield` or a late `:=`, or one whose source is missing or has changed. There, write "
        "np.where(condition, a, b); for max() and min(), np.maximum(a, b) and np.minimum(a, b); "
        "for `and`, `or` and `not`, (a) & (b), (a) | (b) and ~(a); and for sorted(), "
        "np.sort(np.stack(values)).",
    )
    __float__ = __complex__ = _refusal(
        "it is not one float",
        "Use NumPy's functions in place of math's (np.exp for math.exp), and drop float(): "
        f"the value itself works in arithmetic. {_ITEM_ASSIGNMENT}",
    )
    __int__ = __floor__ = __ceil__ = __trunc__ = _refusal(
        "it is not one int", f"Write np.floor(x), np.ceil(x) or np.trunc(x). {_ITEM_ASSIGNMENT}"
    )
    __index__ = __hash__ = _refusal(
        "it cannot be an index, a key or a count",
        "For table[x], write cx.take(table, x) or np.interp(x, grid, table). For range(x), "
        "write cx.range(x).",
    )
    __array__ = _refusal(
        "a plain NumPy array cannot hold it",
        "For a list of values, write np.stack(values) first. "
        "For matrix.dot(x), write matrix @ x. For a draw, write cx.poisson, cx.gamma and the like. "
        "For table[x], write cx.take(table, x). docs/models.md lists what works of NumPy and "
        f"SciPy. {_ITEM_ASSIGNMENT}",
    )

    def __repr__(self) -> str:
        return f"<path value: {self.recorder.nodes[self.node].op}>"

    def __str__(self) -> str:
        """Refuse for a loop's index, whose text as a key would be the same in every round."""
        node = self.recorder.nodes[self.node]
        if node.varies != BY_PATH and node.loops and not self.recorder.describing:
            raise self.recorder.flow.refusal(f"{here()}: {_BY_ROUND}")
        front = self.recorder.front
        return front.text(self, "") if front and not self.recorder.describing else repr(self)

    def __format__(self, layout: str) -> str:
        if self.recorder.describing:
            return str(self)
        front = self.recorder.front
        return front.text(self, layout) if front else super().__format__(layout)


def _reading(function: Callable[..., object], escapes: bool = False) -> Callable[..., Any]:
    """A method that applies `function` to the value of a `Number`."""
    return lambda self, *args: function(self.read(escapes), *args)


def _rounding(function: Callable[..., object]) -> Callable[..., Any]:
    """The same for a function that gives a whole number."""

    def method(self: "Number", *args: object) -> object:
        self.steps.note_rounding(self.node)
        return function(self.read(escapes=False), *args)

    return method


@final
class Number(Value):
    """A stand-in for a parameter, or for a number computed from parameters.

    It can change between runs without a new build. It knows its present value, and gives that to
    Python when asked.
    """

    __slots__ = ("known",)

    def __init__(self, recorder: Recorder, node: int, known: float) -> None:
        self.recorder, self.node, self.known = recorder, node, known

    def read(self, escapes: bool = True) -> float:
        """Give Python the value. From then on the trace is valid only for this value.

        `escapes` says that Python may compute with it, where no derivative can follow.
        """
        self.recorder.assumed[self.node] = np.float64(self.known).tobytes()
        if escapes:
            self.recorder.escaped.add(self.node)
        return self.known

    @property
    def steps(self) -> Steps:
        """Those of its trace, set to the user's line."""
        self.recorder.locate()
        return self.recorder.steps

    def tested(self) -> bool:
        """Its truth, for a condition of the user's."""
        self.steps.note_test(self.node, bool(self.known))
        return bool(self.read(escapes=False))

    def __bool__(self) -> bool:
        if self.recorder.steps.hashed and self.known:
            for key in self.recorder.steps.keys_in(self.node):
                self.steps.note_rounding(key)
        return self.tested() if is_at_a_test(sys._getframe(1)) else bool(self.read(escapes=False))

    def __hash__(self) -> int:
        self.recorder.steps.hashed.add(self.node)
        return hash(self.read(escapes=False))

    # Code that asks isinstance(vol, float) must take the branch that it takes for the number.
    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.known)

    __float__ = _reading(float, escapes=True)
    __complex__ = _reading(complex, escapes=True)
    __int__ = _rounding(int)
    __floor__ = _rounding(math.floor)
    __ceil__ = _rounding(math.ceil)
    __trunc__ = _rounding(math.trunc)
    __round__ = _rounding(round)
    __repr__ = _reading(repr)
    __str__ = _reading(str)
    __format__ = _reading(format)
    __lshift__ = _reading(operator.lshift)
    __rshift__ = _reading(operator.rshift)

    def __index__(self) -> int:
        if self.recorder.front:
            self.recorder.front.check_index(self)
        if not float(self.known).is_integer():
            node = self.recorder.nodes[self.node]
            labels = Labels(tuple(self.recorder.parameters))
            name = labels[node.attribute] if node.op == "parameter" else "this"
            raise InputError(
                f"{here()}: {name} is used as a count or an index, so it must be a whole "
                f"number, not {self.known}."
            )
        self.note_count()
        return int(self.read(escapes=False))

    def __pow__(self, exponent: Any, modulus: Any = None) -> Any:
        if modulus is None:
            return self._operate("power", self, exponent)
        return pow(*map(operator.index, (self, exponent, modulus)))

    def note_count(self) -> None:
        self.recorder.counted.add(self.node)
        self.steps.note_index(self.node)

    def __array__(
        self, dtype: DTypeLike | None = None, copy: bool | None = None
    ) -> NDArray[np.generic]:
        return np.array(self.read(), dtype=dtype)

    def __getattr__(self, name: str) -> object:
        if name.startswith("_") or not hasattr(self.known, name):
            raise AttributeError(f"{type(self.known).__name__!r} object has no attribute {name!r}")
        return getattr(self.read(), name)

    def _with_others(self, op: str, operands: tuple[object, ...]) -> object:
        if op == "multiply" and any(isinstance(x, list | tuple | str) for x in operands):
            return NotImplemented  # `[0.0] * steps` repeats the list.
        is_pythons = op in ("equal", "not_equal") and not isinstance(self.known, np.generic)
        if is_pythons and any(isinstance(x, list | tuple) for x in operands):
            return op == "not_equal"
        return super()._with_others(op, operands)


numbers.Real.register(Number)

_USUAL = frozenset((PathValue, Number, float, int, np.float64))
_IN_PYTHON: dict[str, Callable[..., float]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "negative": operator.neg,
}
"""Python's operators, where they give NumPy's bits in a fraction of its time."""
_REFLECTED = {op: _arithmetic(op, True) for op in ("add", "subtract", "multiply", "divide")}
_GROWING: dict[str, Callable[..., int]] = {
    "multiply": operator.mul,
    "power": operator.pow,
    "square": lambda x: x * x,
}
"""The operations that soon take an integer past a double's digits."""
_ON_INTS: dict[str, Callable[..., int]] = {
    **_GROWING, "add": operator.add, "subtract": operator.sub, "remainder": operator.mod,
    "floor_divide": operator.floordiv, "equal": operator.eq, "not_equal": operator.ne,
}  # fmt: skip
_LARGEST_EXACT, _LARGEST_EXPONENT = float(LARGEST_EXACT_INT), 100_000
_BY_TYPE = ("floor", "ceil", "trunc")
"""Ufuncs that leave an integer as it is."""
_DIRECT = {ufunc: name for name in OPS if isinstance(ufunc := getattr(np, name, None), np.ufunc)}


def is_flag(value: object) -> bool:
    """Whether a value is a truth value, traced or plain."""
    return value.is_flag if isinstance(value, Value) else isinstance(value, bool | np.bool_)


def from_python(value: _Given) -> _Given:
    """Note that a value would be Python's own bool or float, and not NumPy's."""
    return with_origin(value, Origin.PYTHON)


def with_origin(value: _Given, found: Origin) -> _Given:
    if isinstance(value, PathValue):
        value.recorder.origins[value.node] = found
    return value


def origin(value: object) -> Origin:
    if type(value) is PathValue:
        return origin_of(value.recorder, value.node)
    return Origin.NUMPY if issubclass(type(value), np.generic) else Origin.PYTHON


def _sum_of_flags(a: Any, b: Any) -> Scalar:
    origins = origin(a), origin(b)
    if Origin.NUMPY in origins:
        return apply("add", a, b)
    if Origin.EITHER in origins:
        raise UsageError(f"{here()}: {_COUNT_OR_EITHER}")
    return apply("add", apply("indicator", a), b)


def node_of(recorder: Recorder, value: object) -> int:
    """The node of a single value. A plain number is added to the graph."""
    if isinstance(value, Value):
        if value.recorder is not recorder:
            raise foreign_value()
        return value.node
    if isinstance(value, np.ndarray) and not value.ndim:
        value = value.item()
    if isinstance(value, PLAIN):
        return recorder.literal(value)
    raise UsageError(f"{here()}: one number is needed here, not a {type(value).__name__}.")


def foreign_value() -> UsageError:
    """The error for a stand-in that belongs to another trace."""
    return UsageError(
        f"{here()}: this value was kept from another model's trace, or from an earlier run. "
        "A cache, a global or a dict may have held on to it. Compute it inside this model, or "
        "pass run.values(name) in with cx.pathwise."
    )


def apply(op: str, *operands: Scalar) -> Scalar:
    """Apply an operation of `graph.ops` to single values, and record it if any is traced."""
    kinds = tuple(map(type, operands))
    on_paths = PathValue in kinds
    if not on_paths and Number not in kinds:
        return _computed(op, operands)
    recorder = active.get()
    if recorder is None:
        raise foreign_value()
    recorder.locate()
    if not on_paths and any(type(x) is int and abs(x) > LARGEST_EXACT_INT for x in operands):
        return _of_huge_int(op, operands)
    if op == "power" and type(exponent := operands[1]) is int and 2 <= exponent <= 4:
        return _small_power(operands[0], exponent)
    if op == "power" and type(operands[1]) is float and operands[1] == 0.5:
        return apply("sqrt", operands[0])  # As in NumPy. `pow` is slow, and not correctly rounded.
    if op == "add" and (recorder.sometimes_flags or not on_paths):
        _check_sum(recorder, operands)
    if on_paths and op in ON_FLAGS and is_flag(operands[0]) and is_flag(operands[1]):
        op = ON_FLAGS[op]
    if op == "absolute" and type(operands[0]) is PathValue and operands[0].is_flag:
        return operands[0]
    node = recorder.apply(op, *[node_of(recorder, operand) for operand in operands])
    if on_paths:
        return PathValue(recorder, node)
    return _number(recorder, node, op, operands)


def _check_sum(recorder: Recorder, operands: Sequence[Any]) -> None:
    if PathValue not in map(type, operands):
        if all(map(is_flag, operands)):
            recorder.doubt("adds two truth values, which Python counts and NumPy does not")
        return
    unsure = [type(x) is PathValue and x.node in recorder.sometimes_flags for x in operands]
    may_be_flags = all(map(operator.or_, unsure, map(is_flag, operands)))
    if any(unsure) and may_be_flags and any(Origin.NUMPY in origin(x) for x in operands):
        raise UsageError(f"{here()}: {_COUNT_OR_EITHER}")


def _number(recorder: Recorder, node: int, op: str, operands: Sequence[Any]) -> Number | int:
    recorder.spend()
    known = [each.known if type(each) is Number else each for each in operands]
    is_float = isinstance(known[0], float) or isinstance(known[-1], float)
    if is_float and op in _IN_PYTHON and (op != "divide" or known[1]):
        return Number(recorder, node, np.float64(_IN_PYTHON[op](*map(float, known))))
    key = node, *map(type, known)  # A loop computes the same drift in every round.
    if key not in recorder.computed:
        recorder.computed[key] = _computed(op, known)
    found = Number(recorder, node, recorder.computed[key])
    if type(found.known) is not int or op not in _GROWING or _is_exact(found):
        return found
    for number in (each for each in operands if type(each) is Number):
        number.read()
    return found.known


def _is_exact(number: Number) -> bool:
    """Whether a double holds an integer. If not, Python computes with it instead of the host."""
    size = Number(number.recorder, number.recorder.apply("absolute", number.node), 0.0)
    size.known = float(min(abs(number.known), LARGEST_EXACT_INT))
    return bool(size < _LARGEST_EXACT)


def _of_huge_int(op: str, operands: Sequence[Any]) -> Scalar:
    """With a float it becomes one, as in Python. With another integer, Python does the work."""
    if op in _ON_INTS and all(isinstance(each, int) for each in operands):
        return _ON_INTS[op](*(each.read() if type(each) is Number else each for each in operands))
    return apply(op, *(float(each) if type(each) is int else each for each in operands))


def _small_power(base: Scalar, exponent: int) -> Scalar:
    square = apply("square", base)
    return square if exponent == 2 else apply("multiply", square, base if exponent == 3 else square)


def _computed(op: str, operands: Sequence[Any]) -> float:
    """The result on plain numbers, with the host's bits and the type that Python would give."""
    is_whole = op in KEEP_WHOLE and all(
        isinstance(x, int | np.integer | np.bool_) for x in operands[op == "where" :]
    )
    if is_whole and op in _GROWING and (op != "power" or 0 <= operands[1] <= _LARGEST_EXPONENT):
        return _GROWING[op](*map(int, operands))
    with np.errstate(all="ignore"):
        result = OPS[op].numpy(*map(np.float64, operands))
    if OPS[op].gives != REAL:
        return bool(result)
    is_whole = is_whole or op in ("as_int", "indicator")
    return int(result) if is_whole and float(result).is_integer() else np.float64(result)
