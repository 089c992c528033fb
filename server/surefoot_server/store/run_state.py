"""One top-level run in its owner's memory. `engine.ports.RunState` says what is promised."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from cachetools import LRUCache

from surefoot_server.data import Json, LargeList
from surefoot_server.engine.ports import Damaged, NotOwned, StepFilter, Unwritable
from surefoot_server.engine.state import (
    Arguments,
    ArmedUndo,
    AuditEntry,
    BreakerPolicy,
    CacheEntry,
    Claim,
    Envelope,
    Error,
    Iteration,
    LogEntry,
    LoopState,
    NewRun,
    Permit,
    RunRecord,
    Standing,
    StepRecord,
    StoredValue,
)
from surefoot_server.problems import Refused
from surefoot_server.secrets import MissingKey, RunSecrets
from surefoot_server.store import (
    audit,
    breakers,
    drafts,
    events,
    lists,
    permits,
    rates,
    rows,
    successes,
    undos,
)
from surefoot_server.store.codec import UNREADABLE, Protection, read_value, unseal
from surefoot_server.store.database import Database, Operation, Row, Transaction
from surefoot_server.store.history import History
from surefoot_server.store.inbox import Inbox
from surefoot_server.store.rows import Rows, Write
from surefoot_server.store.writer import Save, Writer

T = TypeVar("T")

# Past any of these, whoever saves more should wait for the disk first.
_BACKLOG_SAVES = 2000
_BACKLOG_BYTES = 4 * 2**20
_BACKLOG_SECONDS = 0.05

_STEP_FILTERS: dict[StepFilter, str] = {
    "unended": f"progress = {rows.UNENDED}",
    "unfinished": f"progress < {rows.FINISHED}",
    "undecided": "needs = 'reconcile'",
}
_RUN_QUERY = f"SELECT {rows.RUN_COLUMNS}, large, state, output, sealed {{}} FROM runs WHERE {{}}"
_LAST_CHANGES = """,
    (SELECT max(change) FROM steps WHERE root = runs.id),
    (SELECT max(change) FROM logs WHERE root = runs.id)"""


@dataclass(frozen=True, slots=True)
class Shared:
    """What all the runs of one store have in common."""

    database: Database
    writer: Writer
    inbox: Inbox
    protection: Protection
    # Stored values that were read lately, each with the length of its JSON and its secrets.
    values: LRUCache[str, tuple[Json, int, list[str]]]
    # Told when a state has nothing left to write, with the error if that is because it was lost.
    on_settled: Callable[["SqlRunState", Exception | None], None]


class SqlRunState:
    def __init__(self, shared: Shared, root: RunRecord, last_change: int = 0) -> None:
        self.root = root
        self.secrets = RunSecrets(shared.protection.secrets, root.secret_names, self._note_secret)
        self.missing_key = False
        self.has_stored_values = False
        self.delayed_at = -1.0
        self._shared = shared
        self._database = shared.database
        self._last_change = last_change
        self._runs: WeakValueDictionary[str, RunRecord] | None = None
        self._steps: WeakValueDictionary[tuple[str, str], StepRecord] = WeakValueDictionary()
        # A load may bring an old row of a record that is written meanwhile. So the record is kept
        # in memory, where it wins over its row, until no load is under way.
        self._loads = 0
        self._written_during_loads: list[Save] = []
        self._waiters: set[asyncio.Future[None]] = set()
        self._unwritten: deque[Save] = deque()
        self._lost: Exception | None = None
        self._dirty_since: float | None = None
        self._begin_batch()

    @classmethod
    async def load_root(cls, shared: Shared, root: str) -> "SqlRunState | None":
        query = _RUN_QUERY.format(_LAST_CHANGES, "id = ? AND parent = ''")
        for *row, large, state, output, sealed, steps, logs in await shared.database.fetch(
            query, root
        ):
            found: list[str] = []
            missing_key = False
            if sealed:
                try:
                    found, (state, output) = unseal(shared.protection.sealer, sealed)
                except MissingKey:
                    missing_key = True
            loaded = cls(
                shared, rows.read_run(row, state, output, large), max(steps or 0, logs or 0)
            )
            loaded.secrets.also_mask(found)
            loaded.missing_key, loaded.has_stored_values = missing_key, rows.STORED_PREFIX in large
            return loaded
        return None

    # Committing

    @property
    def is_settled(self) -> bool:
        return self._dirty_since is None and not self._unwritten

    @property
    def backlogged(self) -> bool:
        if self._dirty_since is None:
            return False
        if len(self._dirty_steps) + len(self._pending) > _BACKLOG_SAVES:
            return True
        if self._bytes > _BACKLOG_BYTES:
            return True
        age = asyncio.get_running_loop().time() - self._dirty_since
        return bool(self._database.linger) and age > _BACKLOG_SECONDS

    async def commit(self) -> None:
        if self._lost is None and not self.is_settled:
            done = asyncio.get_running_loop().create_future()
            callbacks = (
                self._unwritten[-1].callbacks if self._dirty_since is None else self._callbacks
            )
            callbacks.append(partial(_resolve, done))
            self._waiters.add(done)
            self._shared.writer.hurry()
            try:
                await done
            finally:
                self._waiters.remove(done)
        if self._lost:
            raise NotOwned if isinstance(self._lost, NotOwned) else Unwritable from self._lost

    def after_commit(self, callback: Callable[[], None]) -> None:
        self._callbacks.append(callback)
        self._touch()

    def collect(self) -> Save:
        encode, root = self._rows(), self.root
        writes = [encode.run(run) for run in self._dirty_runs.values()]
        # Rows are numbered in the order of their last change.
        writes += [encode.step(step, self._next_change()) for step in self._dirty_steps.values()]
        writes += [encode.iteration(key[0], it) for key, it in self._iterations.items()]
        writes += [encode.log(entry, self._next_change()) for entry in self._logs]
        topics = self._topics
        if self._dirty_runs:
            topics.append(f"run {root.id}")
            if root.wake_at is not None:
                topics.append("due")
        if self._dirty_steps or self._logs:
            topics.append(f"steps {root.id}")
        writes, records = writes + self._pending, (self._dirty_runs, self._dirty_steps)
        save = Save(self, writes, self._operations, topics, self._callbacks, records)
        self._unwritten.append(save)
        self._dirty_since = None
        self._begin_batch()
        return save

    def written(self, save: Save) -> None:
        self._unwritten.popleft()
        if self._loads:
            self._written_during_loads.append(save)
        for callback in save.callbacks:
            callback()
        if self.is_settled:
            self._shared.on_settled(self, None)

    def rejected(self, error: Exception) -> None:
        self._lost = error
        for waiter in self._waiters:
            _resolve(waiter)
        self._shared.on_settled(self, error)

    # Runs

    async def run(self, run_id: str) -> RunRecord | None:
        if run_id == self.root.id:
            return self.root
        if self._runs is None or (run := self._runs.get(run_id)) is None:
            return next(iter(await self._load_runs("id = ?", run_id)), None)
        return run

    async def unended_runs(self) -> list[RunRecord]:
        await self.commit()
        found = await self._load_runs("parent != '' AND ended_at IS NULL ORDER BY id DESC")
        return [run for run in (*found, self.root) if run.ended_at is None]

    async def arguments(self, run: RunRecord) -> Arguments:
        query = "SELECT incomplete, large, inputs, variables, sealed FROM arguments WHERE run = ?"
        found = await self._database.fetch(query, run.id)
        try:
            ((incomplete, large, *columns, sealed),) = found
            inputs, variables = self._reveal(columns, sealed, large)
            own, servers = read_value(variables)
            return Arguments(read_value(inputs, large), own, servers, bool(incomplete))
        except UNREADABLE:
            raise Damaged(Error("damaged_record", "the run's inputs cannot be read")) from None

    def replace_arguments(self, arguments: Arguments) -> None:
        self._write(*self._rows().arguments(self.root.id, arguments))
        self.has_stored_values |= type(arguments.inputs) is StoredValue

    def save_run(self, run: RunRecord) -> None:
        self._dirty_runs[run.id] = run
        self._touch()

    def add_subflow(self, new: NewRun) -> None:
        self._remember(new.record)
        self.save_run(new.record)
        encode = self._rows()
        self._write(*encode.arguments(new.record.id, new.arguments), *encode.labels(new.record))

    def add_top_level_run(self, new: NewRun) -> None:
        known = self._shared.protection.secrets.existing(new.record.secret_names)
        masker = self.secrets.masker.extended(known.values())
        self._operate(accept(new, Rows(new.record.id, masker, self._shared.protection.sealer)))

    # Steps

    async def step(self, path: str, tries: str) -> StepRecord | None:
        if (step := self._steps.get((path, tries))) is None:
            return next(iter(await self._load_steps("path = ? AND tries = ?", path, tries)), None)
        return step

    async def steps_at(self, path: str) -> list[StepRecord]:
        await self.commit()
        return await self._load_steps("path = ?", path)

    async def find_steps(self, which: StepFilter) -> list[StepRecord]:
        await self.commit()
        found = await self._load_steps(_STEP_FILTERS[which], skip_damaged=True)
        if which == "undecided":
            return [step for step in found if step.undecided]
        return [it for it in found if not (it.exit if which == "unended" else it.finished)]

    async def step_summaries(self) -> AsyncIterator[StepRecord]:
        await self.commit()
        async for step in History(self._database).summaries(self.root.id):
            yield step

    def iterations(self, loop_id: str) -> AsyncIterator[Iteration]:
        return History(self._database).iterations(loop_id)

    def save_step(self, step: StepRecord) -> None:
        key = step.path, step.tries
        if not step.position:
            step.position = self._next_change()
            self._steps[key] = step
        self._dirty_steps.pop(key, None)
        self._dirty_steps[key] = step
        if self._dirty_since is None:
            self._touch()

    def save_log(self, entry: LogEntry) -> None:
        self._logs.append(entry)
        self._touch()

    def save_audit(self, entry: AuditEntry) -> None:
        self._write(audit.write(entry))

    # Undos

    def prepare_undo(self, step: StepRecord, part: str, seen: Json) -> None:
        self._write(undos.prepare(step, part, self._rows().value(seen)))

    def arm_undo(self, step: StepRecord, result: Json) -> None:
        self._write(undos.arm(step, self._next_change(), self._rows().value(result)))

    def disarm_undo(self, step: StepRecord) -> None:
        self._write(undos.disarm(step))

    def disarm_undos(self, part: str, after: int) -> None:
        self._operate(partial(undos.disarm_all, root=self.root.id, part=part, after=after))

    async def next_undo(self, part: str, after: int, before: int | None) -> ArmedUndo | None:
        for row in await undos.latest(self._database, self.root.id, part, after, before or 2**62):
            try:
                seen, result = (
                    read_value(self._reveal([text], sealed, large)[0], large)
                    for large, text, sealed in (row[3:6], row[6:9])
                )
            except UNREADABLE:
                raise rows.damaged_step(row[1]) from None
            return ArmedUndo(row[0], row[1], row[2], seen, result)
        return None

    # Large values

    def save_iteration(self, loop: LoopState, iteration: Iteration) -> None:
        self._iterations[loop.id, iteration.index] = iteration
        self._touch()

    def save_page(self, name: str, start: int, count: int, items_json: str) -> None:
        self._bytes += len(items_json)
        self._write(self._rows().page(name, start, count, items_json))

    async def items(self, large: LargeList, start: int) -> list[Json]:
        page = await lists.read_page(
            self._database, large.id, start, lambda text, sealed: self._reveal([text], sealed)[0]
        )
        if page is None:
            raise Damaged(Error("damaged_record", "a page of a large result is missing"))
        items: list[Json] = read_value(page.items_json, page.large)
        return items[start - page.start :]

    def store_value(self, value: Json) -> StoredValue:
        return self._store(*self._rows().stored_value(value))

    def store_json(self, text: str) -> StoredValue:
        return self._store(*self._rows().stored_json(text))

    async def load(self, value: Json) -> Json:
        if type(value) is not StoredValue:
            return value
        cache = self._shared.values
        if (entry := cache.get(value.id)) is None:
            await self.commit()
            query = "SELECT large, value, sealed FROM stored_values WHERE id = ?"
            found = await self._database.fetch(query, value.id)
            try:
                ((large, text, sealed),) = found
                secrets, (text,) = self._unseal([text], sealed)
                entry = read_value(text, large), value.length, secrets
            except UNREADABLE:
                raise Damaged(Error("damaged_record", "a large value cannot be read")) from None
            if not self.missing_key:
                with suppress(ValueError):  # It is larger than the whole cache.
                    cache[value.id] = entry
        self.secrets.also_mask(entry[2])
        return entry[0]

    def has_room_for(self, size: int) -> bool:
        return self._database.has_room_for(size + self._bytes)

    # What runs share

    async def cache_entry(self, key: str) -> CacheEntry | None:
        query = "SELECT root, expires_at, folder, large, output, sealed FROM cache WHERE key = ?"
        for root, expires_at, folder, large, output, sealed in await self._database.fetch(
            query, key
        ):
            with suppress(MissingKey, *UNREADABLE):  # An entry that cannot be read is a miss.
                value = read_value(self._reveal([output], sealed, large)[0], large)
                return CacheEntry(key, root, expires_at, value, folder, bool(large))
        return None

    def save_cache_entry(self, entry: CacheEntry) -> None:
        self._write(self._rows().cache_entry(entry))

    def borrow(self, owner: str) -> None:
        statement = "INSERT INTO borrowed VALUES (?, ?) ON CONFLICT DO NOTHING"
        self._write((statement, (owner, self.root.id)))

    async def acquire(self, claim: Claim, holder: str) -> Standing:
        return await self._ask(partial(permits.join, claim=claim, permit=self._permit(holder)))

    def release(self, key: str, holder: str) -> None:
        self._operate(partial(_release, key=key, permit=self._permit(holder)))

    async def acquire_rate(self, claim: Claim, holder: str, now: float) -> Standing:
        permit = self._permit(holder)
        return await self._ask(partial(rates.join, claim=claim, permit=permit, now=now))

    def count_start(self, key: str, holder: str, until: float) -> None:
        self._operate(partial(rates.count_start, key=key, permit=self._permit(holder), until=until))

    def pause_rate(self, key: str, until: float) -> None:
        self._operate(partial(rates.pause, key=key, until=until))

    async def await_event(self, key: str, holder: str, now: float) -> str | None:
        found = await self._ask(partial(events.join, key=key, permit=self._permit(holder), now=now))
        return str(self._reveal(found[:1], found[1])[0]) if found else None

    def take_event(self, key: str, holder: str) -> None:
        self._operate(partial(events.take, key=key, permit=self._permit(holder)))

    async def last_success(self, run: RunRecord) -> RunRecord | None:
        await self.commit()
        run_id = await successes.find(self._database, run)
        for *row, large, state, output, sealed in await self._database.fetch(
            _RUN_QUERY.format("", "id = ?"), run_id or ""
        ):
            state, output = self._reveal((state, output), sealed, large)
            return rows.read_run(row, state, output, large)
        return None

    def note_success(self, run: RunRecord) -> None:
        self._write(successes.note(run))

    def release_all(self, but: Collection[str]) -> None:
        self._operate(partial(release_all, root=self.root.id, but=but))

    def dismiss(self, key: str) -> None:
        self._operate(partial(permits.dismiss, key=key))

    def count_outcome(self, run: RunRecord, policy: BreakerPolicy) -> None:
        assert run.ended_at is not None
        if run.status == "failed":
            count = partial(breakers.count_failure, flow=run.flow, policy=policy, time=run.ended_at)
            self._operate(count)
        else:
            self._operate(partial(breakers.close, flow=run.flow))

    def take(self, envelope: Envelope, answer: str | Refused = "") -> None:
        writes, topics = self._shared.inbox.take(envelope, answer)
        self._topics += topics
        self._write(*writes)

    def _begin_batch(self) -> None:
        self._dirty_runs: dict[str, RunRecord] = {}
        self._dirty_steps: dict[tuple[str, str], StepRecord] = {}
        self._iterations: dict[tuple[str, int], Iteration] = {}
        self._logs: list[LogEntry] = []
        self._pending: list[Write] = []
        self._operations: list[Operation] = []
        self._topics: list[str] = []
        self._callbacks: list[Callable[[], None]] = []
        self._bytes = 0

    def _touch(self) -> None:
        if self._dirty_since is None and self._lost is None:
            self._dirty_since = asyncio.get_running_loop().time()
            self._shared.writer.mark(self)

    def _write(self, *writes: Write) -> None:
        self._pending += writes
        self._touch()

    def _operate(self, operation: Operation) -> None:
        self._operations.append(operation)
        self._touch()

    async def _ask(self, question: Callable[[Transaction], Awaitable[T]]) -> T:
        """Its answer in the commit of the run's saves. A transaction may be tried many times."""
        answers: list[T] = []

        async def operation(transaction: Transaction) -> None:
            answers[:] = [await question(transaction)]

        self._operate(operation)
        await self.commit()
        return answers[0]

    def _permit(self, holder: str) -> Permit:
        return Permit(self.root.id, holder)

    def _store(self, stored: StoredValue, write: Write) -> StoredValue:
        self.has_stored_values = True
        self._bytes += stored.length
        self._write(write)
        return stored

    def _rows(self) -> Rows:
        return Rows(self.root.id, self.secrets.masker, self._shared.protection.sealer)

    def _next_change(self) -> int:
        self._last_change += 1
        return self._last_change

    def _note_secret(self, name: str) -> None:
        if name not in self.root.secret_names:
            self.root.secret_names.append(name)
            self.save_run(self.root)

    def _remember(self, run: RunRecord) -> RunRecord:
        self._runs = self._runs if self._runs is not None else WeakValueDictionary()
        return self._runs.setdefault(run.id, run)

    @asynccontextmanager
    async def _loading(self, query: str, *values: object) -> AsyncIterator[list[Row]]:
        self._loads += 1
        try:
            yield await self._database.fetch(query, self.root.id, *values)
        finally:
            self._loads -= 1
            if not self._loads:
                self._written_during_loads.clear()

    async def _load_runs(self, where: str, *values: object) -> list[RunRecord]:
        async with self._loading(_RUN_QUERY.format("", f"root = ? AND {where}"), *values) as found:
            runs = []
            for *row, large, state, output, sealed in found:
                state, output = self._reveal((state, output), sealed, large)
                runs.append(self._remember(rows.read_run(row, state, output, large)))
            return runs

    async def _load_steps(
        self, where: str, *values: object, skip_damaged: bool = False
    ) -> list[StepRecord]:
        query = f"""
            SELECT {rows.STEP_COLUMNS}, inputs, large, state, output, propagated, sealed
            FROM steps WHERE root = ? AND {where}"""
        steps = []
        async with self._loading(query, *values) as found:
            for row in sorted(found, key=lambda row: row[4]):
                with suppress(*([Damaged] if skip_damaged else [])):
                    steps.append(self._steps.get(row[1:3]) or self._read_step(row))
        return steps

    def _read_step(self, row: Row) -> StepRecord:
        inputs, large, *columns, sealed = row[5:]
        try:
            state, output, propagated = self._reveal(columns, sealed, large)
        except UNREADABLE:
            raise rows.damaged_step(row[1]) from None
        step = self._steps[row[1:3]] = rows.read_step(row, state, output, propagated, large)
        step.shown_inputs = inputs
        return step

    def _reveal(self, columns: Sequence[Any], sealed: str | None, large: str = "") -> Sequence[Any]:
        self.has_stored_values |= rows.STORED_PREFIX in large
        found, columns = self._unseal(columns, sealed)
        if found:
            self.secrets.also_mask(found)
        return columns

    def _unseal(
        self, columns: Sequence[Any], sealed: str | None
    ) -> tuple[list[str], Sequence[Any]]:
        try:
            return unseal(self._shared.protection.sealer, sealed) if sealed else ([], columns)
        except MissingKey:
            if not self.root.cancelling:
                raise
            self.missing_key = True
            return [], columns


