"""Carries out `Model.run`: each replicate, with or without Greeks."""

from dataclasses import replace

import numpy as np
import pandas as pd

from clexplore.display.progress import Progress
from clexplore.errors import InputError
from clexplore.executor.statistics import over_replicates
from clexplore.quantities import whole_number
from clexplore.random.draws import replicate_seed
from clexplore.runtime.events import Timeline
from clexplore.simulate.bumps import Bumper
from clexplore.simulate.greeks import Greeks, Request, jump_warning, run_with_greeks
from clexplore.simulate.ranking import run_ranked
from clexplore.simulate.run import RunResults
from clexplore.simulate.settings import RunSettings
from clexplore.simulate.simulation import Simulation
from clexplore.tracing.tracer import Trace


def execute(
    trace: Trace,
    settings: RunSettings,
    request: Request | None,
    replicates: object,
    bumper: Bumper,
    timeline: Timeline,
) -> RunResults:
    count = whole_number("replicates", replicates, least=1, bits=20)
    if count > 1 and trace.inputs.columns:
        raise InputError(
            "replicates needs independent sets of paths, and cx.pathwise data is only one."
        )
    sets, greeks = [], []
    with Progress(count, shown=count > 1) as progress:
        for number in range(count):
            seed = replicate_seed(settings.rng, settings.seed, number)
            own = replace(settings, seed=seed) if number else settings
            simulation = Simulation(trace.graph, trace.inputs, own)
            if request:
                simulation, results, found = run_with_greeks(
                    trace, simulation, request, bumper, timeline
                )
                greeks.append(found)
            sets.append((simulation, results) if request else run_ranked(simulation, timeline))
            progress.advance(1)
    if not request:
        return RunResults(sets, trace=trace)
    combined, index = _combined(greeks), request.labels(trace.graph)
    problems = [
        jump_warning(trace, request),
        _unusable(combined, index),
        _unread(trace, request, combined, bumper),
    ]
    return RunResults(sets, (combined, index), list(filter(None, problems)), trace)


def _combined(greeks: list[Greeks]) -> Greeks:
    if len(greeks) == 1:
        return greeks[0]
    sections = over_replicates([each.value for each in greeks])
    return Greeks(*sections.estimate(), greeks[0].methods, sections)


def _unusable(greeks: Greeks, index: pd.Index) -> str | None:
    if np.isfinite(greeks.value).all():
        return None
    broken = index[~np.isfinite(greeks.value.ravel())]
    return (
        f"The Greek of {broken[0][0]!r} by {broken[0][1]} is not finite: the derivative does not "
        "exist on some path, or the model refuses the parameter or takes another shape when it "
        "moves."
    )


def _unread(trace: Trace, request: Request, greeks: Greeks, bumper: Bumper) -> str | None:
    for at, method, values in zip(request.parameters, greeks.methods, greeks.value.T, strict=True):
        other = bumper.mirror(at) if method == "bump" and not values.any() else None
        if other is not None and other not in request.parameters:
            labels = trace.graph.parameters
            return (
                f"{labels[at]} alone changes nothing: a function such as np.linalg.cholesky reads "
                f"only one triangle of a symmetric matrix. Ask for {labels[other]}."
            )
    return None
