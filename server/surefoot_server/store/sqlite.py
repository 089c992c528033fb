"""SQLite, in a file or in memory."""

import asyncio
import shutil
import sqlite3
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Self

from surefoot_server.engine.ports import StoreUnavailable
from surefoot_server.problems import refusal
from surefoot_server.store import schema
from surefoot_server.store.codec import Protection
from surefoot_server.store.database import Operation, Row, Topics

# A small transaction is synced on the event loop if the disk is this quick. Handing it to the
# thread and back would take about as long again.
_QUICK_SYNC = 0.001
# Left free for the small records of all the other runs.
_RESERVE = 2 * 2**20
_NO_ROOM = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE, sqlite3.SQLITE_IOERR_SHMSIZE)


class SqliteDatabase:
    """Statements run on the event loop, where they touch only memory, and COMMIT in a thread.

    In the thread, each statement would have to win Python's global lock back from a busy loop.
    """

    def __init__(
        self, writing: sqlite3.Connection, reading: sqlite3.Connection, path: Path | None
    ) -> None:
        self.path = path
        self.is_shared = False
        self.topics = Topics()
        self.linger = 0.005 if path else 0.0
        self._writing = writing
        self._reading = reading
        self._thread = ThreadPoolExecutor(1, "commit") if path else None
        self._last_sync = _QUICK_SYNC
        reading.text_factory = _text

    @classmethod
    def open(cls, path: Path, protection: Protection) -> Self:
        """`protection` is for secrets that an earlier format stored in clear."""
        try:
            path.touch(mode=0o600)  # SQLite gives its other files the same mode.
            writing = connect(path)
            try:
                writing.execute("PRAGMA journal_mode = WAL")
                writing.execute("PRAGMA synchronous = FULL")
                writing.execute("PRAGMA fullfsync = ON")  # On macOS a plain sync does not flush.
                writing.execute(f"PRAGMA journal_size_limit = {64 * 2**20}")
                _bring_up_to_date(writing, protection)
                # Statements run on the event loop, which must not wait for another process.
                writing.execute("PRAGMA busy_timeout = 0")
                reading = connect(path)
                reading.execute("SELECT 1 FROM flows")  # Opens its files while it surely can.
            except BaseException:
                writing.close()
                raise
        except (OSError, sqlite3.Error) as error:
            hint = "Check the disk and the file's permissions, or restore a backup."
            raise refusal("unusable_database", f"cannot open {path}: {error}", hint) from None
        return cls(writing, reading, path)

    @classmethod
    def in_memory(cls, connection: sqlite3.Connection | None = None) -> Self:
        connection = connection or connect(":memory:")
        if not _format_of(connection):
            _create(connection)
        return cls(connection, connection, None)

    async def fetch(self, query: str, *values: object) -> list[Row]:
        try:
            return self._reading.execute(query, values).fetchall()
        except sqlite3.Error as error:
            raise _classified(error) from None

    async def transact(
        self, work: Operation, is_small: bool = False, epoch: int | None = None
    ) -> None:
        transaction = _Transaction(self._writing)
        try:
            try:
                self._writing.execute("BEGIN IMMEDIATE")
                await work(transaction)
                if self._thread and not (is_small and self._last_sync < _QUICK_SYNC):
                    await asyncio.get_running_loop().run_in_executor(self._thread, self._commit)
                else:
                    self._commit()
            except Exception:
                self._writing.rollback()
                raise
        except sqlite3.Error as error:
            raise _classified(error) from None
        self.topics.publish(transaction.topics)

    def has_room_for(self, size: int) -> bool:
        # It is written to the log first, and then copied into the database.
        return not self.path or shutil.disk_usage(self.path).free >= 2 * size + _RESERVE

    async def copy_to(self, target: Path) -> None:
        def copy(source: Path) -> None:
            with closing(connect(source)) as original, closing(connect(target)) as copied:
                original.backup(copied)

        assert self.path
        await asyncio.to_thread(copy, self.path)

    async def close(self) -> None:
        if self._thread:
            self._thread.shutdown()
        self._reading.close()
        self._writing.close()

    def _commit(self) -> None:
        began = time.monotonic()
        self._writing.commit()
        self._last_sync = time.monotonic() - began


class _Transaction:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self.topics: dict[str, None] = {}
        self._connection = connection

    async def fetch(self, query: str, *values: object) -> list[Row]:
        return self._connection.execute(query, values).fetchall()

    def execute(self, statement: str, *values: object) -> None:
        self._connection.execute(statement, values)

    def execute_many(self, statement: str, rows: Sequence[Row]) -> None:
        self._connection.executemany(statement, rows)

    def lock(self, name: str) -> None:
        """SQLite has only one writer."""

    def notify(self, *topics: str) -> None:
        self.topics.update(dict.fromkeys(topics))


def connect(path: Path | str) -> sqlite3.Connection:
    return sqlite3.connect(path, isolation_level=None, check_same_thread=False)


def _format_of(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def _bring_up_to_date(connection: sqlite3.Connection, protection: Protection) -> None:
    found = _format_of(connection)
    schema.refuse_newer(found)
    if not found:
        _create(connection)
    elif found < schema.FORMAT:
        from surefoot_server.store.upgrade import upgrade  # Slow to load, and seldom needed.

        upgrade(connection, protection)


def _create(connection: sqlite3.Connection) -> None:
    connection.executescript(f"BEGIN; {schema.FOR_SQLITE}; COMMIT")


def _classified(error: sqlite3.Error) -> Exception:
    code = getattr(error, "sqlite_errorcode", None)
    is_passing = type(error) in (sqlite3.OperationalError, sqlite3.DatabaseError)
    if not is_passing or code == sqlite3.SQLITE_ERROR:
        return error
    if code in _NO_ROOM:
        hint = "Make room on the disk that holds the data folder. Work goes on by itself."
        return StoreUnavailable("disk_full", str(error), hint)
    if code and code & 0xFF in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
        hint = "End the other program that has the database open. Work goes on by itself."
    else:
        hint = "Check the disk, and the data folder's permissions. Work goes on by itself."
    return StoreUnavailable("database_unavailable", str(error), hint)


def _text(stored: bytes) -> str | bytes:
    """Damaged text stays bytes, so that it fails its own record and not the whole query."""
    try:
        return stored.decode()
    except UnicodeDecodeError:
        return stored
