"""`surefoot serve` with its default settings, in a folder of its own, and load to put on it."""

import asyncio
import json
import os
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil

from surefoot import AsyncClient

SUREFOOT = Path(sys.executable).with_name("surefoot")
TOKEN = "benchmark"
_LANES = 50


@dataclass(frozen=True)
class Served:
    client: AsyncClient
    http_address: str
    process: psutil.Process
    # From starting the process to its first answer.
    start_seconds: float

    async def publish(self, name: str, *steps: object) -> None:
        await self.client.publish_source(json.dumps({"name": name, "steps": steps}))

    def peak_mib(self) -> float:
        """Of the orchestrator alone. Needs Linux."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) / 1024


@asynccontextmanager
async def serve(folder: Path) -> AsyncIterator[Served]:
    began = time.perf_counter()
    with (
        (folder / "log").open("a") as log,
        subprocess.Popen(
            [SUREFOOT, "serve", "--json", "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"],
            cwd=folder,
            env=os.environ | {"SUREFOOT_TOKEN": TOKEN},
            stdout=subprocess.PIPE,
            stderr=log,
        ) as process,
    ):
        assert process.stdout
        try:
            places = json.loads(process.stdout.readline())
            async with AsyncClient(places["address"], TOKEN) as client:
                await client.queued()
                seconds = time.perf_counter() - began
                yield Served(client, places["http"], psutil.Process(process.pid), seconds)
        finally:
            process.terminate()


async def repeat(times: int, call: Callable[[], Awaitable[object]]) -> float:
    """Makes the calls 50 at a time, and gives the seconds that they took."""

    async def lane() -> None:
        for _ in range(times // _LANES):
            await call()

    began = time.perf_counter()
    await asyncio.gather(*(lane() for _ in range(_LANES)))
    return time.perf_counter() - began
