"""The record of transfers, builds and launches, and the timings that follow from it."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np
import pandas as pd
import pyopencl as cl

COPY, BUILD, CALC, HOST = PHASES = ("data copy", "build", "calc", "host")
_QUEUED, _START, _END = cl.profiling_info.QUEUED, cl.profiling_info.START, cl.profiling_info.END
_clock = cast(Callable[[cl.Event, int], int], cl.Event.get_profiling_info)
"""Five times as quick as `event.profile`, and a long flow graph asks it of every launch."""


class Span(NamedTuple):
    """One transfer, build or launch, with its start and end in seconds on the host's clock."""

    phase: str
    name: str
    part: int | None
    bytes: int
    start: float
    end: float
    device: str = ""
    worker: str = ""
    """The address of a Dask worker."""


_Queued = tuple[str, str, int | None, int, float, cl.Event, str]
"""A span's fields before the device has timed it: the start is a moment just before it was
queued, and the event stands for the end. A plain tuple is the quickest to make.
"""


class Timeline:
    """The transfers, builds and launches of one call, on a clock that starts when it is made."""

    def __init__(self) -> None:
        self.start = self.end = time.perf_counter()
        self.most_memory = 0
        """The bytes that the call's largest run so far took on a device."""
        self._entries: list[Span | _Queued] = []

    @contextmanager
    def on_host(
        self, phase: str, name: str, part: int | None = None, size: int = 0, device: str = ""
    ) -> Iterator[None]:
        start = time.perf_counter()
        try:
            yield
        finally:
            self._entries.append(Span(phase, name, part, size, start, time.perf_counter(), device))

    def on_device(
        self,
        phase: str,
        name: str,
        part: int | None,
        size: int,
        queued: float,
        event: cl.Event,
        device: str,
    ) -> None:
        # The event's times are read only if someone asks, which keeps a warm call short.
        self._entries.append((phase, name, part, size, queued, event, device))

    def __len__(self) -> int:
        return len(self._entries)

    def finish(self) -> None:
        self.end = time.perf_counter()

    def extend(self, spans: Iterable[Span]) -> None:
        """Add what `spans` gave in another process. The host's clock is the same there."""
        self._entries += spans

    def absorb(self, other: "Timeline") -> None:
        self._entries += other._entries

    def spans(self, wait: bool = False) -> list[Span]:
        """Every entry, with its start and end on the host's clock."""
        clocks: dict[str, tuple[int, float]] = {}
        for entry in self._entries:
            if not isinstance(entry, Span):
                *_, before, event, device = entry
                if wait:
                    event.wait()
                # Each event gives a lower bound on how far the host's clock is from its device's.
                queued = _clock(event, _QUEUED)
                origin, offset = clocks.get(device, (queued, before))
                clocks[device] = origin, max(offset, before - (queued - origin) * 1e-9)

        def resolved(entry: _Queued) -> Span:
            phase, name, part, size, _, event, device = entry
            origin, offset = clocks[device]
            # A build that has a device's event is that event's wait before it could start.
            first, last = (_QUEUED, _START) if phase == BUILD else (_START, _END)
            start = offset + (_clock(event, first) - origin) * 1e-9
            end = offset + (_clock(event, last) - origin) * 1e-9
            return Span(phase, name, part, size, start, end, device)

        return [each if isinstance(each, Span) else resolved(each) for each in self._entries]

    @cached_property
    def events(self) -> pd.DataFrame:
        return event_frame(self.spans(), self.start).sort_values("start", ignore_index=True)

    @property
    def timings(self) -> pd.DataFrame:
        return timings_of(self.events, self.end - self.start)


def merged(timelines: list[Timeline], start: float) -> pd.DataFrame:
    """The events of several calls, on a clock that begins at `start`."""
    joined = Timeline()
    for each in timelines:
        joined.absorb(each)
    return event_frame(joined.spans(wait=True), start)


def event_frame(spans: list[Span], start: float) -> pd.DataFrame:
    frame = pd.DataFrame(spans, columns=list(Span._fields))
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
