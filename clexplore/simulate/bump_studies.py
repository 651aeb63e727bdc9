"""Studies that bump each parameter: a check of the Greeks, and the second-order Greeks."""

import time
from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from clexplore.display.progress import Progress
from clexplore.errors import InputError, ModelWarning, warn
from clexplore.executor.statistics import Sections
from clexplore.muting import muted
from clexplore.runtime import history
from clexplore.simulate.bumps import Bump, Point, bumped, checked_share
from clexplore.simulate.estimation import Estimator, Greeks, outputs_of
from clexplore.simulate.flagging import listed
from clexplore.simulate.greeks import Selection, requested
from clexplore.simulate.narrowing import Estimate
from clexplore.simulate.run import Run
from clexplore.simulate.studies import Runnable


def _one_set(settings: Mapping[str, object]) -> None:
    if settings.get("stderr") is not None:
        raise InputError("Bumps run on a fixed number of paths. Give paths in place of stderr.")
    if settings.get("replicates", 1) != 1:
        raise InputError("Bumps run on one set of paths. Leave replicates out.")


def _estimator(model: Runnable, run: Run, greeks: Selection, greeks_of: Selection) -> Estimator:
    arguments = run.inspection.parameters if model.tracer.front else model.parameters
    point = Point(model.tracer, arguments, run.inspection.simulation.settings.fits)
    request = requested(point.trace, greeks or True, greeks_of)
    assert request
    return Estimator(point, request, run.paths)


def _slopes(
    point: Point, bumps: list[Bump], measure: Callable[[Point], Sections]
) -> list[tuple[Estimate | None, str]]:
    slopes = []
    with Progress(len(bumps)) as progress:
        for bump in bumps:
            slopes.append(bumped(point, bump, measure))
            progress.advance(1)
    return slopes


def check_greeks(
    model: Runnable,
    greeks: Selection,
    greeks_of: Selection,
    bump: float | None,
    settings: Mapping[str, object],
) -> pd.DataFrame:
    _one_set(settings)
    share = checked_share(bump)
    with muted(ModelWarning):  # These runs only build.
        model.run(greeks=greeks or True, greeks_of=greeks_of, **settings)
        model.run(**settings)
    run = model.run(greeks=greeks or True, greeks_of=greeks_of, **settings)
    estimator, chosen = (
        _estimator(model, run, greeks, greeks_of),
        run.inspection.simulation.settings,
    )
    request, start = estimator.request, time.perf_counter()
    bumps = [estimator.bump_of(column, chosen) for column in range(len(request.parameters))]
    if share:
        bumps = [each._replace(share=share, is_rough=False, is_checked=False) for each in bumps]
    with history.recording() as timeline:
        slopes = _slopes(estimator.point, bumps, outputs_of(request.outputs, chosen, timeline))
    seconds, frame = time.perf_counter() - start, run.greeks.rename(columns={"value": "adjoint"})
    missing = np.full((2, len(request.outputs)), np.nan)
    found = np.reshape(
        [each.with_error() if each else missing for each, _ in slopes], (-1, *missing.shape)
    )
    frame["bump"], frame["bump_stderr"] = (found[:, row].T.ravel() for row in (0, 1))
    frame["difference"] = frame["adjoint"] - frame["bump"]
    return frame.assign(adjoint_seconds=run.timings["seconds"].sum(), bump_seconds=seconds)


def second_order(
    model: Runnable,
    greeks: Selection,
    greeks_of: Selection,
    bump: float | None,
    settings: Mapping[str, object],
) -> pd.DataFrame:
    _one_set(settings)
    share = checked_share(bump)
    run = model.run(greeks=greeks or True, greeks_of=greeks_of, **settings)
    estimator, chosen = (
        _estimator(model, run, greeks, greeks_of),
        run.inspection.simulation.settings,
    )
    request, labels = estimator.request, estimator.point.trace.graph.parameters

    def first_order(point: Point) -> Sections:
        with history.recording() as timeline:
            return Estimator(point, request, run.paths).run(chosen, timeline)[1].estimate.sections

    # A first derivative jumps where a payoff has a kink.
    bumps = [
        estimator.bump_of(column, chosen)._replace(is_rough=True, share=share)
        for column in range(len(request.parameters))
    ]
    frames, doubtful = {}, []
    for each, (slope, method) in zip(
        bumps, _slopes(estimator.point, bumps, first_order), strict=True
    ):
        if slope:
            methods = np.full(slope.bias.shape, method, object)
            frames[labels[each.parameter]] = Greeks(slope, methods).frame(run.greeks.index, chosen)
        doubtful += [labels[each.parameter]] * bool(not slope or slope.diverges.any())
    if doubtful:
        warn(
            f"Some second-order Greeks by {listed(doubtful)} do not exist: the model refuses to "
            "move the parameter, or a first-order Greek jumps at this very value."
        )
    if not frames:
        raise InputError("No parameter can be bumped, so there are no second-order Greeks.")
    return (
        pd.concat(frames, names=["by"]).reorder_levels(["output", "parameter", "by"]).sort_index()
    )
