"""Several runs of one model: a sweep, a check of its Greeks, and its second-order Greeks."""

import itertools
import math
import time
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Protocol

import numpy as np
import pandas as pd

from clexplore.display.progress import Progress
from clexplore.errors import InputError, ModelWarning, UsageError
from clexplore.executor.statistics import Sections
from clexplore.runtime import history
from clexplore.simulate.bumps import LARGE, Bumper
from clexplore.simulate.greeks import Greeks, Selection, requested, run_with_greeks
from clexplore.simulate.inspection import Rerunnable
from clexplore.simulate.run import Run
from clexplore.simulate.simulation import Simulation
from clexplore.tracing.nesting import Nest
from clexplore.tracing.parameters import with_named
from clexplore.tracing.tracer import Trace, Tracer


class Runnable(Rerunnable, Protocol):
    """What a study uses of a `Model`, whose methods call the studies."""

    tracer: Tracer

    @property
    def run(self) -> Callable[..., Run]: ...


def sweep(
    model: Runnable, values: Mapping[str, Iterable[object]], settings: Mapping[str, object]
) -> pd.DataFrame:
    if not isinstance(values, Mapping) or not all(map(pd.api.types.is_list_like, values.values())):
        raise UsageError("sweep takes a dict of lists of values, such as {'spot': [36, 38]}.")
    choices, frames = [_choices(model, name, each) for name, each in values.items()], []
    if not choices or not all(choices):
        raise InputError("sweep needs at least one value of each parameter.")
    with Progress(math.prod(map(len, choices))) as progress:
        for combination in itertools.product(*choices):
            labels, chosen = zip(*combination, strict=True)
            point = dict(zip(values, labels, strict=True))
            run = _set(model, dict(zip(values, chosen, strict=True))).run(**settings)
            frame = run.summary
            if run.inspection.has_greeks:
                frame = frame.join(run.greeks["value"].unstack(sort=False).add_prefix("d/d "))
            given = pd.DataFrame({name: [value] * len(frame) for name, value in point.items()})
            # A parameter may well be called `mean` or `std`.
            given.columns = pd.Index(
                [f"{name}_" if name in ("output", *frame) else name for name in point]
            )
            frames.append(pd.concat([given, frame.reset_index()], axis=1))
            progress.advance(1)
    return pd.concat(frames, ignore_index=True)


def _choices(model: Runnable, name: str, given: Iterable[object]) -> list[tuple[object, object]]:
    """A label and a value for each choice. A dict's keys label scenarios of what holds numbers."""
    if isinstance(given, Mapping) and all(isinstance(key, str) for key in given):
        parameters = model.parameters
        if name not in parameters or Nest({name: parameters[name]}).leaves:
            return list(given.items())
    return [(each, each) for each in given]


def _set(model: Runnable, point: Mapping[str, Any]) -> Runnable:
    """The model with these values. A name may be inside a parameter: `rates[2]`, `market.vol`."""
    inner = {name: value for name, value in point.items() if not str(name).isidentifier()}
    model = model(**{name: value for name, value in point.items() if name not in inner})
    return model(**with_named(model.tracer.function, model.parameters, inner)) if inner else model


def _slopes(
    model: Runnable,
    run: Run,
    parameters: list[int],
    size: float | None,
    measure: Callable[[Trace, Bumper], Sections] | None = None,
) -> list[tuple[Sections | None, str]]:
    bumper = Bumper(model.tracer, model.parameters, model.trace(), size)
    with history.recording() as timeline, Progress(len(parameters)) as progress:
        slopes = []
        for parameter in parameters:
            slopes.append(
                bumper.slope(parameter, run.inspection.simulation.settings, timeline, measure)
            )
            progress.advance(1)
    return slopes


def _one_set(settings: Mapping[str, object]) -> None:
    if settings.get("replicates", 1) != 1:
        raise InputError("Bumps run on one set of paths. Leave replicates out.")


def check_greeks(
    model: Runnable,
    greeks: Selection,
    greeks_of: Selection,
    bump: float | None,
    settings: Mapping[str, object],
) -> pd.DataFrame:
    _one_set(settings)
    request = requested(model.trace(), greeks or True, greeks_of)
    assert request
    with warnings.catch_warnings(action="ignore", category=ModelWarning):  # These runs only build.
        model.run(**settings)
        model.run(greeks=greeks or True, greeks_of=greeks_of, **settings)
    run = model.run(greeks=greeks or True, greeks_of=greeks_of, **settings)
    start, slopes = time.perf_counter(), _slopes(model, run, request.parameters, bump)
    seconds, frame = time.perf_counter() - start, run.greeks.rename(columns={"value": "adjoint"})
    missing = np.full((2, len(run.summary)), np.nan)
    bumps = np.array([missing if slope is None else slope.estimate() for slope, _ in slopes])
    frame["bump"], frame["bump_stderr"] = (
        bumps[:, row, request.outputs].T.ravel() for row in (0, 1)
    )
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
    run = model.run(greeks=greeks or True, greeks_of=greeks_of, **settings)
    request = requested(model.trace(), greeks or True, greeks_of)
    assert request

    def first_order(trace: Trace, bumper: Bumper) -> Sections:
        plain = Simulation(trace.graph, trace.inputs, run.inspection.simulation.settings)
        with history.recording() as timeline:
            return run_with_greeks(trace, plain, request, bumper, timeline)[2].sections

    # A payoff's kink is crossed only by the paths within the bump, so it must not be small.
    slopes = _slopes(model, run, request.parameters, bump or LARGE, first_order)
    index, labels = run.greeks.index, run.inspection.simulation.graph.parameters
    frames = {}
    for at, (slope, method) in zip(request.parameters, slopes, strict=True):
        if slope is not None:
            value, error = slope.estimate()
            frames[labels[at]] = Greeks(value, error, [method] * len(slopes), slope).frame(index)
    return (
        pd.concat(frames, names=["by"]).reorder_levels(["output", "parameter", "by"]).sort_index()
    )
