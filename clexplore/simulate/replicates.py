"""Carries out `Model.run`: each replicate, with or without Greeks."""

from dataclasses import replace

import numpy as np

from clexplore.display.progress import Progress
from clexplore.errors import InputError
from clexplore.executor.statistics import over_replicates
from clexplore.quantities import whole_number
from clexplore.random.draws import replicate_seed
from clexplore.runtime.events import Timeline
from clexplore.simulate.bumps import Point
from clexplore.simulate.estimation import Estimator, Greeks
from clexplore.simulate.flagging import flags
from clexplore.simulate.greeks import Request
from clexplore.simulate.narrowing import Estimate
from clexplore.simulate.ranking import run_ranked
from clexplore.simulate.run import RunResults
from clexplore.simulate.settings import RunSettings
from clexplore.simulate.simulation import Simulation


def execute(
    point: Point,
    settings: RunSettings,
    request: Request | None,
    replicates: object,
    timeline: Timeline,
) -> RunResults:
    count, trace = whole_number("replicates", replicates, least=1, bits=20), point.trace
    if count > 1 and trace.inputs.columns:
        raise InputError(
            "replicates needs independent sets of paths, and cx.pathwise data is only one."
        )
    estimator = request and Estimator(point, request, count * settings.paths)
    sets, greeks = [], []
    with Progress(count, shown=count > 1) as progress:
        for number in range(count):
            seed = replicate_seed(settings.rng, settings.seed, number)
            own = replace(settings, seed=seed) if number else settings
            if estimator:
                simulation, results, found = estimator.run(own, timeline)
                sets.append((simulation, results))
                greeks.append(found)
            else:
                sets.append(run_ranked(Simulation(trace.graph, trace.inputs, own), timeline))
            progress.advance(1)
    if not estimator:
        return RunResults(sets, trace=trace)
    combined, index = _combined(greeks), estimator.request.labels(trace.graph)
    return RunResults(sets, (combined, index), flags(estimator, combined), trace)


def _combined(greeks: list[Greeks]) -> Greeks:
    if len(greeks) == 1:
        return greeks[0]
    sections, biases, diverge = zip(*(each.estimate for each in greeks), strict=True)
    means = over_replicates([each.estimate()[0] for each in sections])
    estimate = Estimate(means, np.mean(biases, axis=0), np.any(diverge, axis=0))
    return Greeks(estimate, greeks[0].methods)
