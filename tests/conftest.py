import contextlib
import dataclasses
import json
import os
import signal
import sys
import threading
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from clexplore.display import progress
from clexplore.runtime import selection
from tests.helpers import as_gpu, wait_until

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_report_header():
    return f"device: {selection.resolve()}"


@pytest.fixture(scope="session", autouse=True)
def device():
    """Without an OpenCL device every test fails here, instead of passing on the interpreter."""
    return selection.resolve_opencl()


@pytest.fixture(autouse=True)
def _default_device_restored():
    yield
    selection.use(None)


@pytest.fixture(scope="session")
def reference():
    """Right answers from other libraries and the literature. Each entry names its source."""
    return json.loads((Path(__file__).parent / "reference.json").read_text())


@pytest.fixture(scope="session")
def device_without_double(device):
    limited = dataclasses.replace(device)
    limited.double = False
    return limited


@pytest.fixture(scope="session")
def gpu_form(device):
    """The device, given the kernels that a GPU gets."""
    return as_gpu(device)


@pytest.fixture(params=["opencl", "numpy"])
def either(request, device):
    """Runs a test on the device and again in the interpreter."""
    selection.use(device if request.param == "opencl" else "numpy")


@pytest.fixture
def interrupt():
    """Presses the stop button as soon as `when` is true, or after a minute, which fails."""

    @contextlib.contextmanager
    def pressing(when):
        met = []

        def press():
            met.append(wait_until(when))
            os.kill(os.getpid(), signal.SIGINT)

        previous = signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Thread(target=press, daemon=True).start()
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, previous)
            assert met == [True]

    return pressing


@pytest.fixture
def terminal(monkeypatch):
    """Progress shows at once, as if standard error were a terminal."""
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(progress, "_in_terminal", lambda: True)


@pytest.fixture
def shell(monkeypatch):
    from IPython.core.interactiveshell import InteractiveShell
    from traitlets.config import Config

    # IPython replaces the main module, and a cluster's workers cannot start from its stand-in.
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    config = Config(HistoryManager={"enabled": False}, InteractiveShell={"colors": "nocolor"})
    shell = InteractiveShell.instance(config=config)
    shell.reset()
    shell.run_line_magic("reload_ext", "clexplore")
    return shell
