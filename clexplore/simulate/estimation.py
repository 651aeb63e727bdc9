"""Estimates the Greeks of one set of paths, each by its method."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clexplore.executor.statistics import Sections, spread_by
from clexplore.graph.softening import Softened
from clexplore.graph.tabulation import measured
from clexplore.regression.solver import Floats
from clexplore.runtime.events import Timeline
from clexplore.simulate import pathwise
from clexplore.simulate.bumps import Bump, Point, bumped
from clexplore.simulate.estimates import stated
from clexplore.simulate.greeks import Request, too_many_to_bump
from clexplore.simulate.methods import Marks, Methods, methods_for
from clexplore.simulate.narrowing import Estimate, narrowed
from clexplore.simulate.ranking import behind_quantiles, ranked, run_ranked
from clexplore.simulate.sets import (
    SETS_OF_A_GREEK,
    in_sets,
    near_quantiles,
    one_set,
    own_sets,
)
from clexplore.simulate.settings import RunSettings
from clexplore.simulate.simulation import Replicate, Simulation

_HALVINGS_OF_A_BAND = 3


class Greeks(NamedTuple):
    """Derivatives by output and parameter, and the name of each one's method."""

    estimate: Estimate
    methods: NDArray[np.object_]

    def frame(self, index: pd.Index, settings: RunSettings) -> pd.DataFrame:
        value, error = self.estimate.with_error()
        # The slopes' own spread is not tallied, so their mean stands for the size of a jump.
        error = stated(error, len(self.estimate.sections.counts), 2 * np.abs(value), settings)
        methods = self.methods + ", fits held fixed" if settings.fits else self.methods
        columns = {"value": value.ravel(), "stderr": error.ravel()}
        return pd.DataFrame({**columns, "method": methods.ravel().tolist()}, index)


