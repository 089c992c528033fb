"""What a run's records and log say."""

import pytest

from surefoot_server.api import views
from tests.engine.rig import LOST, fails, gives, listed, virtual
from tests.flows.building import GET, POST, flow, loop, step

DOWN = fails("down", retryable=True)


@pytest.mark.parametrize(
    ("why", "settings", "answer"),
    [
        ("attempts_exhausted", {"http": GET}, DOWN),
        ("condition_false", {"http": GET, "retry": {"only_if": "false"}}, DOWN),
        ("not_retryable", {"http": GET}, fails()),
        ("not_safe_to_repeat", {"http": POST}, DOWN),
        ("outcome_unknown", {"http": POST, "retry": {}}, LOST),
        ("total_timeout", {"http": GET, "total_timeout": 5}, DOWN),
        ("disabled", {"http": GET, "retry": False}, DOWN),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
@virtual
async def test_a_step_says_why_retrying_ended(rig, why, settings, answer):
    rig.answers["a"] = [answer]
    run = await rig.start(flow(step(**settings)))
    await rig.rest()
    assert rig.steps(run)["a"].retry_ended == why


@virtual
async def test_every_try_attempt_and_retry_wait_is_kept(rig):
    rig.answers["a"] = [DOWN, fails(), gives()]
    run = await rig.start(flow(step("s", retry={"delay": 5}, scope=[step(http=GET)])))
    await rig.rest()
    tries = {step.tries: step for step in rig.records(run) if step.path == "a"}
    assert {name: step.status for name, step in tries.items()} == {"": "failed", "s:2": "success"}
    first, second = tries[""].attempts
    assert (first.error.code, first.retry_at - first.ended_at) == ("down", 30)
    assert (second.error.code, second.retry_at) == ("broken", None)


@virtual
async def test_a_loop_counts_each_iteration_once_across_restarts(rig):
    rig.answers.update({"a": [gives()], "a[2]": [fails()]})
    settings = {"skip_if": "item === 0", "cache": "1h", "continue_on_error": True, "wait_after": 9}
    body = step(http=GET, with_={"n": "${{ item }}"}, **settings)
    items = [0, 1, 2, 1, 3, 4]
    run = await rig.start(
        flow(loop(body, items=items, mode="parallel", at_once=3, stop_when="item === 3"))
    )
    for _ in range(3):
        await rig.rest(5)
        await rig.restart()
    await rig.rest()
    each = rig.steps(run)["each"]
    assert each.loop.counts == {"ok": 2, "failed": 1, "skipped": 1, "cached": 1}
    statuses = [one.status for one in listed(rig.store.history.iterations(each.loop.id))]
    assert statuses == ["skipped", "ok", "failed", "cached", "ok", "dropped"]


@pytest.mark.parametrize(
    ("level", "kept"), [("info", ["info", "info", "warning"]), ("warning", ["warning"])]
)
@virtual
async def test_retries_and_continued_failures_are_logged_from_the_flows_level(rig, level, kept):
    rig.answers["a"] = [DOWN]
    run = await rig.start(flow(step(http=GET, continue_on_error=True), log_level=level))
    await rig.rest()
    assert [entry.level for entry in rig.logs(run)] == kept


@virtual
async def test_a_try_is_named_as_a_path_is_from_the_run_that_is_shown(rig):
    rig.answers["a"] = [fails(), gives()]
    child = flow(step("s", retry={}, scope=[step(http=GET)]), name="child")
    top = rig.run(await rig.start(flow(step("call", flow="child")), child))
    await rig.rest()
    shown = [
        views.step(run, listed(rig.store.history.steps(run))[-1])
        for run in (top, rig.run(rig.steps(top.id)["call"].attempts[0].child))
    ]
    assert [(one.path, one.tries) for one in shown] == [("call/a", "call/s:2"), ("a", "s:2")]
