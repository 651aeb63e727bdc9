"""The functions of the regressors that a regression combines."""

import itertools
import math
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

Term = tuple[int, ...]
"""A product of regressors, as their sorted positions: `(0, 0, 1)` is x0 * x0 * x1, `()` is 1."""


class Basis(NamedTuple):
    """The terms of a regression, as products of its regressors."""

    regressors: int
    order: int | None
    """All monomials up to this degree; with None, the regressors themselves and no constant."""

    @property
    def centred(self) -> bool:
        """Whether shifting a regressor leaves the fit as it is."""
        return self.order is not None

    @property
    def size(self) -> int:
        if self.order is None:
            return self.regressors
        return math.comb(self.regressors + self.order, self.regressors)

    @property
    def terms(self) -> tuple[Term, ...]:
        """In order of degree, so each term is an earlier one times a regressor."""
        return _terms(self)

    def columns(self, regressors: Sequence[Any]) -> list[Any]:
        products: dict[Term, Any] = {(): 1.0}
        for term in filter(None, self.terms):
            products[term] = products[term[:-1]] * regressors[term[-1]]
        return [products[term] for term in self.terms]

    def slope_terms(self, which: int) -> dict[Term, tuple[int, int]]:
        """The derivative by a regressor: for each of its terms, a factor and whose coefficient."""
        return {
            (*term[: term.index(which)], *term[term.index(which) + 1 :]): (
                term.count(which),
                position,
            )
            for position, term in enumerate(self.terms)
            if which in term
        }

    def term_names(self, regressors: Sequence[str]) -> list[str]:
        def name(term: Term) -> str:
            powers = [(regressors[which], term.count(which)) for which in dict.fromkeys(term)]
            return " ".join(x if power == 1 else f"{x}^{power}" for x, power in powers) or "1"

        return [name(term) for term in self.terms]


class Regression(NamedTuple):
    """What one fit is asked to do. It is the attribute of a `fit` node."""

    basis: Basis
    name: str | None = None
    is_mean: bool = False
    """A mean is a fit of one constant, and is not listed among the regressions."""
    is_adjoint: bool = False
    """It solves X'WX c = X'y, where y counts on all paths and not only on the kept ones."""
    variables: tuple[str, ...] = ()
    """What the user calls the regressand and each regressor; "" where that is not known."""


class Evaluation(NamedTuple):
    """What a node that evaluates a fit computes."""

    basis: Basis
    slope_by: int | None = None
    """The regressor by which it is a derivative, if it is one."""
    is_held: bool = False
    """Whether the fit's record is among the run's numbers."""


MEAN = Basis(regressors=0, order=0)


@cache
def _terms(basis: Basis) -> tuple[Term, ...]:
    degrees = [1] if basis.order is None else range(basis.order + 1 if basis.regressors else 1)
    return tuple(
        term
        for degree in degrees
        for term in itertools.combinations_with_replacement(range(basis.regressors), degree)
    )
