"""The workloads that every engine is timed on. Needs only aiohttp, psutil and uvloop."""

import asyncio
import json
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import aiohttp
import psutil

# Starts a run of a flow with these inputs, and gives its result. The flows are:
# - chain: `steps` steps in a row, each of which adds 1 to the last;
# - fan_out: adds 1 to each number below `steps`, in waves, and gives the sum;
# - orders: `steps` POSTs in a row to `url`, and gives the last answer's total.
Run = Callable[[str, dict[str, Any]], Awaitable[object]]

WAVE = 20
TOTAL = 7
_LANES = 50


async def repeat(times: int, call: Callable[[], Awaitable[object]], lanes: int = _LANES) -> float:
    """Makes the calls, `lanes` at a time, and gives the seconds that they took."""

    async def lane() -> None:
        for _ in range(times // lanes):
            await call()

    began = time.perf_counter()
    await asyncio.gather(*(lane() for _ in range(lanes)))
    return time.perf_counter() - began


async def measure(run: Run, embedded: bool = False) -> None:
    """Prints the figures as JSON. An embedded engine's memory is that of this process."""

    def checked(flow: str, expected: int, **inputs: object) -> Callable[[], Awaitable[None]]:
        async def call() -> None:
            if (result := await run(flow, inputs)) != expected:
                raise RuntimeError(f"{flow} gave {result!r}, not {expected}")

        return call

    async def median_ms(times: int, steps: int) -> float:
        call = checked("chain", steps, steps=steps)
        return statistics.median([await repeat(1, call, 1) for _ in range(times)]) * 1000

    await repeat(_LANES, checked("chain", 10, steps=10))
    figures = {
        "W1  one run of 40 steps in a row, ms": await median_ms(7, 40),
        "W2  300 runs of 10 steps, 50 at once, steps/s": (
            3000 / await repeat(300, checked("chain", 10, steps=10))
        ),
        "W3  a loop over 1,000 items in waves of 20, s": (
            await repeat(1, checked("fan_out", 500_500, steps=1000), 1)
        ),
        "W4  a one-step run, from submit to result, ms": await median_ms(100, 1),
    }
    await asyncio.sleep(3)
    own = psutil.Process()
    processes = own.children(recursive=True) + [own] * embedded
    figures["Memory when idle after W1 to W4, MiB"] = (
        sum(process.memory_info().rss for process in processes) / 2**20
    )
    async with web_service() as site:
        quick = checked("orders", TOTAL, steps=5, url=f"{site}/orders")
        slow = checked("orders", TOTAL, steps=1, url=f"{site}/orders?wait=1")
        await repeat(_LANES, quick)
        figures["W5  300 runs of 5 POSTs, 50 at once, steps/s"] = 1500 / await repeat(300, quick)
        figures["W6  1,000 runs at once of a POST of 1 s, s"] = await repeat(1000, slow, 1000)
    print(json.dumps(figures), flush=True)


async def post_order(url: str, key: str, cents: int) -> dict[str, Any]:
    """What Surefoot's `http` step does, for the engines whose steps are functions."""
    headers = {"Authorization": "Bearer secret", "Idempotency-Key": key}
    async with _session().post(url, json={"cents": cents}, headers=headers) as answer:
        body = await answer.json()
        return {"status": answer.status, "headers": dict(answer.headers), "body": body}


@cache
def _session() -> aiohttp.ClientSession:
    connector, timeout = aiohttp.TCPConnector(limit=0), aiohttp.ClientTimeout(30)
    return aiohttp.ClientSession(connector=connector, timeout=timeout, raise_for_status=True)


@asynccontextmanager
async def web_service() -> AsyncIterator[str]:
    port = free_port()
    with started(sys.executable, Path(__file__).with_name("web_service.py"), str(port)):
        await reachable(port)
        yield f"http://127.0.0.1:{port}"


@contextmanager
def started(*command: str | Path) -> Iterator[psutil.Process]:
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as child:
        process = psutil.Process(child.pid)
        try:
            yield process
        finally:
            for member in (*process.children(recursive=True), process):
                with suppress(psutil.NoSuchProcess):
                    member.kill()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


async def reachable(port: int) -> None:
    _, writer = await once_up(lambda: asyncio.open_connection("127.0.0.1", port))
    writer.close()


async def once_up(call: Callable[[], Awaitable[Any]]) -> Any:
    """Tries the call until the server that it needs has started."""
    for _ in range(600):
        with suppress(Exception):
            return await call()
        await asyncio.sleep(0.1)
    return await call()
