"""The protocol between the executor's loop and the backends that run its shards."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from clexplore.compiler.hoisting import MOST_TABULATED
from clexplore.compiler.plan import Plan, compile_graph
from clexplore.executor.statistics import Edges, add_tallies, even_edges, section_edges
from clexplore.graph.ssa import Graph, Inputs
from clexplore.random.draws import Sampler, is_stream
from clexplore.regression.equations import Equations, added
from clexplore.regression.solver import Fits, Floats, PathValues
from clexplore.runtime.device import Capacity
from clexplore.runtime.events import Timeline
from clexplore.target import Target

T = TypeVar("T")

Measure = Callable[[range, dict[int, PathValues]], T]
"""Condenses the values on a batch of paths into something that `+` can add to its like."""
Report = Callable[[float], None]
"""Is told the share of a job that is done. It may raise, to end the job."""


def target_for(capacity: Capacity, bits: int, sampler: Sampler, fast: bool = False) -> Target:
    profile = capacity.profile
    width, group = profile.double_width if bits == 64 else profile.width, profile.group
    return Target(
        bits,
        capacity.double,
        width,
        group,
        capacity.is_cpu,
        sampler.source,
        max(profile.double_width // 2, 1),
        capacity.compute_capability,
        fast,
    )


@dataclass(frozen=True, eq=False)
class Job:
    """What is to be computed on a range of paths. It is plain data, so it can be sent away."""

    graph: Graph
    inputs: Inputs
    """Its columns have a row for each of `paths`."""
    paths: range
    total: int
    """The paths of the whole run."""
    seed: int
    sampler: Sampler
    bits: int
    memory_limit: int | None = None
    results: tuple[int, ...] = ()
    """The values that come to the host on every path."""
    fitting: bool = True
    """If not, the fits are given, and only `results` are computed."""
    largest_group: int | None = None
    """The work-group size, where a built kernel allows less than its device does."""
    fast: bool = False

    @property
    def pooled_draws(self) -> int:
        """The draws of a path that come from memory."""
        return int(self.graph.draws) if is_stream(self.sampler.rng) else 0

    @property
    def edges(self) -> Edges:
        """Those of the whole run's sections."""
        if scramblings := self.sampler.scramblings:
            return even_edges(self.total, len(scramblings))
        return section_edges(self.total, 1 + self.sampler.antithetic)

    def plan_for(self, capacity: Capacity) -> Plan:
        target = target_for(capacity, self.bits, self.sampler, self.fast)
        if self.largest_group:
            target = target._replace(group=self.largest_group)
        return compile_graph(self.graph, target, self.results, self.fitting, self.most_tabulated)

    @property
    def most_tabulated(self) -> int:
        """The most entries in the host's arrays by round: they may take a quarter of the limit."""
        has_limit = self.memory_limit and self.graph.loops
        return min((self.memory_limit or 0) // 32, MOST_TABULATED) if has_limit else MOST_TABULATED

    def on(self, paths: range) -> "Job":
        """The same job on some of its paths."""
        rows = slice(paths.start - self.paths.start, paths.stop - self.paths.start)
        columns = tuple(column[rows] for column in self.inputs.columns)
        return replace(self, paths=paths, inputs=self.inputs._replace(columns=columns))


class RoundResult(NamedTuple):
    """What one round found on some paths."""

    equations: dict[int, Equations]
    """The regressions that must be solved before the next round."""
    rows: NDArray[np.intp]
    """Which tallies it made. The rows are the graph's `tally_rows`, and then its `sums`."""
    tallies: Floats
    """By row and section of the run. A section with none of these paths has zeros."""
    kept: list[dict[int, PathValues]]
    """The job's `results` by batch, in the last round."""
    is_last: bool = True
    fits: Fits | None = None
    """The regressions that a shard solved itself, since it has every path."""
    memory: int = 0
    log: str = ""

    def plus(self, other: "RoundResult", graph: Graph) -> "RoundResult":
        """The same round on these paths and on the next ones."""
        equations = {
            fit: added(graph.nodes[fit].attribute.basis, mine, other.equations[fit])
            for fit, mine in self.equations.items()
        }
        return self._replace(
            equations=equations,
            tallies=add_tallies(self.tallies, other.tallies),
            kept=self.kept + other.kept,
            memory=max(self.memory, other.memory),
        )


class Shard(Protocol):
    """A range of a run's paths on one worker.

    Each call brings the `records` of all fits so far. So a new shard can recompute whatever an
    old one held, which is how a run survives a lack of memory or the death of a worker.
    """

    timeline: Timeline

    def run_round(self, number: int, records: Floats) -> RoundResult:
        """Run until the sums of the other shards are needed, or to the end."""

    def measure(self, records: Floats, measure: Measure[T]) -> T:
        """Compute the job's `results`, and add `measure` up over batches of them."""

    def assembly(self) -> str:
        """The machine code of the job's kernels."""


class Broadcaster(Protocol):
    """How the loop speaks to the shards of a started backend."""

    def __call__(self, request: Callable[[Shard], T]) -> list[T]:
        """Call `request` on every shard at once, and wait for all. It must be picklable."""


class Backend(Protocol):
    """Where shards run: in the interpreter, on this process's devices, or on a Dask cluster.

    `str` of a backend is the run's `device`.
    """

    @property
    def capacities(self) -> Sequence[Capacity]:
        """The device of each worker. The interpreter is one worker and has none."""

    @property
    def arguments(self) -> Mapping[str, object]:
        """The arguments of `Model.run` that choose this backend. `device` is always one."""

    @property
    def is_open(self) -> bool:
        """Whether it can still take jobs."""

    def start(
        self, jobs: Mapping[int, Job], timeline: Timeline, report: Report
    ) -> AbstractContextManager[Broadcaster]:
        """Make a shard of each job, on the worker with that number.

        On leaving the context, the shards have stopped and their memory is free.
        """
