"""Runs a compiled plan on one device, one batch of paths at a time."""

import struct
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from clexplore.compiler.plan import Plan
from clexplore.compiler.rounds import Round, regressions_of
from clexplore.executor.backend import Job
from clexplore.executor.memory import Footprint
from clexplore.executor.schedule import tile_schedule
from clexplore.graph.ops import FLAG
from clexplore.packaged import opencl_c
from clexplore.random.draws import pool
from clexplore.regression.equations import Equations, equations_of
from clexplore.regression.kernels import DeviceFitter, FitBuffers, FitInput
from clexplore.regression.solver import Fits, Floats, PathValues
from clexplore.runtime.launcher import Launcher
from clexplore.runtime.pacing import Pacer, ranges, timed_ranges
from clexplore.runtime.queue import DeviceBuffer, DeviceQueue
from clexplore.target import Target, summing_program

_PART_SCALARS = struct.Struct("7Q5I2H")
_TALLY_SCALARS = struct.Struct("3I")
_FEW_MOMENTS = 16


class BatchBuffers(NamedTuple):
    """The device memory that a batch has to itself."""

    state: DeviceBuffer
    words: DeviceBuffer
    """Its part of a stream of draws, where the device does not hold the whole stream."""


@lru_cache(maxsize=32)
def _tally_source(target: Target) -> str:
    return summing_program(target, opencl_c("executor", "tallies"))


def _is_crowded(plan: Plan) -> bool:
    """Whether NVIDIA's compiler would take more registers than the kernels need.

    That leaves too few work items to hide the memory's latency. It happens in an adjoint's long
    code, in nested loops, and where a kernel ends in a few moments.
    """
    return bool(
        plan.graph.sums or plan.graph.loops or 0 < regressions_of(plan).most_fused <= _FEW_MOMENTS
    )


