"""Carries out a run with `stderr=`: ever larger runs, until one is accurate enough.

The path counts follow from the errors alone. Time can end the series, but never changes a step.
"""

import math
import time
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from clexplore.bounds import check_host_memory, limits, past_limit
from clexplore.display.progress import duration_text, waiting
from clexplore.display.units import estimate_text
from clexplore.graph.interpreter import steps_of
from clexplore.random.draws import SOBOL
from clexplore.runtime.events import BUILD, Timeline
from clexplore.simulate.bumps import Point
from clexplore.simulate.estimates import Estimates
from clexplore.simulate.greeks import Request
from clexplore.simulate.replicates import execute
from clexplore.simulate.run import RunResults
from clexplore.simulate.settings import RunSettings

_FIRST, _FIRST_WITH_FITS, _FEWEST = 1 << 14, 1 << 16, 1 << 10
_FIRST_STEPS = 1 << 30
"""A long model starts with fewer paths, which take about so many operations."""
_MOST_DOUBLINGS = 3
_SEARCH = 9
"""The doublings that are spent on an output that hardly any path has moved yet."""
_ENOUGH, _TOO_FEW = 0.9, 0.25
"""The shares of 32 sections that about 70 paths fall into, and about 10."""
_EXPLAINED = 1e-6
_TIMED_SECONDS, _WORTH_KEEPING_SECONDS = 0.2, 60


class _Stage(NamedTuple):
    """One run of the series, and the output that is furthest from its target."""

    results: RunResults
    paths: int
    seconds: float
    """Without builds."""
    output: str
    mean: float
    error: float
    target: float
    moved: float
    """The share of the sections in which a path has moved what a target is for. Where that is
    small, as for a rare event, its error says little."""

    @property
    def estimate(self) -> str:
        return f"{self.output} is {estimate_text(self.mean, self.error)}"

    def __str__(self) -> str:
        return f"{self.estimate} on {self.paths:,} paths"


def grown(
    point: Point, settings: RunSettings, request: Request | None, timeline: Timeline
) -> RunResults:
    series = _Series(point, settings, timeline)
    try:
        with waiting("Adding paths", series.remark):
            problems = series.grow()
        results = series.stages[-1].results
        if request:
            own = replace(settings, paths=series.stages[-1].paths)
            results = execute(point, own, request, 1, timeline)
    except KeyboardInterrupt:
        if not series.stages:
            raise
        last, lacking = series.stages[-1], ", and there are no Greeks yet" * bool(request)
        problem = f"Interrupted: {last}, for a target of {last.target:.3g}{lacking}."
        return last.results._replace(problems=[problem], is_interrupted=True)
    return results._replace(problems=[*problems, *results.problems])


