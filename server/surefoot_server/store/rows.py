"""The rows of runs and steps."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

from surefoot_server.engine.exits import Damaged
from surefoot_server.engine.records import Error, RunRecord, StepRecord
from surefoot_server.store.codec import Encoder, load_record, load_value

# What reading a damaged row can raise.
UNREADABLE = (ValueError, TypeError, AttributeError, KeyError)

_RUN_FIELDS = (
    *("position", "id", "root", "parent", "flow", "previous_run"),
    *("status", "ended_at", "wake_at", "live", "held"),
)
_STEP_FIELDS = ("position", "root", "path", "tries", "run")
_run_fields = attrgetter(*_RUN_FIELDS)
_NOT_IN_RUN_STATE = (*_RUN_FIELDS, "output")
_NOT_IN_STEP_STATE = (*_STEP_FIELDS, "shown_inputs", "output")

# What `read_run` and `read_step` take.
RUN_COLUMNS = ", ".join((*_RUN_FIELDS, "large", "state"))
STEP_COLUMNS = ", ".join((*_STEP_FIELDS, "large", "state"))

# An orchestrator that no longer knows a secret must not unmask it.
_KEEP_MASKED = "masked = coalesce(excluded.masked, iif(output = excluded.output, masked, NULL))"
SAVE_RUN = f"""
INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
ON CONFLICT (position) DO UPDATE SET
    status = excluded.status, ended_at = excluded.ended_at, wake_at = excluded.wake_at,
    live = excluded.live, held = excluded.held, large = excluded.large, state = excluded.state,
    previous_run = excluded.previous_run, output = excluded.output, {_KEEP_MASKED}
"""
SAVE_STEP = f"""
INSERT INTO steps VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
ON CONFLICT (position) DO UPDATE SET
    change = excluded.change, ended = excluded.ended, needs = excluded.needs,
    large = excluded.large, state = excluded.state, inputs = excluded.inputs,
    output = excluded.output, {_KEEP_MASKED}
"""


def run_row(run: RunRecord, encoder: Encoder) -> tuple[object, ...]:
    state, output = encoder.record(run, _NOT_IN_RUN_STATE), encoder.value(run.output)
    return (*_run_fields(run), encoder.take_large(), state, output, encoder.masked(output))


def step_row(step: StepRecord, change: int, encoder: Encoder) -> tuple[object, ...]:
    state, output = encoder.record(step, _NOT_IN_STEP_STATE), encoder.value(step.output)
    needs = None
    if step.undecided:
        needs = "reconcile"
    elif step.wait and step.wait.reason == "approval" and step.answer is None:
        needs = "approval"
    elif step.wait and step.wait.unserved_kind:
        needs = f"executor {step.wait.unserved_kind}"
    return (
        *(step.position, step.root, step.path, step.tries, step.run),
        *(change, step.exit is not None, needs, encoder.take_large()),
        *(state, step.shown_inputs, output, encoder.masked(output)),
    )


def read_run(row: Sequence[Any], output: str = "null") -> RunRecord:
    """A run whose row cannot be read comes back failed, and marked as damaged."""
    columns, large = dict(zip(_RUN_FIELDS, row, strict=False)), row[len(_RUN_FIELDS)]
    try:
        state = row[len(_RUN_FIELDS) + 1]
        return load_record(RunRecord, state, large, **columns, output=load_value(output, large))
    except UNREADABLE:
        run = RunRecord(version=0, created_at=0, started_by="", damaged=True, **columns)
        run.error = Error("damaged_record", "the record of this run cannot be read")
        run.status, run.ended_at = "failed", run.ended_at or 0
        return run


def read_step(row: Sequence[Any], inputs: str = "", output: str = "null") -> StepRecord:
    columns, large = dict(zip(_STEP_FIELDS, row, strict=False)), row[len(_STEP_FIELDS)]
    try:
        state, value = row[len(_STEP_FIELDS) + 1], load_value(output, large)
        return load_record(StepRecord, state, large, **columns, shown_inputs=inputs, output=value)
    except UNREADABLE:
        raise damaged_step(columns["path"]) from None


def damaged_step(path: str) -> Damaged:
    return Damaged(Error("damaged_record", f"the record of step {path} cannot be read"))
