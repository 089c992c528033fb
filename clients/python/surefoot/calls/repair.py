"""The calls that stop or repair runs, one at a time or in a batch."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any, Literal

from surefoot import values
from surefoot.calls.base import CallGroup, new_id, texts, timestamp
from surefoot.records import (
    Batch,
    BatchRun,
    Json,
    ResumePlan,
    Run,
)
from surefoot.rpc import MOST_PAGE_SIZE, Call, method_name, paged, unary
from surefoot.v1 import orchestrator_pb2 as api


class RepairCalls(CallGroup):
    @unary
    def cancel(
        self, run_id: str, *, no_undo: bool = False, request_id: str | None = None
    ) -> Call[Run]:
        """Stops a run. It is `cancelling` until its attempts have stopped."""
        request = api.CancelRunRequest(
            run_id=run_id, no_undo=no_undo, request_id=request_id or new_id()
        )
        return Call(request, self._run)

    @unary
    def resume(
        self,
        run_id: str,
        *,
        again: bool = False,
        ended_at: datetime | None = None,
        version: int | Literal["latest"] | None = None,
        from_paths: Iterable[str] = (),
        outputs: Mapping[str, Json] | None = None,
        forget: Iterable[str] = (),
        request_id: str | None = None,
    ) -> Call[Run]:
        """Goes on with a failed run from the steps that failed, or releases a held one."""
        request = api.ResumeRunRequest(
            run_id=run_id,
            again=again,
            ended_at=timestamp(ended_at),
            version=0 if version == "latest" else version,
            from_paths=texts(from_paths),
            outputs={path: values.dump(it, "an output") for path, it in (outputs or {}).items()},
            forget=texts(forget),
            request_id=request_id or new_id(),
        )
        return Call(request, self._run)

    @resume.variant
    def plan_resume(self, /, *args: Any, **kwargs: Any) -> Call[ResumePlan]:
        """Says what `resume` with these options would keep, and what it would run."""
        request = self.resume(*args, **kwargs).request
        request.dry_run = True
        return Call(request, lambda answer: self.record(answer.plan))

    @unary
    def replay(
        self,
        run_id: str,
        *,
        again: bool = False,
        version: int | None = None,
        request_id: str | None = None,
    ) -> Call[Run]:
        """Starts a new run of the flow's latest version, with the same inputs."""
        request = api.ReplayRunRequest(
            run_id=run_id, again=again, version=version or 0, request_id=request_id or new_id()
        )
        return Call(request, self._run)

    @unary
    def reconcile(
        self,
        run_id: str,
        path: str,
        verdict: Literal["succeeded", "failed", "retry"],
        *,
        attempt: int,
        output: Json = None,
        note: str = "",
        tries: str | None = None,
        request_id: str | None = None,
    ) -> Call[Run]:
        """Says what became of an attempt whose outcome is unknown."""
        request = api.ReconcileStepRequest(
            run_id=run_id,
            path=path,
            attempt=attempt,
            verdict=verdict,
            output_json="" if output is None else values.dump(output, "the output"),
            note=note,
            tries=tries,
            request_id=request_id or new_id(),
        )
        return Call(request, self._run)

    @unary
    def start_batch(
        self,
        command: Call[Run],
        runs: Call[Iterable[Run]],
        *,
        rate: float | None = None,
        max_runs: int | None = None,
        dry_run: bool = False,
        request_id: str | None = None,
    ) -> Call[Batch]:
        """Has the server give a command such as `calls.resume("")` to all of `calls.runs(…)`."""
        action = method_name(command.request).removesuffix("Run").lower()
        request = api.StartBatchRequest(
            filter=runs.request,
            rate=rate or 0,
            max_runs=max_runs,
            dry_run=dry_run,
            request_id=request_id or new_id(),
            **{action: command.request},
        )
        getattr(request, action).request_id = ""
        return Call(request, lambda answer: self.record(answer.batch))

    @unary
    def get_batch(self, batch_id: str, *, wait: bool = False) -> Call[Batch]:
        """Reads how far a batch has got. With `wait`, once no run remains."""
        request = api.GetBatchRequest(batch_id=batch_id, wait=wait)
        return Call(request, lambda answer: self.record(answer.batch))

    @paged
    def batch_runs(self, batch_id: str, *, refused_only: bool = False) -> Call[Iterable[BatchRun]]:
        """Lists what became of a batch's runs."""
        request = api.ListBatchRunsRequest(
            batch_id=batch_id, refused_only=refused_only, page_size=MOST_PAGE_SIZE
        )
        return Call(request, lambda page: map(self.record, page.runs))

    @unary
    def stop_batch(self, batch_id: str, *, request_id: str | None = None) -> Call[Batch]:
        """Leaves the runs that a batch has not come to as they are."""
        request = api.StopBatchRequest(batch_id=batch_id, request_id=request_id or new_id())
        return Call(request, lambda answer: self.record(answer.batch))
