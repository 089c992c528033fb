"""Downtime, results that come late, and records that cannot be read."""

import pytest

from surefoot_server.engine.ports import Outcome
from surefoot_server.testing.mocks import Answer
from tests.engine.rig import fails, gives, virtual
from tests.flows.building import GET, MAIL, POST, flow, reads, step, value

ABANDONED = Answer(Outcome("abandoned", code="timeout", may_report=True))
PAYS = flow(step(http=POST, retry={"delay": 1}))


@virtual
async def test_waits_keep_their_due_times_and_downtime_is_not_work(rig):
    rig.answers["a"] = [fails(), gives(takes=5)]
    run = await rig.start(flow(step(http=GET, retry={"delay": "1h"}, wait_after="1h"), timeout=9))
    for _ in range(2):
        await rig.rest(2000)
        await rig.restart(down_for=1000)
    await rig.rest()
    assert (rig.run(run).status, rig.elapsed) == ("success", 7205)


@virtual
async def test_a_result_that_came_in_time_is_collected_after_long_downtime(rig):
    rig.answers["a"] = [gives("paid", takes=5)]
    run = await rig.start(flow(step(http=POST, timeout=10), timeout=10))
    await rig.rest(1)
    await rig.restart(down_for=86400)
    await rig.rest()
    assert (rig.run(run).status, rig.run(run).output, rig.calls["a"]) == ("success", "paid", 1)


@virtual
async def test_jitter_stays_within_the_delay_and_survives_a_restart(rig):
    rig.answers["a"] = [fails()]
    retry = {"delay": 100, "extra_attempts": 1, "jitter": True}
    runs = [await rig.start(flow(step(http=GET, retry=retry))) for _ in range(10)]
    await rig.rest(1)
    due = [rig.run(run).waits[0].until for run in runs]
    await rig.restart()
    await rig.rest()
    assert [rig.run(run).ended_at for run in runs] == due
    assert all(50 <= time - rig.run(runs[0]).created_at <= 100 for time in due)
    assert len(set(due)) > 1


@virtual
async def test_an_abandoned_attempt_of_an_idempotent_step_is_an_ordinary_failure(rig):
    rig.answers["a"] = [ABANDONED, gives()]
    run = await rig.start(flow(step(http=GET)))
    await rig.rest()
    assert (rig.run(run).status, rig.elapsed) == ("success", 30)


@pytest.mark.parametrize(
    ("late", "status", "output", "calls"),
    [
        (Outcome("success", "late"), "success", "late", 1),
        (Outcome("unusable", code="result_too_large"), "failed", None, 1),
        (Outcome("failure", code="refused", effect="none"), "success", "again", 2),
        (Outcome("not_started"), "success", "again", 2),
        (Outcome("failure", code="silent", effect="unknown"), "outcome_unknown", None, 1),
        (Outcome("lost"), "outcome_unknown", None, 1),
    ],
    ids=lambda each: each.code or each.kind if isinstance(each, Outcome) else "",
)
@virtual
async def test_a_late_result_settles_a_suspended_step_if_it_can(rig, late, status, output, calls):
    rig.answers["a"] = [ABANDONED, gives("again")]
    run = await rig.start(PAYS)
    await rig.rest(60)
    await rig.restart()
    rig.executors.late["a"].put_nowait(late)
    await rig.rest()
    assert (rig.run(run).status, rig.run(run).output, rig.calls["a"]) == (status, output, calls)


@pytest.mark.parametrize("first", ["failed", "retry", "cancel"])
@virtual
async def test_a_late_result_is_only_evidence_once_someone_has_acted(rig, first):
    rig.answers["a"] = [ABANDONED, gives("again")]
    run = await rig.start(PAYS)
    await rig.rest()
    if first == "cancel":
        await rig.commands.cancel(run)
    else:
        await rig.commands.reconcile(run, "a", 1, first, None, "")
    await rig.rest()
    status, before = rig.run(run).status, rig.steps(run)["a"]
    rig.executors.late["a"].put_nowait(Outcome("success", "late"))
    await rig.rest()
    after = rig.steps(run)["a"]
    assert (rig.run(run).status, after.status) == (status, before.status)
    assert after.undecided == (first == "cancel")
    assert after.attempts[0].late_result == {"output": "late"}


