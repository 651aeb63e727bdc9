"""The batches that make a job fit its device, and what becomes of their state."""

import bisect
import shutil
import tempfile
from functools import lru_cache
from typing import NamedTuple

from clexplore.bounds import limits
from clexplore.display.units import size_text
from clexplore.errors import DeviceMemoryError
from clexplore.executor.blocks import BLOCK
from clexplore.executor.footprint import Footprint, Sizer
from clexplore.executor.job import Job
from clexplore.executor.pacing import COST_PER_SECOND
from clexplore.executor.rounds import rounds_of
from clexplore.runtime.device import Capacity

_BATCH_BYTES = 256 << 20
"""A batch of this size keeps any device busy."""
_SLOT_COST = 50
"""The additions that a compute unit does while one value goes to or from the spill file."""

RESIDENT, SPILLED, RECOMPUTED = "resident", "spilled", "recomputed"


class Arrangement(NamedTuple):
    footprint: Footprint
    batches: int
    resident: int
    """The batches whose state stays on the device. The rest take turns in one more place."""
    state: str
    """What becomes of the rest between regressions."""
    disk: int

    @property
    def memory(self) -> int:
        return self.footprint.memory(self.resident + (self.resident < self.batches))


def arrange(job: Job, capacity: Capacity) -> Arrangement:
    plan, paths = job.plan_for(capacity), len(job.paths)
    budget = min(job.memory_limit or capacity.memory, capacity.memory)
    sizer = Sizer(plan, capacity, job.total, job.pooled_draws, budget)
    footprint = _largest_batch(sizer, paths, not job.fitting)
    batches = -(-paths // footprint.paths)
    disk = 4 * job.pooled_draws * paths * bool(footprint.own["words"])
    if disk > _free_disk(disk):
        raise DeviceMemoryError(
            f"The draws of rng={job.rng!r} take {size_text(disk)}, more than fits on the device or "
            f"in {tempfile.gettempdir()}. 'philox' and 'threefry' need no memory."
        )
    keeps_state = job.fitting and bool(job.graph.fits)
    if not keeps_state or footprint.memory(batches) <= budget:
        return Arrangement(footprint, batches, batches * keeps_state, RESIDENT, disk)
    rounds = rounds_of(plan)
    resident = (budget - footprint.memory()) // (footprint.memory(2) - footprint.memory())
    spill = disk + (batches - resident) * footprint.own["state"]
    moving = _SLOT_COST * capacity.compute_units * sum(len(r.loads) + len(r.stores) for r in rounds)
    repeating = sum(each.cost * later for later, each in enumerate(reversed(rounds)))
    if spill > _free_disk(spill):
        _check_hours(paths * repeating, capacity, spill)
    elif moving < repeating:
        return Arrangement(footprint, batches, resident, SPILLED, spill)
    return Arrangement(footprint, batches, resident, RECOMPUTED, disk)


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
    """Half of it is left for others."""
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
