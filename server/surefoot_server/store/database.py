"""Opening the database."""

import sqlite3
from dataclasses import dataclass
from pathlib import Path

from surefoot_server.problems import refusal
from surefoot_server.store.migrations import migrate


@dataclass(frozen=True, slots=True)
class Database:
    writing: sqlite3.Connection
    # Sees only commits, and goes on working while one is being synced.
    reading: sqlite3.Connection
    # None in memory.
    path: Path | None

    @classmethod
    def open(cls, path: Path) -> "Database":
        try:
            path.touch(mode=0o600)  # SQLite gives its other files the same mode.
            writing = connect(path)
            try:
                writing.execute("PRAGMA journal_mode = WAL")
                writing.execute("PRAGMA synchronous = FULL")
                writing.execute("PRAGMA fullfsync = ON")  # On macOS a plain sync does not flush.
                writing.execute(f"PRAGMA journal_size_limit = {64 * 2**20}")
                migrate(writing)
                # Statements run on the event loop, which must not wait for another process.
                writing.execute("PRAGMA busy_timeout = 0")
            except BaseException:
                writing.close()
                raise
        except (OSError, sqlite3.Error) as error:
            hint = "Check the disk and the file's permissions, or restore a backup."
            raise refusal("unusable_database", f"cannot open {path}: {error}", hint) from None
        reading = connect(path)
        reading.text_factory = _text
        return cls(writing, reading, path)

    @classmethod
    def in_memory(cls) -> "Database":
        connection = connect(":memory:")
        migrate(connection)
        return cls(connection, connection, None)

    def close(self) -> None:
        self.reading.close()
        self.writing.close()


def _text(stored: bytes) -> str | bytes:
    """Damaged text stays bytes, so that it fails its own record and not the whole query."""
    try:
        return stored.decode()
    except UnicodeDecodeError:
        return stored


def connect(path: Path | str) -> sqlite3.Connection:
    return sqlite3.connect(path, isolation_level=None, check_same_thread=False)