def accept(new: NewRun, encode: Rows) -> Operation:
    """Stores a top-level run, with its places in queues."""
    run = new.record
    writes = [encode.run(run), *encode.arguments(run.id, new.arguments), *encode.labels(run)]
    if run.token:
        started = LogEntry("", run.created_at, "info", f"Started by {run.token}.", run=run.id)
        writes.append(encode.log(started, change=1))

    async def operation(transaction: Transaction) -> None:
        if run.version < 0 or run.subflow_versions:
            await drafts.hold(transaction, run)
        for statement, row in writes:
            transaction.execute(statement, *row)
        for claim in run.claims:
            await permits.join(transaction, claim, Permit(run.id, ""))
        if run.wake_at is not None:
            transaction.notify("due")

    return operation


async def release_all(transaction: Transaction, root: str, but: Collection[str] = ()) -> None:
    for holder, key in await transaction.fetch(
        "SELECT holder, key FROM permits WHERE root = ?", root
    ):
        if holder not in but:
            await _release(transaction, key, Permit(root, holder))


async def _release(transaction: Transaction, key: str, permit: Permit) -> None:
    by_kind = {"event": events.release, "rate": rates.release}
    await by_kind.get(key.partition(" ")[0], permits.release)(transaction, key, permit)


def _resolve(future: asyncio.Future[None]) -> None:
    if not future.done():
        future.set_result(None)
