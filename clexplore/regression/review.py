"""How good a run's regressions are: a table of all, and one on a sample of paths, in words."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clexplore.errors import UnknownNameError, suggestion
from clexplore.regression.basis import Regression
from clexplore.regression.solver import Fit

_BINS = 16
_PATHS_PER_TERM = 20
_WORST_CONDITION = 1e6


def listed_names(regressions: Mapping[int, Regression]) -> dict[int, str]:
    """The name of each regression that users see, under its key. Means are left out."""
    listed = [(key, each) for key, each in regressions.items() if not each.is_mean]
    return {key: each.name or f"regression {row}" for row, (key, each) in enumerate(listed)}


def find_regression(names: Mapping[int, str], wanted: int | str) -> tuple[int, str]:
    """The item of `listed_names` with this row, counted from either end, or this name."""
    for row, (key, name) in enumerate(names.items()):
        if wanted in (row, row - len(names), name):
            return key, name
    raise UnknownNameError(
        f"There is no regression {wanted!r}. {suggestion(wanted, names.values())}"
    )


def regression_table(regressions: Iterable[tuple[str, int | None, Fit]]) -> pd.DataFrame:
    """The frame of `run.regressions`, from each one's name, part and fit."""
    rows = [
        (name, part, fit.kept, fit.basis.size, fit.rank,
         fit.condition, fit.r2, fit.plain_coefficients)
        for name, part, fit in regressions
    ]  # fmt: skip
    columns = ["name", "part", "kept", "terms", "rank", "condition", "r2", "coefficients"]
    return pd.DataFrame(rows, columns=columns).rename_axis("regression")


def regressor_names(regression: Regression) -> list[str]:
    """The user's names where they are known, and otherwise x0, x1 and so on."""
    given = regression.variables[1:] or [""] * regression.basis.regressors
    return [name or f"x{which}" for which, name in enumerate(given)]


class Bins(NamedTuple):
    """For each bin, the mean of x, and the mean of y with its standard error."""

    x: NDArray[np.float64]
    mean: NDArray[np.float64]
    stderr: NDArray[np.float64]


def binned(x: NDArray[np.float64], y: NDArray[np.float64]) -> Bins:
    """The means of `y` in bins of `x` that hold equally many paths."""
    count = min(_BINS, len(x) // _PATHS_PER_TERM)
    bins = np.array_split(np.argsort(x), count) if count else []
    rows = [(x[at].mean(), y[at].mean(), y[at].std(ddof=1) / len(at) ** 0.5) for at in bins]
    return Bins(*np.reshape(rows, (-1, 3)).T)


@dataclass(frozen=True, eq=False)
class FitReview:
    """A fit beside the data that it was made from. Each array has an entry per sampled path."""

    name: str
    regression: Regression
    fit: Fit
    regressand: NDArray[np.float64]
    kept: NDArray[np.bool_]
    regressors: Sequence[NDArray[np.float64]]
    overlay: NDArray[np.float64] | None = None
    """Another value to show with the fit, such as the payoff that it is compared with."""

    @cached_property
    def fitted(self) -> NDArray[np.float64]:
        with np.errstate(all="ignore"):
            return np.full(len(self.kept), self.fit(self.regressors), np.float64)

    @property
    def residuals(self) -> NDArray[np.float64]:
        """On the kept paths only."""
        return (self.regressand - self.fitted)[self.kept]

    @property
    def regressand_name(self) -> str:
        return "".join(self.regression.variables[:1]) or "regressand"

    @property
    def regressor_names(self) -> list[str]:
        return regressor_names(self.regression)

    def axis(self, wanted: int | str | None) -> tuple[NDArray[np.float64], str]:
        """The values and name of a regressor, or of "fitted", the default if there are several."""
        names = self.regressor_names
        if wanted == "fitted" or (wanted is None and len(names) != 1):
            return self.fitted, "fitted"
        for which, name in enumerate(names):
            if wanted in (None, which, name):
                return self.regressors[which], name
        raise UnknownNameError(
            f"There is no axis {wanted!r}. The choices are {[*names, 'fitted']}."
        )

    def facts(self, paths: int) -> list[str]:
        """The fit's figures as phrases, for a run of so many paths."""
        fit = self.fit
        return [
            f"kept {fit.kept:,} of {paths:,}",
            f"rank {fit.rank} of {fit.basis.size}",
            f"condition {fit.condition:.3g}",
            f"R² {fit.r2:.3f}",
        ]

    @property
    def coefficients(self) -> pd.DataFrame:
        terms = pd.Index(self.fit.basis.term_names(self.regressor_names), name="term")
        return pd.DataFrame({"coefficient": self.fit.plain_coefficients}, index=terms)

    def concerns(self) -> Iterator[str]:
        """A sentence for each thing that is wrong with the fit."""
        fit, terms = self.fit, self.fit.basis.size
        if not fit.finite:
            yield "NaN or infinity went into this regression, so its fit is not a number."
        elif not fit.kept:
            yield "No path was kept, so the fit is 0 everywhere."
        elif fit.kept < _PATHS_PER_TERM * terms:
            yield f"Only {fit.kept:,} paths were kept for {terms} terms, so it fits their noise."
        elif fit.rank < terms:
            yield (
                f"{terms - fit.rank} of the {terms} terms add nothing and were dropped: "
                "a regressor is constant or repeated, or the order is too high."
            )
        elif fit.condition > _WORST_CONDITION:
            yield "The terms are nearly dependent, so single coefficients mean little."
        yield from self._misses()

    def _misses(self) -> Iterator[str]:
        """A low R² is no fault, since a regressand is mostly noise. A pattern in residuals is."""
        residuals, kept = self.residuals, self.kept
        for name, x in (
            zip(self.regressor_names, self.regressors, strict=True) if kept.any() else ()
        ):
            bins = binned(x[kept], residuals)
            size = np.abs(bins.mean)
            beyond_noise = size > np.maximum(
                4 * bins.stderr,
                0.1 * self.regressand[kept].std() + 1e-6 * np.abs(self.fitted[kept]).max(),
            )
            if beyond_noise.any():
                worst = np.argmax(size * beyond_noise)
                yield (
                    f"A poor fit: it misses the binned mean by {size[worst]:.3g} near {name} = "
                    f"{bins.x[worst]:.4g}. Try a higher order or another basis."
                )
                return
