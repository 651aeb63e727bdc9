"""Carries out `Model.run` on a given number of paths: each replicate, with or without Greeks."""

from dataclasses import replace

import numpy as np

from clexplore.display.progress import Progress
from clexplore.errors import InputError
from clexplore.quantities import whole_number
from clexplore.random.draws import replicate_seed
from clexplore.runtime.events import Timeline
from clexplore.simulate.bumps import Point
from clexplore.simulate.estimates import independent
from clexplore.simulate.estimation import Estimator, Greeks
from clexplore.simulate.flagging import flags
from clexplore.simulate.greeks import Request
from clexplore.simulate.narrowing import Estimate
from clexplore.simulate.ranking import ranked
from clexplore.simulate.run import RunResults
from clexplore.simulate.sets import own_sets
from clexplore.simulate.settings import RunSettings
from clexplore.simulate.simulation import Replicate, Simulation


def replicate_count(replicates: object, point: Point, settings: RunSettings) -> int:
    count = whole_number("replicates", replicates, least=1, bits=20)
    if count > 1 and point.trace.inputs.columns:
        raise InputError(
            "replicates needs independent sets of paths, and cx.pathwise data is only one."
        )
    if count > 1 and settings.accuracy:
        raise InputError("stderr= makes its own independent sets of paths. Leave replicates out.")
    return count


def execute(
    point: Point, settings: RunSettings, request: Request | None, count: int, timeline: Timeline
) -> RunResults:
    point = point.for_paths(settings.paths)
    estimator, trace = request and Estimator(point, request, count * settings.paths), point.trace
    runs, greeks = [], []
    with Progress(count, shown=count > 1) as progress:
        for number in range(count):
            seed = replicate_seed(settings.rng, settings.seed, number)
            own = replace(settings, seed=seed) if number else settings
            if estimator:
                shown, found = estimator.run(own, timeline)
                runs.append(shown)
                greeks.append(found)
            else:
                runs.append(_priced(Simulation(trace.graph, trace.inputs, own), timeline))
            progress.advance(1)
    if not estimator:
        return RunResults(runs)
    combined, index = _combined(greeks, settings), estimator.request.labels(trace.graph)
    return RunResults(runs, (combined, index), flags(estimator, combined))


def _priced(whole: Simulation, timeline: Timeline) -> Replicate:
    shown = ranked(whole, timeline).with_moments()
    sets = (ranked(each, timeline).with_moments().run(timeline) for each in own_sets(whole))
    return Replicate(shown, shown.run(timeline), list(sets))


def _combined(greeks: list[Greeks], settings: RunSettings) -> Greeks:
    if len(greeks) == 1:
        return greeks[0]
    sections, biases, diverge = zip(*(each.estimate for each in greeks), strict=True)
    means = independent(sections, settings)
    estimate = Estimate(means, np.mean(biases, axis=0), np.any(diverge, axis=0))
    return greeks[0]._replace(estimate=estimate)
