"""The set-ups under test. Each is a function of a shell that gives a `Deployment`."""

import asyncio
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass

import psutil

from surefoot import AsyncClient
from tests.chaos.faults import GRACE, LEASE
from tests.recovery.link import open_link
from tests.recovery.processes import TOKEN, executor_process, running, server_process
from tests.services.polling import eventually
from tests.services.replicated import replicated_postgres

KINDS = ("http", "sql", "email")


@dataclass
class Deployment:
    client: AsyncClient
    # `Program`s. Webhooks go to any that is up.
    servers: list
    # Each has an `address`, as attempts record it, and what its faults in `faults.HARMS` need.
    executors: list
    # Of a cluster.
    database: object = None


@asynccontextmanager
async def separate(shell, executors=2):
    """One orchestrator, and executors that run on their own."""
    async with AsyncExitStack() as stack:
        workers = [
            await stack.enter_async_context(executor_process(shell, *KINDS, name=f"executor{n}"))
            for n in range(executors)
        ]
        terms = (f"--lease={LEASE}", f"--grace={GRACE}")
        server = await stack.enter_async_context(server_process(shell, *terms, executors=workers))
        yield Deployment(server.client, [server], workers)


@asynccontextmanager
async def default(shell, prelude=""):
    """`surefoot serve` with no options, and so with its local executors."""
    async with server_process(shell, prelude=prelude) as server:
        yield Deployment(server.client, [server], [LocalExecutors(shell)])


@asynccontextmanager
async def cluster(shell, nodes=3, prelude=""):
    """Nodes on a replicated PostgreSQL, each by links of its own, and two executors."""
    shell.env["SUREFOOT_KEY"] = "the key of every node of the cluster"
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        database = await enter(replicated_postgres())
        workers = [
            await enter(executor_process(shell, *KINDS, name=f"executor{n}")) for n in (0, 1)
        ]
        options = ["--json", "--http=127.0.0.1:0", f"--grace={GRACE}"]
        options += [f"--executor={worker.address}" for worker in workers]
        servers = []
        for number in range(nodes):
            links = [await enter(open_link()) for _ in database.ports]
            for link, port in zip(links, database.ports, strict=True):
                link.target = f"127.0.0.1:{port}"
            url = f"postgresql://surefoot@{','.join(link.address for link in links)}/postgres"
            arguments = "serve", f"--database={url}", *options
            servers.append(
                await enter(running(shell, f"serve{number}", *arguments, prelude=prelude))
            )
            servers[-1].database_links = links
        client = await enter(AsyncClient([server.address for server in servers], TOKEN))

        async def all_have_a_share():
            return all(node.partitions >= 256 // nodes for node in await client.nodes())

        await eventually(all_have_a_share)
        yield Deployment(client, servers, workers, database)


class LocalExecutors:
    """All of them at once, whichever orchestrator started them. One kind alone may be idle."""

    name = "executor"
    address = "local"

    def __init__(self, shell):
        self._shell = shell

    async def kill(self):
        for process in await asyncio.to_thread(self._shell.leftovers):
            with suppress(psutil.NoSuchProcess):
                if "--supervised" in process.cmdline():
                    process.kill()

    async def start(self):
        """Their orchestrator does that."""
