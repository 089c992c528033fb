"""Runs' inboxes, and the answers to the commands in them."""

import asyncio
import json
from contextlib import suppress
from dataclasses import asdict

import msgspec

from surefoot_server.engine.ports import Clock, NewerData, StoreUnavailable, wait_until
from surefoot_server.engine.state import (
    AuditEntry,
    Command,
    Envelope,
    PermitChanged,
    Reconcile,
    RequestKey,
)
from surefoot_server.problems import Problem, Refused, Unmet, refusal
from surefoot_server.secrets import MissingKey
from surefoot_server.store import requests
from surefoot_server.store.codec import UNREADABLE, Protection, read_record, record_text
from surefoot_server.store.database import Database, Row, Transaction
from surefoot_server.store.ownership import Ownership
from surefoot_server.store.requests import Receipt
from surefoot_server.store.rows import Write
from surefoot_server.store.writer import Writer

_POST = "INSERT INTO inbox (root, message, request, audit) VALUES (?, ?, ?, ?)"
_AUDIT_DECODER = msgspec.json.Decoder(AuditEntry)
_DECODER: "msgspec.json.Decoder[Command | PermitChanged]" = msgspec.json.Decoder(
    Command | PermitChanged
)
_LOOK_AGAIN_AFTER = 0.5


def tell_holders(transaction: Transaction, permits: list[Row]) -> None:
    """Takes the root and holder of each."""
    if permits:
        rows = [(root, record_text(PermitChanged(holder)), "", "") for root, holder in permits]
        transaction.execute_many(_POST, rows)
        transaction.notify("inbox")


def post(transaction: Transaction, root: str, message: str, key: RequestKey) -> None:
    """Takes a message from `Inbox.encode`. The caller has locked `removals`."""
    audit = record_text(key.audit) if key.audit else ""
    transaction.execute(_POST, root, message, key.id, audit)
    transaction.notify("inbox")


class Inbox:
    def __init__(
        self,
        database: Database,
        writer: Writer,
        clock: Clock,
        protection: Protection,
        ownership: Ownership,
    ) -> None:
        self._ownership = ownership
        self._database = database
        self._writer = writer
        self._clock = clock
        self._protection = protection

    def encode(self, command: Command) -> str:
        message = record_text(command)
        # Only the run's owner knows whether the step that gets an output is `sensitive`.
        has_output = isinstance(command, Reconcile) and command.output_json != "null"
        if has_output or self._protection.secrets.mask_text(message) != message:
            return self._protection.sealer.seal(message)
        return message

    async def send(self, command: Command, key: RequestKey) -> str:
        message = self.encode(command)

        async def work(transaction: Transaction) -> Receipt:
            transaction.lock("removals")
            found = await transaction.fetch("SELECT root FROM runs WHERE id = ?", command.run)
            if not found:
                raise refusal("unknown_run", f"there is no run '{command.run}'")
            post(transaction, found[0][0], message, key)
            return Receipt(run=command.run, status="pending")

        answered = asyncio.Event()
        with self._database.topics.watch(f"answer {key.id}", answered):
            receipt = await self._writer.request(work, [key])
            while receipt.status == "pending":
                receipt = await self._await_answer(key, answered) or receipt
        if receipt.status == "refused":
            raise read_refusal(receipt.answer)
        return receipt.answer

    async def messages(self, limit: int) -> list[Envelope]:
        losses, owned = self._ownership.losses, self._ownership.condition("root")
        query = f"""
            SELECT id, root, message, request, audit FROM inbox WHERE {{}} {owned}
            ORDER BY id LIMIT ?"""
        rows = await self._database.fetch(query.format("request != ''"), limit)
        rows += await self._database.fetch(query.format("request = ''"), limit)
        if losses != self._ownership.losses:  # Another node may have taken some of them.
            return await self.messages(limit)
        return [
            Envelope(id, root, self.decode(text), request, _read_audit(audit))
            for id, root, text, request, audit in rows
        ]

    def take(self, envelope: Envelope, answer: str | Refused) -> tuple[list[Write], list[str]]:
        """What to write, and the topics to notify."""
        writes: list[Write] = [("DELETE FROM inbox WHERE id = ?", (envelope.id,))]
        if not envelope.request:
            return writes, []
        status = "done"
        if isinstance(answer, Refused):
            problems = answer.masked(self._protection.secrets.mask_text).problems
            answer = json.dumps([isinstance(answer, Unmet), list(map(asdict, problems))])
            status = "refused"
        statement = "UPDATE requests SET status = ?, answer = ? WHERE id = ?"
        writes.append((statement, (status, answer, envelope.request)))
        return writes, [f"answer {envelope.request}"]

    async def _await_answer(self, key: RequestKey, answered: asyncio.Event) -> Receipt | None:
        """The command has been accepted, so a fault of the database only delays its answer."""
        while True:
            answered.clear()
            try:
                known = await requests.find(self._database, [key])
            except StoreUnavailable:
                await wait_until(self._clock, self._clock.now() + _LOOK_AGAIN_AFTER, answered)
                continue
            if key.id not in known:
                raise refusal("unknown_run", "the run has been removed")
            if (receipt := known[key.id][1]).status != "pending":
                return receipt
            await answered.wait()

    def decode(self, text: str) -> Command | PermitChanged | None:
        with suppress(NewerData, MissingKey, *UNREADABLE):
            is_sealed = not text.startswith("{")
            return read_record(
                _DECODER, self._protection.sealer.unseal(text) if is_sealed else text
            )
        return None


def read_refusal(answer: str) -> Refused:
    is_unmet, problems = json.loads(answer)
    return (Unmet if is_unmet else Refused)(*(Problem(**it) for it in problems))


def _read_audit(text: str) -> AuditEntry | None:
    return _AUDIT_DECODER.decode(text) if text else None
