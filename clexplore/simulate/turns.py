"""The calls and the rounds that one path goes through, and which of them belong together."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from types import CodeType

from clexplore.tracing.transcript import Span


@dataclass(frozen=True, eq=False, slots=True)
class Turn:
    """One call of a function or one round of a loop, on one path."""

    code: CodeType
    outer: "Turn | None"


def outwards(turn: Turn | None) -> Iterator[Turn]:
    """A turn, and those that it is inside."""
    while turn:
        yield turn
        turn = turn.outer


class Turns:
    """Makes each turn once. In a loop that is traced once, a span has one for each round."""

    def __init__(self) -> None:
        self._made: dict[tuple[int, tuple[int, ...]], Turn] = {}

    def of(self, span: Span | None, rounds: tuple[int, ...]) -> Turn | None:
        new = []
        while span and (key := (id(span), rounds[: span.loops])) not in self._made:
            new.append((key, span.code))
            span = span.outer
        turn = self._made[key] if span else None
        for key, code in reversed(new):
            turn = self._made[key] = Turn(code, turn)
        return turn


def together(focus: Turn | None, others: Iterable[Turn | None]) -> list[Turn]:
    """The focus, and of each other function or loop the first of `others` that fits in.

    A turn does not fit if it is inside another call or round than one that is chosen already.
    """
    chosen = dict.fromkeys(outwards(focus))
    taken = {id(turn.code) for turn in chosen}  # The codes of two loops can be equal.
    for other in others:
        if other is None or id(other.code) in taken:
            continue
        new = [turn for turn in outwards(other) if turn not in chosen]
        if taken.isdisjoint(codes := [id(turn.code) for turn in new]):
            chosen |= dict.fromkeys(new)
            taken.update(codes)
    return list(chosen)
