"""Pausing, rolling back, retiring and backfilling a flow."""

import json
from datetime import UTC, datetime

import pytest

from surefoot import Conflict, LimitReached
from tests.service.rig import APPROVAL, ECHO, listed, step
from tests.services.orchestrator import publish

HOOK = {"webhook": "paid", "secret": "${{ secrets.HOOK }}"}
DAILY = {"schedule": "0 9 * * *", "inputs": {"day": "${{ run.scheduled_for }}"}}


@pytest.fixture(autouse=True)
def secret(monkeypatch):
    monkeypatch.setenv("SUREFOOT_SECRET_HOOK", "the-hooks-own")


def deliver(http):
    return http.post("/hooks/paid", headers={"Authorization": "Bearer the-hooks-own"})


def changes(published):
    return [
        (it.change, it.trigger.webhook or it.trigger.schedule) for it in published.trigger_changes
    ]


async def test_a_paused_flow_holds_its_runs_across_a_publish(client, http, worker):
    await publish(client, "it", step("work"), triggers=[HOOK])
    assert (await client.pause("it")).paused
    assert (await publish(client, "it", step("work2"), triggers=[HOOK])).paused
    assert (await deliver(http)).status == 202
    await client.start("it")
    held = await listed(client.runs())
    assert [(run.status, run.waits[0].reason) for run in held] == [("queued", "paused")] * 2
    assert worker.attempts == []
    await client.unpause("it")
    assert [(await client.wait(run.id)).status for run in held] == ["success"] * 2


async def test_publishing_and_rolling_back_say_what_becomes_of_triggers(client):
    first = await publish(client, "it", ECHO, triggers=[DAILY, HOOK])
    assert changes(first) == [("added", "0 9 * * *"), ("added", "paid")]
    assert changes(await publish(client, "it", APPROVAL, triggers=[HOOK, DAILY])) == []
    third = await publish(client, "it", APPROVAL, triggers=[DAILY | {"schedule": "@hourly"}])
    assert changes(third) == [("changed", "@hourly"), ("removed", "paid")]
    assert third.trigger_changes[0].previous.schedule == "0 9 * * *"
    back = await client.rollback("it", 1)
    assert (back.version, changes(back)) == (4, [("changed", "0 9 * * *"), ("added", "paid")])
    assert (await client.run("it")).status == "success"


async def test_a_publish_can_insist_that_nobody_has_published_since(client):
    def source(text):
        return json.dumps({"name": "it", "description": text, "steps": [ECHO]})

    await client.publish_source(source("a"), expected_version=0)
    for _ in range(2):
        await client.publish_source(source("b"), expected_version=1, request_id="again")
    for stale in (0, 1):
        with pytest.raises(Conflict) as refusal:
            await client.publish_source(source("c"), expected_version=stale)
        assert refusal.value.problems[0].code == "version_conflict"
    assert (await client.get_flow("it")).description == "b"


async def test_a_retired_flow_starts_nothing_until_it_is_published_again(client, http):
    await publish(client, "inner", APPROVAL, triggers=[HOOK])
    await publish(client, "outer", {"id": "call", "flow": "inner"})
    waiting = await client.run("inner")
    with pytest.raises(Conflict, match="while flow 'outer' calls it"):
        await client.retire("inner")
    assert [(await client.retire(name)).retired for name in ("outer", "inner")] == [True, True]
    assert await listed(client.flows()) == []
    for start in (client.start("inner"), client.replay(waiting.id)):
        with pytest.raises(Conflict, match="is retired"):
            await start
    assert (await deliver(http)).status == 404
    await client.approve(waiting.id, "ask")
    assert (await client.wait(waiting.id)).status == "success"

    await client.rollback("outer", 1)
    with pytest.raises(Conflict, match="the subflow 'inner'"):
        await client.start("outer")
    revived = await publish(client, "inner", APPROVAL, triggers=[HOOK])
    assert (revived.version, revived.retired, changes(revived)) == (1, False, [("added", "paid")])
    assert (await deliver(http)).status == 202


async def test_a_backfill_runs_each_due_time_once_and_in_order(client):
    limit = {"key": "one", "overflow": "skip"}
    await publish(client, "it", step("work"), ECHO, triggers=[DAILY], concurrency=limit)
    first, third, fifth = (datetime(2020, 1, day, 9, tzinfo=UTC) for day in (1, 3, 5))
    assert [it.run_id for it in await client.backfill("it", first, third, dry_run=True)] == [
        None
    ] * 3
    some = await client.backfill("it", first, third)
    more = await client.backfill("it", first, fifth)
    assert [it.created for it in some + more] == [True] * 3 + [False] * 3 + [True] * 2
    assert [it.run_id for it in more[:3]] == [it.run_id for it in some]
    runs = [await client.wait(it.run_id) for it in more]
    assert [run.output["day"][:10] for run in runs] == [f"2020-01-0{day}" for day in range(1, 6)]
    assert all(a.ended_at <= b.started_at for a, b in zip(runs, runs[1:], strict=False))  # noqa: RUF007
    assert [it.action async for it in client.audit(run_id=runs[0].id)] == ["backfill"]

    await publish(client, "it", ECHO, triggers=[{"schedule": "* * * 1 *"}])
    with pytest.raises(LimitReached):
        await client.backfill("it", first, datetime(2020, 1, 31, tzinfo=UTC))
