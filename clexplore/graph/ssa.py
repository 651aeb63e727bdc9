"""The immutable graph: SSA in which a node's id is its position. `kinds` lists the nodes."""

import bisect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from itertools import accumulate, chain, pairwise
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from clexplore.errors import UnknownNameError
from clexplore.graph.kinds import DRAWS, KINDS, SCATTERS, with_role
from clexplore.graph.labels import Labels
from clexplore.graph.record import RegionRole
from clexplore.regression.basis import Evaluation

HOST, ALIKE, BY_PATH = 0, 1, 2
"""How a value varies. The host computes it, in double; or a kernel does, and it is alike on all
paths; or it differs by path."""

Domain = tuple[int, ...]
"""Some of the loops around a value, the outermost first."""


class Line(NamedTuple):
    """A line of the user's code."""

    file: str
    number: int
    text: str
    site: int = 0
    """Tells the operations of one line apart."""

    def __str__(self) -> str:
        return f"line {self.number}" + (f" (`{self.text}`)" if self.text else "")


class Check(NamedTuple):
    """The error that fails the run if a path gets to it."""

    kind: type[Exception]
    message: str


class Extents(NamedTuple):
    """The sizes that follow from the numbers of one run. Infinity stands for not known."""

    sizes: tuple[tuple[Domain, float], ...] = ()
    """How many values there are of one that depends on these loops."""
    rounds: tuple[tuple[int, float, float], ...] = ()
    """Each loop, with its most rounds and its mean rounds."""
    draws: float = 0


class Node(NamedTuple):
    """One value of a graph."""

    op: str
    """Its kind, as a key of `KINDS`."""
    args: tuple[int, ...]
    attribute: Any
    """What it has besides its arguments. Each kind's record says what that is."""
    line: int
    """A position in `Graph.lines`."""
    varies: int
    """`HOST`, `ALIKE` or `BY_PATH`."""
    gives: str
    """Its type."""
    loops: Domain
    """It has one value for each round of these. With none, a value of the host is *known*."""


new_node: Callable[[tuple[object, ...]], Node] = partial(tuple.__new__, Node)
"""Three times as fast as `Node(...)`, for the loops that make a node for each operation."""


class Inputs(NamedTuple):
    """The numbers of one run. They stay out of the graph, so that changing them builds nothing."""

    numbers: NDArray[np.float64]
    columns: tuple[NDArray[np.float64], ...] = ()


class Links(NamedTuple):
    """The nodes that close each region. They are looked up here, as arguments only point back."""

    end: dict[int, int]
    """By `loop` or `when`."""
    next: dict[int, int]
    """By `carry`."""
    results: dict[int, list[int]]
    """By `end`."""


