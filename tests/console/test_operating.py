"""Searching, acting on several runs, and operating a flow."""

import asyncio

from playwright.async_api import expect

from surefoot_console.differences import between
from tests.console.test_clicks import double_click
from tests.console.test_undo_and_waits import FAIL, post
from tests.console.visiting import ASK, ECHO
from tests.services.orchestrator import publish

MENDED = {"id": "ship", "transform": "shipped"}


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


async def failed_runs(client, count):
    await publish(client, "order", FAIL)
    labels = [{"n": f"a={n}", "team": "A, B" if n else "C"} for n in range(count)]
    return [await client.run("order", labels=each) for each in labels]


async def test_search_by_label_error_and_time(page, visitor, client):
    runs = await failed_runs(client, 3)
    await publish(client, "other", ECHO)
    await client.run("other")
    await page.goto("/runs")
    for field, label, count in (("Label", "team=A, B", 2), ("Another label", "n=a=1", 1)):
        await page.get_by_label(field).fill(label)
        await button(page, "Filter").click()
        await expect(page.locator("tbody tr")).to_have_count(count)
    await expect(page.locator("tbody tr")).to_have_id(f"run-{runs[1].id}")
    await page.get_by_label("Which runs").select_option("matching")
    await button(page, "Resume…").click()
    await expect(page.locator(".heading .chip")).to_have_text(["label: team=A, B", "label: n=a=1"])
    await expect(button(page, "Resume 1 run")).to_be_visible()
    for query, count in (
        ([("label", "n=a=1"), ("label", "team=C")], 0),
        ({"error": "no_stock", "flow": "RD"}, 3),
        ({"error": "timeout"}, 0),
        ({"since": "2001-01-01T00:00"}, 4),
        ({"until": "2001-01-01T00:00"}, 0),
    ):
        assert len((await visitor.get("/runs", params=query)).all("tbody tr")) == count
    twice = [("label", "n=1"), ("label", "n=2")]
    for query in ({"label": "n"}, twice, {"since": "soon"}, {"until": "0001-01-01T00:00+05:00"}):
        wrong = await visitor.get("/runs", params=query)
        assert wrong.status == 400 and wrong.all(".filters")


async def test_a_row_offers_its_labels_and_error_code_as_filters(visitor, client):
    runs = await failed_runs(client, 3)
    page = await visitor.get("/runs")
    for chip, count in (("no_stock", 3), ("team=A, B", 2), ("n=a=1", 1)):
        page = await visitor.get(page.link(chip))
        assert len(page.all("tbody tr")) == count
    assert page.all(f"#run-{runs[1].id}") and page.path.count("label=") == 2


async def test_a_search_by_name_offers_the_flows_that_it_leaves_out(visitor, client):
    await publish(client, "child", ECHO)
    await publish(client, "c", {"id": "call", "flow": "child"})
    await client.run("c")
    for name in ("c", "hil"):
        page = await visitor.get((await visitor.get("/runs", params={"flow": name})).link("child"))
        assert page.texts("tbody .cover") == ["child"]


async def test_a_resume_names_the_subflows_versions_and_takes_no_later_one(visitor, client):
    await publish(client, "child", FAIL)
    await publish(client, "order", {"id": "call", "flow": "child"}, **{"finally": [ECHO]})
    run = await client.run("order")
    await publish(client, "child", ECHO)
    page = await visitor.get(f"/runs/{run.id}/upgrade?version=1")
    assert page.text("#changes").startswith("child goes from v1 to v2")
    assert page.texts("#finally code") == ["echo"]
    await publish(client, "child", MENDED)
    page = await visitor.submit(page, "main form")
    assert page.status == 409 and "to v3" in page.text("#changes")
    await visitor.submit(page, "main form")
    assert (await client.wait(run.id)).output == "shipped"


async def test_ticked_runs_are_resumed_once_unless_someone_was_first(page, client):
    mine, theirs, spared = await failed_runs(client, 3)
    await publish(client, "order", MENDED)
    done = await client.run("order")
    await page.goto("/runs")
    for run in (mine, theirs, done):
        await page.get_by_label(f"Tick run {run.id}").check()
    await button(page, "Resume…").click()
    await page.get_by_label("On the latest version").check()
    await client.resume(theirs.id)
    await client.wait(theirs.id)
    await double_click(page, button(page, "Resume 2 runs"))
    await expect(page.locator(f"#run-{mine.id} .outcome")).to_have_text("Done")
    await expect(page.locator(f"#run-{theirs.id} .outcome")).to_contain_text("Refused")
    await expect(page.locator(f"#run-{done.id} .outcome")).to_have_text("Left as it is")
    ended = [(await client.wait(run.id)).status for run in (mine, theirs, spared)]
    assert ended == ["success", "failed", "failed"]


