"""Published flows, and drafts, whose versions count down from -1."""

import json
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from cachetools import LRUCache

from surefoot_server import data
from surefoot_server.engine.ports import Clock
from surefoot_server.engine.state import FlowStatus, RequestKey
from surefoot_server.flows import load_flow
from surefoot_server.flows.model import Flow
from surefoot_server.problems import refusal
from surefoot_server.store import audit, breakers, schedules, sources
from surefoot_server.store.database import Database, Reader, Transaction
from surefoot_server.store.requests import Receipt
from surefoot_server.store.writer import Writer

_VERSIONS_IN_MEMORY = 1024
_NAMES_AT_ONCE = 200
_IN_USE = "version > 0 AND name NOT IN (SELECT name FROM retired_flows)"


@dataclass(frozen=True, slots=True)
class Version:
    flow: Flow
    number: int
    published_at: float


class Published(NamedTuple):
    # The version that has the content, and whether it is new.
    number: int
    created: bool
    # The version whose triggers were in force until then, or 0. None if they still are.
    replaced: int | None = None


class Catalog:
    def __init__(self, database: Database, writer: Writer, clock: Clock) -> None:
        self._database = database
        self._writer = writer
        self._clock = clock
        self._versions: LRUCache[tuple[str, int], Version] = LRUCache(_VERSIONS_IN_MEMORY)

    async def version(self, name: str, number: int) -> Version:
        if (version := self._versions.get((name, number))) is None:
            query = "SELECT document, published_at FROM flows WHERE name = ? AND version = ?"
            if not (found := await self._database.fetch(query, name, number)):
                raise refusal("unknown_flow", f"flow '{name}' no longer has draft {-number}")
            ((document, published_at),) = found
            version = Version(load_flow(data.load(document)), number, published_at)
            self._versions[name, number] = version
        return version

    def remember(self, version: Version) -> None:
        """Spares compiling a stored version that the caller has at hand."""
        self._versions[version.flow.name, version.number] = version

    async def all_latest(self, after: str = "") -> AsyncIterator[tuple[str, int]]:
        """By name, less those that are retired."""
        query = f"""
            SELECT name, max(version) FROM flows WHERE name > ? AND {_IN_USE}
            GROUP BY name ORDER BY name LIMIT ?"""
        while found := await self._database.fetch(query, after, _NAMES_AT_ONCE):
            for after, version in found:
                yield after, version

    async def mentioning(self, text: str, reader: Reader | None = None) -> list[Flow]:
        """The latest versions whose files have this text somewhere."""
        query = f"""
            SELECT name, version FROM (
                SELECT name, max(version) AS version FROM flows WHERE {_IN_USE} GROUP BY name
            ) AS latest JOIN flows USING (name, version)
            WHERE replace(document, ?, '') != document"""
        found = await (reader or self._database).fetch(query, text)
        return [(await self.version(*row)).flow for row in found]

    async def flow_of_webhook(self, name: str) -> Version | None:
        query = """
            SELECT flow, (SELECT max(version) FROM flows WHERE flows.name = flow)
            FROM webhooks WHERE name = ?"""
        found = await self._database.fetch(query, name)
        return await self.version(*found[0]) if found else None

    async def publish(
        self,
        flow: Flow,
        keys: Sequence[RequestKey] = (),
        draft: bool = False,
        source: sources.Source | None = None,
        expected_version: int | None = None,
    ) -> Published:
        # Compared as text, since to Python 1 equals true and the order of keys is nothing.
        document, now = data.dump(flow.document), self._clock.now()

        async def work(transaction: Transaction) -> Receipt:
            transaction.lock("flows")
            status, replaced = await read_status(transaction, flow.name), None
            if expected_version not in (None, status.latest):
                message = f"the latest version of flow '{flow.name}' is {status.latest}"
                hint = "Look at what was published since, and publish again."
                raise refusal("version_conflict", f"{message}, not {expected_version}", hint)
            if draft:
                number, created = await _find_draft(transaction, flow.name, document)
            else:
                number, created = await _find_version(transaction, flow.name, document, status)
            if not draft and (created or status.retired):
                await _replace_triggers(transaction, flow, now)
                transaction.execute("DELETE FROM retired_flows WHERE name = ?", flow.name)
                replaced = 0 if status.retired else status.latest
            if created:
                row = flow.name, number, now, document
                transaction.execute("INSERT INTO flows VALUES (?, ?, ?, ?)", *row)
            elif draft:  # Retention counts its age from now.
                statement = "UPDATE flows SET published_at = ? WHERE name = ? AND version = ?"
                transaction.execute(statement, now, flow.name, number)
            if source and not draft:
                sources.keep(transaction, flow.name, number, source)
            audit.describe(keys, flow.name, "", **{"draft" if draft else "published": abs(number)})
            return Receipt(json.dumps([number, created, replaced]))

        return Published(*json.loads((await self._writer.request(work, keys)).answer))


async def read_status(reader: Reader, name: str) -> FlowStatus:
    query = """SELECT
        (SELECT max(version) FROM flows WHERE name = ? AND version > 0),
        (SELECT 1 FROM paused_flows WHERE name = ?), (SELECT 1 FROM retired_flows WHERE name = ?)"""
    ((latest, paused, retired),) = await reader.fetch(query, name, name, name)
    return FlowStatus(latest or 0, bool(paused), bool(retired))


async def _find_version(
    transaction: Transaction, name: str, document: str, status: FlowStatus
) -> tuple[int, bool]:
    latest = status.latest
    query = "SELECT 1 FROM flows WHERE name = ? AND version = ? AND document = ?"
    is_same = await transaction.fetch(query, name, latest, document)
    return (latest, False) if is_same else (latest + 1, True)


async def _find_draft(transaction: Transaction, name: str, document: str) -> tuple[int, bool]:
    drafts = "SELECT min(version) FROM flows WHERE name = ? AND version < 0"
    query = f"SELECT ({drafts} AND document = ?), ({drafts})"
    ((same, last),) = await transaction.fetch(query, name, document, name)
    return (same, False) if same else ((last or 0) - 1, True)


async def _replace_triggers(transaction: Transaction, flow: Flow, now: float) -> None:
    query = "SELECT flow FROM webhooks WHERE name = ? AND flow != ?"
    for hook in flow.webhooks:
        for (other,) in await transaction.fetch(query, hook.name, flow.name):
            message = f"the webhook '{hook.name}' already starts flow '{other}'"
            raise refusal("invalid_flow", message, "Give it another name.")
    transaction.execute("DELETE FROM webhooks WHERE flow = ?", flow.name)
    for hook in flow.webhooks:
        transaction.execute("INSERT INTO webhooks VALUES (?, ?)", hook.name, flow.name)
    await schedules.replace(transaction, flow, now)
    if not flow.circuit_breaker:
        await breakers.close(transaction, flow.name)
