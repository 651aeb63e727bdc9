"""Stored results. SQLite commits each row whole, and lets several processes write at once."""

import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

import platformdirs

from clexplore.errors import InputError

FORMAT_VERSION = 1
_BUSY_SECONDS = 60


class Store:
    """`place` is a file, None for the user's own, or False to store nothing."""

    def __init__(self, place: Any) -> None:
        default = (
            os.environ.get("CLEXPLORE_TUNING")
            or platformdirs.user_data_path("clexplore") / "tuning.sqlite"
        )
        self._path = None if place is False else Path(default if place is None else place)
        if self._path is None:
            return
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            ((version,),) = self._execute("PRAGMA user_version")
            if version <= FORMAT_VERSION:
                self._execute("CREATE TABLE IF NOT EXISTS results (key TEXT PRIMARY KEY, row TEXT)")
                self._execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        except (OSError, sqlite3.Error) as error:
            raise InputError(
                f"{self._path} cannot hold tuning results: {error}. Pass another store=."
            ) from None
        if version > FORMAT_VERSION:
            raise InputError(
                f"{self._path} has format version {version}. Upgrade clexplore, or pass another "
                "store=."
            )

    def _execute(self, statement: str, *values: str) -> list[Any]:
        if self._path is None:
            return []
        with closing(sqlite3.connect(self._path, _BUSY_SECONDS)) as connection, connection:
            return connection.execute(statement, values).fetchall()

    def get(self, key: str) -> Any:
        rows = self._execute("SELECT row FROM results WHERE key = ?", key)
        return json.loads(rows[0][0]) if rows else None

    def put(self, key: str, row: dict[str, Any]) -> None:
        self._execute(
            "INSERT OR REPLACE INTO results VALUES (?, ?)", key, json.dumps(row, default=str)
        )
