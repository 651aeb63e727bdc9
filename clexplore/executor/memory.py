"""The device memory that a job takes, and the batches that make it fit."""

import bisect
import shutil
import tempfile
from functools import lru_cache
from typing import NamedTuple

from clexplore.bounds import limits
from clexplore.compiler.plan import Plan
from clexplore.compiler.rounds import regressions_of, rounds_of
from clexplore.display.units import size_text
from clexplore.errors import DeviceMemoryError
from clexplore.executor.backend import Job
from clexplore.executor.schedule import most_groups, most_sections
from clexplore.executor.statistics import BLOCK, Edges
from clexplore.random.draws import OVERHANG
from clexplore.regression.moments import Moments
from clexplore.runtime.device import Capacity
from clexplore.runtime.pacing import COST_PER_SECOND
from clexplore.runtime.queue import LEAST_BYTES

_WORK_ITEM_BYTES = 512 << 20
"""The cap on scratch and tallies for each million paths. Fewer work items make them smaller."""
_PARTIAL_SUM_BYTES = 64 << 20
_BATCH_BYTES = 256 << 20
"""A batch of this size keeps any device busy."""
_SLOT_COST = 50
"""The additions that a compute unit does while one value goes to or from the spill file."""

RESIDENT, SPILLED, RECOMPUTED = "resident", "spilled", "recomputed"


class Footprint(NamedTuple):
    """The shape of the work on batches of `paths` paths, and the bytes of its buffers."""

    paths: int
    groups: int
    """The work groups that a part aims for."""
    blocks: dict[Moments, int]
    """The most blocks of paths that each kind of regression is summed in."""
    stride: int
    """The length of a slot of state, in vectors."""
    own: dict[str, int]
    """The buffers that each batch has to itself."""
    shared: dict[str, int]
    other: int
    """Tables, the regressions' sums, and a pool that holds a whole stream."""

    def memory(self, batches: int = 1) -> int:
        own, shared = (
            sum(max(size, LEAST_BYTES) for size in sizes.values())
            for sizes in (self.own, self.shared)
        )
        return batches * own + shared + self.other

    @property
    def largest(self) -> int:
        return max(*self.own.values(), *self.shared.values())


