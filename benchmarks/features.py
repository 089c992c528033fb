"""Steps a second for each kind and setting: `features.py [PART OF A NAME…]`.

They take turns, since a machine's speed drifts.
"""

import sqlite3
import statistics
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import uvloop
from serving import Served, serve
from steps import Step, increment, named, order
from workloads import repeat, web_service

_ROUNDS = 5


class Feature(NamedTuple):
    """A step in a sequential loop."""

    step: Step
    runs_at_once: int = 50
    iterations: int = 40


def features(site: str, database: Path) -> dict[str, Feature]:
    script, post = increment("${{ item }}"), order(f"{site}/orders", "item")
    query = {"database": f"sqlite:///{database}", "query": "select n from numbers where n = :n"}
    scrape = {"url": f"{site}/page", "each": "li", "fields": {"link": "a@href"}}
    slow_script = "import asyncio\nasync def main():\n    await asyncio.sleep(1)\n"
    return {
        "script": Feature(script),
        "script, timeout": Feature(script | {"timeout": 30}),
        "script, computed input": Feature(increment("${{ item * 2 + 1 }}")),
        "script, skip_if": Feature(script | {"skip_if": "item < 0"}),
        "script, cache hit": Feature(script | {"cache": "10m"}),
        "transform": Feature({"transform": "${{ [item, 2, 3].map(n => n * 2) }}"}),
        "http": Feature({"http": {"url": f"{site}/orders?n=${{{{ item }}}}"}}),
        "http, as people write it": Feature(post),
        "http, the same and idempotent": Feature(post | {"idempotent": True}),
        "sql": Feature({"sql": query, "with": {"n": "${{ item }}"}}),
        "scrape": Feature({"scrape": scrape}),
        "subflow": Feature({"flow": "child", "with": {"x": "${{ item }}"}}),
        "slow http, 1,000 at once": Feature({"http": {"url": f"{site}/orders?wait=1"}}, 1000, 2),
        "slow script, 100 at once": Feature({"script": slow_script}, 100, 2),
    }


async def rate(server: Served, feature: Feature) -> float:
    loop = {"items": list(range(feature.iterations)), "steps": named(feature.step)}
    await server.publish("feature", {"id": "each", "loop": loop})

    async def run() -> None:
        if (ended := await server.client.run("feature")).status != "success":
            sys.exit(f"{feature.step} failed: {ended.error}")

    await run()
    runs = feature.runs_at_once
    return runs * feature.iterations / await repeat(runs, run, runs)


async def one_round(folder: Path, wanted: list[str]) -> dict[str, float]:
    with closing(sqlite3.connect(folder / "numbers.db")) as database, database:
        database.execute("create table numbers (n integer primary key)")
        database.executemany("insert into numbers values (?)", [(n,) for n in range(40)])
    async with web_service() as site, serve(folder) as server:
        await server.publish("child", *named(increment("${{ inputs.x }}")))
        return {
            name: await rate(server, feature)
            for name, feature in features(site, folder / "numbers.db").items()
            if any(part in name for part in wanted)
        }


def main(wanted: list[str]) -> None:
    rounds = []
    for _ in range(_ROUNDS):
        with tempfile.TemporaryDirectory() as folder:
            rounds.append(uvloop.run(one_round(Path(folder), wanted)))
    print(f"Steps a second, as medians and ranges of {_ROUNDS} rounds, each on a new server:")
    for name in rounds[0]:
        rates = [each[name] for each in rounds]
        print(f"{name:<32}{statistics.median(rates):>6.0f}  ({min(rates):.0f} to {max(rates):.0f})")


if __name__ == "__main__":
    main(sys.argv[1:] or [""])
