"""Undos, `finally`, and waits for an event or a key are drawn as they are."""

import asyncio

import pytest
from playwright.async_api import expect

from surefoot import AsyncClient
from surefoot.errors import Forbidden
from surefoot.v1 import orchestrator_pb2 as pb
from tests.console.test_clicks import double_click
from tests.console.test_verdicts import choose, meaning
from tests.console.visiting import ASK, ECHO, lost_charge
from tests.services.orchestrator import publish
from tests.services.web import answer, stall

FAIL = {"id": "ship", "fail": {"code": "no_stock", "message": "none left"}}
REPORT = {"id": "report", "transform": "${{ error?.code }}"}
ARRIVAL = {"id": "arrival", "wait_for": {"event": "delivered", "key": "A7"}}


def post(site, id, **settings):
    return {"id": id, "http": {"method": "POST", "url": f"{site.url}/{id}"}, **settings}


async def waiting(client, run, reason):
    async for update in client.watch(run.id):
        if update.run and any(wait.reason == reason for wait in update.run.waits):
            return run
    raise AssertionError(f"it never waited for {reason}")


async def test_a_failed_undo_is_resumed_from_the_page(page, client, site):
    site.route("/refund", answer(status=400))
    charge = post(site, "charge", undo=[post(site, "refund")])
    await publish(client, "order", charge, FAIL, **{"finally": [REPORT]})
    run = await client.run("order")
    await page.goto("/inbox")
    await page.get_by_role("link", name="An undo failed").click()
    await expect(page.locator("#node-refund .node-state")).to_contain_text("Failed")
    await expect(page.locator("#node-report .node-state")).to_contain_text("Succeeded")
    await expect(page.locator("#first-error")).to_contain_text("in ship: none left no_stock")
    site.route("/refund", answer())
    await page.get_by_role("button", name="Resume").click()
    await page.get_by_role("button", name="Resume the run").click()
    await expect(page.locator("#node-charge > .node")).to_contain_text("Undone")
    await client.wait(run.id)
    await page.goto(f"/runs/{run.id}?view=timeline")
    await expect(page.locator("#track-refund")).to_contain_text("Undo: refund")
    await expect(page.locator("#track-report .bar-attempt")).to_have_count(2)


async def test_each_round_of_an_undo_and_of_finally_has_its_own_link(visitor, client, site):
    refund = {"id": "refund", "transform": "${{ result.status }}"}
    unit = [post(site, "charge", undo=[refund]), post(site, "pack", safe_to_retry=True)]
    site.route("/pack", answer(status=503))
    retry = {"extra_attempts": 1, "delay": "1s"}
    unit[1]["retry"] = False
    steps = {"id": "unit", "scope": unit, "retry": retry}
    await publish(client, "order", steps, **{"finally": [REPORT]})
    run = await client.run("order")
    for reply in (answer(status=503), answer()):
        site.route("/pack", reply)
        await client.resume(run.id)
        await client.wait(run.id)
    timeline = await visitor.get(f"/runs/{run.id}?view=timeline")
    for id in ("refund", "report"):
        records = [step.tries async for step in client.steps(run.id, paths=[id])]
        pages = [await visitor.get(a.attrs["href"]) for a in timeline.all(f"#track-{id} .track a")]
        assert len(records) > 2 and all(page.all("#state") for page in pages)
        assert [page.all("#state")[0].attrs["data-tries"] or None for page in pages] == records
    assert pages[1].text(".tries") == "In round 2 of finally."
    assert "charge Undone." in (await visitor.get(f"/runs/{run.id}?view=log")).text("#run-log")
    page = await visitor.get(f"/runs/{run.id}")
    assert page.state("refund") == "Not run"


async def test_verdicts_know_of_undo_finally_and_tolerate(visitor, client, site):
    charge = lost_charge(site)
    each = {"id": "each", "loop": {"items": [1], "tolerate": 1, "steps": [charge]}}
    for steps, keys, said, ending in (
        ([post(site, "book", undo=[charge]), FAIL], {}, "Undoing stops", "undo_failed"),
        ([ECHO], {"finally": [charge]}, "finally stops", "failed"),
        ([each], {}, "If tolerate allows one more failure", "completed_with_errors"),
    ):
        await publish(client, "flow", *steps, **keys)
        run = await client.run("flow")
        page = await visitor.get(f"/runs/{run.id}")
        assert meaning(page, "failed").startswith(said)
        ended = await choose(visitor, client, run, page, "failed")
        assert ending in (ended.status, ended.error and ended.error.code)


async def test_a_cancelled_run_says_that_its_undos_wait_for_the_verdict(visitor, client, site):
    await publish(client, "flow", lost_charge(site) | {"undo": [ASK]})
    run = await client.run("flow")
    await client.cancel(run.id)
    await client.wait(run.id)
    page = await visitor.get(f"/runs/{run.id}")
    assert meaning(page, "succeeded").endswith("This step is then undone too.")
    await choose(visitor, client, run, page, "succeeded")
    page = await visitor.get(f"/runs/{run.id}")
    await visitor.submit(page, ".decision form", {"answer": "approve"})
    assert (await client.wait(run.id)).status == "cancelled"
    assert (await visitor.get(f"/runs/{run.id}")).state("charge") == "Undone"


