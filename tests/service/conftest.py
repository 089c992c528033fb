from functools import cache

import aiohttp
import pytest

from tests.cli.conftest import shell  # noqa: F401
from tests.service import rig
from tests.services import orchestrator
from tests.services.databases import new_postgres
from tests.services.ports import closed_port  # noqa: F401


def pytest_generate_tests(metafunc):
    if "server" in metafunc.fixturenames or metafunc.definition.get_closest_marker("both_stores"):
        metafunc.parametrize("store", ["sqlite", "postgres"], indirect=True)


@pytest.fixture(autouse=True)
def store(request, monkeypatch):
    """Has every orchestrator of the test use PostgreSQL, or else SQLite."""
    name = getattr(request, "param", "sqlite")
    if name == "postgres":
        monkeypatch.setenv("SUREFOOT_KEY", "the key of every node of the cluster")
        monkeypatch.setattr(orchestrator, "DATABASES", [cache(lambda _: new_postgres().url)])
    return name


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
