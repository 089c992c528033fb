"""A token is offered what its role may do, and a signed link answers one question."""

import pytest
from playwright.async_api import expect

from tests.cluster.conftest import KEY, TOKEN
from tests.console.test_clicks import double_click
from tests.console.visiting import ASK, ECHO, visited
from tests.services.databases import postgres  # noqa: F401
from tests.services.orchestrator import publish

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


async def test_a_cluster_shows_its_nodes(tmp_path, postgres, monkeypatch):  # noqa: F811
    monkeypatch.setenv("SUREFOOT_KEY", KEY)
    async with visited(tmp_path, database=postgres.url, token=TOKEN) as (client, visitor):
        (node,) = await client.nodes()
        assert (await visitor.get("/executors")).texts("#nodes strong") == [node.name]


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
