"""The record that plots, tabs and studies read of a run, beyond its frames."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from clexplore.display.names import list_of
from clexplore.errors import UsageError
from clexplore.executor.statistics import Results
from clexplore.graph.ssa import Graph
from clexplore.regression.review import FitReview, find_regression
from clexplore.regression.solver import Fit
from clexplore.runtime.recorded import Recorded
from clexplore.simulate.estimates import Estimates
from clexplore.simulate.extremes import chosen_path
from clexplore.simulate.following import Follower, Visit
from clexplore.simulate.frames import regression_names
from clexplore.simulate.held_fits import HeldFits
from clexplore.simulate.overlays import overlays
from clexplore.simulate.sample import Sample
from clexplore.simulate.simulation import Simulation
from clexplore.tracing.tracer import Trace


class Rerunnable(Protocol):
    """What a run uses of the `Model` that made it."""

    @property
    def parameters(self) -> dict[str, Any]: ...

    @property
    def run(self) -> Callable[..., Recorded]: ...

    def trace(self) -> Trace: ...

    def pinned_to(self, trace: Trace) -> Self: ...

    def __call__(self, /, **values: object) -> Self: ...


@dataclass(frozen=True, eq=False)
class Inspection:
    """A run's graph, fits and sample of paths, as `run.inspection`.

    Views read this and the run's frames, so `Run` may keep its data as it likes.
    """

    replicates: Sequence[tuple[Simulation, Results]]
    notes: Sequence[str]
    """The run's warnings and advice."""
    has_greeks: bool
    model: Rerunnable | None
    """None for a run of ORE's, which has no function behind it."""
    settings: Mapping[str, object]
    """The arguments of `Model.run` that repeat the run."""
    trace: Trace | None
    estimates: Estimates
    is_interrupted: bool
    """Whether a run with `stderr=` was stopped before its target."""
    _followers: dict[int, Follower] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, object]:
        """Followers hold code, which cannot be pickled."""
        return vars(self) | {"_followers": {}}

    @property
    def simulation(self) -> Simulation:
        """That of the first replicate, which is the one that views show."""
        return self.replicates[0][0]

    @property
    def graph(self) -> Graph:
        return self.simulation.graph

    @property
    def outputs(self) -> dict[str, int]:
        """The value id of each row of the summary."""
        return dict(self.graph.outputs)

    @cached_property
    def names(self) -> dict[int, str]:
        """The user's variable for each value id that has one."""
        return dict(self.graph.names)

    @property
    def list_names(self) -> list[str]:
        """The outputs that are lists: `epe` for the rows `epe[0]`, `epe[1]` and so on."""
        return list(dict.fromkeys(filter(None, map(list_of, self.outputs))))

    def list_items(self, name: str | None) -> list[int]:
        return [value for row, value in self.graph.outputs if row.startswith(f"{name}[")]

    @cached_property
    def fits(self) -> dict[int, Fit]:
        """By value id, means included."""
        return self.replicates[0][1].fits.read()

    @cached_property
    def regressions(self) -> dict[int, str]:
        """The name of each row of `run.regressions`, by value id."""
        return regression_names(self.graph)

    @cached_property
    def held_fits(self) -> HeldFits:
        """The rows of `run.regressions`, for another run's `fits=`."""
        if held := self.simulation.settings.fits:
            return held
        names = tuple(self.graph.nodes[at].attribute.name for at in self.regressions)
        fits = tuple(self.fits[at] for at in self.regressions)
        return HeldFits(names, fits, self.simulation.settings.seed, self.simulation.settings.paths)

    @cached_property
    def sample(self) -> Sample:
        return Sample(self.simulation, self.fits)

    def sampled(self, value: int, round: int = 0) -> NDArray[np.float64]:
        """Any value of `run.ssa` on the sample's paths. For a fit, its fitted values."""
        return self.sample.values([self.graph.evaluated(value)], round)[0]

    def review(self, regression: int | str, overlay: int | None = None) -> FitReview:
        """A regression on the sample, by its row or its name. `overlay` is a value id."""
        if self.simulation.settings.fits:
            raise UsageError("This run fitted nothing. Review the run that it has as fits=.")
        value, name = find_regression(self.regressions, regression)
        node = self.graph.nodes[value]
        extra = [] if overlay is None else [self.graph.evaluated(overlay)]
        regressand, where, *regressors = self.sample.values([*node.args, *extra])
        laid_over = regressors.pop() if extra else None
        return FitReview(
            name, node.attribute, self.fits[value], regressand, where != 0, regressors, laid_over
        )

    def values_near(self, regression: int) -> list[int]:
        """What may be laid over a fit: the values that it is compared with, then nearby ones."""
        return overlays(self.graph, list(self.regressions), regression)

    def path(self, choice: int | str, output: str | None = None) -> int:
        """The number of the path that `run.follow` takes for these arguments."""
        return chosen_path(self.replicates, choice, output)

    def follower(self, replicate: int = 0) -> Follower:
        if not (self.trace and self.trace.script):
            raise UsageError("This run has no Python function at hand to follow a path through.")
        if replicate not in self._followers:
            watches = self.trace.script.watches
            self._followers[replicate] = Follower(watches, *self.replicates[replicate], self.trace)
        return self._followers[replicate]

    def followed(self, path: int) -> list[Visit]:
        """The rows of `run.follow`, with their files and loops."""
        replicate, own = divmod(path, self.simulation.settings.paths)
        return self.follower(replicate).visits(own)

    @property
    def summaries(self) -> list[str]:
        """The outputs of a script that have no value on one path, and so no quantiles."""
        return self.trace.outline.summaries if self.trace and self.trace.outline else []

    @property
    def sources(self) -> dict[str, list[str]]:
        """The lines of the user's files and cells, as they were when the model was traced."""
        return self.trace.script.sources if self.trace and self.trace.script else {}

    @cached_property
    def _pinned(self) -> Rerunnable | None:
        return self.model.pinned_to(self.trace) if self.model and self.trace else None

    @property
    def parameters(self) -> dict[str, object]:
        return self._pinned.parameters if self._pinned else {}

    @property
    def counts(self) -> set[str]:
        """The parameters that shape the program, as in `range(steps)`."""
        return {self.graph.parameters[at] for at in self.trace.counts} if self.trace else set()

    def rerun(self, changes: Mapping[str, object]) -> Recorded:
        """Run again with these parameter values, and the run's own settings and globals."""
        if self._pinned is None:
            raise UsageError("This run was not made by a model, so it cannot be run again.")
        return self._pinned(**changes).run(**self.settings)
