"""An output's estimate on the first so many paths of a run, with the error of the run's method."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from clexplore.regression.solver import Floats
from clexplore.simulate.estimates import widening
from clexplore.simulate.inspection import Inspection
from clexplore.simulate.replays import Replays

_MOST_PATHS = 1 << 20
_POINTS = 80


class Curve(NamedTuple):
    """Its last point is the run's own result. Fits and controls keep the whole run's weights."""

    paths: Floats
    mean: Floats
    stderr: Floats
    first_broken: tuple[int, float] | None
    """The first of the paths so far that is not finite, and its value."""


def curve(inspection: Inspection, row: int) -> Curve:
    whole, (means, _, errors) = inspection.simulation.settings, inspection.estimates.statistics
    sets = _scramblings(inspection)
    count = min(whole.paths, _MOST_PATHS) // (sets * whole.unit)
    spaced = np.geomspace(min(100 // sets, max(count // 10, 1)), count, _POINTS)
    counts = np.unique(spaced.round().astype(int))
    with np.errstate(all="ignore"):
        values = _controlled(inspection, row, count * whole.unit)
        broken = np.flatnonzero(~np.isfinite(values.T))
        first_broken = (int(broken[0]), float(values.T.flat[broken[0]])) if broken.size else None
        centre = means[row] if np.isfinite(means[row]) else values[0, 0]
        deviations = values.reshape(sets, count, whole.unit).mean(axis=2) - centre
        running = np.cumsum(deviations, axis=1)[:, counts - 1] / counts
        if sets > 1:
            error = running.std(axis=0, ddof=1) / np.sqrt(sets) * widening(sets)
        else:
            squares = np.cumsum(deviations**2)[counts - 1] / counts
            error = np.sqrt(np.maximum(squares - running[0] ** 2, 0) / (counts - 1))
    return Curve(
        np.append(counts * sets * whole.unit, whole.paths),
        np.append(centre + running.mean(axis=0), means[row]),
        np.append(error, errors[row]),
        first_broken,
    )


def _scramblings(inspection: Inspection) -> int:
    return len(inspection.simulation.settings.sampler.scramblings) or 1


def _controlled(inspection: Inspection, row: int, paths: int) -> Floats:
    """By set, the output on so many paths, less what the controls explain."""
    controls, outputs = inspection.simulation.settings.controls, list(inspection.outputs.values())
    rows = sorted({row, *(controls.own_rows if controls else ())})
    found = dict(zip(rows, _first(inspection, [outputs[at] for at in rows], paths), strict=True))
    values: Floats = found[row]
    if controls:
        weights = inspection.estimates.weights[row]
        for weight, (own, known), mean in zip(weights, *controls[1:], strict=True):
            deviation = found[own] - (mean if known is None else found[known])
            values = values - weight * deviation if weight else values
    return values


def _first(inspection: Inspection, values: list[int], paths: int) -> Floats:
    """By value, set and path."""
    (simulation, results), sets = inspection.replicates[0], _scramblings(inspection)
    replays = Replays(inspection.replicates[:1], paths)
    if sets > 1:  # A smaller Sobol run has the first points of each scrambling.
        smaller = replace(simulation.settings, paths=paths * sets)
        replays = Replays([(replace(simulation, settings=smaller), results)])
    return np.asarray(replays.table(values), np.float64).reshape(len(values), sets, paths)
