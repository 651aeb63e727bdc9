"""`fits=`: the regressions of one run, applied to another without being fitted again."""

from collections import defaultdict, deque
from dataclasses import dataclass, replace

import numpy as np

from clexplore.errors import InputError
from clexplore.graph.holding import with_fits_held
from clexplore.graph.ssa import Graph
from clexplore.graph.tabulation import measured
from clexplore.regression.basis import Basis
from clexplore.regression.solver import Fit
from clexplore.tracing.tracer import Trace


@dataclass(frozen=True, eq=False)
class HeldFits:
    """A run's regressions in order, without its means."""

    names: tuple[str | None, ...]
    fits: tuple[Fit, ...]
    seed: int
    paths: int
    """The seed of the run that fitted them, and the paths that it fitted them on."""

    def applied(self, trace: Trace) -> Trace:
        """The trace with these fits for its regressions. Their records follow its numbers."""
        matched, numbers = self.matched(trace.graph), trace.inputs.numbers
        graph = with_fits_held(trace.graph, tuple(matched), len(numbers))
        numbers = np.concatenate([numbers, *(fit.record for fit in matched.values())])
        inputs = trace.inputs._replace(numbers=numbers)
        return replace(trace, graph=measured(graph, numbers), inputs=inputs)

    def matched(self, graph: Graph) -> dict[int, Fit]:
        """The fit for each regression of `graph`: by name, and the rest by order."""
        return {at: self._checked(graph, at, row) for at, row in self._rows(graph).items()}

    def renamed(self, graph: Graph) -> list[tuple[str, str]]:
        """The names of each regression and its fit, where both have one and they differ."""
        names = (
            (graph.nodes[at].attribute.name, self.names[row])
            for at, row in self._rows(graph).items()
        )
        return [(own, its) for own, its in names if own and its and own != its]

    def _rows(self, graph: Graph) -> dict[int, int]:
        wanted = {at: graph.nodes[at].attribute for at in graph.fits}
        wanted = {at: each for at, each in wanted.items() if not each.is_mean}
        if not wanted:
            raise InputError("fits= needs a model with a regression, and this one uses none.")
        by_name = defaultdict[str | None, deque[int]](deque)
        for row, name in enumerate(self.names):
            by_name[name].extend([row] if name else [])
        rows = {at: by_name[x.name].popleft() for at, x in wanted.items() if by_name[x.name]}
        spare = sorted(set(range(len(self.fits))).difference(rows.values()))
        unmatched = [at for at in wanted if at not in rows]
        # Regressions that share a name are matched by order too, so none may be left over.
        left_over = [at for at in rows if by_name[wanted[at].name]]
        if (unmatched and len(unmatched) != len(spare)) or left_over:
            raise InputError(
                f"This model has {len(wanted)} regressions and the run in fits= has "
                f"{len(self.fits)}, so they cannot be matched by order. Give both the same dates, "
                f"or a name= of its own for each. See {graph.line_of([*unmatched, *left_over][0])}."
            )
        rows |= zip(unmatched, spare, strict=False)
        return {at: rows[at] for at in wanted}

    def _checked(self, graph: Graph, value: int, row: int) -> Fit:
        fit, basis = self.fits[row], graph.nodes[value].attribute.basis
        name = repr(self.names[row]) if self.names[row] else f"regression {row}"
        if fit.basis != basis:
            raise InputError(
                f"{graph.line_of(value)}: this regression's basis is {_in_words(basis)}, and that "
                f"of {name} in fits= is {_in_words(fit.basis)}. They must be the same."
            )
        if not fit.finite:
            raise InputError(f"In fits=, {name} has coefficients that are NaN or infinite.")
        return fit


def _in_words(basis: Basis) -> str:
    if basis.order is None:
        return f"a list of {basis.size}"
    return f"order {basis.order} in {basis.regressors} regressor{'s' * (basis.regressors != 1)}"
