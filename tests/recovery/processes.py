"""Surefoot's processes, which keep their addresses however often they are killed and started."""

import asyncio
import json
import sys
from contextlib import asynccontextmanager

from surefoot import AsyncClient
from tests.recovery.link import open_link

TOKEN = "api-token"
EXECUTOR_TOKEN = "executor-token"
TOKENS = {"SUREFOOT_TOKEN": TOKEN, "SUREFOOT_EXECUTOR_TOKEN": EXECUTOR_TOKEN}


class Program:
    def __init__(self, shell, link, name, arguments, prelude=""):
        """`prelude` is Python that runs in the process before Surefoot does."""
        self.link = link
        self.name = name
        self.log = shell.folder / f"{name}.log"
        self.process = self.http_address = None
        self._shell = shell
        code = f"{prelude}\nimport runpy; runpy.run_module('surefoot_cli', run_name='__main__')"
        self._arguments = ["-P", "-c", code, *arguments, "--listen", "127.0.0.1:0"]

    @property
    def address(self):
        return self.link.address

    async def start(self, **env):
        """As a supervisor would, it tries again while the database is away."""
        while "cannot use the database" in (said := await self._spawn(env)):
            await self.exited()
        assert "127.0.0.1:" in said and "problems" not in said, said + self.log.read_text()
        self.link.target = json.loads(said)["address"] if "{" in said else said.split()[-1]
        self.http_address = json.loads(said)["http"] if "{" in said else None

    async def _spawn(self, env):
        with self.log.open("a") as log:
            self.process = self._shell.spawn(
                *self._arguments, program=sys.executable, env=TOKENS | env, stderr=log
            )
        return await asyncio.to_thread(self.process.stdout.readline)

    async def kill(self):
        self.http_address = None
        self.process.kill()
        await self.exited()

    async def exited(self):
        """Waits for its end, and returns its exit status."""
        status = await asyncio.to_thread(self.process.wait)
        self.link.target = None  # The port is free now, and may become someone else's.
        return status

    async def crash(self):
        await self.kill()
        await self.start()


@asynccontextmanager
async def running(shell, name, *arguments, prelude=""):
    async with open_link() as link:
        program = Program(shell, link, name, arguments, prelude)
        try:
            await program.start()
            yield program
        finally:
            if program.process:
                await program.kill()
    for line in program.log.read_text().splitlines():
        assert "Traceback" not in line or "the database cannot be written" in line, line


@asynccontextmanager
async def server_process(shell, *options, executors=(), prelude=""):
    """`surefoot serve`, with a `client` that rides out its restarts."""
    named = [f"--executor={executor.link.address}" for executor in executors]
    arguments = ("serve", "--json", "--http", "127.0.0.1:0", *named, *options)
    async with (
        running(shell, "serve", *arguments, prelude=prelude) as server,
        AsyncClient(server.link.address, TOKEN) as server.client,
    ):
        yield server


def executor_process(shell, *arguments, name="executor"):
    return running(shell, name, "executor", *arguments)
