import pytest

from surefoot_server.clock import SystemClock
from surefoot_server.secrets import Secrets
from surefoot_server.store import Protection, SqliteDatabase, SqlStore
from tests.engine.rig import sealer

SECRET = "Zq7xK9mW-the-key"


@pytest.fixture(params=["sqlite"])
async def open_store(request, tmp_path):
    """Opens the store. Opening it again is a crash of the last one."""
    protection, opened = Protection(Secrets({"KEY": SECRET}), sealer("k")), []

    async def close():
        while opened:
            await opened.pop().close()

    async def open_store():
        await close()
        database = SqliteDatabase.open(tmp_path / "surefoot.db", protection)
        opened.extend([database, SqlStore(database, SystemClock(), protection)])
        return opened[-1]

    yield open_store
    await close()


@pytest.fixture
async def store(open_store):
    return await open_store()
