import re
import sys

import pytest

from clexplore.cli import main
from tests.helpers import ROOT, python

NO_DRIVERS = """
import sys, pyopencl
pyopencl.get_platforms = lambda: []
from clexplore.cli import main
sys.exit(main(sys.argv[1:]))
"""


def test_demo_prints_price_device_and_timings(device, capsys):
    assert main(["demo"]) == 0
    output = capsys.readouterr().out
    assert abs(float(re.search(r"price +([\d.]+) ±", output)[1]) - 4.478) < 0.04
    assert device.name in output
    assert re.search(r"data copy .* build .* calc .* host", output)


def test_doctor_reports_drivers_and_devices(device, capsys):
    assert main(["doctor"]) == 0
    output = capsys.readouterr().out
    assert "/etc/OpenCL/vendors" in output
    assert ": loads" in output
    assert f"{device.full_name} ({device.type}): builds and runs a kernel" in output


def test_with_no_device_the_doctor_says_what_to_install():
    result = python("-c", NO_DRIVERS, "doctor", CLEXPLORE_DEVICE=None)
    assert result.returncode == 1
    assert "pocl-cpu" in result.stdout


def test_with_no_device_models_run_in_numpy_with_one_warning():
    result = python("-c", NO_DRIVERS, "demo", "--paths", "1000", CLEXPLORE_DEVICE=None)
    assert "NumPy interpreter" in result.stdout
    assert result.stderr.count("No OpenCL device is usable") == 1


def test_an_error_is_one_line(capsys):
    assert main(["demo", "--device", "abacus"]) == 1
    assert capsys.readouterr().err.startswith("clexplore: No device matches 'abacus'")


def test_lab_copies_what_is_missing_and_opens_the_first(tmp_path, monkeypatch):
    calls, folder = [], tmp_path / "my copies"
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("os.execv", lambda program, words: sys.exit(calls.append(words)))
    folder.mkdir()
    (folder / "1-first-model.ipynb").write_text("my edits")
    with pytest.raises(SystemExit):
        main(["lab", "my copies", "--port", "9999"])
    assert (folder / "1-first-model.ipynb").read_text() == "my edits"
    assert len(list(folder.iterdir())) == len(list((ROOT / "notebooks").glob("*.ipynb")))
    opening = "--LabApp.default_url=/lab/tree/1-first-model.ipynb"
    assert calls[0][1:] == ["-m", "jupyterlab", opening, "--port", "9999"]


def test_lab_names_a_folder_that_it_cannot_use(tmp_path, capsys):
    (tmp_path / "file").touch()
    assert main(["lab", str(tmp_path / "file")]) == 1
    assert "Name another folder" in capsys.readouterr().err
