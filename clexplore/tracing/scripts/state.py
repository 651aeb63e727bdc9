"""What the trace of a script knows beyond a model's: its path count, its halves, its statistics."""

from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from clexplore.errors import UsageError
from clexplore.tracing.recorder import Recorder, current, here
from clexplore.tracing.scripts.lockstep import Lockstep, Tally
from clexplore.tracing.scripts.multiples import Multiples
from clexplore.tracing.scripts.refusals import refusal
from clexplore.tracing.values import Number, PathValue


class Extent(NamedTuple):
    """Which paths an array has."""

    is_half: bool = False
    """One for each pair, as `n // 2` gives. Both paths of a pair hold the same values."""
    mask: Any = None
    """The flag of the paths that were picked. An array of flags has picked single entries."""


class Hindsight(NamedTuple):
    """What a script shows only part of the way through, and its trace must know from the start."""

    is_halved: bool = False
    factor: int = 1
    """The paths for each of the script's `n`. It is 2 if it joins two arrays of `n` paths."""
    rows: tuple[tuple[int, int], ...] = ()
    """For a length `n * k` that is reshaped: `k`, and the rows that come before the paths."""


class Learnt(BaseException):
    """The trace starts again."""

    def __init__(self, **news: Any) -> None:
        self.hindsight = state().hindsight._replace(**news)


class Quantile(NamedTuple):
    """What a statistic is a quantile of."""

    value: PathValue
    level: Any
    picked: Any


class State:
    """That of one trace. `count` is the script's `n`."""

    def __init__(self, recorder: Recorder, count: Number, hindsight: Hindsight) -> None:
        self.recorder, self.count, self.hindsight = recorder, count, hindsight
        self.factor = hindsight.factor
        self.multiples, self.lockstep = Multiples(count), Lockstep(recorder)
        self.first_half: Any = None
        """The flag that holds on one path of each pair, once the script has used halves."""
        self.of_pairs: set[int] = set()
        """Values that are the same on both paths of a pair, and were stored in one half."""
        self.has_drawn = False
        self.flat_lengths: set[int] = set()
        """Each `k` of a size `n * k`."""
        self.lengths: dict[int, Extent] = {}
        """The statistics that count the paths of a mask."""
        self.rounded: dict[int, int] = {}
        """For a sum of integers, the node that it is the nearest whole number to."""
        self.floats: set[int] = set()
        """The statistics that went through `float`, and so are not NumPy's."""
        self.quantiles: dict[int, Quantile] = {}
        self.influences: dict[int, Any] = {}
        """For a statistic whose parts' errors partly cancel: what spreads as it does, or None."""
        self.fits: dict[tuple[int, ...], tuple[object, Callable[..., Any]]] = {}
        """By the nodes of its coefficients: a regression's basis, and its function."""

    @property
    def paths(self) -> Any:
        return self.count if self.factor == 1 else self.factor * self.count

    def halves(self) -> Any:
        if self.first_half is None and (self.has_drawn or self.recorder.flow.watching):
            raise Learnt(is_halved=True)
        if self.first_half is None:
            self.first_half = self._first_half()
        return self.first_half

    def _first_half(self) -> Any:
        recorder = self.recorder
        if not recorder.columns:
            # An antithetic pair has opposite draws, so a sign tells them apart.
            return PathValue(recorder, recorder.draw("normal")) > 0
        paths = len(recorder.columns[0])
        flags = (np.arange(paths) < paths // 2).astype(np.float64)
        return PathValue(recorder, recorder.column(flags)) > 0

    def unmasked_length(self, extent: Extent) -> Any:
        if not extent.is_half:
            return self.paths
        return self.count if self.factor == 2 else self.count // 2

    def counts_paths(self, length: object) -> bool:
        """Whether an axis of this length has paths."""
        return self.multiples.follows(length) or self.extent_of(length) is not None

    def extent_of(self, length: object) -> Extent | None:
        """The paths that an axis of this length has, or None if it is another axis."""
        if type(length) is Tally:
            return length.extent  # type: ignore[no-any-return]
        if type(length) is PathValue:
            return self.lengths.get(length.node)
        if not self.multiples.follows(length):
            return None
        share = (self.multiples.share(length.node) or 0) / Fraction(self.factor)
        if share == 2 and self.factor == 1:
            raise Learnt(is_halved=True, factor=2)
        if share not in (1, Fraction(1, 2)):
            raise refusal(
                "this length follows from the path count, but is neither that nor half of it",
                "Give the paths an axis of their own, as in size=(steps, n).",
            )
        if share != 1:
            self.halves()
        return Extent(share != 1)


def state() -> State:
    front = current("An array of paths").front
    if front is None:
        raise UsageError(f"{here()}: this array of paths was kept from the trace of a script.")
    found: State = front.state  # type: ignore[attr-defined]
    return found
