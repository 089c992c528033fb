"""The workloads on DBOS, inside this process, on SQLite in WAL mode."""

import asyncio
import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any

import uvloop
from dbos import DBOS
from workloads import WAVE, measure, post_order

post = DBOS.step()(post_order)


@DBOS.step()
def increment(x: int) -> int:
    return x + 1


@DBOS.step()
async def increment_in_wave(x: int) -> int:
    return x + 1


@DBOS.workflow()
def chain(steps: int) -> int:
    x = 0
    for _ in range(steps):
        x = increment(x)
    return x


@DBOS.workflow()
async def fan_out(steps: int) -> int:
    results = []
    for first in range(0, steps, WAVE):
        results += await asyncio.gather(*(increment_in_wave(first + n) for n in range(WAVE)))
    return sum(results)


@DBOS.workflow()
async def orders(steps: int, url: str) -> int:
    for n in range(steps):
        answer = await post(url, f"{DBOS.workflow_id}-{n}", steps * 100)
        if answer["body"]["total"] == 0:
            break
    return answer["body"]["total"]


async def main() -> None:
    threads = ThreadPoolExecutor(50)

    async def run(flow: str, inputs: dict[str, Any]) -> object:
        if flow == "chain":  # Its steps are quickest as plain functions.
            return await asyncio.wrap_future(threads.submit(chain, **inputs))
        return await {"fan_out": fan_out, "orders": orders}[flow](**inputs)

    await measure(run, embedded=True)


if __name__ == "__main__":
    with closing(sqlite3.connect("dbos.sqlite")) as database:
        database.execute("PRAGMA journal_mode=WAL")
    DBOS(
        config={
            "name": "benchmark",
            "system_database_url": "sqlite:///dbos.sqlite",
            "sys_db_pool_size": 1,  # Threads queue for the connection, which beats SQLite's sleeps.
            "enable_otlp": False,
            "log_level": "WARNING",
        }
    )
    DBOS.launch()
    uvloop.run(main())
    os._exit(0)  # Its threads would keep the process alive.
