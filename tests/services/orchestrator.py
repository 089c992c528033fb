"""A real orchestrator on the test's own event loop, which is quicker than a process."""

import json
import sys
from contextlib import asynccontextmanager

from surefoot import AsyncClient
from surefoot_server.server import Server
from surefoot_server.settings import Settings

EXECUTOR_COMMAND = [sys.executable, "-m", "surefoot_executors"]
# While a test runs on PostgreSQL: a function that gives the URL for each data folder.
DATABASES = []


@asynccontextmanager
async def orchestrator(data, console=None, **settings):
    """Yields the server, with a `client`. It has no executors unless the settings give some."""
    settings = {"listen": "127.0.0.1:0", "local_executors": False, **settings}
    if DATABASES:
        settings = {"database": DATABASES[-1](data), "token": "for-every-node", **settings}
    async with (
        Server(Settings(data, **settings), EXECUTOR_COMMAND, console) as server,
        AsyncClient(server.address, server.token) as server.client,
    ):
        yield server


async def publish(client, name, *steps, **keys):
    return await client.publish_source(json.dumps({"name": name, "steps": steps, **keys}))