class Runner:
    """The programs, tables and buffers of one job on one device."""

    def __init__(self, queue: DeviceQueue, job: Job, footprint: Footprint) -> None:
        self.queue, self.job, self.footprint = queue, job, footprint
        self.plan = plan = job.plan_for(queue.device.capacity)
        self._launcher = Launcher(queue, plan.target.group)
        self._real = np.dtype(f"f{plan.target.bits // 8}")
        self._wide = np.dtype(np.float64 if plan.target.has_double else np.float32)
        self.slot_bytes = footprint.stride * plan.target.width * self._real.itemsize
        self._shared = {name: queue.allocate(size, name) for name, size in footprint.shared.items()}
        self._build()
        self._pool, self._words = None, None
        if job.sampler.bridges:
            self._words = queue.upload_table("tables", job.sampler.bridges.tables[job.bits])
        elif not footprint.own["words"]:
            self._pool = pool(queue, job.sampler.rng, job.seed, job.total * job.pooled_draws)
            self._words = self._pool.handle if self._pool else None
        integers, numbers = plan.tables.filled(job.inputs.numbers, self._real)
        if (regressions := regressions_of(plan)).fits:
            integers = np.concatenate([integers, regressions.table])
        self._tables = [
            queue.upload_table("tables", integers),
            queue.upload_table("numbers", numbers),
        ]
        self._halted = self._tables[0]  # Any buffer will do where no kernel looks at it.
        if plan.open_ended:
            self._halted = queue.upload("tables", np.zeros(1, np.int32))
        self._fitter = None
        if plan.target.has_double and regressions.fits:
            buffers = FitBuffers(
                self._shared["fits"],
                self._tables[0],
                plan.tables.integers.size,
                self._shared["moments"],
            )
            self._fitter = DeviceFitter(self._launcher, regressions, buffers, footprint.blocks)

    def _build(self) -> None:
        plan, build = self.plan, self._launcher.build
        options = ["-cl-nv-maxrregcount=64"] * (self.queue.device.is_nvidia and _is_crowded(plan))
        if plan.target.bits == 32 and not plan.target.fast:
            options += self.queue.device.rounding_options
        idle = bytes(_PART_SCALARS.size)
        self.program = build("the model", plan.bare_source, idle, options=options)
        if plan.tallies:
            idle = _TALLY_SCALARS.pack(0, 1, 0)
            self._summary = build("the summary", _tally_source(plan.target), idle)

    def new_buffers(self) -> BatchBuffers:
        sizes = self.footprint.own.items()
        return BatchBuffers(*(self.queue.allocate(size, name) for name, size in sizes))

    def enter(self, paths: range, buffers: BatchBuffers) -> None:
        """Make these paths the batch that the next calls work on."""
        target, shared = self.plan.target, self._shared
        self.paths, self.buffers = paths, buffers
        tile = target.width * target.group
        self.schedule = tile_schedule(paths, self.job.edges, tile, self.footprint.groups)
        stride = self.footprint.stride * target.width
        self._fit_input = FitInput(buffers.state, len(paths), stride, self.schedule.groups)
        self._edges = self.queue.upload_table("tables", self.schedule.edges, shared["edges"])
        self._launcher.unbind()
        self._arguments = [
            *self._tables, shared["fits"], buffers.state, shared["scratch"], shared["tallies"],
            self._words or buffers.words, self._edges, self._halted,
            shared["moments"],
        ]  # fmt: skip

    def load_columns(self) -> None:
        """Copy in the batch's rows of `cx.pathwise` data."""
        for column, slot in self.plan.state.columns.items():
            with np.errstate(over="ignore"):
                data = np.asarray(self.job.on(self.paths).inputs.columns[column], self._real)
            self.queue.upload("pathwise data", data, self.buffers.state, slot * self.slot_bytes)

    def load_fits(self, records: Floats) -> None:
        self.queue.upload("fits", records.astype(self._wide), self._shared["fits"])

    def clear_sums(self) -> None:
        if self.plan.sum_rows:
            size = self.footprint.shared["tallies"]
            self.queue.clear("clear the sums", self._shared["tallies"], size)

    def run(self, part: int, pacer: Pacer, fitting: bool = True) -> None:
        """Queue one part of the model on the batch. If `fitting`, its fits are asked for next."""
        step, (groups, sweeps, *_), target = self.plan.steps[part], self.schedule, self.plan.target
        name, self.queue.part, count = step.kernel.name, part, len(self.paths)
        kernel, has_own_words = self.program.kernels[name], self.footprint.own["words"]
        first, total = (0, count) if has_own_words else (self.paths.start, self.job.total)
        scramblings = self.job.sampler.scramblings
        sweep_cost = step.cost * groups * target.group * target.width
        timed = timed_ranges(sweeps, self.queue.wait) if step.open_ended else None
        fused = self._fitter.fused(part, count) if self._fitter and fitting else None
        for launch in timed or ranges(sweeps, sweep_cost, pacer.budget):
            fits, table, cost = 0, 0, sweep_cost * len(launch)
            if fused and launch.stop == sweeps:
                fits, table = len(fused.fits), self.plan.tables.integers.size + fused.table
                cost += fused.cost * count
            scalars = _PART_SCALARS.pack(
                self.job.seed, first, count, total, self.footprint.stride,
                launch.start, launch.stop, step.table, self.plan.scratch_slots, fits, table,
                self.schedule.splits_tiles, len(scramblings), scramblings.start,
            )  # fmt: skip
            event = self._launcher.launch(name, kernel, scalars, self._arguments, groups)
            pacer.queued(event, cost)

    def solve(self, part: int, pacer: Pacer) -> None:
        """Queue the fits that follow a part, for a batch that has every path."""
        if self._fitter:
            self._fitter.solve(part, self._fit_input, pacer)

    def fits(self) -> Fits | None:
        """What `solve` found."""
        return self._fitter.fits() if self._fitter else None

    def equations(self, turn: Round, records: Floats, pacer: Pacer) -> dict[int, Equations]:
        """The batch's sums for the fits that end a round."""
        part = self.queue.part = turn.steps.stop - 1
        if self._fitter:
            return self._fitter.equations(part, turn.fits, turn.refining, self._fit_input, pacer)
        # Normal equations in single precision would be useless, so the values come to the host.
        graph, slots, found = self.plan.graph, self.plan.steps[part].part.slots, {}
        for fit in turn.fits:
            y, where, *given = (self._read(value, slots[value]) for value in graph.nodes[fit].args)
            earlier = records[graph.records[fit]] if turn.refining else None
            found[fit] = equations_of(graph.nodes[fit].attribute, y, where, given, earlier)
        return found

    def results(self) -> dict[int, PathValues]:
        """The job's `results` on the batch."""
        return {value: self._read(value, slot) for value, slot in self.plan.state.results.items()}

    def _read(self, value: int, slot: int) -> PathValues:
        is_flag = self.plan.graph.nodes[value].gives == FLAG
        array = np.empty(len(self.paths), dtype=np.int8 if is_flag else self._real)
        self.queue.download("values", self.buffers.state, array, slot * self.slot_bytes)
        self.queue.wait()
        return array.astype(bool) if is_flag else array

    def tallies(self) -> Floats:
        """The batch's tallies by row and by its own sections. They arrive by the next wait."""
        plan, schedule, shared, self.queue.part = self.plan, self.schedule, self._shared, None
        sections = schedule.sections.stop - schedule.sections.start
        merged = np.empty((len(plan.tallies) + plan.sum_rows, sections, 4), dtype=self._wide)
        kernel = self._summary.kernels["merge_tallies"]
        arguments = [shared["tallies"], self._edges, shared["summary"]]
        scalars = _TALLY_SCALARS.pack(schedule.groups, sections, len(plan.tallies))
        self._launcher.launch("merge_tallies", kernel, scalars, arguments, merged.size // 4)
        self.queue.download("summary", shared["summary"], merged)
        return merged
