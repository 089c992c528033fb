"""The audit trail. Each entry is written in the commit of the change that it records."""

from collections.abc import AsyncIterator, Collection, Sequence
from typing import NamedTuple

from surefoot_server import data
from surefoot_server.data import Json
from surefoot_server.engine.state import AuditEntry, RequestKey
from surefoot_server.store.database import Reader, placeholders
from surefoot_server.store.rows import Write

_COLUMNS = "time, token, action, flow, run, details"
_INSERT = f"INSERT INTO audit ({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?)"
_AT_ONCE = 200


class StoredEntry(NamedTuple):
    id: int
    time: float
    by: str
    action: str
    flow: str
    run: str
    details_json: str


def write(entry: AuditEntry) -> Write:
    details = data.dump(entry.details) if entry.details else "{}"
    return _INSERT, (entry.time, entry.by, entry.action, entry.flow, entry.run, details)


def describe(keys: Sequence[RequestKey], flow: str, run: str = "", **details: Json) -> None:
    """Adds to a request's entry what is known only as the request is carried out."""
    for key in keys:
        if key.audit:
            key.audit.flow, key.audit.run = flow, run
            key.audit.details.update(details)


async def entries(
    reader: Reader, run: str, flows: Collection[str], before: int
) -> AsyncIterator[StoredEntry]:
    """Newest first."""
    where, values = ("run = ? AND", [run]) if run else ("", [])
    if flows:
        # With a run, the concatenation keeps the database on the index of runs.
        column = "flow || ''" if run else "flow"
        where, values = f"{where} {column} IN ({placeholders(flows)}) AND", [*values, *flows]
    query = f"SELECT id, {_COLUMNS} FROM audit WHERE {where} id < ? ORDER BY id DESC LIMIT ?"
    while found := await reader.fetch(query, *values, before, _AT_ONCE):
        for row in found:
            yield StoredEntry(*row)
        before = found[-1][0]
