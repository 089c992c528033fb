"""The calls that start a run, and give it what it waits for."""

from collections.abc import Mapping
from typing import Any

from surefoot import values
from surefoot.calls.base import CallGroup, new_id
from surefoot.records import (
    Approval,
    Json,
    Run,
)
from surefoot.rpc import Call, unary
from surefoot.v1 import orchestrator_pb2 as api


class RunningCalls(CallGroup):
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
            request_id=request_id or new_id(),
        )
        return Call(request, self._run)

    @start.variant
    def run(self, /, *args: Any, **kwargs: Any) -> Call[Run]:
        """Starts a run, and returns once it has ended or needs a person."""
        call = self.start(*args, **kwargs)
        call.request.wait = True
        return call

    @unary
    def send_event(
        self, event: str, key: str | int = "", data: Json = None, *, request_id: str | None = None
    ) -> Call[str | None]:
        """Sends an event. Returns the id of the run that waited for it, or None if it is kept."""
        request = api.SendEventRequest(
            event=event,
            key=str(key),
            data_json="" if data is None else values.dump(data, "the data"),
            request_id=request_id or new_id(),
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
            request_id=request_id or new_id(),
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
            request_id=request_id or new_id(),
        )
        return Call(request, lambda answer: self.record(answer.approval))
