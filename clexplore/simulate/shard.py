"""A range of paths on one device: its memory, and the launches of a plan's parts on it."""

import struct
from typing import Any, NamedTuple

import numpy as np

from clexplore.compiler.moments import tally_source
from clexplore.compiler.plan import Plan, Step
from clexplore.graph.interpreter import host_values
from clexplore.graph.ops import FLAG, GIVES
from clexplore.graph.ssa import Inputs
from clexplore.random.draws import pool
from clexplore.runtime.programs import Program, build
from clexplore.runtime.work import Work
from clexplore.simulate.pacing import Pacer
from clexplore.simulate.settings import Settings
from clexplore.simulate.statistics import BATCHES

_PART_JOB = struct.Struct("8Q2I")
_TALLY_JOB = struct.Struct("2Q4I")
_WORK_ITEM_BYTES = 512 << 20
"""The cap on scratch and tallies for each million paths. Fewer work items make them smaller."""
_LEAST_PATHS_IN_GROUP = 128


class Blocks(NamedTuple):
    """How paths are dealt to work groups. It fixes the order of every sum."""

    groups: int
    sweeps: int


def prepared(work: Work, name: str, source: str, job: struct.Struct, group: int) -> Program:
    """Build, and launch each kernel on no paths: PoCL makes machine code at the first launch."""

    def launch_each(program: Program) -> None:
        unread = work.allocate(0, "a first launch")
        for kernel in program.kernels.values():
            arguments = [bytes(job.size), *[unread] * (kernel.num_args - 1)]
            work.launch(None, kernel, arguments, (group,), (group,))
        work.wait()

    return build(work.device, work.timeline, name, source, work.device.quiet_options, launch_each)


class Shard:
    def __init__(
        self, work: Work, plan: Plan, inputs: Inputs, settings: Settings, paths: range
    ) -> None:
        self.work, self.plan, self.settings, self.paths = work, plan, settings, paths
        target = plan.target
        self.wide = np.dtype(np.float64 if target.has_double else np.float32)
        self._vector_bytes = target.width * target.bits // 8
        self._tiles = -(-len(paths) // (target.width * target.group))
        # Slots that are a power of two apart would compete for the same lines of the cache.
        self.stride = self._tiles * target.group + max(384 // self._vector_bytes, 1)
        self._slot_bytes = self.stride * self._vector_bytes
        self.state = work.allocate(
            plan.state.slots * self._slot_bytes, "the values kept on every path"
        )
        self.fits = work.allocate(plan.tables.fits_size * self.wide.itemsize, "the fits")
        scratch = plan.scratch_slots * self._vector_bytes * target.group
        tallies = (
            (3 * len(plan.tallies) + plan.sum_rows)
            * target.width
            * self.wide.itemsize
            * target.group
        )
        room = min(
            _WORK_ITEM_BYTES * max(len(paths) >> 20, 1),
            work.device.largest_allocation // 4,
            4 << 30,
        )
        self.blocks = self.dealt(room // max(scratch + tallies, 1))
        self._tallies = work.allocate(self.blocks.groups * tallies, "the outputs' sums")
        if plan.sum_rows:
            work.clear("clear the sums", self._tallies, self.blocks.groups * tallies)
        self.program = prepared(work, "the model", plan.bare_source, _PART_JOB, target.group)
        self._summary = prepared(
            work, "the summary", tally_source(target), _TALLY_JOB, target.group
        )
        words = pool(work, settings.rng, settings.seed, settings.paths * plan.graph.draws)
        self._buffers = [
            work.upload("tables", plan.integers),
            work.upload("numbers", self._numbers(inputs)),
            self.fits,
            self.state,
            work.allocate(self.blocks.groups * scratch, "scratch"),
            self._tallies,
            words or self.fits,
        ]
        self._bound: set[Any] = set()
        for column, slot in plan.state.columns.items():
            data = _rounded(inputs.columns[column][paths.start : paths.stop], settings)
            work.upload("pathwise data", data, self.state, slot * self._slot_bytes)

    def dealt(self, most_groups: int) -> Blocks:
        worthwhile = len(self.paths) // _LEAST_PATHS_IN_GROUP
        groups = max(min(self.work.device.profile.groups, most_groups, worthwhile), 1)
        sweeps = -(-self._tiles // groups)
        return Blocks(-(-self._tiles // sweeps), sweeps)

    def _numbers(self, inputs: Inputs) -> Any:
        values = host_values(self.plan.graph, inputs.numbers)
        return _rounded([values[value] for value in self.plan.tables.numbers], self.settings)

    def run(self, step: Step, pacer: Pacer) -> None:
        name, (groups, sweeps), target = step.kernel.name, self.blocks, self.plan.target
        sweep_cost = step.cost * groups * target.group * target.width
        for turn in pacer.ranges(sweeps, sweep_cost):
            job = _PART_JOB.pack(
                self.settings.seed, self.paths.start, len(self.paths), self.settings.paths,
                self.stride, sweeps, turn.start, turn.stop, step.table, self.plan.scratch_slots,
            )  # fmt: skip
            event = self.launch(name, self.program.kernels[name], job, self._buffers, groups)
            pacer.queued(event, sweep_cost * len(turn))

    def launch(self, name: str, kernel: Any, job: bytes, buffers: list[Any], groups: int) -> Any:
        """A kernel's buffers are set once in a run. Only its job changes between launches."""
        arguments = [job] if kernel in self._bound else [job, *buffers]
        self._bound.add(kernel)
        group = self.plan.target.group
        return self.work.launch(name, kernel, arguments, (groups * group,), (group,))

    def read(self, value: int, slot: int) -> Any:
        """A kept value on these paths."""
        is_flag = GIVES[self.plan.graph.nodes[value].op] == FLAG
        array = np.empty(len(self.paths), dtype=np.int8 if is_flag else self.settings.dtype)
        self.work.download("values", self.state, array, slot * self._slot_bytes)
        self.work.wait()
        return array != 0 if is_flag else array

    def results(self) -> dict[int, Any]:
        return {value: self.read(value, slot) for value, slot in self.plan.state.results.items()}

    def tallies(self) -> Any:
        """By output and batch: the count, a reference, and the sums of deviations and squares."""
        work, target, (groups, sweeps) = self.work, self.plan.target, self.blocks
        span = -(-groups // BATCHES)
        merged = np.empty(
            (len(self.plan.tallies) + self.plan.sum_rows, -(-groups // span), 4), dtype=self.wide
        )
        buffer = work.allocate(merged.nbytes, "the summary")
        job = _TALLY_JOB.pack(
            len(self.paths),
            sweeps,
            groups * target.group,
            span * target.group,
            merged.shape[1],
            len(self.plan.tallies),
        )
        kernel = self._summary.kernels["merge_tallies"]
        self.launch("merge_tallies", kernel, job, [self._tallies, buffer], merged.size // 4)
        return work.download("summary", buffer, merged)


def _rounded(numbers: Any, settings: Settings) -> Any:
    with np.errstate(over="ignore"):
        return np.asarray(numbers, dtype=settings.dtype)
