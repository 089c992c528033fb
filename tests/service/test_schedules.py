"""The real triggers, engine and store, on a virtual clock."""

import json
from contextlib import closing
from datetime import UTC, datetime
from functools import wraps
from zoneinfo import ZoneInfo

import pytest

from surefoot_server.expressions import Sandbox
from surefoot_server.flows import read_flow
from surefoot_server.rehearsal.mocks import Mocks
from surefoot_server.rehearsal.stage import Stage
from surefoot_server.rehearsal.virtual_time import START, VirtualClock
from surefoot_server.store.database import Database
from surefoot_server.store.history import History
from surefoot_server.triggers.triggers import Triggers

MINUTE, HOUR, DAY = 60, 3600, 24 * 3600
HOURLY = {"schedule": "0 * * * *"}
NOTHING = {"id": "a", "transform": 1}


class Calendar:
    def __init__(self, database, sandbox):
        self.clock = VirtualClock()
        self._database = database
        self._mocks = Mocks({}, self.clock, sandbox)

    def start(self):
        self.stage = Stage(self._database, self._mocks, {})
        self._triggers = Triggers(self.stage.store, self.stage.commands)
        self._triggers.start()

    async def restart(self, at=0):
        await self.stage.close()
        await self.clock.rest(at)
        self.start()

    def publish(self, *triggers, step=NOTHING):
        source = json.dumps({"name": "it", "triggers": triggers, "steps": [step]})
        flow = read_flow(source, None, None)
        self.stage.publish([flow])
        self._triggers.replace(flow)

    async def runs(self, until):
        await self.clock.rest(until)
        return [each.record for each in History(self._database).runs("it", "", [], "")][::-1]

    async def hours(self, until):
        """When each run was made, in hours from the start."""
        return [(run.created_at - START) / HOUR for run in await self.runs(START + until * HOUR)]


@pytest.fixture
def calendar():
    with closing(Database.in_memory()) as database, closing(Sandbox()) as sandbox:
        yield Calendar(database, sandbox)


def in_virtual_time(test):
    async def play(calendar, **cases):
        calendar.start()
        await test(calendar, **cases)
        await calendar.stage.close()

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
    calendar.publish({"schedule": cron, "timezone": zone})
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
    calendar.publish(HOURLY | {"timezone": "Europe/Berlin"})
    runs = await calendar.runs(begin + 10 * HOUR)
    assert [(run.created_at - begin) / HOUR for run in runs] == list(range(1, 11))


@in_virtual_time
async def test_a_run_gets_the_schedules_inputs(calendar):
    calendar.publish(HOURLY | {"inputs": {"n": 7}}, step={"id": "a", "transform": "${{ inputs }}"})
    (run,) = await calendar.runs(START + HOUR)
    assert (run.started_by, calendar.stage.store.run(run.id).output) == ("schedule", {"n": 7})


@in_virtual_time
async def test_a_restart_at_the_due_time_fires_nothing_twice(calendar):
    calendar.publish(HOURLY)
    assert await calendar.hours(1) == [1]
    await calendar.restart()
    assert await calendar.hours(2) == [1, 2]


@pytest.mark.parametrize("down_until", [5.5, 24 * 3000 + 0.5])
@in_virtual_time
async def test_only_the_latest_missed_time_is_made_up(calendar, down_until):
    calendar.publish(HOURLY)
    await calendar.hours(1)
    await calendar.restart(at=START + down_until * HOUR)
    assert await calendar.hours(down_until + 1) == [1, down_until, down_until + 0.5]


@in_virtual_time
async def test_a_run_that_would_overlap_queues_behind_the_last(calendar):
    calendar.publish(HOURLY, step=NOTHING | {"wait_after": "150m"})
    statuses = [run.status for run in await calendar.runs(START + 3 * HOUR)]
    assert statuses == ["waiting", "queued", "queued"]
    await calendar.restart()
    runs = await calendar.runs(START + 9 * HOUR)
    assert [(run.ended_at - START) / HOUR for run in runs if run.ended_at] == [3.5, 6, 8.5]


@in_virtual_time
async def test_cancelling_a_queued_run_lets_none_overlap(calendar):
    calendar.publish(HOURLY, step=NOTHING | {"wait_after": "5h"})
    _, second, _, fourth = await calendar.runs(START + 4 * HOUR)
    calendar.stage.commands.cancel(second.id)
    calendar.stage.commands.cancel(fourth.id)
    statuses = [run.status for run in await calendar.runs(START + 5 * HOUR)]
    assert statuses == ["waiting", "cancelled", "queued", "cancelled", "queued"]
    await calendar.restart()
    runs = await calendar.runs(START + 16 * HOUR)
    assert [(run.ended_at - START) / HOUR for run in runs if run.status == "success"] == [6, 11, 16]


@in_virtual_time
async def test_republishing_keeps_changes_or_ends_a_schedule(calendar):
    calendar.publish(HOURLY)
    await calendar.hours(1)
    calendar.publish(HOURLY)
    await calendar.hours(2.75)
    calendar.publish({"schedule": "30 * * * *"})  # The 2:30 that has passed was never due.
    await calendar.hours(4)
    calendar.publish()
    await calendar.hours(5)
    await calendar.restart(at=START + 6 * HOUR)
    assert await calendar.hours(9) == [1, 2, 3.5]
    assert [run.version for run in await calendar.runs(0)] == [1, 2, 3]


@in_virtual_time
async def test_a_run_that_cannot_start_is_logged_and_the_schedule_goes_on(calendar, caplog):
    calendar.publish(HOURLY, step={"id": "a", "flow": "absent"})
    assert await calendar.hours(1) == []
    assert [record.message for record in caplog.records] == ["a scheduled run cannot start"]
    calendar.publish(HOURLY)
    assert await calendar.hours(2) == [2]
