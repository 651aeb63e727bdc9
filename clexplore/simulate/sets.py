"""Measures something on independent sets of paths, each with fits of its own.

Sections of one run share its fits, so their spread misses the fits' noise. A Sobol run, and one to
a given error, take their errors from sets. So does any Greek in which a jump meets a fit: much of
its noise goes through the fit to all sections alike, or cancels there. So does a quantile's Greek:
the paths near the quantile fall among the sections by chance, though their number is fixed.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from clexplore.display.progress import Progress
from clexplore.executor.statistics import Sections, even_edges, spread_by
from clexplore.random.draws import replicate_seed
from clexplore.regression.solver import Floats
from clexplore.simulate.estimates import widening
from clexplore.simulate.simulation import Simulation

SETS_OF_A_GREEK = 8
_FIRST = 1 << 20
"""Their seeds are those of replicates that no run can have."""


def own_sets(whole: Simulation) -> Iterator[Simulation]:
    """Those that give a run's error. Without fits it needs none: scramblings are its sections."""
    settings = whole.settings
    if settings.sets == 1 or not whole.graph.fits:
        return
    sizes = np.diff(even_edges(settings.paths, settings.sets, settings.unit)).tolist()
    with Progress(len(sizes)) as progress:
        for number, paths in enumerate(sizes):
            own = replace(settings, paths=paths, most_sets=1, first_set=number)
            if not settings.bridges:
                own = replace(own, seed=replicate_seed(own.rng, own.seed, _FIRST + number))
            yield replace(whole, settings=own)
            progress.advance(1)


def in_sets(
    whole: Simulation, measure: Callable[[Simulation], Sections], counts: Floats
) -> Sections:
    """For a run with no sets of its own. The result has sections of these `counts`."""
    sets = min(SETS_OF_A_GREEK, len(counts))
    if sets < 2:
        return measure(whole)
    found = [measure(one_set(whole, number, sets)).estimate()[0] for number in range(sets)]
    return _as_sections(np.stack(found, axis=-1), counts)


def near_quantiles(
    found: Sections, whole: Simulation, measure: Callable[[Simulation], Sections]
) -> Sections:
    """The slopes that `whole` gave, in as many sections, with their error from sets.

    About n^(2/3) paths are near a quantile, so their noise falls only as the cube root of n.
    """
    sets = min(SETS_OF_A_GREEK, len(found.counts) // whole.settings.unit)
    if sets < 2:
        return found
    spread = spread_by(found, *(measure(one_set(whole, number, sets)) for number in range(sets)))
    with np.errstate(invalid="ignore"):
        deviations = (spread.means - spread.means.mean(axis=-1, keepdims=True)) * sets ** (1 / 6)
        means = found.estimate()[0][..., None] + _as_sections(deviations, found.counts).means
    return found._replace(means=np.where(np.isfinite(means), means, found.means))


def one_set(whole: Simulation, number: int, sets: int) -> Simulation:
    settings, columns = whole.settings, tuple(each[number::sets] for each in whole.inputs.columns)
    seed = replicate_seed(settings.rng, settings.seed, _FIRST + number)
    paths = settings.unit * len(range(number, settings.paths // settings.unit, sets))
    own = replace(settings, paths=paths, seed=seed)
    return replace(whole, settings=own, inputs=whole.inputs._replace(columns=columns))


def _as_sections(values: Floats, counts: Floats) -> Sections:
    """Sections with the mean of `values` and its error, so that they combine with any others."""
    sets, sections = values.shape[-1], len(counts)
    scale = np.sqrt((sections - 1) / (sets - 1)) * widening(sets)
    dealt = values[..., np.arange(sections) % sets]
    with np.errstate(invalid="ignore"):
        deviations = dealt - (dealt @ counts / counts.sum())[..., None]
        return Sections(values.mean(axis=-1, keepdims=True) + scale * deviations, counts)
