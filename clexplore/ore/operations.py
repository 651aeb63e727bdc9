"""ORE's op codes, and what each adds to the graph."""

from collections.abc import Sequence
from enum import IntEnum

from clexplore.bounds import limits, past_limit
from clexplore.errors import InputError, UnknownNameError, UsageError, suggestion
from clexplore.graph.builder import Builder
from clexplore.regression.basis import MEAN, Basis, Regression


class OpCode(IntEnum):
    """The operations that `Context.apply_operation` takes, with ORE's numbers and names.

    ORE's `None` is spelt `None_` here.

    Example:
        >>> OpCode(6)
        <OpCode.ConditionalExpectation: 6>
    """

    None_ = 0
    Add = 1
    Subtract = 2
    Negative = 3
    Mult = 4
    Div = 5
    ConditionalExpectation = 6
    IndicatorEq = 7
    IndicatorGt = 8
    IndicatorGeq = 9
    Min = 10
    Max = 11
    Abs = 12
    Exp = 13
    Sqrt = 14
    Log = 15
    Pow = 16
    NormalCdf = 17
    NormalPdf = 18
    Frac = 19
    Round = 20


_PLAIN = {
    OpCode.Subtract: "subtract", OpCode.Negative: "negative", OpCode.Mult: "multiply",
    OpCode.Div: "divide", OpCode.Min: "fmin", OpCode.Max: "fmax", OpCode.Abs: "absolute",
    OpCode.Exp: "exp", OpCode.Sqrt: "sqrt", OpCode.Log: "log", OpCode.Pow: "power",
    OpCode.NormalCdf: "normal_cdf", OpCode.NormalPdf: "normal_pdf",
}  # fmt: skip
_UNARY = {0, 3, 12, 13, 14, 15, 17, 18, 19}


def op_code(given: int | str) -> OpCode:
    """The op code with this number, or with this label as ORE logs it."""
    try:
        return (
            OpCode["None_" if given == "None" else given]
            if isinstance(given, str)
            else OpCode(given)
        )
    except (KeyError, ValueError):
        raise UnknownNameError(
            f"There is no op code {given!r}; they are 0 to 20. "
            f"{suggestion(given, OpCode.__members__)}"
        ) from None


def check_arity(code: OpCode, count: int) -> None:
    least = {OpCode.Add: 1, OpCode.ConditionalExpectation: 2}.get(code)
    exact = 1 if code in _UNARY else 2
    if count < least if least else count != exact:
        wanted = f"at least {least}" if least else str(exact)
        raise UsageError(f"{code.name} takes {wanted} arguments, not {count}.")


class Operations:
    """Adds the graph's nodes for each op code.

    `tolerance` is the node that holds the relative tolerance of ORE's comparisons.
    """

    def __init__(self, builder: Builder, tolerance: int, paths: int, order: int) -> None:
        self._builder, self._tolerance, self._paths, self._order = builder, tolerance, paths, order
        self._means: set[int] = set()
        """Values that kernels compute but that ORE counts as deterministic."""

    def _is_deterministic(self, node: int) -> bool:
        return not self._builder.nodes[node].varies or node in self._means

    def apply(self, code: OpCode, args: Sequence[int]) -> int:
        if code == OpCode.ConditionalExpectation:
            return self._expectation(args[0], args[1], args[2:])
        result = (
            self._builder.apply(_PLAIN[code], *args)
            if code in _PLAIN
            else self._compound(code, args)
        )
        if all(map(self._is_deterministic, args)):
            self._means.add(result)
        return result

    def _compound(self, code: OpCode, args: Sequence[int]) -> int:
        apply, first = self._builder.apply, args[0]
        if code in (OpCode.None_, OpCode.Add):
            for other in args[1:]:
                first = apply("add", first, other)
            return first
        if code == OpCode.Frac:
            return apply("subtract", first, apply("trunc", first))
        if code == OpCode.Round:
            return self._rounded(*args)
        close = apply("close", *args, self._tolerance)
        if code == OpCode.IndicatorGt:
            return apply("logical_and", apply("greater", *args), apply("logical_not", close))
        return (
            apply("logical_or", apply("greater", *args), close)
            if code == OpCode.IndicatorGeq
            else close
        )

    def _rounded(self, value: int, decimals: int) -> int:
        """Halves go away from zero, as in QuantLib's ClosestRounding."""
        apply, whole = self._builder.apply, self._builder.whole
        scale = apply("power", whole(10), decimals)
        scaled = apply("multiply", value, scale)
        fraction = apply("subtract", scaled, apply("trunc", scaled))
        carry = apply("trunc", apply("add", fraction, fraction))
        return apply("divide", apply("add", apply("trunc", scaled), carry), scale)

    def _expectation(self, regressand: int, where: int, regressors: Sequence[int]) -> int:
        builder = self._builder
        if self._is_deterministic(regressand):
            return regressand
        given = [node for node in regressors if not self._is_deterministic(node)]
        if not given:
            mean = builder.expect(regressand, builder.whole(1), [], Regression(MEAN, is_mean=True))
            self._means.add(mean)
            return mean
        if not builder.is_flag(where):
            where = builder.apply(
                "logical_not", builder.apply("close", where, builder.whole(0), self._tolerance)
            )
        return builder.expect(regressand, where, given, Regression(self._basis(len(given))))

    def _basis(self, regressors: int) -> Basis:
        if not self._order:
            raise InputError("A conditional expectation needs a regression_order of 1 or more.")
        for order in range(min(self._order, self._paths), 0, -1):
            if (basis := Basis(regressors, order)).size <= self._paths:
                if basis.size > limits.basis_terms:
                    raise past_limit(
                        f"This regression has {basis.size:,} basis terms", "basis_terms"
                    )
                return basis
        raise InputError(
            f"{regressors} regressors need at least {regressors + 1} paths, and n is {self._paths}."
        )
