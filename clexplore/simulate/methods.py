"""Chooses the method for each Greek: an adjoint, an adjoint with ramps, or a bump."""

from collections.abc import Iterable
from functools import lru_cache, reduce
from operator import or_
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clexplore.graph.activity import beyond_adjoints
from clexplore.graph.jumps import Findings, Jumps, jumps_of, jumps_of_constants
from clexplore.graph.poles import divisors
from clexplore.graph.softening import Softened, softened
from clexplore.graph.ssa import Graph
from clexplore.simulate.bands import Bands, bands_of
from clexplore.simulate.pilot import Pilot, TooLongError
from clexplore.simulate.ties import Tie, ties_of

Marks = NDArray[np.bool_]
"""By output and parameter."""


class Methods(NamedTuple):
    """A Greek with neither mark is an exact adjoint."""

    ramped: Marks
    bumped: Marks
    rough: NDArray[np.bool_]
    """By parameter: whether it moves a jump."""
    into_fits: NDArray[np.bool_]
    """By parameter: whether a fit or a quantile is taken of what jumps."""
    ties: dict[int, Tie]
    """These parameters are bumped as well, and the bump is taken if it has a limit."""
    soft: tuple[Softened, Bands] | None
    """For the outputs that have a mark in `ramped`."""

    @property
    def exact(self) -> Marks:
        return ~self.ramped & ~self.bumped


@lru_cache(maxsize=16)
def methods_for(
    pilot: Pilot,
    assumptions: Graph,
    escaped: frozenset[int],
    outputs: tuple[int, ...],
    parameters: tuple[int, ...],
) -> Methods:
    graph = pilot.graph
    endless = beyond_adjoints(graph, outputs)
    followed = frozenset(parameters) - escaped - endless
    findings = Findings(_zeros(pilot), _poles(pilot))
    if nan_tests := jumps_of(graph, followed, findings).nan_tests:
        findings = findings._replace(hard=findings.hard | _differing(pilot, nan_tests))
    jumps = jumps_of(graph, followed, findings)
    jumping = np.array([_among(parameters, _jumping(jumps, [at])) for at in outputs])
    rough = jumping.any(axis=0) | _among(parameters, endless)
    if not escaped.isdisjoint(parameters) and _has_jumps(pilot, outputs, findings):
        rough |= _among(parameters, escaped)
    across = (at for at, node in enumerate(graph.nodes) if node.op in ("fit", "ranked"))
    into_fits = _among(parameters, _jumping(jumps, across))
    into_fits |= rough & ~_among(parameters, followed) & bool(graph.fits)
    movers = frozenset(np.compress(jumping.any(axis=0), parameters).tolist()) & followed
    movers, soft = _ramps(pilot, outputs, movers, findings)
    ramped = jumping & _among(parameters, movers)
    bumped = (jumping & ~ramped) | ~_among(parameters, followed)
    ties = ties_of(pilot, assumptions, outputs, followed)
    return Methods(ramped, bumped, rough, into_fits, ties, soft)


def _among(parameters: tuple[int, ...], some: Iterable[int]) -> NDArray[np.bool_]:
    return np.isin(parameters, list(some))


def _jumping(jumps: Jumps, values: Iterable[int]) -> set[int]:
    """The parameters that move a jump before any of these values."""
    return jumps.parameters(reduce(or_, (jumps.reach[at].jumps for at in values), 0))


def _zeros(pilot: Pilot) -> frozenset[int]:
    numbers = pilot.inputs.numbers
    constants, positions, wholes = _literals(pilot.graph)
    return wholes.union(constants[numbers[positions] == 0].tolist())


@lru_cache(maxsize=16)
def _literals(graph: Graph) -> tuple[NDArray[np.intp], NDArray[np.intp], frozenset[int]]:
    """The constants, their positions among the numbers, and the values that are the int 0."""
    nodes = [(value, node) for value, node in enumerate(graph.nodes) if not node.varies]
    pairs = [(value, node.attribute) for value, node in nodes if node.op == "constant"]
    zeros = frozenset(value for value, node in nodes if (node.op, node.attribute) == ("whole", 0))
    constants, positions = np.array(pairs, dtype=np.intp).reshape(-1, 2).T
    return constants, positions, zeros


def _differing(pilot: Pilot, flags: set[int]) -> frozenset[int]:
    """The flags that hold on some paths and not on others."""
    try:
        found = pilot.occurrences(flags)
        return frozenset(at for at, _, holds in found if holds.any() and not holds.all())
    except TooLongError:
        return frozenset(flags)


def _poles(pilot: Pilot) -> frozenset[int]:
    """The divisions by a value that has both signs."""
    watched = divisors(pilot.graph)
    try:
        found = pilot.occurrences(set(watched.values())) if watched else ()
        mixed = {at for at, _, values in found if np.any(values > 0) and np.any(values < 0)}
    except TooLongError:
        return frozenset()
    return frozenset(at for at, divisor in watched.items() if divisor in mixed)


def _has_jumps(pilot: Pilot, outputs: tuple[int, ...], findings: Findings) -> bool:
    jumps = jumps_of_constants(pilot.graph, findings)
    has_while = any(most == np.inf for most, _ in pilot.graph.rounds.values())
    if has_while or any(jumps.reach[at].jumps for at in outputs):
        return True
    return bool(jumps.nan_tests and _differing(pilot, jumps.nan_tests))


def _hard(jumps: Jumps, outputs: tuple[int, ...]) -> set[int]:
    return jumps.parameters(reduce(or_, (jumps.reach[at].hard for at in outputs)))


def _ramps(
    pilot: Pilot, outputs: tuple[int, ...], movers: frozenset[int], findings: Findings
) -> tuple[frozenset[int], tuple[Softened, Bands] | None]:
    """Those of `movers` for which ramps serve, and the ramps."""
    while movers:
        jumps = jumps_of(pilot.graph, movers, findings)
        if hard := _hard(jumps, outputs) & movers:
            movers -= hard
            continue
        values = tuple(at for at in outputs if _jumping(jumps, [at]) & movers)
        soft = softened(jumps, values, len(pilot.inputs.numbers))
        try:
            bands = bands_of(soft, pilot)
        except TooLongError:
            break
        if not bands.stuck:
            return movers, (soft, bands)
        findings = findings._replace(hard=findings.hard | bands.stuck)
    return frozenset(), None