async def test_a_batch_takes_no_more_runs_than_were_shown(page, client):
    await failed_runs(client, 2)
    await page.goto("/runs?status=failed")
    await page.get_by_label("Which runs").select_option("matching")
    await button(page, "Replay…").click()
    await expect(button(page, "Replay 2 runs")).to_be_visible()
    await client.run("order")
    await publish(client, "order", MENDED)
    await button(page, "Replay 2 runs").click()
    await expect(page.get_by_role("alert")).to_contain_text("3 runs match now")
    await button(page, "Replay 3 runs").click()
    await expect(page.locator("#counts")).to_have_text("3 done, 0 refused, 0 to go")
    assert len([run async for run in client.runs()]) == 6


async def test_a_batch_is_stopped_from_its_page(page, client):
    await failed_runs(client, 3)
    failed = client.calls.runs(status="failed")
    batch = await client.start_batch(client.calls.resume(""), failed, rate=0.001)
    await page.goto(f"/batches/{batch.id}")
    await expect(page.locator("#counts")).to_have_text("1 done, 0 refused, 2 to go")
    await button(page, "Stop").click()
    await button(page, "Stop the batch").click()
    await expect(page.locator("#counts")).to_have_text("1 done, 0 refused, 0 to go, 2 left out")


async def test_of_two_rollbacks_at_once_one_is_refused(visitor, client):
    for step in (MENDED, ECHO, FAIL):
        await publish(client, "order", step)
    pages = [await visitor.get(f"/flows/order/diff?version={version}") for version in (1, 2)]
    answers = await asyncio.gather(*(visitor.submit(page, "form.rollback") for page in pages))
    assert sorted(answer.status for answer in answers) == [200, 409]
    first = pages[answers[1].status == 200]
    assert (await visitor.submit(first, "form.rollback")).status == 200
    assert (await client.get_flow("order")).version == 4


async def test_a_resume_on_a_newer_version_is_shown_first(page, client, site):
    await publish(client, "order", ECHO, post(site, "charge"), FAIL)
    run = await client.run("order")
    await publish(client, "order", ECHO, MENDED)
    await page.goto(f"/runs/{run.id}")
    await page.get_by_role("link", name="Resume on v2").click()
    await page.get_by_label("Step charge has succeeded").check()
    await button(page, "Show what would run").click()
    for part, path in (("kept", "echo"), ("forgotten", "charge"), ("will-run", "ship")):
        await expect(page.locator(f"#{part} code")).to_have_text([path])
    await publish(client, "order", ASK)
    await button(page, "Resume on v2").click()
    await expect(page.locator("#run-status")).to_have_text("Succeeded")
    assert ((await client.get_run(run.id)).version, len(site.requests)) == (2, 1)


async def test_pause_roll_back_and_backfill(page, client):
    yearly = {"triggers": [{"schedule": "0 0 1 6 *"}]}
    await publish(client, "order", MENDED, **yearly)
    await publish(client, "order", FAIL, **yearly)
    await page.goto("/flows/order?version=1")
    for word, is_paused in (("Pause", True), ("Unpause", False)):
        await button(page, word).click()
        await button(page, f"{word} the flow").click()
        await expect(page.locator("#paused")).to_have_count(int(is_paused))
        assert (await client.get_flow("order")).paused is is_paused

    await page.get_by_role("link", name="Compare and roll back").click()
    await expect(page.locator("ins")).to_have_text(['+ transform: "shipped"'])
    await publish(client, "order", ASK, **yearly)
    await button(page, "Roll back to v1").click()
    await button(page, "Roll back").click()
    await expect(page.get_by_role("alert")).to_contain_text("was published meanwhile")
    await button(page, "Roll back to v1").click()
    await button(page, "Roll back").click()
    await expect(page.get_by_role("heading", name="order v4")).to_be_visible()

    await page.get_by_role("link", name="Backfill").click()
    await page.get_by_label("From").fill("2020-06-01T05:30")  # Midnight in UTC.
    await page.get_by_label("To", exact=True).fill("2022-06-01T05:29")
    await button(page, "List the due times").click()
    await button(page, "Start 2 runs").click()
    await button(page, "Backfill").click()
    await expect(page.locator("tbody a")).to_have_count(2)
    assert [run.scheduled_for.year async for run in client.runs()] == [2021, 2020]


async def test_a_diff_keeps_the_digits_of_a_number(visitor, client):
    for price in ("3.1", "3.10"):
        await client.publish_source(f"name: p\nsteps: [{{id: a, transform: [{price}, é]}}]")
    page = await visitor.get("/flows/p/diff?of=1&version=2")
    assert page.texts("del, ins") == ["- - 3.1", "+ - 3.10"] and '"é"' in page.text(".diff")


def test_a_diff_shows_the_line_of_a_long_script_that_changed():
    lines = [f"line {n}" for n in range(5000)]
    old = {"steps": [{"script": "\n".join(lines)}]}
    new = {"steps": [{"script": "\n".join(lines).replace("line 4000", "other")}]}
    changes = between(old, new)
    changed = [(mark, line.strip()) for mark, line in changes.hunks[0] if mark != " "]
    assert changed == [("-", "| line 4000"), ("+", "| other")] and not changes.is_cut
    assert not between(old, old).hunks
