"""Finds the parameters that sit exactly on a kink, a jump or the edge of their domain.

An adjoint there takes one side by chance, or counts the slope of a root as 0. Such a parameter is
found by nudging it: a tie that no nudge breaks, as between two values floored at 0, does no harm.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clexplore.graph.activity import active, parameters_behind
from clexplore.graph.boundaries import Boundaries
from clexplore.graph.gaps import ROOTS, gap, has_gap, is_on_host, known_gaps
from clexplore.graph.host import host_of
from clexplore.graph.ops import REAL
from clexplore.graph.ssa import Graph, Line
from clexplore.regression.solver import Floats
from clexplore.simulate.pilot import Pilot, TooLongError

_PATHS, _MOST_STEPS = 256, 50_000
_MOST_NUDGED_ON_HOST, _MOST_NUDGED_ON_PATHS = 2048, 32
"""If more parameters may break a tie, all of them are taken to."""

Gaps = dict[tuple[int, int], Floats]
"""By node, and by the how-manyth time that it is computed."""


class Tie(NamedTuple):
    """Where a parameter has two slopes, or one side only."""

    line: Line
    side: int
    """At the edge of its domain, the sign of the way in. Otherwise 0."""


@lru_cache(maxsize=16)
def ties_of(
    pilot: Pilot, assumptions: Graph, outputs: tuple[int, ...], parameters: frozenset[int]
) -> dict[int, Tie]:
    """By position. `assumptions` has what Python itself compared."""
    graph, numbers, found = pilot.graph, pilot.inputs.numbers, dict[int, Tie]()
    with suppress(TooLongError):
        suspects = _suspects(graph, parameters, numbers)
        if watched := suspects and suspects.intersection(graph.ancestors(outputs)):
            on_paths = partial(_gaps_on_paths, pilot, watched)
            found = _broken(graph, on_paths, numbers, parameters, _MOST_NUDGED_ON_PATHS)
    for each in (graph, assumptions):
        on_host = partial(_gaps_on_host, each, each is assumptions)
        more = _broken(each, on_host, numbers, parameters, _MOST_NUDGED_ON_HOST)
        found |= {at: tie for at, tie in more.items() if tie.side or at not in found}
    return found


def _broken(
    graph: Graph,
    gaps_for: Callable[[Floats, Collection[tuple[int, int]] | None], Gaps],
    numbers: Floats,
    parameters: frozenset[int],
    most: int,
) -> dict[int, Tie]:
    """`gaps_for` gives the gaps that are asked for, or with None all that are 0 somewhere."""
    tied = gaps_for(numbers, None)

    def nudged(positions: Iterable[int], sign: int) -> dict[int, bool]:
        """The nodes whose ties break, and whether a gap opens upwards."""
        moved, places = numbers.copy(), sorted(positions)
        # Unequal, so that two parameters which tie do not move together.
        shares = sign * 1e-8 * (1 + np.arange(len(places)) / len(places))
        moved[places] += shares * np.where(moved[places] == 0, 1, np.abs(moved[places]))
        found: dict[int, bool] = {}
        for key, gaps in gaps_for(moved, tied).items():
            opened = gaps[tied[key] == 0]
            if np.count_nonzero(opened) > (len(gaps) > 1):
                found[key[0]] = found.get(key[0], False) or bool((opened > 0).any())
        return found

    behind = parameters & parameters_behind(graph, {node for node, _ in tied})
    loose = nudged(behind, 1) | nudged(behind, -1) if behind else {}
    behind &= parameters_behind(graph, loose)
    if len(behind) > most:
        return dict.fromkeys(behind, Tie(graph.line_of(min(loose)), 0))
    ties = {at: _tie(graph, nudged([at], 1), nudged([at], -1)) for at in behind}
    return {at: tie for at, tie in ties.items() if tie}


def _tie(graph: Graph, up: dict[int, bool], down: dict[int, bool]) -> Tie | None:
    for node in sorted(up | down):
        side = up.get(node, False) - down.get(node, False)
        if graph.nodes[node].op in ROOTS and side:
            return Tie(graph.line_of(node), side)
    return Tie(graph.line_of(min(up | down)), 0) if up or down else None


def _gaps_on_host(
    graph: Graph, is_read: bool, numbers: Floats, wanted: Collection[tuple[int, int]] | None
) -> Gaps:
    nodes, gaps = known_gaps(graph, numbers, is_read)
    chosen = gaps == 0 if wanted is None else np.isin(nodes, [node for node, _ in wanted])
    keys = ((int(nodes[at]), int(at)) for at in np.flatnonzero(chosen))
    return {key: gaps[key[1], None] for key in keys if wanted is None or key in wanted}


def _gaps_on_paths(
    pilot: Pilot, watched: set[int], numbers: Floats, wanted: Collection[tuple[int, int]] | None
) -> Gaps:
    nodes, latest, seen, found = pilot.graph.nodes, {}, Counter[int](), Gaps()
    needed = watched.union(*(nodes[each].args for each in watched))
    for value, result in pilot.with_numbers(numbers).steps(needed, _PATHS, _MOST_STEPS):
        if value in needed:
            latest[value] = result
        if value in watched:
            seen[value] += 1
            gaps = np.atleast_1d(gap(nodes[value].op, *map(latest.get, nodes[value].args)))
            if not gaps.all() if wanted is None else (value, seen[value]) in wanted:
                found[value, seen[value]] = gaps
    return found


def _suspects(graph: Graph, parameters: frozenset[int], numbers: Floats) -> set[int]:
    """The nodes to watch. A smooth function of a draw ties only by a coincidence of numbers."""
    kinks = _kinks(graph, parameters)
    sizes = np.abs(host_of(graph).values(numbers)[kinks.read])
    if not sizes[kinks.moves].all():
        return kinks.with_zero
    distinct, counts = np.unique([1.0, *sizes], return_counts=True)  # As a * x may tie with x.
    has_equals = np.isin(sizes[kinks.moves], distinct[counts > 1]).any()
    return kinks.with_equals if has_equals else kinks.always


class _Kinks(NamedTuple):
    """The nodes in kernels that may tie: always, if two known values are equal, and if one is 0."""

    always: set[int]
    with_equals: set[int]
    with_zero: set[int]
    read: NDArray[np.intp]
    """The places on the host of the known values that kernels read."""
    moves: NDArray[np.bool_]
    """Whether a parameter moves each."""


@lru_cache(maxsize=16)
def _kinks(graph: Graph, parameters: frozenset[int]) -> _Kinks:
    nodes, live, places = graph.nodes, active(graph, parameters), host_of(graph).places
    boundaries = Boundaries(graph, frozenset())
    in_kernels = [at for at in range(len(nodes)) if not is_on_host(graph, at)]
    every = {at for at in in_kernels if has_gap(nodes[at].op) and live.intersection(nodes[at].args)}
    random = {at: boundaries.random.intersection(nodes[at].args) for at in every}
    always = {at for at in every if not random[at]}
    with_equals = {at for at in every if len(random[at]) != 1 or boundaries.kinked & random[at]}
    given = {each for at in in_kernels for each in nodes[at].args}
    read = [each for each in given if each in places and nodes[each].gives == REAL]
    where = np.array([places[each] for each in read], np.intp)
    return _Kinks(always, with_equals, every, where, np.array([at in live for at in read], bool))
