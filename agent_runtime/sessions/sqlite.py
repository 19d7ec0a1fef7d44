"""Sessions in a SQLite file, for one machine."""

import asyncio
import secrets
import sqlite3
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from ..errors import Unavailable
from ..ports import Conflict, Stored

T = TypeVar("T")

_SCHEMA = """
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS sessions (
    name TEXT PRIMARY KEY, version TEXT NOT NULL, expires_at REAL NOT NULL, data BLOB NOT NULL
);
CREATE INDEX IF NOT EXISTS sessions_by_expiry ON sessions (expires_at);
"""


class SqliteStore:
    def __init__(self, path: Path) -> None:
        self._path = path
        # One thread owns the connection, and keeps the disk off the event loop.
        self._thread = ThreadPoolExecutor(1, "sqlite")

    async def load(self, name: str) -> Stored:
        query = "SELECT data, version, expires_at FROM sessions WHERE name = ?"
        row = await self._run(lambda: self._database.execute(query, [name]).fetchone())
        if row is None:
            return Stored()
        data, version, expires_at = row
        return Stored(data if expires_at > time.time() else None, version)

    async def save(self, name: str, data: bytes, version: object, expires_at: float) -> object:
        new_version = secrets.token_hex(8)

        def write() -> int:
            with self._database as database:
                row = [new_version, expires_at, data, name]
                if version is not None:
                    update = "UPDATE sessions SET version = ?, expires_at = ?, data = ? WHERE name = ? AND version = ?"
                    return database.execute(update, [*row, version]).rowcount
                # Each new session sweeps out the expired ones.
                database.execute("DELETE FROM sessions WHERE expires_at < ?", [time.time()])
                insert = "INSERT OR IGNORE INTO sessions (version, expires_at, data, name) VALUES (?, ?, ?, ?)"
                return database.execute(insert, row).rowcount

        if not await self._run(write):
            raise Conflict
        return new_version

    @cached_property
    def _database(self) -> sqlite3.Connection:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._path.touch(mode=0o600)
        database = sqlite3.connect(self._path)
        database.executescript(_SCHEMA)
        return database

    async def _run(self, work: Callable[[], T]) -> T:
        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, work)
        except (sqlite3.Error, OSError) as error:
            raise Unavailable(f"The session file {self._path} cannot be used: {error}") from None