async def test_an_event_is_sent_once_from_its_step(page, visitor, client):
    await publish(client, "parcel", ARRIVAL)
    run = await waiting(client, await client.start("parcel"), "event")
    stale = await visitor.get(f"/runs/{run.id}?step=arrival")
    await page.goto(f"/runs/{run.id}")
    await page.get_by_role("link", name="Send the event").click()
    await page.get_by_label("Data").fill('{"by": "Kim"}')
    await double_click(page, page.get_by_role("button", name="Send delivered"))
    assert (await client.wait(run.id)).output == {"by": "Kim"}
    assert (await visitor.submit(stale, "#send form", {"data": "2"})).status == 409


async def test_two_people_send_an_event_at_once_and_no_other_step_gets_one(visitor, client):
    await publish(client, "parcel", ARRIVAL)
    first, second = [await waiting(client, await client.start("parcel"), "event") for _ in "12"]
    pages = [await visitor.get(f"/runs/{second.id}?step=arrival") for _ in "12"]
    sends = (visitor.submit(page, "#send form", {"data": n}) for n, page in enumerate(pages))
    statuses = [answer.status for answer in await asyncio.gather(*sends)]
    assert sorted(statuses) == [200, 409]
    winner = statuses.index(200)
    assert (await client.wait(second.id)).output == winner
    assert (await visitor.submit(pages[winner], "#send form", {"data": winner})).status == 200
    audit = await visitor.get(f"/runs/{second.id}?view=audit")
    assert [row.split()[1] for row in audit.texts("#audit tbody tr")] == ["send", "start"]
    assert await client.send_event("delivered", "A7", "its own") == first.id
    assert (await client.wait(first.id)).output == "its own"


async def test_a_caller_addresses_no_event_to_the_run_of_another(server, client):
    await publish(client, "parcel", ARRIVAL)
    run = await waiting(client, await client.start("parcel"), "event")
    event = pb.SendEventRequest(event="delivered", key="A7", run_id=run.id, path="arrival")
    token = await client.create_token("shop", "caller")
    async with AsyncClient(server.address, token.token) as shop:
        with pytest.raises(Forbidden, match="did not start it"):
            await shop.send(event)


async def test_a_wait_for_a_key_links_to_the_run_that_holds_it_now(page, visitor, client, site):
    site.route("/slow", stall)
    await publish(client, "step", post(site, "slow", safe_to_retry=True, concurrency={"key": "a"}))
    await publish(client, "whole", ASK, concurrency={"limit": 1})
    await publish(client, "caller", {"id": "call", "flow": "whole"})
    for flow, place in (
        ("step", ".awaited"),
        ("whole", "#wait-concurrency"),
        ("caller", ".awaited"),
    ):
        holder = await (client.start if flow == "step" else client.run)(flow)
        await site.asked.wait()
        ahead, last = [await waiting(client, await client.start(flow), "concurrency") for _ in "12"]
        await page.goto(f"/runs/{last.id}")
        await expect(page.locator(f"{place} a")).to_have_text(holder.id)
        await client.cancel(holder.id)
        await expect(page.locator(f"{place} a")).to_have_attribute("href", f"/runs/{ahead.id}")
        if flow == "step":
            timeline = await visitor.get(f"/runs/{last.id}?view=timeline")
            assert f"taken by run {ahead.id}" in timeline.text(".bar-wait")
        for run in (last, ahead):
            await client.cancel(run.id)
            await client.wait(run.id)


async def test_a_wait_for_a_rate_limit_links_to_the_run_that_took_the_place(page, client, site):
    await publish(client, "sms", post(site, "send", rate_limit={"key": "a", "max": 1, "per": "1h"}))
    holder = await client.run("sms")
    first, second = [await waiting(client, await client.start("sms"), "rate_limit") for _ in "12"]
    for run in (second, first):
        await page.goto(f"/runs/{run.id}")
        await expect(page.locator(".awaited a")).to_have_attribute("href", f"/runs/{holder.id}")
    await expect(page.locator("#node-send .node-state")).to_contain_text("until")
    await page.get_by_role("link", name="Timeline").click()
    await expect(page.locator("#track-send .bar-wait")).to_contain_text("allows 1 in 1 h")


async def test_giving_up_on_a_failed_undo_empties_the_inbox(page, visitor, client, site):
    site.route("/refund", answer(status=400))
    await publish(client, "order", post(site, "charge", undo=[post(site, "refund")]), FAIL)
    run = await client.run("order")
    await page.goto(f"/runs/{run.id}")
    await page.get_by_role("button", name="Give up").click()
    await page.get_by_role("dialog").get_by_role("button", name="Give up").click()
    await expect(page.locator("#run-status")).to_have_text("Cancelled")
    assert len(site.requests) == 2 and not (await visitor.get("/inbox")).all(".needs")


async def test_a_key_that_holds_a_secret_has_to_be_typed(visitor, client):
    secret = {"id": "arrival", "wait_for": {"event": "e", "key": "${{ secrets.KEY }}"}}
    await publish(client, "parcel", secret)
    run = await waiting(client, await client.start("parcel"), "event")
    page = await visitor.get(f"/runs/{run.id}?step=arrival")
    assert page.all("[name=event_key]") and "hush-hush" not in page.body
    assert (await visitor.submit(page, "#send form", {"event_key": "hush"})).status == 409
    await visitor.submit(page, "#send form", {"event_key": "hush-hush-1234", "data": "7"})
    assert (await client.wait(run.id)).output == 7
