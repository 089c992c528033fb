"""Published flows, and how far their schedules have got."""

import sqlite3
from dataclasses import dataclass, field
from functools import lru_cache

from surefoot_server import data
from surefoot_server.flows import load_flow
from surefoot_server.flows.model import Flow
from surefoot_server.store.codec import Encoder, load_record
from surefoot_server.store.writer import Table, Writer

_VERSIONS_IN_MEMORY = 1024


@dataclass(frozen=True, slots=True)
class Version:
    flow: Flow
    number: int
    published_at: float


@dataclass
class ScheduleMark:
    cron: str
    timezone: str
    # Every due time up to this one is dealt with.
    after: float
    last_run: str = ""


@dataclass
class ScheduleMarks:
    """One for each schedule of a flow's latest version, in order."""

    flow: str
    marks: list[ScheduleMark] = field(default_factory=list)
    # They come from a backup, so the times since may have had their runs.
    restored: bool = False


def _version_row(version: Version) -> tuple[object, ...]:
    flow = version.flow
    has_triggers = bool(flow.schedules or flow.webhooks)
    return flow.name, version.number, version.published_at, has_triggers, data.dump(flow.document)


_VERSIONS = Table("INSERT INTO flows VALUES (?, ?, ?, ?, ?)", _version_row)
_SCHEDULES = Table[ScheduleMarks](
    "REPLACE INTO schedules VALUES (?, ?)", lambda marks: (marks.flow, Encoder().record(marks))
)


class Catalog:
    def __init__(self, connection: sqlite3.Connection, writer: Writer) -> None:
        self._connection = connection
        self._writer = writer
        self.latest: dict[str, int] = dict(
            connection.execute("SELECT name, max(version) FROM flows GROUP BY name")
        )
        self.version = lru_cache(_VERSIONS_IN_MEMORY)(self._load)

    def add(self, flow: Flow, now: float) -> Version:
        number = self.latest[flow.name] = self.latest.get(flow.name, 0) + 1
        self._writer.put(_VERSIONS, (flow.name, number), Version(flow, number, now))
        return self.version(flow.name, number)

    def with_triggers(self) -> list[str]:
        rows = self._connection.execute("SELECT name, version FROM flows WHERE has_triggers")
        return [name for name, version in rows if version == self.latest[name]]

    def schedule_marks(self, flow: str) -> ScheduleMarks:
        if unwritten := self._writer.unwritten(_SCHEDULES, (flow,)):
            return unwritten
        query = "SELECT state FROM schedules WHERE flow = ?"
        row = self._connection.execute(query, (flow,)).fetchone()
        return load_record(ScheduleMarks, row[0]) if row else ScheduleMarks(flow)

    def save_schedule_marks(self, marks: ScheduleMarks) -> None:
        self._writer.put(_SCHEDULES, (marks.flow,), marks)

    def _load(self, name: str, number: int) -> Version:
        if unwritten := self._writer.unwritten(_VERSIONS, (name, number)):
            return unwritten
        query = "SELECT document, published_at FROM flows WHERE name = ? AND version = ?"
        document, published_at = self._connection.execute(query, (name, number)).fetchone()
        return Version(load_flow(data.load(document)), number, published_at)
