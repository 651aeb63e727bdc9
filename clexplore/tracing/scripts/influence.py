"""Turns a statistic into a value on each path, whose mean it is and whose spread gives its error.

A statistic that is linear in means becomes the same function of what they are means of. It then
needs no pass of its own, and no memory. Any other gets each path's first-order influence added.
"""

from functools import cache
from typing import Any

from clexplore.graph.kinds import KINDS
from clexplore.graph.ops import REAL
from clexplore.graph.terms import Term, times
from clexplore.tracing import language, spread
from clexplore.tracing.scripts.state import State
from clexplore.tracing.values import PathValue, apply

_SUMS = ("add", "subtract", "negative", "as_float")


class Influences:
    """For the statistics of one trace."""

    def __init__(self, state: State) -> None:
        self._state, self._recorder, self._nodes = state, state.recorder, state.recorder.nodes
        self._linear, self._tangent = cache(self._as_linear), cache(self._first_order)

    def is_linear(self, value: Any) -> bool:
        """Whether what `on_paths` gives is the script's own value on each path."""
        return type(value) is not PathValue or self._linear(value.node) is not None

    def on_paths(self, value: Any) -> Any:
        if type(value) is not PathValue or value.is_flag:
            return value
        # The script has returned, so these nodes have no line of their own.
        with self._recorder.back_at(self._nodes[value.node].line):
            return self._with_influence(value)

    def _with_influence(self, value: PathValue) -> Any:
        recorder = self._recorder
        if (linear := self._linear(value.node)) is not None:
            return PathValue(recorder, linear)
        if (tangent := self._tangent(value.node)) is None:
            return value
        # It has a mean of 0 and must add nothing to a Greek.
        m, held = tangent.apply, tangent.apply("held", tangent)
        return value + PathValue(recorder, m("where", m("isfinite", held), held, 0).node)

    def _mean_of(self, value: int) -> int | None:
        op, args, *_ = self._nodes[value]
        return self._nodes[args[0]].args[0] if op == "fitted" and not args[1:] else None

    def _as_linear(self, value: int) -> int | None:
        value = self._state.rounded.get(value, value)
        op, args, _, _, varies, *_ = self._nodes[value]
        if not varies or op == "fitted":
            return self._mean_of(value) if varies else value
        known = [not self._nodes[each].varies for each in args]
        if op in _SUMS or (op == "multiply" and any(known)) or (op == "divide" and known[1]):
            found = [each for each in map(self._linear, args) if each is not None]
            return self._recorder.apply(op, *found) if len(found) == len(args) else None
        return None

    def _term(self, value: int) -> Term:
        return Term(self._recorder, value)

    def _first_order(self, value: int) -> Term | None:
        """None if it is 0 or not known, as for a maximum or a regression's coefficient."""
        op, args, _, _, varies, gives, _ = self._nodes[value]
        if value in self._state.quantiles:
            return self._of_quantile(PathValue(self._recorder, value))
        if value in self._state.influences:
            found = self._state.influences[value]
            return None if found is None else self._term((found - language.mean(found)).node)
        if not varies or gives != REAL:
            return None
        if (mean_of := self._mean_of(value)) is not None:
            return self._term(mean_of) - self._term(value)
        own = self._term(value)
        if op == "result" and args[2:]:
            condition = self._term(self._nodes[self._nodes[args[0]].args[0]].args[1])
            return own.apply("where", condition, *(self._tangent(each) or 0 for each in args[1:]))
        if not (rule := KINDS[op].partials):
            return None
        pairs = zip(
            map(self._tangent, args), rule(own.apply, own, *map(self._term, args)), strict=True
        )
        terms = [
            tangent * slope if isinstance(slope, int) else times(tangent, slope)
            for tangent, slope in pairs
            if tangent and slope
        ]
        return sum(terms[1:], terms[0]) if terms else None

    def _of_quantile(self, quantile: PathValue) -> Term:
        """A path below a quantile pulls it down, by the quantile's slope in its level."""
        value, level, picked = self._state.quantiles[quantile.node]
        kept = spread.picked_first(value, picked)
        held: Any = apply("held", kept)
        weight = 1.0 if picked is None else picked / language.mean(1.0 * picked)
        is_below = weight * (held <= apply("held", quantile))
        slope = spread.ranked(kept, level, picked, 2)
        return self._term(((weight * language.mean(is_below) - is_below) * slope).node)
