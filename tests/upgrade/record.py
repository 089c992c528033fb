"""Has a released Surefoot write a data folder with runs in every state, as a fixture.

Check the release out, install it with its `dev` extra, and from its root run
`python -m pytest PATH/record.py` with FIXTURE set to the folder to write.
"""

import asyncio
import gzip
import json
import os
import signal
import sqlite3
from contextlib import closing
from pathlib import Path

from surefoot import AsyncClient
from tests.cli.conftest import shell  # noqa: F401
from tests.services.orchestrator import publish
from tests.services.polling import eventually
from tests.services.web import answer, answer_json, site, stall  # noqa: F401

TOKEN = "t0ken-for-the-fixture"
APPROVAL = {"id": "ask", "approval": {"message": "Go on?"}}
ROWS = """with recursive n (i) as (select 1 union all select i + 1 from n where i < 9)
select i, printf('%.1000000c', 'x') as text from n"""


def call(id, path="ok", method="POST", **settings):
    headers = {"X-Key": "${{ step.key }}", "X-Step": "${{ run.id }} " + id}
    url = "${{ secrets.SITE }}/" + path
    return {"id": id, "http": {"method": method, "url": url, "headers": headers}, **settings}


def value(id, of, **settings):
    return {"id": id, "transform": of, **settings}


def loop(id, items, *steps, **keys):
    return {"id": id, "loop": {"items": items, "steps": steps, **keys}}


CACHED = {"id": "look", "http": {"url": "${{ secrets.SITE }}/ok"}, "cache": "7d"}
LARGE = {"id": "rows", "sql": {"database": "sqlite:///shop.db", "query": ROWS}}
LENGTHS = loop("each", "${{ nodes.rows.output }}", value("size", "${{ item.text.length }}"))
FLOWS = {
    "child": ([call("inner"), APPROVAL, call("innerAfter", method="GET")], {}),
    "ended": (
        [
            value("odd", ["é\0", "${{ '\\ud800' }}", 10**30, 0.1], set={"seen": "${{ result }}"}),
            {"id": "choice", "if": {"when": "false", "then": [], "else": [value("other", 2)]}},
            {"id": "both", "parallel": {"a": [call("left")], "b": [value("right", 3)]}},
            loop("each", [1, 2, 3], call("tolerated", "missing", continue_on_error=True)),
            {"id": "says", "script": "def main():\n    print('hello')\n    return 1"},
            value("skipped", 1, skip_if="true"),
        ],
        {"output": "${{ [vars.seen, inputs] }}"},
    ),
    "stopped": ([value("a", 1, stop_if={"when": "true", "as": "skipped"}), value("b", 2)], {}),
    "secret": (
        [
            value("leak", "${{ secrets.TOKEN }}", set={"kept": "${{ secrets.TOKEN }}"}),
            APPROVAL,
            value("lengths", "${{ [nodes.leak.output.length, vars.kept.length] }}"),
        ],
        {},
    ),
    "failed": ([call("charge"), {"id": "group", "scope": [call("ship", "missing")]}], {}),
    "waiting": ([call("before", wait_after="30s"), call("after")], {}),
    "retrying": ([call("flaky", "down", retry={"delay": "30s"}, total_timeout="36500d")], {}),
    "approval": ([APPROVAL, call("after")], {}),
    "cancelled": ([APPROVAL], {}),
    "unknown": ([call("charge", "lost"), call("after")], {}),
    "subflow": ([{"id": "sub", "flow": "child"}, call("after")], {}),
    "looping": (
        [
            loop(
                "each",
                [0, 1, 2],
                call("post"),
                {"id": "maybe", "if": {"when": "item === 1", "then": [APPROVAL]}},
                value("n", "${{ (previous ?? 0) + item }}"),
            )
        ],
        {},
    ),
    "large": ([LARGE, APPROVAL, LENGTHS], {}),
    "large-loop": (
        [LARGE, loop("each", "${{ nodes.rows.output }}", value("a", "${{ item }}"))],
        {},
    ),
    "cached": ([CACHED], {}),
    "claimed": (
        [
            {
                "id": "pay",
                "http": {"method": "POST", "url": "${{ secrets.SITE }}/lost"},
                "cache": "7d",
            }
        ],
        {},
    ),
    "error-path": (
        [call("a", "missing", on_error=[APPROVAL, value("why", "${{ error.code }}")])],
        {},
    ),
    "handler": ([call("a", "missing")], {"on_error": [APPROVAL, call("tell")]}),
    "breaker": ([call("a", "missing")], {"circuit_breaker": {"failures": 1, "cooldown": "30s"}}),
    "unserved": ([{"id": "work", "plugin": {"kind": "write", "config": {"output": 5}}}], {}),
    "posting": ([call("charge", "slow")], {}),
    "getting": ([call("look", "slow", "GET")], {}),
    # Later releases refuse to publish this one.
    "dropped-variable": (
        [loop("each", [1], value("a", 1, set={"n": 1})), APPROVAL, value("n", "${{ vars.n }}")],
        {"vars": {"n": 0}},
    ),
}


async def test_record(shell, site):  # noqa: F811
    site.route("/ok", answer_json({"id": 7}))
    site.route("/slow", stall)
    for path, status in {"/missing": 404, "/down": 503, "/lost": 504}.items():
        site.route(path, answer(status=status))
    sqlite3.connect(shell.folder / "shop.db").execute("create table t (a)").connection.close()
    shell.env |= {"SUREFOOT_SECRET_SITE": site.url, "SUREFOOT_SECRET_TOKEN": TOKEN}
    server = await asyncio.to_thread(shell.serve, "--token", "api")
    runs = {}
    async with AsyncClient(server.address, "api") as client:

        async def start(flow, name=None):
            runs[name or flow] = (await client.start(flow, {"n": 1}, request_id=name or flow)).id

        for name, (steps, keys) in FLOWS.items():
            await publish(client, name, *steps, **keys)
        for name in ("cached", "claimed", "breaker"):
            await start(name, f"first {name}")
            await client.wait(runs[f"first {name}"])
        await publish(client, "scheduled", APPROVAL, triggers=[{"schedule": "* * * * * *"}])
        for name in FLOWS.keys() - {"child"}:
            await start(name)
        await start("breaker", "last breaker")
        await client.wait(runs["cancelled"])
        await client.cancel(runs["cancelled"])

        async def at_rest():
            listed = [run async for run in client.runs()]
            busy = {run.flow for run in listed if not (run.ended or run.waits)}
            scheduled = sum(run.flow == "scheduled" for run in listed)
            return busy == {"posting", "getting"} and scheduled >= 3

        await eventually(at_rest)
        await publish(client, "scheduled", APPROVAL, triggers=[{"schedule": "0 0 29 2 *"}])
        shown = {}
        async for run in client.runs():
            shown[run.id] = {
                "show": await asyncio.to_thread(shell.json, "show", run.id, "--token", "api"),
                "logs": [entry.text async for entry in client.logs(run.id)],
            }
    server.send_signal(signal.SIGKILL)
    server.wait()

    keys = {
        it.headers["X-Step"]: it.headers["X-Key"] for it in site.requests if "X-Key" in it.headers
    }
    fixture, folder = Path(os.environ["FIXTURE"]), shell.folder / ".surefoot"
    expected = json.dumps({"runs": runs, "shown": shown, "keys": keys})
    (fixture / "expected.json.gz").write_bytes(gzip.compress(expected.encode()))
    with closing(sqlite3.connect(folder / "surefoot.db")) as database:
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    (fixture / "surefoot.db.gz").write_bytes(gzip.compress((folder / "surefoot.db").read_bytes()))
