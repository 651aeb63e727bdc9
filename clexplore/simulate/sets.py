"""Measures something on independent sets of paths, each with fits of its own.

Sections of one run share its fits. Where a jump meets a fit, much of a Greek's noise goes through
the fit to all sections alike, or cancels there, and their spread is no guide to its error.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import stdtrit

from clexplore.executor.statistics import Sections
from clexplore.random.draws import replicate_seed
from clexplore.regression.solver import Floats
from clexplore.simulate.simulation import Simulation

SETS = 8
_FIRST = 1 << 20
"""Their seeds are those of replicates that no run can have."""


def in_sets(
    whole: Simulation, measure: Callable[[Simulation], Sections], counts: Floats
) -> Sections:
    """The sets share out the paths of `whole`. The result has sections of these `counts`."""
    sets = min(SETS, len(counts))
    if sets < 2:
        return measure(whole)
    found = [measure(one_set(whole, number, sets)).estimate()[0] for number in range(sets)]
    return _as_sections(np.stack(found, axis=-1), counts)


def one_set(whole: Simulation, number: int, sets: int) -> Simulation:
    settings, columns = whole.settings, tuple(each[number::sets] for each in whole.inputs.columns)
    seed = replicate_seed(settings.rng, settings.seed, _FIRST + number)
    own = replace(settings, paths=len(range(number, settings.paths, sets)), seed=seed)
    return replace(whole, settings=own, inputs=whole.inputs._replace(columns=columns))


def _as_sections(values: Floats, counts: Floats) -> Sections:
    """Sections with the mean of `values` and its error, so that they combine with any others.

    The error is widened by Student's t, so that two of them cover 95% with so few sets too.
    """
    sets, sections = values.shape[-1], len(counts)
    widening = np.sqrt((sections - 1) / (sets - 1)) * stdtrit(sets - 1, 0.975) / 2
    dealt = values[..., np.arange(sections) % sets]
    with np.errstate(invalid="ignore"):
        deviations = dealt - (dealt @ counts / counts.sum())[..., None]
        return Sections(values.mean(axis=-1, keepdims=True) + widening * deviations, counts)
