"""`cx.tune`: searches a space of configurations, and gathers the measurements in a table."""

import math
import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Literal

import numpy as np
import pandas as pd

from clexplore.display.progress import Progress
from clexplore.errors import InputError
from clexplore.kernels.buffer import Buffer
from clexplore.kernels.kernel import checked_timeout
from clexplore.kernels.program import Folders
from clexplore.quantities import whole_number
from clexplore.tuning.result import Tuning
from clexplore.tuning.search import Configuration, Space, search
from clexplore.tuning.store import Measurement, Store, is_whole
from clexplore.tuning.trial import Outputs, Problem, at

_COLUMNS = ["status", "seconds", "spread", "reason"]


class _Session:
    """The measurements of one call of `tune`, taken from the store where it has them."""

    def __init__(self, problem: Problem, store: Store, progress: Progress) -> None:
        self._problem, self._store, self._progress = problem, store, progress
        self.tried: list[Configuration] = []
        self.rows: list[Measurement] = []
        self._answers: dict[str, tuple[Configuration, Outputs | None]] = {}
        """Without `expect`: each different answer, with a configuration that gives it."""

    def measure(self, configuration: Configuration) -> float:
        key = self._problem.key(configuration)
        row = self._store.get(key)
        if row is None or not is_whole(row):
            row, found = self._problem.measure(configuration)
            if found is not None and not self._problem.expect:
                row["answer"] = self._answer_like(found) or key
                self._answers.setdefault(row["answer"], (configuration, found))
            self._store.put(key, {**row, "configuration": configuration})
        elif "answer" in row:
            self._answers.setdefault(row["answer"], (configuration, None))
        self.tried.append(configuration)
        self.rows.append(row)
        self._progress.advance(1)
        return float(row.get("seconds", math.inf))

    def _answer_like(self, found: Outputs) -> str | None:
        problem = self._problem
        for answer, (configuration, arrays) in self._answers.items():
            if arrays is None:  # It was measured in an earlier run, and answers are not stored.
                arrays, _ = problem.call(problem.build(configuration), configuration)
                self._answers[answer] = configuration, arrays
            if not problem.difference(found, arrays):
                return answer
        return None

    def table(self, names: list[str]) -> pd.DataFrame:
        votes = Counter(row["answer"] for row in self.rows if "answer" in row).most_common(2)
        tie = len(votes) == 2 and votes[0][1] == votes[1][1]
        reason = (
            "No answer has a majority. Give expect=."
            if tie
            else "Its answer differs from that of most configurations."
        )
        rows = [
            {"status": "wrong", "reason": reason}
            if "answer" in row and (tie or row["answer"] != votes[0][0])
            else row
            for row in self.rows
        ]
        results = pd.DataFrame(rows, columns=_COLUMNS).astype(
            {"seconds": float, "spread": float, "reason": str}
        )
        return pd.concat([pd.DataFrame(self.tried, columns=names), results], axis=1)


def tune(
    source: str | os.PathLike[str] | bytes,
    kernel: str | None,
    args: Mapping[str, object],
    space: Mapping[str, Iterable[object]],
    global_size: object = None,
    local_size: object = None,
    expect: Outputs | None = None,
    *,
    restrict: Callable[[Configuration], bool] | None = None,
    trials: int | None = None,
    seconds: float | None = None,
    defines: Mapping[str, object] | None = None,
    options: str = "",
    include: Folders = (),
    device: object = None,
    repeats: int = 5,
    timeout: float = 10,
    tolerance: float | None = None,
    traffic: object = None,
    flops: object = None,
    store: str | os.PathLike[str] | Literal[False] | None = None,
) -> Tuning:
    """Find the fastest configuration that gives the right answer. See docs/tuning.md.

    Each name in `space` is a define, except `local_size`. The sizes, an argument, `traffic` (bytes)
    and `flops` may be functions of a configuration dict. `trials` or `seconds` sets a budget.

    >>> cx.tune(source, "twice", {"x": x}, {"local_size": [32, 64]}, expect={"x": 2 * x})
    """
    if not isinstance(args, Mapping) or not isinstance(expect, Mapping | None):
        raise InputError("args and expect are dicts by parameter name.")
    choices = Space(space, restrict)
    if clash := set(choices.values) & {*_COLUMNS}:
        raise InputError(
            f"{clash.pop()!r} is a column of the table, so a parameter needs another name."
        )
    args = {
        name: value.numpy() if isinstance(value, Buffer) else value for name, value in args.items()
    }
    expect = {name: np.asarray(value) for name, value in expect.items()} if expect else None
    problem = Problem(
        source,
        kernel or "main",
        args,
        expect,
        global_size,
        local_size,
        defines or {},
        options,
        include,
        device,
        whole_number("repeats", repeats, least=1),
        checked_timeout(timeout) or 10,
        tolerance,
    )
    trials = None if trials is None else whole_number("trials", trials, least=1)
    notes = (
        []
        if expect
        else ["There is no expect=, so the configurations were only checked against each other."]
    )
    with Progress(min(len(choices.allowed), trials or math.inf)) as progress:
        session = _Session(problem, Store(store), progress)
        try:
            search(choices, session.measure, trials, checked_timeout(seconds))
        except KeyboardInterrupt:
            notes.append("It was interrupted. Tuning again goes on from here.")
    frame, arrays = (
        session.table(list(choices.values)),
        {name: each.nbytes for name, each in args.items() if isinstance(each, np.ndarray)},
    )
    # By default every array is read once, and those that are checked are written once.
    moved = (
        sum(arrays.values()) + sum(arrays.get(name, 0) for name in expect or ())
        if traffic is None
        else traffic
    )
    for column, amount in (("GB/s", moved), ("GFLOP/s", flops)):
        if amount is not None:
            frame[column] = (
                1e-9 * np.array([at(amount, each) for each in session.tried]) / frame["seconds"]
            )
    return Tuning(problem, frame, session.tried, notes, max(arrays.values(), default=0))
