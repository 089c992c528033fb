"""`surefoot serve` with its default settings, in a folder of its own."""

import asyncio
import json
import os
import subprocess
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil

from surefoot import AsyncClient

SUREFOOT = Path(sys.executable).with_name("surefoot")
TOKEN = "benchmark"


@dataclass(frozen=True)
class Served:
    client: AsyncClient
    http_address: str
    process: psutil.Process
    # From starting the process to its first answer.
    start_seconds: float

    async def publish(self, name: str, *steps: object, **settings: object) -> None:
        await self.client.publish_source(json.dumps({"name": name, "steps": steps} | settings))

    def peak_mib(self) -> float:
        """Of the orchestrator alone. Needs Linux."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) / 1024


@asynccontextmanager
async def serve(folder: Path, *options: str) -> AsyncIterator[Served]:
    began = time.perf_counter()
    with (
        (folder / "log").open("a") as log,
        subprocess.Popen(
            [SUREFOOT, "serve", "--json", "--listen=127.0.0.1:0", "--http=127.0.0.1:0", *options],
            cwd=folder,
            env=os.environ | {"SUREFOOT_TOKEN": TOKEN, "SUREFOOT_SECRET_KEY": "a partner's key"},
            stdout=subprocess.PIPE,
            stderr=log,
        ) as process,
    ):
        assert process.stdout
        try:
            places = json.loads(await asyncio.to_thread(process.stdout.readline))
            async with AsyncClient(places["address"], TOKEN) as client:
                await client.queued()
                seconds = time.perf_counter() - began
                yield Served(client, places["http"], psutil.Process(process.pid), seconds)
        finally:
            process.terminate()
            await asyncio.to_thread(process.wait)
