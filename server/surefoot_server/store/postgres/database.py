"""`store.database.Database` on PostgreSQL."""

import asyncio
import logging
import os
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import psycopg
from psycopg import errors
from psycopg_pool import AsyncConnectionPool

from surefoot_server.engine.ports import NotOwned
from surefoot_server.secrets import Sealer
from surefoot_server.store.database import Operation, Row, Topics
from surefoot_server.store.postgres import connecting, setup, transfer
from surefoot_server.store.postgres.notifications import announce, listen
from surefoot_server.store.postgres.statements import (
    PostgresTransaction,
    bound,
    for_psycopg,
    from_database,
    to_database,
)
from surefoot_server.tasks import Tasks

logger = logging.getLogger(__name__)

_MOST_READERS = 6
_READER_WITHIN = 3.0
_RECONNECT_EVERY = 0.2
# Another node wrote the same key at the same time. The next try sees what it wrote.
_CONFLICTS = (errors.UniqueViolation, errors.DeadlockDetected)
_TRIES = 3

# The pool reports each connection that it loses, and the writer already says what is wrong.
logging.getLogger("psycopg.pool").setLevel(logging.ERROR)


class PostgresDatabase:
    is_shared = True
    linger = 0.005
    path = None

    def __init__(self, parameters: dict[str, Any]) -> None:
        self.topics = Topics()
        self._parameters = parameters
        # Names this process's row in `commits`, which holds the number of its last commit.
        self._writer = os.urandom(8).hex()
        self._number = 0
        self._connection: psycopg.AsyncConnection[Any] | None = None
        self._tasks = Tasks()
        self._readers: AsyncConnectionPool[psycopg.AsyncConnection[Any]] = AsyncConnectionPool(
            kwargs=parameters,
            min_size=1,
            max_size=_MOST_READERS,
            open=False,
            configure=_set_up,
            timeout=_READER_WITHIN,
            reconnect_timeout=1,
        )

    @classmethod
    async def open(cls, url: str, sealer: Sealer, insecure: bool = False) -> Self:
        database = cls(connecting.parameters(url, insecure))
        try:
            connection = await database._writing()
            async with connection.transaction():
                await setup.prepare(connection, sealer)
                await connection.execute("INSERT INTO commits VALUES (%s, 0)", [database._writer])
            await database._readers.open()
        except BaseException as error:
            await database.close()
            raise (
                connecting.unusable(error) if isinstance(error, psycopg.Error) else error
            ) from None
        database._tasks.spawn(listen(database._parameters, database._writer, database.topics))
        return database

    async def fetch(self, query: str, *values: object) -> list[Row]:
        task = asyncio.current_task()
        assert task
        cancellations = task.cancelling()
        try:
            connection = await self._readers.getconn()
            try:
                # The pool waits with `wait_for`, which in Python 3.11 loses a cancellation that
                # comes with the connection.
                if task.cancelling() > cancellations:
                    raise asyncio.CancelledError
                cursor = await connection.execute(
                    for_psycopg(query), list(map(to_database, values))
                )
                return list(map(from_database, await cursor.fetchall()))
            finally:
                await self._readers.putconn(connection)
        except psycopg.Error as error:
            raise connecting.classified(error) from None

    async def transact(
        self, work: Operation, is_small: bool = False, epoch: int | None = None
    ) -> None:
        try:
            for _ in range(_TRIES - 1):
                with suppress(*_CONFLICTS):
                    return await self._transact(work, epoch)
            return await self._transact(work, epoch)
        except psycopg.Error as error:
            if error.sqlstate == setup.LEASE_LOST:
                raise NotOwned from None
            raise connecting.classified(error) from None

    def has_room_for(self, size: int) -> bool:
        return True  # PostgreSQL does not say.

    async def copy_to(self, target: Path) -> None:
        try:
            await asyncio.to_thread(transfer.copy_out, self._parameters, target)
        except psycopg.Error as error:
            raise connecting.classified(error) from None

    async def close(self) -> None:
        await self._tasks.close()
        await self._readers.close(timeout=1)
        if self._connection:
            await self._connection.close()

    async def _transact(self, work: Operation, epoch: int | None) -> None:
        connection = await self._writing()

        async def send(message: str) -> list[Row]:
            cursor = await connection.execute(message.encode(), prepare=False)
            while cursor.nextset():
                pass
            return await cursor.fetchall() if cursor.description else []

        self._number += 1
        opening = bound("BEGIN; SELECT begin_commit(?, ?, ?)", [self._writer, self._number, epoch])
        transaction = PostgresTransaction(send, opening)
        is_committing = False
        try:
            await work(transaction)
            announce(transaction, self._writer)
            is_committing = True
            await transaction.fetch("COMMIT")
        except Exception:
            if not (is_committing and connection.broken and await self._was_committed()):
                await self._roll_back(connection)
                raise
        self.topics.publish(transaction.topics)

    async def _was_committed(self) -> bool:
        """Looks up a commit whose answer was lost, however long the database stays away."""
        logger.warning("the answer to a commit was lost, so it is looked up")
        while True:
            try:
                connection = await self._writing()
                cursor = await connection.execute(
                    _SETTLE, {"writer": self._writer, "n": self._number}
                )
                ((settled,),) = await cursor.fetchall()
            except psycopg.Error:
                await asyncio.sleep(_RECONNECT_EVERY)
            else:
                was_committed = bool(settled == self._number + 1)
                self._number += 2
                return was_committed

    async def _roll_back(self, connection: psycopg.AsyncConnection[Any]) -> None:
        try:
            await connection.rollback()
        except psycopg.Error:
            await connection.close()

    async def _writing(self) -> psycopg.AsyncConnection[Any]:
        if self._connection is None or self._connection.closed:
            self._connection = await connecting.connect(self._parameters)
        return self._connection


# Leaves n + 1 if commit n is in, and n + 2 if not, which also keeps it from getting in later.
# Sending this again changes nothing, so its own answer may be lost too.
_SETTLE = """
    UPDATE commits SET number =
        CASE WHEN number IN (%(n)s, %(n)s + 1) THEN %(n)s + 1 ELSE %(n)s + 2 END
    WHERE writer = %(writer)s RETURNING number"""


async def _set_up(connection: psycopg.AsyncConnection[Any]) -> None:
    await connection.execute(connecting.SET_UP_SESSION)
