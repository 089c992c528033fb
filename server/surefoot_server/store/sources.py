"""Flows as people wrote them: the file of each version, and working copies."""

import base64
import hashlib
import json
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass

from surefoot_server.engine.ports import Clock
from surefoot_server.engine.state import RequestKey
from surefoot_server.problems import refusal
from surefoot_server.store.database import Database, Transaction
from surefoot_server.store.requests import Receipt
from surefoot_server.store.schema import upsert
from surefoot_server.store.writer import Writer

_NAMES_AT_ONCE = 200
_ONE_COPY = "FROM working_copies WHERE owner = ? AND flow = ?"


@dataclass(frozen=True, slots=True)
class Source:
    text: str
    files: Mapping[str, bytes]


@dataclass(frozen=True, slots=True)
class WorkingCopy:
    flow: str
    base_version: int
    revision: str
    saved_at: float
    source: Source | None = None


def _columns(source: Source) -> tuple[str, str]:
    files = {path: base64.b64encode(content).decode() for path, content in source.files.items()}
    return json.dumps(source.text), json.dumps(files, sort_keys=True)


def _source(text: str, files: str) -> Source:
    contents = {path: base64.b64decode(it) for path, it in json.loads(files).items()}
    return Source(json.loads(text), contents)


def keep(transaction: Transaction, flow: str, version: int, source: Source) -> None:
    """A file that changes only comments or layout makes no version, and replaces the last one's."""
    row = flow, version, *_columns(source)
    transaction.execute(upsert("sources", "flow, version", "source, files"), *row)


class Sources:
    """Text is stored as JSON, since PostgreSQL holds no NUL."""

    def __init__(self, database: Database, writer: Writer, clock: Clock) -> None:
        self._database = database
        self._writer = writer
        self._clock = clock

    async def published(self, flow: str, version: int) -> Source | None:
        """A version that repeats an earlier one's content may have only that one's file."""
        query = """
            SELECT source, files FROM sources
            JOIN flows ON flows.name = sources.flow AND flows.version = sources.version
            WHERE flow = ? AND sources.version <= ?
            AND document = (SELECT document FROM flows WHERE name = ? AND version = ?)
            ORDER BY sources.version DESC LIMIT 1"""
        for text, files in await self._database.fetch(query, flow, version, flow, version):
            return _source(text, files)
        return None

    async def working_copy(self, owner: str, flow: str) -> WorkingCopy | None:
        query = f"SELECT base_version, revision, saved_at, source, files {_ONE_COPY}"
        for base, revision, saved_at, *stored in await self._database.fetch(query, owner, flow):
            return WorkingCopy(flow, base, revision, saved_at, _source(*stored))
        return None

    async def working_copies(self, owner: str, after: str) -> AsyncIterator[WorkingCopy]:
        """By name, and without their source."""
        query = """
            SELECT flow, base_version, revision, saved_at FROM working_copies
            WHERE owner = ? AND flow > ? ORDER BY flow LIMIT ?"""
        while found := await self._database.fetch(query, owner, after, _NAMES_AT_ONCE):
            for after, *rest in found:
                yield WorkingCopy(after, *rest)

    async def save(
        self,
        owner: str,
        flow: str,
        source: Source | None,
        base_version: int,
        replaces: str,
        keys: Sequence[RequestKey],
    ) -> str:
        """Gives the new revision. No source discards the copy.

        A revision is a digest, so to save again what is stored is never refused.
        """
        stored = _columns(source) if source else ()
        content = " ".join([str(base_version), *stored]).encode()
        revision = hashlib.blake2b(content, digest_size=12).hexdigest() if source else ""

        async def work(transaction: Transaction) -> Receipt:
            transaction.lock("working_copies")
            for (present,) in await transaction.fetch(f"SELECT revision {_ONE_COPY}", owner, flow):
                if present not in (replaces, revision):
                    message = f"the working copy of '{flow}' has been saved from elsewhere"
                    raise refusal("stale_working_copy", message, "Read it again.")
            if source is None:
                transaction.execute(f"DELETE {_ONE_COPY}", owner, flow)
            else:
                columns = "base_version, revision, saved_at, source, files"
                row = owner, flow, base_version, revision, self._clock.now(), *stored
                transaction.execute(upsert("working_copies", "owner, flow", columns), *row)
            return Receipt(revision)

        return (await self._writer.request(work, keys)).answer
