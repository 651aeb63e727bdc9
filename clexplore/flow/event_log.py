"""The events and timings of one run of a flow graph, kept in bounded memory."""

import threading
import time
from collections import defaultdict

import pandas as pd
import pyopencl as cl

from clexplore.errors import NodeError
from clexplore.runtime.device import Device
from clexplore.runtime.events import HOST, Timeline, merged, timings_of

_MOST_IN_FLIGHT = 64
_CHUNK = 5000
"""Events are kept for the last one or two chunks of so many node runs. Timings cover them all."""
_QueuedLaunch = tuple[str, cl.Event]
"""A node's name, and a launch of it that may not have finished."""


class EventLog:
    """Collects the timeline of each node run, and tracks the launches still on the devices."""

    def __init__(self) -> None:
        self.start = self.end = time.perf_counter()
        self._dropping = threading.Lock()
        self._in_flight: dict[Device, list[_QueuedLaunch]] = defaultdict(list)
        self._runs: list[tuple[str, Timeline]] = []
        self._earlier: pd.Series[float] | float = 0.0
        """The seconds by phase of the events that were dropped."""

    def add(self, node: str, timeline: Timeline) -> None:
        self._runs.append((node, timeline))
        if len(self._runs) >= 2 * _CHUNK:
            with self._dropping:
                self._drop_oldest()

    def track(self, node: str, event: cl.Event, device: Device) -> None:
        """Remember a queued launch. If too many are queued, wait for the older half."""
        launches = self._in_flight[device]
        launches.append((node, event))
        # A fast producer must not queue work without end, nor more than can be interrupted.
        if len(launches) > _MOST_IN_FLIGHT:
            _retire(device, launches, _MOST_IN_FLIGHT // 2)

    def _drop_oldest(self) -> None:
        if len(self._runs) < 2 * _CHUNK:  # Another thread has just done it.
            return
        events = merged([timeline for _, timeline in self._runs[:_CHUNK]], self.start)
        del self._runs[:_CHUNK]
        self._earlier += timings_of(events, time.perf_counter() - self.start)["seconds"]

    def settled(self) -> bool:
        """Whether the devices have done all that was queued. Only for an idle graph."""
        busy = {device: launches for device, launches in self._in_flight.items() if launches}
        for device in busy:
            device.queue.flush()
        for device, launches in busy.items():
            # The queue is in order, so the last launch speaks for all.
            if launches[-1][1].command_execution_status > cl.command_execution_status.COMPLETE:
                return False
            _retire(device, launches, len(launches))
        return True

    @property
    def events(self) -> pd.DataFrame:
        runs = list(self._runs)
        frame = merged([timeline for _, timeline in runs], self.start)
        nodes = [node for node, timeline in runs for _ in range(len(timeline))]
        frame.insert(frame.shape[1] - 1, "node", nodes)
        return frame.drop(columns="part").sort_values("start", ignore_index=True)

    @property
    def timings(self) -> pd.DataFrame:
        wall = max(self.end - self.start, 1e-9)
        seconds = timings_of(self.events, wall)["seconds"] + self._earlier
        seconds[HOST] = max(wall - seconds.drop(HOST).sum(), 0)
        return pd.DataFrame({"seconds": seconds, "share": seconds / wall})


def _retire(device: Device, launches: list[_QueuedLaunch], count: int) -> None:
    """Wait for the oldest launches in one call of the driver, and take them off the list."""
    oldest = launches[:count]
    del launches[:count]
    try:
        cl.wait_for_events([event for _, event in oldest])
    except cl.Error as error:
        failed = (node for node, event in oldest if _has_failed(event))
        raise NodeError(
            f"The node {next(failed, oldest[0][0])} failed on {device.name}: {error}"
        ) from error


def _has_failed(event: cl.Event) -> bool:
    try:
        event.wait()
    except cl.Error:
        return True
    return False
