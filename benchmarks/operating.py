"""Searches among a million runs, and what a resume of 10,000 does to another flow."""

import asyncio
import json
import sqlite3
import statistics
import tempfile
import time
from collections.abc import Awaitable, Callable
from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

import uvloop
from serving import serve
from workloads import repeat

_RUNS = 1_000_000
_RESUMED = 10_000
_FAIL = {"id": "no", "fail": {"code": "down", "message": "the service is down"}}
_ECHO = {"id": "echo", "transform": 1}

# A run a second, of ten flows. One in 100 has failed, and one in 100,000 is of each rare sort.
_FILL = f"""
WITH RECURSIVE numbers (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers LIMIT {_RUNS}),
made AS (SELECT n, printf('%011x%014x', (:start + n) * 1000, n) AS id FROM numbers)
INSERT INTO runs (
    id, root, parent, flow, version, created_at, status, ended_at, live, needs_person, format,
    large, state, output, error
) SELECT id, id, '', 'flow-' || (n % 10), 1, :start + n,
    CASE WHEN n % 100000 = 7 THEN 'waiting' WHEN n % 100 = 3 THEN 'failed' ELSE 'success' END,
    iif(n % 100000 = 7, NULL, :start + n), 0, n % 100000 = 7, 2, '', '{{}}', 'null',
    CASE WHEN n % 100000 = 3 THEN 'rare' WHEN n % 100 = 3 THEN 'timeout' END
FROM made"""
_LABELS = (
    "INSERT INTO labels SELECT 'order', rowid, id FROM runs",
    "INSERT INTO labels SELECT 'shop', rowid % 2, id FROM runs",
)


async def _milliseconds(call: Callable[[], Awaitable[object]]) -> float:
    began = time.perf_counter()
    await call()
    return (time.perf_counter() - began) * 1000


async def searches(folder: Path) -> None:
    async with serve(folder) as server:
        for number in range(10):
            await server.publish(f"flow-{number}", _ECHO)
    start = datetime.now(UTC) - timedelta(seconds=_RUNS)
    with closing(sqlite3.connect(folder / ".surefoot/surefoot.db")) as database, database:
        database.execute("PRAGMA cache_size = -500000")
        database.execute(_FILL, {"start": int(start.timestamp())})
        for statement in _LABELS:
            database.execute(statement)
    early = start + timedelta(hours=1)
    filters: list[dict[str, Any]] = [
        {"labels": {"order": "4711"}},
        {"labels": {"shop": "0"}},
        {"labels": {"shop": "1", "order": "4711"}},
        {"since": early, "until": early + timedelta(minutes=1)},
        {"error": "timeout"},
        {"error": "rare"},
        {"error": "rare", "labels": {"shop": "0"}, "flow": "flow-3"},
        {"needs_person": True},
        {"flow": "flow-3", "status": "failed", "until": early},
        {"flow_contains": "nothing"},
        {"flow": "flow-4", "labels": {"shop": "0"}},  # Both are common, and no run has both.
    ]
    async with serve(folder) as server:
        for wanted in filters:
            search = partial(server.client.page, server.client.calls.runs(**wanted), size=100)
            found, times = await search(), [await _milliseconds(search) for _ in range(7)]
            name = json.dumps(wanted, default=lambda _: "TIME")
            print(f"{name}: {len(found.items)} found, median {statistics.median(times):.1f} ms")


async def bulk_resume(folder: Path) -> None:
    async with serve(folder) as server:
        client = server.client
        await server.publish("broken", _ECHO, _FAIL)
        await server.publish("other", _ECHO)
        await repeat(_RESUMED, partial(client.run, "broken"))
        await server.publish("broken", _ECHO, {"id": "mended", "transform": 2})
        other = partial(client.run, "other")
        quiet = [await _milliseconds(other) for _ in range(200)]
        began, busy = time.perf_counter(), []

        async def resume_all() -> int:
            resume = client.calls.resume("", version="latest")
            batch = await client.start_batch(resume, client.calls.runs(flow="broken"))
            return (await client.get_batch(batch.id, wait=True)).done

        resuming = asyncio.create_task(resume_all())
        while not resuming.done():
            busy.append(await _milliseconds(other))
            await asyncio.sleep(0.01)
        print(f"{resuming.result():,} runs resumed in {time.perf_counter() - began:.1f} s")
        for name, times in (("before", quiet), ("meanwhile", busy)):
            median, high = statistics.median(times), statistics.quantiles(times, n=100)[-1]
            print(f"another flow {name}, ms: {median=:.1f}, 99%={high:.0f}, most={max(times):.0f}")


if __name__ == "__main__":
    for benchmark in (searches, bulk_resume):
        with tempfile.TemporaryDirectory() as temporary:
            uvloop.run(benchmark(Path(temporary)))