class _Series:
    def __init__(self, point: Point, settings: RunSettings, timeline: Timeline) -> None:
        assert settings.accuracy
        self._point, self._settings, self._timeline = point, settings, timeline
        self._targets, self._start = settings.accuracy.targets, time.perf_counter()
        self._most = settings.accuracy.most_paths or settings.most_paths
        self.stages: list[_Stage] = []
        self._due = math.nan

    def remark(self) -> str:
        """It is called from another thread."""
        left = self._due - time.perf_counter()
        when = f", {duration_text(max(left, 1))} left" if math.isfinite(left) else ""
        return f"{self.stages[-1].estimate}{when}." if self.stages else ""

    def grow(self) -> list[str]:
        """Returns why it stopped short, if it did."""
        first = paths = self._first_paths()
        while True:
            self.stages.append(last := self._stage(min(paths, self._most)))
            is_searching = last.moved < _ENOUGH and paths < min(first << _SEARCH, self._most)
            is_short = last.error > last.target or last.paths <= 2
            if not (is_short or is_searching):
                return [_BLIND.format(paths=last.paths)] * (last.moved < _TOO_FEW)
            if last.paths == self._most:
                return [f"stderr={last.target:.3g} needs more paths than are allowed: {last}."]
            doublings = self._doublings_left() if last.error > last.target else _MOST_DOUBLINGS
            if problem := self._too_long(doublings):
                return [problem]
            paths <<= min(max(round(doublings), 1), _MOST_DOUBLINGS)
            self._check_memory(min(paths, self._most))

    def _check_memory(self, paths: int) -> None:
        """The interpreter holds all paths at once. With fits it may hold most of their values."""
        graph = self._point.trace.graph
        if not self._settings.backend.capacities:
            size = paths * (256 + 2 * len(graph.nodes) * bool(graph.fits))
            action = f"So far {self.stages[-1]}. Going on to {paths:,} in NumPy"
            check_host_memory(size, action, "Use an OpenCL device.")

    def _first_paths(self) -> int:
        graph = self._point.trace.graph
        affordable = 1 << max(int(_FIRST_STEPS // steps_of(graph)).bit_length() - 1, 0)
        return min(max(affordable, _FEWEST), _FIRST_WITH_FITS if graph.fits else _FIRST)

    def _stage(self, paths: int) -> _Stage:
        settings, timeline = replace(self._settings, paths=paths), Timeline()
        results = execute(self._point, settings, None, 1, timeline)
        builds = [span.end - span.start for span in timeline.spans() if span.phase == BUILD]
        seconds = time.perf_counter() - timeline.start - sum(builds)
        self._timeline.absorb(timeline)
        estimates = Estimates(results.replicates)
        mean, _, error = estimates.statistics
        # Pairs and controls, too, may explain every path so far and miss a rare one.
        is_flat = error <= _EXPLAINED * estimates.plain.stderr * (settings.rng != SOBOL)
        targets = [(row, target) for rows, target in self._targets for row in rows]
        row, target = max(targets, key=lambda each: np.nan_to_num(error[each[0]] / each[1], nan=0))
        graph = self._point.trace.graph
        shares = estimates.moved_sections
        shares = np.where(is_flat, 0, np.where(shares, shares, 1))  # A mean varies only by set.
        moved = float(min(shares[rows].max() for rows, _ in self._targets)) if graph.draws else 1
        name = graph.outputs[row][0]
        return _Stage(results, paths, seconds, name, mean[row], error[row], target, moved)

    def _doublings_left(self) -> float:
        """A plain error falls as the root of the paths. Sobol's rate is read off the stages."""
        first, last, rate = self.stages[0], self.stages[-1], 0.5
        if self._settings.rng == SOBOL:
            rate = 0.75
            if first.error > 0 and first.output == last.output and last.paths > 2 * first.paths:
                rate = math.log(first.error / last.error) / math.log(last.paths / first.paths)
        return min(math.log2(last.error / last.target) / min(max(rate, 0.5), 1), 200)

    def _too_long(self, doublings: float) -> str | None:
        """A short stage is mostly overhead, and the first may have had to generate its kernels."""
        last, now = self.stages[-1], time.perf_counter()
        if last.seconds < _TIMED_SECONDS or len(self.stages) < 2:
            return None
        paths = last.paths << math.ceil(doublings)
        paths = min(paths, self._most) if self._most < self._settings.most_paths else paths
        seconds = last.seconds * paths / last.paths
        self._due = now + seconds
        if seconds <= 3600 * limits.stderr_hours:
            return None
        problem = (
            f"stderr={last.target:.3g} would take about {duration_text(seconds)} and {paths:.2g} "
            f"paths, as {last}. In hours"
        )
        error = past_limit(problem, "stderr_hours", _ADVICE)
        if now - self._start < _WORTH_KEEPING_SECONDS:
            raise error
        return str(error)


_ADVICE = "rng='sobol' or controls= may need far fewer paths."
_BLIND = (
    "An output that stderr= is for shows no error on {paths:,} paths, or one from only a few of "
    "them. If it rests on an event as rare as that, its error is wrong."
)
