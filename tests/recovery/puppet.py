"""A real executor on the test's event loop, whose attempts end when and how the test says."""

import asyncio
from contextlib import AsyncExitStack, asynccontextmanager

from surefoot_executors.kit import Kind, Settings
from surefoot_executors.kit.server import Server
from tests.recovery.link import open_link
from tests.recovery.processes import EXECUTOR_TOKEN


def step(id, *, quick=False, stubborn=False, **settings):
    """A quick one succeeds at once, with its path. A stubborn one works on when told to stop."""
    config = {"quick": quick, "stubborn": stubborn}
    return {"id": id, "plugin": {"kind": "work", "config": config}, **settings}


class Job:
    """One attempt."""

    def __init__(self, attempt):
        self.attempt = attempt
        self.told_to_stop = asyncio.Event()
        self.ended = asyncio.Event()
        self._result = asyncio.get_running_loop().create_future()

    async def finish(self, result=None):
        """Ends it with this output, or with this exception."""
        self._result.set_result(result)
        await self.ended.wait()

    async def run(self, stubborn):
        try:
            result = await asyncio.shield(self._result)
        except asyncio.CancelledError:
            self.told_to_stop.set()
            if not stubborn:
                raise
            result = await self._result
        finally:
            self.ended.set()
        if isinstance(result, Exception):
            raise result
        return result


class Puppet:
    def __init__(self, link, capacity, kind, tags):
        self.link = link
        # The path of every attempt that began, in order.
        self.began = []
        self.server = None
        self._kind = Kind(kind, self._run)
        self._settings = Settings(token=EXECUTOR_TOKEN, capacity=capacity, tags=tags)
        self._jobs = []
        self._untaken = asyncio.Queue()

    async def next_job(self):
        return await self._untaken.get()

    async def start(self):
        self.server = Server([self._kind], self._settings)
        await self.server.start()
        self.link.target = self.server.address

    async def die(self):
        """Nothing that it knew gets out."""
        self.link.target = None
        self.link.cut()
        for job in self._jobs:
            job._result.cancel()
        await self.server.stop()

    async def _run(self, config, attempt):
        self.began.append(attempt.path)
        if config["quick"]:
            return attempt.path
        job = Job(attempt)
        self._jobs.append(job)
        self._untaken.put_nowait(job)
        return await job.run(config["stubborn"])


@asynccontextmanager
async def puppet_executor(capacity=64, kind="work", tags=()):
    async with AsyncExitStack() as stack:
        puppet = Puppet(await stack.enter_async_context(open_link()), capacity, kind, tags)
        await puppet.start()
        stack.push_async_callback(puppet.die)
        yield puppet
