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
from clexplore.simulate.entries import holders_copied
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
    """The results of running a model, as frames. `Model.run` makes one.

    It holds no device memory, so values on each path are recomputed when asked for.

    Example:
        >>> run = put.run(paths=100_000)
        >>> run.summary.loc["price", "mean"]
    """

    def __init__(
        self, name: str, results: RunResults, timeline: Timeline, model: Rerunnable | None = None
    ) -> None:
        self._sets = [each[:2] for each in results.replicates]
        self._greeks, self._model, self._trace = results.greeks, model, results.trace
        self._holders = holders_copied(model.parameters) if model else {}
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
        """The run's graph, its fits and a sample of its paths, for writing new plots and tabs.

        Example:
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
        return self.inspection.parameters | holders_copied(self._holders)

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
        """The number of paths. With `replicates`, it is the number in each of them.

        Example:
            >>> put.run(paths=4 * run.paths)
        """
        return self._chosen.paths

    @property
    def seed(self) -> int:
        """The seed of the draws.

        Example:
            >>> put.run(seed=run.seed + 1)
        """
        return self._chosen.seed

    @property
    def rng(self) -> str:
        """The name of the random number generator.

        Example:
            >>> put.run(rng=run.rng)
        """
        return self._chosen.rng

    @property
    def precision(self) -> str:
        """The precision of the arithmetic: either "single" or "double".

        Example:
            >>> put.run(precision=run.precision)
        """
        return self._chosen.precision

    @property
    def fast(self) -> bool:
        """Whether the run was allowed approximate maths.

        Example:
            >>> put.run(fast=run.fast)
        """
        return self._chosen.fast

    @property
    def memory(self) -> int:
        """The bytes of device memory that the run used, on the device where it used the most.

        Example:
            >>> run.memory / 1e6
        """
        return self._results.memory

    @property
    def summary(self) -> pd.DataFrame:
        """A frame with a row for each output: `mean`, `stderr`, `std` and `fitted`.

        `stderr` is the standard error of the mean, and `std` is the standard deviation of single
        paths. `fitted` is true for an output computed from a regression or a mean across paths.
        `stderr` treats those as fixed, so it may then be too small, unless the run has
        `replicates`, `stderr=` or Sobol points.

        Example:
            >>> run.summary.loc["price", ["mean", "stderr"]]
        """
        summary = frames.summary(self._simulation.graph, self._estimates.statistics)
        outline = self._trace.outline if self._trace else None
        if outline and outline.summaries and not self._estimates.is_of_sets:
            # No single path moves a script's maximum or coefficient, but it is not exact.
            is_unknown = summary.index.isin(outline.summaries) & (summary["stderr"] == 0)
            summary.loc[is_unknown, "stderr"] = np.nan
        return summary

    @property
    def greeks(self) -> pd.DataFrame:
        """A frame with a row for each output and parameter: `value`, `stderr` and `method`.

        `method` says how the derivative was found, such as "adjoint" or "bump". Reading this raises
        an error if the run was not given `greeks`, or was interrupted.

        Example:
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
        """Compute exact quantiles of each output, such as PFE or value at risk.

        Args:
            levels: A level from 0 to 1, or a list of them.
            stderr: Whether to give standard errors too.

        Returns:
            A frame with a row for each output and a column for each level. With `stderr`, it has a
            row for each output and level instead, and the columns `value` and `stderr`.

        Example:
            >>> swap_cva.run().quantiles([0.95, 0.99])
        """
        return self._by_level(tails.quantiles, levels, stderr)

    def expected_shortfall(self, levels: ArrayLike = 0.975, stderr: bool = False) -> pd.DataFrame:
        """Compute each output's mean above a quantile, or below it for a level under 0.5.

        Args:
            levels: A level from 0 to 1, or a list of them.
            stderr: Whether to give standard errors too.

        Returns:
            A frame with a row for each output and a column for each level. With `stderr`, it has a
            row for each output and level instead, and the columns `value` and `stderr`.

        Example:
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
        lacking = outputs.isin(self.inspection.summaries)
        rows[lacking] = errors[lacking] = np.nan
        if not stderr:
            return pd.DataFrame(rows, outputs, levels)
        index = pd.MultiIndex.from_product([outputs, levels], names=["output", "level"])
        return pd.DataFrame({"value": rows.ravel(), "stderr": errors.ravel()}, index)

    @property
    def source(self) -> Source:
        """The generated OpenCL C, with the kernels first. A notebook shows it highlighted.

        Example:
            >>> print(run.source)
        """
        plan = self._simulation.plan
        return Source(plan.source, library_line=plan.library_line)

    @cached_property
    def assembly(self) -> Source:
        """What the device's compiler made from `source`: a CPU's assembly, or NVIDIA's PTX.

        Example:
            >>> print(run.assembly)
        """
        return Source(self._simulation.assembly(), language="gas")

    @property
    def log(self) -> str:
        """The messages that the device's compiler gave while it built `source`.

        Example:
            >>> print(run.log)
        """
        return self._results.log

    @property
    def parts(self) -> pd.DataFrame:
        """A frame with a row for each part, which is a stretch of the model that one kernel runs.

        `operations`, `read` and `kept` count the values that the part computes, reads from earlier
        parts, and keeps for later ones. `regressions` counts those that follow it. `kernel` and
        `seconds` are its kernel's name and time, and `adjoint` is true if it works on Greeks.

        Example:
            >>> run.parts.nlargest(3, "seconds")
        """
        return frames.parts(self._simulation.plan, self._timeline.events)

    @property
    def ssa(self) -> pd.DataFrame:
        """A frame with a row for each value that the model computes, indexed by the value's id.

        Each has its operation `op`, the ids of its `args`, and the `line` and `code` that made it.
        Values with no `part` are computed on the host. A `for` over Python's `range` has rows for
        each round. A loop that is compiled once, such as one over `cx.range`, shows once, and
        `loops` has the ids of such loops that a value varies with.

        Example:
            >>> run.ssa.query("op == 'exp'")
        """
        return frames.ssa(self._simulation.plan, self._simulation.inputs)

    @property
    def regressions(self) -> pd.DataFrame:
        """A frame with a row for each regression: its `coefficients` and how well it fits.

        The coefficients are in order of degree: 1, x0, x1, x0^2, x0 x1, and so on.

        Example:
            >>> run.regressions["r2"].plot()
        """
        if self._chosen.fits:
            return frames.held_regressions(self.inspection.held_fits)
        return frames.regressions(self._simulation.plan, self.inspection.fits)

    def values(self, name: str | None = None) -> NDArray[Any]:
        """Compute an output's value on every path.

        Args:
            name: The name of an output, or of a list of outputs. It may be left out if the model
                has only one output.

        Returns:
            An array with an entry for each path, through all the replicates. For a list, it has a
            row for each path and a column for each item.

        Example:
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
        """Compute one of the model's intermediate values on every path.

        Args:
            value_id: The value's id, from the index of `ssa`. A regression's id gives its fitted
                values.
            round: For a value in a loop that is compiled once, the round to show, counted from 0.
                In nested loops, give a number for each loop, or one number that keeps counting
                across the rounds of the outer loops. By default it is each path's last round.

        Returns:
            An array with an entry for each path. A path that does not reach the value has NaN.

        Example:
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
        """Follow one path through the model's code, line by line.

        Args:
            path: The path's number, "worst" or "best" for the path with the lowest or highest
                `output`, or "nan" for the first path that is not finite.
            output: The output that ranks the paths. By default it is the first that is not in a
                list.

        Returns:
            A frame with a row for each value on the way: its `line`, `round`, `name` and `value`. A
            row named `if` has 1 where the path took the branch. The last rows are the outputs.

        Example:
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
