"""`engine.ports.Store` on a SQL database."""

import asyncio
import logging
from collections import Counter
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import AbstractContextManager, asynccontextmanager, suppress
from functools import partial

from cachetools import LRUCache

from surefoot_server.data import Json
from surefoot_server.engine.ports import (
    Clock,
    Damaged,
    NewerData,
    NotOwned,
    RunState,
    StoreUnavailable,
)
from surefoot_server.engine.state import (
    Breaker,
    Command,
    Envelope,
    FlowStatus,
    Hold,
    NewRun,
    Permit,
    RequestKey,
    RunRecord,
    StepRecord,
    StoredValue,
    executor_key,
)
from surefoot_server.flows.model import Flow
from surefoot_server.problems import Refused, refusal
from surefoot_server.secrets import Masker
from surefoot_server.store import audit, breakers, events, permits, requests, rows
from surefoot_server.store.accepting import accept
from surefoot_server.store.batches import Batches
from surefoot_server.store.catalog import Catalog, read_status
from surefoot_server.store.codec import Protection
from surefoot_server.store.database import Database, Operation, Transaction, placeholders
from surefoot_server.store.history import History
from surefoot_server.store.inbox import Inbox
from surefoot_server.store.lifecycle import Lifecycle
from surefoot_server.store.ownership import PARTITIONS, Ownership, partition_of
from surefoot_server.store.requests import Receipt
from surefoot_server.store.run_state import Saving, Shared, SqlRunState, release_all
from surefoot_server.store.schedules import Schedules
from surefoot_server.store.sources import Sources
from surefoot_server.store.tokens import Tokens
from surefoot_server.store.writer import Writer

logger = logging.getLogger(__name__)

# Of JSON text. The values themselves take several times as much.
_VALUES_IN_MEMORY = 33 * 2**20


