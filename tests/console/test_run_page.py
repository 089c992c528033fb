"""A run's page, read without scripts."""

import json

import pytest
from aiohttp import web

from surefoot_console.canvas import STEPS_DRAWN
from tests.console.visiting import ASK, ECHO, loop_of, lost_charge, run_of
from tests.services.orchestrator import publish

BROKEN = "${{ inputs.no.such }}"


async def test_each_status_has_its_words_and_its_own_mark(visitor, client):
    steps = (
        {"id": "kept", "transform": 1, "cache": "1m"},
        {"id": "passed", "transform": 1, "skip_if": "true"},
        {"id": "tolerated", "transform": BROKEN, "continue_on_error": True},
        {"id": "handled", "transform": BROKEN, "on_error": {"steps": [ECHO], "then": "continue"}},
        {"id": "stopper", "transform": 1, "stop_if": "true"},
        {"id": "never", "transform": 1},
    )
    await run_of(client, *steps)
    page = await visitor.get(f"/runs/{(await client.run('flow')).id}")
    assert [page.state(step["id"]) for step in steps] == [
        "From cache",
        "Skipped",
        "Failed, the flow went on",
        "Failed, handled by its error path",
        "Stopped the flow",
        "Not run",
    ]
    marks = [mark.attributes["href"] for mark in page.all(".node-state use")]
    assert len(set(marks)) == len(marks) == 6
    assert all(page.all(f"symbol{use.attributes['href']}") for use in page.all("use"))


async def test_a_step_tells_why_it_was_not_retried(visitor, client, site):
    async def refuse(request):
        return web.Response(status=500)

    run = await run_of(
        client, {"id": "pay", "http": {"method": "POST", "url": site.route("/", refuse)}}
    )
    page = await visitor.get((await visitor.get(f"/runs/{run.id}")).link("pay"))
    assert "Not retried: the step is not declared safe to repeat" in page.text(".failure")
    assert page.texts("#panel .boxed dt") == ["Risk", "Idempotent", "Safe to retry", "Recovery"]
    assert page.texts("#panel .boxed dd")[1:] == ["no", "no", "suspend"]
    assert site.url in page.text("[data-once]")


async def test_a_scope_shows_one_try_at_a_time(visitor, client, site):
    statuses = iter([200, 500, 500])

    async def fail_sooner(request):
        return web.Response(status=next(statuses))

    get = {"http": {"url": site.route("/", fail_sooner)}, "retry": False}
    inside = [{"id": "first", **get}, {"id": "second", **get}]
    retry = {"extra_attempts": 1, "delay": "1s"}
    run = await run_of(client, {"id": "group", "scope": inside, "retry": retry})
    page = await visitor.get(f"/runs/{run.id}")
    assert page.text(".frame [aria-current]") == "2"
    assert (page.state("first"), page.state("second")) == ("Failed", "Not run")
    page = await visitor.get(page.link("1"))
    assert (page.state("first"), page.state("second")) == ("Succeeded", "Failed")


async def test_nested_loops_open_at_the_failure_and_keep_their_picks(visitor, client):
    cell = {"id": "cell", "transform": "${{ item === 'bad' ? item.no.such : item }}"}
    row = {"id": "row", "loop": {"items": "${{ item }}", "steps": [cell]}}
    items = [["a", "b"], ["c", "d", "bad"]]
    run = await run_of(client, {"id": "grid", "loop": {"items": items, "steps": [row]}})
    page = await visitor.get((await visitor.get(f"/runs/{run.id}")).link("cell"))
    assert (page.text("#panel header code"), page.state("cell")) == ("cell[1][2]", "Failed")

    page = await visitor.get(f"/runs/{run.id}?step=cell[0][1]")
    assert page.text("#panel .json") == '"b"'
    page = await visitor.get(page.link("grid"))
    assert page.texts(".picker .item code") == ['["a","b"]', '"b"']
    assert (await visitor.get(f"/runs/{run.id}?i.grid=7")).state("row") == "Not run"


async def test_a_loop_that_is_going_shows_the_iteration_that_waits(visitor, client):
    gate = {"id": "gate", "if": {"when": "index === 6", "then": [ASK]}}
    loop = {"items": list(range(12)), "mode": "parallel", "steps": [gate]}
    run = await run_of(client, {"id": "each", "loop": loop})
    page = await visitor.get(f"/runs/{run.id}")
    assert (page.text(".progress"), page.state("boss")) == ("9 of 12 done", "Waiting for approval")
    assert page.all("#pick-each")[0].attributes["value"] == "6"


async def test_the_timeline_has_a_lane_for_each_iteration_at_once(visitor, client):
    run = await run_of(client, loop_of(130, failing=[7], at_once=3))
    page = await visitor.get(f"/runs/{run.id}?view=timeline")
    lanes = [[bar.text() for bar in lane.css(".bar-span")] for lane in page.all(".lane")]
    assert [len(lane) for lane in lanes] == [40, 40, 40]
    assert lanes[1][2].startswith("Iteration 7: Failed")
    for bar in page.all("#timeline section rect"):
        left, width = (float(bar.attributes[name].rstrip("%")) for name in ("x", "width"))
        assert 0 <= left < left + width <= 100.01
    later = await visitor.get(page.link("Later"))
    assert len(later.all(".lane .bar-span")) == 10


