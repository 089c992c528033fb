"""PostgreSQL for one store at a time."""

import asyncio
from functools import cache

import psycopg

from surefoot_server.secrets import Sealer
from surefoot_server.store import leases, schema
from surefoot_server.store.database import Topics
from surefoot_server.store.postgres import PostgresDatabase, connecting, statements


async def take_all_partitions(store):
    """As the only node does, once the lease of the last has run out."""
    share = None

    async def operation(transaction):
        nonlocal share
        transaction.execute("DELETE FROM nodes")
        epoch = await leases.join(transaction, "test", "", "", "")
        share = await leases.renew(transaction, epoch, 0, expel=False)

    await store.writer.run(operation)
    store.ownership.add(share.gained)


@cache
def _create_tables(url):
    async def create():
        await (await PostgresDatabase.open(url, Sealer(["k" * 32]))).close()

    asyncio.run(create())


class BlockingPostgres:
    """Sends the real statements without ever yielding, as virtual time needs. It starts empty."""

    is_shared = True
    linger = 0

    def __init__(self, url, on_commit):
        _create_tables(url)
        self.topics = Topics()
        self.connection = psycopg.connect(**connecting.parameters(url))
        self.connection.execute(connecting.SET_UP_SESSION)
        self.connection.execute(";".join(f"DELETE FROM {table}" for table in schema.COLUMNS))
        self._on_commit = on_commit

    async def fetch(self, query, *values):
        values = list(map(statements.to_database, values))
        cursor = self.connection.execute(statements.for_psycopg(query), values)
        return list(map(statements.from_database, cursor))

    async def transact(self, work, is_small=False, epoch=None):
        transaction = statements.PostgresTransaction(self._send)
        try:
            await work(transaction)
            await transaction.fetch("SELECT")
        except Exception:
            self.connection.rollback()
            raise
        self._on_commit(self.connection.commit)
        self.topics.publish(transaction.topics)

    def has_room_for(self, size):
        return True

    async def _send(self, message):
        cursor = self.connection.execute(message.encode(), prepare=False)
        while cursor.nextset():
            pass
        return cursor.fetchall() if cursor.description else []
