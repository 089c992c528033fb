"""What people are shown: committed rows only, with users' data left as the text it is stored as."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

from surefoot_server.engine.exits import Damaged
from surefoot_server.engine.records import Iteration, LogEntry, RunRecord, StepRecord
from surefoot_server.store import lists, rows
from surefoot_server.store.database import Database

# The runs below a subflow's run, and itself.
_LINEAGE = """+run IN (
    WITH RECURSIVE below (id) AS (
        VALUES (:run) UNION ALL
        SELECT runs.id FROM below JOIN runs ON root = :root AND parent = below.id AND parent != ''
    ) SELECT id FROM below)"""


@dataclass(slots=True)
class StoredRun:
    record: RunRecord
    undecided: int
    inputs_json: str = ""
    output_json: str = ""
    large: str = ""


@dataclass(slots=True)
class StoredStep:
    record: StepRecord
    change: int
    output_json: str
    large: str


class History:
    """Read each iterator to its end, or close it, before the next await."""

    def __init__(self, database: Database) -> None:
        self._connection = database.reading

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """All that is read inside is of one moment. Do not await there."""
        self._connection.execute("BEGIN")
        try:
            yield
        finally:
            self._connection.rollback()

    def run(self, run_id: str, brief: bool = False) -> StoredRun | None:
        given = "(SELECT coalesce(masked, inputs) FROM arguments WHERE run = position)"
        values = "'', ''" if brief else f"{given}, coalesce(masked, output)"
        query = f"SELECT {rows.RUN_COLUMNS}, large, {values} FROM runs WHERE id = ?"
        row = self._connection.execute(query, (run_id,)).fetchone()
        if row is None:
            return None
        run, (large, inputs, output) = rows.read_run(row), row[-3:]
        if brief or run.damaged or not _is_text(inputs or "", output):
            return StoredRun(run, self._count_undecided(run))
        return StoredRun(run, self._count_undecided(run), inputs or "", output, large)

    def runs(
        self, flow: str, status: str, needs: Sequence[str], before: str
    ) -> Iterator[StoredRun]:
        """Newest first, from after the run whose `run_token` is `before`."""
        where = ["flow = :flow" if flow else "parent = ''", "status = :status" if status else ""]
        where += [
            f"EXISTS (SELECT 1 FROM steps WHERE needs = '{need}' AND steps.root = runs.id)"
            for need in needs[1:]
        ]
        position, _, last_id = before.partition(" ")
        if needs:  # Ids rise with time too, and the few runs that need someone are indexed by id.
            roots = "SELECT root AS needy FROM steps WHERE needs = :need AND root < :id"
            source = f"({roots}) CROSS JOIN runs ON id = needy"
            order = "GROUP BY needy ORDER BY needy DESC"
        else:
            source, order = "runs", "ORDER BY position DESC"
            where.append("position < CAST(:position AS INTEGER)")
        query = f"SELECT {rows.RUN_COLUMNS} FROM {source} WHERE {_all(where)} {order}"
        values = {"flow": flow, "status": status, "need": needs[0] if needs else ""}
        for row in self._rows(query, values, position=position or 2**62, id=last_id or "~"):
            run = rows.read_run(row)
            yield StoredRun(run, self._count_undecided(run))

    @staticmethod
    def run_token(run: RunRecord) -> str:
        return f"{run.position} {run.id}"

    def count_runs(self, status: str) -> int:
        return self._number("SELECT count(*) FROM runs WHERE status = ? AND parent = ''", status)

    def count_steps(self, need: str) -> int:
        return self._number("SELECT count(*) FROM steps WHERE needs = ?", need)

    def count_unserved(self) -> dict[str, int]:
        """By kind, the steps for which no executor is ready."""
        query = "SELECT needs, count(*) FROM steps WHERE needs GLOB 'executor *' GROUP BY needs"
        return {need.partition(" ")[2]: count for need, count in self._rows(query, {})}

    def steps(
        self,
        run: RunRecord,
        after: int,
        paths: Sequence[str] = (),
        needs: Sequence[str] = (),
        brief: bool = False,
    ) -> Iterator[StoredStep]:
        """By position."""
        named = {f"path{number}": run.prefix + path for number, path in enumerate(paths)}
        # The plus keeps SQLite from walking the whole run in order to find a few steps.
        order = "+position" if paths or needs or run.parent else "position"
        where = [
            f"{order} > :after",
            f"path IN ({', '.join(':' + name for name in named)})" if paths else "",
            *(f"needs = '{need}'" for need in needs),
        ]
        return self._steps(run, where, order, brief, after=after, **named)

    def changed_steps(self, run: RunRecord, after: int, brief: bool) -> Iterator[StoredStep]:
        """By the number of their last change."""
        return self._steps(run, ["change > :after"], "change", brief, after=after)

    def last_change(self, root: str) -> int:
        return max(
            self._number(f"SELECT max(change) FROM {table} WHERE root = ?", root)
            for table in ("steps", "logs")
        )

    def logs(self, run: RunRecord, after: int, path: str = "") -> Iterator[tuple[int, LogEntry]]:
        """Each with the number of its change."""
        where = ["root = :root", "change > :after", "path = :path" if path else _under(run)]
        query = f"SELECT * FROM logs WHERE {_all(where)} ORDER BY change"
        for change, *entry in self._rows(query, _keys(run), after=after, path=run.prefix + path):
            yield change, LogEntry(*entry)

    def iterations(self, loop: StepRecord, start: int, failed_only: bool) -> Iterator[Iteration]:
        where = ["loop = :loop", "number >= :start", "status = 'failed'" if failed_only else ""]
        columns = "number, item, started_at, status, ended_at"
        query = f"SELECT {columns} FROM iterations WHERE {_all(where)} ORDER BY number"
        for row in self._rows(query, {}, loop=loop.position, start=start):
            yield Iteration(*row)

    def page(self, list_id: str, index: int) -> lists.Page | None:
        return lists.read_page(self._connection, list_id, index, masked=True)

    def _steps(
        self, run: RunRecord, where: list[str], order: str, brief: bool, **values: object
    ) -> Iterator[StoredStep]:
        where = ["root = :root", _under(run), _LINEAGE if run.parent else "", *where]
        data = "'', '', ''" if brief else "large, inputs, coalesce(masked, output)"
        query = (
            f"SELECT {rows.STEP_COLUMNS}, change, {data} FROM steps "
            f"WHERE {_all(where)} ORDER BY {order}"
        )
        for row in self._rows(query, _keys(run), **values):
            change, large, inputs, output = row[-4:]
            try:
                if not _is_text(inputs, output):
                    raise rows.damaged_step(row[2])
                yield StoredStep(rows.read_step(row, inputs), change, output, large)
            except Damaged as damage:
                yield StoredStep(_stand_in(row, damage), change, "", "")

    def _count_undecided(self, run: RunRecord) -> int:
        where = _all(["needs = 'reconcile' AND root = :root", _LINEAGE if run.parent else ""])
        query = f"SELECT count(*) FROM steps WHERE {where}"
        return int(self._connection.execute(query, _keys(run)).fetchone()[0])

    def _number(self, query: str, *values: object) -> int:
        return self._connection.execute(query, values).fetchone()[0] or 0

    def _rows(self, query: str, values: dict[str, Any], **more: object) -> Iterator[Any]:
        with closing(self._connection.execute(query, values | more)) as cursor:
            yield from cursor


def _is_text(*values: object) -> bool:
    return all(isinstance(value, str) for value in values)


def _all(conditions: list[str]) -> str:
    return " AND ".join(filter(None, conditions))


def _under(run: RunRecord) -> str:
    return "path >= :prefix AND path < :past_prefix" if run.parent else ""


def _keys(run: RunRecord) -> dict[str, Any]:
    past_prefix = run.prefix[:-1] + "0"  # The character after the slash.
    return {"root": run.root, "run": run.id, "prefix": run.prefix, "past_prefix": past_prefix}


def _stand_in(row: Sequence[Any], damage: Damaged) -> StepRecord:
    position, root, path, tries, run = row[:5]
    step = StepRecord(root, path, tries, run, path, path, "", 0, position, "failed")
    step.error = damage.error
    return step
