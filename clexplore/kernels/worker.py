"""The worker process of one device: `python -m clexplore.kernels.worker`. See `isolation.py`."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Protocol, cast

import psutil

from clexplore.errors import DeviceError, Error
from clexplore.kernels.arena import Arena, SharedTransfer
from clexplore.kernels.call import CallArgument, KernelCall, Resident, Transfer
from clexplore.kernels.engine import Engine
from clexplore.kernels.spec import ProgramSpec
from clexplore.kernels.worker_process import connect
from clexplore.runtime.children import expect_crashes
from clexplore.runtime.events import Timeline
from clexplore.runtime.selection import all_devices

STARTED = "started"


def _guarded_engine(name: str, twin: int) -> Engine:
    found = [device for device in all_devices() if name in device.full_name]
    if len(found) <= twin:
        raise DeviceError(f"A new process does not find {name}.")
    exact = [device for device in found if device.full_name == name] or found
    return Engine(exact[twin], guarded=exact[twin].type != "simulator", catches_output=False)


class _Served(Protocol):
    """An `Engine` or a `ShaderEngine`. A request names the method to call."""

    on_start: Callable[[], None] | None


class Server:
    """Answers the requests of an `IsolatedEngine`, one at a time."""

    def __init__(self, connection: Connection, arena: Arena, engine: _Served) -> None:
        self.connection, self.arena, self.engine = connection, arena, engine
        self.allocations: dict[object, object] = {}
        self.specs: dict[str, ProgramSpec] = {}
        self._transfers: dict[SharedTransfer, Transfer] = {}

    def serve(self) -> None:
        while True:
            method, arguments, dead, announce, number = self.connection.recv()
            for key in dead:
                (self.specs if isinstance(key, str) else self.allocations).pop(key, None)
            self.engine.on_start = (lambda: self.connection.send(STARTED)) if announce else None
            timeline, self._transfers = Timeline(), {}
            try:
                result = getattr(self.engine, method)(*map(self._own, arguments), timeline)
                if method == "store":
                    self.allocations[number], result = result, None
                self.connection.send((result, timeline.spans(), None))
            except Error as error:
                self.connection.send((None, [], error))

    def _own(self, argument: object) -> object:
        """The reverse of `IsolatedEngine._portable`."""
        if isinstance(argument, ProgramSpec):
            return self.specs.setdefault(argument.digest, argument)
        if isinstance(argument, str):
            return self.specs[argument]
        if isinstance(argument, KernelCall):
            own = list(map(self._own, argument.arguments))
            return argument._replace(arguments=cast(list[CallArgument], own))
        if isinstance(argument, Resident):
            return argument._replace(handle=self.allocations[argument.handle])
        if isinstance(argument, SharedTransfer):
            data = self.arena[argument.extent]
            result = data if argument.comes_back else None
            transfer = Transfer(argument.name, data, result, argument.image)
            return self._transfers.setdefault(argument, transfer)
        return argument


def _end_with(caller: int) -> None:
    """A kernel may never return, so a thread of its own watches for the caller's death."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(caller)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.2)
    os._exit(0)


def main(make_engine: Callable[[str, int], _Served] = _guarded_engine) -> None:
    caller, port, twin = map(int, sys.argv[1:4])
    expect_crashes()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Windows sends it to all of a console.
    threading.Thread(target=_end_with, args=(caller,), daemon=True).start()
    arena = Arena(os.dup(sys.stdin.fileno()))  # On Windows, mmap takes descriptor 0 for no file.
    try:
        Server(connect(port), arena, make_engine(sys.argv[4], twin)).serve()
    except (EOFError, ConnectionError):
        os._exit(0)


if __name__ == "__main__":
    main()
