"""A token is offered what its role may do, and a signed link answers one question."""

import pytest
from playwright.async_api import expect

from surefoot_console import create_app
from tests.cluster.conftest import KEY, TOKEN
from tests.console.test_clicks import double_click
from tests.console.visiting import ASK, ECHO, loop_of
from tests.services.databases import postgres  # noqa: F401
from tests.services.orchestrator import orchestrator, publish

ACTIONS = {"Start run", "Cancel", "Approve", "Pause", "Resume…"}


@pytest.mark.parametrize(
    ("role", "flows", "offered"),
    [
        ("caller", [], {"Start run"}),
        ("viewer", [], set()),
        ("operator", ["order"], ACTIONS),
        ("developer", [], ACTIONS),
    ],
)
async def test_every_link_opens_and_only_its_actions_show(stranger, client, role, flows, offered):
    await publish(client, "child", ECHO)
    await publish(client, "order", {"id": "call", "flow": "child"}, ASK)
    run = await client.run("order")
    token = await client.create_token("kim", role, flows=flows)
    page = await stranger.post("/sign-in", {"token": token.token})
    assert page.text("#identity") == f"kim ({role})"
    if role == "caller":
        page = await stranger.submit(await stranger.get("/flows/order"), "#start-section form")
        await client.wait(page.path.rpartition("/")[2])
    seen, buttons = set(), set()
    queue = ["/", "/flows/order", *[f"/runs/{run.id}"] * (role != "caller")]
    while queue:
        if (path := queue.pop()) in seen:
            continue
        seen.add(path)
        page = await stranger.get(path)
        assert page.status == 200, path
        buttons.update(page.texts("button"))
        queue += [a.attrs["href"] for a in page.all("header a[href^='/'], .tabs a, .above, td a")]
    assert buttons & ACTIONS == offered
    if role != "developer":
        refusal = (await stranger.get("/flows/order/edit")).text("#refusal")
        assert refusal.endswith("may not use this page. It needs the role admin or developer.")


async def test_a_caller_sees_the_steps_that_its_run_reached_and_not_the_flow(stranger, client):
    broken = {"id": "broken", "transform": "${{ inputs.no.such }}"}
    await publish(client, "order", loop_of(2, failing=[1]), broken, ASK)
    await stranger.post("/sign-in", {"token": (await client.create_token("kim", "caller")).token})
    here = (await stranger.submit(await stranger.get("/flows/order"), "#start-section form")).path
    await client.wait(here.rpartition("/")[2])
    page = await stranger.get(here)
    assert page.texts("#steps a") == ["each", "one[0]", "one[1]", "broken"]
    assert "boss" not in page.body
    for link, row in zip(page.all("#steps a"), page.texts("#steps .status"), strict=True):
        step = await stranger.get(link.attrs["href"])
        assert (step.text("#panel header code"), step.text("#state .status")) == (link.text(), row)
    failed = await stranger.get(page.all("#run-error a")[0].attrs["href"])
    assert "expression_error" in failed.text(".failure")


async def test_a_cluster_shows_its_nodes_as_they_come(browser, tmp_path, postgres, monkeypatch):  # noqa: F811
    monkeypatch.setenv("SUREFOOT_KEY", KEY)
    cluster = {"database": postgres.url, "token": TOKEN}
    async with orchestrator(tmp_path / "a", create_app, http="127.0.0.1:0", **cluster) as first:
        page = await browser.new_page(extra_http_headers={"Authorization": f"Bearer {TOKEN}"})
        await page.goto(f"http://{first.http_address}/executors")
        await expect(page.locator("#nodes code")).to_have_text([first.address])
        async with orchestrator(tmp_path / "b", **cluster) as second:
            await expect(page.locator("#nodes")).to_contain_text(second.address)
            await expect(page.locator("#nodes tbody tr")).to_have_count(2)


async def test_the_audit_says_who_approved(open_page, client):
    await publish(client, "order", ASK)
    run = await client.run("order")
    page = await open_page((await client.create_token("kim", "operator")).token)
    await page.goto(f"/runs/{run.id}")
    await page.get_by_label("Comment").fill("<b>fine</b>")
    await page.get_by_role("button", name="Approve").click()
    await expect(page.locator("#run-status")).to_have_text("Succeeded")
    await page.get_by_role("link", name="Audit").click()
    await expect(page.locator("#audit tbody tr")).to_contain_text(["kim approve", "admin start"])
    await expect(page.locator("#audit")).to_contain_text("<b>fine</b>")


async def test_a_signed_link_is_answered_once_on_a_phone(open_page, stranger, client, site):
    tell = {"id": "tell", "http": {"method": "POST", "url": site.url, "json": "${{ need.url }}"}}
    await publish(client, "order", ASK, on_needs_person=[tell])
    run = await client.run("order")
    await site.asked.wait()
    link = "/approve/" + site.requests[0].json().rpartition("/")[2]
    other = await stranger.get(link)
    assert (await stranger.get(link + "0")).status == 404
    page = await open_page(None, viewport={"width": 360, "height": 640})
    await page.goto(link)
    await expect(page.get_by_text("Ship it?")).to_be_visible()
    assert await page.evaluate("document.documentElement.scrollWidth") == 360
    await page.get_by_label("Your name").fill("Kim")
    await double_click(page, page.get_by_role("button", name="Approve"))
    await expect(page.get_by_role("status")).to_have_text("Approved")
    assert (await client.wait(run.id)).output["by"] == "Kim"
    late = await stranger.post(link, {"answer": "reject"})
    assert other.status == 200 and late.status == 409 and late.text("[role=status]") == "Approved"
