"""How far the schedules of each flow's latest version have got."""

from typing import NamedTuple

from surefoot_server.flows.model import Flow
from surefoot_server.store.database import Database, Transaction
from surefoot_server.store.writer import Writer

_COLUMNS = "flow, number, lane, cron, timezone, done_until, restored"


class ScheduleMark(NamedTuple):
    flow: str
    # Its place among the flow's schedules.
    number: int
    # Names the queue of its runs, and stays when the schedule is moved or edited.
    lane: str
    cron: str
    timezone: str
    # Every due time up to this one is dealt with.
    done_until: float
    # It comes from a backup, so the times since may have had their runs.
    restored: int = 0


class Schedules:
    def __init__(self, database: Database, writer: Writer) -> None:
        self._database = database
        self._writer = writer

    async def to_look_at(self, now: float, ahead: float) -> list[ScheduleMark]:
        """Those that are new or due, or that have got further than `ahead`."""
        query = f"SELECT {_COLUMNS} FROM schedules WHERE next_due <= ? OR done_until > ?"
        return [ScheduleMark(*row) for row in await self._database.fetch(query, now, ahead)]

    async def of_flow(self, name: str) -> list[ScheduleMark]:
        query = f"SELECT {_COLUMNS} FROM schedules WHERE flow = ? ORDER BY number"
        return [ScheduleMark(*row) for row in await self._database.fetch(query, name)]

    async def next_due(self) -> float | None:
        ((due,),) = await self._database.fetch("SELECT min(next_due) FROM schedules")
        return None if due is None else float(due)

    async def advance(self, mark: ScheduleMark, done_until: float, next_due: float | None) -> None:
        """Does nothing if the schedule has been replaced or advanced meanwhile."""
        statement = """
            UPDATE schedules SET done_until = ?, next_due = ?, restored = 0 WHERE flow = ?
            AND number = ? AND lane = ? AND cron = ? AND timezone = ? AND done_until = ?"""
        await self._writer.execute(statement, done_until, next_due, *mark[:6])


async def replace(transaction: Transaction, flow: Flow, now: float) -> None:
    """Takes a new version's schedules. One that it keeps goes on from where it was."""
    query = f"DELETE FROM schedules WHERE flow = ? RETURNING {_COLUMNS}"
    unused = sorted(ScheduleMark(*row) for row in await transaction.fetch(query, flow.name))
    kept: dict[int, ScheduleMark] = {}
    for number, schedule in enumerate(flow.schedules):
        same = (it for it in unused if (it.cron, it.timezone) == (schedule.cron, schedule.timezone))
        if mark := next(same, None):
            unused.remove(mark)
            kept[number] = mark._replace(number=number)
    for number, schedule in enumerate(flow.schedules):
        if (mark := kept.get(number)) is None:
            # Most likely it is an edited one, whose last run is still the one not to overlap.
            lane = unused.pop(0).lane if unused else f"{now}:{number}"
            mark = ScheduleMark(flow.name, number, lane, schedule.cron, schedule.timezone, now)
        statement = f"INSERT INTO schedules ({_COLUMNS}, next_due) VALUES (?, ?, ?, ?, ?, ?, ?, 0)"
        transaction.execute(statement, *mark)
        transaction.notify("schedules")
