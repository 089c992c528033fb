"""In Chromium: a click acts only on what the person saw, and what was typed is not lost."""

import asyncio

import pytest
from playwright.async_api import expect

from tests.console.visiting import ASK, ECHO, run_of
from tests.services.orchestrator import publish

TWO_STAGES = [{"id": who, "approval": {"message": "Pay?"}} for who in ("manager", "finance")]
REFUNDS = {
    "id": "each",
    "loop": {
        "items": [10, 9000, 30, 40, 50],
        "mode": "parallel",
        "steps": [{"id": "ask", "approval": {"message": "Refund ${{ item }} EUR?"}}],
    },
}


async def centre(button):
    await button.click(trial=True)  # It waits until the button takes clicks.
    box = await button.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


async def double_click(page, button):
    point = await centre(button)
    await page.mouse.click(*point)
    await asyncio.sleep(0.3)
    await page.mouse.click(*point)


async def approved(client, run):
    await client.wait(run.id)
    return [step.path async for step in client.steps(run.id) if step.status == "success"]


@pytest.mark.parametrize("scripts", [True, False], ids=["scripts", "no scripts"])
async def test_a_double_click_approves_once(open_page, client, scripts):
    page = await open_page(java_script_enabled=scripts)
    for steps, first in ((TWO_STAGES, "manager"), ([REFUNDS], "ask[0]")):
        run = await run_of(client, *steps)
        await page.goto(f"/runs/{run.id}")
        await double_click(page, page.get_by_role("button", name="Approve").first)
        await expect(page.locator(".decision").last).to_contain_text(
            "finance" if first == "manager" else "ask[3]"
        )
        await centre(page.get_by_role("button", name="Approve").first)
        assert await approved(client, run) == [first]


async def test_a_double_click_starts_one_run_and_approves_nothing(page, client):
    await publish(client, "deploy", ASK, inputs={})
    await page.goto("/flows/deploy")
    await double_click(page, page.get_by_role("button", name="Start run"))
    await centre(page.get_by_role("button", name="Approve"))
    (run,) = [run async for run in client.runs()]
    assert await approved(client, run) == []


async def test_two_people_answer_at_once(page, open_page, client):
    run, colleague = await run_of(client, REFUNDS), await open_page()
    for one in (page, colleague):
        await one.goto(f"/runs/{run.id}")
    mine, theirs = page.locator(".decision"), colleague.locator(".decision")
    await mine.first.get_by_label("Comment").fill("Half a thought")
    aim = await centre(mine.first.get_by_role("button", name="Approve"))
    await theirs.nth(1).get_by_label("Comment").fill("For the next card")
    await theirs.first.get_by_label("Your name").fill("Finance")
    await theirs.first.get_by_role("button", name="Approve").click()

    await expect(mine.first).to_contain_text("Approved by Finance")
    await expect(mine.first).to_contain_text("Refund 10 EUR?")
    await expect(mine.first.get_by_label("Comment")).to_have_value("Half a thought")
    await expect(theirs.nth(1).get_by_label("Comment")).to_have_value("For the next card")
    await centre(mine.nth(1).get_by_role("button", name="Approve"))
    await page.mouse.click(*aim)

    # Both press Approve on the third card before either page has heard of the other's.
    for cards, name in ((mine, "Sales"), (theirs, "Finance")):
        await cards.nth(2).get_by_label("Your name").fill(name)
    held, both = [], asyncio.Event()

    async def hold(route):
        held.append(route)
        if len(held) == 2:
            both.set()
        await both.wait()
        await route.continue_()

    for one, cards in ((page, mine), (colleague, theirs)):
        await one.route("**/approve", hold)
        await cards.nth(2).get_by_role("button", name="Approve").click()
    for cards in (mine, theirs):
        await expect(cards.nth(2)).to_contain_text("Approved by")
    assert await approved(client, run) == ["ask[0]", "ask[2]"]
    by = (await anext(client.steps(run.id, paths=["ask[2]"]))).output["by"]
    late = colleague if by == "Sales" else page
    await expect(late.get_by_role("alert")).to_contain_text("is not waiting for an approval")
    await expect(late.locator(".decision").nth(2)).to_contain_text(f"Approved by {by}")


async def test_what_is_typed_outlasts_an_outage_and_a_new_sign_in(page, client, server):
    run = await run_of(client, ASK)
    await page.goto(f"/runs/{run.id}")
    await page.get_by_label("Comment").fill("Checked twice")
    approve = page.get_by_role("button", name="Approve")
    await page.context.set_offline(True)
    await page.get_by_role("link", name="Timeline").click()
    await approve.click()
    await expect(page.get_by_role("alert")).to_contain_text("has not confirmed")
    await page.context.set_offline(False)

    await page.context.clear_cookies()
    await expect(page.get_by_text("You are signed out")).to_be_visible()
    await page.route(f"**/runs/{run.id}", lambda route: route.abort(), times=1)
    await page.request.post("/sign-in", form={"token": server.token})
    await approve.click()
    await expect(page.locator(".settled")).to_have_text("Approved: Checked twice")


async def test_the_start_form_fits_its_types_and_tells_of_a_publish(page, client):
    inputs = {"who": {"type": "string"}, "amount": {"type": "integer"}}
    await publish(client, "expense", ECHO, inputs=inputs)
    await page.goto("/flows/expense")
    who, amount = page.locator("[name='input.who']"), page.locator("[name='input.amount']")
    await amount.fill("1,000")
    await amount.press("Enter")
    await expect(page.locator("[aria-invalid]")).to_have_count(2)
    await who.fill("Sales")
    await amount.fill("1000")

    await publish(client, "expense", ECHO, ASK, inputs=inputs)
    await page.get_by_role("link", name="echo").click()
    await expect(page.get_by_text("A newer version was published")).to_be_visible()
    await who.press("Enter")
    await expect(page.get_by_role("alert")).to_contain_text("Nothing was started")
    await who.press("Enter")
    await expect(page.locator(".question")).to_be_visible()
    (run,) = [await client.get_run(run.id) async for run in client.runs()]
    assert (run.version, run.inputs) == (2, {"who": "Sales", "amount": 1000})
