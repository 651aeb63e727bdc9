"""Damaged and read-only caches, each in a process of its own: some crash an unguarded driver."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from clexplore.runtime import disk_caches
from tests.helpers import python

SCRIPT = """
import numpy as np, clexplore as cx
x = np.ones(2, "f4")
cx.program("kernel void times(global float *x, float a) { x[get_global_id(0)] *= a; }").times(x, 3)
print(x.tolist())
"""
# Root may write anywhere unless it gives up its capabilities. Becoming another user would not do,
# since Python itself may be in root's home.
WITHOUT_CAPABILITIES = """
import ctypes
version_3, nothing = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
assert ctypes.CDLL(None).capset(version_3, nothing) == 0
"""


def warnings_with(cache, script=SCRIPT, **variables):
    variables = {"POCL_CACHE_DIR": None, "PYOPENCL_NO_CACHE": None, **variables}
    done = python("-c", script, XDG_CACHE_HOME=str(cache), **variables)
    assert done.stdout == "[3.0, 3.0]\n", done.stderr
    return done.stderr


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    assert "cache" not in warnings_with(folder)
    return folder


def test_a_sound_cache_is_left_alone(filled):
    assert "cache" not in warnings_with(filled)


@pytest.mark.parametrize(
    "damage",
    [lambda data: data[: len(data) // 2], lambda data: b"", lambda data: b"garbage!" * 400],
    ids=["cut short", "empty", "garbage"],
)
def test_damaged_files_are_named_and_passed_over(filled, tmp_path, damage):
    cache = shutil.copytree(filled, tmp_path / "cache")
    compiled = [*cache.glob("pocl/**/program.bc"), *cache.glob("pocl/**/*.so")]
    for file in [*compiled, *cache.glob("pytools/*.sqlite")]:
        file.write_bytes(damage(file.read_bytes()))
    said = warnings_with(cache)
    assert all(f"{file} in PoCL's build cache was damaged" in said for file in compiled)
    assert (f"{cache / 'pytools'} cannot be used" in said) == bool(damage(b"ab"))


def test_a_file_in_the_folders_place_is_named_and_passed_over(tmp_path):
    (file := tmp_path / "cache").write_text("mine")
    assert f"{file / 'pytools'} cannot be used" in warnings_with(file)
    assert file.read_text() == "mine"


def test_a_read_only_cache_is_named_and_passed_over(filled):
    script = WITHOUT_CAPABILITIES * (os.getuid() == 0) + SCRIPT
    with tempfile.TemporaryDirectory() as folder:
        cache = shutil.copytree(filled, Path(folder, "cache"))
        for path in (*cache.rglob("*"), cache, Path(folder)):
            path.chmod(0o555)
        said = warnings_with(cache, script)
    assert f"{cache / 'pytools'} is read-only" in said


def test_pyopencls_binaries_go_elsewhere_if_their_folder_is_unusable(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    (tmp_path / "pyopencl").touch()
    with pytest.warns(RuntimeWarning, match="pyopencl cannot be used"):
        assert os.access(disk_caches.binary_folder.__wrapped__(), os.W_OK)


def test_a_library_that_another_process_is_writing_is_left_alone(tmp_path):
    (folder := tmp_path / "smooth" / "128-1-1-goffs0").mkdir(parents=True)
    for name in ("smooth.so", "parallel_3SB5wG.so"):
        (folder / name).touch()
    assert list(disk_caches._compiled_files(str(tmp_path))) == [str(folder / "smooth.so")]
