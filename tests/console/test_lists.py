"""The pages of runs, flows and executors."""

import asyncio

from surefoot_console.pages.runs import PAGE_SIZE
from tests.console.visiting import ASK, ECHO, run_of
from tests.services.orchestrator import publish


async def test_runs_are_paged_and_filtered(visitor, client):
    assert "No runs yet" in (await visitor.get("/runs")).text(".empty")
    await run_of(client, ASK, name="asks")
    await run_of(client, {"id": "no", "fail": {"code": "no", "message": "Never"}}, name="fails")
    await publish(client, "many", ECHO)
    await asyncio.gather(*(client.run("many") for _ in range(PAGE_SIZE + 1)))

    async def flows(path):
        return (await visitor.get(path)).texts("tbody .cover")

    first = await visitor.get("/runs")
    assert first.texts("tbody .cover") == ["many"] * PAGE_SIZE
    assert await flows(first.link("Older")) == ["many", "fails", "asks"]
    assert await flows((await visitor.get("/runs?flow=many")).link("Older")) == ["many"]
    assert await flows("/runs?flow=&status=failed") == ["fails"]
    assert await flows("/runs?flow=S") == ["fails", "asks"]


async def test_a_flow_shows_its_versions_and_triggers(visitor, client):
    await publish(client, "daily", ASK)
    yearly = {"schedule": "0 9 1 1 *", "timezone": "Asia/Tokyo"}
    triggers = [yearly, {"webhook": "paid", "secret": "${{ secrets.KEY }}"}]
    await publish(client, "daily", ECHO, triggers=triggers)
    page = await visitor.get((await visitor.get("/flows")).link("daily"))
    assert "0 9 1 1 *" in page.text("#panel") and "POST /hooks/paid" in page.text("#panel")
    assert "09:00 in Asia/Tokyo" in page.text("#panel")
    assert page.texts(".node .cover") == ["echo"]
    earlier = await visitor.get(page.all(".versions a")[1].attributes["href"])
    assert earlier.texts(".node .cover") == ["boss"]
    assert (await visitor.submit(earlier, "#start-1")).link("version 1")


async def test_executors_show_how_busy_they_are(visitor, client, site):
    async def hold(request):
        await asyncio.Event().wait()

    await publish(client, "slow", {"id": "get", "http": {"url": site.route("/", hold)}})
    await client.start("slow")
    await site.asked.wait()
    _, status, kinds, load, _ = (await visitor.get("/executors")).texts("tbody td")
    assert (status, kinds) == ("Up", "email http") and load.startswith("1 of ")
