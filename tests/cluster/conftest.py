from contextlib import AsyncExitStack

import pytest

from surefoot_server import cluster
from surefoot_server.store import leases
from tests.cli.conftest import shell  # noqa: F401
from tests.recovery.link import open_link
from tests.service import rig
from tests.services.databases import postgres  # noqa: F401
from tests.services.polling import eventually
from tests.services.web import site  # noqa: F401

KEY = "the key of every node of the cluster"
TOKEN = "for-every-node"


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("SUREFOOT_KEY", KEY)


@pytest.fixture
async def worker():
    async with rig.worker() as worker:
        yield worker


class Nodes:
    """Orchestrators on the test's event loop, each with its own link to the database."""

    def __init__(self, stack, database, worker, folder):
        self._stack, self._database, self._worker, self._folder = stack, database, worker, folder

    async def add(self, **settings):
        link = await self._stack.enter_async_context(open_link())
        link.target = f"127.0.0.1:{self._database.port}"
        own = await self._stack.enter_async_context(AsyncExitStack())
        url = self._database.url_at(link.address.split(":")[1])
        service = rig.service(self._folder, self._worker, database=url, token=TOKEN, **settings)
        node = await own.enter_async_context(service)
        node.link, node.stop = link, own.aclose
        own.callback(setattr, link, "up", True)
        return node

    async def start(self, count, **settings):
        nodes = [await self.add(**settings) for _ in range(count)]
        await balanced(nodes[0], count)
        return nodes


async def balanced(node, count):
    async def is_even():
        shares = [each.partitions for each in await node.client.nodes()]
        return len(shares) == count and sum(shares) == 256 and max(shares) - min(shares) <= 1

    await eventually(is_even)


@pytest.fixture
async def nodes(postgres, worker, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.setattr(leases, "LEASE", 2.0)
    monkeypatch.setattr(cluster, "_RENEW_EVERY", 0.1)
    async with AsyncExitStack() as stack:
        yield Nodes(stack, postgres, worker, tmp_path)
