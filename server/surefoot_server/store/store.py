"""The engine's records. `engine.world.Records` says what each method promises."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any
from weakref import WeakValueDictionary

from surefoot_server import data
from surefoot_server.data import Json, LargeList
from surefoot_server.engine.exits import Damaged
from surefoot_server.engine.records import (
    Arguments,
    Breaker,
    CacheEntry,
    Error,
    Hold,
    Iteration,
    LogEntry,
    RunRecord,
    StepRecord,
)
from surefoot_server.flows.model import Flow
from surefoot_server.store import lists, rows
from surefoot_server.store.catalog import Catalog
from surefoot_server.store.changes import Changes
from surefoot_server.store.codec import Encoder, load_record, load_value
from surefoot_server.store.database import Database
from surefoot_server.store.receipts import Receipt, Receipts
from surefoot_server.store.tables import Tables
from surefoot_server.store.writer import Batch, Key, Writer


class Store:
    def __init__(self, database: Database, mask_json: Callable[[str], str]) -> None:
        self.database = database
        self.writer = writer = Writer(database, self._tell_watchers, self._drop_unwritable)
        self.on_unwritable: Callable[[str, Exception], None] = lambda *_: None
        self.catalog = Catalog(database.reading, writer)
        self.receipts = Receipts(database.reading, writer)
        self.run_changes = Changes()
        self.step_changes = Changes()
        # Top-level runs that retention is removing, which must not be read back in.
        self.removing: set[str] = set()
        self._query = database.reading.execute
        self._tables = Tables(Encoder(mask_json), writer.next_number)
        self._runs: WeakValueDictionary[str, RunRecord] = WeakValueDictionary()
        self._steps: WeakValueDictionary[tuple[str, str, str], StepRecord] = WeakValueDictionary()

    async def commit(self) -> None:
        await self.writer.commit()

    @property
    def backlogged(self) -> bool:
        return self.writer.backlogged

    def flow(self, name: str, version: int) -> Flow:
        return self.catalog.version(name, version).flow

    def latest_version(self, name: str) -> int | None:
        return self.catalog.latest.get(name)

    def flow_names(self) -> list[str]:
        return list(self.catalog.latest)

    # Runs

    def run(self, run_id: str) -> RunRecord | None:
        run = self._runs.get(run_id)
        if run is None:
            query = f"SELECT {rows.RUN_COLUMNS}, output FROM runs WHERE id = ?"
            if row := self._query(query, (run_id,)).fetchone():
                run = self._runs[run_id] = rows.read_run(row, row[-1])
        return None if run is None or run.root in self.removing else run

    def save_run(self, run: RunRecord) -> None:
        if not run.position:
            run.position = self.writer.next_number()
            self._runs[run.id] = run
        if not run.damaged:  # What is left of the real record is worth more than a stand-in.
            self.writer.put(self._tables.runs, (run.root, run.id), run)

    def is_written(self, run: RunRecord) -> bool:
        return self.writer.unwritten(self._tables.runs, (run.root, run.id)) is None

    def set_aside(self, run_id: str) -> None:
        self.writer.put(self._tables.set_aside, (run_id,), (run_id,))

    def withdraw(self, root: str) -> None:
        """Forgets all of a top-level run that is not on disk."""
        self.writer.drop(
            lambda key, saved: key[0] == root or (isinstance(saved, Receipt) and saved.run == root)
        )
        for run in [run for run in self._runs.values() if run.root == root]:
            del self._runs[run.id]
        for key in [key for key in self._steps if key[0] == root]:
            del self._steps[key]

    def arguments(self, run: RunRecord) -> Arguments:
        if unwritten := self.writer.unwritten(self._tables.arguments, (run.root, run.id)):
            return unwritten[1]
        query = "SELECT state, inputs FROM arguments WHERE run = ?"
        try:
            state, inputs = self._query(query, (run.position,)).fetchone()
            return load_record(Arguments, state, inputs=load_value(inputs))
        except rows.UNREADABLE:
            raise Damaged(Error("damaged_record", "the run's inputs cannot be read")) from None

    def save_arguments(self, run: RunRecord, arguments: Arguments) -> None:
        self.writer.put(self._tables.arguments, (run.root, run.id), (run.position, arguments))

    def wake_live_runs(self) -> None:
        """Makes due the runs that the last orchestrator had in memory. Call it before all else."""
        self.database.writing.execute("UPDATE runs SET wake_at = 0, live = 0 WHERE live")

    def due_runs(self, now: float, limit: int) -> list[str]:
        return self._column(
            "SELECT id FROM runs WHERE wake_at <= ? ORDER BY wake_at LIMIT ?", now, limit
        )

    def due_runs_of(self, flow: str, now: float, limit: int) -> list[str]:
        query = "SELECT id FROM runs WHERE flow = ? AND wake_at <= ? ORDER BY wake_at LIMIT ?"
        return self._column(query, flow, now, limit)

    def next_due(self) -> float | None:
        (due,) = self._column("SELECT min(wake_at) FROM runs WHERE wake_at IS NOT NULL")
        return None if due is None else float(due)

    def held_runs(self, flow: str, hold: Hold, limit: int) -> list[str]:
        query = """
            SELECT id FROM runs AS run INDEXED BY held_runs WHERE flow = ? AND held = ?
            AND NOT EXISTS (SELECT 1 FROM runs WHERE id = run.previous_run AND ended_at IS NULL)
            ORDER BY position LIMIT ?"""
        return self._column(query, flow, hold, limit)

    def flows_with_held_runs(self) -> list[str]:
        query = "SELECT DISTINCT flow FROM runs INDEXED BY held_runs WHERE held IS NOT NULL"
        return self._column(query)

    def unended_runs(self, root: str) -> list[RunRecord]:
        query = "SELECT id FROM runs WHERE root = ? AND parent != '' AND ended_at IS NULL"
        runs = map(self.run, [*self._column(query, root), root])
        return [run for run in runs if run and run.ended_at is None]

    # Steps

    def step(self, root: str, path: str, tries: str) -> StepRecord | None:
        key = root, path, tries
        step = self._steps.get(key)
        if step is None:
            query = (
                f"SELECT {rows.STEP_COLUMNS}, inputs, output FROM steps "
                "WHERE root = ? AND path = ? AND tries = ?"
            )
            if row := self._query(query, key).fetchone():
                step = self._steps[key] = rows.read_step(row, *row[-2:])
        return step

    def save_step(self, step: StepRecord) -> None:
        key = step.root, step.path, step.tries
        if not step.position:
            step.position = self.writer.next_number()
            self._steps[key] = step
        self.writer.put(self._tables.steps, key, step)

    def unended_steps(self, root: str) -> list[StepRecord]:
        return self._find_steps("root = ? AND NOT ended", root)

    def undecided_steps(self, root: str | None) -> list[StepRecord]:
        if root is None:
            return self._find_steps("needs = 'reconcile'")
        return self._find_steps("needs = 'reconcile' AND root = ?", root)

    def last_step_at(self, root: str, path: str) -> StepRecord | None:
        return next(reversed(self._find_steps("root = ? AND path = ?", root, path)), None)

    def save_log(self, entry: LogEntry) -> None:
        number, text = self.writer.next_number(), data.printable(entry.text)
        row = number, entry.root, entry.path, entry.time, entry.level, text, entry.attempt
        self.writer.put(self._tables.logs, (entry.root, number), row)

    # Large lists

    def save_iteration(self, loop: StepRecord, iteration: Iteration) -> None:
        key = loop.root, loop.position, iteration.index
        self.writer.put(self._tables.iterations, key, (loop.position, iteration))

    def loop_output(self, loop: StepRecord, length: int) -> LargeList:
        return lists.of_loop(loop, length)

    def save_page(self, root: str, attempt_id: str, start: int, count: int, items: str) -> None:
        self.writer.put(
            self._tables.pages, (root, attempt_id, start), (attempt_id, start, root, count, items)
        )

    def items(self, large: LargeList, start: int) -> list[Json]:
        page = lists.read_page(self.database.reading, large.id, start, masked=False)
        if page is None:
            raise Damaged(Error("damaged_record", "a page of a large result is missing"))
        items: list[Json] = load_value(page.items_json, page.large)
        return items[start - page.start :]

    def borrow(self, root: str, owner: str) -> None:
        self.writer.put(self._tables.borrowed, (root, owner), (owner, root))

    # What runs share

    def cache_entry(self, key: str) -> CacheEntry | None:
        if unwritten := self.writer.unwritten(self._tables.cache, (key,)):
            return unwritten
        query = "SELECT root, path, tries, expires_at, output, large FROM cache WHERE key = ?"
        with suppress(*rows.UNREADABLE):  # An entry that cannot be read is a miss.
            root, path, tries, expires_at, output, large = self._query(query, (key,)).fetchone()
            return CacheEntry(key, root, path, tries, expires_at, load_value(output, large))
        return None

    def save_cache_entry(self, entry: CacheEntry) -> None:
        self.writer.put(self._tables.cache, (entry.key,), entry)

    def breaker(self, flow: str) -> Breaker:
        if unwritten := self.writer.unwritten(self._tables.breakers, (flow,)):
            return unwritten
        states = self._column("SELECT state FROM breakers WHERE flow = ?", flow)
        return load_record(Breaker, states[0]) if states else Breaker(flow)

    def save_breaker(self, breaker: Breaker) -> None:
        self.writer.put(self._tables.breakers, (breaker.flow,), breaker)

    def _column(self, query: str, *values: object) -> list[Any]:
        return [value for (value,) in self._query(query, values)]

    def _find_steps(self, where: str, *values: object) -> list[StepRecord]:
        """In the order reached, less those that cannot be read."""
        query = f"SELECT root, path, tries FROM steps WHERE {where} ORDER BY +position"
        found = []
        for key in self._query(query, values).fetchall():
            with suppress(Damaged):
                found.append(self.step(*key))
        return [step for step in found if step]

    def _drop_unwritable(self, key: Key, error: Exception) -> None:
        self.withdraw(str(key[0]))
        self.on_unwritable(str(key[0]), error)

    def _tell_watchers(self, batch: Batch) -> None:
        self.run_changes.tell(batch.records[self._tables.runs])
        self.step_changes.tell(batch.records[self._tables.steps])
        self.step_changes.tell(batch.records[self._tables.logs])
