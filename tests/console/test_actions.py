"""The forms, sent without scripts."""

import pytest

from tests.console.visiting import ASK, ECHO, lost_charge, run_of
from tests.services.orchestrator import publish
from tests.services.web import answer

INPUTS = {
    "count": {"type": "integer"},
    "text": {"type": "string"},
    "key": {"type": "string", "default": "hush-hush-1234"},
    "greeting": {"type": "string", "default": "hello"},
    "loud": {"type": "boolean", "default": False},
    "tags": {"type": "array", "default": None},
}


def as_shown(page):
    """What the start form holds before anyone types."""
    return {area.attributes["name"]: area.text() for area in page.all("#start-1 textarea")}


async def test_the_form_reads_each_input_by_its_type(visitor, client):
    check = {"id": "check", "transform": "${{ inputs.key === secrets.KEY }}"}
    await publish(client, "typed", check, inputs=INPUTS)
    page = await visitor.get("/flows/typed")
    typed = {"input.count": str(10**30), "input.text": "12\r\n3", "input.greeting": ""}
    typed["input.loud"] = "true"
    started = await visitor.submit(page, "#start-1", as_shown(page) | typed)
    run = await client.wait(started.path.removeprefix("/runs/"))
    given = {"count": 10**30, "text": "12\n3", "greeting": "", "loud": True, "tags": None}
    assert run.inputs == given | {"key": "***"}
    assert run.output is True  # The masked default was not sent in place of the real one.


@pytest.mark.parametrize(
    ("count", "said"),
    [
        ("", "count is required"),
        ("1.5", "count must be a whole number"),
        ("1,000", "no separators, such as 1000"),
        ("NaN", "count must be a whole number"),
        ('1, "text": "other"', "count must be a whole number"),
    ],
)
async def test_a_refused_form_keeps_what_was_typed(visitor, client, count, said):
    await publish(client, "typed", ECHO, inputs=INPUTS)
    typed = {"input.count": count, "input.text": "\nmine"}
    page = await visitor.submit(await visitor.get("/flows/typed"), "#start-1", typed)
    assert page.status == 400 and said in page.text("[role=alert]")
    assert as_shown(page)["input.text"] == "\nmine"
    assert not [run async for run in client.runs()]


@pytest.mark.parametrize(
    ("tags", "said"), [("[" * 50_000, "too deeply"), ("a, b", "a JSON list")], ids=["deep", "bare"]
)
async def test_every_wrong_field_is_marked(visitor, client, tags, said):
    await publish(client, "typed", ECHO, inputs=INPUTS)
    typed = {"input.count": "1,000", "input.text": " ", "input.tags": tags}
    page = await visitor.submit(await visitor.get("/flows/typed"), "#start-1", typed)
    assert [field.attrs["name"] for field in page.all("[aria-invalid]")] == list(typed)
    assert said in page.texts(".problem")[-1]


async def test_a_flow_that_was_published_meanwhile_is_shown_and_not_started(visitor, client):
    await publish(client, "typed", ECHO, inputs=INPUTS)
    old = await visitor.get("/flows/typed")
    greeting = {"greeting": {"type": "string", "default": "good day"}}
    await publish(client, "typed", ECHO, inputs={"text": INPUTS["text"]} | greeting)
    page = await visitor.submit(old, "#start-1", as_shown(old) | {"input.text": "mine"})
    assert page.status == 409 and "v2 was published" in page.text("[role=alert]")
    assert page.texts("#start-2 textarea") == ["mine", "good day"]
    assert not [run async for run in client.runs()]


async def test_a_resume_and_a_replay_act_on_what_was_shown(visitor, client):
    run = await run_of(client, {"id": "no", "fail": {"code": "no", "message": "Never"}})
    stale = await visitor.get(f"/runs/{run.id}")
    await client.resume(run.id)
    await client.wait(run.id)
    assert "has failed again" in (await visitor.submit(stale, ".resume")).text("[role=alert]")

    await publish(client, "flow", ECHO)
    assert (await visitor.submit(stale, ".replay")).link("version 1")
    page = await visitor.submit(stale, ".replay", {"nonce": "a colleague's"})
    assert page.status == 409 and "replayed already" in page.text(".replay")
    assert (await visitor.submit(page, ".replay")).link("version 2")


