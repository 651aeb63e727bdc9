"""How far to bump a parameter, from how far it must move to shift a pilot by its own spread."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from clexplore.graph.gaps import ROOTS, gap, has_gap
from clexplore.graph.kinds import KINDS
from clexplore.graph.ssa import BY_PATH, Graph
from clexplore.regression.solver import Floats
from clexplore.simulate.pilot import Pilot, TooLongError

_PATHS, _MOST_STEPS, _MOST_WATCHED = 1024, 100_000, 512
_PROBES = 5
_OFTEN = 0.02
"""A boundary counts if this share of the paths lies on each side, or if none has that many."""


class Sample(NamedTuple):
    """A row for each value, on the paths of a pilot."""

    outputs: Floats
    counts: Floats
    """What `floor`, `cx.poisson` and their like give."""
    gaps: Floats


def smooth_step(size: float, scale: float, is_rounded: bool) -> float:
    """As small as rounding allows. `size` is the parameter's own, and bounds the step if it can."""
    share, least = (1e-2, 1e-4) if is_rounded else (1e-4, 1e-9)
    return max(share * min(size or scale, scale), least * scale)


def rough_step(size: float, scale: float, paths: int) -> float:
    """Wide enough for many paths to cross a jump or a kink. `bands.py` explains the power."""
    step = scale * min(1.2 * paths**-0.2, 0.25)
    # Many a parameter must stay positive. One that is nearly 0 may cross, as a rate does.
    return min(step, size / 4) if size > step / 4 else step


def natural_scale(pilot: Pilot, moved: Callable[[float], Pilot | None], size: float) -> float:
    """`moved` gives the pilot with a step added to the parameter, or None if it is refused."""
    probe = 0.01 * (size or 1)
    try:
        before = _sample(pilot)
        for _ in range(_PROBES):
            other = moved(probe) or moved(-probe)
            shift = _shift(before, _sample(other), _is_alike(pilot, other)) if other else np.inf
            if 0.003 < shift < 0.3:
                return probe / shift
            probe *= np.clip(0.03 / shift, 1 / 64, 1e6) if shift else 8
    except TooLongError:
        pass
    return size or 1.0


def _is_alike(first: Pilot, second: Pilot) -> bool:
    """Whether values correspond. Two traces of one function may number its lines differently."""
    one, other = first.graph.nodes, second.graph.nodes
    return one is other or [node[:2] for node in one] == [node[:2] for node in other]


@lru_cache(maxsize=16)
def _watched(graph: Graph) -> tuple[list[int], list[int]]:
    """Some of the counts, and some of the values with a gap."""
    nodes = [(at, node.op) for at, node in enumerate(graph.nodes) if node.varies == BY_PATH]
    counts = [at for at, op in nodes if KINDS[op].jumps]
    gaps = [at for at, op in nodes if has_gap(op) and op not in ROOTS and not KINDS[op].jumps]
    return counts[:: 1 + len(counts) // _MOST_WATCHED], gaps[:: 1 + len(gaps) // _MOST_WATCHED]


@lru_cache(maxsize=2)
def _sample(pilot: Pilot) -> Sample:
    """A value in a loop is that of its last round."""
    nodes, (counts, kinks) = pilot.graph.nodes, _watched(pilot.graph)
    outputs = [value for _, value in pilot.graph.outputs]
    needed = {*outputs, *counts, *kinks, *(each for at in kinks for each in nodes[at].args)}
    latest: dict[int, Any] = dict.fromkeys(needed, np.nan)
    gaps: dict[int, Any] = dict.fromkeys(kinks, np.nan)
    for value, result in pilot.steps(needed, _PATHS, _MOST_STEPS):
        if value in needed:
            latest[value] = result
        if value in gaps:
            gaps[value] = gap(nodes[value].op, *(latest[each] for each in nodes[value].args))
    values = [latest[each] for each in outputs + counts]
    rows = np.array(np.broadcast_arrays([0.0], *values, *gaps.values()))
    return Sample(*np.split(rows[1:], [len(outputs), len(outputs) + len(counts)]))


def _shift(before: Sample, after: Sample, is_alike: bool) -> float:
    """The largest mean move of any value, as a share of its mean deviation."""
    pairs = [(before.outputs, after.outputs)]
    if is_alike:
        crossing = np.minimum((before.gaps > 0).mean(axis=1), (before.gaps < 0).mean(axis=1))
        counting = crossing >= min(_OFTEN, crossing.max(initial=0))
        pairs += [(before.counts, after.counts), (before.gaps[counting], after.gaps[counting])]
    return max((_share(*rows) for pair in pairs for rows in zip(*pair, strict=True)), default=0.0)


def _share(before: Floats, after: Floats) -> float:
    before, after = np.broadcast_arrays(before, after)
    finite = np.isfinite(before) & np.isfinite(after)
    before, after = before[finite], after[finite]
    deviations = np.abs(before - np.median(before if len(before) else 0))
    if not deviations.any():
        return 0.0
    moves = np.abs(after - before)
    share, typical = moves.sum() / deviations.sum(), np.median([moves, deviations], axis=1)
    # Near a pole, a few paths move without bound.
    return float(min(share, 3 * typical[0] / typical[1]) if typical.all() else share)
