"""Finds a run's path by its number, or as the worst, the best or the first that is not finite."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from clexplore.display.names import in_a_list
from clexplore.errors import InputError, UnknownNameError, suggestion
from clexplore.executor.statistics import Results
from clexplore.quantities import whole_number
from clexplore.regression.solver import PathValues
from clexplore.simulate.replays import Replays
from clexplore.simulate.simulation import Simulation

WORST, BEST, NAN = CHOICES = "worst", "best", "nan"


def chosen_path(
    sets: Sequence[tuple[Simulation, Results]], path: object, output: str | None
) -> int:
    """Paths count on through the replicates, as those of `run.values` do."""
    each = sets[0][0].settings.paths
    outputs = dict(sets[0][0].graph.outputs)
    if output is not None and output not in outputs:
        raise UnknownNameError(f"There is no output {output!r}. {suggestion(output, outputs)}")
    if not isinstance(path, str):
        if (number := whole_number("path", path)) >= each * len(sets):
            raise InputError(
                f"There is no path {number:,}. They go from 0 to {each * len(sets) - 1:,}."
            )
        return number
    if (choice := path.lower()) not in CHOICES:
        raise UnknownNameError(
            f"A path is a number or a word, not {path!r}. {suggestion(choice, CHOICES)}"
        )
    values = _looked_at(outputs, choice, output)
    found = [
        (score, number * each + at)
        for number, one in enumerate(sets)
        for score, at in Replays([one]).sweep(values, partial(_lowest, choice))
    ]
    if not found:
        which = f"no finite {output or 'first output'}" if choice != NAN else "no NaN or infinity"
        raise InputError(f"The paths of this run have {which}.")
    return min(found)[1]


def _looked_at(outputs: Mapping[str, int], choice: str, output: str | None) -> list[int]:
    if output is None and choice == NAN:
        return list(outputs.values())
    singles = (name for name in outputs if not in_a_list(name))
    return [outputs[output or next(singles, next(iter(outputs)))]]


def _lowest(choice: str, paths: range, found: dict[int, PathValues]) -> list[tuple[float, int]]:
    """The score and the number of a batch's candidate, if it has one."""
    if choice == NAN:
        broken = np.flatnonzero(~np.all([np.isfinite(each) for each in found.values()], axis=0))
        return [(0.0, paths[at]) for at in broken[:1]]
    (values,) = found.values()
    scores = values.astype(float) * (1 if choice == WORST else -1)
    if np.isnan(scores).all():
        return []
    at = int(np.nanargmin(scores))
    return [(scores[at], paths[at])]
