"""Several runs of one model on the same draws: a sweep."""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Protocol

import pandas as pd
from numpy.typing import ArrayLike

from clexplore.display.progress import Progress
from clexplore.errors import InputError, UsageError
from clexplore.quantities import true_or_false
from clexplore.records.sections import differences
from clexplore.simulate.inspection import Rerunnable
from clexplore.simulate.run import Run
from clexplore.tracing.nesting import Nest
from clexplore.tracing.parameters import with_named
from clexplore.tracing.tracer import Tracer


class Runnable(Rerunnable, Protocol):
    """What a study uses of a `Model`, whose methods call the studies."""

    tracer: Tracer

    @property
    def run(self) -> Callable[..., Run]: ...


def sweep(
    model: Runnable,
    values: Mapping[str, Iterable[object]],
    settings: Mapping[str, object],
    has_differences: bool,
    levels: ArrayLike | None,
) -> pd.DataFrame:
    has_differences = true_or_false("differences", has_differences)
    if not isinstance(values, Mapping) or not all(map(pd.api.types.is_list_like, values.values())):
        raise UsageError("sweep takes a dict of lists of values, such as {'spot': [36, 38]}.")
    first: Run | None = None
    choices, frames = [_choices(model, name, each) for name, each in values.items()], []
    if not choices or not all(choices):
        raise InputError("sweep needs at least one value of each parameter.")
    with Progress(math.prod(map(len, choices))) as progress:
        for combination in itertools.product(*choices):
            labels, chosen = zip(*combination, strict=True)
            point = dict(zip(values, labels, strict=True))
            run = with_values(model, dict(zip(values, chosen, strict=True))).run(**settings)
            _check_controls(run, first := first or run, point)
            frame = _results(run, first if has_differences else None, levels)
            given = pd.DataFrame({name: [value] * len(frame) for name, value in point.items()})
            # A parameter may well be called `mean` or `std`.
            given.columns = pd.Index(
                [f"{name}_" if name in ("output", *frame) else name for name in point]
            )
            frames.append(pd.concat([given, frame.reset_index()], axis=1))
            progress.advance(1)
            if run.inspection.is_interrupted:
                break
    return pd.concat(frames, ignore_index=True)


def _results(run: Run, first: Run | None, levels: ArrayLike | None) -> pd.DataFrame:
    frame = run.summary
    if first:
        pairings = (each.inspection.estimates.pairing for each in (first, run))
        found = differences([first.summary, frame], *pairings)
        frame = frame.assign(difference=found["difference"], difference_stderr=found["stderr"])
    if levels is not None:
        frame = frame.join(run.quantiles(levels).rename(columns=lambda x: f"{100 * x:.10g}%"))
    if run.inspection.has_greeks:
        frame = frame.join(run.greeks["value"].unstack(sort=False).add_prefix("d/d "))
    return frame


def _check_controls(run: Run, first: Run, point: Mapping[str, object]) -> None:
    """On the same draws, even a small move of a control's mean shows."""
    if not run.inspection.simulation.settings.controls or run is first:
        return
    for row, *_ in run.inspection.estimates.stray_controls(first.inspection.estimates):
        name = run.summary.index[row]
        raise InputError(
            f"The mean of the control {name!r} at {point} is not that of the sweep's first row, so "
            f"one number cannot serve both. Return the mean as an output, and name it: "
            f"controls={{{name!r}: 'its_mean'}}."
        )


def _choices(model: Runnable, name: str, given: Iterable[object]) -> list[tuple[object, object]]:
    """A label and a value for each choice. A dict's keys label scenarios of what holds numbers."""
    if isinstance(given, Mapping) and all(isinstance(key, str) for key in given):
        parameters = model.parameters
        if name not in parameters or Nest({name: parameters[name]}).leaves:
            return list(given.items())
    return [(each, each) for each in given]


def with_values(model: Runnable, point: Mapping[str, Any]) -> Runnable:
    """The model with these values. A name may be inside a parameter: `rates[2]`, `market.vol`."""
    inner = {name: value for name, value in point.items() if not str(name).isidentifier()}
    model = model(**{name: value for name, value in point.items() if name not in inner})
    return model(**with_named(model.tracer.function, model.parameters, inner)) if inner else model
