"""Stored results. SQLite commits each row whole, and lets several processes write at once."""

import json
import os
import sqlite3
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, Literal, NotRequired, TypedDict, cast

import platformdirs

from clexplore.errors import InputError, UsageError

FORMAT_VERSION = 1
_BUSY_SECONDS = 60
_STATUSES = ("ok", "wrong", "build failed", "launch failed", "crashed", "timed out")


class Measurement(TypedDict):
    """The measurement of one configuration."""

    status: str
    reason: str
    seconds: NotRequired[float]
    spread: NotRequired[float]
    answer: NotRequired[str]
    """Without `expect`: a key that all configurations with the same output share."""


class Store:
    """Rows by key. `place` is a file, None for the user's own, or False to store nothing."""

    def __init__(self, place: str | os.PathLike[str] | Literal[False] | None) -> None:
        default = (
            os.environ.get("CLEXPLORE_TUNING")
            or platformdirs.user_data_path("clexplore") / "tuning.sqlite"
        )
        chosen = default if place is None else place
        if chosen is not False and not isinstance(chosen, str | os.PathLike):
            raise UsageError(f"store is a file, None or False, not {place!r}.")
        # A database in memory would end with this call, which measures nothing twice.
        is_kept = chosen is not False and str(chosen) != ":memory:"
        self._path = Path(os.fspath(cast(str, chosen))).expanduser() if is_kept else None
        if self._path is None:
            return
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise self._unusable(error) from None
        ((version,),) = self._execute("PRAGMA user_version")
        if version > FORMAT_VERSION:
            raise InputError(
                f"{self._path} has format version {version}. Upgrade clexplore, or pass another "
                "store=."
            )
        self._execute("CREATE TABLE IF NOT EXISTS results (key TEXT PRIMARY KEY, row TEXT)")
        self._execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    def _unusable(self, cause: Exception) -> InputError:
        return InputError(
            f"{self._path} cannot hold tuning results: {cause}. Pass another file as store=, or "
            "store=False."
        )

    def _execute(self, statement: str, *values: str) -> list[Any]:
        if self._path is None:
            return []
        try:
            with closing(sqlite3.connect(self._path, _BUSY_SECONDS)) as connection, connection:
                return connection.execute(statement, values).fetchall()
        except (sqlite3.Error, UnicodeDecodeError) as error:  # Its message may quote the damage.
            raise self._unusable(error) from None

    def get(self, key: str) -> Measurement | None:
        """None if the row is absent or cannot be read, so that it is measured again."""
        rows = self._execute("SELECT row FROM results WHERE key = ?", key)
        try:
            row = json.loads(rows[0][0]) if rows else None
        except (ValueError, TypeError):
            return None
        return cast(Measurement, row) if isinstance(row, dict) else None

    def put(self, key: str, row: Mapping[str, object]) -> None:
        self._execute(
            "INSERT OR REPLACE INTO results VALUES (?, ?)", key, json.dumps(row, default=str)
        )


def is_whole(row: Measurement) -> bool:
    """A damaged row may still be JSON."""
    if row.get("status") not in _STATUSES:
        return False
    times = [row.get(name) for name in ("seconds", "spread") if row["status"] == "ok"]
    texts = row.get("reason"), row.get("answer", "")
    is_timed = all(isinstance(each, int | float) and each >= 0 for each in times)
    return is_timed and all(isinstance(each, str) for each in texts)
