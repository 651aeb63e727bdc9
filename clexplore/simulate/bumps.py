"""Finite differences on common draws."""

import threading
from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache

from clexplore.errors import DeviceError, Error, InputError
from clexplore.executor.statistics import Sections
from clexplore.graph.gaps import known_gaps
from clexplore.graph.ssa import Graph
from clexplore.simulate.bump_sizes import natural_scale, rough_step, smooth_step
from clexplore.simulate.held_fits import HeldFits
from clexplore.simulate.kinks import beside_kinks
from clexplore.simulate.narrowing import HALVINGS, Estimate, narrowed
from clexplore.simulate.pilot import Pilot
from clexplore.tracing.parameters import mirror, moved
from clexplore.tracing.tracer import Trace, Tracer

_REFUSALS = (ValueError, TypeError, ArithmeticError, AssertionError, LookupError, Error)
_SHRINKINGS = 5
_ROUNDING = 2.0**-25

_scales: LRUCache[Hashable, float] = LRUCache(4096)
_scales_lock = threading.Lock()


class Point:
    """A model at one set of values of its parameters."""

    def __init__(
        self,
        tracer: Tracer,
        arguments: Mapping[str, object],
        fits: HeldFits | None = None,
        trace: Trace | None = None,
    ) -> None:
        """`trace` is that of these arguments, if it has been made already."""
        self._tracer, self.arguments, self._fits = tracer, arguments, fits
        self.as_written = trace or tracer(arguments)
        self.trace = fits.applied(self.as_written) if fits else self.as_written
        """What is run."""
        self._count: str | None = None

    def _at(self, arguments: Mapping[str, object]) -> "Point":
        return Point(self._tracer, arguments, self._fits).counted_by(self._count)

    def counted_by(self, name: str | None) -> "Point":
        """For a script, whose argument of this name says how many paths there are."""
        self._count = name
        return self

    def for_paths(self, paths: int) -> "Point":
        if self._count is None:
            return self
        count = paths // self.as_written.outline.factor
        is_same = self.arguments[self._count] == count
        return self if is_same else self._at({**self.arguments, self._count: count})

    @cached_property
    def pilot(self) -> Pilot:
        return Pilot.of(self.trace.graph, self.trace.inputs)

    def mirror(self, parameter: int) -> int | None:
        return mirror(self.arguments, parameter)

    def moved(self, parameters: tuple[int, ...], step: float) -> "Point | None":
        """None if the model refuses that value, or has another shape there, such as a date more."""
        arguments = self.arguments
        try:
            for parameter in parameters:
                arguments = moved(arguments, parameter, step)
            other = self._at(arguments)
        except _REFUSALS:
            return None
        return other if _shape(other.trace.graph) == _shape(self.trace.graph) else None

    def reshapes(self, parameter: int) -> bool:
        """Whether the least move to one side gives a model of another shape."""
        step = 1e-9 * (abs(self.trace.inputs.numbers[parameter]) or 1)
        for sign in (1, -1):
            with suppress(*_REFUSALS):
                other = self._at(moved(self.arguments, parameter, sign * step)).trace
                if _shape(other.graph) != _shape(self.trace.graph):
                    return True
        return False

    def crosses(self, parameters: tuple[int, ...], step: float) -> bool:
        """Whether the step takes a known value past a kink or a jump, as spot past a barrier."""
        numbers = self.trace.inputs.numbers
        other = numbers.copy()
        other[list(parameters)] += step
        return any(
            (known_gaps(graph, numbers)[1] * known_gaps(graph, other)[1] < 0).any()
            for graph in (self.trace.graph, self.trace.assumptions)
        )


def _shape(graph: Graph) -> tuple[float, int, list[str]]:
    return graph.draws, len(graph.fits), [name for name, _ in graph.outputs]


class Bump(NamedTuple):
    """What is to be bumped, and how."""

    parameter: int
    paths: int
    """Those of all replicates."""
    is_rounded: bool
    """Whether the run is in single precision or has fast maths."""
    is_rough: bool = False
    """Whether what is measured jumps on some paths, so that the bump must be wide."""
    is_checked: bool = False
    """Whether its bias must be measured, as that of a rough or a one-sided bump always is."""
    side: int = 0
    """The sign of the only side to take, if there is only one."""
    share: float | None = None
    """The user's own size, as a share of the parameter."""


def checked_share(share: object) -> float | None:
    if share is None or (isinstance(share, int | float) and 0 < share < 1):
        return share
    raise InputError(f"bump is a share of the parameter, between 0 and 1, not {share!r}.")


