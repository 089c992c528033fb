"""How each kind of record is written as a row, and read back."""

import hashlib
from collections.abc import Sequence
from typing import Any, TypeAlias

import msgspec
from msgspec.structs import replace

from surefoot_server import data
from surefoot_server.data import Json
from surefoot_server.engine.ports import Damaged, NewerData
from surefoot_server.engine.state import (
    INLINE_BYTES,
    Arguments,
    CacheEntry,
    Error,
    Iteration,
    LogEntry,
    Propagated,
    RunRecord,
    StepRecord,
    StoredValue,
)
from surefoot_server.secrets import Masker, Sealer
from surefoot_server.store.codec import UNREADABLE, Columns, read_record, read_value, value_text
from surefoot_server.store.database import Row
from surefoot_server.store.schema import FORMAT, upsert

# A statement, and its values.
Write: TypeAlias = tuple[str, Row]

# The values of `steps.progress`.
UNENDED, UNFINISHED, FINISHED = range(3)
STORED_PREFIX = "value-"
# Of an error's code. PostgreSQL cannot index a long text.
MOST_INDEXED = 256

# What `read_run` and `read_step` take.
RUN_COLUMNS = (
    "id, root, parent, flow, version, created_at, status, ended_at, wake_at, hold, live, "
    "needs_person, format"
)
STEP_COLUMNS = "root, path, tries, run, position"

_SCHEDULING = "status, ended_at, wake_at, hold, live, needs_person"
_RUN = upsert(
    "runs",
    "id",
    f"{_SCHEDULING}, version, error, format, large, state, output, sealed",
    fixed="root, parent, flow, created_at, token",
)
_RUN_SCHEDULING = f"UPDATE runs SET ({_SCHEDULING}) = (?, ?, ?, ?, ?, ?) WHERE id = ?"
_STEP = upsert(
    "steps",
    "root, path, tries",
    "run, position, change, progress, needs, inputs, large, state, output, propagated, sealed",
)
_ITERATION = upsert(
    "iterations",
    "loop, number",
    "status, started_at, ended_at, item, large, output, sealed",
    fixed="root",
)
_PAGE = upsert("pages", "list, start", "count, items, sealed", fixed="root")
_CACHE = upsert("cache", "key", "root, expires_at, folder, large, output, sealed")
_VALUE = "INSERT INTO stored_values VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING"
_ARGUMENTS = upsert("arguments", "run", "incomplete, large, inputs, variables, sealed")
_LABEL = "INSERT INTO labels (name, value, run) VALUES (?, ?, ?)"
_LOG = "INSERT INTO logs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"

_RUN_DECODER = msgspec.json.Decoder(RunRecord, dec_hook=lambda kind, parts: kind(*parts))
_STEP_DECODER = msgspec.json.Decoder(StepRecord)
_RUN_BLANKS: dict[str, Any] = {
    **dict.fromkeys(("id", "root", "parent", "flow"), ""),
    **dict.fromkeys(("ended_at", "wake_at", "hold", "output")),
    **dict.fromkeys(("live", "needs_person"), False),
    "version": 0,
    "created_at": 0,
    "status": "queued",
}
_STEP_BLANKS: dict[str, Any] = {
    **dict.fromkeys(("root", "path", "tries", "run", "shown_inputs"), ""),
    "position": 0,
    "output": None,
    "propagated": None,
}


