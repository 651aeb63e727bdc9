"""The means and errors of a run's outputs, from its independent sets, pairs and controls."""

from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from clexplore.executor.statistics import (
    Results,
    Sections,
    Statistics,
    by_set,
    concatenated,
    merged,
    sections_of,
    spread_by,
)
from clexplore.graph.kinds import KINDS
from clexplore.graph.ops import FLAG
from clexplore.graph.ssa import BY_PATH, Graph
from clexplore.records.sections import ENOUGH_SECTIONS, SURELY_OFF, Pairing, rounding_share
from clexplore.regression.solver import Floats
from clexplore.simulate.settings import RunSettings
from clexplore.simulate.simulation import Replicate


def independent(replicates: Sequence[Sections], settings: RunSettings) -> Sections:
    """Sections that share no fit and no scrambling, given those of each replicate."""
    return concatenated(replicates) if settings.most_sets > 1 else by_set(replicates)


def widening(sets: int) -> float:
    """What an error from so few sets is multiplied by, so that two of them cover 95%."""
    return float(stdtrit(sets - 1, 0.975) / 2)


def stated(error: Floats, sets: int, step: Floats, settings: RunSettings) -> Floats:
    """The error of a run, from the spread of its sets.

    Where one Sobol dimension decides a jump, the scramblings may all have the same count of paths
    beyond it, and no spread. So their error is at least what one path does by moving a `step`.
    """
    if settings.most_sets == 1:
        return error
    least = step / (settings.paths * sets / settings.sets) if settings.bridges else 0
    return np.maximum(error * widening(sets), least)


@lru_cache(maxsize=16)
def _may_jump(graph: Graph) -> list[bool]:
    """By output: whether a comparison or a rounding leads to it."""
    found = graph.descendants(
        value
        for value, node in enumerate(graph.nodes)
        if node.varies == BY_PATH and (node.gives == FLAG or KINDS[node.op].jumps)
    )
    return [value in found for _, value in graph.outputs]


def _tallies_of(results: Results) -> Floats:
    return results.tallies if results.moments is None else results.moments


def _varying(tallies: Floats, rounding: Floats | float) -> Floats:
    """By row: the share of the sections in which it is not constant."""
    count, _, total, squares = tallies.T
    with np.errstate(all="ignore"):
        varies = squares / count - (total / count) ** 2 > rounding**2 + 1e-12 * squares / count
    return np.asarray(varies.mean(axis=0))


