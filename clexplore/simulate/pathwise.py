"""Runs the exact derivatives of a graph's values, path by path, in the cheaper of two modes."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from clexplore.executor.statistics import Results, Sections
from clexplore.graph.adjoint import differentiated
from clexplore.graph.host import host_of
from clexplore.graph.modes import Groups, forward_groups
from clexplore.graph.record import Doubles
from clexplore.graph.ssa import Graph
from clexplore.graph.tabulation import measured
from clexplore.graph.tangent import Tangents, with_tangents
from clexplore.runtime.events import Timeline
from clexplore.simulate.simulation import Simulation


class Slopes(NamedTuple):
    """Derivatives, and a run that also gave the graph's own outputs."""

    simulation: Simulation
    results: Results
    sections: Sections
    """By value, parameter and section."""


def differentiating(
    plain: Simulation, values: tuple[int, ...], parameters: list[int]
) -> Iterator[Simulation]:
    """The simulations that `slopes` runs. They differ only in their numbers."""
    return _mode(plain, values, parameters).simulations()


def slopes(
    plain: Simulation, values: tuple[int, ...], parameters: list[int], timeline: Timeline
) -> Slopes:
    """The means of the derivatives of `values`, which need not be outputs, by `parameters`."""
    mode, first = _mode(plain, values, parameters), None
    for number, simulation in enumerate(mode.simulations()):
        results = simulation.run(timeline)
        means, counts = results.sums
        if first is None:
            zeros = np.zeros((len(values), len(parameters), len(counts)))
            first = Slopes(simulation, results, Sections(zeros, counts))
        mode.fill(first.sections.means, number, simulation, means)
    assert first
    return first


class _Reverse(NamedTuple):
    """A run for each value."""

    plain: Simulation
    values: tuple[int, ...]
    parameters: list[int]

    def simulations(self) -> Iterator[Simulation]:
        plain, values, parameters = self
        count = len(plain.inputs.numbers)
        graph = differentiated(plain.graph, values, frozenset(parameters), count)
        for position in range(len(values) if parameters else 1):
            yield _extended(plain, graph, 1.0 * (np.arange(len(values)) == position))

    def fill(self, found: Doubles, number: int, simulation: Simulation, sums: Doubles) -> None:
        host, numbers = host_of(simulation.graph), simulation.inputs.numbers
        found[number] = host.pull_back(numbers, sums, self.parameters)


class _Forward(NamedTuple):
    """A run for each group of parameters."""

    plain: Simulation
    tangents: Tangents
    groups: Groups
    parameters: list[int]

    def simulations(self) -> Iterator[Simulation]:
        plain, (graph, seeds, _) = self.plain, self.tangents
        for group in self.groups.runs:
            known = host_of(plain.graph).push_forward(plain.inputs.numbers, group)
            known = np.pad(known, [(0, 0), (0, len(self.groups.directions) - len(group))])
            yield _extended(plain, graph, known[seeds[0], seeds[1]])

    def fill(self, found: Doubles, number: int, simulation: Simulation, sums: Doubles) -> None:
        for parameter, rows in zip(self.groups.runs[number], self.tangents.rows.T, strict=False):
            columns = np.flatnonzero(np.equal(self.parameters, parameter))
            found[np.ix_(rows >= 0, columns)] = sums[rows[rows >= 0], None]


def _mode(plain: Simulation, values: tuple[int, ...], parameters: list[int]) -> _Reverse | _Forward:
    groups = forward_groups(plain.graph, values, frozenset(parameters))
    if groups is None:
        return _Reverse(plain, values, parameters)
    tangents = with_tangents(plain.graph, values, groups.directions, len(plain.inputs.numbers))
    return _Forward(plain, tangents, groups, parameters)


def _extended(plain: Simulation, graph: Graph, more: Doubles) -> Simulation:
    """The simulation of a larger graph, which takes more numbers."""
    inputs = plain.inputs._replace(numbers=np.concatenate([plain.inputs.numbers, more]))
    return replace(plain, graph=measured(graph, inputs.numbers), inputs=inputs)
