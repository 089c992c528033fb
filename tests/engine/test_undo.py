"""Undos and `finally` where a flow test cannot reach: queues, keys, retention and cost."""

import re

import pytest

from surefoot_server.problems import Refused
from surefoot_server.store import retention
from surefoot_server.testing.virtual_time import START
from tests.engine.rig import fails, gives, virtual
from tests.flows.building import POST, flow, step, value

TIDY = {"finally": [step("tidy", http=POST)]}
CHARGE = step("charge", http=POST, undo=[step("refund", http=POST, with_={"of": "${{ result }}"})])
WAIT = step("w", wait_for={"event": "e"})


@virtual
async def test_a_run_that_never_began_has_nothing_to_finalize(rig):
    limited = flow(WAIT, concurrency={}, **TIDY)
    _, queued = await rig.start(limited), await rig.start(limited)
    await rig.commands.cancel(queued)
    await rig.rest()
    assert (rig.run(queued).status, rig.calls) == ("cancelled", {})


@virtual
async def test_masked_values_are_never_sent_by_an_undo_or_finally(rig):
    rig.secrets["KEY"] = "hunter2-hunter2"
    await rig.restart()
    rig.answers["charge"] = [gives("${{ secrets.KEY }}")]
    run = await rig.start(flow(CHARGE, WAIT, **TIDY))
    await rig.rest()
    rig.key = "other"
    await rig.restart()
    await rig.commands.cancel(run)
    await rig.rest()
    assert (rig.run(run).status, rig.calls) == ("cancelled", {"charge": 1})
    assert any("Nothing is undone" in entry.text for entry in rig.logs(run))


@virtual
async def test_a_failed_undo_needs_a_person_and_frees_the_runs_key(rig):
    rig.answers |= {"charge": [gives()], "refund": [fails(), fails(), gives()]}
    failing = flow(CHARGE, step("no", fail={"code": "no"}), concurrency={})
    runs = [await rig.start(failing), await rig.start(failing)]
    await rig.rest(10)
    await retention.remove_runs(rig.store, START + 5)
    assert [(rig.run(it).status, rig.run(it).needs_person) for it in runs] == [("failed", True)] * 2
    await rig.commands.resume(runs[0])
    await rig.rest(10)
    assert (rig.run(runs[0]).error.code, rig.run(runs[0]).needs_person) == ("no", False)
    await retention.remove_runs(rig.store, START + 15)
    assert rig.sql.execute("SELECT root FROM undos").fetchall() == [(runs[1],)]


@virtual
async def test_a_flow_that_uses_none_of_this_touches_none_of_its_tables(rig):
    rig.answers["a"], statements = [fails()], []
    plain = flow(value("v"), step("group", scope=[step(http=POST)]))
    await rig.publish([plain])
    rig.sql.set_trace_callback(statements.append)
    await rig.start(plain)
    await rig.rest()
    tables = set(re.findall(r"(?:FROM|INTO|UPDATE) (\w+)", " ".join(statements)))
    assert "steps" in tables
    assert not tables & {"undos", "events", "rate_marks", "rate_counts", "labels", "last_successes"}


@virtual
async def test_a_cancellation_during_finally_changes_nothing_even_after_a_restart(rig):
    rig.answers["tidy"] = [gives(takes=10)]
    run = await rig.start(flow(step("no", fail={"code": "no"}), **TIDY))
    await rig.rest(1)
    await rig.commands.cancel(run)
    await rig.restart()
    await rig.rest()
    assert (rig.run(run).status, rig.steps(run)["tidy"].status) == ("failed", "success")


@virtual
async def test_an_approval_that_was_called_off_takes_no_answer_while_it_is_told_of(rig):
    rig.answers |= {"tell": [gives(takes=20)], "a": [fails(takes=5)]}
    branches = {"x": [step("ask", approval={"message": "m"})], "y": [step(http=POST)]}
    run = await rig.start(
        flow(step("both", parallel=branches), on_needs_person=[step("tell", http=POST)])
    )
    await rig.rest(10)
    assert rig.run(run).ended_at is None
    with pytest.raises(Refused, match="not waiting for an approval"):
        await rig.commands.approve(run, "ask")
