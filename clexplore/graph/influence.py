"""What forward mode does about fits and means: it goes backwards through them.

The tangent of a fit would be one more fit for each parameter. Its noise would be the same in all
sections of the paths, so a standard error would miss it, and could be several times too small. So
tangents treat fitted values as fixed, and each output has a short adjoint of its own, from itself
back through the fits. That gives the weight, on each path, of the tangent of what they are fitted
on. It costs one more fit for all the parameters, and the sections are those of reverse mode.
"""

from collections.abc import Collection, Container, Iterable

from clexplore.graph.activity import spread
from clexplore.graph.adjoint import ReverseSweep
from clexplore.graph.kinds import ACROSS_PATHS, smooth_arguments
from clexplore.graph.ssa import Graph
from clexplore.graph.terms import Term


def smooth_ancestors(graph: Graph, roots: Iterable[int], among: Container[int]) -> set[int]:
    """The values that a derivative passes through on its way to `roots`, within `among`."""
    found, waiting, nexts = set[int](), list(roots), graph.links.next
    while waiting:
        if (value := waiting.pop()) in among and value not in found:
            found.add(value)
            waiting += smooth_arguments(*graph.nodes[value][:2])
            waiting.append(nexts.get(value, value))
    return found


def after_fits(graph: Graph, live: Collection[int]) -> set[int]:
    """The live values that depend on other paths, and those that are smooth functions of them."""
    fitted = [value for value in live if graph.nodes[value].op in ACROSS_PATHS]
    return spread(graph, fitted).intersection(live) if fitted else set()


class InfluenceSweep(ReverseSweep):
    """A reverse sweep that stops at the earliest fits."""

    def __init__(self, graph: Graph, live: set[int]) -> None:
        self._all_live, self._after_fits = live, after_fits(graph, live)
        loops = {loop for value in self._after_fits for loop in graph.nodes[value].loops}
        super().__init__(graph, self._after_fits, loops)
        self._weights: dict[int, Term] = {}
        self._is_at_fit = False

    def weights(self, output: int) -> dict[int, Term]:
        """By value: what its tangent is multiplied by, and added to that of `output`."""
        self._weights, nodes = {}, self.graph.nodes
        if way := smooth_ancestors(self.graph, [output], self._after_fits):
            self._locate(output)
            self.add(output, Term(self.builder, self.builder.per_path(self.builder.whole(1))))
            steps = (nodes[each].args[0] if nodes[each].op == "result" else each for each in way)
            self.through(sorted(set(map(self.copier.regions.outermost, steps))))
            assert not self.adjoints and not self.scatters
        return self._weights

    def _step(self, value: int, adjoint: Term) -> None:
        """Only the rule of a fit sees all that is live. Tangents have taken the other ways."""
        self._is_at_fit = self.graph.nodes[value].op in ACROSS_PATHS
        self.live = self._all_live if self._is_at_fit else self._after_fits
        super()._step(value, adjoint)
        self._is_at_fit, self.live = False, self._after_fits

    def add(self, value: int, term: Term, sign: int = 1) -> None:
        if self._is_at_fit and value in self.live:
            signed, earlier = term if sign > 0 else -term, self._weights.get(value)
            self._weights[value] = signed if earlier is None else earlier + signed
        if value in self._after_fits:
            super().add(value, term, sign)
