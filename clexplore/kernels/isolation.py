"""An engine in a worker process, so that a kernel that crashes or hangs takes only that down."""

import atexit
import itertools
import os
import signal
import subprocess
import sys
import tempfile
import threading
import weakref
from collections.abc import Mapping, Sequence
from functools import cache
from multiprocessing import Pipe
from typing import Any, cast

from clexplore.errors import CrashError, DeviceError, Interrupted, KernelTimeoutError, OverrunError
from clexplore.kernels.arena import Arena, Extent, SharedTransfer, anonymous_file
from clexplore.kernels.call import CallArgument, KernelCall, Resident, Transfer
from clexplore.kernels.engine import Engine
from clexplore.kernels.loading import Description
from clexplore.kernels.spec import ProgramSpec
from clexplore.runtime.device import Device
from clexplore.runtime.events import COPY, Timeline
from clexplore.runtime.forks import fork_error
from clexplore.runtime.selection import all_devices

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
    ) -> None:
        self._name, self._twin, self._environment = name, twin, environment
        self._module = module
        self._parent = os.getpid()
        self.generation = 0
        self.last_death = ""
        self._process: subprocess.Popen[bytes] | None = None
        self._lock, self._numbers = threading.RLock(), itertools.count()
        self._dead: list[int | str] = []
        self._sent: set[str] = set()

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
        return str(
            self._request("run", [spec, call], timeline, f"The kernel {call.kernel}", timeout)
        )

    def _request(
        self,
        method: str,
        arguments: Sequence[object],
        timeline: Timeline,
        subject: str,
        timeout: float | None = None,
        number: int = 0,
    ) -> Any:
        if self._process and self._parent != os.getpid():
            raise fork_error()  # The pipe and the shared memory are still the parent's.
        with self._lock:
            transfers: dict[Transfer, SharedTransfer] = {}
            try:
                self._start()
                dead = [self._dead.pop() for _ in range(len(self._dead))]
                self._sent.difference_update(dead)
                message = [self._portable(argument, transfers) for argument in arguments]
                self._copy_in(transfers, timeline)
                self._connection.send((method, message, dead, timeout is not None, number))
                result, spans, error = self._reply(subject, timeout)
            except KeyboardInterrupt:
                raise Interrupted(self._stop(f"{subject} was interrupted.")) from None
            except (EOFError, ConnectionError):
                raise CrashError(self._stop(self._cause_of_death(subject))) from None
            if error:
                raise self._reported(error, subject)
            timeline.extend(spans)
            self._copy_out(transfers, timeline)
            return result

    def _start(self) -> None:
        if self._process and self._process.poll() is not None:
            self._stop("The worker process was killed.")
        if self._process:
            return
        self._parent = os.getpid()
        self._connection, theirs = Pipe()
        self._arena, self._errors = Arena(anonymous_file()), tempfile.TemporaryFile()  # noqa: SIM115
        shared = theirs.fileno(), self._arena.descriptor
        arguments = map(str, (self._parent, *shared, self._twin, self._name))
        # Not a fork, which a live driver does not survive. Its own session keeps the notebook's
        # interrupt from it, so an idle worker and its Buffers outlast one.
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", self._module, *arguments],
                env={**os.environ, "PYTHONPATH": _import_path(), **self._environment},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=self._errors,
                pass_fds=shared,
                start_new_session=True,
            )
        atexit.register(self.close)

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

    def _copy_in(self, transfers: dict[Transfer, SharedTransfer], timeline: Timeline) -> None:
        self._arena.reserve(_end_of(transfers))
        for own, sent in transfers.items():
            if own.data.size:
                with timeline.on_host(COPY, "shared memory"):
                    self._arena[sent.extent][:] = own.data

    def _copy_out(self, transfers: dict[Transfer, SharedTransfer], timeline: Timeline) -> None:
        for own, sent in transfers.items():
            if own.result is not None:
                with timeline.on_host(COPY, "shared memory"):
                    own.result[:] = self._arena[sent.extent]

    def _reply(self, subject: str, timeout: float | None) -> Any:
        reply = self._connection.recv()
        if isinstance(reply, str):  # The kernel has started, so builds do not count against it.
            if not self._connection.poll(timeout):
                raise KernelTimeoutError(
                    self._stop(f"{subject} was stopped after its timeout of {timeout:g} s.")
                )
            reply = self._connection.recv()
        return reply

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

    def _cause_of_death(self, subject: str) -> str:
        assert self._process
        status = self._process.wait()
        if status < 0:
            return (
                f"{subject} crashed ({signal.strsignal(-status)}), most likely by an access far "
                "out of bounds. Check its indices and global_size; kernel.check(...) gives the "
                "line."
            )
        self._errors.seek(0)
        last_words = self._errors.read().decode(errors="replace").strip().rpartition("\n")[2]
        return f"{subject} ended its worker process: {last_words or f'exit status {status}'}"

    def _stop(self, reason: str) -> str:
        self.close()
        self.last_death = reason
        return reason

    def close(self) -> None:
        process, self._process = self._process, None
        if process:
            process.kill()
            process.wait()
            self._connection.close()
            self._errors.close()
            os.close(self._arena.descriptor)
            del self._arena
            self.generation += 1
            self._sent.clear()
            atexit.unregister(self.close)


KernelEngine = Engine | IsolatedEngine


def _end_of(transfers: dict[Transfer, SharedTransfer]) -> int:
    return max((sum(each.extent) for each in transfers.values()), default=0)


def _import_path() -> str:
    """The caller's, less its working folder, where a `random.py` would break the worker."""
    package = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
    return os.pathsep.join([*filter(None, [os.environ.get("PYTHONPATH")]), package])


@cache
def isolated_engine_of(device: Device) -> IsolatedEngine:
    twins = [each.handle for each in all_devices() if each.full_name == device.full_name]
    return IsolatedEngine(
        device.full_name, twins.index(device.handle) if device.handle in twins else 0
    )