class Sizer(NamedTuple):
    """Sizes every buffer of a plan on one device, for a run and for `Model.plan` alike."""

    plan: Plan
    capacity: Capacity
    edges: Edges
    pooled_draws: int
    bridges: int
    """The bytes of a Sobol run's table."""
    budget: int

    def holds(self, footprint: Footprint, own: int) -> bool:
        return (
            footprint.memory() <= self.budget
            and footprint.largest <= self.capacity.largest_allocation
            and sum(footprint.own.values()) <= own
        )

    def footprint(self, paths: int) -> Footprint:
        plan, target = self.plan, self.plan.target
        vector, wide = target.width * target.bits // 8, 8 if target.has_double else 4
        tiles = -(-paths // (target.width * target.group))
        # Slots that are a power of two apart would compete for the same lines of the cache.
        stride = tiles * target.group + max(384 // vector, 1)
        scratch = plan.scratch_slots * vector * target.group
        tallies = (3 * len(plan.tallies) + plan.sum_rows) * target.width * wide * target.group
        moments = regressions_of(plan).block_bytes
        # One work group of a GPU adds up all the others' moments, so fewer of them end sooner.
        busy = self.capacity.profile.groups // (2 if moments and not target.is_cpu else 1)
        groups = self._groups(paths, scratch + tallies + moments, busy)
        sections = most_sections(paths, self.edges)
        most = most_groups(paths, self.edges, target.width * target.group, groups)
        shared = {
            "scratch": most * scratch,
            "tallies": most * tallies,
            "moments": most * moments,
            "edges": 8 * (most + 1 + 4 * sections),
            "summary": (len(plan.tallies) + plan.sum_rows) * sections * 4 * wide,
            "fits": max(plan.graph.records_size, regressions_of(plan).size) * wide,
        }
        pool = 4 * (self.edges[-1] * self.pooled_draws + OVERHANG) * bool(self.pooled_draws)
        is_dealt = pool > min(self.capacity.largest_allocation, self.budget // 2)
        words = 4 * (paths * self.pooled_draws + OVERHANG) * is_dealt
        own = {"state": plan.state.slots * stride * vector, "words": words}
        blocks = self._blocks(paths)
        other = self._tables(blocks) + pool * (not is_dealt)
        return Footprint(paths, groups, blocks, stride, own, shared, other)

    def _groups(self, paths: int, size: int, busy: int) -> int:
        room = min(
            _WORK_ITEM_BYTES * max(paths >> 20, 1),
            self.capacity.largest_allocation // 4,
            self.budget // 4
            if self.plan.state.slots or self.pooled_draws
            else self.budget * 4 // 5,
            4 << 30,
        )
        return max(min(busy, room // max(size, 1), paths // BLOCK), 1)

    def _blocks(self, paths: int) -> dict[Moments, int]:
        largest = regressions_of(self.plan).largest if self.capacity.double else {}
        room = min(_PARTIAL_SUM_BYTES, self.budget // (8 * len(largest) or 1))
        # Each block ends in a sum over its work group, which a long block pays for better.
        return {
            moments: max(min(busy, room // (8 * count * moments.count), paths // BLOCK), 1)
            for moments, count in largest.items()
            for tasks in [count * (1 if self.capacity.is_cpu else moments.chunks)]
            for busy in [-(-self.capacity.profile.groups // (2 * tasks))]
        }

    def _tables(self, blocks: dict[Moments, int]) -> int:
        plan, regressions = self.plan, regressions_of(self.plan)
        sizes = [4 * (plan.tables.integers.size + regressions.table.size)]
        sizes += [plan.tables.numbers.size * plan.target.bits // 8]
        sizes += [4] * plan.open_ended + [self.bridges] * bool(self.bridges)
        for moments, count in blocks.items():
            sizes += moments.bytes_for(regressions.largest[moments], count)
        return sum(max(size, LEAST_BYTES) for size in sizes)


class BatchPlan(NamedTuple):
    """How a job fits its device."""

    footprint: Footprint
    batches: int
    resident: int
    """The batches whose state stays on the device. The rest take turns in one more buffer."""
    state: str
    """What becomes of the state of the rest between regressions."""
    disk: int
    """The bytes that are spilled."""

    @property
    def memory(self) -> int:
        return self.footprint.memory(self.resident + (self.resident < self.batches))


def plan_batches(job: Job, capacity: Capacity) -> BatchPlan:
    """Keep all state on the device if it fits. Else spill or recompute, whichever is faster."""
    plan, paths = job.plan_for(capacity), len(job.paths)
    budget = min(job.memory_limit or capacity.memory, capacity.memory)
    bridges = job.sampler.bridges.tables[job.bits].nbytes if job.sampler.bridges else 0
    sizer = Sizer(plan, capacity, job.edges, job.pooled_draws, bridges, budget)
    footprint = _largest_batch(sizer, paths, not job.fitting)
    batches = -(-paths // footprint.paths)
    disk = 4 * job.pooled_draws * paths * bool(footprint.own["words"])
    if disk > _free_disk(disk):
        raise DeviceMemoryError(
            f"The draws of rng={job.sampler.rng!r} take {size_text(disk)}, more than fits on the "
            f"device or in {tempfile.gettempdir()}. 'philox' and 'threefry' need no memory."
        )
    keeps_state = job.fitting and bool(job.graph.fits)
    if not keeps_state or footprint.memory(batches) <= budget:
        return BatchPlan(footprint, batches, batches * keeps_state, RESIDENT, disk)
    rounds = rounds_of(plan)
    resident = (budget - footprint.memory()) // (footprint.memory(2) - footprint.memory())
    spill = disk + (batches - resident) * footprint.own["state"]
    moving = _SLOT_COST * capacity.compute_units * sum(len(r.loads) + len(r.stores) for r in rounds)
    repeating = sum(each.cost * later for later, each in enumerate(reversed(rounds)))
    if spill > _free_disk(spill):
        _check_hours(paths * repeating, capacity, spill)
    elif moving < repeating:
        return BatchPlan(footprint, batches, resident, SPILLED, spill)
    return BatchPlan(footprint, batches, resident, RECOMPUTED, disk)


def _check_hours(cost: int, capacity: Capacity, state: int) -> None:
    hours = cost / (COST_PER_SECOND * capacity.compute_units) / 3600
    if hours > limits.recomputing_hours:
        raise DeviceMemoryError(
            f"{size_text(state)} is needed for the values kept on every path, more than fits on "
            f"{capacity.label} or in {tempfile.gettempdir()}. Recomputing them would take about "
            f"{hours:,.0f} hours. Use fewer paths or more devices, or raise "
            "`cx.limits.recomputing_hours`."
        )


def _free_disk(wanted: int) -> int:
    """The bytes that a run may spill. Half of the free space is left for others."""
    return shutil.disk_usage(tempfile.gettempdir()).free // 2 if wanted else 0


@lru_cache(maxsize=16)
def _largest_batch(sizer: Sizer, paths: int, for_host: bool) -> Footprint:
    """`for_host` is true where each batch is copied to the host, which must hold it too."""
    whole = sizer.footprint(paths)
    own = _BATCH_BYTES if for_host else max(sizer.budget // 8, _BATCH_BYTES)
    if sizer.holds(whole, own if for_host or whole.own["words"] else sizer.budget):
        return whole
    least = sizer.footprint(min(paths, BLOCK))
    if not sizer.holds(least, sizer.budget):
        raise _refusal(sizer, least)
    counts = range(BLOCK, paths, BLOCK)
    fitting = bisect.bisect(counts, False, key=lambda n: not sizer.holds(sizer.footprint(n), own))
    batches = -(-paths // (max(fitting, 1) * BLOCK))
    return sizer.footprint(-(-paths // (batches * BLOCK)) * BLOCK)


def _refusal(sizer: Sizer, least: Footprint) -> DeviceMemoryError:
    capacity, needed = sizer.capacity, size_text(1.005 * least.memory())
    start = f"Even a batch of {least.paths} paths needs {needed}"
    if sizer.budget < min(least.memory(), capacity.memory):
        return DeviceMemoryError(f"{start}, and memory_limit is {size_text(sizer.budget)}.")
    return DeviceMemoryError(
        f"{start}. A run on {capacity.label} may use {size_text(capacity.memory)}, and "
        f"{size_text(capacity.largest_allocation)} in one piece. Use a smaller model or single "
        "precision."
    )
