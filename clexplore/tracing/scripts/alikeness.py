"""Tells whether two values of a trace are computed alike, as a mask that is written twice is."""

from fractions import Fraction
from typing import Any

import numpy as np

from clexplore.tracing.recorder import Recorder
from clexplore.tracing.values import PathValue


def literal(recorder: Recorder, value: int) -> Fraction | None:
    """The number, if the node is one that stands in the code."""
    op, _, attribute, *_ = recorder.nodes[value]
    number = recorder.numbers[attribute] if op == "constant" else attribute
    return Fraction(number) if op in ("whole", "constant") and np.isfinite(number) else None


def are_alike(first: Any, second: Any) -> bool:
    """Equal numbers at two places are different nodes, so equal nodes are not enough."""
    if not (type(first) is type(second) is PathValue):
        return first is second
    recorder, seen, waiting = first.recorder, set[tuple[int, int]](), [(first.node, second.node)]
    while waiting:
        a, b = pair = waiting.pop()
        if a == b or pair in seen:
            continue
        seen.add(pair)
        if (number := literal(recorder, a)) is not None and number == literal(recorder, b):
            continue
        own, its = recorder.nodes[a], recorder.nodes[b]
        if (own.op, own.attribute, len(own.args)) != (its.op, its.attribute, len(its.args)):
            return False
        if not own.args or own.op in ("loop", "when", "array"):
            return False
        waiting += zip(own.args, its.args, strict=True)
    return True
