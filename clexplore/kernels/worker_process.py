"""Starts a worker and connects to it, by means that Linux, macOS and Windows all have.

A child inherits three files everywhere: its input is the arena, and its output and errors go to
nameless files, which outlast a crash. Requests go through a loopback socket. The port is open only
until the worker has connected, and nothing is unpickled before each side has shown its secret.
"""

import os
import secrets
import socket
import subprocess
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import IO

from clexplore.kernels.arena import Arena, anonymous_file
from clexplore.kernels.capture import text_of
from clexplore.runtime import children

_SECRET_VARIABLE, _SECRET_BYTES = "CLEXPLORE_WORKER_SECRET", 32
_LOOPBACK = "127.0.0.1"
_PATIENCE = 0.1
"""Seconds. Windows cannot interrupt a wait for a socket, so none is longer."""


class WorkerProcess:
    """The caller's side of one worker."""

    def __init__(self, module: str, arguments: list[object], settings: Mapping[str, str]) -> None:
        self.arena = Arena(anonymous_file())
        self.printed, self._errors = _nameless_file(), _nameless_file()
        self._secret = secrets.token_bytes(2 * _SECRET_BYTES)
        self._server = socket.create_server((_LOOPBACK, 0))
        self._connection: Connection | None = None
        # Its own session keeps the notebook's interrupt from it, so its Buffers outlast one.
        self._process = subprocess.Popen(
            children.command(module, os.getpid(), self._server.getsockname()[1], *arguments),
            env={**children.environment(), **settings, _SECRET_VARIABLE: self._secret.hex()},
            stdin=self.arena.descriptor,
            stdout=self.printed,
            stderr=self._errors,
            start_new_session=True,
        )
        self.pid = self._process.pid

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def send(self, request: object) -> None:
        self._connection = self._connection or self._accepted()
        self._connection.send(request)

    def _accepted(self) -> Connection:
        with self._server as server:
            server.settimeout(_PATIENCE)
            while self.is_alive:
                with suppress(OSError), server.accept()[0] as peer:
                    peer.settimeout(5)
                    if _shows(peer, self._secret[:_SECRET_BYTES]):
                        peer.sendall(self._secret[_SECRET_BYTES:])
                        return _connection_of(peer)
        raise EOFError

    def has_reply(self, seconds: float) -> bool:
        assert self._connection
        return self._connection.poll(min(seconds, _PATIENCE))

    def reply(self) -> object:
        assert self._connection
        return self._connection.recv()

    def ending(self) -> tuple[str | None, str]:
        """Waits for its end. Returns the kind of crash, if it was one, and its last words."""
        status = self._process.wait()
        last_words = text_of(self._errors).strip().rpartition("\n")[2]
        return children.crash_of(status), last_words or f"exit status {status}"

    def end(self) -> str:
        """Returns what it had printed."""
        self._process.kill()
        self._process.wait()
        printed = text_of(self.printed)
        for each in (self._connection or self._server, self.printed, self._errors):
            each.close()
        os.close(self.arena.descriptor)
        del self.arena
        return printed


def connect(port: int) -> Connection:
    """The worker's side."""
    secret = bytes.fromhex(os.environ.pop(_SECRET_VARIABLE))
    with socket.create_connection((_LOOPBACK, port)) as peer:
        peer.sendall(secret[:_SECRET_BYTES])
        if not _shows(peer, secret[_SECRET_BYTES:]):
            raise EOFError
        return _connection_of(peer)


def _shows(peer: socket.socket, secret: bytes) -> bool:
    with peer.makefile("rb", buffering=len(secret)) as stream:
        return secrets.compare_digest(stream.read(len(secret)), secret)


def _connection_of(peer: socket.socket) -> Connection:
    peer.setblocking(True)
    peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return Connection(peer.detach())


def _nameless_file() -> IO[bytes]:
    """Unbuffered, since the worker shares its position."""
    return tempfile.TemporaryFile(buffering=0)
