"""Whether time grows in line with the work and memory stays flat. Each is run smaller too.

`scale.py undone event` runs those with such a word in their name, and `--size N` replaces the size.
"""

import argparse
import asyncio
import sqlite3
import statistics
import subprocess
import tempfile
import time
from collections.abc import Awaitable, Callable
from contextlib import closing
from pathlib import Path

import uvloop
from serving import SUREFOOT, Served, serve
from steps import increment
from workloads import repeat

_IDLE_SECONDS = 30
_WOKEN = 49


async def sql_loop(folder: Path, rows: int) -> str:
    with closing(sqlite3.connect(folder / "rows.db")) as database, database:
        database.execute("CREATE TABLE things (id INTEGER PRIMARY KEY, text TEXT)")
        database.executemany("INSERT INTO things (text) VALUES (?)", [("x" * 100,)] * rows)
    query = {"database": f"sqlite:///{folder}/rows.db", "query": "SELECT * FROM things"}
    loop = {"items": "${{ nodes.rows.output }}", "mode": "parallel", "at_once": 20}
    async with serve(folder) as server:
        await server.publish(
            "loop",
            {"id": "rows", "sql": query},
            {"id": "each", "loop": loop | {"steps": [{"id": "add"} | increment("${{ item.id }}")]}},
            {"id": "count", "transform": "${{ nodes.each.output.length }}"},
        )
        began = time.perf_counter()
        run = await server.client.run("loop")
        if run.output != rows:
            raise SystemExit(f"the loop gave a wrong result: {run}")
        return f"{time.perf_counter() - began:.1f} s, peak {server.peak_mib():.0f} MiB"


async def waiting_runs(folder: Path, runs: int) -> str:
    async with serve(folder) as server:
        await server.publish("waits", {"id": "nap", "transform": 1, "wait_after": "7d"})
        seconds = await repeat(runs, lambda: server.client.start("waits"))
        peak = server.peak_mib()
    async with serve(folder) as server:
        await asyncio.sleep(5)  # The local executors are starting.
        before = sum(server.process.cpu_times()[:2])
        await asyncio.sleep(_IDLE_SECONDS)
        idle = (sum(server.process.cpu_times()[:2]) - before) / _IDLE_SECONDS
        waiting = sum([1 async for _ in server.client.runs(status="waiting")])
        if waiting != runs:
            raise SystemExit(f"{waiting} runs are waiting, not {runs}")
        return (
            f"started in {seconds:.1f} s, peak {peak:.0f} MiB, idle {idle:.2%} of a core, "
            f"serving {server.start_seconds:.2f} s after a restart"
        )


async def waiting_for_events(folder: Path, runs: int) -> str:
    async with serve(folder) as server:
        await server.publish("waits", {"id": "next", "wait_for": {"event": "go"}})
        await _start_waiting(server, runs)

        async def wake() -> None:
            await server.client.wait(await server.client.send_event("go") or "")

        taken = await median_ms(_WOKEN, wake)
        return f"waking one {taken:.1f} ms, peak {server.peak_mib():.0f} MiB"


async def queued_on_one_key(folder: Path, runs: int) -> str:
    """A wake lasts from approving the run that has the place until the next one asks."""
    async with serve(folder) as server:
        ask = {"id": "ask", "approval": {"message": "Go on?"}}
        await server.publish("waits", ask, concurrency={"key": "one"})
        line = [(await server.client.start("waits")).id for _ in range(_WOKEN + 1)]
        await _start_waiting(server, runs - len(line))
        await server.client.wait(line[0])

        async def wake() -> None:
            await server.client.approve(line.pop(0), "ask")
            if (run := await server.client.wait(line[0])).status != "waiting":
                raise SystemExit(f"the next run did not begin: {run}")

        taken = await median_ms(_WOKEN, wake)
        return f"waking one {taken:.1f} ms, peak {server.peak_mib():.0f} MiB"


