"""Estimates the Greeks of one set of paths, each by its method."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clexplore.executor.statistics import Results, Sections
from clexplore.graph.tabulation import measured
from clexplore.runtime.events import Timeline
from clexplore.simulate import pathwise
from clexplore.simulate.bumps import Bump, Point, bumped
from clexplore.simulate.greeks import Request
from clexplore.simulate.methods import Marks, Methods, methods_for
from clexplore.simulate.narrowing import Estimate, narrowed
from clexplore.simulate.ranking import ranked, run_ranked
from clexplore.simulate.settings import RunSettings
from clexplore.simulate.simulation import Simulation

_HALVINGS_OF_A_BAND = 3


class Greeks(NamedTuple):
    """Derivatives by output and parameter, and the name of each one's method."""

    estimate: Estimate
    methods: NDArray[np.object_]

    def frame(self, index: pd.Index) -> pd.DataFrame:
        value, error = self.estimate.with_error()
        columns = {"value": value.ravel(), "stderr": error.ravel()}
        return pd.DataFrame({**columns, "method": self.methods.ravel().tolist()}, index)


class Estimator:
    """The requested Greeks at one point. `paths` counts those of all replicates."""

    def __init__(self, point: Point, request: Request, paths: int) -> None:
        trace = point.trace
        self.point, self.request, self._paths = point, request, paths
        self._values = tuple(trace.graph.outputs[at][1] for at in request.outputs)
        self.methods: Methods = methods_for(
            point.pilot, trace.assumptions, trace.escaped, self._values, tuple(request.parameters)
        )

    def simulations(self, settings: RunSettings) -> Iterator[Simulation]:
        """What `run` would run for its adjoints, or else for the price."""
        plain, methods = self._plain(settings), self.methods
        if (exact := ~methods.ramped & ~methods.bumped).any():
            yield next(pathwise.differentiating(plain, *self._marked(exact)))
        if methods.soft:
            values, parameters = methods.soft[0].values, self._marked(methods.ramped)[1]
            yield next(pathwise.differentiating(self._soft(plain, 1), values, parameters))
        if not exact.any() and not methods.soft:
            yield plain

    def run(self, settings: RunSettings, timeline: Timeline) -> tuple[Simulation, Results, Greeks]:
        """The simulation and its results are those of the first run that it takes."""
        plain, methods = ranked(self._plain(settings), timeline), self.methods
        runs, found = list[tuple[Simulation, Results]](), list[tuple[Marks, Estimate, str]]()

        def slopes(simulation: Simulation, values: tuple[int, ...], marks: Marks) -> Sections:
            *run, sections = pathwise.slopes(simulation, values, self._marked(marks)[1], timeline)
            runs.append((run[0], run[1]))
            return sections

        if (exact := ~methods.ramped & ~methods.bumped).any():
            sections = slopes(plain, self._marked(exact)[0], exact)
            found.append((exact, Estimate.unbiased(sections), "adjoint"))
        if methods.soft:
            soft = methods.soft[0]

            def at_width(width: float) -> Sections:
                return slopes(self._soft(plain, width), soft.values, methods.ramped)

            estimate = (
                Estimate.unbiased(at_width(1))
                if soft.are_decisions
                else narrowed(at_width, _HALVINGS_OF_A_BAND)
            )
            found.append((methods.ramped, estimate, "boundary"))
        simulation, results = runs[0] if runs else (plain, plain.run(timeline))
        greeks = _gathered(found, exact.shape, results.sections.counts)
        self._bump(greeks, results, settings, timeline)
        return simulation, results, greeks

    def bump_of(self, column: int, settings: RunSettings) -> Bump:
        parameter = self.request.parameters[column]
        tie, is_rounded = self.methods.ties.get(parameter), settings.bits == 32 or settings.fast
        side = tie.side if tie else 0
        is_rough = bool(self.methods.rough[column] or side)
        return Bump(parameter, self._paths, is_rounded, is_rough, tie is not None, side)

    def _bump(
        self, greeks: Greeks, results: Results, settings: RunSettings, timeline: Timeline
    ) -> None:
        """Fill in the Greeks that adjoints cannot give."""
        methods, outputs, (sections, *_) = self.methods, self.request.outputs, greeks.estimate
        # Across a boundary, the side that a path does not take may be NaN.
        failed = ~np.isfinite(sections.means).all(axis=2) | greeks.estimate.diverges
        failed &= methods.ramped & np.isfinite(results.statistics.mean[outputs, None])
        needed = methods.bumped | failed
        tied = np.isin(self.request.parameters, list(methods.ties))
        for column in np.flatnonzero(needed.any(axis=0) | tied).tolist():
            rows = np.flatnonzero(needed[:, column] | tied[column])
            measure = outputs_of(np.take(outputs, rows).tolist(), settings, timeline)
            estimate, name = bumped(self.point, self.bump_of(column, settings), measure)
            is_taken = needed[rows, column] | (~estimate.diverges if estimate else True)
            greeks.methods[rows[is_taken], column] = name
            sections.means[rows[is_taken], column] = (
                estimate.sections.means[is_taken] if estimate else np.nan
            )
            if estimate:
                greeks.estimate.bias[rows[is_taken], column] = estimate.bias[is_taken]
                greeks.estimate.diverges[rows, column] = estimate.diverges

    def _plain(self, settings: RunSettings) -> Simulation:
        return Simulation(self.point.trace.graph, self.point.trace.inputs, settings)

    def _marked(self, marks: Marks) -> tuple[tuple[int, ...], list[int]]:
        """The values and the parameters that have a mark."""
        values = np.compress(marks.any(axis=1), self._values).tolist()
        return tuple(values), np.compress(marks.any(axis=0), self.request.parameters).tolist()

    def _soft(self, plain: Simulation, width: float) -> Simulation:
        assert self.methods.soft
        soft, bands = self.methods.soft
        numbers = np.append(plain.inputs.numbers, bands.slopes(self._paths) / width)
        inputs = plain.inputs._replace(numbers=numbers)
        return replace(plain, graph=measured(soft.graph, numbers), inputs=inputs)


def outputs_of(outputs: list[int], settings: RunSettings, timeline: Timeline):
    """For a bump: what measures these outputs at a point."""

    def measure(point: Point) -> Sections:
        simulation = Simulation(point.trace.graph, point.trace.inputs, settings)
        means, counts = run_ranked(simulation, timeline)[1].sections
        return Sections(means[outputs], counts)

    return measure


def _gathered(
    found: list[tuple[Marks, Estimate, str]], shape: tuple[int, ...], counts: NDArray[np.float64]
) -> Greeks:
    """Each estimate covers the rows and the columns in which it has a mark."""
    whole = Estimate.unbiased(Sections(np.zeros((*shape, len(counts))), counts))
    methods = np.empty(shape, object)
    for marks, estimate, name in found:
        own = marks[np.ix_(marks.any(axis=1), marks.any(axis=0))]
        whole.sections.means[marks] = estimate.sections.means[own]
        whole.bias[marks], whole.diverges[marks] = estimate.bias[own], estimate.diverges[own]
        methods[marks] = name
    return Greeks(whole, methods)
