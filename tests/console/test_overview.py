"""The front page, and the list of all that needs a person."""

from playwright.async_api import expect

from tests.console.visiting import ASK, ECHO, lost_charge, run_of, visited
from tests.services.orchestrator import publish

MAYBE = {"id": "maybe", "transform": "${{ inputs.bad ? inputs.no.such : 1 }}"}


async def test_the_front_page_says_what_is_wrong(visitor, client):
    await publish(client, "daily", ECHO, triggers=[{"schedule": "0 9 1 1 *"}])
    await client.run("daily")
    assert (await visitor.get("/")).texts(".concern strong") == ["Nothing is wrong"]

    await publish(client, "shaky", MAYBE)
    runs = [await client.run("shaky", {"bad": bad}) for bad in (False, False, False, True)]
    rejected = await run_of(client, ASK, name="waits")
    await client.approve(rejected.id, "boss", reject=True)
    await client.wait(rejected.id)
    await client.run("waits")
    await publish(client, "stuck", {"id": "stuck", "script": "def main(): pass"})
    async for update in client.watch((await client.start("stuck")).id):
        if any(step.wait for step in update.steps):
            break
    page = await visitor.get("/")
    assert page.texts(".concern strong") == [
        "1 run waiting for a person",
        "1 run failed in the last 24 hours",
        "1 flow whose last finished run failed",
        "1 step with no executor",
    ]
    assert page.texts(".health .lead") == ["shaky", "waits", "daily", "stuck"]
    assert page.text("#flow-shaky .rate") == "25% 1 of 4 failed"
    strip = [(one.attrs["href"], one.attrs["class"]) for one in page.all("#flow-shaky .strip a")]
    assert strip == [(f"/runs/{run.id}", f"is-{run.status}") for run in runs]
    assert "1 Jan" in page.text("#flow-daily .next") or "09:00" in page.text("#flow-daily .next")

    await client.run("shaky")
    assert "1 flow whose last finished run failed" not in (await visitor.get("/")).text("#concerns")


async def test_the_inbox_lists_a_run_that_is_held(client, tmp_path):
    await publish(client, "nap", ECHO | {"wait_after": "1h"})
    await client.start("nap")
    (restored := tmp_path / "restored").mkdir()
    await client.backup(restored / "surefoot.db")
    async with visited(restored) as (_, visitor):
        assert (await visitor.get("/inbox")).text(
            ".needs .status"
        ) == "Held: restored from a backup"


async def test_the_inbox_leads_from_each_question_to_its_answer(page, client, site):
    await run_of(client, ECHO, name="done")
    await run_of(client, lost_charge(site), name="pay")
    await publish(client, "child", ASK)
    run = await run_of(client, {"id": "call", "flow": "child"}, name="ship", inputs={"order": 77})
    await page.goto("/")
    await page.get_by_role("link", name="2 runs waiting for a person").click()
    rows = page.locator(".needs")
    await expect(rows.locator("h2")).to_have_text(["ship", "pay"])
    await expect(rows.first).to_contain_text("Ship it?")
    await expect(rows.first).to_contain_text('{"order":77}')
    lost = await anext(client.steps((await anext(client.runs(flow="pay"))).id))
    await expect(rows.last).to_contain_text(lost.attempts[-1].error.message)

    await page.get_by_role("link", name="Waiting for approval").click()
    await page.get_by_role("button", name="Approve").click()
    await expect(page.locator("#run-status")).to_have_text("Succeeded")
    assert (await client.wait(run.id)).status == "success"
    await page.get_by_role("link", name="Inbox").click()
    await expect(rows.locator("h2")).to_have_text(["pay"])
