"""The result of running a model."""

import os
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from clexplore.display import cards
from clexplore.display.source import Source
from clexplore.display.units import counted
from clexplore.errors import InputError, UnknownNameError, suggestion, warn
from clexplore.graph.host import host_of
from clexplore.graph.interpreter import interpreted_regions
from clexplore.quantities import true_or_false
from clexplore.runtime.events import Timeline
from clexplore.runtime.recorded import Recorded
from clexplore.simulate import diagnosis, frames, remarks, tails
from clexplore.simulate.estimates import Estimates
from clexplore.simulate.estimation import Greeks
from clexplore.simulate.following import visit_frame
from clexplore.simulate.inspection import Inspection, Rerunnable
from clexplore.simulate.recording import recorded
from clexplore.simulate.replays import Replays, checked_round, is_kept
from clexplore.simulate.simulation import Replicate
from clexplore.tracing.tracer import Trace


class RunResults(NamedTuple):
    """All that a `Run` is made from."""

    replicates: list[Replicate]
    greeks: tuple[Greeks, pd.Index] | None = None
    problems: Sequence[str] = ()
    """Each becomes a warning and a note on the card."""
    trace: Trace | None = None
    """None for a calculation of ORE's, which has no function behind it."""
    is_interrupted: bool = False


class Run(Recorded):
    """The results of running a model, as frames.

    It holds no device memory, so values on each path are recomputed when asked for.

    >>> run = put.run(paths=100_000)
    >>> run.summary.loc["price", "mean"]
    """

    def __init__(
        self, name: str, results: RunResults, timeline: Timeline, model: Rerunnable | None = None
    ) -> None:
        self._sets = [each[:2] for each in results.replicates]
        self._greeks, self._model, self._trace = results.greeks, model, results.trace
        self._simulation, self._results = self._sets[0]
        self._chosen, self._is_interrupted = self._simulation.settings, results.is_interrupted
        self._estimates = Estimates(results.replicates)
        super().__init__(name, self._chosen.device, timeline)
        self._notes = [*filter(None, [self._problem()]), *results.problems]
        self._notes += remarks.warnings(self._simulation, self._trace, self._estimates)
        self._finish()
        for problem in self._notes:
            warn(problem)
        self._notes += filter(None, [self._trace.advice if self._trace else None])

    def _problem(self) -> str | None:
        for simulation, results in self._sets:
            finite = np.isfinite(results.tallies[..., 2]).all(axis=1)
            if not (finite.all() and results.fits.finite):
                outputs = zip(simulation.graph.outputs, finite, strict=True)
                broken = dict(output for output, ok in outputs if not ok)
                return diagnosis.explain(simulation, results.fits.read(), broken)
        return None

    @cached_property
    def inspection(self) -> Inspection:
        """The graph, the fits and a sample of paths, for those who write plots and tabs.

        >>> put.run(paths=1000).inspection.review(0).coefficients
        """
        return Inspection(
            self._sets, self._notes, self._greeks is not None, self._model, self._settings(),
            self._trace, self._estimates, self._is_interrupted,
        )  # fmt: skip

    @property
    def parameters(self) -> dict[str, Any]:
        """The values that the model ran with, by name.

        Example:
            >>> put(spot=38).run(paths=1000).parameters["spot"]
        """
        return self.inspection.parameters

    def save(self, file: str | os.PathLike[str]) -> None:
        """Keep the run in one file, which `cx.load` opens without the model or a device.

        Args:
            file: Its name, by custom ending in `.clrun`. It is replaced whole or not at all.

        Example:
            >>> put.run(paths=10_000).save("put.clrun")
        """
        recorded(self).save(file)

    @property
    def paths(self) -> int:
        """The number of paths, in each replicate.

        >>> put.run(paths=4 * run.paths)
        """
        return self._chosen.paths

    @property
    def seed(self) -> int:
        """The seed of the draws.

        >>> put.run(seed=run.seed + 1)
        """
        return self._chosen.seed

    @property
    def rng(self) -> str:
        """The generator's name.

        >>> put.run(rng=run.rng)
        """
        return self._chosen.rng

    @property
    def precision(self) -> str:
        """Either "single" or "double".

        >>> put.run(precision=run.precision)
        """
        return self._chosen.precision

    @property
    def fast(self) -> bool:
        """Whether the run was allowed approximate maths.

        >>> put.run(fast=run.fast)
        """
        return self._chosen.fast

    @property
    def memory(self) -> int:
        """The bytes of device memory that the run used, on the device where it used the most.

        >>> run.memory / 1e6
        """
        return self._results.memory

    @property
    def summary(self) -> pd.DataFrame:
        """A row per output: `mean`, `stderr`, `std`, and `fitted`.

        `stderr` treats fits and means as fixed, so it understates where `fitted` is true,
        unless the run has `replicates`, `stderr=` or Sobol points. `std` is that of single paths.

        >>> run.summary.loc["price", ["mean", "stderr"]]
        """
        return frames.summary(self._simulation.graph, self._estimates.statistics)

    @property
    def greeks(self) -> pd.DataFrame:
        """A row for each output and parameter: `value`, `stderr` and `method`.

        >>> put.run(greeks=True).greeks.loc["price", "spot"]
        """
        if self._is_interrupted:
            raise InputError("This run was interrupted, and Greeks come only at its end.")
        if self._greeks is None:
            raise InputError("This run has no Greeks. Ask for them with greeks=True, or --greeks.")
        return self._greeks[0].frame(self._greeks[1], self._chosen)

    def quantiles(
        self, levels: ArrayLike = (0.05, 0.5, 0.95), stderr: bool = False
    ) -> pd.DataFrame:
        """A row for each output and a column for each level, such as PFE or value at risk.

        With `stderr`, a row for each output and level instead, with its `value` and `stderr`.

        >>> swap_cva.run().quantiles([0.95, 0.99])
        """
        return self._by_level(tails.quantiles, levels, stderr)

    def expected_shortfall(self, levels: ArrayLike = 0.975, stderr: bool = False) -> pd.DataFrame:
        """The mean above each quantile, or below it for a level under 0.5. See `quantiles`.

        >>> run.expected_shortfall([0.025, 0.975], stderr=True)
        """
        return self._by_level(tails.shortfalls, levels, stderr)

    def _by_level(
        self, measure: Callable[..., Any], given: ArrayLike, stderr: bool
    ) -> pd.DataFrame:
        values, outputs = [value for _, value in self._simulation.graph.outputs], self.summary.index
        levels, rows, errors = measure(
            Replays(self._sets), values, given, true_or_false("stderr", stderr)
        )
        if not stderr:
            return pd.DataFrame(rows, outputs, levels)
        index = pd.MultiIndex.from_product([outputs, levels], names=["output", "level"])
        return pd.DataFrame({"value": rows.ravel(), "stderr": errors.ravel()}, index)

    @property
    def source(self) -> Source:
        """The generated OpenCL C, with the kernels first. A notebook shows it highlighted.

        >>> print(run.source)
        """
        plan = self._simulation.plan
        return Source(plan.source, library_line=plan.library_line)

    @cached_property
    def assembly(self) -> Source:
        """What the device's compiler made of `source`: a CPU's instructions, or NVIDIA's PTX.

        >>> print(run.assembly)
        """
        return Source(self._simulation.assembly(), language="gas")

    @property
    def log(self) -> str:
        """What the device's compiler said of `source`.

        >>> print(run.log)
        """
        return self._results.log

    @property
    def parts(self) -> pd.DataFrame:
        """A row per part: how many values it computes, reads and keeps, its kernel and its time.

        >>> run.parts.nlargest(3, "seconds")
        """
        return frames.parts(self._simulation.plan, self._timeline.events)

    @property
    def ssa(self) -> pd.DataFrame:
        """A row per value. Those with no `part` are the host's.

        A plain `for` has rows for each round. Any other loop shows once, and `loops` has the ids of
        those that a value varies with.

        >>> run.ssa.query("op == 'exp'")
        """
        return frames.ssa(self._simulation.plan, self._simulation.inputs)

    @property
    def regressions(self) -> pd.DataFrame:
        """A row per regression. `coefficients` are by degree: 1, x0, x1, x0^2, x0 x1, ...

        >>> run.regressions["r2"].plot()
        """
        if self._chosen.fits:
            return frames.held_regressions(self.inspection.held_fits)
        return frames.regressions(self._simulation.plan, self.inspection.fits)

    def values(self, name: str | None = None) -> NDArray[Any]:
        """An output on every path. A list's name gives an array with a column for each item.

        >>> np.quantile(run.values("price"), 0.99)
        """
        outputs = dict(self._simulation.graph.outputs)
        if name is None and len(outputs) == 1:
            (name,) = outputs
        if name in outputs:
            return self._on_paths([outputs[name]]).ravel()
        if items := self.inspection.list_items(name):
            return self._on_paths(items).T
        raise UnknownNameError(f"There is no output {name!r}. {suggestion(name, outputs)}")

    def inspect(self, value_id: int, round: int | Sequence[int] | None = None) -> NDArray[Any]:
        """A value of `ssa` on every path. For a fit, these are its fitted values.

        For a value in a loop that is traced once, `round` counts from 0: one number, which counts
        on through the loops around it, or one for each. By default it is each path's last. A path
        that does not get to the value has NaN.

        >>> run.inspect(run.ssa.index[-1])
        """
        graph = self._simulation.graph
        value = graph.evaluated(value_id)
        node, rounds = graph.nodes[value], checked_round(graph, value, round)
        if is_kept(graph, value):
            return self._on_paths([value]).ravel()
        if node.varies or value in interpreted_regions(graph).place:
            found = (
                each.in_rounds(value, rounds, results.fits.read()) for each, results in self._sets
            )
            return np.concatenate(list(found))
        host = host_of(graph)
        same = host.pick(host.values(self._simulation.inputs.numbers), value)
        return np.broadcast_to(same, (self.paths * len(self._sets), *np.shape(same)))

    def follow(self, path: int | str, output: str | None = None) -> pd.DataFrame:
        """One path through the model's code: a row for each `line`, `round`, `name` and `value`.

        `path` is a number, "worst" or "best" (the lowest or highest `output`, by default the first
        that is not in a list), or "nan" (the first that is not finite). A row named `if` has 1
        where the path took the branch. The last rows are the outputs.

        >>> run.follow("best").query("name == 's'")
        """
        return visit_frame(self.inspection.followed(self.inspection.path(path, output)))

    def _on_paths(self, values: list[int]) -> NDArray[Any]:
        """A row for each value, with the paths of every replicate in turn."""
        return np.asarray(Replays(self._sets).table(values))

    def _settings(self) -> dict[str, object]:
        """The arguments of `Model.run` that repeat this run."""
        settings = self._chosen.arguments
        if self._greeks:
            outputs, parameters = (list(self._greeks[1].unique(level)) for level in (0, 1))
            settings |= {"greeks": parameters, "greeks_of": outputs}
        return settings | {"replicates": len(self._sets)}

    def _card(self) -> cards.Card:
        summary, notes = self.summary, list(self._notes)
        graph, capacities = self._simulation.graph, self._chosen.backend.capacities
        has_greeks = self._greeks is not None
        notes += remarks.notes(graph, self._chosen, self._estimates, len(self._sets), has_greeks)
        if self._estimates.is_of_sets:
            summary["fitted"] = False
        elif summary["fitted"].any():
            notes.append(
                "* Depends on a regression or a mean, which the standard error treats as fixed, "
                "so the true error may be larger."
            )
        if graph.fits and not all(each.double for each in capacities):
            notes.append("This device has no double precision, so regressions ran on the host.")
        facts = [
            self._place,
            f"{self.precision} precision",
            *["fast maths"] * self.fast,
            *remarks.facts(self._chosen),
            counted(self.paths, "path"),
            f"seed {self.seed}",
        ]
        return cards.Card(
            self._name, facts, self.timings, notes, summary, self._greeks and self.greeks
        )

    def __repr__(self) -> str:
        return cards.text(self._card())

    def _repr_html_(self) -> str:
        return cards.html(self._card(), self.source, {"parts": self.parts})
