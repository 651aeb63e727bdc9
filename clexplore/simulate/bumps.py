"""Finite differences on common draws."""

from collections.abc import Callable, Mapping

from clexplore.errors import InputError
from clexplore.executor.statistics import Sections
from clexplore.graph.ssa import Graph
from clexplore.runtime.events import Timeline
from clexplore.simulate.ranking import run_ranked
from clexplore.simulate.settings import RunSettings
from clexplore.simulate.simulation import Simulation
from clexplore.tracing.parameters import mirror, moved
from clexplore.tracing.tracer import Trace, Tracer

SMALL, LARGE = 1e-4, 1e-2


class Bumper:
    """Runs a model again with a parameter moved. `size` is the bump as a share of it, or None."""

    def __init__(
        self,
        tracer: Tracer,
        arguments: Mapping[str, object],
        trace: Trace,
        size: float | None = None,
    ) -> None:
        if size is not None and not (isinstance(size, int | float) and 0 < size < 1):
            raise InputError(f"bump is a share of the parameter, between 0 and 1, not {size!r}.")
        self._tracer, self._arguments, self._trace, self._size = tracer, arguments, trace, size

    def _share(self, settings: RunSettings) -> float:
        """Rounding, and a decision that flips on a few paths, would drown a small bump."""
        decides = any(
            node.varies and node.op in ("where", "indicator", "poisson", "binomial", "when")
            for node in self._trace.graph.nodes
        )
        is_rough = settings.precision == "single" or settings.fast
        return self._size or (LARGE if decides or is_rough else SMALL)

    def slope(
        self,
        parameter: int,
        settings: RunSettings,
        timeline: Timeline,
        measure: Callable[[Trace, "Bumper"], Sections] | None = None,
    ) -> tuple[Sections | None, str]:
        """The derivative of every output, or of what `measure` gives, and the method's name."""

        def outputs(trace: Trace, _: Bumper) -> Sections:
            return run_ranked(Simulation(trace.graph, trace.inputs, settings), timeline)[1].sections

        step = self._share(settings) * max(abs(self._trace.inputs.numbers[parameter]), LARGE)
        sides, method = self._sides([parameter], step), "bump"
        if not sides and (other := self.mirror(parameter)) is not None:
            sides, method = self._sides([parameter, other], step), "symmetric bump"
        if not sides:
            return None, "none"
        method = "one-sided " * (len(sides) == 1) + method
        (high, first), (low, second) = [*sides.items(), (0.0, self)][:2]
        above, below = ((measure or outputs)(each._trace, each) for each in (first, second))
        return Sections((above.means - below.means) / (high - low), above.counts), method

    def mirror(self, parameter: int) -> int | None:
        return mirror(self._arguments, parameter)

    def _sides(self, parameters: list[int], step: float) -> dict[float, "Bumper"]:
        return {side: found for side in (step, -step) if (found := self._moved(parameters, side))}

    def _moved(self, parameters: list[int], step: float) -> "Bumper | None":
        """None if the model refuses that value, or has another shape there, such as a date more."""
        arguments = self._arguments
        for parameter in parameters:
            arguments = moved(arguments, parameter, step)
        try:
            trace = self._tracer(arguments)
        except (ValueError, TypeError, ArithmeticError, AssertionError):
            return None
        is_same = _shape(trace.graph) == _shape(self._trace.graph)
        return Bumper(self._tracer, arguments, trace, self._size) if is_same else None


def _shape(graph: Graph) -> tuple[float, int, list[str]]:
    return graph.draws, len(graph.fits), [name for name, _ in graph.outputs]