@virtual
async def test_mail_that_is_late_reported_as_partly_refused_has_to_be_reconciled(rig):
    rig.answers["a"] = [ABANDONED]
    run = await rig.start(flow(step(email=MAIL, retry={})))
    rig.executors.late["a"].put_nowait(
        Outcome("failure", code="email_partly_refused", effect="possible")
    )
    await rig.rest()
    assert (rig.run(run).error.code, rig.calls["a"]) == ("email_partly_refused", 1)
    assert rig.steps(run)["a"].undecided


@virtual
async def test_nothing_is_asked_while_the_attempt_may_still_be_running(rig):
    rig.answers.update(a=[ABANDONED], look=[gives(True)])
    recovery = {"ask": step("look", http=GET), "took_effect": "result"}
    run = await rig.start(flow(step(http=POST, recovery=recovery)))
    await rig.rest(60)
    assert (rig.run(run).status, rig.calls["look"]) == ("outcome_unknown", 0)
    rig.executors.late["a"].put_nowait(Outcome("lost"))
    await rig.rest()
    assert (rig.run(run).status, rig.elapsed) == ("success", 65)


@pytest.mark.parametrize(
    ("damage", "code"),
    [
        ("UPDATE runs SET state = '{' WHERE id = :id", "damaged_record"),
        ("UPDATE steps SET state = '[]' WHERE root = :id AND path = 's'", "damaged_record"),
        ("UPDATE steps SET output = '{' WHERE root = :id AND path = 'a'", "damaged_record"),
        ("DELETE FROM steps WHERE root = :id AND path = 'a'", "damaged_record"),
        ("DELETE FROM arguments WHERE run = :id", "damaged_record"),
        ("UPDATE flows SET document = '{' WHERE name = 'damaged'", "internal_error"),
    ],
)
@virtual
async def test_one_damaged_run_fails_and_the_others_go_on(rig, damage, code):
    rig.most_walks, rig.answers["a"] = 1, [gives(7)]
    steps = step("s", scope=[step(http=POST)]), value("b", wait_after="1h"), reads("nodes.a.output")
    damaged, whole = await rig.start(flow(*steps, name="damaged")), await rig.start(flow(*steps))
    await rig.rest(1)
    rig.sql.execute(damage, {"id": damaged})
    await rig.restart()
    await rig.rest()
    assert (rig.run(damaged).status, rig.run(damaged).error.code) == ("failed", code)
    assert (rig.run(whole).output, rig.calls["a"]) == (7, 2)


@virtual
async def test_a_run_that_cannot_go_on_lists_its_attempt_in_flight(rig):
    rig.secrets["URL"], rig.answers["a"] = "http://127.0.0.1/", [gives(takes=60)]
    await rig.restart()
    run = await rig.start(
        flow(step(http=POST | {"url": "${{ secrets.URL }}"}, continue_on_error=True))
    )
    await rig.rest(1)
    rig.secrets.clear()
    await rig.restart()
    rig.executors.late["a"].put_nowait(Outcome("success", "late"))
    await rig.rest()
    assert (rig.run(run).status, rig.run(run).error.code) == ("failed", "missing_secret")
    record = rig.steps(run)["a"]
    assert (record.undecided, record.attempts[0].late_result) == (True, {"output": "late"})


@virtual
async def test_a_run_that_cannot_begin_ends_once_however_often_it_is_woken(rig):
    guarded = flow(value(wait_after="1h"), circuit_breaker={"failures": 2, "cooldown": "1h"})
    run = await rig.start(guarded)
    await rig.rest(1)
    rig.sql.execute("DELETE FROM arguments")
    for _ in range(2):
        message = '{"type":"permit","holder":""}'
        rig.sql.execute("INSERT INTO inbox VALUES (NULL, ?, ?, '', '')", [run, message])
    rig.store.database.topics.publish(["inbox"])
    await rig.rest()
    assert (rig.run(run).status, (await rig.store.breaker("f")).failures) == ("failed", 1)
