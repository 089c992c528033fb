"""Replay, resume, cancel, approve and reconcile: what they keep, and when they are refused."""

import pytest

from surefoot_server.problems import Refused
from tests.engine.rig import LOST, fails, gives, virtual
from tests.flows.building import GET, MAIL, POST, flow, reads, step, value


def refusal(command, *arguments):
    with pytest.raises(Refused) as refused:
        command(*arguments)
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

    run = rig.start(*version(1), inputs={"x": 7})
    await rig.rest(1)
    rig.stage.publish(version(2))
    await rig.rest()
    replay = rig.commands.replay(run)
    await rig.rest()
    assert (rig.run(run).output, replay.output) == ([1, 1, 7], [2, 2, 7])


@virtual
async def test_a_start_is_refused_once_a_retried_subflow_has_become_unsafe(rig):
    caller = flow(step(flow="child", retry={}))
    rig.stage.publish([flow(value(), name="child"), caller, flow(step(http=POST), name="child")])
    assert refusal(rig.start, caller) == "unsafe_retry"


@virtual
async def test_the_steps_key_holds_across_tries_and_resumes_but_not_for_a_replay(rig):
    rig.answers["a"] = [fails()]
    run = rig.start(flow(step("s", retry={"extra_attempts": 1}, scope=[step(http=GET)])))
    for command in (rig.commands.resume, rig.commands.replay):
        await rig.rest()
        command(run)
    await rig.rest()
    keys = [work.assignment.step_key for work in rig.executors.sent["a"]]
    assert keys == [keys[0]] * 4 + [keys[-1]] * 2
    assert keys[0] != keys[-1]


@virtual
async def test_an_undecided_outcome_blocks_resume_and_replay(rig):
    rig.answers["a"] = [LOST]
    commands, run = rig.commands, rig.start(flow(step(http=POST, recovery="fail")))
    await rig.rest()
    assert refusal(commands.resume, run) == refusal(commands.replay, run) == "undecided_outcome"
    assert refusal(commands.reconcile, run, "a", 1, "retry", None, "") == "run_ended"
    assert refusal(commands.reconcile, run, "a", 2, "failed", None, "") == "not_undecided"
    commands.reconcile(run, "a", 1, "failed", None, "")
    await rig.rest()
    assert refusal(commands.reconcile, run, "a", 1, "succeeded", None, "") == "not_undecided"
    assert commands.replay(run).id != run


@virtual
async def test_partly_delivered_mail_blocks_a_resume_until_it_is_reconciled(rig):
    rig.answers["a"] = [fails("email_partly_refused"), gives()]
    run = rig.start(flow(step(email=MAIL)))
    await rig.rest()
    assert refusal(rig.commands.resume, run) == "undecided_outcome"
    rig.commands.reconcile(run, "a", 1, "failed", None, "")
    rig.commands.resume(run)
    await rig.rest()
    assert (rig.run(run).status, rig.calls["a"]) == ("success", 2)


@virtual
async def test_commands_that_do_not_fit_the_runs_state_are_refused(rig):
    commands, run = rig.commands, rig.start(flow(value(), step("ok", approval={"message": "m"})))
    await rig.rest()
    assert refusal(commands.resume, run) == "not_resumable"
    assert refusal(commands.approve, run, "a", False, "", "") == "not_waiting"
    assert refusal(commands.approve, run, "nowhere", False, "", "") == "unknown_step"
    commands.approve(run, "ok", False, "", "")
    assert refusal(commands.approve, run, "ok", True, "", "") == "not_waiting"
    await rig.rest()
    assert refusal(commands.cancel, run) == "run_ended"
    assert refusal(commands.cancel, "nothing") == "unknown_run"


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
    run = rig.start(
        flow(step("call", flow="child"), step("b", http=GET)), flow(first, name="child")
    )
    await rig.rest(5)
    before, rig.crashes = rig.calls.copy(), {rig.commits + 1: crash}
    rig.commands.cancel(run)
    await rig.rest()
    await rig.restart(down_for=7200)
    await rig.rest()
    child = rig.run(rig.steps(run)["call"].attempts[0].child)
    assert (rig.run(run).status, child.status, rig.calls) == ("cancelled", "cancelled", before)
    assert rig.run(run).ended_at - rig.run(run).created_at == 5


@virtual
async def test_cancelling_a_child_run_fails_its_caller_past_every_setting(rig):
    caller = flow(step(flow="child", retry={}, continue_on_error=True))
    run = rig.start(caller, flow(value(wait_after="1d"), name="child"))
    await rig.rest(5)
    rig.commands.cancel(rig.steps(run)["a"].attempts[0].child)
    await rig.rest()
    assert (rig.run(run).status, rig.run(run).error.code, rig.elapsed) == ("failed", "cancelled", 5)
    rig.commands.resume(run)
    await rig.rest()
    assert (rig.run(run).status, rig.elapsed) == ("success", 86400)