class SqlStore:
    def __init__(self, database: Database, clock: Clock, protection: Protection) -> None:
        self.database = database
        self.ownership = Ownership(database.is_shared)
        self.writer = writer = Writer(database, clock, self.ownership, self._on_lease_lost)
        self.catalog = Catalog(database, writer, clock)
        self.sources = Sources(database, writer, clock)
        self.lifecycle = Lifecycle(self.catalog, writer, clock)
        self.schedules = Schedules(database, writer)
        self.history = History(database)
        self.tokens = Tokens(database, writer)
        self._clock = clock
        self._protection = protection
        self._inbox = Inbox(database, writer, clock, protection, self.ownership)
        self.batches = Batches(database, writer, self._inbox, clock)
        self._shared = Shared(
            database,
            writer,
            self._inbox,
            protection,
            LRUCache(_VALUES_IN_MEMORY, lambda entry: entry[1]),
            self._on_settled,
        )
        # The runs that someone has open, or that have unwritten saves.
        self._states: dict[str, SqlRunState] = {}
        self._users: Counter[str] = Counter()
        self._unwritable: asyncio.Queue[tuple[str, Exception]] = asyncio.Queue()

    async def close(self) -> None:
        await self.writer.close()

    # Flows

    async def flow(self, name: str, version: int) -> Flow:
        return (await self.catalog.version(name, version)).flow

    async def flow_status(self, name: str) -> FlowStatus:
        return await read_status(self.database, name)

    async def has_version(self, name: str, version: int) -> bool:
        query = "SELECT 1 FROM flows WHERE name = ? AND version = ?"
        return bool(await self.database.fetch(query, name, version))

    # Requests from outside

    async def accept(self, new: NewRun, keys: Sequence[RequestKey]) -> str:
        run, protection = new.record, self._protection
        masker = Masker(protection.secrets.existing(run.secret_names).values())
        operation = accept(new, rows.Rows(run.id, masker, protection.sealer))
        audit.describe(keys, run.flow, run.id)
        inputs = new.arguments.inputs
        if type(inputs) is StoredValue and not self.database.has_room_for(inputs.length):
            if earlier := await self.earlier_answer(keys):
                return earlier
            message = "the disk has no room for these inputs, so the run was not accepted"
            raise refusal("disk_full", message, "Make room on the disk of the data folder.")

        async def work(transaction: Transaction) -> Receipt:
            await operation(transaction)
            if run.live and not self.owns(run.id):  # Its partition has moved in the meantime.
                transaction.execute("UPDATE runs SET live = 0, wake_at = 0 WHERE id = ?", run.id)
                transaction.notify("due")
            return Receipt(run.id, run.id)

        try:
            return (await self.writer.request(work, keys)).answer
        except StoreUnavailable as failure:
            raise failure.refusal("the run was not accepted") from None

    async def send(self, command: Command, key: RequestKey) -> str:
        return await self._inbox.send(command, key)

    async def send_event(
        self, key: str, value: Json, keys: Sequence[RequestKey], taker: Permit | None = None
    ) -> str:
        # Nobody knows yet which run it is for, so every secret is masked in it.
        protection, now = self._protection, self._clock.now()
        columns = rows.Rows("", protection.secrets.masker, protection.sealer).event(value)

        async def work(transaction: Transaction) -> Receipt:
            root = await events.send(transaction, key, now, columns, taker)
            flows = await transaction.fetch("SELECT flow FROM runs WHERE id = ?", root)
            audit.describe(keys, flows[0][0] if flows else "", root)
            return Receipt(root, events.receipt_name(now))

        try:
            return (await self.writer.request(work, keys)).answer
        except StoreUnavailable as failure:
            raise failure.refusal("the event was not accepted") from None

    async def earlier_answer(self, keys: Sequence[RequestKey]) -> str | None:
        receipt = await requests.earlier(self.database, keys)
        return receipt.answer if receipt else None

    # For the runs' owner

    def owns(self, root: str) -> bool:
        return self.ownership.owns(root)

    def has_open_runs_in(self, partition: str) -> bool:
        return any(partition_of(root) == partition for root in (*self._states, *self._users))

    async def commit(self) -> None:
        await self.writer.flush()

    @asynccontextmanager
    async def open(
        self, root: str, accepted: NewRun | None = None
    ) -> AsyncIterator[RunState | None]:
        if not self.owns(root):
            raise NotOwned
        # Counted first, so that a state which someone else loads meanwhile is kept for this one.
        self._users[root] += 1
        try:
            if accepted and root not in self._states:
                logged = int(bool(accepted.record.token))  # The line on who started it.
                self._states[root] = new = SqlRunState(self._shared, accepted.record, logged)
                new.has_stored_values = type(accepted.arguments.inputs) is StoredValue
            elif root not in self._states:
                epoch = self.ownership.epoch
                loaded = await SqlRunState.load_root(self._shared, root)
                if epoch != self.ownership.epoch:
                    raise NotOwned
                if loaded:
                    self._states.setdefault(root, loaded)
            yield self._states.get(root)
        finally:
            self._users[root] -= 1
            if not self._users[root]:
                del self._users[root]
                if (state := self._states.get(root)) and state.is_settled:
                    del self._states[root]
                elif state:  # No more saves will join these, and a caller may be waiting for them.
                    self.writer.hurry()

    async def inbox(self, limit: int) -> list[Envelope]:
        return await self._inbox.messages(limit)

    async def refuse(self, envelope: Envelope, refused: Refused) -> None:
        writes, topics = self._inbox.take(envelope, refused)

        async def operation(transaction: Transaction) -> None:
            for statement, row in writes:
                transaction.execute(statement, *row)
            transaction.notify(*topics)

        await self._as_owner(envelope.root, operation)

    async def hold(self, root: str, hold: Hold) -> None:
        async def operation(transaction: Transaction) -> None:
            statement = """
                UPDATE runs SET hold = ?, status = 'waiting', needs_person = 1, live = 0,
                wake_at = NULL WHERE id = ?"""
            transaction.execute(statement, hold, root)
            transaction.notify(f"run {root}")

        await self._as_owner(root, operation)

    async def give_up(self, root: str) -> None:
        async def operation(transaction: Transaction) -> None:
            statement = """
                UPDATE runs SET status = 'failed', ended_at = ?, wake_at = NULL, hold = NULL,
                live = 0, needs_person = 0 WHERE id = ?"""
            transaction.execute(statement, self._clock.now(), root)
            await release_all(transaction, root)
            transaction.notify(f"run {root}")

        await self._as_owner(root, operation)

    async def recover(self) -> None:
        if self.database.is_shared:  # A node does this for each partition as it gains it.
            return
        for which in ("live = 1", "hold IS NOT NULL AND hold != 'backup'"):
            if await self.database.fetch(f"SELECT 1 FROM runs WHERE {which} LIMIT 1"):
                await self.writer.execute(f"UPDATE runs SET wake_at = 0, live = 0 WHERE {which}")

    async def due(
        self, now: float, limit: int, flow: str = "", among: Collection[str] | None = None
    ) -> list[str]:
        of_flow, chosen = "AND flow = ?" if flow else "", self._chosen(among)
        query = f"""
            SELECT id FROM runs WHERE wake_at <= ? {of_flow} {chosen}
            ORDER BY wake_at, id LIMIT ?"""
        return await self._column(query, now, *([flow] if flow else []), *among or (), limit)

    async def flows_with_timers(self) -> list[str]:
        # It skips from one name to the next, however many runs each has.
        first = "SELECT min(flow) FROM runs WHERE wake_at IS NOT NULL"
        return await self._column(
            f"""WITH RECURSIVE found (name) AS (
                SELECT ({first}) UNION ALL
                SELECT ({first} AND flow > name) FROM found WHERE name IS NOT NULL
            ) SELECT name FROM found WHERE name IS NOT NULL"""
        )

    async def next_due(self, among: Collection[str] | None = None) -> float | None:
        query = f"SELECT min(wake_at) FROM runs WHERE wake_at IS NOT NULL {self._chosen(among)}"
        ((due,),) = await self.database.fetch(query, *among or ())
        return None if due is None else float(due)

    async def count_queued(self) -> int:
        unserved = await self.count_waiting(executor_key(""))
        return await self.history.count_runs("queued") + sum(unserved.values())

    async def interrupted(self) -> list[str]:
        return await self._column("SELECT id FROM runs WHERE wake_at = 0")

    async def undecided_roots(self) -> list[str]:
        owned = self.ownership.condition("root")
        return await self._column(
            f"SELECT DISTINCT root FROM steps WHERE needs = 'reconcile' {owned}"
        )

    async def next_unwritable(self) -> tuple[str, Exception]:
        return await self._unwritable.get()

    def watch(self, topic: str, event: asyncio.Event) -> AbstractContextManager[None]:
        return self.database.topics.watch(topic, event)

    # What runs share

    async def dismiss(self, key: str) -> None:
        await self.commit()  # A place that is being taken must not be missed.
        if await self.database.fetch("SELECT 1 FROM permits WHERE key = ? LIMIT 1", key):
            await self.writer.run(partial(permits.dismiss, key=key))

    async def copy_of_run(self, run_id: str) -> tuple[RunState, RunRecord] | None:
        for root in await self._column("SELECT root FROM runs WHERE id = ?", run_id):
            state = await SqlRunState.load_root(self._shared, root)
            if state and (run := await state.run(run_id)):
                return state, run
        return None

    async def peek_step(self, permit: Permit) -> StepRecord | None:
        path, _, tries = permit.holder.partition(" ")
        query = f"""
            SELECT {rows.STEP_COLUMNS}, state FROM steps
            WHERE root = ? AND path = ? AND tries = ?"""
        for row in await self.database.fetch(query, permit.root, path, tries):
            with suppress(Damaged, NewerData):
                return rows.read_step(row, row[-1])
        return None

    async def count_waiting(self, prefix: str) -> dict[str, int]:
        query = """
            SELECT key, count(*) FROM permits WHERE key >= ? AND key < ? AND status = 'waiting'
            GROUP BY key"""
        return dict(await self.database.fetch(query, prefix, prefix + "\U0010ffff"))

    async def breaker(self, flow: str) -> Breaker:
        return await breakers.read(self.database, flow)

    async def _column(self, query: str, *values: object) -> list[str]:
        return [value for (value,) in await self.database.fetch(query, *values)]

    def _on_settled(self, state: Saving, lost: Exception | None) -> None:
        root = state.root.id
        if (lost or root not in self._users) and self._states.get(root) is state:
            del self._states[root]
        if lost and not isinstance(lost, NotOwned):
            self._unwritable.put_nowait((root, lost))

    def _on_lease_lost(self) -> None:
        logger.warning("this node's lease has ended, so other nodes have taken its runs")
        self.ownership.remove(PARTITIONS)
        self.ownership.epoch = None
        for state in list(self._states.values()):
            state.rejected(NotOwned())
        self.database.topics.publish(["nodes"])

    async def _as_owner(self, root: str, operation: Operation) -> None:
        async def if_still_owned(transaction: Transaction) -> None:
            if self.owns(root):
                await operation(transaction)

        await self.writer.run(if_still_owned)

    def _chosen(self, roots: Collection[str] | None) -> str:
        among = "" if roots is None else f"AND id IN ({placeholders(roots)})"
        return f"{among} {self.ownership.condition('id')}"
