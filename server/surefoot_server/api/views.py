"""Records as messages, with secrets masked."""

from typing import Any

from google.protobuf.timestamp_pb2 import Timestamp

from surefoot.v1 import executor_pb2
from surefoot.v1 import run_pb2 as pb
from surefoot_server import data
from surefoot_server.data import Json
from surefoot_server.engine.records import Attempt, Error, Iteration, LogEntry, RunRecord, Wait
from surefoot_server.flows.model import Declarations
from surefoot_server.secrets import Secrets
from surefoot_server.store.history import StoredRun, StoredStep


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


class Views:
    """Paths are shown from the run that was asked for, which may be a subflow's."""

    def __init__(self, secrets: Secrets) -> None:
        self.json = secrets.mask_json
        self._secrets = secrets

    def text(self, text: str) -> str:
        return data.printable(self._secrets.mask_text(text))

    def run(self, stored: StoredRun) -> pb.Run:
        run = stored.record
        return pb.Run(
            id=run.id,
            flow=run.flow,
            version=run.version,
            status=run.status,
            inputs_json=self.json(stored.inputs_json),
            output_json=self.json(stored.output_json),
            error=self._error(run.error) if run.status == "failed" else None,
            created_at=timestamp(run.created_at),
            ended_at=timestamp(run.ended_at),
            waits=[self._wait(run, wait) for wait in run.waits],
            needs_person=run.needs_person,
            undecided=stored.undecided,
            parent_run_id=run.parent,
            started_by=run.started_by,
            cancelling=run.cancelling and run.ended_at is None,
            large_results=stored.large.split(),
            subflow_versions=run.subflow_versions,
        )

    def step(self, run: RunRecord, stored: StoredStep) -> pb.Step:
        step = stored.record
        progress = None
        if loop := step.loop:
            counts = {
                name: loop.counts.get(name, 0) for name in ("ok", "failed", "skipped", "cached")
            }
            progress = pb.LoopProgress(total=loop.total, at_once=loop.at_once, **counts)
        return pb.Step(
            path=_within(run, step.path),
            tries=" ".join(mark.removeprefix(run.prefix) for mark in step.tries.split()),
            id=step.id,
            name=self.text(step.name),
            kind=step.kind,
            status=step.status,
            parent_path=_within(run, step.parent_path),
            inputs_json=self.json(step.shown_inputs),
            output_json=self.json(stored.output_json),
            error=self._error(step.error),
            attempts=map(self._attempt, step.attempts),
            retry_ended=step.retry_ended or "",
            started_at=timestamp(step.started_at),
            ended_at=timestamp(step.ended_at),
            wait=self._wait(run, step.wait) if step.wait else None,
            declarations=declarations(step.declarations),
            loop=progress,
            undecided=step.undecided,
            position=step.position,
            large_results=stored.large.split(),
        )

    def iteration(self, iteration: Iteration) -> pb.Iteration:
        return pb.Iteration(
            index=iteration.index,
            status=iteration.status,
            item=self.text(iteration.item),
            started_at=timestamp(iteration.started_at),
            ended_at=timestamp(iteration.ended_at),
        )

    def log(self, run: RunRecord, entry: LogEntry) -> pb.LogEntry:
        return pb.LogEntry(
            time=timestamp(entry.time),
            level=entry.level,
            path=_within(run, entry.path).removesuffix("/"),
            attempt=entry.attempt,
            text=self.text(entry.text),
        )

    def _attempt(self, attempt: Attempt) -> pb.Attempt:
        decision: Any = attempt.decision and pb.Decision(
            verdict=attempt.decision.verdict,
            source=attempt.decision.source,
            note=self.text(attempt.decision.note),
            time=timestamp(attempt.decision.time),
        )
        return pb.Attempt(
            number=attempt.number,
            started_at=timestamp(attempt.started_at),
            ended_at=timestamp(attempt.ended_at),
            error=self._error(attempt.error),
            effect=attempt.effect or "",
            retry_at=timestamp(attempt.retry_at),
            executor=attempt.executor,
            child_run_id=attempt.child,
            decision=decision,
            late_result_json=self._value(attempt.late_result) if attempt.late_result else "",
        )

    def _error(self, error: Error | None) -> pb.Error | None:
        if error is None:
            return None
        return pb.Error(
            code=self.text(error.code),
            message=self.text(error.message),
            step_id=error.step_id or "",
            step_name=self.text(error.step_name or ""),
            attempt=error.attempt,
            details_json=self._value(error.details),
        )

    def _wait(self, run: RunRecord, wait: Wait) -> pb.Wait:
        return pb.Wait(
            reason=wait.reason,
            path=_within(run, wait.path),
            until=timestamp(wait.until),
            message=self.text(wait.message),
        )

    def _value(self, value: Json) -> str:
        return self.json(data.sketch(value))


def _within(run: RunRecord, path: str) -> str:
    return path[len(run.prefix) :]