class Estimates:
    """Those of one run."""

    def __init__(self, replicates: Sequence[Replicate]) -> None:
        self._replicates, self._settings = replicates, replicates[0].simulation.settings
        self._results = results = [each.results for each in replicates]
        settings = self._settings
        self._outputs = len(results[0].tallies)
        self._controls = len(settings.controls.outputs) if settings.controls else 0
        self.is_of_sets = len(results) > 1 or settings.most_sets > 1
        """Whether the errors are from the spread of independent sets, and cover the fits' noise."""

    @cached_property
    def statistics(self) -> Statistics:
        if not self.is_of_sets and self._results[0].moments is None:
            return self.plain
        if self.is_of_sets:
            (mean, error), sets = self._of_outputs.estimate(), len(self._of_outputs.counts)
            std = self.plain.std
            step = np.where(_may_jump(self._replicates[0].simulation.graph), 2 * std, 0)
            return Statistics(mean, std, stated(error, sets, step, self._settings))
        mean = self._controlled(self.plain.mean, self._pooled.mean[self._outputs : self._variables])
        return Statistics(mean, self.plain.std, self._errors_of_paths())

    @cached_property
    def _of_outputs(self) -> Sections:
        own, deviations = np.split(self._sections.means[: self._variables], [self._outputs])
        return self._sections._replace(means=self._controlled(own, deviations))

    @property
    def pairing(self) -> Pairing:
        """For the error of a difference from another run."""
        settings, (means, counts) = self._settings, self._of_outputs
        draws = [settings.seed, settings.rng, settings.antithetic, len(self._replicates)]
        factor = widening(len(counts)) if settings.most_sets > 1 else 1.0
        return Pairing(means, counts, factor, [*draws, settings.most_sets])

    @cached_property
    def plain(self) -> Statistics:
        """As if all paths were independent, and there were no controls."""
        if len(self._results) == 1:
            return self._results[0].statistics
        return merged(np.concatenate([each.tallies for each in self._results], axis=1))

    @property
    def _variables(self) -> int:
        """The first moments: the outputs, and then each control less its mean."""
        return self._outputs + self._controls

    @cached_property
    def _tallies(self) -> list[Floats]:
        return list(map(_tallies_of, self._results))

    @cached_property
    def _sections(self) -> Sections:
        runs = ((each.results, *each.sets) for each in self._replicates)
        sections = [spread_by(*(sections_of(_tallies_of(x)) for x in each)) for each in runs]
        return independent(sections, self._settings)

    @cached_property
    def _pooled(self) -> Statistics:
        return merged(np.concatenate(self._tallies, axis=1))

    @cached_property
    def _covariances(self) -> Floats:
        """Of each variable with each control."""
        means, products = np.split(self._pooled.mean, [self._variables])
        with np.errstate(invalid="ignore"):
            return products.reshape(len(means), -1) - np.outer(means, means[self._outputs :])

    @cached_property
    def _rounding(self) -> Floats:
        """By control: what rounding alone may put between it and its mean."""
        rows = [at for at, _ in self._settings.controls.outputs] if self._settings.controls else []
        is_rough = self._settings.bits == 32 or self._settings.fast
        return np.hypot(self.plain.mean, self.plain.std)[rows] * rounding_share(is_rough)

    @cached_property
    def weights(self) -> Floats:
        """By output and control: its least-squares slope. A control that seldom varies has none."""
        weights, controls = np.zeros((self._outputs, self._controls)), self._settings.controls
        spread = self._pooled.std[self._outputs : self._variables]
        if controls and (used := np.flatnonzero(self._varies_widely())).size:
            own, among = np.split(self._covariances[:, used] / spread[used], [self._outputs])
            cutoff = 1e-6 if self._settings.bits == 32 else 1e-11
            inverse = np.linalg.pinv(np.nan_to_num(among[used] / spread[used, None]), cutoff)
            weights[:, used] = np.nan_to_num(own, posinf=0, neginf=0) @ inverse / spread[used]
            weights[list(controls.own_rows)] = 0
        return weights

    def _varies_widely(self) -> NDArray[np.bool_]:
        """In half of the sections. A slope that rests on a few paths would be wild."""
        return _varying(self._tallies[0][self._outputs : self._variables], self._rounding) >= 0.5

    @property
    def moved_sections(self) -> Floats:
        """By output: the share of the sections in which some path moves it."""
        return _varying(self._results[0].tallies, 0)

    def _controlled(self, means: Floats, deviations: Floats) -> Floats:
        return means - self.weights @ np.nan_to_num(deviations, posinf=0, neginf=0)

    def _errors_of_paths(self) -> Floats:
        """From the spread of single paths or of pairs, less what the controls explain."""
        paths = self._settings.paths
        with np.errstate(all="ignore"):
            variance = self._pooled.std[: self._outputs] ** 2 * (paths - 1) / paths
            variance -= np.nansum(self.weights * self._covariances[: self._outputs], axis=1)
            freedom = paths // self._settings.unit - 1 - np.count_nonzero(self.weights, axis=1)
            errors: Floats = np.sqrt(
                np.maximum(variance, 0) / np.where(freedom > 0, freedom, np.nan)
            )
        return errors

    @property
    def deviations(self) -> Sections:
        """Of each control from its mean."""
        return self._sections._replace(means=self._sections.means[self._outputs : self._variables])

    def stray_controls(self, other: "Estimates | None" = None) -> list[tuple[int, float, float]]:
        """Each control that cannot have its stated mean: its row, its distance, and the error.

        With another run on the same draws, those that cannot have it in both.
        """
        found, controls = self.deviations, self._settings.controls
        if not controls or len(found.counts) < ENOUGH_SECTIONS:
            return []
        if other:
            if not np.array_equal(found.counts, other.deviations.counts):
                return []
            found = found._replace(means=found.means - other.deviations.means)
        distances, errors = found.estimate()
        # A control that no path has moved shows no spread, and does no harm.
        is_off = (np.abs(distances) > SURELY_OFF * errors + self._rounding) & self.weights.any(0)
        return [
            (controls.outputs[at][0], distances[at], errors[at]) for at in np.flatnonzero(is_off)
        ]
