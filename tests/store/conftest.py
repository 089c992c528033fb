import pytest

from surefoot_server.clock import SystemClock
from surefoot_server.secrets import Secrets
from surefoot_server.store import Protection, SqliteDatabase, SqlStore
from surefoot_server.store.postgres import PostgresDatabase
from tests.engine.rig import sealer
from tests.services.databases import postgres  # noqa: F401
from tests.store.postgres import take_all_partitions

SECRET = "Zq7xK9mW-the-key"


@pytest.fixture(params=["sqlite", "postgres"])
async def open_store(request, tmp_path):
    """Opens the store. Opening it again is a crash of the last one."""
    protection, opened = Protection(Secrets({"KEY": SECRET}), sealer("k")), []
    url = request.param == "postgres" and request.getfixturevalue("postgres").url

    async def close():
        while opened:
            await opened.pop().close()

    async def open_store():
        await close()
        if url:
            database = await PostgresDatabase.open(url, protection.sealer)
        else:
            database = SqliteDatabase.open(tmp_path / "surefoot.db", protection)
        opened.extend([database, SqlStore(database, SystemClock(), protection)])
        if url:
            await take_all_partitions(opened[-1])
        return opened[-1]

    yield open_store
    await close()


@pytest.fixture
async def store(open_store):
    return await open_store()
