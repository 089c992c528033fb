"""The set-ups under test. Each is a function of a shell that gives a `Deployment`."""

import asyncio
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass

import psutil

from surefoot import AsyncClient
from tests.chaos.faults import GRACE, LEASE
from tests.recovery.processes import executor_process, server_process

KINDS = ("http", "sql", "email")


@dataclass
class Deployment:
    client: AsyncClient
    # `Program`s. Webhooks go to any that is up.
    servers: list
    # Each has an `address`, as attempts record it, and what its faults in `faults.HARMS` need.
    executors: list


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
        yield Deployment(server.client, [server], [LocalExecutor(shell, kind) for kind in KINDS])


class LocalExecutor:
    """All the local executors of one kind, whichever orchestrator started them."""

    name = "executor"

    def __init__(self, shell, kind):
        self.address = f"local:{kind}"
        self._shell = shell
        self._kind = kind

    async def kill(self):
        for process in await asyncio.to_thread(self._shell.leftovers):
            with suppress(psutil.NoSuchProcess):
                if {"--supervised", self._kind} <= set(process.cmdline()):
                    process.kill()

    async def start(self):
        """Its orchestrator does that."""
