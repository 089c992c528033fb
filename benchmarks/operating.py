"""Searches among a million runs, and what a resume of 10,000 does to another flow."""

import argparse
import asyncio
import json
import sqlite3
import statistics
import tempfile
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

import uvloop
from serving import Served, postgres_database, serve
from workloads import repeat

_RUNS = 1_000_000
_RESUMED = 10_000
_FAIL = {"id": "no", "fail": {"code": "down", "message": "the service is down"}}
_ECHO = {"id": "echo", "transform": 1}
_FLOWS = [f"{'sync' if number % 2 else 'order'}-{number}" for number in range(10)]
_COLUMNS = """id, root, parent, flow, version, created_at, status, ended_at, live, needs_person,
    format, large, state, output, error"""


def _runs(start: int) -> Iterator[tuple[Any, ...]]:
    """One a second. Every fourth has failed, and one in 100,000 is of each rare sort."""
    for number in range(_RUNS):
        at, waits = start + number, number % 100_000 == 8
        id = f"{at * 1000:011x}{number:014x}"
        error = "rare" if number % 100_000 == 3 else "timeout" if number % 4 == 3 else None
        status = "waiting" if waits else "failed" if error else "success"
        life = at, status, None if waits else at, 0, int(waits)
        yield id, id, "", _FLOWS[number % 10], 1, *life, 2, "", "{}", "null", error


def _labels(start: int) -> Iterator[tuple[str, str, str]]:
    for number, (id, *_) in enumerate(_runs(start)):
        yield "order", str(number), id
        yield "shop", "ab"[number % 2], id
        yield "region", "xy"[number % 2], id


def _fill(folder: Path, url: str | None) -> None:
    start = int(time.time()) - _RUNS
    tables = {f"runs ({_COLUMNS})": _runs(start), "labels (name, value, run)": _labels(start)}
    if url:
        import psycopg  # An extra, which SQLite does without.

        with psycopg.connect(url, autocommit=True) as postgres:
            for table, rows in tables.items():
                with postgres.cursor().copy(f"COPY surefoot.{table} FROM STDIN".encode()) as copy:
                    for row in rows:
                        copy.write_row(row)
            postgres.execute("VACUUM ANALYZE")  # As autovacuum would have, over those days.
        return
    with closing(sqlite3.connect(folder / ".surefoot/surefoot.db")) as sqlite, sqlite:
        sqlite.execute("PRAGMA cache_size = -500000")
        for table, rows in tables.items():
            sqlite.executemany(f"INSERT INTO {table} VALUES (?{', ?' * table.count(',')})", rows)


async def _milliseconds(call: Callable[[], Awaitable[object]]) -> float:
    began = time.perf_counter()
    await call()
    return (time.perf_counter() - began) * 1000


async def searches(folder: Path, url: str | None) -> None:
    options = [f"--database={url}"] if url else []
    if not (folder / "filled").exists():
        async with serve(folder, *options) as server:
            for flow in _FLOWS:
                await server.publish(flow, _ECHO)
        _fill(folder, url)
        (folder / "filled").touch()
    async with serve(folder, *options) as server:
        await _search(server)


async def _search(server: Served) -> None:
    client = server.client
    (last,) = (await client.page(client.calls.runs(), size=1)).items
    early = last.created_at - timedelta(seconds=_RUNS - 3600)
    filters: list[dict[str, Any]] = [
        {"labels": {"order": "4711"}},
        {"labels": {"shop": "a"}},
        {"labels": {"shop": "b", "order": "4711"}},
        {"labels": {"shop": "b", "region": "y"}, "status": "failed"},
        {"since": early, "until": early + timedelta(minutes=1)},
        {"error": "timeout"},
        {"error": "rare"},
        {"error": "rare", "labels": {"shop": "a"}, "flow": "sync-3"},
        {"needs_person": True},
        {"flow": "sync-3", "status": "failed", "until": early},
        {"flow_contains": "nothing"},
        # The rest are of filters that each hold for many runs, and for none together.
        {"flow": "sync-3", "labels": {"shop": "a"}},
        {"flow": "order-4", "error": "timeout"},
        {"status": "failed", "labels": {"shop": "a"}},
        {"status": "success", "error": "timeout"},
        {"flow_contains": "order", "status": "failed"},
        {"flow_contains": "order", "error": "timeout"},
        {"flow_contains": "sync", "labels": {"shop": "a"}},
        {"labels": {"shop": "a", "region": "y"}},
        {"labels": {"shop": "a", "region": "y"}, "since": last.created_at - timedelta(days=3)},
    ]
    print("found  calls  slowest call, ms  all calls, ms  (medians of 7)")
    for wanted in filters:
        tries = [await _first_hundred(server, wanted) for _ in range(7)]
        calls, slowest, total = (
            statistics.median(of(times) for _, times in tries) for of in (len, max, sum)
        )
        name = json.dumps(wanted, default=lambda _: "TIME")
        print(f"{tries[0][0]:5}  {calls:5}  {slowest:16.1f}  {total:13.1f}  {name}", flush=True)


async def _first_hundred(server: Served, wanted: dict[str, Any]) -> tuple[int, list[float]]:
    """How many runs it found, and the milliseconds of each call that this took."""
    request, found, times = server.client.calls.runs(**wanted).request, 0, list[float]()
    while found < 100 and (request.page_token or not times):
        request.page_size, began = 100 - found, time.perf_counter()
        page = await server.client.send(request)
        times.append((time.perf_counter() - began) * 1000)
        found, request.page_token = found + len(page.runs), page.next_page_token
    return found, times


async def bulk_resume(folder: Path, options: Sequence[str]) -> None:
    async with serve(folder, *options) as server:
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgres", metavar="URL", help="as a user who may create databases")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="use the same million runs again")
    parser.add_argument("--only-searches", action="store_true")
    given = parser.parse_args()
    with ExitStack() as stack:
        temporary = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder = (given.keep or temporary) / ("postgres" if given.postgres else "sqlite")
        folder.mkdir(parents=True, exist_ok=True)
        kept = "benchmark_searches" if given.keep else None
        url = given.postgres and stack.enter_context(postgres_database(given.postgres, kept))
        uvloop.run(searches(folder, url))
        if not given.only_searches:
            url = given.postgres and stack.enter_context(postgres_database(given.postgres))
            uvloop.run(bulk_resume(temporary, [f"--database={url}"] if url else []))


if __name__ == "__main__":
    main()
