"""Records as messages. Paths are shown from the run that was asked for, even a subflow's."""

from typing import Any

from google.protobuf.timestamp_pb2 import Timestamp

from surefoot.v1 import executor_pb2
from surefoot.v1 import run_pb2 as pb
from surefoot_server.engine.ports import NewerData
from surefoot_server.engine.state import (
    ITEM_SHOWN,
    Attempt,
    Error,
    Iteration,
    LogEntry,
    RunRecord,
    StepRecord,
    Wait,
)
from surefoot_server.flows.model import Declarations
from surefoot_server.secrets import MissingKey
from surefoot_server.store import StoredRun, StoredStep

_WHY_HELD = {
    "backup": "this state is from a backup, and the run may have gone further since",
    **{cause.code: f"{cause.message}. {cause.hint}" for cause in (MissingKey, NewerData)},
}


def timestamp(time: float | None) -> Timestamp | None:
    if time is None:
        return None
    seconds, milliseconds = divmod(round(time * 1000), 1000)
    return Timestamp(seconds=seconds, nanos=milliseconds * 10**6)


def declarations(declared: Declarations | None) -> executor_pb2.Declarations | None:
    if declared is None:
        return None
    return executor_pb2.Declarations(
        idempotent=bool(declared.idempotent),
        safe_to_retry=bool(declared.safe_to_retry),
        risk=declared.risk or "",
        recovery=declared.recovery or "",
    )


def run(stored: StoredRun) -> pb.Run:
    run = stored.record
    waits = [Wait(run.hold, message=_WHY_HELD[run.hold])] if run.hold else run.waits
    shown = pb.Run(
        id=run.id,
        flow=run.flow,
        version=max(run.version, 0),
        draft=max(-run.version, 0),
        status=run.status,
        inputs_json=stored.inputs_json,
        output_json=stored.output_json,
        error=_error(run, run.error) if run.status == "failed" else None,
        created_at=timestamp(run.created_at),
        ended_at=timestamp(run.ended_at),
        waits=[_wait(run, wait) for wait in waits if run.ended_at is None],
        needs_person=run.needs_person,
        undecided=stored.undecided,
        started_by=run.started_by,
        token=run.token,
        cancelling=run.cancelling and run.ended_at is None,
        large_results=stored.large.split(),
        replay_of=run.replay_of,
        labels=run.labels,
        started_at=timestamp(run.started_at),
        scheduled_for=timestamp(run.scheduled_for),
        tried_step=run.trial.path if run.trial else "",
        replayed_as=run.replayed_as,
        masked=stored.masked,
    )
    for name, version in run.subflow_versions.items():
        (shown.subflow_versions if version > 0 else shown.subflow_drafts)[name] = abs(version)
    if run.parent:
        shown.parent_run_id, shown.root_run_id = run.parent, run.root
        shown.root_path, shown.root_tries = run.prefix.removesuffix("/"), run.caller_tries
    return shown


def step(run: RunRecord, stored: StoredStep) -> pb.Step:
    step = stored.record
    progress = None
    if loop := step.loop:
        counts = {name: loop.counts.get(name, 0) for name in ("ok", "failed", "skipped", "cached")}
        progress = pb.LoopProgress(total=loop.total, at_once=loop.at_once, **counts)
    return pb.Step(
        path=_within(run, step.path),
        tries=run.relative_tries(step.tries),
        id=step.id,
        name=step.name,
        kind=step.kind,
        status=step.status,
        parent_path=_within(run, step.parent_path),
        inputs_json=step.shown_inputs,
        output_json=stored.output_json,
        error=_error(run, step.error),
        earlier_errors=filter(None, (_error(run, error) for error in step.earlier_errors)),
        attempts=[_attempt(run, step, attempt) for attempt in step.attempts],
        retry_ended=step.retry_ended or "",
        started_at=timestamp(step.started_at),
        ended_at=timestamp(step.ended_at),
        idle=[pb.Interval(start=timestamp(start), end=timestamp(end)) for start, end in step.idle],
        wait=_wait(run, step.wait) if step.wait else None,
        declarations=declarations(step.declarations),
        loop=progress,
        undecided=step.undecided,
        position=step.position,
        large_results=stored.large.split(),
        masked=stored.masked,
    )


def iteration(iteration: Iteration) -> pb.Iteration:
    is_whole = iteration.status == "failed" and len(iteration.item) != ITEM_SHOWN
    return pb.Iteration(
        index=iteration.index,
        status=iteration.status,
        item=iteration.item[:ITEM_SHOWN],
        whole_item_json=iteration.item if is_whole else "",
        started_at=timestamp(iteration.started_at),
        ended_at=timestamp(iteration.ended_at),
    )


def log(run: RunRecord, entry: LogEntry) -> pb.LogEntry:
    return pb.LogEntry(
        time=timestamp(entry.time),
        level=entry.level,
        path=_within(run, entry.path).removesuffix("/"),
        tries=run.relative_tries(entry.tries),
        attempt=entry.attempt,
        text=entry.text,
    )


def _attempt(run: RunRecord, step: StepRecord, attempt: Attempt) -> pb.Attempt:
    decision: Any = attempt.decision and pb.Decision(
        verdict=attempt.decision.verdict,
        source=attempt.decision.source,
        note=attempt.decision.note,
        time=timestamp(attempt.decision.time),
    )
    return pb.Attempt(
        number=attempt.number,
        status=_attempt_status(step, attempt),
        started_at=timestamp(attempt.started_at),
        ended_at=timestamp(attempt.ended_at),
        error=_error(run, attempt.error),
        effect=attempt.effect or "",
        retry_at=timestamp(attempt.retry_at),
        executor=attempt.executor,
        child_run_id=attempt.child,
        decision=decision,
        late_result_json=attempt.late_result_json,
    )


def _attempt_status(step: StepRecord, attempt: Attempt) -> str:
    if attempt.ended_at is None:
        return "running"
    if attempt.decision:
        return "success" if attempt.decision.verdict == "succeeded" else "failed"
    if attempt.effect == "unknown" and step.undecided and attempt is step.attempts[-1]:
        return "outcome_unknown"
    if attempt.interrupted or (attempt.error and attempt.error.code == "cancelled"):
        return "cancelled"
    return "failed" if attempt.error else "success"


def _error(run: RunRecord, error: Error | None) -> pb.Error | None:
    if error is None:
        return None
    return pb.Error(
        code=error.code,
        message=error.message,
        step_id=error.step_id or "",
        step_name=error.step_name or "",
        attempt=error.attempt,
        details_json=error.details_json,
        path=_within(run, error.path),
        tries=run.relative_tries(error.tries),
        setting=error.setting,
    )


def _wait(run: RunRecord, wait: Wait) -> pb.Wait:
    return pb.Wait(
        reason=wait.reason,
        path=_within(run, wait.path),
        until=timestamp(wait.until),
        message=wait.message,
    )


def _within(run: RunRecord, path: str) -> str:
    return path[len(run.prefix) :]