async def test_a_subflows_step_opens_in_its_own_run(visitor, client):
    await publish(client, "child", ECHO, ASK)
    run = await run_of(client, {"id": "call", "flow": "child", "with": {"n": 5}})
    assert (await visitor.get(f"/runs/{run.id}")).text(".decision code") == "call/boss"
    page = await visitor.get(f"/runs/{run.id}?step=call/echo")
    assert (page.text("h1"), page.text("#panel .json")) == ("child", '{ "n": 5 }')
    caller = await visitor.get(page.link("The calling run"))
    assert (caller.text(".crumbs code"), caller.text("#panel header code")) == (run.id, "call")


async def test_data_stays_text_exact_and_masked(visitor, client):
    markup = '"><img src=x onerror=alert(1)></textarea><script>{{ 7 * 7 }}'
    inputs = {markup: markup, "big": 10**700 + 1, "odd": "\0\ud800\u202e"}
    fail = {"id": "no", "fail": {"code": "bad", "message": markup + "\0 ${{ secrets.KEY }}"}}
    tell = {"id": "tell", "name": markup, "transform": [markup, "${{ secrets.KEY }}"]}
    loop = {"id": "each", "loop": {"items": [markup], "steps": [tell]}}
    await publish(
        client, "flow", {"id": "both", "parallel": {markup: [loop]}}, fail, description=markup
    )
    here = f"/runs/{(await client.run('flow', inputs)).id}"
    views = (
        "step=tell[0]",
        "step=each",
        "step=no",
        "view=timeline",
        "view=log",
        f"step={markup[:30]}",
    )
    for path in ("/runs", "/flows", "/flows/flow", *(f"{here}?{view}" for view in views), here):
        page = await visitor.get(path)
        assert page.status == 200 and markup in page.all("main")[0].text(), path
        assert not page.all("main img, main script, [onerror]") and "hush-hush" not in page.body
    assert json.loads(page.all("#panel .json")[0].text()) == inputs
    assert "\u202e" not in page.body


async def test_a_long_value_is_cut_and_can_be_downloaded(visitor, client):
    inputs = {"text": "x" * 300_000, "big": 2**70}
    run = await run_of(client, ECHO, inputs=inputs)
    page = await visitor.get(f"/runs/{run.id}?step=echo")
    assert len(page.body) < 50_000
    assert json.loads((await visitor.get(page.link("Download all of it"))).body) == inputs
    kept = {"Surefoot-Kept": page.all("[data-once]")[0].id}
    assert (await visitor.get(page.path, headers=kept)).text("[data-once]") == ""


async def test_a_large_list_is_read_in_pages(visitor, client, monkeypatch):
    monkeypatch.setattr("surefoot_server.data.LARGE_BYTES", 100)
    run = await run_of(client, loop_of(30))
    (link,) = (await visitor.get(f"/runs/{run.id}")).all("a[href^='/results/']")
    page = await visitor.get(link.attributes["href"])
    assert json.loads(page.text(".json"))[:2] == [{"n": 0}, {"n": 1}]


async def test_a_long_flow_is_drawn_in_parts_and_a_deep_one_whole(visitor, client):
    deep = ECHO
    for level in range(44):
        deep = {"id": f"level{level}", "scope": [deep]}
    flat = [{"id": f"s{n}", "transform": n} for n in range(STEPS_DRAWN + 10)]
    run = await run_of(client, {"id": "all", "scope": flat}, deep)
    assert len((await visitor.get(f"/runs/{run.id}")).all(".node")) == STEPS_DRAWN
    page = await visitor.get(f"/runs/{run.id}?step=echo")
    assert [page.state(id) for id in ("all", f"s{STEPS_DRAWN}", "echo")] == ["Succeeded"] * 3
    assert not page.all("#node-s0")


async def test_every_unknown_outcome_can_be_reached(visitor, client, site):
    loop = {"items": list(range(5)), "mode": "parallel", "steps": [lost_charge(site)]}
    run = await run_of(client, {"id": "each", "loop": loop})
    page = await visitor.get(f"/runs/{run.id}")
    assert page.texts(".decision h2 a") == ["charge[0]", "charge[1]", "charge[2]"]
    assert (await visitor.get(page.link("charge[4]"))).text(".decision h2 a") == "charge[4]"


@pytest.mark.parametrize(
    ("path", "status", "said"),
    [
        ("/runs/none", 404, "no run 'none'"),
        ("/flows/none", 404, "none"),
        ("/results/none", 404, "no such page"),
        ("/runs?status=lost", 400, "must be one of"),
        ("/runs?page=x", 400, "not one that this list gave"),
        ("/runs/{id}?i.each=-1", 400, "whole number"),
        ("/runs/{id}?step=each&from=99999999999999999999", 400, "whole number"),
        ("/runs/{id}?step=each/inner", 404, "no subflow"),
        ("/runs/{id}/value?step=none", 404, "no step 'none'"),
        ("/runs/{id}/iterations?step=one[0]", 404, "not reached a loop"),
    ],
)
async def test_a_wrong_address_is_explained(visitor, client, path, status, said):
    page = await visitor.get(path.format(id=(await run_of(client, loop_of(1))).id))
    assert page.status == status and said in page.text("[role=alert]")


async def test_a_line_of_the_log_opens_its_own_iteration(visitor, client):
    run = await run_of(client, loop_of(3, failing=[2]))
    page = await visitor.get(f"/runs/{run.id}?view=log&i.each=1")
    assert (await visitor.get(page.link("one[2]"))).text("#panel header code") == "one[2]"
