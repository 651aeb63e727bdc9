"""Runs a graph in NumPy, one operation at a time. It defines what kernels must compute."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from clexplore.graph.fitting import Fit, least_squares
from clexplore.graph.host import host_of
from clexplore.graph.ops import DRAWS, FLAG, GIVES, OPS
from clexplore.graph.ssa import Graph, Inputs, Node


@dataclass(frozen=True)
class Interpreter:
    """A graph on a range of paths."""

    graph: Graph
    inputs: Inputs
    paths: range
    draw: Callable[[str, int], Any]
    """Gives the "normal" or "uniform" draw with a given number on these paths."""
    dtype: type[np.floating[Any]]
    fits: dict[int, Fit]
    """Those missing here are fitted on these paths and added."""

    def values(self, wanted: Collection[int]) -> dict[int, Any]:
        wanted = set(wanted)
        return {value: result for value, result in self.steps(wanted) if value in wanted}

    def steps(self, wanted: Collection[int]) -> Iterator[tuple[int, Any]]:
        """Each value that `wanted` needs, held here only until its last use."""
        nodes = self.graph.nodes
        order = self.graph.ancestors(wanted, through_fits=not self.fits)
        last_use = {argument: value for value in order for argument in nodes[value].args}
        host = host_of(self.graph)
        numbers = host.values(self.inputs.numbers)
        live: dict[int, Any] = {}
        for value in order:
            node = nodes[value]
            with np.errstate(all="ignore"):
                if node.op == "fit":
                    result: Any = self._fit(value, live)
                elif node.op == "scatter":  # Whoever sums it needs the table and the index too.
                    result = [live[argument] for argument in node.args]
                else:
                    result = self._compute(node, live) if node.varies else host.pick(numbers, value)
                    result = self._rounded(node, result)
            if value in last_use:
                live[value] = result
            for argument in node.args:
                if last_use[argument] == value:
                    live.pop(argument, None)
            yield value, result

    def _fit(self, value: int, live: dict[int, Any]) -> Fit:
        if value not in self.fits:
            node = self.graph.nodes[value]
            regressand, where, *regressors = (live[argument] for argument in node.args)
            self.fits[value] = least_squares(
                node.attribute.basis, regressand, where, regressors, node.attribute.is_adjoint
            )
        return self.fits[value]

    def _compute(self, node: Node, live: dict[int, Any]) -> Any:
        args = [live[argument] for argument in node.args]
        if node.op in DRAWS:
            return self.draw(node.op, node.attribute)
        if node.op == "pathwise":
            paths = self.paths
            return self.inputs.columns[node.attribute][paths.start : paths.stop : paths.step]
        if node.op == "fitted":
            return args[0](args[1:], node.attribute)
        return OPS[node.op].numpy(*args)

    def _rounded(self, node: Node, result: Any) -> Any:
        rounded = np.asarray(result, dtype=bool if GIVES[node.op] == FLAG else self.dtype)
        if node.op == "uniform":
            rounded = np.minimum(rounded, 1 - np.finfo(self.dtype).epsneg)
        if node.varies and not rounded.ndim:
            return np.full(len(self.paths), rounded)
        return rounded
