"""Replay, resume, cancel, approve and reconcile: what they keep, and when they are refused."""

import json
from functools import partial

import pytest

from surefoot_server.problems import Refused
from tests.engine.rig import LOST, fails, gives, virtual
from tests.flows.building import GET, MAIL, POST, flow, reads, step, value


async def refusal(command, *arguments):
    with pytest.raises(Refused) as refused:
        await command(*arguments)
    return refused.value.problems[0].code


@virtual
async def test_a_run_keeps_its_versions_and_a_replay_takes_the_latest(rig):
    def version(number):
        caller = flow(
            value(wait_after="1h"),
            step("call", flow="child"),
            reads(f"[{number}, nodes.call.output, inputs.x]"),
        )
        return caller, flow(value(of=number), name="child")

    run = await rig.start(*version(1), inputs={"x": 7})
    await rig.rest(1)
    await rig.publish(version(2))
    await rig.rest()
    replay = await rig.commands.replay(run)
    await rig.rest()
    assert (rig.run(run).output, rig.run(replay).output) == ([1, 1, 7], [2, 2, 7])


@virtual
async def test_a_start_is_refused_once_a_retried_subflow_has_become_unsafe(rig):
    caller = flow(step(flow="child", retry={}))
    await rig.publish([flow(value(), name="child"), caller, flow(step(http=POST), name="child")])
    assert await refusal(rig.start, caller) == "unsafe_retry"


@virtual
async def test_the_steps_key_holds_across_tries_and_resumes_but_not_for_a_replay(rig):
    rig.answers["a"] = [fails()]
    run = await rig.start(flow(step("s", retry={"extra_attempts": 1}, scope=[step(http=GET)])))
    for command in (rig.commands.resume, rig.commands.replay):
        await rig.rest()
        await command(run)
    await rig.rest()
    keys = [work.assignment.step_key for work in rig.executors.sent["a"]]
    assert keys == [keys[0]] * 4 + [keys[-1]] * 2
    assert keys[0] != keys[-1]


@virtual
async def test_an_undecided_outcome_blocks_resume_and_replay(rig):
    rig.answers["a"] = [LOST]
    commands, run = rig.commands, await rig.start(flow(step(http=POST, recovery="fail")))
    await rig.rest()
    assert (
        await refusal(commands.resume, run)
        == await refusal(commands.replay, run)
        == "undecided_outcome"
    )
    assert await refusal(commands.reconcile, run, "a", 1, "retry", None, "") == "run_ended"
    assert await refusal(commands.reconcile, run, "a", 2, "failed", None, "") == "not_undecided"
    await commands.reconcile(run, "a", 1, "failed", None, "")
    await rig.rest()
    assert await refusal(commands.reconcile, run, "a", 1, "succeeded", None, "") == "not_undecided"
    assert await commands.replay(run) != run


@virtual
async def test_partly_delivered_mail_blocks_a_resume_until_it_is_reconciled(rig):
    rig.answers["a"] = [fails("email_partly_refused"), gives()]
    run = await rig.start(flow(step(email=MAIL)))
    await rig.rest()
    assert await refusal(rig.commands.resume, run) == "undecided_outcome"
    await rig.commands.reconcile(run, "a", 1, "failed", None, "")
    await rig.commands.resume(run)
    await rig.rest()
    assert (rig.run(run).status, rig.calls["a"]) == ("success", 2)


@virtual
async def test_commands_that_do_not_fit_the_runs_state_are_refused(rig):
    commands, run = (
        rig.commands,
        await rig.start(flow(value(), step("ok", approval={"message": "m"}))),
    )
    await rig.rest()
    assert await refusal(commands.resume, run) == "not_resumable"
    assert await refusal(commands.approve, run, "a", False, "", "") == "not_waiting"
    assert await refusal(commands.approve, run, "nowhere", False, "", "") == "unknown_step"
    await commands.approve(run, "ok", False, "", "")
    assert await refusal(commands.approve, run, "ok", True, "", "") == "not_waiting"
    await rig.rest()
    assert await refusal(commands.cancel, run) == "run_ended"
    assert await refusal(commands.cancel, "nothing") == "unknown_run"


