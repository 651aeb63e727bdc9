"""What the trace of a script knows beyond a model's: its path count, its halves, its statistics."""

from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from clexplore.errors import UsageError
from clexplore.graph.ssa import Line
from clexplore.tracing.recorder import Recorder, current, here
from clexplore.tracing.values import Number, PathValue, apply

_UNCHANGED = ("trunc", "floor", "ceil", "rint", "as_int", "as_float")
"""These leave a whole number as it is."""


class Extent(NamedTuple):
    """Which paths an array has."""

    is_half: bool = False
    """One for each pair, as `n // 2` gives. Both paths of a pair hold the same values."""
    mask: Any = None
    """The flag of the paths that were picked. An array of flags has picked single entries."""


class TwiceAsMany(BaseException):
    """The script joins two arrays of `n` paths, so `n` is half of its paths. It starts again."""


class Halved(BaseException):
    """The script halves its paths after it has drawn for all of them. It starts again."""


def refusal(problem: str, remedy: str) -> Exception:
    """The script's own `except` cannot swallow it."""
    if not here().text:
        remedy += " A script is followed through its source, so define it in a file or a cell."
    return current("A script").flow.refusal(f"{here()}: {problem}. {remedy}")


def mixing(what: str) -> Exception:
    return refusal(
        f"{what} mixes paths or singles one out, and each path is computed alone",
        "Use another axis, a mask, or a statistic such as mean() or np.percentile. For anything "
        "else, return the array and do that outside the function.",
    )


class State:
    """That of one trace. `count` is the script's `n`, and `factor` the paths for each of those."""

    def __init__(self, recorder: Recorder, count: Number, factor: int) -> None:
        self.recorder, self.count, self.factor = recorder, count, factor
        self.first_half: Any = None
        """The flag that holds on one path of each pair, once the script has used halves."""
        self.has_drawn = False
        self.lengths: dict[int, Extent] = {}
        """The statistics that count the paths of a mask."""
        self.rounded: dict[int, int] = {}
        """For a sum of integers, the node that it is the nearest whole number to."""
        self.floats: set[int] = set()
        """The statistics that went through `float`, and so are not NumPy's."""
        self.quantiles: dict[int, tuple[Any, Any]] = {}
        """What each is a quantile of, and its level."""
        self.influences: dict[int, Any] = {}
        """For a statistic whose parts' errors partly cancel: what spreads as it does, or None."""
        self.fits: dict[tuple[int, ...], tuple[object, Callable[..., Any]]] = {}
        """By the nodes of its coefficients: a regression's basis, and its function."""
        self._uncounted: dict[int, Line] = {}
        self._shares: dict[int, Fraction | None] = {count.node: Fraction(1)}
        self._counted: dict[int, bool] = {count.node: True}

    @property
    def paths(self) -> Any:
        return self.count if self.factor == 1 else self.factor * self.count

    def halves(self) -> Any:
        if self.first_half is None and (self.has_drawn or self.recorder.flow.watching):
            raise Halved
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

    def stand_in_for_length(self, extent: Extent) -> Any:
        """In a loop that is traced once no paths can be counted, but the count may be a size."""
        found: Any = apply("held", 1.0 * extent.mask)
        self.lengths[found.node], self._uncounted[found.node] = extent, here()
        return found

    def check_lengths(self) -> None:
        """Refuse any other use of such a count."""
        for node in self.recorder.nodes if self._uncounted else ():
            for line in filter(None, map(self._uncounted.get, node.args)):
                raise UsageError(
                    f"{line}: a loop whose length is a statistic cannot count paths, except as the "
                    "size of an array. Give the loop a fixed length."
                )

    def is_of_count(self, value: object) -> bool:
        """Whether it is a known number that follows from the path count."""
        return type(value) is Number and self._is_counted(value.node)

    def _is_counted(self, value: int) -> bool:
        if value not in self._counted:
            self._counted[value] = any(map(self._is_counted, self.recorder.nodes[value].args))
        return self._counted[value]

    def extent_of(self, length: object) -> Extent | None:
        """The paths that an axis of this length has, or None if it is another axis."""
        if type(length) is PathValue and length.node in self.lengths:
            return self.lengths[length.node]
        if type(length) is not Number or not self._is_counted(length.node):
            return None
        share = (self._share(length.node) or 0) / Fraction(self.factor)
        if share == 2 and self.factor == 1:
            raise TwiceAsMany
        if share not in (1, Fraction(1, 2)):
            raise refusal(
                "this length follows from the path count, but is neither that nor half of it",
                "Give the paths an axis of their own, as in size=(steps, n).",
            )
        if share != 1:
            self.halves()
        return Extent(share != 1)

    def _share(self, value: int) -> Fraction | None:
        """The multiple of `n` that a value is, for any even `n`."""
        if value not in self._shares:
            op, args, *_ = self.recorder.nodes[value]
            shares = [self._share(each) if self._is_counted(each) else None for each in args]
            self._shares[value] = self._combined(op, shares, list(map(self.literal, args)))
        return self._shares[value]

    def literal(self, value: int) -> Fraction | None:
        op, _, attribute, *_ = self.recorder.nodes[value]
        number = self.recorder.numbers[attribute] if op == "constant" else attribute
        return Fraction(number) if op in ("whole", "constant") and np.isfinite(number) else None

    @staticmethod
    def _combined(op: str, shares: list[Any], literals: list[Any]) -> Fraction | None:
        if op in _UNCHANGED:
            return shares[0]  # type: ignore[no-any-return]
        if op in ("add", "subtract") and all(shares):
            return Fraction(shares[0] + shares[1] * (1 if op == "add" else -1))
        if op in ("divide", "floor_divide") and shares[0] and literals[1]:
            return Fraction(shares[0] / literals[1])
        factors = [share or literal for share, literal in zip(shares, literals, strict=True)]
        if op == "multiply" and all(factors) and not all(shares):
            return Fraction(factors[0] * factors[1])
        return None

    def are_same(self, first: Any, second: Any) -> bool:
        """Whether two masks are computed alike. Equal numbers at two places are different nodes."""
        if not (type(first) is type(second) is PathValue):
            return first is second
        seen, waiting, nodes = (
            set[tuple[int, int]](),
            [(first.node, second.node)],
            self.recorder.nodes,
        )
        while waiting:
            a, b = pair = waiting.pop()
            if a == b or pair in seen:
                continue
            seen.add(pair)
            if self.literal(a) is not None and self.literal(a) == self.literal(b):
                continue
            own, its = nodes[a], nodes[b]
            if (own.op, own.attribute, len(own.args)) != (its.op, its.attribute, len(its.args)):
                return False
            if not own.args or own.op in ("loop", "when", "array"):
                return False
            waiting += zip(own.args, its.args, strict=True)
        return True


def state() -> State:
    front = current("An array of paths").front
    if front is None:
        raise UsageError(f"{here()}: this array of paths was kept from the trace of a script.")
    found: State = front.state  # type: ignore[attr-defined]
    return found
