"""Whether plain Python would have its own number at a node, or NumPy's.

It matters because two of Python's truth values add up to 2, where NumPy's give True.
"""

from enum import Flag, auto

from clexplore.graph.ssa import BY_PATH
from clexplore.tracing.recorder import Recorder


class Origin(Flag):
    PYTHON = auto()
    NUMPY = auto()
    EITHER = PYTHON | NUMPY
    """It depends on the path or on the round."""


_OPERATORS = frozenset(
    ("add", "subtract", "multiply", "divide", "floor_divide", "remainder", "power", "square",
     "negative", "absolute", "less", "less_equal", "greater", "greater_equal", "equal",
     "not_equal", "logical_and", "logical_or", "logical_xor", "logical_not", "nonzero",
     "indicator", "from_integer", "broadcast")
)  # fmt: skip
_CHOICES = frozenset(("max", "min"))
_FOLLOWED = _OPERATORS | _CHOICES


def origin_of(recorder: Recorder, value: int) -> Origin:
    known, waiting = recorder.origins, [value]
    while waiting:
        node = recorder.nodes[top := waiting[-1]]
        if top in known:
            waiting.pop()
        elif not (node.varies or node.loops) or node.op not in _FOLLOWED:
            known[top] = Origin.NUMPY if node.varies == BY_PATH else Origin.PYTHON
        elif missing := [each for each in node.args if each not in known]:
            waiting += missing
        else:
            given = {known[each] for each in node.args}
            if Origin.NUMPY in given and node.op not in _CHOICES:
                given = {Origin.NUMPY}
            known[top] = given.pop() if len(given) == 1 else Origin.EITHER
    return Origin(known[value])
