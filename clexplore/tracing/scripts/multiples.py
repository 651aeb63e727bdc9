"""Which known numbers follow from a script's `n`, and what multiple of it each is."""

from fractions import Fraction
from typing import Any, TypeGuard

from clexplore.tracing.scripts.alikeness import literal
from clexplore.tracing.values import Number

_UNCHANGED = ("trunc", "floor", "ceil", "rint", "as_int", "as_float")
"""These leave a whole number as it is."""


class Multiples:
    """Those of one trace."""

    def __init__(self, count: Number) -> None:
        self._count, self._recorder = count, count.recorder
        self._shares: dict[int, Fraction | None] = {count.node: Fraction(1)}
        self._counted: dict[int, bool] = {count.node: True}

    def follows(self, value: object) -> TypeGuard[Number]:
        return type(value) is Number and self._is_counted(value.node)

    def _is_counted(self, value: int) -> bool:
        if value not in self._counted:
            self._counted[value] = any(map(self._is_counted, self._recorder.nodes[value].args))
        return self._counted[value]

    def share(self, value: int) -> Fraction | None:
        """The multiple of `n` that a value is, for any even `n` and any other parameters."""
        if value not in self._shares:
            op, args, *_ = self._recorder.nodes[value]
            shares = [self.share(each) if self._is_counted(each) else None for each in args]
            self._shares[value] = _combined(op, shares, [literal(self._recorder, x) for x in args])
        return self._shares[value]

    def whole_multiple(self, length: Number) -> int | None:
        """The `steps` of `n * steps`. The trace then holds only for that value."""
        times: Any = length / self._count
        return int(times) if self._is_product(length.node) and times == int(times) else None

    def _is_product(self, value: int) -> bool:
        op, args, *_ = self._recorder.nodes[value]
        counted = list(filter(self._is_counted, args))
        is_step = op in (*_UNCHANGED, "multiply") and len(counted) == 1
        return value == self._count.node or (is_step and self._is_product(counted[0]))


def _combined(op: str, shares: list[Any], literals: list[Any]) -> Fraction | None:
    if op in _UNCHANGED:
        return shares[0]  # type: ignore[no-any-return]
    if op in ("add", "subtract") and all(shares):
        return Fraction(shares[0] + shares[1] * (1 if op == "add" else -1))
    if op in ("divide", "floor_divide") and shares[0] and literals[1]:
        return Fraction(shares[0] / literals[1])
    factors = [share or number for share, number in zip(shares, literals, strict=True)]
    if op == "multiply" and all(factors) and not all(shares):
        return Fraction(factors[0] * factors[1])
    return None