@dataclass(frozen=True)
class Graph:
    """A traced model. It is hashable, so each later step can cache what it makes of it."""

    nodes: tuple[Node, ...]
    lines: tuple[Line, ...]
    outputs: tuple[tuple[str, int], ...]
    parameters: Labels = Labels()  # noqa: RUF009
    """The labels of the first entries of `Inputs.numbers`."""
    sums: tuple[tuple[int, int], ...] = ()
    """Derivatives to be summed over the paths. An adjoint has the known value that it is of
    beside it, and a tangent has itself."""
    first_adjoint: int | None = None
    """Where the model ends and its derivatives start, in either mode."""
    names: tuple[tuple[int, str], ...] = ()
    """The user's variables."""
    failure: int | None = None
    """The value that is 0 on a path that meets no check, and otherwise numbers its first from 1."""
    checks: tuple[Check, ...] = ()
    extents: Extents = Extents()  # noqa: RUF009
    moments: tuple[int, ...] = ()
    """Values that are tallied for the outputs' errors; see `moments.py`."""

    def __hash__(self) -> int:
        return self._hash

    def __reduce__(self) -> tuple[type["Graph"], tuple[object, ...]]:
        """Without what is cached, since another process hashes strings differently, and without
        the user's classes of error, which it may not have.
        """
        bare = replace(self, checks=())
        return Graph, tuple(getattr(bare, field.name) for field in fields(self))

    @cached_property
    def _hash(self) -> int:
        return hash((self.nodes, self.outputs))

    @cached_property
    def links(self) -> Links:
        links = Links({}, {}, {})
        for value in [value for value, node in enumerate(self.nodes) if node.op in _CLOSING]:
            op, args, *_ = self.nodes[value]
            if op == "result":
                links.results[args[0]].append(value)
            elif op == "next":
                links.next[args[0]] = value
            else:
                links.end[args[0]], links.results[value] = value, []
        return links

    @cached_property
    def loops(self) -> tuple[int, ...]:
        return tuple(sorted(each for each in self.links.end if self.nodes[each].op == "loop"))

    @cached_property
    def rounds(self) -> dict[int, tuple[float, float]]:
        return {loop: (most, mean) for loop, most, mean in self.extents.rounds}

    @cached_property
    def fits(self) -> tuple[int, ...]:
        return tuple(value for value, node in enumerate(self.nodes) if node.op == "fit")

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

    def size_of(self, value: int) -> int:
        """The entries of a table. Any other value has one."""
        op, args, attribute, *_ = self.nodes[value]
        entries = KINDS[op].entries
        return int(entries(attribute, args)) if entries else 1

    @cached_property
    def sum_rows(self) -> dict[int, int]:
        """The row that each of `sums` adds to. Those of one table share a row for each entry."""
        rows: dict[int, int] = {}
        by_table: dict[int, int] = {}
        count = 0
        for value, target in self.sums:
            if self.nodes[value].op in SCATTERS:
                rows[value] = by_table.setdefault(target, count)
                count += self.size_of(target) * (rows[value] == count)
            elif value not in rows:
                rows[value], count = count, count + 1
        return rows

    @cached_property
    def sum_count(self) -> int:
        ends = (self.sum_rows[value] + self.size_of(target) for value, target in self.sums)
        return max(ends, default=0)

    @property
    def tallied(self) -> list[int]:
        """The outputs, the moments, and then the failure."""
        failure = [] if self.failure is None else [self.failure]
        return [value for _, value in self.outputs] + [*self.moments, *failure]

    @property
    def tally_rows(self) -> dict[int, int]:
        """The row of each tallied value. Outputs that are one value share a row."""
        return {value: row for row, value in enumerate(dict.fromkeys(self.tallied))}

    def is_adjoint(self, value: int) -> bool:
        return self.first_adjoint is not None and value >= self.first_adjoint

    @cached_property
    def draws(self) -> float:
        """No fewer than the draws that a path makes, up to the last that is used."""
        plain = (node.attribute + 1 for node in self.nodes if node.op in DRAWS and not node.args)
        return max(max(plain, default=0), self.extents.draws)

    @cached_property
    def fitted_by(self) -> dict[int, int]:
        """The value that evaluates each fit."""
        plain = (
            value
            for value, node in enumerate(self.nodes)
            if (node.op, node.attribute) == ("fitted", None)
        )
        return {self.nodes[value].args[0]: value for value in plain}

    def evaluation(self, value: int) -> Evaluation:
        """What a value of a kind in `FITTED` computes."""
        op, args, attribute, *_ = self.nodes[value]
        if op == "fitted":
            return Evaluation(self.nodes[args[0]].attribute.basis, attribute)
        return cast(Evaluation, attribute)

    def evaluated(self, value: object) -> int:
        """The value to compute for an id that a user gave: itself, or the nearest number."""
        if not isinstance(value, int | np.integer) or not 0 <= value < len(self.nodes):
            raise UnknownNameError(
                f"There is no value {value!r}. run.ssa has 0 to {len(self.nodes) - 1}."
            )
        op, args, *_ = self.nodes[value]
        if (position := KINDS[op].shown_as) is not None:
            return self.evaluated(args[position])
        return self.fitted_by.get(int(value), int(value))

    def line_of(self, value: int) -> Line:
        return self.lines[self.nodes[value].line]

    def ancestors(self, roots: Iterable[int], through_fits: bool = True) -> list[int]:
        """The values that `roots` need, themselves included, in order."""
        nodes, needed, waiting = self.nodes, bytearray(len(self.nodes)), list(roots)
        while waiting:
            value = waiting.pop()
            if needed[value]:
                continue
            needed[value], node = True, nodes[value]
            if through_fits or node.op != "fit":
                waiting += node.args
            if node.loops and nodes[node.loops[0]].op != "positions":
                waiting += node.loops
                waiting.append(self.links.end.get(value, self.links.next.get(value, value)))
        found: list[int] = np.flatnonzero(needed).tolist()
        return found

    def descendants(self, roots: Iterable[int]) -> set[int]:
        """The values that rest on `roots`, themselves included, and the carries they update."""
        found = set(roots)
        for value, (op, args, *_) in enumerate(self.nodes if found else ()):
            if not found.isdisjoint(args):
                found.update([value, *args[: op == "next"]])
        return found

    def fits_behind(self, roots: Iterable[int]) -> list[int]:
        """The fits that `roots` need, in the order that a graph pruned to them has."""
        return [value for value in self.ancestors(roots) if self.nodes[value].op == "fit"]

    def pruned(
        self,
        outputs: Mapping[str, int],
        sums: Sequence[tuple[int, int]] = (),
        moments: Sequence[int] = (),
    ) -> "Graph":
        """The graph of these values and the failure alone, renumbered."""
        whole = replace(self, outputs=tuple(outputs.items()), moments=tuple(moments))
        kept, nodes = self.ancestors([*whole.tallied, *chain.from_iterable(sums)]), self.nodes
        # A fit that is evaluated only elsewhere is still shown by its own fitted values.
        own = {at + 1 for at in kept if nodes[at].op == "fit" and nodes[at + 1].op == "fitted"}
        kept = sorted(own.union(kept)) if own else kept
        return replace(whole, sums=tuple(sums)).renumbered(kept)

    def renumbered(self, kept: list[int]) -> "Graph":
        """The graph of these values, in this order."""
        numbers = dict(zip(kept, range(len(kept)), strict=True))
        new = numbers.__getitem__
        nodes = tuple(
            new_node(
                (
                    op,
                    tuple(map(new, args)),
                    own,
                    line,
                    varies,
                    gives,
                    loops and tuple(map(new, loops)),
                )
            )
            for op, args, own, line, varies, gives, loops in map(self.nodes.__getitem__, kept)
        )
        return replace(
            self,
            nodes=nodes,
            outputs=tuple((name, new(value)) for name, value in self.outputs),
            sums=tuple((new(value), new(target)) for value, target in self.sums),
            first_adjoint=self.first_adjoint and bisect.bisect_left(kept, self.first_adjoint),
            names=tuple((new(value), name) for value, name in self.names if value in numbers),
            failure=None if self.failure is None else new(self.failure),
            moments=tuple(map(new, self.moments)),
        )


_CLOSING = with_role(RegionRole.UPDATE, RegionRole.END, RegionRole.RESULT)
