"""A shard on an OpenCL device: its paths in as many batches as the memory asks for."""

import functools
import operator
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np
import pyopencl as cl

from clexplore.compiler.rounds import Round, regressions_of, rounds_of
from clexplore.errors import DeviceMemoryError
from clexplore.executor.backend import Job, Measure, Report, RoundResult, T
from clexplore.executor.memory import SPILLED, plan_batches
from clexplore.executor.runner import Runner
from clexplore.random.draws import dealt_words
from clexplore.regression.solver import Floats
from clexplore.runtime.assembly import assembly_of
from clexplore.runtime.events import Timeline
from clexplore.runtime.launcher import GroupTooLargeError
from clexplore.runtime.pacing import Pacer
from clexplore.runtime.queue import DeviceBuffer, DeviceQueue
from clexplore.runtime.selection import resolve_opencl
from clexplore.runtime.spill import Spill

_LEAST_RETRY_BYTES = 1 << 20


class DeviceShard:
    """A job on one device. If the device offers less than it reported, the shard starts again."""

    def __init__(self, job: Job, device: object, timeline: Timeline, report: Report) -> None:
        """`device` is anything that names one. It is looked up where the shard first works."""
        self._job, self._device, self.timeline, self._report = job, device, timeline, report
        self._queue: DeviceQueue | None = None
        self._batches: _Batches | None = None

    def run_round(self, number: int, records: Floats) -> RoundResult:
        return self._retrying(lambda batches: batches.run_round(number, records))

    def measure(self, records: Floats, measure: Measure[T]) -> T:
        return self._retrying(lambda batches: batches.measure(records, measure))

    def assembly(self) -> str:
        return self._retrying(lambda batches: batches.assembly())

    def _retrying(self, call: Callable[["_Batches"], T]) -> T:
        while True:
            queue = self._queue = self._queue or DeviceQueue(
                resolve_opencl(self._device, self.timeline), self.timeline
            )
            queue.timeline = self.timeline
            try:
                with queue.turn():
                    self._batches = self._batches or _Batches(queue, self._job, self._report)
                    return call(self._batches)
            except GroupTooLargeError as error:
                self._job = replace(self._job, largest_group=1 << error.allowed.bit_length() - 1)
                self.close(free_pool=False)
            except DeviceMemoryError as error:  # Others may be using the device too.
                if not isinstance(error.__cause__, cl.Error):
                    raise
                smaller = plan_batches(self._job, queue.device.capacity).memory // 2
                if smaller < _LEAST_RETRY_BYTES:
                    raise
                self._job = replace(self._job, memory_limit=smaller)
                self.close(free_pool=True)

    def close(self, free_pool: bool) -> None:
        """Free the buffers. Unless `free_pool`, the device's pool keeps them for the next run."""
        batches, queue, self._batches, self._queue = self._batches, self._queue, None, None
        if batches:
            batches.close()
        if queue:
            queue.close(free_pool)


