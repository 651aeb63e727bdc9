"""The immutable graph: straight-line SSA in which a node's id is its position."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property, partial
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clexplore.errors import UnknownNameError
from clexplore.graph.basis import Basis
from clexplore.graph.ops import DRAWS


class Line(NamedTuple):
    """A line of the user's code."""

    file: str
    number: int
    text: str

    def __str__(self) -> str:
        return f"line {self.number}" + (f" (`{self.text}`)" if self.text else "")


class Regression(NamedTuple):
    """The attribute of a `fit` node."""

    basis: Basis
    name: str | None = None
    is_mean: bool = False
    """A mean is a fit of one constant, and is not listed among the regressions."""
    is_adjoint: bool = False
    """It solves X'WX c = X'y, where y counts on all paths and not only on the kept ones."""
    variables: tuple[str, ...] = ()
    """What the user calls the regressand and each regressor; "" where that is not known."""


class Node(NamedTuple):
    """One value. Besides the operations of `OPS`, `op` can be:

    | op                      | args                             | attribute                   |
    | `parameter`, `constant` |                                  | position in `Inputs.numbers`|
    | `whole`                 |                                  | a small int, written in C   |
    | `table`                 | its entries                      |                             |
    | `pathwise`              |                                  | position in `Inputs.columns`|
    | `normal`, `uniform`     |                                  | the draw's number           |
    | `fit`                   | regressand, filter, regressors   | a `Regression`              |
    | `fitted`                | a fit, its regressors            | None, or a regressor: slope |
    """

    op: str
    args: tuple[int, ...]
    attribute: Any
    line: int
    """A position in `Graph.lines`."""
    varies: bool
    """Whether the value depends on the path. If not, the host computes it once, in double."""


new_node: Callable[[tuple[Any, ...]], Node] = partial(tuple.__new__, Node)
"""Three times as fast as `Node(...)`, for the loops that make a node for each operation."""


class Inputs(NamedTuple):
    """The numbers of one run. They stay out of the graph, so that changing them builds nothing."""

    numbers: NDArray[np.float64]
    columns: tuple[NDArray[np.float64], ...] = ()


@dataclass(frozen=True)
class Graph:
    nodes: tuple[Node, ...]
    lines: tuple[Line, ...]
    outputs: tuple[tuple[str, int], ...]
    parameters: tuple[str, ...] = ()
    """The labels of the first entries of `Inputs.numbers`."""
    sums: tuple[tuple[int, int], ...] = ()
    """Adjoints to be summed over the paths, each with the path-independent value that it is of."""
    first_adjoint: int | None = None

    def __hash__(self) -> int:
        return self._hash

    def __reduce__(self) -> tuple[Any, ...]:
        """Without what is cached: another process hashes strings differently."""
        return Graph, tuple(getattr(self, field.name) for field in fields(self))

    @cached_property
    def _hash(self) -> int:
        return hash((self.nodes, self.outputs))

    @cached_property
    def fits(self) -> tuple[int, ...]:
        return tuple(value for value, node in enumerate(self.nodes) if node.op == "fit")

    @cached_property
    def path_arguments(self) -> list[tuple[int, ...]]:
        """By value, the arguments that a kernel holds in variables: no numbers, tables or fits."""
        held = [node.varies and node.op != "fit" for node in self.nodes]
        return [tuple([each for each in node.args if held[each]]) for node in self.nodes]

    @cached_property
    def fitted_on(self) -> frozenset[int]:
        return frozenset(argument for fit in self.fits for argument in self.nodes[fit].args)

    @cached_property
    def records(self) -> dict[int, slice]:
        """Where each fit's record lies among all: its centres, its scales, its coefficients."""
        bases = [self.nodes[fit].attribute.basis for fit in self.fits]
        edges = accumulate((2 * basis.regressors + basis.size for basis in bases), initial=0)
        return {fit: slice(*pair) for fit, pair in zip(self.fits, pairwise(edges), strict=True)}

    @property
    def records_size(self) -> int:
        return int(self.records[self.fits[-1]].stop) if self.fits else 0

    @cached_property
    def sum_rows(self) -> dict[int, int]:
        """The row that each of `sums` adds to. Those of one table share a row for each entry."""
        rows: dict[int, int] = {}
        by_table: dict[int, int] = {}
        count = 0
        for value, target in self.sums:
            if self.nodes[value].op == "scatter":
                rows[value] = by_table.setdefault(target, count)
                count += len(self.nodes[target].args) * (rows[value] == count)
            elif value not in rows:
                rows[value], count = count, count + 1
        return rows

    @cached_property
    def sum_count(self) -> int:
        ends = (
            self.sum_rows[value]
            + (len(self.nodes[target].args) if self.nodes[value].op == "scatter" else 1)
            for value, target in self.sums
        )
        return max(ends, default=0)

    def is_adjoint(self, value: int) -> bool:
        return self.first_adjoint is not None and value >= self.first_adjoint

    @cached_property
    def draws(self) -> int:
        """How many draws a path makes, up to the last that is used."""
        return max((node.attribute + 1 for node in self.nodes if node.op in DRAWS), default=0)

    @cached_property
    def fitted_by(self) -> dict[int, int]:
        """The value that evaluates each fit."""
        plain = (
            value
            for value, node in enumerate(self.nodes)
            if (node.op, node.attribute) == ("fitted", None)
        )
        return {self.nodes[value].args[0]: value for value in plain}

    @cached_property
    def path_independent(self) -> tuple[int, ...]:
        return tuple(value for value, node in enumerate(self.nodes) if not node.varies)

    def evaluated(self, value: Any) -> int:
        """An id that a user gave, checked. A fit stands for its fitted values."""
        if not isinstance(value, int | np.integer) or not 0 <= value < len(self.nodes):
            raise UnknownNameError(
                f"There is no value {value!r}. run.ssa has 0 to {len(self.nodes) - 1}."
            )
        if self.nodes[value].op == "scatter":
            return self.nodes[value].args[-1]
        return self.fitted_by.get(int(value), int(value))

    def line_of(self, value: int) -> Line:
        return self.lines[self.nodes[value].line]

    def ancestors(self, roots: Iterable[int], through_fits: bool = True) -> list[int]:
        """The values that `roots` need, themselves included, in order."""
        needed = bytearray(len(self.nodes))
        for root in roots:
            needed[root] = True
        found, value = [], len(needed)
        while (value := needed.rfind(True, 0, value)) >= 0:
            found.append(value)
            node = self.nodes[value]
            if through_fits or node.op != "fit":
                for argument in node.args:
                    needed[argument] = True
        return found[::-1]

    def pruned(self, outputs: Mapping[str, int], sums: Sequence[tuple[int, int]] = ()) -> "Graph":
        """The graph of these outputs alone, renumbered."""
        kept = self.ancestors([*outputs.values(), *(value for value, _ in sums)])
        renumber = {old: new for new, old in enumerate(kept)}.__getitem__
        nodes = tuple(
            new_node((op, tuple(map(renumber, args)), attribute, line, varies))
            for op, args, attribute, line, varies in map(self.nodes.__getitem__, kept)
        )
        named = tuple((name, renumber(value)) for name, value in outputs.items())
        summed = tuple((renumber(value), renumber(target)) for value, target in sums)
        return Graph(nodes, self.lines, named, self.parameters, summed)
