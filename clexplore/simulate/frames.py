"""A run's graph, parts and regressions as frames."""

import threading
from functools import lru_cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clexplore.compiler.parts import members
from clexplore.compiler.plan import Plan
from clexplore.executor.statistics import Statistics
from clexplore.graph.kinds import FITTED, KINDS
from clexplore.graph.ops import FLAG
from clexplore.graph.ssa import Graph, Inputs
from clexplore.regression.review import listed_names, regression_table
from clexplore.regression.solver import Fit
from clexplore.runtime.events import CALC
from clexplore.simulate.held_fits import HeldFits


def summary(graph: Graph, statistics: Statistics) -> pd.DataFrame:
    numbers, frame, lock = _summary_form(graph)
    with lock:
        numbers[:] = statistics.mean, statistics.stderr, statistics.std
        return frame.copy()


@lru_cache(maxsize=16)
def _summary_form(graph: Graph) -> tuple[NDArray[np.float64], pd.DataFrame, threading.Lock]:
    """An array, and a frame that is a view of it. A frame is far quicker to copy than to make."""
    names, values = zip(*graph.outputs, strict=True)
    numbers, index = np.empty((3, len(names))), pd.Index(names, name="output")
    frame = pd.DataFrame(numbers.T, index, ["mean", "stderr", "std"], copy=False)
    frame["fitted"] = np.isin(values, list(fitted_values(graph)))
    return numbers, frame, threading.Lock()


@lru_cache(maxsize=16)
def fitted_values(graph: Graph) -> set[int]:
    """The values that depend on a fit or a mean other than through a comparison."""
    found: set[int] = set()
    for value in range(graph.fits[0], len(graph.nodes)) if graph.fits else ():
        op, args, _, _, _, gives, _ = graph.nodes[value]
        is_fitted = op in FITTED and not graph.evaluation(value).is_held
        if is_fitted or (gives != FLAG and not found.isdisjoint(args)):
            found.update([value, *args[: op == "next"]])
    return found


def regression_names(graph: Graph) -> dict[int, str]:
    """The user's regressions by value id, without those that the adjoint adds."""
    forward = (fit for fit in graph.fits if not graph.is_adjoint(fit))
    return listed_names({fit: graph.nodes[fit].attribute for fit in forward})


def first_parts(plan: Plan) -> dict[int, int]:
    """The part that first computes each value, or that a fit follows."""
    return {
        value: number
        for number, step in reversed(list(enumerate(plan.steps)))
        for value in (*members(plan.regions, step.part), *step.part.fits)
        if plan.graph.nodes[value].varies or plan.graph.nodes[value].loops
    }


def detail(graph: Graph, inputs: Inputs, value: int) -> str:
    """The text for a value that has no arguments, such as a parameter's name and number."""
    op, _, attribute, *_ = graph.nodes[value]
    if op == "parameter":
        return f"{graph.parameters[attribute]} = {inputs.numbers[attribute]:.10g}"
    if op == "constant":
        return f"{inputs.numbers[attribute]:.10g}"
    return KINDS[op].detail(attribute)


def ssa(plan: Plan, inputs: Inputs) -> pd.DataFrame:
    graph, parts = plan.graph, first_parts(plan)
    values, names = range(len(graph.nodes)), dict(graph.names)
    lines = [graph.lines[node.line] for node in graph.nodes]
    columns = {
        "part": pd.array([parts.get(value) for value in values], dtype="Int64"),
        "op": [node.op for node in graph.nodes],
        "args": [node.args for node in graph.nodes],
        "line": [line.number for line in lines],
        "detail": [detail(graph, inputs, value) for value in values],
        "code": [line.text for line in lines],
        "adjoint": list(map(graph.is_adjoint, values)),
        "name": [names.get(value, "") for value in values],
        "loops": [node.loops for node in graph.nodes],
    }
    return pd.DataFrame(columns, index=pd.RangeIndex(len(values), name="value"))


def parts(plan: Plan, events: pd.DataFrame) -> pd.DataFrame:
    names = regression_names(plan.graph)
    rows = [
        (
            len(part.values),
            len(part.reads),
            len(part.keeps),
            sum(fit in names for fit in part.fits),
            kernel.name,
        )
        for part, kernel, *_ in plan.steps
    ]
    frame = pd.DataFrame(rows, columns=["operations", "read", "kept", "regressions", "kernel"])
    frame["seconds"] = events[events["phase"] == CALC].groupby("part")["seconds"].sum()
    frame["adjoint"] = [any(map(plan.graph.is_adjoint, step.part.values)) for step in plan.steps]
    return frame.rename_axis("part")


def regressions(plan: Plan, fits: dict[int, Fit]) -> pd.DataFrame:
    part, names = first_parts(plan), regression_names(plan.graph)
    return regression_table((name, part[value], fits[value]) for value, name in names.items())


def held_regressions(held: HeldFits) -> pd.DataFrame:
    """No part fits them, and the figures are those of the run that did."""
    names = (name or f"regression {row}" for row, name in enumerate(held.names))
    rows = ((name, None, fit) for name, fit in zip(names, held.fits, strict=True))
    return regression_table(rows).astype({"part": "Int64"})