@pytest.mark.parametrize("crash", ["after", None])
@pytest.mark.parametrize(
    "first",
    [
        value(wait_after="1h"),
        step(http=GET, retry={"delay": "1h"}),
        step(approval={"message": "m", "timeout": "1h"}, on_error=[step("path", http=GET)]),
        step("slow", http=GET),
    ],
    ids=["wait", "retry wait", "approval", "attempt"],
)
@virtual
async def test_no_timer_or_restart_revives_a_cancelled_run(rig, first, crash):
    rig.answers.update(a=[fails()], slow=[gives(takes=60)])
    run = await rig.start(
        flow(step("call", flow="child"), step("b", http=GET)), flow(first, name="child")
    )
    await rig.rest(5)
    before, rig.crashes = rig.calls.copy(), {rig.commits + 1: crash}
    await rig.commands.cancel(run)
    await rig.rest()
    await rig.restart(down_for=7200)
    await rig.rest()
    child = rig.run(rig.steps(run)["call"].attempts[0].child)
    assert (rig.run(run).status, child.status, rig.calls) == ("cancelled", "cancelled", before)
    assert rig.run(run).ended_at - rig.run(run).created_at == 5


@virtual
async def test_cancelling_a_child_run_fails_its_caller_past_every_setting(rig):
    caller = flow(step(flow="child", retry={}, continue_on_error=True))
    run = await rig.start(caller, flow(value(wait_after="1d"), name="child"))
    await rig.rest(5)
    await rig.commands.cancel(rig.steps(run)["a"].attempts[0].child)
    await rig.rest()
    assert (rig.run(run).status, rig.run(run).error.code, rig.elapsed) == ("failed", "cancelled", 5)
    await rig.commands.resume(run)
    await rig.rest()
    assert (rig.run(run).status, rig.elapsed) == ("success", 86400)


@virtual
async def test_a_run_and_its_replay_name_each_other_and_nothing_runs_a_third_time(rig):
    rig.answers["a"] = [fails()]
    commands, run = rig.commands, await rig.start(flow(step(http=POST)))
    await rig.rest()
    replay = await commands.replay(run)
    await rig.rest()
    assert (rig.run(run).replayed_as, rig.run(replay).replay_of) == ([replay], run)
    assert await refusal(commands.replay, run) == "already_replayed"
    assert await refusal(commands.resume, run) == "already_replayed"
    await commands.resume(run, again=True)
    await commands.replay(run, again=True)
    await rig.rest()
    assert rig.calls["a"] == 4


@virtual
async def test_a_run_whose_subflow_was_replayed_is_not_resumed(rig):
    rig.answers["a"] = [fails()]
    run = await rig.start(flow(step("call", flow="child")), flow(step(http=POST), name="child"))
    await rig.rest()
    await rig.commands.replay(rig.steps(run)["call"].attempts[0].child)
    assert await refusal(rig.commands.resume, run) == "already_replayed"


@virtual
async def test_a_decision_on_one_try_never_lands_on_the_next(rig):
    rig.answers["a"] = [LOST]
    inner = step(http=POST, safe_to_retry=True)
    run = await rig.start(flow(step("s", scope=[inner], retry={"delay": 1})))
    await rig.rest()
    await rig.commands.reconcile(run, "a", 1, "failed", tries="")
    await rig.rest()
    assert (
        await refusal(rig.commands.reconcile, run, "a", 1, "failed", None, "", "")
        == "not_undecided"
    )
    await rig.commands.reconcile(run, "a", 1, "succeeded", tries="s:2")
    await rig.rest()
    assert rig.run(run).status == "success"


@virtual
async def test_a_resume_that_names_an_earlier_failure_is_refused(rig):
    rig.answers["a"] = [fails(takes=1)]
    run = await rig.start(flow(step(http=POST)))
    await rig.rest()
    resume = partial(rig.commands.resume, run, ended_at=rig.run(run).ended_at)
    await resume()
    await rig.rest()
    assert (await refusal(resume), rig.calls["a"]) == ("not_resumable", 2)


@virtual
async def test_mail_that_was_partly_refused_goes_to_the_refused_alone(rig):
    rig.answers["a"] = [fails("email_partly_refused", details={"refused": ["b@x.test"]}), gives()]
    run = await rig.start(flow(step(email=MAIL)))
    await rig.rest()
    await rig.commands.reconcile(run, "a", 1, "failed")
    await rig.commands.resume(run)
    await rig.rest()
    sent = [json.loads(work.assignment.config_json) for work in rig.executors.sent["a"]]
    assert [config.get("envelope_to") for config in sent] == [None, ["b@x.test"]]
