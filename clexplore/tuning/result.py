"""The result of tuning."""

import functools
from collections.abc import Callable
from typing import cast

import numpy as np
import pandas as pd

from clexplore.display.markup import UNITS, notes, table
from clexplore.errors import InputError, warn
from clexplore.kernels.kernel import Kernel
from clexplore.kernels.launch import Launch
from clexplore.runtime.device import Device
from clexplore.runtime.events import Timeline
from clexplore.runtime.queue import DeviceQueue
from clexplore.tuning.search import Configuration
from clexplore.tuning.trial import Problem, at


class _Winner(functools.partial[Launch]):
    """The best kernel, with its tuned launch sizes as defaults."""

    shapes: dict[str, tuple[int, ...]]
    """The shapes of the arrays that it was tuned on."""

    def __call__(self, /, *args: object, **named: object) -> Launch:
        kernel = cast(Kernel, self.func)
        names = [parameter.name for parameter in kernel._signature.parameters]
        given = dict(zip(names, args, strict=False)) | named
        if "global_size" not in named and (size := self.keywords["global_size"]) is not None:
            for name, shape in self.shapes.items():
                if (found := getattr(given.get(name), "shape", shape)) != shape:
                    warn(
                        f"{name} has the shape {found}, and the default global_size, {size}, is "
                        "for "
                        f"the {shape} that was tuned on. Pass global_size=.",
                        RuntimeWarning,
                    )
                    break
        return super().__call__(*args, **named)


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
    def kernel(self) -> Callable[..., Launch]:
        """The winner, with its launch sizes as the defaults."""
        best, problem = self.best, self._problem
        winner = _Winner(problem.build(best, isolate=False), **problem.sizes(best))
        arguments = {name: at(value, best) for name, value in problem.args.items()}
        winner.shapes = {
            name: each.shape
            for name, each in arguments.items()
            if np.ndim(each) and hasattr(each, "shape")
        }
        return winner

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
        return "\n".join(self._sentences())

    def _repr_html_(self) -> str:
        shown = self.table.sort_values("seconds").assign(
            reason=self.table["reason"].str.slice(0, 80)
        )
        formats = {name: UNITS[name] for name in ("seconds", "spread")}
        return notes(self._sentences()) + table(shown, 30, False, formats, "`table` has them all.")
