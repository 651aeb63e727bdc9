import os
import socket
import time
from contextlib import closing

import numpy as np
import pytest

import clexplore as cx
from clexplore.kernels.isolation import new_isolated_engine
from clexplore.runtime.events import Timeline
from tests.helpers import python, wait_until

SOURCE = """
kernel void poke(global float *y, long at) { y[0] = 1; y[at] += 1; }
kernel void copy(global float *y, global const float *x) { int i = get_global_id(0); y[i] = x[i]; }
kernel void spin(volatile global int *flag) { flag[1] = 1; while (!flag[0]) flag[1]++; }
"""


@pytest.fixture
def program():
    """After each test, the next call must work."""
    program = cx.program(SOURCE, isolate=True)
    yield program
    program.poke(y := np.zeros(2, "f4"), 1, global_size=1)
    assert y.tolist() == [1, 1]


@pytest.mark.parametrize(
    ("at", "message"),
    [
        (10, "past the end of y"),
        (500, "past the end of y"),
        *((at, "past the end of y") for at in (1040, 1500, 2058)),
        (-2048, "before the start of y"),
        (-1, "before the start of y"),
        (2**36, "out of bounds"),
        (-(2**30), "out of bounds"),
    ],
)
def test_a_bad_write_is_an_error_and_the_array_is_untouched(program, at, message):
    y = np.zeros(10, "f4")
    with pytest.raises(cx.Error, match=f"kernel poke.*{message}"):
        program.poke(y, at, global_size=1)
    assert not y.any()


def test_copying_one_guard_zone_over_another_is_caught(program):
    with pytest.raises(cx.Error, match="past the end of y"):
        program.copy(np.zeros(3, "f4"), np.ones(3, "f4"), global_size=4)


def test_a_timeout_ends_an_endless_loop(program):
    flag = np.zeros(2, "i4")
    with pytest.raises(TimeoutError, match=r"kernel spin.*0\.3 s"):
        program.spin(flag, global_size=1, timeout=0.3)
    assert not flag.any()


def test_an_interrupt_ends_an_endless_loop(program, interrupt):
    later = time.monotonic() + 2
    with (
        pytest.raises(cx.Error, match="kernel spin was interrupted"),
        interrupt(lambda: time.monotonic() > later),
    ):
        program.spin(np.zeros(2, "i4"), global_size=1)


def test_a_timeout_needs_isolation():
    with pytest.raises(cx.Error, match="isolate=True"):
        cx.program(SOURCE).spin(np.ones(2, "i4"), timeout=1)


@pytest.mark.parametrize("at", [3, 2**36])
def test_a_buffer_whose_only_copy_died_says_so(program, at):
    written, only_read = cx.Buffer(np.zeros(3, "f4")), cx.Buffer(np.ones(3, "f4"))
    program.copy(written, only_read)
    with pytest.raises(cx.Error):
        program.poke(written, at, global_size=1)
    for use in (
        written.numpy,
        written[1:].numpy,
        lambda: written[:1].write(0),
        lambda: program.copy(only_read, written),
    ):
        with pytest.raises(cx.Error, match=r"only copy was lost.*poke"):
            use()
    written.write([4, 5, 6])
    program.copy(written[:2], only_read[:2])
    assert written.numpy().tolist() == [1, 1, 6]


def is_running(process):
    try:
        with open(f"/proc/{process}/stat") as status:
            return status.read().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def test_nothing_is_left_when_the_caller_is_killed():
    script = f"""
import os, threading, numpy as np, clexplore as cx
program = cx.program({SOURCE!r}, isolate=True)
print(program._engine._process.pid, flush=True)
threading.Timer(2, os.kill, [os.getpid(), 9]).start()
program.spin(np.zeros(2, "i4"), global_size=1)
"""
    result = python("-c", script)
    assert result.returncode == -9
    assert wait_until(lambda: not is_running(int(result.stdout)))
    assert not [name for name in os.listdir("/dev/shm") if "clexplore" in name]


@pytest.mark.parametrize(
    ("mistake", "timeout"), [("y[1L << 36] = 1;", None), ("y[5] = 1;", None), ("while (!y[0]);", 1)]
)
def test_what_was_printed_before_a_failure_is_shown_once(mistake, timeout, capsys, device):
    source = f'kernel void k(volatile global int *y) {{ printf("at %d\\n", y[0]); {mistake} }}'
    kernel = cx.program(source, isolate=True).k
    with pytest.raises(cx.Error) as caught:
        kernel(np.zeros(1, "i4"), timeout=timeout)
    # A GPU holds its text until the kernel has ended.
    if device.type == "cpu" or "past the end" in str(caught.value):
        assert capsys.readouterr().out == "at 0\n" and str(caught.value).endswith("at 0")
    talk = cx.program('kernel void k(int n) { printf("n is %d\\n", n); }', isolate=True).k
    assert [talk(n, global_size=1).output for n in (100, 2)] == ["n is 100\n", "n is 2\n"]


def test_isolation_and_printf_need_nothing_that_windows_lacks():
    script = """
import ctypes, os, subprocess, sys
import numpy as np, clexplore as cx
cx.devices()
vars(os).pop("memfd_create", None)
sys.modules["resource"] = None
popen, library = subprocess.Popen, ctypes.CDLL
def plain(*args, **named):
    assert not named.get("pass_fds") and not named.get("preexec_fn")
    return popen(*args, **named)
subprocess.Popen, ctypes.CDLL = plain, lambda name, *rest: library(os.fspath(name), *rest)
for isolate in (False, True):
    source = 'kernel void k(global int *x) { printf("%d ", ++x[0]); }'
    cx.program(source, isolate=isolate).k(x := np.ones(1, "i4"))
    print(x[0])
"""
    assert python("-c", script).stdout == "2 2\n2 2\n"


def test_a_stranger_at_the_workers_port_is_turned_away(device):
    engine = new_isolated_engine(device)
    port = engine._started()._server.getsockname()[1]
    with closing(engine), socket.create_connection(("127.0.0.1", port)) as stranger:
        stranger.sendall(bytes(32))
        spec = cx.program(SOURCE)._spec
        assert "poke" in engine.describe(spec, Timeline()).signatures
        assert stranger.recv(1) == b""
