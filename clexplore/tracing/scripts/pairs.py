"""Lets the second path of a pair work out what the first holds, for `z[half:] = -z[:half]`."""

from functools import cache
from typing import Any

from clexplore.graph.ops import OPS
from clexplore.graph.ssa import BY_PATH
from clexplore.tracing.scripts.refusals import refusal
from clexplore.tracing.scripts.state import state
from clexplore.tracing.values import PathValue


def of_first_half(cell: Any) -> Any:
    """That is possible if the first half was filled from an array of `n // 2` paths."""
    own = state()
    recorder = own.recorder

    @cache
    def rebuilt(value: int) -> int:
        op, args, _, _, varies, *_ = recorder.nodes[value]
        if value in own.of_pairs or varies != BY_PATH:
            return value
        if op == "where" and args[0] == own.first_half.node:
            return rebuilt(args[1])
        if op not in OPS or not args or op == "ranked":
            raise refusal(
                "the second half of the paths cannot see these values of the first",
                "Draw z with size n // 2, and join the halves: np.concatenate([z, -z]).",
            )
        return recorder.apply(op, *map(rebuilt, args))

    return PathValue(recorder, rebuilt(cell.node)) if type(cell) is PathValue else cell
