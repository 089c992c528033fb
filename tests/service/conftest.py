import aiohttp
import pytest

from tests.cli.conftest import shell  # noqa: F401
from tests.service import rig
from tests.services.ports import closed_port  # noqa: F401


@pytest.fixture
async def worker():
    async with rig.worker() as worker:
        yield worker


@pytest.fixture
async def server(tmp_path, worker):
    async with rig.service(tmp_path / "data", worker, http="127.0.0.1:0") as server:
        yield server


@pytest.fixture
def client(server):
    return server.client


@pytest.fixture
async def http(server):
    async with aiohttp.ClientSession(f"http://{server.http_address}") as session:
        yield session
