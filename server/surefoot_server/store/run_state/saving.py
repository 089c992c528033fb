"""Gathering one run's changes until the writer collects them, and waiting for the disk."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar
from weakref import WeakValueDictionary

from cachetools import LRUCache

from surefoot_server.data import Json
from surefoot_server.engine.ports import NotOwned, Unwritable
from surefoot_server.engine.state import (
    AuditEntry,
    Envelope,
    Iteration,
    LogEntry,
    LoopState,
    RunRecord,
    StepRecord,
)
from surefoot_server.problems import Refused
from surefoot_server.secrets import RunSecrets
from surefoot_server.store import audit
from surefoot_server.store.codec import Protection
from surefoot_server.store.database import Database, Operation, Transaction
from surefoot_server.store.inbox import Inbox
from surefoot_server.store.rows import Rows, Write
from surefoot_server.store.writer import Save, Writer

T = TypeVar("T")

# Past any of these, whoever saves more should wait for the disk first.
_BACKLOG_SAVES = 2000
_BACKLOG_BYTES = 4 * 2**20
_BACKLOG_SECONDS = 0.05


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
    on_settled: Callable[["Saving", Exception | None], None]


class Saving:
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

    def save_run(self, run: RunRecord) -> None:
        self._dirty_runs[run.id] = run
        self._touch()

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

    def save_iteration(self, loop: LoopState, iteration: Iteration) -> None:
        self._iterations[loop.id, iteration.index] = iteration
        self._touch()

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

    def _rows(self) -> Rows:
        return Rows(self.root.id, self.secrets.masker, self._shared.protection.sealer)

    def _next_change(self) -> int:
        self._last_change += 1
        return self._last_change

    def _note_secret(self, name: str) -> None:
        if name not in self.root.secret_names:
            self.root.secret_names.append(name)
            self.save_run(self.root)


def _resolve(future: asyncio.Future[None]) -> None:
    if not future.done():
        future.set_result(None)
