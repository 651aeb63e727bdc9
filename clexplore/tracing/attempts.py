"""Traces a model with stand-ins inside its containers, and without them where that fails."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Generic, TypeVar

from clexplore.tracing.nesting import Nest, Part
from clexplore.tracing.outside import REACHED, Outside
from clexplore.tracing.rebuilding import unfaithful
from clexplore.tracing.recorder import Recorder, TooCostly, line_of_error
from clexplore.tracing.stand_ins import Opening

_Result = TypeVar("_Result")

SPARED = "tracing it is slow, and is done only for Greeks"
_KEPT = "the model keeps its numbers in a cache or in another object that outlives the call"
_CAUGHT = "the model meets other errors when its numbers are traced"


class Attempts(Generic[_Result]):
    """`trace` is given an opening and the caches to bypass, and a list to put its recorder in."""

    def __init__(
        self,
        trace: Callable[[Opening, list[object], list[Recorder]], _Result],
        function: Callable[..., object],
        nest: Nest,
        opening: Opening,
    ) -> None:
        self._trace, self._nest, self._outside = trace, nest, Outside(function, nest)
        self._first = opening._replace(passed=(*opening.passed, *self._obstacles()))

    def _obstacles(self) -> list[tuple[str, str]]:
        holders = [part for part in self._nest.containers if part in self._nest.holders]
        found: dict[Part, str] = {
            part: REACHED for part in (*holders, *self._nest.inner) if self._outside.reaches(part)
        }
        inside = self._nest.under(part.label for part in found)
        found |= unfaithful(self._nest, (part for part in holders if part not in inside))
        return [(part.label, reason) for part, reason in found.items()]

    def best(self, known: Opening | None) -> _Result:
        """An error is the model's own only if it also comes with all containers passed through."""
        found = self._tried(known or self._first)
        if not isinstance(found, str):
            return found
        reason, is_thorough = found, self._first.is_thorough
        if is_thorough and any(type(leaf.value) is int for leaf in self._nest.inner):
            found = self._tried(self._first._replace(plain_integers=reason))
            if not isinstance(found, str):
                return found
        fixed = self._first.fixed(self._nest)
        roots = [x for x in self._nest.roots.values() if x in self._nest.holders and x not in fixed]
        passed = dict.fromkeys((part.label for part in roots), reason)
        best = self._fewest(passed) if is_thorough and len(passed) > 1 else None
        return self._trace(self._passing(passed), [], []) if best is None else best

    def _passing(self, passed: dict[str, str]) -> Opening:
        return self._first._replace(passed=(*self._first.passed, *passed.items()))

    def _fewest(self, passed: dict[str, str]) -> _Result | None:
        """Open one argument after another, so that one which fails costs no other its Greeks."""
        best = None
        for label in list(passed):
            found = self._tried(self._passing({x: why for x, why in passed.items() if x != label}))
            if not isinstance(found, str):
                best = found
                del passed[label]
        return best

    def _tried(self, opening: Opening) -> _Result | str:
        """The result, or else why there is none. Then all is as it was before."""
        fixed, recorders = opening.fixed(self._nest), list[Recorder]()
        if fixed.issuperset(self._nest.inner):
            return self._trace(opening, [], [])
        watch, found = self._outside.watched(fixed), None
        try:
            found = self._trace(opening, self._outside.caches, recorders)
            reason = _KEPT if watch.holds_stand_ins(recorders) else recorders[-1].doubted
        except TooCostly:
            reason = SPARED
        except Exception as error:
            reason = _failure(error)
        except BaseException:
            watch.restore(recorders)
            raise
        if not reason and recorders[-1].caught:
            reason = "" if self._caught_plainly in (None, recorders[-1].caught) else _CAUGHT
        if reason or found is None:
            watch.restore(recorders)
            return reason
        return found

    @cached_property
    def _caught_plainly(self) -> set[object] | None:
        """A `try` or a branch may hide an error that only a stand-in causes, or only a number."""
        watch, recorders = self._outside.watched(self._first.fixed(self._nest)), list[Recorder]()
        try:
            with suppress(Exception):
                self._trace(
                    self._first._replace(is_rehearsal=True), self._outside.caches, recorders
                )
                return recorders[-1].caught
            return None
        finally:
            watch.restore(recorders)


def _failure(error: Exception) -> str:
    line = line_of_error(error)
    text = str(error).removeprefix(f"{line}: ").rstrip(".")
    return f"{line} fails when its numbers are traced ({type(error).__name__}: {text})"
