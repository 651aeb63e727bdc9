"""What a run says of how its paths were sampled: warnings, and notes on its card."""

from collections.abc import Iterator

import numpy as np

from clexplore.display.names import in_a_list
from clexplore.display.units import counted, estimate_text
from clexplore.graph.ssa import Graph
from clexplore.random.draws import SOBOL
from clexplore.simulate.estimates import Estimates
from clexplore.simulate.frames import fitted_values
from clexplore.simulate.settings import RunSettings
from clexplore.simulate.simulation import Simulation
from clexplore.tracing.tracer import Trace

_MOST_NAMED = 3


def warnings(simulation: Simulation, trace: Trace | None, estimates: Estimates) -> Iterator[str]:
    graph, settings = simulation.graph, simulation.settings
    for own, its in settings.fits.renamed(trace.graph)[:1] if settings.fits and trace else ():
        yield f"No fit in fits= is named {own!r}, so by order that regression got {its!r}."
    if settings.fits and settings.fits.seed == settings.seed and graph.draws:
        yield (
            f"The paths are not fresh: the fits were made with seed {settings.seed} too, so the "
            "rule has seen their future and the result is no lower bound. Give another seed."
        )
    for row, distance, error in estimates.stray_controls() if settings.controls else ():
        yield (
            f"The control {graph.outputs[row][0]!r} is {estimate_text(distance, error)} from the "
            "mean that controls= gives it. If that mean is wrong, so are the other outputs."
        )


def facts(settings: RunSettings) -> list[str]:
    return [*["Sobol"] * (settings.rng == SOBOL), *["antithetic"] * settings.antithetic]


def notes(
    graph: Graph, settings: RunSettings, estimates: Estimates, replicates: int, has_greeks: bool
) -> Iterator[str]:
    if settings.rng == SOBOL or settings.antithetic or settings.controls:
        yield from _variance_saved(graph, settings, estimates)
    if settings.most_sets > 1:
        sets = counted(settings.sets * replicates, "scrambling" if settings.rng == SOBOL else "set")
        each = counted(settings.paths // settings.sets, "path")
        own = f", each run again with its own fits on {each}" * bool(graph.fits)
        yield f"The errors are from the spread of {sets}{own}."
    elif replicates > 1:
        yield f"The errors are from the spread of {replicates} replicates."
    if settings.rng == SOBOL and settings.paths.bit_count() > 1:
        below = 1 << settings.paths.bit_length() - 1
        yield f"Sobol points do better at a power of two, such as {below:,} or {2 * below:,} paths."
    if settings.controls and has_greeks:
        yield "The Greeks do without the controls, whose own Greeks are not known."
    if settings.fits:
        also = ", in the Greeks too" * has_greeks
        yield f"The fits are those of an earlier run, and were held fixed{also}."


def _variance_saved(graph: Graph, settings: RunSettings, estimates: Estimates) -> Iterator[str]:
    with np.errstate(all="ignore"):
        gains = (estimates.plain.stderr / estimates.statistics.stderr) ** 2
    own = settings.controls.own_rows if settings.controls else ()
    # The plain error of what depends on a fit misses that fit's noise.
    fitted = fitted_values(graph) if estimates.is_of_sets else ()
    rows = np.flatnonzero(~np.isnan(gains)).tolist()
    rows = [at for at in rows if at not in own and graph.outputs[at][1] not in fitted]
    rows = sorted(rows, key=lambda at: in_a_list(graph.outputs[at][0]))[:_MOST_NAMED]
    if rows:
        listed = ", ".join(f"{graph.outputs[at][0]} {_times(gains[at])}" for at in rows)
        yield f"Variance saved, against as many plain paths: {listed}."


def _times(gain: float) -> str:
    if gain > 1e12:
        return "all"
    return f"{float(f'{gain:.2g}'):,.10g}×" + " (a loss)" * bool(gain < 0.95)  # noqa: RUF001
