"""Nodes with Python's arithmetic, so that the rules for derivatives read as formulas."""

from collections.abc import Callable
from typing import Protocol


class NodeMaker(Protocol):
    """The part of `Builder` that a term needs."""

    def apply(self, op: str, *args: int) -> int: ...
    def whole(self, number: int) -> int: ...
    def is_flag(self, value: int) -> bool: ...
    def slope(self, fitted: int, regressor: int) -> int: ...


def _operator(op: str, reflected: bool = False) -> Callable[["Term", "Term | int"], "Term"]:
    return lambda self, other: self.apply(op, *((other, self) if reflected else (self, other)))


class Term:
    """A node of a graph that is being built. Arithmetic on it adds more nodes."""

    def __init__(self, builder: NodeMaker, node: int) -> None:
        self.builder, self.node = builder, node

    def apply(self, op: str, *args: "Term | int") -> "Term":
        """Any operation, of terms and small ints."""
        nodes = (each.node if isinstance(each, Term) else self.builder.whole(each) for each in args)
        return Term(self.builder, self.builder.apply(op, *nodes))

    def slope(self, regressor: int) -> "Term":
        """The derivative of a fitted value by the regressor at this position."""
        return Term(self.builder, self.builder.slope(self.node, regressor))

    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", True)

    def __neg__(self) -> "Term":
        return self.apply("negative", self)


def times(adjoint: Term, partial: Term) -> Term:
    """An adjoint times a partial derivative. A flag passes the adjoint on or drops it."""
    if adjoint.builder.is_flag(partial.node):
        return adjoint.apply("where", partial, adjoint, 0)
    return adjoint.apply("chain", adjoint, partial)
