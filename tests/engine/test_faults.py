"""A passing fault delays a run and never fails it, and what is refused never happens."""

import asyncio
import errno
import sqlite3

import pytest

from surefoot_server.engine.ports import StoreUnavailable
from surefoot_server.store import SqliteDatabase
from tests.engine.rig import gives, virtual
from tests.flows.building import GET, POST, flow, reads, step, value

LOCKED = sqlite3.OperationalError("database is locked")
PAYS = flow(step(http=POST))


@virtual
async def test_a_run_that_was_refused_never_runs(rig):
    rig.answers["a"] = [gives()]
    await rig.publish([PAYS])
    rig.fault = LOCKED
    starts = []
    for moment in range(30):
        starts.append(asyncio.create_task(rig.start(PAYS)))
        await rig.rest(0.07)
        rig.fault = LOCKED if moment < 20 else None
    answers = await asyncio.gather(*starts, return_exceptions=True)
    await rig.restart()
    await rig.rest()
    accepted = [answer for answer in answers if isinstance(answer, str)]
    assert 0 < len(accepted) < 30
    assert {it.problems[0].code for it in answers if it not in accepted} == {"database_unavailable"}
    assert rig.calls["a"] == len(accepted)
    assert [run for (run,) in rig.sql.execute("SELECT id FROM runs ORDER BY id")] == accepted


@virtual
async def test_a_command_that_was_refused_never_takes_effect(rig):
    run = await rig.start(flow(step(approval={"message": "m"})))
    await rig.rest()
    rig.fault = LOCKED
    with pytest.raises(OSError, match="locked"):
        await rig.commands.approve(run, "a")
    rig.fault = None
    await rig.rest()
    assert rig.run(run).status == "waiting"


@virtual
async def test_time_without_the_database_counts_toward_no_limit(rig):
    rig.answers.update(a=[gives(takes=1)], b=[gives(takes=4)])
    run = await rig.start(flow(step(http=POST), step("b", http=POST, timeout=5), timeout=20))
    await rig.rest(0.5)
    rig.fault = LOCKED
    await rig.rest(600)
    rig.fault = None
    await rig.rest()
    assert (rig.run(run).status, rig.calls["a"], rig.calls["b"]) == ("success", 1, 1)


@virtual
async def test_a_machine_that_was_suspended_has_not_worked(rig):
    rig.answers.update(a=[gives(takes=30)], b=[gives(takes=1)])
    run = await rig.start(flow(step(http=POST), step("b", http=POST)))
    await rig.rest(1)
    rig.clock._now += 3600
    await rig.rest()
    assert rig.run(run).status == "success"


@pytest.mark.parametrize("fault", [OSError(errno.EMFILE, "Too many open files"), MemoryError()])
@virtual
async def test_a_fault_of_the_machine_delays_a_run_and_its_sibling(rig, monkeypatch, fault):
    rig.answers.update(a=[gives(1)], b=[gives(2, takes=5)])
    evaluate, faults = rig.executors.sandbox.evaluate, [fault] * 3

    async def failing(value, *arguments, **keys):
        if faults and getattr(value, "source", "") == "nodes.a.output + 1":
            raise faults.pop()
        return await evaluate(value, *arguments, **keys)

    monkeypatch.setattr(rig.executors.sandbox, "evaluate", failing)
    branches = {"x": [step(http=POST), reads("nodes.a.output + 1")], "y": [step("b", http=POST)]}
    run = await rig.start(flow(step("both", parallel=branches)))
    await rig.rest()
    assert (rig.run(run).output, rig.calls.total(), faults) == ({"x": 2, "y": 2}, 2, [])


@pytest.mark.parametrize("failing_read", range(1, 12))
@virtual
async def test_no_failed_read_stops_the_timers_or_fails_a_run(rig, monkeypatch, failing_read):
    rig.answers["b"] = [gives()]
    run = await rig.start(
        flow(value(wait_after="1h"), step("b", http=GET, cache="1h", wait_after="1h"))
    )
    await rig.rest(1)
    fetch, reads = SqliteDatabase.fetch, 0

    async def failing(database, *query):
        nonlocal reads
        if (reads := reads + 1) == failing_read:
            raise StoreUnavailable("database_unavailable", "disk I/O error", "")
        return await fetch(database, *query)

    monkeypatch.setattr(SqliteDatabase, "fetch", failing)
    await rig.rest()
    assert reads > failing_read
    assert (rig.run(run).status, rig.calls["b"]) == ("success", 1)


@pytest.mark.parametrize(
    "newer",
    [
        "UPDATE runs SET format = 99",
        "UPDATE runs SET state = json_set(state, '$.unheard_of', 1)",
        "UPDATE steps SET state = json_set(state, '$.layers.unheard_of', 1)",
        "UPDATE steps SET state = json_set(state, '$.status', 'unheard_of')",
    ],
)
@virtual
async def test_newer_data_is_left_for_a_version_that_can_read_it(rig, newer):
    run = await rig.start(flow(value(of=7, wait_after="1h")))
    await rig.rest(1)
    saved = {
        table: rig.sql.execute(f"SELECT state FROM {table}").fetchone()
        for table in ("runs", "steps")
    }
    rig.sql.execute(newer)
    untouched = rig.sql.execute("SELECT * FROM steps").fetchall()
    await rig.rest()
    held = (await rig.store.history.run(run)).record
    assert (held.hold, held.ended_at, held.needs_person) == ("newer_data", None, True)
    assert rig.sql.execute("SELECT * FROM steps").fetchall() == untouched

    rig.sql.execute("UPDATE runs SET format = 2, state = ?", saved["runs"])
    rig.sql.execute("UPDATE steps SET state = ?", saved["steps"])
    await rig.restart()
    await rig.rest()
    assert (rig.run(run).status, rig.run(run).output) == ("success", 7)


@virtual
async def test_a_result_that_has_no_room_holds_up_only_its_run(rig, monkeypatch):
    rig.answers["a"] = [gives("x" * 2**20), gives("x" * 2**20), gives()]
    monkeypatch.setattr(SqliteDatabase, "has_room_for", lambda *_: False)
    cancelled, patient, small = [await rig.start(PAYS) for _ in range(3)]
    await rig.rest(60)
    assert (rig.run(patient).waits[0].reason, rig.run(small).status) == ("disk", "success")
    await rig.commands.cancel(cancelled)
    await rig.rest(1)
    assert rig.run(cancelled).status == "cancelled"
    monkeypatch.undo()
    await rig.rest()
    assert (len(rig.run(patient).output), rig.calls["a"]) == (2**20, 3)
