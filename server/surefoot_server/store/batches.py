"""One command for many runs.

A run leaves `batch_runs` in the commit that posts its command, so any node may send the next few,
and none is sent twice. The outcomes are the answers in `requests`.
"""

import math
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from surefoot_server.engine.ports import Clock
from surefoot_server.engine.state import AuditEntry, Command, PermitChanged, RequestKey, Resume
from surefoot_server.engine.walk import new_run_id
from surefoot_server.problems import Refused
from surefoot_server.store import audit, inbox, requests
from surefoot_server.store.codec import record_text
from surefoot_server.store.database import Database, Reader, Transaction, placeholders
from surefoot_server.store.requests import Receipt
from surefoot_server.store.writer import Writer

# So few commands wait at once that those of other callers hardly queue behind them.
_IN_FLIGHT = 8
# With a rate, this much time's worth is sent together.
_TICK = 0.05
_AT_ONCE = 500
_OF_BATCH = "id > ? AND id < ?"


@dataclass(frozen=True, slots=True)
class Batch:
    id: str
    action: str
    by: str
    # Those that its token was limited to, or that its filter named.
    flows: tuple[str, ...]
    created_at: float
    matched: int
    done: int
    refused: int
    remaining: int


class Outcome(NamedTuple):
    run: str
    # The run that it changed or made, or why it did not.
    answer: str | Refused


class Batches:
    def __init__(self, database: Database, writer: Writer, box: inbox.Inbox, clock: Clock) -> None:
        self._database = database
        self._writer = writer
        self._inbox = box
        self._clock = clock

    async def create(
        self,
        command: Command,
        runs: Sequence[tuple[str, float | None]],
        rate: float,
        flows: Sequence[str],
        key: RequestKey,
    ) -> str:
        """Takes each run with the time of its end, so that a later failure is not resumed."""
        now, asked = self._clock.now(), key.audit
        assert asked
        batch, message = new_run_id(now), self._inbox.encode(command)
        # What the trail says of each run: the action, and its options.
        ((action, options),) = [it for it in asked.details.items() if it[0] == _action(command)]
        each = AuditEntry(now, asked.by, action, details={"batch": batch, **options})
        audit.describe([key], flows[0] if len(flows) == 1 else "", batch=batch, matched=len(runs))

        async def work(transaction: Transaction) -> Receipt:
            row = batch, " ".join(flows), now, len(runs), rate, 0, message, record_text(each)
            transaction.execute("INSERT INTO batches VALUES (?, ?, ?, ?, ?, ?, ?, ?)", *row)
            rows = [(batch, *run) for run in runs]
            transaction.execute_many("INSERT INTO batch_runs VALUES (?, ?, ?)", rows)
            transaction.notify("batches")
            return Receipt(batch, f"batch {batch}")

        return (await self._writer.request(work, [key])).answer

    async def stop(self, batch: str, keys: Sequence[RequestKey]) -> None:
        async def work(transaction: Transaction) -> Receipt:
            transaction.lock("removals")
            transaction.execute("DELETE FROM batch_runs WHERE batch = ?", batch)
            return Receipt("", f"batch {batch}")

        await self._writer.request(work, keys)

    async def read(self, batch: str) -> Batch | None:
        counted = f"(SELECT count(*) FROM requests WHERE {_OF_BATCH} AND status = '{{}}')"
        query = f"""
            SELECT audit, flows, created_at, matched,
                {counted.format("done")}, {counted.format("refused")},
                {counted.format("pending")} + (SELECT count(*) FROM batch_runs WHERE batch = ?)
            FROM batches WHERE id = ?"""
        for text, flows, *rest in await self._database.fetch(
            query, *_bounds(batch) * 3, batch, batch
        ):
            entry = msgspec.json.decode(text, type=AuditEntry)
            return Batch(batch, entry.action, entry.by, tuple(flows.split()), *rest)
        return None

    async def outcomes(self, batch: str, after: str, refused_only: bool) -> AsyncIterator[Outcome]:
        """Oldest run first."""
        first, last = _bounds(batch)
        wanted = "status = 'refused'" if refused_only else "status != 'pending'"
        query = f"""
            SELECT run, status, answer FROM requests WHERE {_OF_BATCH} AND {wanted}
            ORDER BY id LIMIT {_AT_ONCE}"""
        while found := await self._database.fetch(query, first + after, last):
            for after, status, answer in found:
                yield Outcome(after, inbox.read_refusal(answer) if status == "refused" else answer)

    async def unsent(self) -> list[str]:
        query = """
            SELECT id FROM batches
            WHERE EXISTS (SELECT 1 FROM batch_runs WHERE batch = batches.id)"""
        return [batch for (batch,) in await self._database.fetch(query)]

    async def advance(self, batch: str) -> float | None:
        """Sends what may be sent now. Gives when to ask again, or None once all is answered."""
        if (await self._room(self._database, batch))[0]:
            await self._writer.run(lambda transaction: self._send(transaction, batch))
        _, next_at = await self._room(self._database, batch)
        return next_at

    async def _room(self, reader: Reader, batch: str) -> tuple[int, float | None]:
        query = """
            SELECT rate, next_at, (SELECT min(run) FROM batch_runs WHERE batch = batches.id),
                (SELECT count(*) FROM inbox WHERE request != '' AND request > ? AND request < ?)
            FROM batches WHERE id = ?"""
        now = self._clock.now()
        for rate, next_at, unsent, pending in await reader.fetch(query, *_bounds(batch), batch):
            if unsent or pending:
                most = min(_IN_FLIGHT - pending, math.ceil(rate * _TICK) if rate else _IN_FLIGHT)
                return max(most, 0) if unsent and next_at <= now else 0, next_at if unsent else 0
        return 0, None

    async def _send(self, transaction: Transaction, batch: str) -> None:
        transaction.lock("removals")
        room, next_at = await self._room(transaction, batch)
        query = """
            SELECT run, root, batch_runs.ended_at FROM batch_runs LEFT JOIN runs ON id = run
            WHERE batch = ? ORDER BY run LIMIT ?"""
        if not (chosen := await transaction.fetch(query, batch, room)):
            return
        query = "SELECT rate, message, audit FROM batches WHERE id = ?"
        ((rate, message, entry),) = await transaction.fetch(query, batch)
        template, asked = self._inbox.decode(message), msgspec.json.decode(entry, type=AuditEntry)
        for run, root, ended_at in chosen:
            key = RequestKey(_bounds(batch)[0] + run, audit=asked)
            if template is None or isinstance(template, PermitChanged):
                text = message  # The run's owner cannot read it either, and says why.
            else:
                guard = {"ended_at": ended_at} if isinstance(template, Resume) else {}
                text = self._inbox.encode(replace(template, run=run, **guard))
            requests.keep(transaction, key, Receipt(run=run, status="pending"))
            inbox.post(transaction, root or run, text, key)
        ids = [run for run, *_ in chosen]
        statement = f"DELETE FROM batch_runs WHERE batch = ? AND run IN ({placeholders(ids)})"
        transaction.execute(statement, batch, *ids)
        if rate:
            due = max(next_at or 0, self._clock.now() - _TICK) + len(chosen) / rate
            transaction.execute("UPDATE batches SET next_at = ? WHERE id = ?", due, batch)


def _action(command: Command) -> str:
    return type(command).__name__.lower()


def _bounds(batch: str) -> tuple[str, str]:
    """The ids of its requests lie between these."""
    return f"batch {batch} ", f"batch {batch}!"