def bumped(
    point: Point, bump: Bump, measure: Callable[[Point], Sections]
) -> tuple[Estimate | None, str]:
    """The derivative of what `measure` gives, and the method's name."""
    groups: list[tuple[int, ...]] = [(bump.parameter,)]
    if (other := point.mirror(bump.parameter)) is not None:
        groups.append((bump.parameter, other))
    for group in groups:
        if found := _Differences(point, bump, group, measure).estimate():
            estimate, sides = found
            return estimate, "one-sided " * (sides == 1) + "symmetric " * (len(group) - 1) + "bump"
    return None, "none"


class _Differences:
    """Bumps some numbers together."""

    def __init__(
        self, point: Point, bump: Bump, group: tuple[int, ...], measure: Callable[[Point], Sections]
    ) -> None:
        self._point, self._bump, self._group, self._measure = point, bump, group, measure
        self._at = cache(self._measured)
        self._last = self._least = 0.0
        """The latest step that a slope was taken over, and its size. It is the smallest."""

    def estimate(self) -> tuple[Estimate, int] | None:
        """With the number of sides that it took."""
        bump, step = self._bump, self._step()
        is_checked = bump.is_rough or bump.is_checked
        tries = [(step / 8**shrinkings, False) for shrinkings in range(_SHRINKINGS)]
        # A guard such as abs(a) < 1e-8 is too narrow to stay inside, and seldom hides a jump.
        for step, may_cross in tries + [(tries[0][0], True)] * bump.is_checked:
            if signs := self._signs(step * (1 + is_checked), may_cross):
                with suppress(_RefusedError):
                    return self._with_rounding(self._estimated(step, signs)), len(signs)
                break
        return None

    def _estimated(self, step: float, signs: list[int]) -> Estimate:
        bump = self._bump
        is_checked = bump.is_rough or bump.is_checked
        if not is_checked and (signs[1:] or bump.share):
            return Estimate.unbiased(self._slope(step, signs))
        step /= 1 if is_checked else 2
        halvings = 0 if bump.share else HALVINGS
        found = narrowed(lambda width: self._slope(step * width, signs), halvings)
        if bump.is_checked or len(signs) < 2:
            return found
        return beside_kinks(found, self._means, self._least)

    def _with_rounding(self, found: Estimate) -> Estimate:
        """A known factor is rounded alike on all paths, so their spread does not show it."""
        if not self._bump.is_rounded:
            return found
        size = np.abs(self._sections(self._last).estimate()[0])
        return found._replace(bias=np.hypot(found.bias, _ROUNDING * size / self._least))

    def _step(self) -> float:
        bump, size = self._bump, abs(self._point.trace.inputs.numbers[self._bump.parameter])
        if bump.share:
            return bump.share * (size or self._scale(size))
        if bump.is_rough:
            return rough_step(size, self._scale(size), bump.paths)
        return smooth_step(size, self._scale(size), bump.is_rounded)

    def _scale(self, size: float) -> float:
        def pilot_at(step: float) -> Pilot | None:
            point = self._point.moved(self._group, step)
            return point.pilot if point else None

        # Only hashes are kept, as a pilot holds a graph.
        key = hash(self._point.pilot), self._group
        with _scales_lock:
            known = _scales.get(key)
        known = known or natural_scale(self._point.pilot, pilot_at, size)
        with _scales_lock:
            return _scales.setdefault(key, known)

    def _signs(self, step: float, may_cross: bool) -> list[int]:
        """The sides on which the model takes this step."""
        signs = [self._bump.side] if self._bump.side else [1, -1]
        if not may_cross:
            signs = [sign for sign in signs if not self._point.crosses(self._group, sign * step)]
        signs = [sign for sign in signs if self._at(sign * step)]
        finite = {sign: np.isfinite(self._means(sign * step)).sum() for sign in signs}
        most = max(finite.values(), default=0)
        if signs and most < self._means(signs[0] * step).size:
            most = max(most, np.isfinite(self._means(0.0)).sum())
        return [sign for sign in signs if finite[sign] == most]

    def _measured(self, step: float) -> Sections | None:
        point = self._point.moved(self._group, step) if step else self._point
        try:
            return self._measure(point) if point else None
        except DeviceError:
            raise
        except _REFUSALS:  # A check that some path meets there.
            return None

    def _sections(self, step: float) -> Sections:
        if not (found := self._at(step)):
            raise _RefusedError
        return found

    def _means(self, step: float) -> np.ndarray:
        return self._sections(step).means

    def _slope(self, step: float, signs: list[int]) -> Sections:
        high, low = [*(sign * step for sign in signs), 0.0][:2]
        self._last, self._least = high, step
        with np.errstate(invalid="ignore"):
            slopes = (self._means(high) - self._means(low)) / (high - low)
        return self._sections(high)._replace(means=slopes)


class _RefusedError(Exception):
    """The model takes a step, and refuses a smaller one."""
