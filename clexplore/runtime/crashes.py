"""Keeps a driver that crashes on the test kernel from taking this process along.

A trial in a new process takes a second, so its verdict is kept in the user's cache folder. A device
that is simply used gets no trial. It leaves a mark while it is checked, and a start that finds the
mark knows to be careful.
"""

import hashlib
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

from clexplore.runtime import children
from clexplore.runtime.device import Device

_FOLDER = "trials-1"
"""The number is the version of the format: a file for each device, with one of the texts below."""
_PASSED, _BEGUN, _FAILED = "passed", "begun", "Its driver "
REACHED = "The test kernel is next."
_SETTINGS = ("OCL_", "POCL_", "CL_", "LD_", "DYLD_", "PYTHONPATH")
_MOST_SECONDS = 120


def crash_of_driver(device: Device, is_doubted: bool) -> str | None:
    """A sentence, if the driver crashes or hangs."""
    verdict = _verdict(device)
    if device.row is not None and (verdict == _BEGUN or (is_doubted and not verdict)):
        verdict = _trial(device)
        _keep(device, verdict)
    return f"{verdict} `clexplore doctor` tries again." if verdict.startswith(_FAILED) else None


@contextmanager
def watched(device: Device) -> Iterator[None]:
    """Around a check in this process."""
    if _verdict(device) == _PASSED:
        yield
        return
    _keep(device, _BEGUN)
    yield
    _keep(device, _PASSED)


def forget(device: Device) -> None:
    with suppress(OSError):
        _file(device).unlink()


def _trial(device: Device) -> str:
    """No verdict, if the new process does not get as far as the test kernel."""
    command = children.command("clexplore.runtime.trial", device.row)
    try:
        done = subprocess.run(
            command,
            env=children.environment(),
            input=b"",
            capture_output=True,
            timeout=_MOST_SECONDS,
        )
    except subprocess.TimeoutExpired as error:
        hangs = f"{_FAILED}did not finish a test kernel in {_MOST_SECONDS} s."
        return hangs if REACHED.encode() in (error.stdout or b"") else ""
    except OSError:
        return ""
    if REACHED.encode() not in done.stdout or b"Traceback" in done.stderr:
        return ""
    cause = children.crash_of(done.returncode) or f"exit status {done.returncode}"
    return f"{_FAILED}crashes on a test kernel ({cause})." if done.returncode else _PASSED


def _file(device: Device) -> Path:
    """Another driver, or another setting of it, has another file."""
    settings = sorted(item for item in os.environ.items() if item[0].startswith(_SETTINGS))
    key = repr((device.full_name, device.handle.version, device.handle.driver_version, settings))
    return (
        platformdirs.user_cache_path("clexplore")
        / _FOLDER
        / hashlib.sha256(key.encode()).hexdigest()
    )


def _verdict(device: Device) -> str:
    try:
        text = _file(device).read_text("utf-8", "replace")
    except OSError:
        return ""
    return text if text in (_PASSED, _BEGUN) or text.startswith(_FAILED) else ""


def _keep(device: Device, verdict: str) -> None:
    with suppress(OSError):  # Without a cache, the trial is made again.
        (file := _file(device)).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(verdict, "utf-8")
