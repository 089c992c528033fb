import json
import sqlite3
from contextlib import closing, suppress

import pytest

from surefoot import NotFound
from tests.service.rig import APPROVAL, ECHO, listed, loop, service, step
from tests.services.orchestrator import publish
from tests.services.polling import eventually

AT_ONCE = 0.02
ROWS = step("rows", "read", rows=9000, text="x" * 1000)


async def is_gone(client, run):
    try:
        await client.get_run(run.id)
    except NotFound:
        return True


async def after_a_sweep(client):
    """The runs that are left once one that ended after them all has been removed."""
    await publish(client, "marker", ECHO)
    marker = await client.start("marker")
    await eventually(lambda: is_gone(client, marker))
    return {run.id for run in await listed(client.runs())}


async def drafts_of(client, name):
    found = []
    for number in range(1, 5):
        with suppress(NotFound):
            found.append((await client.get_flow(name, draft=number)).draft)
    return found


@pytest.mark.both_stores
async def test_a_draft_goes_once_no_run_has_it(tmp_path, worker):
    async with service(tmp_path, worker) as server:
        client = server.client
        for name, *steps in (
            *(("inner", {"id": "a", "transform": number}) for number in (1, 2, 3)),
            ("it", ECHO),
            ("it", APPROVAL, {"id": "call", "flow": "inner"}),
            ("it", APPROVAL),
        ):
            await client.publish_source(json.dumps({"name": name, "steps": steps}), draft=True)
        await client.run("it", draft=1)
        waiting = await client.start("it", draft=2, subflow_drafts={"inner": 2})
    async with service(tmp_path, worker, retention=AT_ONCE) as server:

        async def are_left(*numbers):
            return [await drafts_of(server.client, it) for it in ("it", "inner")] == [
                [*numbers]
            ] * 2

        await eventually(lambda: are_left(2, 3))
        await server.client.approve(waiting.id, "ask")
        await eventually(lambda: are_left(3))


def row_counts(folder):
    with closing(sqlite3.connect(folder / "surefoot.db")) as database:
        tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        return {t: database.execute(f"SELECT count(*) FROM {t}").fetchone()[0] for (t,) in tables}


@pytest.mark.both_stores
async def test_nothing_is_removed_by_default_and_all_of_a_run_once_it_is_due(tmp_path, worker):
    async with service(tmp_path, worker) as server:
        await publish(server.client, "child", step("a", log=[["info", "hello"]]))
        await publish(server.client, "it", ROWS, loop(3, {"id": "sub", "flow": "child"}))
        empty = row_counts(tmp_path)
        run = await server.client.run("it")
    for retention in (None, 3600):
        async with service(tmp_path, worker, retention=retention) as server:
            assert await server.client.get_run(run.id) == run
    async with service(tmp_path, worker, retention=AT_ONCE) as server:
        await eventually(lambda: row_counts(tmp_path) == empty)


@pytest.mark.both_stores
async def test_a_run_stays_while_it_is_unfinished_or_an_outcome_is_undecided(tmp_path, worker):
    async with service(tmp_path, worker, retention=AT_ONCE) as server:
        client = server.client
        await publish(client, "asks", APPROVAL)
        await publish(client, "child", step("a", fail="unknown") | {"recovery": "fail"})
        await publish(client, "lost", {"id": "sub", "flow": "child"})
        waiting, lost = await client.run("asks"), await client.run("lost")
        assert (lost.status, lost.undecided) == ("failed", 1)
        assert await after_a_sweep(client) == {waiting.id, lost.id}
        await client.reconcile(lost.id, "sub/a", "failed", attempt=1)
        assert await after_a_sweep(client) == {waiting.id}


@pytest.mark.both_stores
async def test_a_large_result_stays_while_the_cache_or_another_run_refers_to_it(tmp_path, worker):
    async with service(tmp_path, worker, retention=AT_ONCE) as server:
        client = server.client
        ask = {"id": "maybe", "if": {"when": "inputs.ask", "then": [APPROVAL]}}
        await publish(client, "it", ROWS | {"cache": "1h"}, ask, output="${{ nodes.rows.output }}")
        owner = await client.run("it", {"ask": False})
        assert await after_a_sweep(client) == {owner.id}

        borrower = await client.run("it", {"ask": True})
        newer = await client.run("it", {"ask": False}, no_cache=True)  # It takes the cache entry.
        assert await after_a_sweep(client) == {owner.id, borrower.id, newer.id}
        (cached,) = await listed(client.steps(borrower.id, paths=["rows"]))
        assert (cached.status, len(await listed(cached.output["rows"]))) == ("cached", 9000)

        await client.cancel(borrower.id)
        await eventually(lambda: is_gone(client, owner))
        with pytest.raises(NotFound):
            await listed(owner.output["rows"])
        assert len(await listed(newer.output["rows"])) == 9000
