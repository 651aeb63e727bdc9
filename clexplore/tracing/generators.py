"""Notices draws from NumPy's and Python's generators, which a trace makes once for all paths."""

import math
import pickle
import random
from collections.abc import Iterable
from types import BuiltinFunctionType, MethodType
from typing import Any

import numpy as np
import pandas as pd

from clexplore.graph.ssa import Line
from clexplore.tracing.control.reachable import objects_from
from clexplore.tracing.recorder import Recorder

_GENERATORS = (np.random.Generator, np.random.RandomState, np.random.BitGenerator, random.Random)
_NO_DRAWS = frozenset(("seed", "spawn", "jumped", "get_state", "set_state", "getstate", "setstate"))


def is_a_draw(called: Any) -> bool:
    owner = called.__self__ if type(called) in (MethodType, BuiltinFunctionType) else None
    if isinstance(owner, _GENERATORS):
        return called.__name__ not in _NO_DRAWS
    if isinstance(owner, pd.Series | pd.DataFrame):
        return bool(called.__name__ == "sample")
    return type(owner).__module__.startswith("scipy.stats") and called.__name__ in ("rvs", "random")


class Generators:
    """The global generators and all those that some objects hold, as they were at one moment."""

    def __init__(self, roots: Iterable[object]) -> None:
        held = (each.random_state if _is_scipys(each) else each for each in objects_from(roots))
        self._own = [
            each
            for each in held
            if issubclass(type(each), _GENERATORS) and type(each) is not random.SystemRandom
        ]
        self._before = self._states()

    def _states(self) -> bytes:
        return pickle.dumps((np.random.get_state(legacy=False), random.getstate(), self._own))

    def have_drawn(self) -> bool:
        return self._states() != self._before


def _is_scipys(value: object) -> bool:
    return type(value).__module__.startswith("scipy.stats") and hasattr(value, "random_state")


def note_frozen_draw(
    recorder: Recorder, suspect: Line | None, has_drawn: bool, made_data: bool
) -> None:
    """Warn, unless every draw may have gone into `cx.pathwise`, with a number for each path.

    `suspect` is a line that looks like a draw, even if no call was seen.
    """
    paths = len(recorder.columns[0]) if recorder.columns else math.inf
    lines = [
        line for line, shape in recorder.foreign_draws if not shape or math.prod(shape) < paths
    ]
    if not recorder.foreign_draws and (has_drawn or (suspect and not made_data)):
        lines = [suspect or recorder.lines[0]]
    if lines:
        recorder.warnings.setdefault(
            f"{lines[0]}: a random number from NumPy or Python is drawn once and is the same on "
            "every path. For a draw per path, write cx.normal(), cx.uniform() or cx.poisson(rate)."
        )
