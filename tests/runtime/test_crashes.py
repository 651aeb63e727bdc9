"""A driver that crashes on the test kernel is played by a `sitecustomize` that aborts there."""

import os

import pytest

from tests.helpers import python

CRASHING = """
import os
from clexplore.runtime import health
health._check = lambda device: os.abort()
"""
LIST = "import clexplore as cx; print(cx.devices()[['usable', 'note']].iloc[0].tolist())"


@pytest.fixture
def crashing(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(CRASHING)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.delenv("CLEXPLORE_DEVICE", raising=False)
    return tmp_path / "sitecustomize.py"


def test_it_is_a_row_with_a_note_until_the_doctor_finds_it_well(crashing):
    assert "False" in (shown := python("-c", LIST).stdout) and "crashes on a test kernel" in shown
    report = python("-m", "clexplore", "doctor")
    assert report.returncode == 1 and "NOT USABLE. Its driver crashes" in report.stdout
    crashing.unlink()
    assert python("-m", "clexplore", "doctor").returncode == 0
    without_trials = "import subprocess, clexplore; del subprocess.run; "
    assert "True" in python("-c", without_trials + LIST).stdout


def test_a_default_device_that_crashed_is_avoided_at_the_next_start(crashing):
    script = "from clexplore.runtime.selection import *; del all_devices()[1:]; print(resolve())"
    assert python("-c", script).returncode != 0
    assert python("-c", script).stdout == "numpy\n"


def test_a_trial_that_cannot_start_does_not_blame_the_driver(crashing):
    crashing.write_text("import os, sys\nif '-u' in sys.orig_argv: os._exit(1)")
    assert "True" in python("-c", LIST).stdout
