"""What a step costs on PostgreSQL, and how soon a dead node's runs move: `cluster.py URL`.

The URL is of a server on this machine, as a user who may create databases.
"""

import asyncio
import os
import sys
import tempfile
import time
import uuid
from collections.abc import AsyncIterator, Iterable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import psycopg
import steps
import uvloop
from serving import SUREFOOT, Served, postgres_database, serve
from workloads import free_port, reachable, repeat, started

RUNS, STEPS = 300, 10
DELAY = 0.005


@dataclass(frozen=True)
class Bench:
    folder: Path
    url: str
    executor: str

    @asynccontextmanager
    async def nodes(self, count: int, port: int | None = None) -> AsyncIterator[list[Served]]:
        """On a new database, which they reach by `port` if it is given."""
        async with AsyncExitStack() as stack:
            url = urlsplit(stack.enter_context(postgres_database(self.url)))
            if port:
                url = url._replace(netloc=f"{url.netloc.rpartition(':')[0]}:{port}")
            database = f"--database={url.geturl()}"
            nodes = [
                await stack.enter_async_context(serve(self.folder, database, self.executor))
                for _ in range(count)
            ]
            while min(it.partitions for it in await nodes[0].client.nodes()) < 256 // count:
                await asyncio.sleep(0.1)
            await warm_up(nodes)
            yield nodes

    def postgres(self) -> psutil.Process:
        with psycopg.connect(self.url) as connection:
            return psutil.Process(psutil.Process(connection.info.backend_pid).ppid())


async def warm_up(nodes: list[Served]) -> None:
    await nodes[0].publish("chain", *steps.chain(STEPS))
    await load(nodes, 50)


async def load(nodes: list[Served], runs: int, at_once: int = 50) -> float:
    """Steps a second, with the calls spread over the nodes."""
    turns = cycle(nodes)

    async def run() -> None:
        if (ended := await next(turns).client.run("chain")).output != STEPS:
            sys.exit(f"a wrong result: {ended}")

    return runs * STEPS / await repeat(runs, run, at_once)


def cpu_seconds(processes: Iterable[psutil.Process]) -> float:
    total = 0.0
    for process in processes:
        for member in (process, *process.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                total += sum(member.cpu_times()[:4])
    return total


async def cost(name: str, nodes: list[Served], postgres: psutil.Process) -> None:
    groups = {"orchestrators": [node.process for node in nodes], "PostgreSQL": [postgres]}
    before = {group: cpu_seconds(processes) for group, processes in groups.items()}
    rate = await load(nodes, RUNS)
    costs = (
        f"{(cpu_seconds(processes) - before[group]) / RUNS / STEPS * 1e6:.0f} µs in {group}"
        for group, processes in groups.items()
    )
    print(f"{name}: {rate:.0f} steps/s; a step takes {' and '.join(costs)}", flush=True)


async def round_trips(bench: Bench) -> None:
    """From how much slower a lone run is when each answer of the database is delayed."""
    target, delay = urlsplit(bench.url), 0.0

    async def copy(source: asyncio.StreamReader, sink: asyncio.StreamWriter, late: bool) -> None:
        def deliver(data: bytes) -> None:
            if not sink.is_closing():
                sink.write(data)

        with suppress(OSError):
            while data := await source.read(2**16):
                asyncio.get_running_loop().call_later(delay * late, deliver, data)
        sink.close()

    async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        answers, questions = await asyncio.open_connection(target.hostname, target.port)
        await asyncio.gather(copy(reader, questions, False), copy(answers, writer, True))

    port = free_port()
    async with await asyncio.start_server(relay, "127.0.0.1", port), bench.nodes(1, port) as nodes:
        near = await load(nodes, 20, 1)
        delay = DELAY
        far, busy = await load(nodes, 20, 1), await load(nodes, RUNS)
    trips = (1 / far - 1 / near) / DELAY
    print(f"With {DELAY * 1000:.0f} ms added: {trips:.1f} round trips a step; {busy:.0f} steps/s")


async def takeover(bench: Bench) -> None:
    async with bench.nodes(3) as (victim, survivor, _):
        pause: steps.Step = {"transform": 1, "wait_after": "1s"}
        await survivor.publish("pause", *steps.named(pause, steps.increment(1)))
        runs = [await survivor.client.start("pause") for _ in range(30)]
        victim.process.kill()
        began = time.perf_counter()
        await asyncio.gather(*(survivor.client.wait(run.id) for run in runs))
        print(f"From a node's death to the end of its runs: {time.perf_counter() - began:.1f} s")


async def main(folder: Path, url: str) -> None:
    os.environ.update(SUREFOOT_EXECUTOR_TOKEN=uuid.uuid4().hex)
    port = free_port()
    bench = Bench(folder, url, f"--executor=127.0.0.1:{port}")
    with started(SUREFOOT, "executor", "script", f"--listen=127.0.0.1:{port}"):
        await reachable(port)
        async with serve(folder, bench.executor) as alone:
            await warm_up([alone])
            await cost("SQLite", [alone], bench.postgres())
        for count in (1, 2, 3):
            async with bench.nodes(count) as nodes:
                await cost(f"PostgreSQL, {count} nodes", nodes, bench.postgres())
        await round_trips(bench)
        await takeover(bench)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        uvloop.run(main(Path(folder), sys.argv[1]))
