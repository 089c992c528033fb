"""Group commit: all that was saved while one transaction was being synced goes into the next."""

import asyncio
import logging
import sqlite3
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, Generic, TypeAlias, TypeVar

from surefoot_server.store.database import Database

logger = logging.getLogger(__name__)

T = TypeVar("T")
# The key of a record that belongs to a run begins with the id of its top-level run.
Key: TypeAlias = tuple[Hashable, ...]

# How long a save may lie unwritten if nobody waits for it.
_LINGER = 0.005
_RETRY_AFTER = 0.25
# Past either, whoever saves more should wait for the disk first.
_BACKLOG_SAVES = 10_000
_BACKLOG_SECONDS = 0.05
# A quiet server syncs a batch this small on the loop, if the disk is this quick. Handing it to the
# thread and back would take about as long again.
_SMALL_SAVES = 16
_QUICK_SYNC = 0.001
_NUMBERS_RESERVED = 1_000_000
# Any other error is the fault of one record.
_FAULTS_OF_THE_DISK = (sqlite3.OperationalError, sqlite3.DatabaseError)


class WriteFailed(Exception):
    """The transaction was rolled back. Its saves are kept, and will be tried again."""


@dataclass(frozen=True, eq=False)
class Table(Generic[T]):
    statement: str
    # The statement's parameters for a record, as the record is when its batch is written.
    row: Callable[[T], tuple[object, ...]]


@dataclass(slots=True)
class Batch:
    records: defaultdict[Table[Any], dict[Key, Any]] = field(
        default_factory=lambda: defaultdict(dict)
    )
    # Each with whether it wants to hear of a failure, as against waiting it out.
    waiters: list[tuple[asyncio.Future[None], bool]] = field(default_factory=list)
    saves: int = 0
    since: float = 0


