"""The file of a saved run: a zip archive of one JSON document."""

import json
import os
import secrets
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from clexplore.errors import Error, InputError, LimitError, MissingFileError, UsageError
from clexplore.records.values import decoded, encoded

FORMAT, VERSION, MEMBER = "clexplore run", 1, "run.json"
MOST_BYTES = 500_000_000


def path_of(file: object) -> Path:
    if not isinstance(file, str | os.PathLike):
        raise UsageError(f"A saved run needs a file's name, not a {type(file).__name__}.")
    if "\0" in os.fspath(file):
        raise InputError(f"A file's name cannot hold a NUL character, as {file!r} does.")
    return Path(file).expanduser()


def checked_place(file: object) -> Path:
    """Where a file can be written. A link stays, and what it points to is replaced."""
    path = path_of(file).resolve()
    if not os.path.isdir(path.parent):  # Unlike pathlib, this takes a name that is too long.
        raise MissingFileError(f"{path} cannot be written: there is no folder {path.parent}.")
    if os.path.exists(path) and not os.path.isfile(path):
        raise InputError(f"{path} is a folder or a device. Name a file.")
    return path


def write(file: object, fields: Mapping[str, Any]) -> None:
    """A reader sees the old file or the new one, and never a part."""
    path, document = checked_place(file), {name: encoded(x) for name, x in fields.items()}
    text = json.dumps({"format": FORMAT, "version": VERSION, **document}, allow_nan=False)
    if len(text) > MOST_BYTES:
        raise LimitError(f"This run's record is over the limit of {MOST_BYTES:,} bytes.")
    draft = path.with_name(f".{secrets.token_hex(8)}.part")
    try:
        with draft.open("xb") as stream:
            with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
                archive.writestr(MEMBER, text)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror or error}.") from error
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def opened(file: object) -> Iterator[dict[str, Any]]:
    """The fields. What goes wrong with them in the block is put down to the file."""
    path = path_of(file)
    if not os.path.isfile(path):
        raise MissingFileError(f"There is no file {path}.")
    try:
        document = _document(path)
        yield {name: decoded(stored) for name, stored in document.items()}
    except Error:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError) as error:
        raise InputError(f"{path} is not a saved run, or is cut short ({error}).") from error
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError) as error:
        raise InputError(f"{path} is a damaged saved run ({error!r}).") from error


def _document(path: Path) -> dict[str, Any]:
    with zipfile.ZipFile(path) as archive:
        is_ours = MEMBER in archive.namelist()
        if is_ours and archive.getinfo(MEMBER).file_size > MOST_BYTES:
            raise LimitError(f"{path} unpacks to over the limit of {MOST_BYTES:,} bytes.")
        document = json.loads(archive.read(MEMBER)) if is_ours else None
    if not isinstance(document, dict) or document.pop("format", None) != FORMAT:
        raise InputError(f"{path} is an archive, but not a saved run of clexplore's.")
    if (version := document.pop("version")) != VERSION:
        raise InputError(
            f"{path} has version {version!r} of the format, and this clexplore reads up to "
            f"{VERSION}. Install a newer clexplore."
        )
    return document
