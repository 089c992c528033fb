"""A page shows the record that was meant: its run, path and try, and its true end."""

import pytest
from aiohttp import web

from surefoot import words
from surefoot_console import logs
from tests.console.visiting import ECHO, loop_of, run_of
from tests.services.orchestrator import publish
from tests.services.web import stall

BROKEN = "${{ inputs.no.such }}"


def failing_at(id, condition, **settings):
    return {"id": id, "transform": f"${{{{ {condition} ? item.no.such : item }}}}", **settings}


def loop(id, items, *steps, **keys):
    return {"id": id, "loop": {"items": items, "steps": steps, **keys}}


async def follow(visitor, page, selector, place=0):
    return await visitor.get(page.all(selector)[place].attrs["href"])


async def test_a_failed_loop_opens_at_the_iteration_that_failed_it(visitor, client):
    body = (
        failing_at("enrich", "item === 1", continue_on_error=True),
        failing_at("post", "item === 7"),
    )
    run = await run_of(client, loop("each", list(range(12)), *body))
    page = await visitor.get(f"/runs/{run.id}")
    assert page.state("post") == "Failed"
    assert (await follow(visitor, page, "#run-error a")).text("#panel header code") == "post[7]"


async def test_next_failure_of_an_outer_loop_finds_the_inner_one(visitor, client):
    cell = failing_at(
        "cell", "loops.rows.index && index === loops.rows.index + 1", continue_on_error=True
    )
    run = await run_of(client, loop("rows", [0, 1, 2], loop("cols", list("abcd"), cell)))
    page = await visitor.get(f"/runs/{run.id}?step=cell[1][2]&lines=-")
    assert "lines" not in page.link("Next failure")
    page = await visitor.get(page.link("Next failure"))
    assert page.text("#panel header code") == "cell[2][3]"


async def test_an_earlier_try_has_its_own_iterations_bars_and_log(visitor, client, site):
    async def third_fails(request):
        return web.Response(status=500 if len(site.requests) == 3 else 200)

    get = {"id": "get", "http": {"url": site.route("/", third_fails)}, "retry": False}
    retry = {"extra_attempts": 1, "delay": "1s"}
    run = await run_of(
        client, {"id": "batch", "scope": [loop("each", [0, 1, 2, 3], get)], "retry": retry}
    )
    timeline = await visitor.get(f"/runs/{run.id}?view=timeline")
    first = await follow(visitor, timeline, "#track-batch a:has(.is-failed)", -1)
    assert first.texts(".lane .bar-span")[-1].startswith("Iteration 2: Failed")
    drawn = await visitor.get(first.link("Canvas"))
    assert (drawn.text(".frame [aria-current].button"), drawn.state("get")) == ("1", "Failed")


async def test_a_try_that_was_cut_short_did_not_succeed(visitor, client, site):
    await publish(client, "slow", {"id": "get", "http": {"url": site.route("/", stall)}})
    run = await run_of(client, {"id": "sub", "flow": "slow", "total_timeout": "1s"})
    page = await visitor.get(f"/runs/{run.id}?view=timeline&step=sub")
    assert "Succeeded" not in page.text("#attempts") and not page.all("#track-sub .is-success")


async def test_a_step_says_which_setting_failed_and_why_it_was_not_retried(visitor, client, site):
    call = {"id": "call", "http": {"url": site.url}, "retry": {"extra_attempts": 2}}
    for change, said in (
        ({"set": {"v": "${{ result.body.a.b }}"}}, "and then set failed.Not retried"),
        ({"with": {"key": "${{ secrets.NOPE }}"}}, "Not retried: another attempt would fail"),
    ):
        run = await run_of(client, call | change)
        page = await visitor.get(f"/runs/{run.id}?step=call")
        assert said in page.text(".failure") and "`" not in page.text("main")


async def test_a_finished_wait_has_a_bar(visitor, client):
    run = await run_of(client, ECHO | {"wait_after": "1s"})
    page = await visitor.get(f"/runs/{run.id}?view=timeline")
    assert page.text("#track-echo .bar-wait").startswith("echo: wait_after, 1")


