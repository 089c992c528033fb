"""The real triggers, engine and store, on a virtual clock."""

import json
from contextlib import closing
from datetime import UTC, datetime
from functools import wraps
from zoneinfo import ZoneInfo

import pytest

from surefoot_server.engine.state import Cancel
from surefoot_server.expressions import Sandbox
from surefoot_server.flows import read_flow
from surefoot_server.store import RunFilter, SqliteDatabase
from surefoot_server.store.sqlite import connect
from surefoot_server.tasks import Tasks
from surefoot_server.testing.harness import Harness
from surefoot_server.testing.mocks import Mocks
from surefoot_server.testing.virtual_time import START, VirtualClock
from surefoot_server.triggers.schedules import fire_schedules

MINUTE, HOUR, DAY = 60, 3600, 24 * 3600
HOURLY = {"schedule": "0 * * * *"}
NOTHING = {"id": "a", "transform": 1}


class Calendar:
    def __init__(self, database, sandbox):
        self.clock = VirtualClock()
        self._database = database
        self._mocks = Mocks({}, self.clock, sandbox)

    async def start(self):
        self.harness = harness = Harness(self._database, self._mocks, {"KEY": "a secret"})
        await harness.engine.start_up()
        self._tasks = Tasks()
        self._tasks.supervise("schedules", lambda: fire_schedules(harness.store, harness.engine))

    async def stop(self):
        await self._tasks.close()
        await self.harness.close()

    async def restart(self, at=0):
        await self.stop()
        await self.clock.rest(at)
        await self.start()

    async def publish(self, *triggers, step=NOTHING):
        source = json.dumps({"name": "it", "triggers": triggers, "steps": [step]})
        await self.harness.publish([read_flow(source, None, None)])

    async def runs(self, until):
        await self.clock.rest(until)
        return [each.record async for each in self.harness.store.history.runs(RunFilter("it"))][
            ::-1
        ]

    async def hours(self, until):
        """When each run was made, in hours from the start."""
        return [(run.created_at - START) / HOUR for run in await self.runs(START + until * HOUR)]


@pytest.fixture
def calendar():
    with closing(connect(":memory:")) as connection, closing(Sandbox(blocking=True)) as sandbox:
        yield Calendar(SqliteDatabase.in_memory(connection), sandbox)


def in_virtual_time(test):
    async def play(calendar, **cases):
        await calendar.start()
        await test(calendar, **cases)
        await calendar.stop()

    def run(calendar, **cases):
        calendar.clock.run(play(calendar, **cases))

    return wraps(test)(run)


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize(
    ("zone", "cron", "day", "expected"),
    [
        (
            "Europe/Berlin",
            "30 2 * * *",
            "03-31",
            ["30 02:30+0100", "31 03:00+0200", "01 02:30+0200"],
        ),
        (
            "Europe/Berlin",
            "30 2 * * *",
            "10-27",
            ["26 02:30+0200", "27 02:30+0200", "28 02:30+0100"],
        ),
        (
            "America/New_York",
            "0 2 * * *",
            "03-10",
            ["09 02:00-0500", "10 03:00-0400", "11 02:00-0400"],
        ),
        (
            "America/New_York",
            "0 1 * * *",
            "11-03",
            ["02 01:00-0400", "03 01:00-0400", "04 01:00-0500"],
        ),
        (
            "America/Santiago",
            "0 0 * * *",
            "09-08",
            ["07 00:00-0400", "08 01:00-0300", "09 00:00-0300"],
        ),
    ],
)
@in_virtual_time
async def test_daily_is_once_when_the_clocks_change(calendar, zone, cron, day, expected, restarts):
    begin = datetime.fromisoformat(f"2030-{day}").replace(tzinfo=UTC).timestamp() - DAY - 3 * HOUR
    await calendar.clock.rest(begin)
    await calendar.publish({"schedule": cron, "timezone": zone})
    for time in range(0, 3 * DAY, 25 * MINUTE) if restarts else ():
        await calendar.clock.rest(begin + time)
        await calendar.restart()
    runs = await calendar.runs(begin + 3 * DAY)
    made = [datetime.fromtimestamp(run.created_at, ZoneInfo(zone)) for run in runs]
    assert [f"{time:%d %H:%M%z}" for time in made] == expected


@pytest.mark.parametrize("day", ["03-30", "10-26"])
@in_virtual_time
async def test_hourly_is_every_hour_when_the_clocks_change(calendar, day):
    begin = datetime.fromisoformat(f"2030-{day}T20:00Z").timestamp()
    await calendar.clock.rest(begin)
    await calendar.publish(HOURLY | {"timezone": "Europe/Berlin"})
    runs = await calendar.runs(begin + 10 * HOUR)
    assert [(run.created_at - begin) / HOUR for run in runs] == list(range(1, 11))


@in_virtual_time
async def test_a_run_gets_the_schedules_inputs(calendar):
    await calendar.publish(
        HOURLY | {"inputs": {"n": 7}}, step={"id": "a", "transform": "${{ inputs }}"}
    )
    (run,) = await calendar.runs(START + HOUR)
    assert (run.started_by, (await calendar.harness.run(run.id)).output) == ("schedule", {"n": 7})


@in_virtual_time
async def test_a_restart_at_the_due_time_fires_nothing_twice(calendar):
    await calendar.publish(HOURLY)
    assert await calendar.hours(1) == [1]
    await calendar.restart()
    assert await calendar.hours(2) == [1, 2]


