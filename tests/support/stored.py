"""Looks into, and writes to, the SQLite store that the `serve` fixture uses."""

import sqlite3
from contextlib import closing


def query(tmp_path, statement, *values):
    with closing(sqlite3.connect(tmp_path / "sessions.db")) as database, database:
        return database.execute(statement, values).fetchall()


def stored_session(tmp_path):
    [(data,)] = query(tmp_path, "SELECT data FROM sessions")
    return data
