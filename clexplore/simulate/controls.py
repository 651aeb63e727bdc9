"""The checked `controls=` of a run: outputs whose means are known."""

import math
import numbers
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from clexplore.errors import InputError, UsageError
from clexplore.graph.moments import Control
from clexplore.graph.ssa import Graph
from clexplore.simulate.frames import fitted_values
from clexplore.simulate.greeks import output_rows


class Controls(NamedTuple):
    """The controls of one graph."""

    given: dict[str, object]
    outputs: tuple[Control, ...]
    means: tuple[float, ...]
    """0 where an output gives the mean."""

    @property
    def own_rows(self) -> set[int]:
        """The outputs that take part in a control. They are shown as they are."""
        return {at for pair in self.outputs for at in pair if at is not None}


def checked_controls(given: object, graph: Graph) -> Controls:
    if not isinstance(given, Mapping):
        raise UsageError(
            f"controls is a dict from outputs to their known means, such as {{'stock': 100.0}}, "
            f"not {given!r}."
        )
    found = [each for name, mean in given.items() for each in _rows(graph, name, mean)]
    controls = Controls(dict(given), *zip(*found, strict=True))
    if len(controls.own_rows) == len(graph.outputs):
        raise InputError(
            "Every output is a control, so none is left to improve. Return the value that you want "
            "beside its controls, in a dict."
        )
    for row in controls.own_rows:
        if graph.outputs[row][1] in fitted_values(graph):
            raise InputError(
                f"The control {graph.outputs[row][0]!r} depends on a mean or a regression, which "
                "takes out the very noise that a control must show. Use what it is made of."
            )
    return controls


def _rows(graph: Graph, name: str, mean: object) -> Iterator[tuple[Control, float]]:
    rows = output_rows(graph, name)
    if isinstance(mean, str):
        known = output_rows(graph, mean)
        if known == rows:
            raise InputError(f"The control {name!r} cannot be its own mean.")
        pairs: list[tuple[int | None, object]] = [(at, 0.0) for at in known]
    else:
        pairs = [(None, each) for each in np.ravel(np.asarray(mean, object)).tolist()]
    if len(pairs) not in (1, len(rows)):
        raise InputError(f"The control {name!r} has {len(rows)} rows, and {len(pairs)} means.")
    for row, (other, number) in zip(rows, pairs * len(rows), strict=False):
        if not isinstance(number, numbers.Real) or not math.isfinite(number):
            raise InputError(
                f"The mean of the control {name!r} must be a finite number, or the name of the "
                f"output that has it, not {number!r}."
            )
        yield (row, other), float(number)
