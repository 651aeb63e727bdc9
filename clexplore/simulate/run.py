"""The result of running a model."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from clexplore.display import cards
from clexplore.display.source import Source
from clexplore.display.units import counted
from clexplore.errors import UnknownNameError, suggestion, warn
from clexplore.graph.fitting import Fit
from clexplore.graph.interpreter import host_values
from clexplore.runtime.device import Device
from clexplore.runtime.events import Timeline
from clexplore.runtime.recorded import Recorded
from clexplore.simulate import diagnosis, frames
from clexplore.simulate.sample import Sample
from clexplore.simulate.simulation import Simulation


class Run(Recorded):
    """A finished run. It holds no device memory: per-path values are recomputed on demand.

    >>> run = put.run(paths=100_000)
    >>> run.summary.loc["price", "mean"]
    """

    def __init__(
        self,
        name: str,
        simulation: Simulation,
        timeline: Timeline,
        model: Any = None,
        outputs: dict[int, Any] | None = None,
    ) -> None:
        super().__init__(name, simulation.settings.device, timeline)
        self._simulation, self._model = simulation, model
        self._outcome = simulation.run(timeline, {} if outputs is None else outputs)
        problem = self._problem()
        self._notes = [problem] if problem else []
        self._finish()
        if problem:
            warn(problem)

    def _problem(self) -> str | None:
        finite = np.isfinite(self._outcome.statistics.mean)
        if finite.all() and self._outcome.fits.finite:
            return None
        outputs = self._simulation.graph.outputs
        broken = dict(output for output, ok in zip(outputs, finite, strict=True) if not ok)
        return diagnosis.explain(self._simulation, self._fits, broken)

    @cached_property
    def _fits(self) -> dict[int, Fit]:
        return self._outcome.fits.read()

    @cached_property
    def _sample(self) -> Sample:
        return Sample(self._simulation, self._fits)

    @property
    def paths(self) -> int:
        return self._simulation.settings.paths

    @property
    def seed(self) -> int:
        return self._simulation.settings.seed

    @property
    def rng(self) -> str:
        return self._simulation.settings.rng

    @property
    def precision(self) -> str:
        """ "single" or "double"."""
        return self._simulation.settings.precision

    @property
    def memory(self) -> int:
        """The bytes of device memory that the run used."""
        return self._outcome.memory

    @property
    def summary(self) -> pd.DataFrame:
        """A row per output: `mean`, `stderr`, `std`, and `fitted`.

        `stderr` treats fits and means as fixed, so it understates where `fitted` is true.
        """
        return frames.summary(self._simulation.graph, self._outcome.statistics, self.paths)

    @property
    def source(self) -> Source:
        """The generated OpenCL C. A notebook shows it highlighted."""
        plan = self._simulation.plan
        return Source(plan.source, folded_lines=plan.prelude.count("\n") + 1)

    @property
    def log(self) -> str:
        """What the device's compiler said of `source`."""
        return self._outcome.log

    @property
    def parts(self) -> pd.DataFrame:
        """A row per part: how many values it computes, reads and keeps, its kernel and its time."""
        return frames.parts(self._simulation.plan, self._timeline.events)

    @property
    def ssa(self) -> pd.DataFrame:
        """A row per value. Those with no `part` do not depend on the path."""
        return frames.ssa(self._simulation.plan, self._simulation.inputs)

    @property
    def regressions(self) -> pd.DataFrame:
        """A row per regression. `coefficients` are by degree: 1, x0, x1, x0^2, x0 x1, ..."""
        return frames.regressions(self._simulation.plan, self._fits)

    def values(self, name: str | None = None) -> Any:
        """An output on every path. A list's name gives an array with a column for each item.

        >>> np.quantile(run.values("price"), 0.99)
        """
        outputs = dict(self._simulation.graph.outputs)
        if name is None and len(outputs) == 1:
            (name,) = outputs
        if name in outputs:
            return self._on_paths([outputs[name]])[0]
        if items := list_items(outputs, name):
            return self._on_paths(items).T
        raise UnknownNameError(f"There is no output {name!r}. {suggestion(name, outputs)}")

    def inspect(self, value_id: int) -> Any:
        """A value of `ssa` on every path. For a fit, these are its fitted values.

        >>> run.inspect(run.ssa.index[-1])
        """
        graph = self._simulation.graph
        value = graph.evaluated(value_id)
        if graph.nodes[value].varies:
            return self._on_paths([value])[0]
        same = host_values(graph, self._simulation.inputs.numbers)[value]
        return np.broadcast_to(same, (self.paths, *np.shape(same)))

    def _on_paths(self, values: list[int], count: int | None = None) -> Any:
        table: Any = None
        for paths, found in self._simulation.replay(dict.fromkeys(values), self._fits, count):
            if table is None:
                table = np.empty((len(values), count or self.paths), dtype=found[values[0]].dtype)
            table[:, paths.start : paths.stop] = [found[value] for value in values]
        return table

    def _settings(self) -> dict[str, Any]:
        """The arguments of `Model.run` that repeat this run."""
        return {
            name: getattr(self._simulation.settings, name)
            for name in ("paths", "seed", "rng", "precision", "device")
        }

    def _card(self) -> cards.Card:
        summary, notes, device = self.summary, list(self._notes), self._simulation.settings.device
        if summary["fitted"].any():
            notes.append(
                "* Depends on a regression or a mean, which the standard error treats as fixed, "
                "so the true error is larger."
            )
        if isinstance(device, Device) and not device.double and self._simulation.graph.fits:
            notes.append("This device has no double precision, so regressions ran on the host.")
        facts = [
            self._place,
            f"{self.precision} precision",
            counted(self.paths, "path"),
            f"seed {self.seed}",
        ]
        return cards.Card(self._name, facts, self.timings, notes, summary)

    def __repr__(self) -> str:
        return cards.text(self._card())

    def _repr_html_(self) -> str:
        return cards.html(self._card(), self.source, {"Parts": self.parts})


def list_items(outputs: Mapping[str, int], name: object) -> list[int]:
    return [value for row, value in outputs.items() if row.startswith(f"{name}[")]
