"""Checks the build caches on disk before PoCL and pyopencl use them.

Neither checks its own. PoCL lists no device if it cannot write its cache, and crashes on a file
that was cut short. pyopencl fails on a damaged database, and waits a minute for a lock that it
cannot create. So a damaged file is deleted, and a temporary folder replaces an unusable one.
"""

import atexit
import os
import shutil
import sqlite3
import struct
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import cache
from pathlib import Path
from typing import BinaryIO

import platformdirs

from clexplore.errors import warn

RECENT_PROGRAMS = 100
"""How many of PoCL's programs are checked at each start. `clexplore doctor` checks them all."""


def pocl_folder() -> Path:
    if named := os.environ.get("POCL_CACHE_DIR"):
        return Path(named)
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "pocl/kcache")


def invoker_folder() -> Path:
    """Where pyopencl keeps, through pytools, the Python code that sets kernels' arguments."""
    return platformdirs.user_cache_path("pytools", "pytools")


def check_pocl_cache(most_programs: int | None = RECENT_PROGRAMS) -> None:
    """PoCL reads POCL_CACHE_DIR when it first lists its devices, so this must come before."""
    folder = pocl_folder()
    try:
        _require_writable(folder)
        for program in _programs_by_last_use(folder)[:most_programs]:
            for file in filter(_is_damaged, _compiled_files(program)):
                Path(file).unlink(missing_ok=True)
                warn(f"{file} in PoCL's build cache was damaged, and is deleted.", RuntimeWarning)
    except OSError as error:
        os.environ["POCL_CACHE_DIR"] = _stand_in(folder, error)


def check_invoker_cache() -> None:
    """pyopencl opens this cache once, when it imports its module `invoker`."""
    folder, version = invoker_folder(), ".".join(map(str, sys.version_info))
    try:
        _require_writable(folder)
        for database in folder.glob(f"*pyopencl-invoker*{version}.sqlite"):
            _require_sound(database)
    except OSError as error:
        before = os.environ.get("XDG_CACHE_HOME")
        os.environ["XDG_CACHE_HOME"] = _stand_in(folder, error)
        try:
            import pyopencl.invoker  # noqa: F401
        finally:
            del os.environ["XDG_CACHE_HOME"]
            os.environ.update({} if before is None else {"XDG_CACHE_HOME": before})


@cache
def binary_folder() -> str | None:
    """Where pyopencl is to keep binaries for a driver with no cache. None is its own choice."""
    folder = platformdirs.user_cache_path("pyopencl", "pyopencl")
    try:
        for each in (folder, *folder.glob("pyopencl-compiler-cache-*")):
            _require_writable(each)
    except OSError as error:
        return _stand_in(folder, error)
    return None


def _stand_in(folder: Path, problem: OSError) -> str:
    warn(
        f"The build cache {folder} cannot be used ({problem}), so builds are not kept after this "
        "process. Delete it, or set XDG_CACHE_HOME to a folder that you can write.",
        RuntimeWarning,
    )
    temporary, owner = tempfile.mkdtemp(prefix="clexplore-cache-"), os.getpid()
    atexit.register(lambda: os.getpid() == owner and shutil.rmtree(temporary, ignore_errors=True))
    return temporary


def _require_writable(folder: str | Path) -> None:
    if not os.path.isdir(folder):
        os.makedirs(folder, exist_ok=True)
    if not os.access(folder, os.W_OK | os.X_OK):
        raise PermissionError(f"{folder} is read-only")


def _require_sound(database: Path) -> None:
    if not os.access(database, os.R_OK | os.W_OK):
        raise PermissionError(f"{database.name} is read-only")
    try:
        with closing(sqlite3.connect(database, timeout=0)) as connection:
            (verdict,) = connection.execute("PRAGMA quick_check(1)").fetchone()
    except sqlite3.Error as error:
        verdict = "ok" if error.sqlite_errorcode == sqlite3.SQLITE_BUSY else error
    if verdict != "ok":
        raise OSError(f"{database.name} is damaged: {verdict}")


def _programs_by_last_use(folder: Path) -> list[str]:
    """Each program has a folder, inside one that is named by two letters of its hash."""
    used: dict[str, float] = {}
    for group in os.scandir(folder):
        if len(group.name) == 2 and group.is_dir():
            _require_writable(group.path)
            for program in os.scandir(group):
                with suppress(FileNotFoundError, NotADirectoryError):
                    used[program.path] = os.stat(f"{program.path}/last_accessed").st_mtime
    return sorted(used, key=used.__getitem__, reverse=True)


def _compiled_files(program: str) -> Iterator[str]:
    """A kernel's library has its name. Any other is a temporary that a process may be writing."""
    for folder, _, names in os.walk(program):
        library = f"{Path(folder).parent.name}.so" if sys.platform == "linux" else None
        for name in names:
            if name in ("program.bc", library):
                yield os.path.join(folder, name)


def _is_damaged(path: str) -> bool:
    """Whether the file has the wrong header, or is shorter than its header says."""
    try:
        with open(path, "rb", buffering=0) as file:
            size = os.fstat(file.fileno()).st_size
            return not (_is_whole_elf if path.endswith(".so") else _is_whole_bitcode)(file, size)
    except FileNotFoundError:  # Another process deleted it first.
        return False


def _is_whole_elf(file: BinaryIO, size: int) -> bool:
    """The table of sections comes last. Only the 64-bit little-endian form is looked into."""
    header = file.read(64)
    if len(header) < 64 or not header.startswith(b"\x7fELF\x02\x01"):
        return len(header) == 64 and header.startswith(b"\x7fELF")
    start, entry_size, count = struct.unpack_from("<Q10xHH", header, 40)
    return bool(start + entry_size * count <= size)


def _is_whole_bitcode(file: BinaryIO, size: int) -> bool:
    """LLVM bitcode is a series of blocks, each with its length in words as its second word."""
    if (magic := file.read(4)) != b"BC\xc0\xde":
        return magic == b"\xde\xc0\x17\x0b"  # Apple's wrapper.
    end = 4
    while len(header := file.read(8)) == 8 and any(header):
        end = file.seek(4 * int.from_bytes(header[4:], "little"), os.SEEK_CUR)
    return 4 < end == size
