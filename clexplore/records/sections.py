"""The paired error of a difference, from the means of sections of two runs' paths."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from clexplore.executor.statistics import Sections
from clexplore.regression.solver import Floats

COLUMNS = ["before", "after", "difference", "stderr"]
SURELY_OFF, ENOUGH_SECTIONS = 6, 16
"""The standard errors by which a control may miss its mean, and the sections that can show it."""


def rounding_share(is_rough: bool) -> float:
    """By how much of its size rounding alone may move a control. Single and fast are rough."""
    return 2e-6 if is_rough else 1e-12


class Pairing(NamedTuple):
    """A run's outputs on each of its independent sections."""

    means: Floats
    counts: Floats
    widening: float
    """What the run multiplies an error from these sections by."""
    draws: list[Any]
    """Equal for runs whose sections have the same draws."""

    def goes_with(self, other: "Pairing") -> bool:
        is_alike = self.draws == other.draws and np.array_equal(self.counts, other.counts)
        return is_alike and len(self.counts) > 1


def differences(summaries: list[pd.DataFrame], first: Pairing, second: Pairing) -> pd.DataFrame:
    """A row for each output of either run. Runs that do not go together count as independent."""
    outputs = summaries[0].index.union(summaries[1].index, sort=False)
    before, after = (each.reindex(outputs) for each in summaries)
    errors = np.hypot(before["stderr"].to_numpy(), after["stderr"].to_numpy())
    if first.goes_with(second):
        old, new = (
            pd.DataFrame(each.means, summary.index).reindex(outputs).to_numpy()
            for each, summary in zip((first, second), summaries, strict=True)
        )
        with np.errstate(invalid="ignore"):
            _, paired = Sections(new - old, first.counts).estimate()
        widening = max(first.widening, second.widening)
        errors = np.where(np.isnan(errors), np.nan, paired * widening)
        if widening > 1:
            errors = _with_jumps(errors, before, after, first.counts.sum())
    columns = before["mean"], after["mean"], after["mean"] - before["mean"], errors
    return pd.DataFrame(dict(zip(COLUMNS, columns, strict=True)), outputs)


def _with_jumps(errors: Floats, before: pd.DataFrame, after: pd.DataFrame, paths: float) -> Floats:
    """Where one Sobol dimension decides a jump, as many paths may cross it in every scrambling.

    The outputs then differ by more than a constant, and yet their difference shows no spread. It
    gets the least error that a run with a jump has.
    """
    change = (after["mean"] - before["mean"]).abs().to_numpy()
    is_hidden = (errors < 1e-9 * change) & ~np.isclose(before["std"], after["std"], 1e-9, 0)
    return np.where(is_hidden, 2 * np.maximum(before["std"], after["std"]) / paths, errors)
