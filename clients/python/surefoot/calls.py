"""The clients' methods, each as a request and a way to read the answer. Nothing here sends.

A method that is added here is a method of both clients: `surefoot.rpc` says how.
"""

import os
import time
from collections.abc import Iterable, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from google.protobuf.timestamp_pb2 import Timestamp

from surefoot import decoding, publishing, values
from surefoot.records import (
    Approval,
    AuditEntry,
    BackfilledRun,
    Batch,
    BatchRun,
    ExecutorInfo,
    Flow,
    Identity,
    Iteration,
    Json,
    LogEntry,
    NewToken,
    NodeInfo,
    PublishedFlow,
    ResumePlan,
    Run,
    Step,
    TokenInfo,
    Update,
)
from surefoot.rpc import Call, method_name, paged, streamed, unary
from surefoot.v1 import orchestrator_pb2 as api

PAGE_SIZE = 1000


class Calls:
    def __init__(self, open_large: values.OpenLarge) -> None:
        self._open_large = open_large

    @unary
    def publish(
        self,
        file: str | os.PathLike[str],
        *,
        draft: bool = False,
        expected_version: int | None = None,
        request_id: str | None = None,
    ) -> Call[PublishedFlow]:
        """Publishes a flow file with its script files. A draft can be run, but is no version."""
        path = Path(file)
        source = publishing.read_file(path)
        files = publishing.script_files(source, path.parent)
        return self.publish_source(
            source,
            file_name=str(path),
            files=files,
            draft=draft,
            expected_version=expected_version,
            request_id=request_id,
        )

    @unary
    def publish_source(
        self,
        source: str | bytes,
        *,
        file_name: str = "",
        files: Mapping[str, bytes] | None = None,
        draft: bool = False,
        expected_version: int | None = None,
        request_id: str | None = None,
    ) -> Call[PublishedFlow]:
        """Publishes a flow given as YAML or JSON text. `file_name` is its name in problems.

        `files` holds the files that its scripts name, by path as the flow writes it.
        """
        request = api.PublishFlowRequest(
            source_bytes=source if isinstance(source, bytes) else source.encode(),
            file_name=file_name.encode(errors="replace").decode(),
            files=files,
            draft=draft,
            expected_version=expected_version,
            request_id=request_id or _new_id(),
        )
        return Call(request, self._published)

    @unary
    def rollback(
        self, flow: str, version: int, *, request_id: str | None = None
    ) -> Call[PublishedFlow]:
        """Publishes an earlier version's content as the latest."""
        request = api.RollbackFlowRequest(
            name=flow, version=version, request_id=request_id or _new_id()
        )
        return Call(request, self._published)

    @unary
    def pause(self, flow: str, *, request_id: str | None = None) -> Call[Flow]:
        """Holds a flow's new runs, and skips its schedules' due times."""
        return Call(api.PauseFlowRequest(name=flow, request_id=request_id or _new_id()), self._flow)

    @unary
    def unpause(self, flow: str, *, request_id: str | None = None) -> Call[Flow]:
        """Lets a paused flow's runs go."""
        request = api.UnpauseFlowRequest(name=flow, request_id=request_id or _new_id())
        return Call(request, self._flow)

    @unary
    def retire(self, flow: str, *, request_id: str | None = None) -> Call[Flow]:
        """Refuses a flow's new runs, until it is published again."""
        request = api.RetireFlowRequest(name=flow, request_id=request_id or _new_id())
        return Call(request, self._flow)

    @unary
    def backfill(
        self, flow: str, start: datetime, end: datetime, *, dry_run: bool = False
    ) -> Call[list[BackfilledRun]]:
        """Starts a run for each due time from `start` to `end` that has had none."""
        request = api.BackfillFlowRequest(
            name=flow, from_time=_timestamp(start), to_time=_timestamp(end), dry_run=dry_run
        )
        return Call(request, lambda answer: list(map(self.record, answer.runs)))

    @unary
    def get_flow(
        self, name: str, version: int | None = None, *, draft: int = 0, brief: bool = False
    ) -> Call[Flow]:
        """Reads the latest version, unless one is given. `brief` leaves out the steps."""
        request = api.GetFlowRequest(name=name, version=version or 0, draft=draft, brief=brief)
        return Call(request, lambda answer: self.record(answer.flow))

    @paged
    def flows(self, name: str | None = None) -> Call[Iterable[Flow]]:
        """Lists the latest version of each flow, or all versions of the one named."""
        request = api.ListFlowsRequest(name=name or "", page_size=PAGE_SIZE)
        return Call(request, lambda page: map(self.record, page.flows))

    @unary
    def start(
        self,
        flow: str,
        inputs: Mapping[str, Json] | None = None,
        *,
        vars: Mapping[str, Json] | None = None,
        no_cache: bool = False,
        version: int | None = None,
        draft: int = 0,
        subflow_drafts: Mapping[str, int] | None = None,
        step: str | None = None,
        with_run: str | None = None,
        labels: Mapping[str, str] | None = None,
        request_id: str | None = None,
    ) -> Call[Run]:
        """Starts a run, and returns once it is on the server's disk."""
        request = api.StartRunRequest(
            flow=flow,
            inputs_json=values.dump(dict(inputs), "the inputs") if inputs else "",
            vars_json=values.dump(dict(vars), "the variables") if vars else "",
            no_cache=no_cache,
            version=version or 0,
            draft=draft,
            subflow_drafts=subflow_drafts,
            step=step or "",
            with_run=with_run or "",
            labels=labels,
            request_id=request_id or _new_id(),
        )
        return Call(request, self._run)

    @unary
    def run(
        self,
        flow: str,
        inputs: Mapping[str, Json] | None = None,
        *,
        vars: Mapping[str, Json] | None = None,
        no_cache: bool = False,
        version: int | None = None,
        draft: int = 0,
        labels: Mapping[str, str] | None = None,
        request_id: str | None = None,
    ) -> Call[Run]:
        """Starts a run, and returns once it has ended or needs a person."""
        call = self.start(
            flow,
            inputs,
            vars=vars,
            no_cache=no_cache,
            version=version,
            draft=draft,
            labels=labels,
            request_id=request_id,
        )
        call.request.wait = True
        return call

    @unary
    def get_run(self, run_id: str, *, brief: bool = False) -> Call[Run]:
        """Reads a run as it is now. `brief` leaves out its inputs and output."""
        return Call(api.GetRunRequest(run_id=run_id, omit_steps=True, brief=brief), self._run)

    @unary
    def wait(self, run_id: str, *, timeout: float | None = None) -> Call[Run]:
        """Returns once a run has ended or needs a person. `timeout` leaves the run going."""
        request = api.GetRunRequest(run_id=run_id, omit_steps=True, wait=True)
        return Call(request, self._run, None if timeout is None else time.monotonic() + timeout)

    @paged
    def runs(
        self,
        *,
        flow: str | None = None,
        flow_contains: str = "",
        status: str | None = None,
        to_reconcile: bool = False,
        to_approve: bool = False,
        to_attend: bool = False,
        labels: Mapping[str, str] | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        error: str | None = None,
        needs_person: bool = False,
    ) -> Call[Iterable[Run]]:
        """Lists runs, newest first, without their inputs and outputs."""
        request = api.ListRunsRequest(
            flow=flow or "",
            flow_contains=flow_contains,
            to_attend=to_attend,
            status=status or "",
            labels=labels,
            since=_timestamp(since),
            until=_timestamp(until),
            error=error or "",
            needs_person=needs_person,
            to_reconcile=to_reconcile,
            to_approve=to_approve,
        )
        return Call(request, lambda page: map(self.record, page.runs))

    @paged
    def steps(
        self,
        run_id: str,
        *,
        paths: Iterable[str] = (),
        to_reconcile: bool = False,
        to_approve: bool = False,
        brief: bool = False,
    ) -> Call[Iterable[Step]]:
        """Lists a run's steps in the order reached. `brief` leaves out inputs and outputs."""
        request = api.ListStepsRequest(
            run_id=run_id,
            paths=[paths] if isinstance(paths, str) else paths,
            to_reconcile=to_reconcile,
            to_approve=to_approve,
            brief=brief,
            page_size=PAGE_SIZE,
        )
        return Call(request, lambda page: map(self.record, page.steps))

    @paged
    def iterations(
        self,
        run_id: str,
        path: str,
        *,
        failed_only: bool = False,
        from_index: int = 0,
        tries: str | None = None,
    ) -> Call[Iterable[Iteration]]:
        """Lists the iterations of the loop at `path`."""
        request = api.ListIterationsRequest(
            run_id=run_id,
            path=path,
            failed_only=failed_only,
            from_index=from_index,
            tries=tries,
            page_size=PAGE_SIZE,
        )
        return Call(request, lambda page: map(self.record, page.iterations))

    @paged
    def logs(
        self,
        run_id: str,
        path: str | None = None,
        *,
        tries: str | None = None,
        newest_first: bool = False,
    ) -> Call[Iterable[LogEntry]]:
        """Lists a run's log, or one step's, oldest first."""
        request = api.ListLogsRequest(
            run_id=run_id,
            path=path or "",
            tries=tries,
            newest_first=newest_first,
            page_size=PAGE_SIZE,
        )
        return Call(request, lambda page: map(self.record, page.entries))

    @streamed
    def watch(
        self, run_id: str, *, cursor: int = 0, brief: bool = False, logs: bool = False
    ) -> Call[Update]:
        """Yields a run's changes until it ends, and misses none across a server restart."""
        request = api.WatchRunRequest(run_id=run_id, cursor=cursor, brief=brief, logs=logs)
        return Call(request, self.record)

    @unary
    def cancel(
        self, run_id: str, *, no_undo: bool = False, request_id: str | None = None
    ) -> Call[Run]:
        """Stops a run. It is `cancelling` until its attempts have stopped."""
        request = api.CancelRunRequest(
            run_id=run_id, no_undo=no_undo, request_id=request_id or _new_id()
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
            ended_at=_timestamp(ended_at),
            version=0 if version == "latest" else version,
            from_paths=_texts(from_paths),
            outputs={path: values.dump(it, "an output") for path, it in (outputs or {}).items()},
            forget=_texts(forget),
            request_id=request_id or _new_id(),
        )
        return Call(request, self._run)

    @unary
    def plan_resume(self, /, run_id: str, **options: Any) -> Call[ResumePlan]:
        """Says what `resume` with these options would keep, and what it would run."""
        request = self.resume(run_id, **options).request
        request.dry_run = True
        return Call(request, lambda answer: self.record(answer.plan))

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
            request_id=request_id or _new_id(),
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
            batch_id=batch_id, refused_only=refused_only, page_size=PAGE_SIZE
        )
        return Call(request, lambda page: map(self.record, page.runs))

    @unary
    def stop_batch(self, batch_id: str, *, request_id: str | None = None) -> Call[Batch]:
        """Leaves the runs that a batch has not come to as they are."""
        request = api.StopBatchRequest(batch_id=batch_id, request_id=request_id or _new_id())
        return Call(request, lambda answer: self.record(answer.batch))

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
            run_id=run_id, again=again, version=version or 0, request_id=request_id or _new_id()
        )
        return Call(request, self._run)

    @unary
    def send_event(
        self, event: str, key: str | int = "", data: Json = None, *, request_id: str | None = None
    ) -> Call[str | None]:
        """Sends an event. Returns the id of the run that waited for it, or None if it is kept."""
        request = api.SendEventRequest(
            event=event,
            key=str(key),
            data_json="" if data is None else values.dump(data, "the data"),
            request_id=request_id or _new_id(),
        )
        return Call(request, lambda answer: answer.run_id or None)

    @unary
    def approve(
        self,
        run_id: str,
        path: str,
        *,
        reject: bool = False,
        by: str = "",
        comment: str = "",
        tries: str | None = None,
        request_id: str | None = None,
    ) -> Call[Run]:
        """Answers the approval step at `path`."""
        request = api.ApproveStepRequest(
            run_id=run_id,
            path=path,
            reject=reject,
            by=by,
            comment=comment,
            tries=tries,
            request_id=request_id or _new_id(),
        )
        return Call(request, self._run)

    @unary
    def get_approval(self, link: str) -> Call[Approval]:
        """Reads the approval that a signed link, or its last part, is for."""
        request = api.GetApprovalRequest(link=link.rpartition("/")[2])
        return Call(request, lambda answer: self.record(answer.approval))

    @unary
    def answer_approval(
        self,
        link: str,
        *,
        reject: bool = False,
        by: str = "",
        comment: str = "",
        request_id: str | None = None,
    ) -> Call[Approval]:
        """Answers the approval that a signed link, or its last part, is for."""
        request = api.AnswerApprovalRequest(
            link=link.rpartition("/")[2],
            reject=reject,
            by=by,
            comment=comment,
            request_id=request_id or _new_id(),
        )
        return Call(request, lambda answer: self.record(answer.approval))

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
            request_id=request_id or _new_id(),
        )
        return Call(request, self._run)

    @paged
    def executors(self) -> Call[Iterable[ExecutorInfo]]:
        """Lists the executors, with how busy they are."""
        request = api.ListExecutorsRequest(page_size=PAGE_SIZE)
        return Call(request, lambda page: map(self.record, page.executors))

    @unary
    def nodes(self) -> Call[list[NodeInfo]]:
        """Lists the nodes of a cluster, with what each owns."""
        return Call(api.ListNodesRequest(), lambda answer: list(map(self.record, answer.nodes)))

    @unary
    def queued(self) -> Call[dict[str, int]]:
        """Counts the steps that wait for an executor, by kind."""
        return Call(api.ListExecutorsRequest(page_size=1), lambda page: dict(page.queued))

    @unary
    def who_am_i(self) -> Call[Identity]:
        """Says which token the client has, and which calls it may make."""
        return Call(
            api.WhoAmIRequest(),
            lambda answer: Identity(**vars(self.record(answer.info)), calls=tuple(answer.calls)),
        )

    @unary
    def create_token(
        self,
        name: str,
        role: str,
        *,
        flows: Iterable[str] = (),
        expires_at: datetime | None = None,
    ) -> Call[NewToken]:
        """Makes a named token. Its `token` is never shown again."""
        request = api.CreateTokenRequest(
            name=name, role=role, flows=_texts(flows), expires_at=_timestamp(expires_at)
        )
        return Call(
            request, lambda answer: NewToken(**vars(self.record(answer.info)), token=answer.token)
        )

    @paged
    def tokens(self) -> Call[Iterable[TokenInfo]]:
        """Lists the named tokens."""
        return Call(api.ListTokensRequest(), lambda page: map(self.record, page.tokens))

    @unary
    def revoke_token(self, name: str, *, request_id: str | None = None) -> Call[None]:
        """Ends a named token at once."""
        request = api.RevokeTokenRequest(name=name, request_id=request_id or _new_id())
        return Call(request, lambda _: None)

    @paged
    def audit(
        self, *, run_id: str | None = None, flow: str | None = None
    ) -> Call[Iterable[AuditEntry]]:
        """Lists who changed what, newest first."""
        request = api.ListAuditRequest(run_id=run_id or "", flow=flow or "")
        return Call(request, lambda page: map(self.record, page.entries))

    @unary
    def _result_page(self, result_id: str, token: str) -> Call[tuple[list[Json], str]]:
        """Reads the items on one page of a large list, and the token of the next."""

        def read(page: api.ReadResultResponse) -> tuple[list[Json], str]:
            items = values.load(page.items_json, set(page.large_results), self._open_large)
            return items, page.next_page_token

        return Call(api.ReadResultRequest(result_id=result_id, page_token=token), read)

    def _flow(self, answer: Any) -> Flow:
        flow: Flow = self.record(answer.flow)
        return flow

    def _published(self, answer: Any) -> PublishedFlow:
        changes = tuple(map(self.record, answer.trigger_changes))
        flow = vars(self._flow(answer))
        return PublishedFlow(**flow, created=answer.created, trigger_changes=changes)

    def _run(self, answer: Any) -> Run:
        run: Run = self.record(answer.run)
        return run

    def record(self, message: Any) -> Any:
        """The record for a message of the API, such as a `Run`."""
        return decoding.record(message, self._open_large)


def _timestamp(time: datetime | None) -> Timestamp | None:
    """As everywhere in Python, a time with no zone is local."""
    if time is None:
        return None
    stamp = Timestamp()
    stamp.FromDatetime(time if time.tzinfo else time.astimezone())
    return stamp


def _texts(given: Iterable[str]) -> Iterable[str]:
    return [given] if isinstance(given, str) else given


def _new_id() -> str:
    return os.urandom(16).hex()
