"""The calls by which the holder of a signed link reads and answers one approval."""

from typing import Any

from surefoot.v1 import orchestrator_pb2 as pb
from surefoot.v1 import run_pb2
from surefoot_server.api import fields, views
from surefoot_server.api.requests import request_keys
from surefoot_server.engine import Engine
from surefoot_server.engine.state import (
    ApprovalAnswer,
    ApprovalState,
    Approve,
    RunRecord,
    StepRecord,
)
from surefoot_server.problems import refusal
from surefoot_server.secrets import Question
from surefoot_server.store import SqlStore


class ApprovalLinks:
    def __init__(self, store: SqlStore, engine: Engine) -> None:
        self._history = store.history
        self._engine = engine

    async def GetApproval(self, request: pb.GetApprovalRequest) -> pb.GetApprovalResponse:
        return pb.GetApprovalResponse(approval=_show(*await self._find(request)))

    async def AnswerApproval(self, request: pb.AnswerApprovalRequest) -> pb.AnswerApprovalResponse:
        question, run, step = await self._find(request)
        by, comment = fields.text(request, "by"), fields.text(request, "comment", fields.MOST_NOTE)
        answer = ApprovalAnswer(request.reject, by, comment)
        approve = Approve(run.id, step.path, answer, step.tries, question.resumes)
        await self._engine.send(approve, *request_keys(request))
        return pb.AnswerApprovalResponse(approval=_show(*await self._find(request)))

    async def _find(self, request: Any) -> tuple[Question, RunRecord, StepRecord]:
        question = self._engine.ports.links.verify(fields.text(request, "link", required=True))
        if question and (run := await self._history.run(question.root, brief=True)):
            steps = self._history.steps(run.record, question.position - 1, brief=True)
            if (step := await anext(steps, None)) and step.record.position == question.position:
                return question, run.record, step.record
        raise refusal("unknown_link", "this link is not valid, or its run has been removed")


def _show(question: Question, run: RunRecord, step: StepRecord) -> run_pb2.Approval:
    shown = run_pb2.Approval(flow=run.flow, name=step.name, status="closed")
    state = step.kind_state
    if isinstance(state, ApprovalState) and step.resumes == question.resumes:
        if state.answer:
            shown.status = "rejected" if state.answer.rejected else "approved"
        elif step.wait and not (run.cancelling and not step.is_cleanup):
            shown.status, shown.message = "open", step.wait.message
            if until := views.timestamp(state.deadline):
                shown.until.CopyFrom(until)
    return shown
