"""What runs and launches have in common: a device, and a record of what it did."""

import json
from collections.abc import Callable, Hashable, Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from clexplore.display.cards import Card
from clexplore.errors import UsageError
from clexplore.runtime import history
from clexplore.runtime.device import Device
from clexplore.runtime.events import PHASES, Timeline
from clexplore.runtime.inventory import device_info
from clexplore.runtime.selection import NUMPY


class Recorded:
    """The base of `Run` and `Launch`: a finished call, with its device and its events."""

    _open_explorer: ClassVar[Callable[["Recorded"], object]]
    """Set by `clexplore/__init__.py`, because the widgets are in a layer above this one."""

    def __init__(self, name: str, device: object, timeline: Timeline) -> None:
        self._name, self._device, self._timeline = name, device, timeline

    def _card(self) -> Card:
        raise NotImplementedError

    @property
    def card(self) -> Card:
        """The title, facts, results and notes that are shown when the call is displayed.

        Example:
            >>> run.card.title
        """
        return self._card()

    def device_info(self) -> pd.DataFrame:
        """Return the frame of `cx.device_info` for the device that did the work.

        It is an error for a run that several devices shared.

        Example:
            >>> run.device_info().loc["name", "value"]
        """
        if isinstance(self._device, str) and self._device != NUMPY:
            raise UsageError(
                f"This run was shared ({self._device}). Ask cx.device_info for one device."
            )
        return device_info(self._device)

    def _finish(self) -> None:
        history.add(self, self._timeline)

    @property
    def _place(self) -> str:
        if isinstance(self._device, Device):
            return f"{self._device.name} ({self._device.platform})"
        return "NumPy interpreter" if self._device == NUMPY else str(self._device)

    @property
    def device(self) -> str:
        """The device's name, in a form that `device=` accepts.

        To run on a cluster again, pass its `client=` too.

        Example:
            >>> put.run(device=run.device)
        """
        return str(self._device)

    @property
    def timings(self) -> pd.DataFrame:
        """A frame of the call's wall time, with the rows `data copy`, `build`, `calc` and `host`.

        The columns are the `seconds` in each of these phases, and their `share` of the whole.

        Example:
            >>> run.timings.loc["calc", "seconds"]
        """
        return self._timeline.timings

    @property
    def events(self) -> pd.DataFrame:
        """A frame with a row for each transfer, build and launch.

        `start` is in seconds from the start of the call, and `seconds` is how long the event took.

        Example:
            >>> run.events.groupby("name")["seconds"].sum()
        """
        return self._timeline.events.copy()

    def chrome_trace(self, path: str | Path | None = None) -> str:
        """Export the events in Chrome's trace format, which Perfetto opens.

        Args:
            path: A file to write the trace to. By default none is written.

        Returns:
            The trace, as JSON text.

        Example:
            >>> run.chrome_trace("put.json")
        """
        events = self.events
        places = {device: row for row, device in enumerate(events["device"].unique(), start=1)}
        rows = [row for device, pid in places.items() for row in _track_names(device, pid)]
        rows += [_span(event, places[event["device"]]) for event in events.to_dict("records")]
        text = json.dumps({"traceEvents": rows, "displayTimeUnit": "ms"})
        if path is not None:
            Path(path).write_text(text, encoding="utf-8")
        return text

    def explore(self) -> object:
        """Return the explorer, a notebook widget whose linked views show what the call did.

        Example:
            >>> put.run().explore()
        """
        return Recorded._open_explorer(self)


def _track_names(device: str, pid: int) -> Iterator[dict[str, object]]:
    """A device is a process of the trace, and each of its phases a thread."""
    yield {"ph": "M", "name": "process_name", "pid": pid, "args": {"name": device or "host"}}
    for tid, phase in enumerate(PHASES[:3], start=1):
        yield {"ph": "M", "name": "thread_name", "pid": pid, "tid": tid, "args": {"name": phase}}


def _span(event: Mapping[Hashable, Any], pid: int) -> dict[str, object]:
    return {
        "name": event["name"],
        "cat": event["phase"],
        "ph": "X",
        "pid": pid,
        "tid": PHASES.index(event["phase"]) + 1,
        "ts": 1e6 * event["start"],
        "dur": 1e6 * event["seconds"],
        "args": {"part": event["part"], "bytes": event["bytes"]},
    }
