"""Fits the regressions that follow each part, on the device or, without double, on the host."""

import struct
from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from clexplore.compiler.moments import Moments, moments_of, passes
from clexplore.compiler.plan import Plan
from clexplore.compiler.tables import record_size
from clexplore.graph.basis import Basis
from clexplore.graph.fitting import Fit, least_squares
from clexplore.simulate.pacing import Pacer
from clexplore.simulate.shard import Shard, prepared

_JOB = struct.Struct("2Q6I")
_REPORT_HEAD = 3
_MOST_PARTIAL_SUMS = 1 << 23


class _Group(NamedTuple):
    """The regressions of one part that have the same basis."""

    moments: Moments
    count: int  # type: ignore[assignment]
    table: int

    @property
    def cost(self) -> int:
        """Of one pass over one path."""
        return self.count * (40 + 3 * self.moments.count)


class Layout(NamedTuple):
    groups: list[list[_Group]]
    """By part."""
    table: Any
    reports: dict[int, int]
    reports_size: int

    @property
    def cost(self) -> int:
        return sum(
            group.cost * passes(group.moments.basis) for groups in self.groups for group in groups
        )


@lru_cache(maxsize=16)
def layout_of(plan: Plan) -> Layout:
    groups: list[list[_Group]] = []
    table: list[int] = []
    reports, size = {}, 0
    for step in plan.steps:
        by_basis: defaultdict[tuple[Basis, bool], list[int]] = defaultdict(list)
        for fit in step.part.fits:
            regression = plan.graph.nodes[fit].attribute
            by_basis[regression.basis, regression.is_adjoint].append(fit)
        groups.append([])
        for (basis, is_adjoint), fits in by_basis.items():
            moments = moments_of(basis, plan.target, is_adjoint)
            groups[-1].append(_Group(moments, len(fits), len(table)))
            for fit in fits:
                slots = [step.part.slots[argument] for argument in plan.graph.nodes[fit].args]
                table += [plan.tables.fits[fit], size, *slots]
                reports[fit], size = size, size + _REPORT_HEAD + moments.count
    return Layout(groups, np.array(table, dtype=np.int32), reports, size)


class DeviceFitter:
    """Queues each fit behind its part. The host does not wait for any of them."""

    def __init__(self, shard: Shard) -> None:
        self.shard, self.layout = shard, layout_of(shard.plan)
        work = shard.work
        self._reports = work.allocate(8 * self.layout.reports_size, "the regressions' reports")
        table = work.upload("regression tables", self.layout.table)
        largest: dict[Moments, int] = {}
        for groups in self.layout.groups:
            for moments, count, _ in groups:
                largest[moments] = max(largest.get(moments, 0), count)
        self._ready = {
            moments: self._prepare(moments, count, table) for moments, count in largest.items()
        }

    def _prepare(self, moments: Moments, count: int, table: Any) -> tuple[Any, Any, list[Any]]:
        shard, work, terms = self.shard, self.shard.work, moments.basis.size
        program = prepared(work, "a regression", moments.source, _JOB, shard.plan.target.group)
        # Each block ends in a sum over its work group, which a long block pays for better.
        busy = -(-work.device.profile.groups // (2 * count))
        blocks = shard.dealt(min(busy, _MOST_PARTIAL_SUMS // (count * moments.count)))
        buffers = [
            table,
            work.upload("regression tables", moments.layout),
            shard.state,
            shard.fits,
            self._reports,
            work.allocate(8 * count * moments.count * blocks.groups, "the regressions' sums"),
            work.allocate(8 * count * terms * (terms + 1), "the normal equations"),
        ]
        return program.kernels, blocks, buffers

    def fit(self, part: int, pacer: Pacer) -> None:
        for group in self.layout.groups[part]:
            self._fit_group(group, pacer)

    def _fit_group(self, group: _Group, pacer: Pacer) -> None:
        shard, paths = self.shard, len(self.shard.paths)
        kernels, (blocks, sweeps), buffers = self._ready[group.moments]

        def launch(name: str, tasks: range, refining: int) -> Any:
            job = _JOB.pack(
                paths, shard.stride, sweeps, blocks, tasks.start, group.table, refining, 0
            )
            return shard.launch(name, kernels[name], job, buffers, len(tasks))

        count = group.count * blocks * group.moments.chunks
        cost = -(-group.cost * paths // count)
        launch("centre", range(group.count), 0)
        for refining in range(passes(group.moments.basis)):
            for tasks in pacer.ranges(count, cost):
                pacer.queued(launch("accumulate", tasks, refining), cost * len(tasks))
            if "add_blocks" in kernels:
                launch("add_blocks", range(group.count * group.moments.count), refining)
            launch("solve", range(group.count), refining)

    def results(self) -> "Fits":
        plan, work = self.shard.plan, self.shard.work
        records = work.download("fits", self.shard.fits, np.empty(plan.tables.fits_size))
        reports = work.download("fits", self._reports, np.empty(self.layout.reports_size))
        work.wait()
        return Fits(bool(np.isfinite(records).all()), _reader(plan, records, reports))


class Fits(NamedTuple):
    finite: bool
    read: Callable[[], dict[int, Fit]]
    """Most runs are asked only for their summary, so the records are unpacked on demand."""


def known_fits(fits: dict[int, Fit]) -> Fits:
    return Fits(all(fit.finite for fit in fits.values()), lambda: fits)


def _reader(plan: Plan, records: Any, reports: Any) -> Callable[[], dict[int, Fit]]:
    def unpack(fit: int, at: int) -> Fit:
        basis = plan.graph.nodes[fit].attribute.basis
        record = records[plan.tables.fits[fit] :][: record_size(basis)]
        centre, scale, coefficients = np.split(record, [basis.regressors, 2 * basis.regressors])
        (rank, residual, total), sums = (
            reports[at : at + _REPORT_HEAD],
            reports[at + _REPORT_HEAD :],
        )
        gram = sums[moments_of(basis, plan.target).of_terms]
        return Fit(
            basis, centre, scale, coefficients, int(sums[0]), int(rank), gram, residual, total
        )

    return lambda: {fit: unpack(fit, at) for fit, at in layout_of(plan).reports.items()}


class HostFitter:
    """Normal equations in single precision would be useless, so the values come to the host."""

    def __init__(self, shard: Shard) -> None:
        self.shard = shard
        self._fits: dict[int, Fit] = {}

    def fit(self, part: int, pacer: Pacer) -> None:
        plan = self.shard.plan
        slots = plan.steps[part].part.slots
        for fit in plan.steps[part].part.fits:
            node = plan.graph.nodes[fit]
            regressand, where, *given = (
                self.shard.read(value, slots[value]) for value in node.args
            )
            with np.errstate(all="ignore"):
                self._fits[fit] = least_squares(
                    node.attribute.basis, regressand, where, given, node.attribute.is_adjoint
                )
            upload_fits(self.shard, {fit: self._fits[fit]})

    def results(self) -> Fits:
        return known_fits(self._fits)


def upload_fits(shard: Shard, fits: dict[int, Fit]) -> None:
    for value, fit in fits.items():
        if (start := shard.plan.tables.fits.get(value)) is not None:
            record = np.concatenate([fit.centre, fit.scale, fit.coefficients]).astype(shard.wide)
            shard.work.upload("fits", record, shard.fits, start * shard.wide.itemsize)
