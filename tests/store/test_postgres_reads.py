import asyncio

from surefoot_server.secrets import Sealer
from surefoot_server.store.postgres import PostgresDatabase
from tests.services.databases import postgres  # noqa: F401


async def test_a_read_that_is_cancelled_as_it_gets_its_connection_ends(postgres):  # noqa: F811
    """Or its task would go on, and hold up the server's stop."""
    database = await PostgresDatabase.open(postgres.url, Sealer(["k" * 32]))
    try:
        for turns in range(6):
            reads = [asyncio.create_task(database.fetch("SELECT 1")) for _ in range(20)]
            await reads[0]
            for _ in range(turns):
                await asyncio.sleep(0)
            cancelled = [read for read in reads if read.cancel()]
            await asyncio.wait(reads)
            assert all(read.cancelled() for read in cancelled)
        assert await database.fetch("SELECT 1") == [(1,)]
    finally:
        await database.close()
