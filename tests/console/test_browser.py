"""The console in headless Chromium, used as a person would."""

import asyncio
import re
from datetime import UTC, datetime, timedelta

from aiohttp import web
from playwright.async_api import expect

from tests.console.visiting import ASK, ECHO, loop_of, lost_charge, run_of
from tests.services.orchestrator import publish


def state(page, step_id):
    return page.locator(f"#node-{step_id} .node-state").first


async def test_watching_a_retry_happen(page, client, site):
    answers = asyncio.Queue()

    async def as_told(request):
        return web.Response(status=await answers.get())

    retry = {"extra_attempts": 3, "delay": "1s"}
    fetch = {"id": "fetch", "http": {"url": site.route("/", as_told)}, "retry": retry}
    await publish(client, "flaky", fetch, {"id": "group", "scope": [ECHO]})
    await page.goto(f"/runs/{(await client.start('flaky')).id}")
    await page.evaluate("window.neverReloaded = true")

    await page.locator("#node-fetch .mark").hover()
    await expect(page.get_by_text("Retry: 3 extra attempts, exponential from 1 s")).to_be_visible()
    await page.get_by_label("The steps of group").click()
    await page.get_by_role("link", name="fetch").click()
    await expect(page.locator("#attempts")).to_contain_text("Attempt 1: Running")
    await page.get_by_role("link", name="Timeline").focus()

    answers.put_nowait(503)
    await expect(state(page, "fetch")).to_contain_text("Running, attempt 2")
    await expect(page.locator("#attempts")).to_contain_text(re.compile("503.*Retry wait", re.S))
    answers.put_nowait(200)
    await expect(state(page, "fetch")).to_contain_text("Succeeded on attempt 2")
    await expect(page.locator("#run-status")).to_have_text("Succeeded")
    await expect(page.locator("#panel")).to_contain_text('"status": 200')

    # Repainting has left the person's own doings alone.
    assert await page.evaluate("window.neverReloaded")
    await expect(page.locator("#node-echo")).to_be_hidden()
    await expect(page.get_by_role("link", name="Timeline")).to_be_focused()
    await page.keyboard.press("Enter")
    bars = page.locator("#track-fetch rect")
    await expect(bars).to_have_class([re.compile(c) for c in ("failed", "wait", "success")])


async def test_finding_the_failed_iteration(page, client):
    run = await run_of(client, loop_of(250, failing=[37, 222]))
    await page.goto(f"/runs/{run.id}?step=one[0]")
    frame, panel = page.locator("#node-each"), page.locator("#panel")
    await expect(frame).to_contain_text("250 items, 5 at a time")
    await expect(frame).to_contain_text("248 ok, 2 failed")
    await expect(state(page, "one")).to_contain_text("Succeeded")

    for index in (37, 222, 37):
        await page.get_by_role("link", name="Next failure").click()
        await expect(panel).to_contain_text(f"one[{index}]")
        await expect(state(page, "one")).to_contain_text("Failed, the flow went on")
    await page.get_by_role("spinbutton").fill("100")
    await page.keyboard.press("Enter")
    await expect(panel).to_contain_text('"n": 100')
    await page.go_back()
    await expect(panel).to_contain_text("one[37]")
    await expect(page.get_by_role("spinbutton")).to_have_value("37")
    await page.get_by_label("Close the step").press("Enter")
    await expect(page.locator("#node-one .cover")).to_be_focused()

    await page.get_by_role("link", name="each", exact=True).click()
    rows = page.locator(".iterations tr[data-index]")
    for loaded in (100, 200):
        await expect(rows).to_have_count(loaded)
        await page.locator(".scroller").evaluate("box => box.scrollIntoView({block: 'center'})")
        await page.locator(".scroller").evaluate("box => box.scrollTop = box.scrollHeight")
    await expect(rows).to_have_count(250)
    await page.get_by_role("link", name="Failed only").click()
    await expect(rows).to_contain_text(['{"n":37}', '{"n":222}'])
    await expect(rows).to_have_count(2)
    await page.get_by_role("link", name="Iteration 222").click()
    await expect(page.get_by_role("spinbutton")).to_have_value("222")