async def _start_waiting(server: Served, runs: int) -> None:
    """Returns when the server has brought them all as far as they can go."""
    await repeat(runs, lambda: server.client.start("waits"), min(runs, 50))
    while await asyncio.to_thread(server.process.cpu_percent, 1) > 5:
        pass


async def undone_loop(folder: Path, items: int) -> str:
    body = (
        {"id": "add"}
        | increment("${{ item }}")
        | {"undo": [{"id": "back"} | increment("${{ item }}")]}
    )
    numbers = f"${{{{ [...Array({items}).keys()] }}}}"
    loop = {"items": numbers, "mode": "parallel", "at_once": 20, "steps": [body]}
    async with serve(folder) as server:
        await server.publish(
            "loop", {"id": "each", "loop": loop}, {"id": "no", "fail": {"code": "no"}}
        )
        began = time.perf_counter()
        run = await server.client.run("loop")
        first = await anext(server.client.steps(run.id, paths=["add[0]"]))
        if first.status != "undone":
            raise SystemExit(f"the loop was not undone: {run}")
        return f"{time.perf_counter() - began:.1f} s, peak {server.peak_mib():.0f} MiB"


async def history(folder: Path, steps: int) -> str:
    async with serve(folder) as server:
        await server.publish("filler", *({"id": f"s{n}", "transform": n} for n in range(10)))
        await server.publish("one", {"id": "only", "transform": 1})
        await repeat(1000, lambda: server.client.run("one"))  # A full page to list.
        before = await _start_and_list(server)
        await repeat(steps // 10, lambda: server.client.run("filler"))
        return f"{await _start_and_list(server)}; before it {before}"


async def _start_and_list(server: Served) -> str:
    start = await median_ms(200, lambda: server.client.start("one"))
    listing = await median_ms(50, lambda: anext(server.client.runs()))
    return f"start {start:.2f} ms, list {listing:.1f} ms"


async def commands(folder: Path) -> None:
    (folder / "one.yaml").write_text("name: one\nsteps: [{id: a, script: 'def main(): return 1'}]")

    async def command(*arguments: str) -> None:
        subprocess.run([SUREFOOT, *arguments], cwd=folder, check=True, capture_output=True)

    fresh = iter(range(100))
    run = await median_ms(7, lambda: command("run", "one.yaml", "--data", f"data{next(fresh)}"))
    print(f"surefoot run, one script, a new data folder: {run / 1000:.2f} s")
    print(f"surefoot --help: {await median_ms(7, lambda: command('--help')) / 1000:.2f} s")


async def median_ms(times: int, call: Callable[[], Awaitable[object]]) -> float:
    taken = []
    for _ in range(times):
        began = time.perf_counter()
        await call()
        taken.append(time.perf_counter() - began)
    return statistics.median(taken) * 1000


async def main(words: list[str], chosen_size: int | None) -> None:
    if any(word in "commands" for word in words):
        with tempfile.TemporaryDirectory() as folder:
            await commands(Path(folder))
    for name, measure, sizes in (
        ("SQL rows in a loop", sql_loop, (20_000, 200_000)),
        ("waiting runs", waiting_runs, (10_000, 100_000)),
        ("runs waiting for an event", waiting_for_events, (100, 100_000)),
        ("runs queued on one key", queued_on_one_key, (100, 100_000)),
        ("iterations undone", undone_loop, (10_000, 100_000)),
        ("steps of history", history, (100_000, 1_000_000)),
    ):
        if not any(word in name for word in words):
            continue
        for amount in [chosen_size] if chosen_size else sizes:
            with tempfile.TemporaryDirectory() as folder:
                print(f"{amount:,} {name}: {await measure(Path(folder), amount)}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", default=[""])
    parser.add_argument("--size", type=int)
    arguments = parser.parse_args()
    uvloop.run(main(arguments.words, arguments.size))