class _Batches:
    """A shard's batches, and their state from one round to the next."""

    def __init__(self, queue: DeviceQueue, job: Job, report: Report) -> None:
        self._queue, self._job, self._report = queue, job, report
        self._layout = layout = plan_batches(job, queue.device.capacity)
        self._runner = Runner(queue, job, layout.footprint)
        self._plan, size = self._runner.plan, layout.footprint.paths
        self._ranges = [job.paths[start : start + size] for start in range(0, len(job.paths), size)]
        count = min(layout.resident + 1, layout.batches)
        self._buffers = [self._runner.new_buffers() for _ in range(count)]
        self._spill = Spill()
        self._next = 0
        """The round that the stored state is ready for."""
        if layout.footprint.own["words"]:
            self._spill_words()

    def _spill_words(self) -> None:
        job = self._job
        pieces = dealt_words(job.sampler.rng, job.seed, job.total, job.pooled_draws, self._ranges)
        for draw, paths, words in pieces:
            self._spill.write(("words", paths, draw), words)
            self._report(0)

    def run_round(self, number: int, records: Floats) -> RoundResult:
        job, layout = self._job, self._layout
        has_all = len(job.paths) == job.total and layout.batches == 1 and not layout.disk
        # After a retry or on a new worker, the loop may already be past its first round.
        if has_all and not number and (self._plan.target.has_double or not job.graph.fits):
            found = self._run_whole()
        else:
            by_batch = self._run_batches(number, records)
            found = functools.reduce(lambda total, more: total.plus(more, job.graph), by_batch)
        return found._replace(memory=self._queue.memory, log=self._runner.program.log)

    def _run_whole(self) -> RoundResult:
        """With every path at hand the device solves the regressions, so the host waits once."""
        runner, plan, paths = self._runner, self._plan, self._job.paths
        runner.enter(paths, self._buffers[0])
        runner.load_columns()
        runner.clear_sums()
        pacer = self._pacer(0, 1, len(paths) * (plan.cost + regressions_of(plan).cost))
        for part in range(len(plan.steps)):
            runner.run(part, pacer)
            runner.solve(part, pacer)
        tallies, fits, kept = runner.tallies(), runner.fits(), runner.results()
        return RoundResult({}, np.arange(len(tallies)), tallies, [kept], fits=fits)

    def _run_batches(self, number: int, records: Floats) -> Iterator[RoundResult]:
        runner, rounds = self._runner, rounds_of(self._plan)
        turn, is_last = rounds[number], number == len(rounds) - 1
        rows = np.array(self._plan.summed_by(turn.steps), dtype=np.intp)
        for pacer in self._each_batch(number, records):
            equations = runner.equations(turn, records, pacer)
            tallies = np.zeros((len(rows), len(self._job.edges) - 1, 4))
            if len(rows):
                mine = runner.tallies()
                self._queue.wait()
                tallies[:, runner.schedule.sections] = mine[rows]
            kept = [runner.results()] if is_last else []
            yield RoundResult(equations, rows, tallies, kept, is_last)

    def measure(self, records: Floats, measure: Measure[T]) -> T:
        runner = self._runner
        found = (measure(runner.paths, runner.results()) for _ in self._each_batch(0, records))
        total: T = functools.reduce(operator.iadd, found)
        return total

    def assembly(self) -> str:
        return assembly_of(self._runner.program, self._queue.device)

    def _each_batch(self, number: int, records: Floats) -> Iterator[Pacer]:
        """Run a round's parts on one batch after another, and pause on each."""
        runner, turn = self._runner, rounds_of(self._plan)[number]
        in_step, self._next = number > 0 and number == self._next, -1
        runner.load_fits(records)
        for index, paths in enumerate(self._ranges):
            resident = index < self._layout.resident
            spilled = not resident and self._layout.state == SPILLED
            is_stored = in_step and (resident or spilled)
            runner.enter(paths, self._buffers[index if resident else -1])
            pacer = self._batch_pacer(number, index, is_stored)
            self._restore(turn, is_stored, resident, pacer)
            if self._plan.summed_by(turn.steps):
                runner.clear_sums()
            for part in turn.steps:
                runner.run(part, pacer)
            yield pacer
            if spilled:
                self._store(turn.stores if in_step or not number else range(self._plan.state.slots))
            self._queue.wait()
        self._next = number + 1

    def _restore(self, turn: Round, is_stored: bool, resident: bool, pacer: Pacer) -> None:
        """Bring the batch's state to the start of a round: load it, or compute it again."""
        runner, first = self._runner, turn.steps.start if is_stored else 0
        if is_stored and not resident:
            self._load("state", turn.loads, runner.buffers.state, runner.slot_bytes)
        draws = any(step.draws for step in self._plan.steps[first : turn.steps.stop])
        if runner.footprint.own["words"] and (not is_stored if resident else draws):
            rows = range(self._job.pooled_draws)
            self._load("words", rows, runner.buffers.words, 4 * len(runner.paths))
        if not is_stored:
            runner.load_columns()
        for part in range(first, turn.steps.start):
            runner.run(part, pacer, fitting=False)

    def _batch_pacer(self, number: int, index: int, is_stored: bool) -> Pacer:
        """A pacer for one batch in one round, which has its own stretch of the job's progress."""
        rounds, steps = rounds_of(self._plan), self._plan.steps
        turn, costs = rounds[number], [each.cost for each in rounds]
        repeated = 0 if is_stored else sum(step.cost for step in steps[: turn.steps.start])
        share = turn.cost / len(self._ranges) / sum(costs)
        start = sum(costs[:number]) / sum(costs) + index * share
        return self._pacer(start, share, (repeated + turn.cost) * len(self._runner.paths))

    def _pacer(self, start: float, share: float, expected: int) -> Pacer:
        done = 0

        def report(cost: int) -> None:
            nonlocal done
            done += cost
            self._report(start + share * min(done / expected, 1))

        report(0)
        return Pacer(self._queue.device.compute_units, report)

    def _load(self, kind: str, rows: Iterable[int], buffer: DeviceBuffer, size: int) -> None:
        for row in rows:
            data = self._spill.read((kind, self._runner.paths, row))
            self._queue.upload(f"spilled {kind}", data, buffer, row * size)
            self._queue.wait()

    def _store(self, slots: Iterable[int]) -> None:
        runner, array = self._runner, np.empty(self._runner.slot_bytes, np.uint8)
        for slot in slots:
            self._queue.download("spilled state", runner.buffers.state, array, slot * len(array))
            self._queue.wait()
            self._spill.write(("state", runner.paths, slot), array)

    def close(self) -> None:
        self._spill.close()