@pytest.mark.parametrize("down_until", [5.5, 24 * 3000 + 0.5])
@in_virtual_time
async def test_only_the_latest_missed_time_is_made_up(calendar, down_until):
    await calendar.publish(HOURLY)
    await calendar.hours(1)
    await calendar.restart(at=START + down_until * HOUR)
    assert await calendar.hours(down_until + 1) == [1, down_until, down_until + 0.5]


@in_virtual_time
async def test_a_run_that_would_overlap_queues_behind_the_last(calendar):
    await calendar.publish(HOURLY | {"overlap": "queue"}, step=NOTHING | {"wait_after": "150m"})
    statuses = [run.status for run in await calendar.runs(START + 3 * HOUR)]
    assert statuses == ["waiting", "queued", "queued"]
    await calendar.restart()
    runs = await calendar.runs(START + 9 * HOUR)
    assert [(run.ended_at - START) / HOUR for run in runs if run.ended_at] == [3.5, 6, 8.5]


@in_virtual_time
async def test_cancelling_a_queued_run_lets_none_overlap(calendar):
    await calendar.publish(HOURLY | {"overlap": "queue"}, step=NOTHING | {"wait_after": "5h"})
    _, second, _, fourth = await calendar.runs(START + 4 * HOUR)
    await calendar.harness.engine.send(Cancel(second.id))
    await calendar.harness.engine.send(Cancel(fourth.id))
    statuses = [run.status for run in await calendar.runs(START + 5 * HOUR)]
    assert statuses == ["waiting", "cancelled", "queued", "cancelled", "queued"]
    await calendar.restart()
    runs = await calendar.runs(START + 16 * HOUR)
    assert [(run.ended_at - START) / HOUR for run in runs if run.status == "success"] == [6, 11, 16]


@in_virtual_time
async def test_republishing_keeps_changes_or_ends_a_schedule(calendar):
    await calendar.publish(HOURLY)
    await calendar.hours(1)
    await calendar.publish(HOURLY, step=NOTHING | {"name": "changed"})
    await calendar.hours(2.75)
    await calendar.publish({"schedule": "30 * * * *"})  # The 2:30 that has passed was never due.
    await calendar.hours(4)
    await calendar.publish()
    await calendar.hours(5)
    await calendar.restart(at=START + 6 * HOUR)
    assert await calendar.hours(9) == [1, 2, 3.5]
    assert [run.version for run in await calendar.runs(0)] == [1, 2, 3]


@in_virtual_time
async def test_a_run_that_cannot_start_is_logged_and_the_schedule_goes_on(calendar, caplog):
    await calendar.publish(HOURLY, step={"id": "a", "flow": "absent"})
    assert await calendar.hours(1) == []
    assert [record.message for record in caplog.records] == ["a scheduled run cannot start"]
    await calendar.publish(HOURLY)
    assert await calendar.hours(2) == [2]


@pytest.mark.parametrize(
    ("overlap", "statuses", "ends"),
    [
        (None, ["waiting", "skipped", "queued"], [3.5, 6]),
        ("skip", ["waiting", "skipped", "skipped"], [3.5, 6.5]),
        ("allow", ["waiting"] * 3, [3.5, 4.5, 5.5, 6.5]),
    ],
)
@in_virtual_time
async def test_overlap_says_what_a_due_time_does_while_a_run_is_under_way(
    calendar, overlap, statuses, ends
):
    schedule = HOURLY | ({"overlap": overlap} if overlap else {})
    await calendar.publish(schedule, step=NOTHING | {"wait_after": "150m"})
    assert [run.status for run in await calendar.runs(START + 3 * HOUR)] == statuses
    await calendar.restart()
    runs = await calendar.runs(START + 7 * HOUR)
    assert [(run.ended_at - START) / HOUR for run in runs if run.status == "success"] == ends


@in_virtual_time
async def test_expressions_in_a_schedules_inputs_are_worked_out(calendar):
    inputs = {"day": "${{ run.scheduled_for.slice(0, 13) }}", "key": "${{ secrets.KEY }}"}
    await calendar.publish(
        HOURLY | {"inputs": inputs}, step=NOTHING | {"transform": "${{ inputs }}"}
    )
    (run,) = await calendar.runs(START + HOUR)
    assert (await calendar.harness.run(run.id)).output == {
        "day": "2030-01-01T01",
        "key": "a secret",
    }
    assert "a secret" not in (await calendar.harness.store.history.run(run.id)).inputs_json


@in_virtual_time
async def test_a_schedule_goes_on_when_a_clock_that_was_ahead_is_set_back(calendar, caplog):
    await calendar.publish(HOURLY)
    await calendar.restart(at=START + 3.5 * HOUR)
    await calendar.hours(3.5)
    await calendar.stop()
    calendar.clock._now = START + 0.5 * HOUR
    await calendar.start()
    # The time that fired early does not fire again.
    assert sorted(await calendar.hours(4)) == [1, 2, 3.5, 4]
    assert "the clock has been set back" in caplog.text


@in_virtual_time
async def test_due_times_during_a_pause_are_not_made_up(calendar):
    await calendar.publish(HOURLY)
    await calendar.harness.store.lifecycle.pause("it")
    assert await calendar.hours(1.5) == []
    await calendar._tasks.close()  # As if only a command were running.
    await calendar.clock.rest(START + 2.5 * HOUR)
    await calendar.harness.store.lifecycle.unpause("it")
    await calendar.restart()
    assert await calendar.hours(3.5) == [3]
