"""A run's own records. Loading one gives the same object for as long as anyone holds it."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any, Self
from weakref import WeakValueDictionary

from surefoot_server.engine.ports import Damaged, StepFilter
from surefoot_server.engine.state import (
    Arguments,
    Error,
    Iteration,
    NewRun,
    RunRecord,
    StepRecord,
    StoredValue,
)
from surefoot_server.secrets import MissingKey
from surefoot_server.store import rows
from surefoot_server.store.accepting import accept
from surefoot_server.store.codec import UNREADABLE, read_value, unseal
from surefoot_server.store.database import Row
from surefoot_server.store.history import History
from surefoot_server.store.rows import Rows
from surefoot_server.store.run_state.saving import Saving, Shared

_STEP_FILTERS: dict[StepFilter, str] = {
    "unended": f"progress = {rows.UNENDED}",
    "unfinished": f"progress < {rows.FINISHED}",
    "undecided": "needs = 'reconcile'",
}
RUN_QUERY = f"SELECT {rows.RUN_COLUMNS}, large, state, output, sealed {{}} FROM runs WHERE {{}}"
_LAST_CHANGES = """,
    (SELECT max(change) FROM steps WHERE root = runs.id),
    (SELECT max(change) FROM logs WHERE root = runs.id)"""


class Records(Saving):
    @classmethod
    async def load_root(cls, shared: Shared, root: str) -> Self | None:
        query = RUN_QUERY.format(_LAST_CHANGES, "id = ? AND parent = ''")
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

    def add_subflow(self, new: NewRun) -> None:
        self._remember(new.record)
        self.save_run(new.record)
        encode = self._rows()
        self._write(*encode.arguments(new.record.id, new.arguments), *encode.labels(new.record))

    def add_top_level_run(self, new: NewRun) -> None:
        known = self._shared.protection.secrets.existing(new.record.secret_names)
        masker = self.secrets.masker.extended(known.values())
        self._operate(accept(new, Rows(new.record.id, masker, self._shared.protection.sealer)))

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
        async with self._loading(RUN_QUERY.format("", f"root = ? AND {where}"), *values) as found:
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
