"""The record of transfers, builds and launches, and the timings that follow from it."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

COPY, BUILD, CALC, HOST = PHASES = ("data copy", "build", "calc", "host")


class _Entry(NamedTuple):
    phase: str
    name: str
    part: int | None
    bytes: int
    start: float
    """On the host's clock. For a device's event, a moment just before it was queued."""
    end: Any
    """A time on the same clock, or the device's event."""
    device: str = ""
    worker: str = ""
    """The address of a Dask worker."""


_new_entry: Callable[[tuple[Any, ...]], _Entry] = partial(tuple.__new__, _Entry)


class Timeline:
    """What one call did. It starts when it is made."""

    def __init__(self) -> None:
        self.start = self.end = time.perf_counter()
        self._entries: list[_Entry] = []

    @contextmanager
    def on_host(
        self, phase: str, name: str, part: int | None = None, size: int = 0, device: str = ""
    ) -> Iterator[None]:
        start = time.perf_counter()
        try:
            yield
        finally:
            self._entries.append(
                _Entry(phase, name, part, size, start, time.perf_counter(), device)
            )

    def on_device(
        self,
        phase: str,
        name: str,
        part: int | None,
        size: int,
        queued: float,
        event: Any,
        device: str,
    ) -> None:
        # The event's times are read only if someone asks, which keeps a warm call short.
        self._entries.append(_new_entry((phase, name, part, size, queued, event, device, "")))

    def __len__(self) -> int:
        return len(self._entries)

    def finish(self) -> None:
        self.end = time.perf_counter()

    def extend(self, spans: list[Any]) -> None:
        """Add what `spans` gave in another process. The host's clock is the same there."""
        self._entries += spans

    def absorb(self, other: "Timeline") -> None:
        self._entries += other._entries

    def spans(self, wait: bool = False) -> list[_Entry]:
        """Every entry, with its start and end on the host's clock."""
        clocks: dict[str, tuple[int, float]] = {}
        for entry in self._entries:
            if not isinstance(entry.end, float):
                if wait:
                    entry.end.wait()
                # Each event gives a lower bound on the offset of its device's clock from the
                # host's.
                queued = entry.end.profile.queued
                origin, offset = clocks.get(entry.device, (queued, entry.start))
                clocks[entry.device] = origin, max(offset, entry.start - (queued - origin) * 1e-9)

        def resolved(entry: _Entry) -> _Entry:
            clock, (origin, offset) = entry.end.profile, clocks[entry.device]
            # A build that has a device's event is that event's wait before it could start.
            times = (
                (clock.queued, clock.start) if entry.phase == BUILD else (clock.start, clock.end)
            )
            start, end = (offset + (each - origin) * 1e-9 for each in times)
            return entry._replace(start=start, end=end)

        return [each if isinstance(each.end, float) else resolved(each) for each in self._entries]

    @cached_property
    def events(self) -> pd.DataFrame:
        return event_frame(self.spans(), self.start).sort_values("start", ignore_index=True)

    @property
    def timings(self) -> pd.DataFrame:
        return timings_of(self.events, self.end - self.start)


def merged(timelines: list[Timeline], start: float) -> pd.DataFrame:
    """The events of several calls, on a clock that begins at `start`."""
    frames = [
        each.events.assign(start=each.events["start"] + each.start - start) for each in timelines
    ]
    return pd.concat(frames, ignore_index=True) if frames else event_frame([], start)


def event_frame(spans: list[_Entry], start: float) -> pd.DataFrame:
    frame = pd.DataFrame(spans, columns=list(_Entry._fields))
    frame = frame.astype({"part": "Int64", "start": float, "end": float, "bytes": "int64"})
    frame = frame.assign(seconds=frame["end"] - frame["start"], start=frame["start"] - start)
    columns = ["phase", "name", "part", "start", "seconds", "bytes", "device"]
    return frame[columns + ["worker"] * any(span.worker for span in spans)]


def timings_of(events: pd.DataFrame, wall: float) -> pd.DataFrame:
    """Time that overlaps counts once: as build, else as calc, else as data copy."""
    seconds, counted, phases = {}, 0.0, []
    for phase in (BUILD, CALC, COPY):
        phases.append(phase)
        covered = _covered(events[events["phase"].isin(phases)], wall)
        seconds[phase], counted = max(covered - counted, 0.0), covered
    seconds[HOST] = max(wall - counted, 0.0)
    column = pd.Series(seconds).reindex(pd.Index(PHASES, name="phase"))
    return pd.DataFrame({"seconds": column, "share": column / wall})


def _covered(events: pd.DataFrame, wall: float) -> float:
    """The length of the union of the events' intervals."""
    ordered = events.sort_values("start")
    starts = ordered["start"].to_numpy().clip(0, wall)
    ends = (ordered["start"] + ordered["seconds"]).to_numpy().clip(0, wall)
    reached = np.maximum.accumulate(np.concatenate([[0.0], ends]))[:-1]
    return float(np.maximum(ends - np.maximum(starts, reached), 0).sum())
