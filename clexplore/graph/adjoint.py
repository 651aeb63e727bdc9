"""Reverse-mode differentiation, as a step from a graph to a larger graph.

The adjoints of values that differ by path become ordinary nodes. They end at the path-independent
values that kernels read, where they are summed over the paths. `Host.pull_back` takes those
sums through the host's arithmetic to the parameters.
"""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import lru_cache
from typing import Any

from clexplore.graph.builder import Builder
from clexplore.graph.collector import paused_collector
from clexplore.graph.ops import OPS
from clexplore.graph.ssa import Graph


def _operator(op: str, reflected: bool = False) -> Callable[..., "_Term"]:
    return lambda self, other: self.apply(op, *((other, self) if reflected else (self, other)))


class _Term:
    """A node with arithmetic, so that one rule serves both the graph and the host's numbers."""

    def __init__(self, builder: Builder, node: int) -> None:
        self.builder, self.node = builder, node

    def apply(self, op: str, *args: Any) -> "_Term":
        nodes = (
            each.node if isinstance(each, _Term) else self.builder.whole(each) for each in args
        )
        return _Term(self.builder, self.builder.apply(op, *nodes))

    __add__, __sub__, __rsub__ = (
        _operator("add"),
        _operator("subtract"),
        _operator("subtract", True),
    )
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", True)

    def __neg__(self) -> "_Term":
        return self.apply("negative", self)


def smooth_arguments(graph: Graph, value: int) -> tuple[int, ...]:
    """The arguments that a derivative passes through."""
    op, args, *_ = graph.nodes[value]
    if op == "fit":
        return args[0], *args[2:]
    if op in OPS and OPS[op].partials is None:
        return args[:1] if op == "take" else ()
    return args


def active(graph: Graph, parameters: Collection[int]) -> set[int]:
    """The values that have a derivative by any of these parameters, given by position."""
    found: set[int] = set()
    for value, node in enumerate(graph.nodes):
        is_source = node.op == "parameter" and node.attribute in parameters
        if is_source or not found.isdisjoint(smooth_arguments(graph, value)):
            found.add(value)
    return found


@lru_cache(maxsize=16)
@paused_collector()
def differentiated(
    graph: Graph, outputs: tuple[int, ...], parameters: frozenset[int], numbers: int
) -> Graph:
    """`graph` and the adjoint of a weighted sum of `outputs`.

    The weights follow the `numbers` that the graph has already. So one plan gives the Greeks of
    each output in turn, and neither its length nor its memory grows with their count.
    """
    sweep = _Sweep(graph, active(graph, parameters))
    for position, output in enumerate(outputs):
        sweep.seed(output, numbers + position)
    for value in reversed(range(len(graph.nodes))):
        if graph.nodes[value].varies and value in sweep.adjoints:
            sweep.step(value, sweep.adjoints.pop(value))
    sums = [*((term.node, target) for target, term in sweep.adjoints.items()), *sweep.scatters]
    whole = sweep.builder.graph(dict(graph.outputs), sums)
    return replace(whole, first_adjoint=len(graph.nodes))


class _Sweep:
    def __init__(self, graph: Graph, live: set[int]) -> None:
        self.graph, self.live, self.builder = graph, live, Builder.continuing(graph)
        self.adjoints: dict[int, _Term] = {}
        self.scatters: list[tuple[int, int]] = []

    def _term(self, node: int) -> _Term:
        return _Term(self.builder, node)

    def _locate(self, value: int) -> None:
        line = self.graph.line_of(value)
        self.builder.line = self.builder.line_number(line._replace(text=f"adjoint of {line.text}"))

    def seed(self, output: int, number: int) -> None:
        self._locate(output)
        weight = self.builder.add("constant", (), number, False)
        self._add(output, self._term(self.builder.per_path(weight)))

    def _add(self, value: int, term: _Term, sign: int = 1) -> None:
        if value not in self.live:
            return
        if value in self.adjoints:
            self.adjoints[value] = (
                self.adjoints[value] + term if sign > 0 else self.adjoints[value] - term
            )
        else:
            self.adjoints[value] = term if sign > 0 else -term

    def step(self, value: int, adjoint: _Term) -> None:
        self._locate(value)
        op, args, *_ = self.graph.nodes[value]
        if op == "fitted":
            self._through_fit(value, adjoint)
        elif op == "take":
            self.scatters.append((self.builder.apply("scatter", *args, adjoint.node), args[0]))
        elif rule := OPS[op].partials:
            partials = rule(adjoint.apply, self._term(value), *map(self._term, args))
            for argument, partial in zip(args, partials, strict=True):
                if argument in self.live:
                    self._pass(argument, adjoint, partial)

    def _pass(self, argument: int, adjoint: _Term, partial: _Term | int) -> None:
        if isinstance(partial, int):
            self._add(argument, adjoint, partial)
        elif self.builder.is_flag(partial.node):
            self._add(argument, adjoint.apply("where", partial, adjoint, 0))
        else:
            self._add(argument, adjoint.apply("chain", adjoint, partial))

    def _through_fit(self, value: int, g: _Term) -> None:
        """For the fit Xb with filter W, solve X'WX c = X'g. The regressand gets WXc, and the basis
        gets (g - WXc) b' + W(y - Xb) c'. Without the second part, a vega can be 2% off.
        """
        builder, m = self.builder, g.apply
        fit, *regressors = self.graph.nodes[value].args
        (y, where, *_), regression = self.graph.nodes[fit].args, self.graph.nodes[fit].attribute
        xc = builder.expect(g.node, where, regressors, regression._replace(is_adjoint=True))
        kept = self._term(where)
        wxc = m("where", kept, self._term(xc), 0)
        self._add(y, wxc)
        for which, regressor in enumerate(regressors):
            if regressor in self.live:
                by_b, by_c = (
                    self._term(builder.add("fitted", builder.nodes[each].args, which, True))
                    for each in (value, xc)
                )
                residual = m("where", kept, self._term(y) - self._term(value), 0)
                self._add(regressor, m("chain", g - wxc, by_b) + m("chain", residual, by_c))
