"""The result of tuning."""

import functools
import sys

import pandas as pd

from clexplore.display.markup import UNITS, notes, preformatted, table
from clexplore.errors import InputError
from clexplore.kernels.kernel import Kernel
from clexplore.runtime.device import Device
from clexplore.runtime.events import Timeline
from clexplore.runtime.queue import DeviceQueue
from clexplore.tuning.search import Configuration
from clexplore.tuning.trial import Problem

_MOST_ROWS = 30


class Tuning:
    """The result of `cx.tune`. `table` has a row for each configuration that was measured."""

    def __init__(
        self,
        problem: Problem,
        frame: pd.DataFrame,
        tried: list[Configuration],
        notes: list[str],
        size: int,
    ) -> None:
        self._problem, self._tried, self._size = problem, tried, size
        self.table, self.notes = frame, notes

    @property
    def best(self) -> Configuration:
        """The fastest configuration that is `ok`."""
        good = self.table[self.table["status"] == "ok"]
        if good.empty:
            first = "".join(f" The first: {reason}" for reason in self.table["reason"].head(1))
            raise InputError(f"No configuration is ok, so there is no winner.{first}")
        return dict(self._tried[good.index.tolist()[int(good["seconds"].argmin())]])

    @functools.cached_property
    def kernel(self) -> Kernel:
        """The winner, with its launch sizes as the defaults. In IPython it is isolated."""
        ipython = sys.modules.get("IPython")
        return self._problem.winner(self.best, isolate=bool(ipython and ipython.get_ipython()))

    @functools.cached_property
    def copy_bandwidth(self) -> float:
        """GB/s, read and written, of a copy on the device as large as the largest array.

        NaN for a shader, which runs on no OpenCL device.
        """
        device, size, timeline = self._problem.device, max(self._size, 1024), Timeline()
        if not isinstance(device, Device):
            return float("nan")
        with DeviceQueue(device, timeline) as queue:
            source, target = (queue.allocate(size, "a copy") for _ in range(2))
            queue.clear("clear", source, size // 4 * 4)
            for _ in range(7):
                queue.move("copy", source, 0, target, 0, size)
        return float(2e-9 * size / timeline.events["seconds"][2:].median())

    def _sentences(self) -> list[str]:
        counts = ", ".join(
            f"{count} {status}" for status, count in self.table["status"].value_counts().items()
        )
        if not (self.table["status"] == "ok").any():
            return [f"No winner: {counts or 'nothing was measured'}.", *self.notes]
        speed = self.table[self.table["status"] == "ok"]["GB/s"].max()
        copy = f", and a copy reaches {self.copy_bandwidth:.3g}" if self.copy_bandwidth > 0 else ""
        return [f"Best: {self.best}, at {speed:.3g} GB/s{copy}. {counts}.", *self.notes]

    def __repr__(self) -> str:
        failed = self.table[self.table["status"] != "ok"].drop_duplicates("status")
        firsts = (
            f"Row {row.Index}, {row.status}: {row.reason}"
            for row in failed[["status", "reason"]].itertuples()
        )
        return "\n".join([*self._sentences(), *firsts])

    def _repr_html_(self) -> str:
        ranked = self.table.sort_values("seconds")
        reasons = list(dict.fromkeys(filter(None, ranked["reason"].head(_MOST_ROWS))))
        numbers = {"": "", **{each: f"[{at}]" for at, each in enumerate(reasons, 1)}}
        formats = {name: UNITS[name] for name in ("seconds", "spread")}
        formats["reason"] = lambda reason: numbers[reason]
        rows = table(ranked, _MOST_ROWS, False, formats, "`table` has them all.")
        listed = "\n".join(f"{numbers[each]} {each}" for each in reasons)
        return notes(self._sentences()) + rows + (preformatted(listed) if listed else "")
