"""The checked `stderr=` of a run: the error that each output must get down to."""

import math
import numbers
from collections.abc import Collection, Mapping
from typing import NamedTuple

from clexplore.errors import InputError, UsageError
from clexplore.graph.ssa import Graph
from clexplore.simulate.greeks import output_rows


class Accuracy(NamedTuple):
    """The targets for one graph."""

    given: object
    targets: list[tuple[list[int], float]]
    """Positions among the outputs, and their target."""
    most_paths: int | None


def checked_accuracy(
    given: object, graph: Graph, controls: Collection[int], most_paths: int | None
) -> Accuracy:
    """One number is for all the outputs but the `controls`."""
    if not isinstance(given, Mapping):
        rows = [at for at in range(len(graph.outputs)) if at not in controls]
        return Accuracy(given, [(rows, _target(given))], most_paths)
    if not given:
        raise InputError("stderr is an empty dict. Give an output's target: {'price': 0.001}.")
    targets = [(output_rows(graph, name), _target(error)) for name, error in given.items()]
    return Accuracy(dict(given), targets, most_paths)


def _target(error: object) -> float:
    wanted = f"stderr is a number above 0, or a dict from outputs to such numbers, not {error!r}."
    if isinstance(error, bool) or not isinstance(error, numbers.Real):
        raise UsageError(wanted)
    if not 0 < float(error) < math.inf:
        raise InputError(wanted)
    return float(error)
