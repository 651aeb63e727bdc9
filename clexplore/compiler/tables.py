"""The two tables that hold all that differs between rounds, parts and runs of one kernel."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from clexplore.graph.ssa import Graph


@dataclass
class Tables:
    graph: Graph
    integers: list[int] = field(default_factory=list)
    """Slots, draw numbers, round counts and offsets."""
    numbers: list[int] = field(default_factory=list)
    """Path-independent values, by id. Each run puts their numbers in their place."""
    _arrays: dict[int, int] = field(default_factory=dict)

    def add_integers(self, columns: Sequence[Sequence[int]]) -> int:
        """Append columns row by row. Returns where they start."""
        return _append(self.integers, columns)

    def add_numbers(self, columns: Sequence[Sequence[int]]) -> int:
        return _append(self.numbers, columns)

    def array(self, table: int) -> int:
        """Where the entries of a `table` node start among the numbers."""
        if table not in self._arrays:
            self._arrays[table] = self.add_numbers([self.graph.nodes[table].args])
        return self._arrays[table]


def _append(table: list[int], columns: Sequence[Sequence[int]]) -> int:
    start = len(table)
    table.extend(entry for row in zip(*columns, strict=True) for entry in row)
    return start
