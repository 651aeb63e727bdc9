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
    """Find the fastest configuration of a kernel that gives the right answer.

    A configuration is a dict with one value for each name in `space`. Each runs in a worker process
    on copies of the arguments, and is checked before it is timed. `global_size`, `local_size`,
    `traffic`, `flops` and any value in `args` may be a function of the configuration. See
    docs/tuning.md.

    Args:
        source: The program, as for `cx.program`, or a GLSL shader.
        kernel: The kernel's name, or None for a shader.
        args: The kernel's arguments, as a dict by name.
        space: The values to try, as a dict from name to list. Each name becomes a `#define`, except
            `local_size`, which sets the size of a work group.
        global_size: The number of work items, as for a call of a `Kernel`.
        local_size: The size of a work group, as for a call of a `Kernel`.
        expect: What arrays must hold after a call, as a dict by name. Without it, the answer that
            most configurations give counts as right.
        restrict: A function that says whether a configuration is allowed.
        trials: The most configurations to try. Without this or `seconds`, all are tried.
        seconds: The time to spend on the search.
        defines: Macros that every configuration has.
        options: The compiler's flags.
        include: A folder, or several, in which to look for headers.
        device: An OpenCL device, named as for `cx.use`. By default it is the current one.
        repeats: How many calls of each configuration are timed.
        timeout: The seconds allowed for each call.
        tolerance: How far an answer may be from the right one. For floats it is relative, and by
            default 1,000 epsilons but at most 0.01. For integers it is a plain difference.
        traffic: The bytes that a call moves, for the column `GB/s`. By default every array counts
            as read once, and those in `expect` as also written once.
        flops: The floating-point operations of a call, for the column `GFLOP/s`.
        store: The file that keeps measurements, so that a later call goes on from them. By default
            it is `CLEXPLORE_TUNING`, or a file in your user data folder. False keeps nothing.

    Returns:
        A result whose `table` has a row for each configuration tried, with its `status` and
        `seconds`. Its `best` is the fastest right configuration, and its `kernel` is the kernel
        built with that.

    Example:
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