async def test_an_oversized_form_names_the_limit(visitor, client):
    await publish(client, "any", ECHO)
    page = await visitor.post("/flows/any", {"inputs": "x" * 2**20})
    assert page.status == 413 and "1 MiB" in page.text("[role=alert]")


@pytest.mark.parametrize(
    "kind", ["application/x-www-form-urlencoded", "multipart/form-data; boundary=x", "text/json"]
)
async def test_a_body_that_is_no_form_starts_nothing(visitor, client, kind):
    await publish(client, "any", ECHO)
    page = await visitor.post("/flows/any", b"--x\r\n\xff", headers={"Content-Type": kind})
    assert page.status == 400
    assert not [run async for run in client.runs()]


async def test_a_form_sent_twice_acts_once(visitor, client):
    run = await run_of(client, ECHO, inputs={"n": 1})
    for path, form in ((f"/runs/{run.id}", ".replay"), ("/flows/flow", "#start-1")):
        page = await visitor.get(path)
        first, second = [(await visitor.submit(page, form)).path for _ in range(2)]
        assert first == second
    assert (await visitor.submit(await visitor.get(path), form)).path != first
    assert len([run async for run in client.runs()]) == 4


async def test_rejecting_then_resuming(visitor, client):
    run = await run_of(client, ASK)
    asking = await visitor.get(f"/runs/{run.id}")
    assert (await visitor.submit(asking, ".decision form")).status == 400
    await visitor.submit(asking, ".decision form", {"answer": "reject", "comment": "Too soon"})
    await client.wait(run.id)
    late = await visitor.submit(asking, ".decision form", {"answer": "approve"})
    assert late.status == 409 and "Too soon" in late.text("#run-error")
    await visitor.submit(late, ".resume")
    assert (await client.wait(run.id)).status == "waiting"


async def test_an_approval_shows_while_another_branch_works(visitor, client):
    stuck = {"id": "stuck", "script": "def main(): pass"}  # There is no executor for it.
    await publish(client, "both", {"id": "both", "parallel": {"a": [stuck], "b": [ASK]}})
    run = await client.start("both")
    async for update in client.watch(run.id):
        if any(step.path == "boss" and step.wait for step in update.steps):
            break
    assert (await visitor.get(f"/runs/{run.id}")).text(".question") == "Ship it?"


@pytest.mark.parametrize(
    ("verdict", "status", "sent"), [("failed", "failed", 1), ("retry", "success", 2)]
)
async def test_the_other_verdicts(visitor, client, site, verdict, status, sent):
    run = await run_of(client, lost_charge(site))
    page = await visitor.get(f"/runs/{run.id}")
    assert not page.all("input[checked]")
    site.route("/charge", answer("ok"))
    await visitor.submit(page, ".decision form", {"verdict": verdict, "output": "left over"})
    assert ((await client.wait(run.id)).status, len(site.requests)) == (status, sent)


async def test_a_cancelled_run_is_reconciled_but_not_retried_or_replayed(visitor, client, site):
    run = await run_of(client, lost_charge(site))
    await client.cancel(run.id)
    await client.wait(run.id)
    assert "1 to reconcile" in (await visitor.get("/runs")).text("tbody")
    assert "Outcome unknown" in (await visitor.get("/inbox")).text(".needs")
    page = await visitor.get(f"/runs/{run.id}")
    assert [one.attributes["value"] for one in page.all("input[disabled]")] == ["retry"]
    assert not page.all(".replay")
    assert (await visitor.submit(page, ".decision form", {"verdict": "failed"})).all(".replay")
