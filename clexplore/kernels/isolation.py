"""An engine in a worker process, so that a kernel that crashes or hangs takes only that down."""

import atexit
import itertools
import math
import os
import sys
import threading
import time
import weakref
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, cast

from clexplore.errors import (
    CrashError,
    DeviceError,
    Interrupted,
    KernelFailure,
    KernelTimeoutError,
    OverrunError,
)
from clexplore.kernels.arena import Arena, Extent, SharedTransfer
from clexplore.kernels.call import CallArgument, KernelCall, Resident, Transfer
from clexplore.kernels.capture import text_of
from clexplore.kernels.engine import Engine
from clexplore.kernels.loading import Description
from clexplore.kernels.spec import ProgramSpec
from clexplore.kernels.worker_process import WorkerProcess
from clexplore.runtime.device import Device
from clexplore.runtime.events import COPY, Timeline
from clexplore.runtime.forks import fork_error
from clexplore.runtime.selection import all_devices

OCLGRIND = "Oclgrind"
_ALIGNMENT = 128


class _RemoteAllocation:
    """Stands for memory in the worker, which is freed when this is."""

    def __init__(self, number: int, dead: list[int | str]) -> None:
        self.number = number
        weakref.finalize(self, dead.append, number)


class IsolatedEngine:
    """A proxy for an `Engine` in a worker process, which starts when needed and after a crash.

    `generation` counts the workers that have died, and `last_death` says why the last one did.
    """

    def __init__(
        self,
        name: str,
        twin: int = 0,
        environment: Mapping[str, str] = {},
        module: str = "clexplore.kernels.worker",
        is_quiet: bool = False,
    ) -> None:
        self._name, self._twin, self._environment = name, twin, environment
        self._module, self._is_quiet = module, is_quiet
        self._parent = os.getpid()
        self.generation = 0
        self.last_death = ""
        self._process: WorkerProcess | None = None
        self._lock, self._numbers = threading.RLock(), itertools.count()
        self._dead: list[int | str] = []
        self._sent: set[str] = set()
        self._printed = ""
        """By the worker that ended last."""

    def describe(self, spec: ProgramSpec, timeline: Timeline) -> Description:
        found: Description = self._request("describe", [spec], timeline, "The compiler")
        return found

    def facts(self, timeline: Timeline) -> object:
        """The name and limits of a device that only the worker has loaded."""
        return self._request("facts", [], timeline, "The driver")

    def binary(self, spec: ProgramSpec, timeline: Timeline) -> bytes:
        return bytes(self._request("binary", [spec], timeline, "The compiler"))

    def assembly(self, spec: ProgramSpec, timeline: Timeline) -> str:
        return str(self._request("assembly", [spec], timeline, "The compiler"))

    def store(self, size: int, transfer: Transfer, timeline: Timeline) -> _RemoteAllocation:
        handle = _RemoteAllocation(next(self._numbers), self._dead)
        self._request("store", [size, transfer], timeline, "A copy", number=handle.number)
        return handle

    def recycle(self, allocation: object) -> None:
        """There is nothing to do: the worker frees memory whose handle has been dropped."""

    def write(self, place: Resident, transfer: Transfer, timeline: Timeline) -> None:
        self._request("write", [place, transfer], timeline, "A copy")

    def read(self, place: Resident, transfer: Transfer, timeline: Timeline) -> None:
        self._request("read", [place, transfer], timeline, "A copy")

    def run(
        self, spec: ProgramSpec, call: KernelCall, timeline: Timeline, timeout: float | None = None
    ) -> str:
        """Returns what the kernel printed. If it fails, that is shown at once."""
        with self._turn():
            self._forget_output()
            try:
                self._request("run", [spec, call], timeline, f"The kernel {call.kernel}", timeout)
            except KernelFailure as error:
                if spec.may_print and (printed := self._output()).strip():
                    sys.stdout.write("" if self._is_quiet else printed)
                    last = printed.strip().rpartition("\n")[2][:200]
                    error.args = (f"{error} The last line that it printed: {last}",)
                raise
            return self._output() if spec.may_print else ""

    def _turn(self) -> "threading.RLock":
        if self._process and self._parent != os.getpid():
            raise fork_error()  # The socket and the shared memory are still the parent's.
        return self._lock

    def _forget_output(self) -> None:
        self._printed = ""
        if self._process and self._process.printed.tell():
            self._process.printed.truncate(self._process.printed.seek(0))

    def _output(self) -> str:
        return text_of(self._process.printed) if self._process else self._printed

    def _request(
        self,
        method: str,
        arguments: Sequence[object],
        timeline: Timeline,
        subject: str,
        timeout: float | None = None,
        number: int = 0,
    ) -> Any:
        with self._turn():
            transfers: dict[Transfer, SharedTransfer] = {}
            try:
                process = self._started()
                dead = [self._dead.pop() for _ in range(len(self._dead))]
                self._sent.difference_update(dead)
                message = [self._portable(argument, transfers) for argument in arguments]
                _copy_in(process.arena, transfers, timeline)
                process.send((method, message, dead, timeout is not None, number))
                result, spans, error = self._reply(process, subject, timeout)
            except KeyboardInterrupt:
                raise Interrupted(self._stop(f"{subject} was interrupted.")) from None
            except (EOFError, ConnectionError):
                raise CrashError(self._stop(self._cause_of_death(subject, method))) from None
            if error:
                raise self._reported(error, subject)
            timeline.extend(spans)
            _copy_out(process.arena, transfers, timeline)
            return result

    def _started(self) -> WorkerProcess:
        if self._process and not self._process.is_alive:
            self._stop("The worker process was killed.")
        if not self._process:
            self._parent = os.getpid()
            self._process = WorkerProcess(self._module, [self._twin, self._name], self._environment)
            atexit.register(self.close)
        return self._process

    def _portable(self, argument: object, transfers: dict[Transfer, SharedTransfer]) -> object:
        """The form in which it is sent. A spec that the worker has already is only its digest."""
        if isinstance(argument, ProgramSpec):
            if argument.digest in self._sent:
                return argument.digest
            self._sent.add(argument.digest)
            weakref.finalize(argument, self._dead.append, argument.digest)
        elif isinstance(argument, KernelCall):
            sent = [self._portable(each, transfers) for each in argument.arguments]
            return argument._replace(arguments=cast(list[CallArgument], sent))
        elif isinstance(argument, Resident):
            return argument._replace(handle=cast(_RemoteAllocation, argument.handle).number)
        elif isinstance(argument, Transfer):
            if argument not in transfers:
                end, result = _end_of(transfers), argument.result
                size = (argument.data if result is None else result).nbytes
                extent = Extent(end + -end % _ALIGNMENT, size)
                transfers[argument] = SharedTransfer(
                    argument.name, extent, result is not None, argument.image
                )
            return transfers[argument]
        return argument

    def _reply(self, process: WorkerProcess, subject: str, timeout: float | None) -> Any:
        deadline = math.inf
        while (left := deadline - time.monotonic()) > 0:
            if process.has_reply(left):
                if not isinstance(reply := process.reply(), str):
                    return reply
                # The kernel has started, so builds do not count against it.
                deadline = time.monotonic() + (timeout or math.inf)
        raise KernelTimeoutError(
            self._stop(f"{subject} was stopped after its timeout of {timeout:g} s.")
        )

    def _reported(self, error: Exception, subject: str) -> Exception:
        if isinstance(error, OverrunError):
            message = (
                f"{subject} {error}. Check its indices and global_size; kernel.check(...) gives "
                "the line."
            )
            return OverrunError(self._stop(message) if error.escaped else message)
        if type(error) is DeviceError:  # On a GPU, a bad access ruins the whole context.
            return CrashError(
                self._stop(f"{subject} failed, perhaps by an access far out of bounds. {error}")
            )
        return error

    def _cause_of_death(self, subject: str, method: str) -> str:
        assert self._process
        crash, last_words = self._process.ending()
        if not crash:
            return f"{subject} ended its worker process: {last_words}"
        if self._name == OCLGRIND:
            return (
                f"Oclgrind itself crashed ({crash}), so the kernel is not checked. It lacks some "
                "of OpenCL, such as sub-groups. The kernel may well be sound."
            )
        if method != "run":
            return f"{subject} crashed ({crash}): {last_words}"
        return (
            f"{subject} crashed ({crash}), most likely by an access far out of bounds. Check its "
            "indices and global_size; kernel.check(...) gives the line."
        )

    def _stop(self, reason: str) -> str:
        self.close()
        self.last_death = reason
        return reason

    def close(self) -> None:
        process, self._process = self._process, None
        if process:
            self._printed = process.end()
            self.generation += 1
            self._sent.clear()
            atexit.unregister(self.close)


KernelEngine = Engine | IsolatedEngine


def _end_of(transfers: dict[Transfer, SharedTransfer]) -> int:
    return max((sum(each.extent) for each in transfers.values()), default=0)


def _copy_in(arena: Arena, transfers: dict[Transfer, SharedTransfer], timeline: Timeline) -> None:
    arena.reserve(_end_of(transfers))
    for own, sent in transfers.items():
        if own.data.size:
            with timeline.on_host(COPY, "shared memory"):
                arena[sent.extent][:] = own.data


def _copy_out(arena: Arena, transfers: dict[Transfer, SharedTransfer], timeline: Timeline) -> None:
    for own, sent in transfers.items():
        if own.result is not None:
            with timeline.on_host(COPY, "shared memory"):
                own.result[:] = arena[sent.extent]


def new_isolated_engine(device: Device, is_quiet: bool = False) -> IsolatedEngine:
    twins = [each.handle for each in all_devices() if each.full_name == device.full_name]
    return IsolatedEngine(
        device.full_name,
        twins.index(device.handle) if device.handle in twins else 0,
        is_quiet=is_quiet,
    )


isolated_engine_of = cache(new_isolated_engine)
