"""`surefoot serve` with its default settings, in a folder of its own."""

import asyncio
import json
import os
import subprocess
import sys
import time
import uuid
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import psutil

from surefoot import AsyncClient

SUREFOOT = Path(sys.executable).with_name("surefoot")
TOKEN = "benchmark"
_CLUSTER_KEY = {"SUREFOOT_KEY": "0123456789abcdef" * 2}


@dataclass(frozen=True)
class Served:
    client: AsyncClient
    address: str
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
    environment = os.environ | {"SUREFOOT_TOKEN": TOKEN, "SUREFOOT_SECRET_KEY": "a partner's key"}
    if any(option.startswith("--database") for option in options):
        environment |= _CLUSTER_KEY
    began = time.perf_counter()
    with (
        (folder / "log").open("a") as log,
        subprocess.Popen(
            [SUREFOOT, "serve", "--json", "--listen=127.0.0.1:0", "--http=127.0.0.1:0", *options],
            cwd=folder,
            env=environment,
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
                yield Served(
                    client, places["address"], places["http"], psutil.Process(process.pid), seconds
                )
        finally:
            process.terminate()
            await asyncio.to_thread(process.wait)


@contextmanager
def postgres_database(server_url: str, kept: str | None = None) -> Iterator[str]:
    """The URL of a new database, which is dropped afterwards, or of the one named `kept`."""
    import psycopg  # An extra, which SQLite does without.

    name = kept or f"benchmark_{uuid.uuid4().hex}"
    with psycopg.connect(server_url, autocommit=True) as admin:
        with suppress(psycopg.errors.DuplicateDatabase):
            admin.execute(f"CREATE DATABASE {name}".encode())
        try:
            yield urlsplit(server_url)._replace(path=name).geturl()
        finally:
            if not kept:
                admin.execute(f"DROP DATABASE {name} WITH (FORCE)".encode())