class Writer:
    """Statements run on the event loop, where they touch only memory, and COMMIT in a thread.

    In the thread, each statement would have to win Python's global lock back from a busy loop.
    Only a quiet server commits on the loop as well: see `_SMALL_SAVES`.
    """

    def __init__(
        self,
        database: Database,
        on_commit: Callable[[Batch], None],
        on_unwritable: Callable[[Key, Exception], None],
    ) -> None:
        """`on_unwritable` must `drop` the record, or no commit could ever succeed again."""
        self.failure: str | None = None
        # Whether the event loop is likely to have nothing else to do for a moment.
        self.is_quiet: Callable[[], bool] = lambda: False
        self._connection = database.writing
        self._on_commit = on_commit
        self._on_unwritable = on_unwritable
        self._last_key: Key = ()
        self._loop = asyncio.get_running_loop()
        self._thread = ThreadPoolExecutor(1, "commit") if database.path else None
        self._pending = Batch()
        self._writing: Batch | None = None
        self._timer: asyncio.Handle | None = None
        self._closed = False
        self._last_sync = _QUICK_SYNC
        (self._reserved,) = self._connection.execute("SELECT reserved FROM counter").fetchone()
        self._number: int = self._reserved

    def next_number(self) -> int:
        """Higher than any that has been committed, even before a restart."""
        self._number += 1
        return self._number

    def put(self, table: Table[T], key: Key, record: T) -> None:
        batch = self._pending
        records = batch.records[table]
        records.pop(key, None)  # Rows are written in the order of their last change.
        records[key] = record
        if not batch.saves:
            batch.since = time.monotonic()
            self._write_after(_LINGER if self._thread else 0)
        batch.saves += 1

    def unwritten(self, table: Table[T], key: Key) -> T | None:
        for batch in (self._pending, self._writing):
            if batch and table in batch.records and key in batch.records[table]:
                record: T = batch.records[table][key]
                return record
        return None

    def drop(self, unwanted: Callable[[Key, object], bool]) -> None:
        """Takes back saves. Call it as soon as WriteFailed is raised, before the next try."""
        for records in self._pending.records.values():
            for key in [key for key, record in records.items() if unwanted(key, record)]:
                del records[key]

    @property
    def backlogged(self) -> bool:
        batch = self._pending
        if batch.saves > _BACKLOG_SAVES:
            return True
        return bool(
            self._thread and batch.saves and time.monotonic() - batch.since > _BACKLOG_SECONDS
        )

    async def commit(self, or_fail: bool = False) -> None:
        """Waits until all saves so far are on disk: for ever if need be, unless `or_fail`."""
        batch = self._pending if self._pending.saves else self._writing
        if batch is None:
            return
        waiter = self._loop.create_future()
        batch.waiters.append((waiter, or_fail))
        if len(batch.waiters) == 1 and self.failure is None:
            self._write_after(0)
        await waiter

    def close(self) -> None:
        """Writes nothing more, just as a crash would."""
        self._closed = True
        if self._timer:
            self._timer.cancel()
        if self._thread:
            self._thread.shutdown()

    def _write_after(self, delay: float) -> None:
        if self._writing or self._closed:
            return
        if self._timer:
            self._timer.cancel()
        self._timer = self._loop.call_later(delay, self._write)

    def _write(self) -> None:
        batch = self._writing = self._pending
        self._pending, self._timer = Batch(), None
        try:
            self._execute(batch)
        except Exception as error:
            self._finish(error)
            if type(error) not in _FAULTS_OF_THE_DISK:
                self._on_unwritable(self._last_key, error)
            return
        is_quick = batch.saves <= _SMALL_SAVES and self._last_sync < _QUICK_SYNC
        if self._thread and not (is_quick and self.is_quiet()):
            self._thread.submit(lambda: self._loop.call_soon_threadsafe(self._finish, self._sync()))
        else:
            self._finish(self._sync())

    def _execute(self, batch: Batch) -> None:
        connection = self._connection
        connection.execute("BEGIN IMMEDIATE")
        for table, records in batch.records.items():
            connection.executemany(table.statement, self._rows(table, records))
        if self._number > self._reserved:
            self._reserved = self._number + _NUMBERS_RESERVED
            connection.execute("UPDATE counter SET reserved = ?", (self._reserved,))

    def _rows(self, table: Table[T], records: dict[Key, T]) -> Iterator[tuple[object, ...]]:
        for self._last_key, record in records.items():
            yield table.row(record)

    def _sync(self) -> Exception | None:
        began = time.monotonic()
        try:
            self._connection.commit()
        except sqlite3.Error as error:
            return error
        self._last_sync = time.monotonic() - began
        return None

    def _finish(self, error: Exception | None) -> None:
        batch, self._writing = self._writing, None
        assert batch
        if self._closed:
            return None
        if error:
            return self._keep_for_later(batch, error)
        if self.failure:
            logger.info("the database can be written again")
            self.failure = None
        for waiter, _ in batch.waiters:
            if not waiter.done():
                waiter.set_result(None)
        self._on_commit(batch)
        if self._pending.saves:
            self._write_after(0 if self._pending.waiters or not self._thread else _LINGER)
        return None

    def _keep_for_later(self, batch: Batch, error: Exception) -> None:
        self._connection.rollback()
        self._reserved = 0  # A reservation may have been rolled back with the rest.
        if self.failure is None:
            logger.error("the database cannot be written, so all work waits", exc_info=error)
        self.failure = str(error) if isinstance(error, sqlite3.Error) else "see the server's log"

        for table, records in self._pending.records.items():
            batch.records[table].update(records)
        waiters, batch.waiters = batch.waiters + self._pending.waiters, []
        for waiter, or_fail in waiters:
            if or_fail and not waiter.done():
                waiter.set_exception(WriteFailed(self.failure))
            elif not waiter.done():
                batch.waiters.append((waiter, or_fail))
        self._pending = batch
        self._write_after(_RETRY_AFTER)
