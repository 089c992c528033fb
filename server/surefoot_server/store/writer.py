"""Group commit: all that was saved while one transaction was being synced goes into the next.

This is the only place that decides whether a request is refused, and it does so only while the
request is in no transaction. So what was refused never happens, whatever the timing.
"""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol

from surefoot_server.engine.ports import Clock, NotOwned, StoreUnavailable, sleep
from surefoot_server.engine.state import RequestKey
from surefoot_server.problems import Refused
from surefoot_server.store import requests
from surefoot_server.store.database import Database, Operation, Row, Transaction
from surefoot_server.store.ownership import Ownership
from surefoot_server.store.requests import Receipt
from surefoot_server.store.rows import Write
from surefoot_server.tasks import Tasks

logger = logging.getLogger(__name__)

# A fault that lasts longer than this makes requests be refused.
_PATIENCE = 0.5
_RETRY_AFTER = 0.1
_SMALL_ROWS = 16
# A database on the network that takes this long over a transaction counts as away.
_SILENCE = 3.0


class Source(Protocol):
    """A run's state, as the writer sees it."""

    delayed_at: float

    def collect(self) -> "Save": ...
    def written(self, save: "Save") -> None: ...
    def rejected(self, error: Exception) -> None:
        """None of its saves that are still unwritten will ever be."""


@dataclass(eq=False, slots=True)
class Save:
    """One run's changes, encoded, so that every try writes the same."""

    source: Source
    writes: list[Write]
    operations: list[Operation]
    topics: list[str]
    callbacks: list[Callable[[], None]]
    # Kept in memory until they are on disk, so that loading them does not give old rows.
    records: object


@dataclass(eq=False, slots=True)
class _Request:
    work: Callable[[Transaction], Awaitable[Receipt]]
    keys: Sequence[RequestKey]
    answer: asyncio.Future[Receipt]
    result: Receipt | Refused = field(default_factory=Receipt)


