"""The three kinds of NumPy's types that a model tells apart, and casts of single values.

Kernels hold every number as a real. The kind only decides what NumPy would do with it.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clexplore.graph.ops import FLAG, INTEGER
from clexplore.tracing.recorder import Recorder
from clexplore.tracing.values import KEEP_WHOLE, PLAIN, Number, PathValue, Scalar, Value, apply

BOOL, INT, FLOAT = KINDS = "b", "i", "f"
"""In the order of promotion."""

_OF_INTEGERS = frozenset(
    ("as_int", "poisson", "binomial", "indicator", "whole", "count_below", "count_up_to",
     "from_integer")
)  # fmt: skip
_ROUNDING = frozenset(("floor", "ceil", "trunc", "rint", "floor_divide"))


def kind_of_cell(cell: object) -> str:
    if type(cell) is PathValue:
        return BOOL if cell.is_flag else INT if _proved(cell.recorder, cell.node, False) else FLOAT
    known = cell.known if type(cell) is Number else cell
    if isinstance(known, bool | np.bool_):
        return BOOL
    return INT if isinstance(known, int | np.integer) else FLOAT


def promoted(cells: Iterable[object]) -> str:
    """The kind of an array of these cells. An empty one is of floats."""
    kinds = set()
    for cell in cells:
        kinds.add(kind := kind_of_cell(cell))
        if kind == FLOAT:
            break
    return max(kinds, key=KINDS.index, default=FLOAT)


def is_whole(recorder: Recorder, value: int) -> bool:
    """Whether a value is whole whatever the numbers of the run."""
    return _proved(recorder, value, True)


def _proved(recorder: Recorder, value: int, or_whole: bool) -> bool:
    """Whether NumPy would have an integer here, or with `or_whole` at least a whole float."""
    known, waiting = recorder.wholes[or_whole], [value]
    while waiting:
        op, args, attribute, _, _, gives, _ = recorder.nodes[top := waiting[-1]]
        sources = args[1:] if op == "result" and args[2:] else args * (op in KEEP_WHOLE)
        sources = args if op == "as_float" and or_whole else sources
        if gives in (FLAG, INTEGER) or op in _OF_INTEGERS or top in recorder.integral:
            known[top] = True
        elif or_whole and (op in _ROUNDING or op == "constant"):
            known[top] = op != "constant" or recorder.numbers[attribute].is_integer()
        elif not sources or (or_whole and op == "power" and not _is_natural(recorder, args[1])):
            known[top] = False
        else:
            unproved = next((each for each in sources if not known.get(each)), None)
            if unproved is not None and unproved not in known:
                waiting.append(unproved)
                continue
            known[top] = unproved is None
        waiting.pop()
    return known[value]


def _is_natural(recorder: Recorder, value: int) -> bool:
    op, _, attribute, *_ = recorder.nodes[value]
    return op in ("poisson", "binomial", "indicator") or (op == "whole" and attribute >= 0)


def cast(cell: Any, kind: str) -> Scalar:
    """As `astype` does, so a float is truncated to an integer."""
    own = kind_of_cell(cell)
    if own == kind:
        return cell  # type: ignore[no-any-return]
    if kind == BOOL:
        return apply("nonzero", cell)
    if kind == FLOAT:
        return apply("as_float", cell) if isinstance(cell, Value) else float(cell)
    if own == BOOL:
        return apply("indicator", cell)
    is_cut = type(cell) is PathValue and is_whole(cell.recorder, cell.node)
    return apply("as_int", cell if is_cut else apply("trunc", cell))


def unified(cells: NDArray[np.object_]) -> NDArray[np.object_]:
    """Cells of one kind, as NumPy makes of the pieces that it joins. They are changed in place."""
    kinds = list(map(kind_of_cell, cells.flat))
    kind = max(set(kinds), key=KINDS.index, default=FLOAT)
    for at in (at for at, own in enumerate(kinds) if own != kind):
        if isinstance(cell := cells.flat[at], (Value, *PLAIN)):
            cells[np.unravel_index(at, cells.shape)] = cast(cell, kind)
    return cells
