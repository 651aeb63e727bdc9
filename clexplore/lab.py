"""`clexplore lab`: the tutorials, in a folder of the user's, in JupyterLab."""

import os
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from clexplore.errors import InputError

DEFAULT_FOLDER = "~/clexplore-tutorials"


def tutorials() -> list[Path]:
    """The tutorial notebooks. A wheel has them inside the package, and a checkout beside it."""
    package = Path(__file__).parent
    return sorted(package.glob("tutorials/*.ipynb")) or sorted(
        package.parent.glob("notebooks/*.ipynb")
    )


def copy_tutorials(folder: Path) -> None:
    """Copy the tutorials that `folder` lacks. The others stay, since they may have been edited."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for tutorial in tutorials():
            with suppress(FileExistsError), (folder / tutorial.name).open("xb") as copy:
                copy.write(tutorial.read_bytes())
    except OSError as error:
        raise InputError(
            f"The tutorials cannot go in {folder}: {error.strerror}. Name another folder."
        ) from None


def open_lab(folder: Path, options: Sequence[str]) -> NoReturn:
    """Copy the tutorials, and replace this process with JupyterLab, which gets `options`."""
    folder = folder.expanduser().absolute()
    copy_tutorials(folder)
    print(f"The tutorials are in {folder}. Delete one to get it afresh.", flush=True)
    os.chdir(folder)
    first = f"--LabApp.default_url=/lab/tree/{tutorials()[0].name}"
    command = [sys.executable, "-m", "jupyterlab", first, *options]
    if sys.platform == "win32":  # Its exec returns to the prompt, and splits arguments at spaces.
        sys.exit(subprocess.call(command))
    os.execv(sys.executable, command)
