"""Notes the places where Python turns known numbers into a count, an index or a key."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from clexplore.graph.builder import Builder

_REPORTS = ("print(", "assert ", "raise ", "logging.", "logger.", "log.", "warnings.", "warn(")
"""The starts of lines whose numbers only go into a message."""


class Steps:
    """The known values of one trace that may act in steps. Lines are positions in its lines."""

    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self.rounded: dict[int, int] = {}
        """The values from which Python took a whole number, each with its line."""
        self.indices: dict[int, int] = {}
        """The same for those that were used as a count or an index just as they were."""
        self.tests: defaultdict[int, tuple[set[int], set[int]]] = defaultdict(_outcomes)
        """By line, the comparisons that Python found false and those that it found true."""
        self.hashed: set[int] = set()
        self._is_muted, self._in_while = False, False

    def _counts(self) -> bool:
        builder = self._builder
        return not (self._is_muted or builder.lines[builder.line].text.startswith(_REPORTS))

    def note_rounding(self, value: int) -> None:
        if self._counts():
            self.rounded.setdefault(value, self._builder.line)

    def note_index(self, value: int) -> None:
        if not self._is_muted:
            self.indices.setdefault(value, self._builder.line)

    def note_test(self, value: int, outcome: bool) -> None:
        """A test that is repeated until it turns, such as `t < expiry`, counts the rounds."""
        nodes = self._builder.nodes
        # A search that stops at `abs(error) < tolerance` gives the same after one more round.
        is_tolerance = any(nodes[each].op == "absolute" for each in nodes[value].args)
        if self._builder.is_flag(value) and not is_tolerance and self._counts():
            self.tests[self._builder.line][outcome].add(value)
            if self._in_while:
                self.note_turn(value)

    def note_turn(self, value: int) -> None:
        """Note a test that has both outcomes, as a mask has."""
        for side in self.tests[self._builder.line]:
            side.add(value)

    def keys_in(self, value: int) -> list[int]:
        """The sides of an equality that have been hashed, as in a look-up in a dict."""
        op, args, *_ = self._builder.nodes[value]
        return [each for each in args if each in self.hashed] if op == "equal" else []

    @contextmanager
    def muted(self) -> Iterator[None]:
        """For a function that is continuous, although it compares or rounds on the way."""
        before, self._is_muted = self._is_muted, True
        try:
            yield
        finally:
            self._is_muted = before

    @contextmanager
    def in_while(self) -> Iterator[None]:
        before, self._in_while = self._in_while, True
        try:
            yield
        finally:
            self._in_while = before


def _outcomes() -> tuple[set[int], set[int]]:
    return set(), set()
