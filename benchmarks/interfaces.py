"""The flows of interfaces.yaml, from asking to having the result, by each way in and store."""

import argparse
import asyncio
import json
import os
import sqlite3
import statistics
import sys
import tempfile
import time
from asyncio.subprocess import PIPE
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import ExitStack, asynccontextmanager, closing
from pathlib import Path
from typing import Any

import aiohttp
from serving import SUREFOOT, TOKEN, Served, postgres_database, serve
from workloads import TOTAL, free_port, reachable, started, web_service

# Runs a flow with these inputs, and gives the seconds that it took, its status and its output.
Way = Callable[[str, Any], Awaitable[tuple[float, str, Any]]]

_HERE = Path(__file__).parent
_ROWS = 2000
_HOOK = "triggers: [{webhook: NAME, secret: '${{ secrets.HOOK }}', respond: {wait: 2m}}]"
_LINES = [
    {"sku": f"SKU-{n:06}", "title": "Ceramic mug, blue, 0.3 l", "cents": 990 + n % 7, "count": 2}
    for n in range(11_000)
]
_TAXED = [line | {"gross": line["cents"] * 2} for line in _LINES]  # type: ignore[operator]
# The flow, its inputs, its status and output, and how many runs a figure is the median of.
_CASES: dict[str, tuple[str, Any, tuple[str, Any], int]] = {
    "An order of 6 steps": ("order", {"lines": _LINES[:3]}, ("success", TOTAL), 5),
    "… that is undone": ("order", {"lines": _LINES[:3], "country": "nowhere"}, ("failed", None), 5),
    "1 KB in and out": ("prices", {"lines": _LINES[:11]}, ("success", _TAXED[:11]), 5),
    "1 MB in and out": ("prices", {"lines": _LINES}, ("success", _TAXED), 3),
    "A sync of 2,000 rows": ("sync", {}, ("success", _ROWS), 1),
}


def _timed(run: Callable[[str, Any], Awaitable[tuple[str, Any]]]) -> Way:
    async def way(flow: str, inputs: Any) -> tuple[float, str, Any]:
        began = time.perf_counter()
        result = await run(flow, inputs)
        return time.perf_counter() - began, *result

    return way


@asynccontextmanager
async def _ways(server: Served) -> AsyncIterator[dict[str, Way]]:
    env = os.environ | {"SUREFOOT_SERVER": server.address, "SUREFOOT_TOKEN": TOKEN}
    pipes: dict[str, Any] = {"stdin": PIPE, "stdout": PIPE, "env": env, "limit": 2**24}
    node = await asyncio.create_subprocess_exec("node", _HERE / "interfaces.mjs", **pipes)
    bearer = {"Authorization": f"Bearer {TOKEN}"}
    web = aiohttp.ClientSession(f"http://{server.http_address}", headers=bearer)

    async def command(flow: str, inputs: Any) -> tuple[str, Any]:
        arguments = "start", flow, "--inputs=-", "--wait", "--json"
        process = await asyncio.create_subprocess_exec(SUREFOOT, *arguments, stderr=PIPE, **pipes)
        run = json.loads((await process.communicate(json.dumps(inputs).encode()))[0])
        return run.get("status", run), run.get("output")

    async def python(flow: str, inputs: Any) -> tuple[str, Any]:
        run = await server.client.run(flow, inputs)
        return run.status, run.output

    async def in_node(flow: str, inputs: Any) -> tuple[float, str, Any]:
        assert node.stdin and node.stdout
        node.stdin.write(json.dumps({"flow": flow, "inputs": inputs}).encode() + b"\n")
        seconds, status, output = json.loads(await node.stdout.readline())
        return seconds, status, output

    async def webhook(flow: str, inputs: Any) -> tuple[str, Any]:
        run = await (await web.post(f"/hooks/{flow}", json=inputs)).json()
        return run["status"], run["output"]

    async def over_http(flow: str, inputs: Any) -> tuple[str, Any]:
        request = {"flow": flow, "inputsJson": json.dumps(inputs), "wait": True}
        answer = await web.post("/surefoot.v1.Orchestrator/StartRun", json=request)
        run = (await answer.json())["run"]
        return run["status"], json.loads(run.get("outputJson", "null"))

    async with web:
        yield {
            "command": _timed(command),
            "Python": _timed(python),
            "Node": in_node,
            "webhook": _timed(webhook),
            "JSON/HTTP": _timed(over_http),
        }
    await node.communicate(b"")


async def _measure(server: Served, store: str, variables: dict[str, str]) -> None:
    for source in (_HERE / "interfaces.yaml").read_text().split("---\n"):
        hook = _HOOK.replace("NAME", source.partition("name: ")[2].split()[0])
        await server.client.publish_source(f"{source}vars: {json.dumps(variables)}\n{hook}")
    async with _ways(server) as ways:
        print(f"\n{f'{store}, ms':22}" + "".join(f"{name:>11}" for name in ways))
        for way in ways.values():  # Connections and workers are made on first use.
            await way(*_CASES["An order of 6 steps"][:2])
        for case, (flow, inputs, expected, runs) in _CASES.items():
            times = defaultdict(list)
            for name, way in [*ways.items()] * runs:
                seconds, *result = await way(flow, inputs)
                if tuple(result) != expected:
                    sys.exit(f"{case}, by {name}, gave {str(result)[:500]}")
                times[name].append(seconds * 1000)
            medians = (f"{statistics.median(each):11,.0f}" for each in times.values())
            print(f"{case:22}{''.join(medians)}", flush=True)


async def main(folder: Path, stores: dict[str, list[str]]) -> None:
    """Both stores have the same executor, since a cluster has no local ones."""
    with closing(sqlite3.connect(folder / "shop.db")) as shop, shop:
        shop.executescript(
            "CREATE TABLE reservations (run, cents); CREATE TABLE contacts (id, email)"
        )
        rows = [(number, f"{number}@example.com") for number in range(_ROWS)]
        shop.executemany("INSERT INTO contacts VALUES (?, ?)", rows)
    (folder / "secrets").mkdir()
    (folder / "secrets/HOOK").write_text(TOKEN)
    os.environ["SUREFOOT_EXECUTOR_TOKEN"] = "for executors"
    address = f"127.0.0.1:{(port := free_port())}"
    with started(SUREFOOT, "executor", "script", "http", "sql", f"--listen={address}"):
        async with web_service() as site:
            await reachable(port)
            variables = {"site": site, "database": f"sqlite:///{folder}/shop.db"}
            for store, options in stores.items():
                async with serve(
                    folder, f"--executor={address}", "--secrets=secrets", *options
                ) as server:
                    await _measure(server, store, variables)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgres", metavar="URL", help="as a user who may create databases")
    with ExitStack() as stack:
        stores: dict[str, list[str]] = {"SQLite": []}
        if url := parser.parse_args().postgres:
            stores["PostgreSQL"] = [f"--database={stack.enter_context(postgres_database(url))}"]
        asyncio.run(main(Path(stack.enter_context(tempfile.TemporaryDirectory())), stores))