async def test_reconciling_a_step_through_to_success(page, client, site):
    after = {"id": "after", "transform": "${{ nodes.charge.output.id }}"}
    run = await run_of(client, lost_charge(site), after)
    await page.goto("/inbox")
    await page.get_by_role("link", name="Outcome unknown (to reconcile)").click()
    await expect(page.locator(".evidence")).to_contain_text("It may have succeeded")
    await expect(page.locator(".evidence")).to_contain_text('"cents": 1200')

    await page.get_by_role("radio", name="Succeeded").check()
    await page.get_by_label("The step's output").fill("{id: 1}")
    await page.get_by_label("Note").fill("It is on the statement")
    for _ in range(2):  # What is typed outlasts a whole repaint.
        await page.wait_for_event("requestfinished")
    await page.get_by_role("button", name="Reconcile").click()
    await expect(page.get_by_role("alert")).to_contain_text("The output is not JSON")
    await expect(page.get_by_label("The step's output")).to_have_value("{id: 1}")

    await page.get_by_label("The step's output").fill('{"id": 9007199254740993}')
    await page.get_by_role("button", name="Reconcile").click()
    await expect(page.locator("#run-status")).to_have_text("Succeeded")
    await expect(page.locator("#panel")).to_contain_text("9007199254740993")
    await page.locator("#node-charge .cover").click()
    await expect(page.locator("#attempts")).to_contain_text("It is on the statement")
    assert (await client.get_run(run.id)).output == 9007199254740993
    assert len(site.requests) == 1


async def test_signing_in_starting_approving_and_cancelling(open_page, server, client):
    nap = {**ECHO, "wait_after": {"until": "${{ inputs.until }}"}}
    await publish(client, "ship", ASK, nap, inputs={"until": {"type": "string"}})
    until = (datetime.now(UTC) + timedelta(days=2)).replace(hour=9, minute=0)
    page = await open_page(None)
    await page.goto("/flows")
    await page.get_by_label("Token").fill(server.token)
    await page.get_by_role("button", name="Sign in").click()
    await page.get_by_role("link", name="ship").click()
    await page.get_by_role("textbox", name="until").fill(until.isoformat())
    await page.get_by_role("button", name="Start run").click()

    await page.get_by_label("Your name").fill("Finance")
    await page.keyboard.press("Enter")  # This must not approve.
    await page.get_by_label("Comment").fill("Go")
    await page.get_by_role("button", name="Approve").click()
    # In the browser's time zone, which is 5 h 30 min ahead.
    await expect(page.locator("#run-status")).to_have_text(re.compile("Waiting until .* 14:30"))
    run = await anext(client.runs())
    assert (await anext(client.steps(run.id))).output == {"by": "Finance", "comment": "Go"}

    await page.get_by_role("button", name="Cancel", exact=True).click()
    await page.get_by_role("button", name="Cancel the run").click()
    await expect(page.locator("#run-status")).to_have_text("Cancelled")


async def test_a_shared_address_brings_its_step_into_sight(page, client):
    run = await run_of(client, *({"id": f"s{n}", "transform": n} for n in range(20)))
    for width, part in ((1280, ".node.selected"), (360, "#state")):
        await page.set_viewport_size({"width": width, "height": 700})
        await page.goto(f"/runs/{run.id}?step=s19&width={width}")
        await expect(page.locator(part)).to_be_in_viewport()


async def test_a_page_says_when_it_is_out_of_date_and_fits_a_phone(page, client):
    branches = {name: [{"id": name, "transform": "x" * 500}] for name in "abcd"}
    run = await run_of(client, {"id": "wide", "parallel": branches}, ASK, name="n" * 128)
    await page.set_viewport_size({"width": 360, "height": 700})
    here = f"/runs/{run.id}"
    for path in (
        "/",
        "/inbox",
        "/runs",
        "/flows",
        f"/flows/{run.flow}",
        f"{here}?view=timeline&step=a",
        here,
    ):
        await page.goto(path)
        assert await page.evaluate("document.documentElement.scrollWidth") <= 360, path

    await page.context.set_offline(True)
    await expect(page.get_by_text("The server is not answering")).to_be_visible()
    await client.approve(run.id, "boss")
    await page.context.set_offline(False)
    await expect(page.locator("#run-status")).to_have_text("Succeeded")
    await expect(page.get_by_text("The server is not answering")).to_be_hidden()