class Writer:
    def __init__(
        self,
        database: Database,
        clock: Clock,
        ownership: Ownership,
        on_lease_lost: Callable[[], None],
    ) -> None:
        self._ownership = ownership
        self._on_lease_lost = on_lease_lost
        # The fault that keeps the database from being written, if there is one.
        self.failure: StoreUnavailable | None = None
        self._database = database
        self._clock = clock
        self._loop = asyncio.get_running_loop()
        self._dirty: dict[Source, None] = {}
        self._saves: list[Save] = []
        self._requests: list[_Request] = []
        self._barriers: list[asyncio.Future[None]] = []
        self._failing_since = 0.0
        self._watchdog: asyncio.Handle | None = None
        self._wanted = asyncio.Event()
        self._timer: asyncio.Handle | None = None
        self._tasks = Tasks()
        self._tasks.supervise("writer", self._write_for_ever)

    def mark(self, source: Source) -> None:
        """The source has changes, which are to be written soon."""
        self._dirty[source] = None
        if not self._database.linger:
            self._wanted.set()
        elif self._timer is None:
            self._timer = self._loop.call_later(self._database.linger, self._wanted.set)

    def hurry(self) -> None:
        self._wanted.set()

    async def flush(self) -> None:
        if self._dirty or self._saves:
            self._barriers.append(barrier := self._loop.create_future())
            self._wanted.set()
            await barrier

    async def request(
        self, work: Callable[[Transaction], Awaitable[Receipt]], keys: Sequence[RequestKey] = ()
    ) -> Receipt:
        """Carries it out unless one of its keys is known. Raises Refused or StoreUnavailable.

        `work` may be tried several times. If it refuses, it must do so before it writes.
        """
        self._requests.append(request := _Request(work, keys, self._loop.create_future()))
        self._wanted.set()
        try:
            return await request.answer
        except StoreUnavailable:
            with suppress(StoreUnavailable):
                if earlier := await requests.earlier(self._database, keys):
                    return earlier
            raise

    async def run(self, operation: Operation) -> None:
        """For the server's own changes, which need no receipt."""

        async def work(transaction: Transaction) -> Receipt:
            await operation(transaction)
            return Receipt()

        await self.request(work)

    async def execute(self, statement: str, *values: object, topics: Sequence[str] = ()) -> None:
        async def operation(transaction: Transaction) -> None:
            transaction.execute(statement, *values)
            transaction.notify(*topics)

        await self.run(operation)

    async def close(self) -> None:
        """Writes nothing more, just as a crash would."""
        if self._timer:
            self._timer.cancel()
        await self._tasks.close()

    async def _write_for_ever(self) -> None:
        self._wanted.set()
        while True:
            await self._wanted.wait()
            self._wanted.clear()
            barriers = self._barriers[:]
            self._collect()
            try:
                if self._saves or self._requests or self.failure:
                    await self._write(self._saves[:], self._requests[:])
            except StoreUnavailable as failure:
                self._note_failure(failure)
                await sleep(self._clock, _RETRY_AFTER)
                self._wanted.set()
                continue
            if self.failure:
                logger.info("the database can be written again")
                self.failure = None
            del self._barriers[: len(barriers)]
            for barrier in barriers:
                if not barrier.done():
                    barrier.set_result(None)

    def _collect(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        for source in list(self._dirty):
            try:
                self._saves.append(source.collect())
            except (OSError, MemoryError):  # Not the run's fault, and this task is started again.
                raise
            except Exception as error:
                self._reject(source, error)
            self._dirty.pop(source, None)

    async def _write(self, saves: list[Save], waiting: list[_Request]) -> None:
        """`saves` and `waiting` are the first of those that are unwritten."""
        rows = sum(len(save.writes) for save in saves)
        is_small = len(saves) + len(waiting) == 1 and rows <= _SMALL_ROWS
        try:
            await self._transact(saves, waiting, is_small)
        except NotOwned:
            self._saves.clear()
            self._dirty.clear()
            self._on_lease_lost()
            await self._write([], waiting)  # Requests need no lease.
            return
        except (StoreUnavailable, MemoryError):
            raise
        except Exception as error:
            await self._isolate(saves, waiting, error)
            return
        del self._saves[: len(saves)], self._requests[: len(waiting)]
        for save in saves:
            if self.failure:
                save.source.delayed_at = self._clock.now()
            save.source.written(save)
        for request in waiting:
            _answer(request, request.result)

    async def _transact(self, saves: list[Save], waiting: list[_Request], is_small: bool) -> None:
        def note_silence() -> None:
            hint = "Work goes on when it is back."
            failure = StoreUnavailable("database_unavailable", "it does not answer", hint)
            self._note_failure(failure, in_flight=len(waiting))
            self._watchdog = self._loop.call_later(_RETRY_AFTER, note_silence)

        if self._database.linger and self._database.is_shared:
            self._watchdog = self._loop.call_later(_SILENCE, note_silence)
        try:
            work = partial(_apply, saves=saves, waiting=waiting)
            await self._database.transact(work, is_small, self._ownership.epoch)
        finally:
            if self._watchdog:
                self._watchdog.cancel()

    async def _isolate(self, saves: list[Save], waiting: list[_Request], error: Exception) -> None:
        """Finds out whose fault the error is, by writing each on its own."""
        if len(saves) + len(waiting) > 1:
            for save in saves:
                if self._saves and self._saves[0] is save:
                    await self._write([save], [])
            for request in waiting:
                if self._requests and self._requests[0] is request:
                    await self._write([], [request])
        elif saves:
            self._reject(saves[0].source, error)
        elif waiting:
            _answer(self._requests.pop(0), error)

    def _reject(self, source: Source, error: Exception) -> None:
        self._saves[:] = [save for save in self._saves if save.source is not source]
        self._dirty.pop(source, None)
        source.rejected(error)

    def _note_failure(self, failure: StoreUnavailable, in_flight: int = 0) -> None:
        """The first `in_flight` requests may yet be committed, so they are not refused."""
        now = self._clock.now()
        if self.failure is None:
            details = {"problem": str(failure)}
            logger.error("the database cannot be written, so all work waits", extra=details)
            self._failing_since = now
        self.failure = failure
        for save in self._saves:
            save.source.delayed_at = now
        if now - self._failing_since >= _PATIENCE:
            for request in self._requests[in_flight:]:
                _answer(request, StoreUnavailable(failure.code, str(failure), failure.hint))
            del self._requests[in_flight:]


async def _apply(transaction: Transaction, saves: list[Save], waiting: list[_Request]) -> None:
    rows: defaultdict[str, list[Row]] = defaultdict(list)
    for save in saves:
        for statement, row in save.writes:
            rows[statement].append(row)
        transaction.notify(*save.topics)
    for statement, many in rows.items():
        transaction.execute_many(statement, many)
    for save in saves:
        for operation in save.operations:
            await operation(transaction)

    known = await requests.find(transaction, [key for it in waiting for key in it.keys])
    for request in waiting:
        try:
            request.result = await requests.once(transaction, request.work, request.keys, known)
        except Refused as refused:
            request.result = refused


def _answer(request: _Request, result: Receipt | Exception) -> None:
    if request.answer.done():
        return
    if isinstance(result, Exception):
        request.answer.set_exception(result)
    else:
        request.answer.set_result(result)
