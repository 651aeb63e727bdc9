"""Runs the exact derivatives of a graph's values, path by path."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from clexplore.executor.statistics import Results, Sections
from clexplore.graph.adjoint import differentiated
from clexplore.graph.host import host_of
from clexplore.graph.tabulation import measured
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
    graph = differentiated(plain.graph, values, frozenset(parameters), len(plain.inputs.numbers))
    for position in range(len(values)):
        weights = np.arange(len(values)) == position
        inputs = plain.inputs._replace(numbers=np.concatenate([plain.inputs.numbers, weights]))
        yield replace(plain, graph=measured(graph, inputs.numbers), inputs=inputs)


def slopes(
    plain: Simulation, values: tuple[int, ...], parameters: list[int], timeline: Timeline
) -> Slopes:
    """The means of the derivatives of `values`, which need not be outputs, by `parameters`."""
    runs: list[tuple[Simulation, Results]] = []
    rows = []
    for simulation in differentiating(plain, values, parameters):
        results, numbers = simulation.run(timeline), simulation.inputs.numbers
        runs = runs or [(simulation, results)]
        rows.append(host_of(simulation.graph).pull_back(numbers, results.sums.means, parameters))
    return Slopes(*runs[0], Sections(np.array(rows), results.sums.counts))