async def test_a_failed_item_is_shown_whole(visitor, client):
    items = [{"notes": "n" * 300, "id": 9003}]
    run = await run_of(client, loop("each", items, failing_at("calc", "true")))
    for step in ("each", "calc[0]"):
        assert '"id": 9003' in (await visitor.get(f"/runs/{run.id}?step={step}")).text("#item")


async def test_a_log_is_read_from_either_end(visitor, client, monkeypatch):
    monkeypatch.setattr(logs, "LINES", 2)
    run = await run_of(client, loop_of(5, failing=range(5), at_once=1))
    page, seen = await visitor.get(f"/runs/{run.id}?view=log"), []
    for turn in ("Later lines", "Last lines", "Earlier lines", "First lines"):
        page = await visitor.get(page.link(turn))
        seen.append("".join(path[4] for path in page.texts(".log a")))
    assert seen == ["23", "34", "12", "01"]


@pytest.mark.parametrize(
    ("step", "code"),
    [
        ({"approval": {"message": "Go?"}}, "approval_rejected"),
        ({"transform": "${{ inputs.no.such }}"}, "expression_error"),
        ({"fail": {"code": "no_stock", "message": "none left"}}, "no_stock"),
        ({"http": {"url": "${{ inputs.no.such }}"}}, "expression_error"),
    ],
)
async def test_a_failure_that_a_resume_got_past_is_still_at_its_link(visitor, client, step, code):
    run = await run_of(client, {"id": "group", "scope": [{"id": "it", **step}]})
    if not run.ended:
        await client.approve(run.id, "it", reject=True)
        await client.wait(run.id)
    await publish(client, "flow", {"id": "group", "scope": [{"id": "it", "transform": 1}]})
    await client.resume(run.id, version="latest")
    assert (await client.wait(run.id)).status == "success"
    group = await visitor.get(f"/runs/{run.id}?step=group")
    page = await visitor.get(group.all("#attempts .aside a")[0].attrs["href"])
    assert (page.state("it"), page.texts("#earlier-errors .chip")) == ("Succeeded", [code])


async def test_a_resumed_try_and_an_earlier_one_each_say_that_they_are(visitor, client):
    def group(value):
        steps = [{"id": "it", "transform": value}]
        return {"id": "group", "scope": steps, "retry": {"extra_attempts": 1, "delay": "1s"}}

    run = await run_of(client, group(BROKEN))
    await publish(client, "flow", group(1))
    await client.resume(run.id, version="latest")
    await client.wait(run.id)
    page = await visitor.get(f"/runs/{run.id}")
    assert page.state("group") == "Succeeded on try 3 (resuming 2)"
    assert page.texts("#node-group nav a") == ["1", "2–3"]
    failed = await visitor.get(page.link("See how it first ended"))
    assert failed.text("#attempts .selected .status") == "Try 2: Failed"
    first = await visitor.get(f"/runs/{run.id}?step=it&tries=1")
    last = await visitor.get(first.link("See the last time"))
    assert [one.text(".tries") for one in (first, last)] == [f"In try {n} of group." for n in "12"]
    assert "Try 1 failed" in (await visitor.get(f"/runs/{run.id}?view=log")).body

    (step,) = [one async for one in client.steps(run.id, paths=["it"]) if one.tries]
    (gap,) = step.idle
    assert step.started_at <= gap.start <= run.ended_at < gap.end <= step.ended_at
    worked = (gap.start - step.started_at) + (step.ended_at - gap.end)
    assert last.text("#state .took") == words.duration(worked.total_seconds())


async def test_an_iteration_takes_no_longer_than_its_resumed_loop(visitor, client):
    def each(value):
        return {"id": "each", "loop": {"items": [1], "steps": [{"id": "it", "transform": value}]}}

    run = await run_of(client, each(BROKEN))
    await publish(client, "flow", each(1))
    await client.resume(run.id, version="latest")
    await client.wait(run.id)
    (gap,) = (await anext(client.steps(run.id))).idle
    one = await anext(client.iterations(run.id, "each"))
    worked = words.duration((one.ended_at - one.started_at - (gap.end - gap.start)).total_seconds())
    for part in ("", "/iterations"):
        assert f">{worked}</td>" in (await visitor.get(f"/runs/{run.id}{part}?step=each")).body
