"""Groups a model's regressions for their kernels, and lays out the tables that those read."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clexplore.regression.basis import Regression
from clexplore.regression.moments import Moments, moments_of, passes
from clexplore.target import Target

REPORT_HEAD = 3
"""A report holds the rank, the residual and the total sum of squares, and then the moments."""


class PlacedRegression(NamedTuple):
    """A regression, with the places of its data and of its result on a device."""

    regression: Regression
    slots: tuple[int, ...]
    """The slots of state that hold the regressand, the filter and the regressors."""
    record: slice
    """Where its centres, scales and coefficients lie among those of all fits."""


class FitGroup(NamedTuple):
    """The regressions after one part that have the same basis, and so share their launches."""

    moments: Moments
    fits: tuple[int, ...]
    table: int
    """Where its entries start in `RegressionPlan.table`."""
    is_fused: bool
    """Whether the part's kernel can make the sums."""
    cost: int
    """The rough time of one pass over one path, in additions."""


class RegressionPlan(NamedTuple):
    """All the regressions of a model on one target. A fit is known by the id of its node."""

    target: Target
    fits: dict[int, PlacedRegression]
    groups: list[list[FitGroup]]
    """By the part that they follow."""
    table: NDArray[np.int32]
    reports: dict[int, int]
    """Where each fit's report starts. The reports follow the records."""
    size: int
    """The numbers in all the records and reports."""
    largest: dict[Moments, int]
    """The most regressions of each kind after one part."""
    cost: int
    records_size: int
    """The numbers in all fits' records."""
    block_bytes: int
    """The most bytes that a work group of the model's kernels fills with sums."""
    most_fused: int
    """The most sums of one regression that a kernel of the model makes."""


def plan_regressions(
    parts: Sequence[dict[int, PlacedRegression]], fused: Sequence[Moments | None], target: Target
) -> RegressionPlan:
    """For each part of the model: the regressions after it, and the kind that its kernel sums."""
    groups: list[list[FitGroup]] = []
    table: list[int] = []
    placed = {fit: each for part in parts for fit, each in part.items()}
    size = records = max((each.record.stop for each in placed.values()), default=0)
    reports, largest = {}, dict[Moments, int]()
    for part, summed in zip(parts, fused, strict=True):
        groups.append([])
        for moments, fits in _by_kind(part, target).items():
            cost = len(fits) * (40 + 3 * moments.count)
            groups[-1].append(FitGroup(moments, tuple(fits), len(table), moments is summed, cost))
            largest[moments] = max(largest.get(moments, 0), len(fits))
            table.append(0)
            for fit in fits:
                table += [part[fit].record.start, size, *part[fit].slots]
                reports[fit], size = size, size + REPORT_HEAD + moments.count
    every = [group for part in groups for group in part]
    return RegressionPlan(
        target, placed, groups, _with_layouts(table, every), reports, size, largest,
        sum(group.cost * passes(group.moments.basis) for group in every), records,
        max((len(g.fits) * g.moments.block_bytes for g in every if g.is_fused), default=0),
        max((group.moments.count for group in every if group.is_fused), default=0),
    )  # fmt: skip


def _by_kind(part: dict[int, PlacedRegression], target: Target) -> dict[Moments, list[int]]:
    found: defaultdict[Moments, list[int]] = defaultdict(list)
    for fit, each in part.items():
        found[moments_of(each.regression, target.is_cpu)].append(fit)
    return found


def _with_layouts(rows: list[int], groups: list[FitGroup]) -> NDArray[np.int32]:
    """Append each kind's layout. A group's first entry is its distance from that."""
    pieces, starts = [np.array(rows, dtype=np.int32)], dict[Moments, int]()
    for group in groups:
        if group.moments not in starts:
            starts[group.moments] = sum(map(len, pieces))
            pieces.append(group.moments.layout)
        pieces[0][group.table] = starts[group.moments] - group.table
    return np.concatenate(pieces)