class Rows:
    """Writes the rows of one top-level run, masked for the secrets that it has read."""

    __slots__ = ("_masker", "_root", "_sealer")

    def __init__(self, root: str, masker: Masker, sealer: Sealer) -> None:
        self._root = root
        self._masker = masker
        self._sealer = sealer

    def run(self, run: RunRecord, shown: str | None = None) -> Write:
        flags = int(run.live), int(run.needs_person)
        scheduling = run.status, run.ended_at, run.wake_at, run.hold, *flags
        if run.damaged:  # What is left of the real record is worth more than a stand-in.
            return _RUN_SCHEDULING, (*scheduling, run.id)
        columns = self._columns().record(replace(run, **_RUN_BLANKS)).value(run.output, shown)
        fixed = run.id, run.root, run.parent, run.flow, run.created_at, run.token or None
        error = None
        if run.error and run.status == "failed":
            error = self._masker.text(run.error.code)[:MOST_INDEXED]
        return _RUN, (*fixed, *scheduling, run.version, error, FORMAT, *columns.seal(self._sealer))

    def labels(self, run: RunRecord) -> list[Write]:
        return [(_LABEL, (name, text, run.id)) for name, text in run.labels.items()]

    def value(self, value: Json) -> Row:
        """Its `large`, its text and its `sealed`."""
        return self._columns().value(value).seal(self._sealer)

    def event(self, value: Json) -> Row:
        """Its `data` and `sealed`. All is sealed, since a `sensitive` step may yet take it."""
        return self._columns().text(data.dump(value), shown="null").seal(self._sealer)[1:]

    def arguments(self, run_id: str, given: Arguments, shown: str | None = None) -> list[Write]:
        """Large inputs become a StoredValue, in `given` too."""
        writes = []
        if shown is None and len(text := value_text(given.inputs)[0]) > INLINE_BYTES:
            given.inputs, write = self.stored_json(text)
            writes.append(write)
        columns = self._columns().value(given.inputs, shown).value([given.vars, given.server_vars])
        return [*writes, (_ARGUMENTS, (run_id, int(given.incomplete), *columns.seal(self._sealer)))]

    def step(self, step: StepRecord, change: int, shown: str | None = None) -> Write:
        needs = "reconcile" if step.undecided else "approval" if step.awaits_approval else None
        progress = UNENDED if step.exit is None else FINISHED if step.finished else UNFINISHED
        columns = self._columns().record(replace(step, **_STEP_BLANKS)).value(step.output, shown)
        columns.value(_as_data(step.propagated) if step.propagated else None)
        key = step.root, step.path, step.tries, step.run, step.position
        return _STEP, (
            *key,
            change,
            progress,
            needs,
            step.shown_inputs,
            *columns.seal(self._sealer),
        )

    def iteration(self, loop: str, it: Iteration, shown: str | None = None) -> Write:
        output = self._columns().value(it.output, shown).seal(self._sealer)
        times = it.started_at, it.ended_at
        return _ITERATION, (loop, it.index, self._root, it.status, *times, it.item, *output)

    def page(
        self, name: str, start: int, count: int, items: str, shown: str | None = None
    ) -> Write:
        _, *columns = self._columns().text(items, shown).seal(self._sealer)
        return _PAGE, (name, start, self._root, count, *columns)

    def stored_value(self, value: Json) -> tuple[StoredValue, Write]:
        text, large = value_text(value)
        return self._stored(text, self._columns().value(value)) if large else self.stored_json(text)

    def stored_json(self, text: str) -> tuple[StoredValue, Write]:
        return self._stored(text, self._columns().text(text))

    def shown_part(self, name: str, masked: str) -> Write:
        return _VALUE, (name, self._root, "", masked, None)

    def cache_entry(self, entry: CacheEntry) -> Write:
        output = self._columns().value(entry.output).seal(self._sealer)
        return _CACHE, (entry.key, entry.root, entry.expires_at, entry.folder, *output)

    def log(self, entry: LogEntry, change: int) -> Write:
        text = data.printable(self._masker.text(entry.text))
        line = entry.path, entry.time, entry.level, text, entry.attempt, entry.tries, entry.run
        return _LOG, (self._root, change, *line)

    def _stored(self, text: str, columns: Columns) -> tuple[StoredValue, Write]:
        """Its id comes from its content, so a value that is passed on is stored once."""
        digest = hashlib.sha256(self._root.encode())
        digest.update(text.encode())
        stored = StoredValue(STORED_PREFIX + digest.hexdigest()[:32], len(text))
        return stored, (_VALUE, (stored.id, self._root, *columns.seal(self._sealer)))

    def _columns(self) -> Columns:
        return Columns(self._masker)


def read_run(row: Sequence[Any], state: str, output: str = "null", large: str = "") -> RunRecord:
    """Raises NewerData. A row that cannot be read gives a stand-in that is marked as damaged."""
    if row[12] > FORMAT:
        raise NewerData
    try:
        run = read_record(_RUN_DECODER, state)
        run.output = read_value(output, large)
    except UNREADABLE:
        run = RunRecord(damaged=True)
        run.error = Error("damaged_record", "the record of this run cannot be read")
    return with_columns(run, row)


def with_columns(run: RunRecord, row: Sequence[Any]) -> RunRecord:
    run.id, run.root, run.parent, run.flow, run.version, run.created_at = row[:6]
    run.status, run.ended_at, run.wake_at, run.hold = row[6:10]
    run.live, run.needs_person = bool(row[10]), bool(row[11])
    return run


def read_step(
    row: Sequence[Any], state: str, output: str = "null", propagated: str = "null", large: str = ""
) -> StepRecord:
    """Raises Damaged or NewerData."""
    try:
        step = read_record(_STEP_DECODER, state)
        step.output = read_value(output, large)
        if propagated != "null":
            step.propagated = Propagated(*read_value(propagated, large))
    except UNREADABLE:
        raise damaged_step(row[1]) from None
    step.root, step.path, step.tries, step.run, step.position = row[:5]
    return step


def damaged_step(path: str) -> Damaged:
    return Damaged(Error("damaged_record", f"the record of step {path} cannot be read"))


def _as_data(propagated: Propagated) -> list[Json]:
    """A list, since masking could change the keys of an object."""
    flags = propagated.tolerated, propagated.unknown, propagated.ends_branch
    return [propagated.vars, *flags, propagated.last_output]
