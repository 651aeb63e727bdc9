"""Finds OpenCL drivers, and says how to get one."""

import ctypes
import os
import site
import subprocess
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pyopencl as cl

from clexplore.muting import muted
from clexplore.runtime import disk_caches, forks
from clexplore.runtime.device import POCL

HOW_TO_GET_A_DEVICE = (
    "For a GPU, install its maker's driver. For the CPU, run `conda install -c conda-forge "
    "pocl-cpu pyopencl`, or on x86-64 install clexplore's extra `cpu` with pip. Then restart "
    "Python. `clexplore doctor` shows what was searched."
)


class Driver(NamedTuple):
    """A driver's library, the file or variable that names it, and why it does not load."""

    named_by: str
    library: str
    problem: str | None


@cache
def platforms() -> list[cl.Platform]:
    """The loader reads its settings at the first query, so they are completed before it."""
    if forks.is_child() and any(_is_loaded(library) for _, library in _libraries()):
        raise forks.fork_error()  # The parent used OpenCL, though not through clexplore.
    listed = [name for name in os.environ.get("OCL_ICD_FILENAMES", "").split(os.pathsep) if name]
    if extra := [library for library in _pip_runtimes() if library not in listed]:
        os.environ["OCL_ICD_FILENAMES"] = os.pathsep.join([*listed, *extra])
        if sys.platform == "win32":  # It finds a library's own libraries on the PATH.
            os.environ["PATH"] += os.pathsep + os.path.dirname(extra[0])
    try:
        with muted():
            found = list(cl.get_platforms())
    except cl.Error:  # This is how the loader says that there are none.
        return []
    forks.note_driver_started()
    if any(platform.name == POCL for platform in found):
        disk_caches.check_pocl_cache()
    disk_caches.check_invoker_cache()
    return found


def _pip_runtimes() -> list[str]:
    """Intel's wheel registers itself with a path from the machine that built it."""
    prefixes = sys.prefix, site.getuserbase()
    names = "lib/libintelocl.so", "Library/bin/intelocl64.dll"
    libraries = (Path(prefix, name) for prefix in prefixes for name in names)
    return [str(library) for library in libraries if os.path.exists(library)]


def searched() -> list[Path]:
    """The folders in which a loader looks for drivers' `.icd` files."""
    folders = [
        os.environ.get("OCL_ICD_VENDORS"),
        "/etc/OpenCL/vendors",
        Path(sys.prefix, "etc", "OpenCL", "vendors"),
        Path(cl.__file__).parent / ".libs",
    ]
    return list(dict.fromkeys(Path(folder) for folder in folders if folder))


def drivers() -> Iterator[Driver]:
    platforms()
    return (Driver(name, library, _load_problem(library)) for name, library in _libraries())


def _libraries() -> Iterator[tuple[str, str]]:
    """Each driver's library, after the variable or file that names it."""
    for library in filter(None, os.environ.get("OCL_ICD_FILENAMES", "").split(os.pathsep)):
        yield "OCL_ICD_FILENAMES", library
    for folder in searched():
        for file in sorted(folder.glob("*.icd")):
            library = file.read_text(errors="replace").strip()
            beside = folder / library
            yield str(file), str(beside) if os.path.exists(beside) else library


def _is_loaded(library: str) -> bool:
    try:
        return bool(library and ctypes.CDLL(library, os.RTLD_NOLOAD))
    except OSError:
        return False


def _load_problem(library: str) -> str | None:
    """Tried in a new process: two drivers that each bring their own LLVM abort a shared one."""
    command = [sys.executable, "-c", "import ctypes, sys; ctypes.CDLL(sys.argv[1])", library]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    return (
        (result.stderr.strip().rpartition("\n")[2] or "it crashes") if result.returncode else None
    )
