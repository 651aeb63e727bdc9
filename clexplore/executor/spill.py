"""What a device has no room for, in a temporary file that has no name."""

import tempfile
from collections.abc import Hashable
from typing import Any

import numpy as np

from clexplore.errors import DeviceMemoryError


class Spill:
    """Arrays by key. The system keeps them in memory while it has room, and else on disk."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._places: dict[Hashable, tuple[int, int]] = {}
        self._end = 0

    def write(self, key: Hashable, array: Any) -> None:
        """A key's array always has the same size."""
        if key not in self._places:
            self._places[key], self._end = (self._end, array.nbytes), self._end + array.nbytes
        try:
            self._file.seek(self._places[key][0])
            self._file.write(array)
        except OSError as error:
            raise DeviceMemoryError(
                f"The run could not spill to {tempfile.gettempdir()}: {error}. Set TMPDIR to a "
                "folder with more room."
            ) from None

    def read(self, key: Hashable) -> Any:
        start, size = self._places[key]
        self._file.seek(start)
        return np.frombuffer(self._file.read(size), np.uint8)

    def close(self) -> None:
        self._file.close()