class Estimator:
    """The requested Greeks at one point. `paths` counts those of all replicates."""

    def __init__(self, point: Point, request: Request, paths: int) -> None:
        self.point, self.request, self._paths = point, request, paths
        self._values = tuple(point.trace.graph.outputs[at][1] for at in request.outputs)
        self.methods = self._methods()
        self.left_out: list[str] = []
        """The names of what `greeks=True` does not cover, and `request` lacks."""
        if not request.is_named:
            self._leave_out()

    def _methods(self) -> Methods:
        trace, parameters = self.point.trace, tuple(self.request.parameters)
        return methods_for(
            self.point.pilot, trace.assumptions, trace.escaped, self._values, parameters
        )

    def _leave_out(self) -> None:
        asked, methods = self.request.parameters, self.methods
        bumps = {*np.compress(methods.bumped.any(axis=0), asked).tolist(), *methods.ties}
        groups = too_many_to_bump(self.point.trace.graph.parameters, sorted(bumps))
        self.request = Request([at for at in asked if at not in groups], self.request.outputs)
        if groups:
            self.left_out, self.methods = list(groups.values()), self._methods()

    def simulations(self, settings: RunSettings) -> Iterator[Simulation]:
        """The first of each kind that `run` runs, apart from bumps."""
        plain, methods = self._plain(settings), self.methods
        shown, (values, parameters) = plain.with_moments(), self._marked(methods.exact)
        yield next(pathwise.differentiating(shown, values, parameters)) if values else shown
        if methods.soft:
            soft, parameters = methods.soft[0], self._marked(methods.ramped)[1]
            whole = self._soft(plain, 1)
            is_divided = soft.is_fitted and settings.most_sets == 1
            own = one_set(whole, 0, SETS_OF_A_GREEK) if is_divided else whole
            yield next(pathwise.differentiating(own, soft.values, parameters))

    def run(self, settings: RunSettings, timeline: Timeline) -> tuple[Replicate, Greeks]:
        """With the runs that gave the outputs, in which nothing is softened or bumped."""
        whole, methods = self._plain(settings), self.methods
        plains = [ranked(each, timeline) for each in (whole, *own_sets(whole))]
        simulations = map(Simulation.with_moments, plains)
        found: list[tuple[Marks, Estimate, str]] = []
        if methods.exact.any():
            marked = self._marked(methods.exact)
            slopes = [pathwise.slopes(each, *marked, timeline) for each in simulations]
            runs, sections = [each[:2] for each in slopes], [each.sections for each in slopes]
            exact = spread_by(*sections)
            exact = exact if sections[1:] else self._through_quantiles(exact, whole, timeline)
            found.append((methods.exact, Estimate.unbiased(exact), "adjoint"))
        else:
            runs = [(each, each.run(timeline)) for each in simulations]
        outputs = spread_by(*(results.sections for _, results in runs))
        if methods.soft:
            estimate = self._with_ramps(methods.soft[0], plains, outputs.counts, timeline)
            found.append((methods.ramped, estimate, "boundary"))
        greeks = _gathered(found, methods.exact.shape, outputs.counts)
        self._bump(greeks, outputs, settings, timeline)
        return Replicate(*runs[0], [results for _, results in runs[1:]]), greeks

    def _through_quantiles(
        self, exact: Sections, whole: Simulation, timeline: Timeline
    ) -> Sections:
        """The same adjoints, with errors from sets where an output rests on a quantile."""
        values, parameters = self._marked(self.methods.exact)
        rows = np.flatnonzero(np.isin(values, list(behind_quantiles(whole.graph))))
        if not rows.size:
            return exact
        own, means = tuple(values[row] for row in rows), exact.means.copy()

        def slopes(each: Simulation) -> Sections:
            return pathwise.slopes(ranked(each, timeline), own, parameters, timeline).sections

        means[rows] = near_quantiles(exact._replace(means=means[rows]), whole, slopes).means
        return exact._replace(means=means)

    def _with_ramps(
        self, soft: Softened, plains: list[Simulation], counts: Floats, timeline: Timeline
    ) -> Estimate:
        """`plains` has the whole run, and then its own sets."""
        parameters = self._marked(self.methods.ramped)[1]

        def slopes(simulation: Simulation) -> Sections:
            return pathwise.slopes(simulation, soft.values, parameters, timeline).sections

        def at_width(width: float) -> Sections:
            whole, *sets = (self._soft(each, width) for each in plains)
            if soft.is_fitted and not sets:
                return in_sets(whole, lambda each: slopes(ranked(each, timeline)), counts)
            return spread_by(*map(slopes, (whole, *sets)))

        if soft.is_exercise:
            return Estimate.unbiased(at_width(1))
        return narrowed(at_width, _HALVINGS_OF_A_BAND)

    def bump_of(self, column: int, settings: RunSettings) -> Bump:
        parameter = self.request.parameters[column]
        tie, is_rounded = self.methods.ties.get(parameter), settings.bits == 32 or settings.fast
        side = tie.side if tie else 0
        is_rough = bool(self.methods.rough[column] or side)
        return Bump(parameter, self._paths, is_rounded, is_rough, tie is not None, side)

    def _bump(
        self, greeks: Greeks, unmoved: Sections, settings: RunSettings, timeline: Timeline
    ) -> None:
        """Fill in the Greeks that adjoints cannot give."""
        methods, outputs, (sections, *_) = self.methods, self.request.outputs, greeks.estimate
        # Across a boundary, the side that a path does not take may be NaN.
        failed = ~np.isfinite(sections.means).all(axis=2) | greeks.estimate.diverges
        failed &= methods.ramped & np.isfinite(unmoved.estimate()[0][outputs, None])
        needed = methods.bumped | failed
        tied = np.isin(self.request.parameters, list(methods.ties))
        for column in np.flatnonzero(needed.any(axis=0) | tied).tolist():
            rows = np.flatnonzero(needed[:, column] | tied[column])
            is_divided = methods.into_fits[column] and settings.most_sets == 1
            apart = sections.counts if is_divided else None
            own = np.take(outputs, rows).tolist()
            measure = outputs_of(own, settings, timeline, apart, {self.point: unmoved})
            bump = self.bump_of(column, settings)
            estimate, name = bumped(self.point, bump, measure)
            is_taken = ~estimate.diverges if estimate else np.ones(len(rows), bool)
            if estimate and name == "one-sided bump" and not bump.side:
                is_taken &= ~_is_no_better(estimate.sections, sections.means[rows, column])
            is_taken |= needed[rows, column]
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
        numbers = np.append(plain.inputs.numbers, bands.numbers(self._paths, width))
        inputs = plain.inputs._replace(numbers=numbers)
        return replace(plain, graph=measured(soft.graph, numbers), inputs=inputs)


def _is_no_better(bumps: Sections, adjoints: Floats) -> Marks:
    """Where a bump agrees with the adjoint, and is far noisier, as by the `nonc` of a draw at 0."""
    with np.errstate(invalid="ignore"):
        difference, noise = bumps._replace(means=bumps.means - adjoints).estimate()
    return (np.abs(difference) < 4 * noise) & (noise > bumps._replace(means=adjoints).estimate()[1])


def outputs_of(
    outputs: list[int],
    settings: RunSettings,
    timeline: Timeline,
    apart: Floats | None = None,
    known: Mapping[Point, Sections] = {},
) -> Callable[[Point], Sections]:
    """What measures these outputs for a bump. With the sections' counts as `apart`, in sets."""

    def of_one(simulation: Simulation) -> Sections:
        means, counts = run_ranked(simulation, timeline)[1].sections
        return Sections(means[outputs], counts)

    def measure(point: Point) -> Sections:
        if apart is None and point in known:
            return known[point]._replace(means=known[point].means[outputs])
        whole = Simulation(point.trace.graph, point.trace.inputs, settings)
        if apart is None:
            return spread_by(of_one(whole), *map(of_one, own_sets(whole)))
        return in_sets(whole, of_one, apart)

    return measure


def _gathered(
    found: list[tuple[Marks, Estimate, str]], shape: tuple[int, ...], counts: Floats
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
