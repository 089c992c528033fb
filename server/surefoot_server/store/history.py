"""What people are shown: committed rows, masked, with users' data left as the text that it is."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from surefoot_server.engine.ports import Damaged, NewerData
from surefoot_server.engine.state import Error, Iteration, LogEntry, RunRecord, StepRecord, Wait
from surefoot_server.store import lists, rows, search, shown_inputs
from surefoot_server.store.database import Database, Row, placeholders

_FIRST_ROWS = 16
_MOST_ROWS = 128
# A subflow's run, and the runs below it.
_LINEAGE = """run IN (
    WITH RECURSIVE below (id) AS (
        SELECT id FROM runs WHERE id = ? UNION ALL
        SELECT runs.id FROM below JOIN runs ON root = ? AND parent = below.id AND parent != ''
    ) SELECT id FROM below)"""
_FIRST_GRANTED = (
    "SELECT root FROM permits WHERE key = ? AND status = 'granted' ORDER BY turn LIMIT 1"
)
_FIRST_MARK = "SELECT root FROM rate_marks WHERE key = ? AND pauses = 0 ORDER BY expires_at LIMIT 1"
_UNDECIDED = "(SELECT count(*) FROM steps WHERE needs = 'reconcile' AND steps.root = runs.id)"


@dataclass(slots=True)
class StoredRun:
    record: RunRecord
    undecided: int
    masked: bool
    inputs_json: str = ""
    output_json: str = ""
    large: str = ""


@dataclass(slots=True)
class StoredStep:
    record: StepRecord
    change: int
    masked: bool = False
    output_json: str = ""
    large: str = ""


@dataclass(slots=True)
class _Where:
    conditions: list[str] = field(default_factory=list)
    values: list[object] = field(default_factory=list)

    def add(self, condition: str, *values: object) -> "_Where":
        self.conditions.append(condition)
        self.values += values
        return self

    def __str__(self) -> str:
        return " AND ".join(self.conditions)


class History:
    def __init__(self, database: Database) -> None:
        self._fetch = database.fetch
        self._database = database

    async def run(self, run_id: str, brief: bool = False) -> StoredRun | None:
        values = "runs.large, output, given.large, inputs, given.sealed IS NOT NULL"
        query = f"""
            SELECT {rows.RUN_COLUMNS}, state, runs.sealed IS NOT NULL, {_UNDECIDED}
            {"" if brief else f", {values}"} FROM runs
            {"" if brief else "LEFT JOIN arguments AS given ON run = id"} WHERE id = ?"""
        for row in await self._fetch(query, run_id):
            stored = await self._stored_run(row[:16])
            if not (brief or stored.record.damaged):
                large, output, inputs_large, inputs, masked = row[16:]
                stored.output_json, stored.large, in_output = await self._value(output, large)
                stored.inputs_json, _, in_inputs = await self._value(inputs, inputs_large)
                stored.masked = stored.masked or bool(masked) or in_output or in_inputs
            return stored
        return None

    async def runs(
        self, wanted: search.RunFilter, before: str = "", page_size: int = 0
    ) -> AsyncIterator[StoredRun | str]:
        """Newest first, from after the run whose id is `before`.

        While it passes over runs that do not match, it gives the ids that it has come to.
        """
        columns = f"{rows.RUN_COLUMNS}, state, sealed IS NOT NULL, {_UNDECIDED}"
        rounds = search.find(self._database, wanted, columns, before, page_size)
        async for found, passed_to in rounds:
            for row in found:
                yield await self._stored_run(row)
            if passed_to:
                yield passed_to

    async def origin_of_run(self, run_id: str) -> list[Row]:
        """If there is such a run: its flow, and the flow and the token of its top-level run."""
        query = """
            SELECT runs.flow, top.flow, top.token FROM runs JOIN runs AS top ON top.id = runs.root
            WHERE runs.id = ?"""
        return await self._fetch(query, run_id)

    async def origins_of_list(self, list_id: str) -> list[Row]:
        """The flow and the token of each top-level run that has this large list, or borrows it."""
        kind, name, *_ = *list_id.split("-"), ""
        place = "pages WHERE list" if kind == "rows" else "iterations WHERE loop"
        for (root,) in await self._fetch(f"SELECT root FROM {place} = ? LIMIT 1", name):
            users = "SELECT ? UNION SELECT root FROM borrowed WHERE owner = ?"
            query = f"SELECT DISTINCT flow, token FROM runs WHERE id IN ({users})"
            return await self._fetch(query, root, root)
        return []

    async def count_runs(self, status: str) -> int:
        query = "SELECT count(*) FROM runs WHERE status = ? AND parent = ''"
        return await self._number(query, status)

    async def count_steps(self, need: str) -> int:
        return await self._number("SELECT count(*) FROM steps WHERE needs = ?", need)

    def steps(
        self,
        run: RunRecord,
        after: int = 0,
        paths: Sequence[str] = (),
        needs: Sequence[str] = (),
        brief: bool = False,
    ) -> AsyncIterator[StoredStep]:
        """By position."""
        where = _within(run)
        if paths:
            where.add(f"path IN ({placeholders(paths)})", *(run.prefix + path for path in paths))
        for need in needs:
            where.add("needs = ?", need)
        # The sum keeps the database from going through the whole run to find a few steps.
        order = "position + 0" if paths or needs or run.parent else "position"
        return self._steps(where, order, after, brief)

    async def summaries(self, root: str) -> AsyncIterator[StepRecord]:
        """All of a top-level run's steps, without values. Raises if one cannot be read."""
        where, columns = _Where().add("root = ?", root), f"{rows.STEP_COLUMNS}, state"
        async for row in self._scan(columns, "steps", where, "position", 0):
            yield rows.read_step(row, row[-1])
            await asyncio.sleep(0)  # Reading SQLite never gives way by itself.

    async def variables(self, run_id: str) -> str:
        """A JSON list of those that the request gave and those of the server."""
        found = await self._fetch("SELECT variables FROM arguments WHERE run = ?", run_id)
        return str(found[0][0]) if found else "[{}, {}]"

    def changed_steps(
        self, run: RunRecord, after: int, until: int, brief: bool
    ) -> AsyncIterator[StoredStep]:
        """By the number of their last change."""
        return self._steps(_within(run).add("change <= ?", until), "change", after, brief)

    async def last_change(self, root: str) -> int:
        query = """SELECT
            (SELECT max(change) FROM steps WHERE root = ?),
            (SELECT max(change) FROM logs WHERE root = ?)"""
        return max(last or 0 for last in (await self._fetch(query, root, root))[0])

    async def logs(
        self,
        run: RunRecord,
        after: int = 0,
        path: str = "",
        tries: str | None = None,
        until: int | None = None,
        newest_first: bool = False,
    ) -> AsyncIterator[tuple[int, LogEntry]]:
        """Each with the number of its change. `tries` is as the record has it."""
        # Lines from format 1 do not name their run.
        where = _within(run, lineage=f"(run = '' OR {_LINEAGE})")
        if path:
            where.add("path = ?", run.prefix + path)
        if tries is not None:
            where.add("tries = ?", tries)
        if until is not None:
            where.add("change <= ?", until)
        start = (after or 2**62) if newest_first else after
        columns = "change, path, time, level, text, attempt, tries, run"
        async for change, *entry in self._scan(
            columns, "logs", where, "change", start, newest_first
        ):
            yield change, LogEntry(*entry)

    async def iterations(
        self, loop_id: str, start: int = 0, failed_only: bool = False
    ) -> AsyncIterator[Iteration]:
        where = _Where().add("loop = ?", loop_id)
        if failed_only:
            where.add("status = 'failed'")
        columns = "number, item, started_at, status, ended_at"
        async for row in self._scan(columns, "iterations", where, "number", start - 1):
            yield Iteration(*row)

    async def page(self, list_id: str, index: int) -> lists.Page | None:
        return await lists.read_page(self._database, list_id, index, lambda text, _: text)

    async def _stored_run(self, row: Row) -> StoredRun:
        *_, state, masked, undecided = row
        try:
            run = rows.read_run(row, state)
        except NewerData:
            run = rows.with_columns(RunRecord(), row)
        if run.damaged:
            run.status, run.ended_at = "failed", run.ended_at or run.created_at
        if run.parent:
            where = _within(run).add("needs = 'reconcile'")
            undecided = await self._number(
                f"SELECT count(*) FROM steps WHERE {where}", *where.values
            )
        for wait in run.waits:
            await self._renew(wait)
        return StoredRun(run, undecided, bool(masked))

    async def _renew(self, wait: Wait | None) -> None:
        """Has it name the run that holds its key by now, or the place that comes free next."""
        if wait and wait.queue:
            query = _FIRST_MARK if wait.reason == "rate_limit" else _FIRST_GRANTED
            for (root,) in await self._fetch(query, wait.queue):
                if wait.behind:
                    wait.message = root.join(wait.message.rsplit(wait.behind, 1))
                else:
                    wait.message += f", and is taken by run {root}"

    async def _steps(
        self, where: _Where, order: str, after: int, brief: bool
    ) -> AsyncIterator[StoredStep]:
        values = "'', '', ''" if brief else "inputs, large, output"
        columns = f"{rows.STEP_COLUMNS}, state, change, sealed IS NOT NULL, {values}"
        async for row in self._scan(columns, "steps", where, order, after):
            state, change, masked, inputs, large, output = row[5:]
            try:
                if not (isinstance(inputs, str) and isinstance(output, str)):
                    raise rows.damaged_step(row[1])
                step = rows.read_step(row, state)
            except Damaged as damage:
                yield StoredStep(_stand_in(row, damage.error), change)
            except NewerData as newer:
                yield StoredStep(_stand_in(row, Error(newer.code, newer.message)), change)
            else:
                step.shown_inputs = await shown_inputs.joined(self._database, inputs)
                await self._renew(step.wait)
                output, large, in_output = await self._value(output, large)
                masked = bool(masked) or in_output or step.inputs_masked
                yield StoredStep(step, change, masked, output, large)

    async def _value(self, text: object, large: str | None) -> tuple[str, str, bool]:
        """A column's JSON, its large lists, and whether it is a stored value that is masked."""
        if not isinstance(text, str):
            return "", "", False
        ids = [id for id in (large or "").split() if id in text]
        if ids and ids[0].startswith(rows.STORED_PREFIX):
            query = "SELECT value, large, sealed IS NOT NULL FROM stored_values WHERE id = ?"
            for value, large, masked in await self._fetch(query, ids[0]):
                return value, large, bool(masked)
        return text, " ".join(dict.fromkeys(ids)), False

    async def _number(self, query: str, *values: object) -> int:
        return int((await self._fetch(query, *values))[0][0] or 0)

    async def _scan(
        self,
        columns: str,
        table: str,
        where: _Where,
        key: str,
        after: Any,
        descending: bool = False,
    ) -> AsyncIterator[Row]:
        """The rows past `after` in the order of `key`, a few at a time."""
        past, direction, limit = *(("<", "DESC") if descending else (">", "")), _FIRST_ROWS
        query = f"""
            SELECT {columns}, {key} FROM {table} WHERE {where} AND {key} {past} ?
            ORDER BY {key} {direction} LIMIT ?"""
        while True:
            found = await self._fetch(query, *where.values, after, limit)
            for row in found:
                yield row[:-1]
            if len(found) < limit:
                return
            after, limit = found[-1][-1], _MOST_ROWS


def _within(run: RunRecord, lineage: str = _LINEAGE) -> _Where:
    where = _Where().add("root = ?", run.root)
    if run.parent:
        past_prefix = run.prefix[:-1] + "0"  # The character after the slash.
        where.add("path >= ? AND path < ?", run.prefix, past_prefix).add(lineage, run.id, run.root)
    return where


def _stand_in(row: Row, error: Error) -> StepRecord:
    root, path, tries, run, position = row[:5]
    return StepRecord(
        root, path, tries, run, path, path, position=position, status="failed", error=error
    )
