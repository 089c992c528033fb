"""The calls that start and change runs."""

import json
from typing import Any, get_args

from surefoot.v1 import orchestrator_pb2 as pb
from surefoot.v1 import run_pb2
from surefoot_server import data
from surefoot_server.api import commands, fields
from surefoot_server.api.authentication import named_token
from surefoot_server.api.reading import Reading
from surefoot_server.api.requests import request_keys
from surefoot_server.engine import Engine, RunRequest
from surefoot_server.engine.state import (
    ApprovalAnswer,
    Approve,
    Command,
    Reconcile,
    Trial,
    Verdict,
)


class Changing:
    def __init__(self, engine: Engine, reading: Reading) -> None:
        self._engine = engine
        self._reading = reading

    async def StartRun(self, request: pb.StartRunRequest) -> pb.StartRunResponse:
        wanted = RunRequest(
            fields.text(request, "flow", required=True),
            fields.json_object(request, "inputs_json"),
            fields.json_object(request, "vars_json"),
            version=fields.version(request),
            subflow_drafts={name: -number for name, number in request.subflow_drafts.items()},
            no_cache=request.no_cache,
            token=named_token(),
            trial=_trial(request),
            labels=dict(request.labels),
        )
        wait, request.wait = request.wait, False  # Either way it is the same request.
        run_id = await self._engine.start(wanted, request_keys(request))
        del wanted  # Large inputs need not stay in memory while the caller waits.
        return pb.StartRunResponse(run=await self._reading.show(run_id, wait))

    async def SendEvent(self, request: pb.SendEventRequest) -> pb.SendEventResponse:
        name = fields.text(request, "event", required=True)
        key = fields.text(request, "key", fields.MOST_NOTE)
        value = fields.json_value(request, "data_json", None)
        is_addressed = request.run_id or request.path or request.HasField("tries")
        taker = await self._reading.permit_of(request) if is_addressed else None
        run_id = await self._engine.send_event(name, key, value, request_keys(request), taker)
        return pb.SendEventResponse(run_id=run_id)

    async def ReplayRun(self, request: pb.ReplayRunRequest) -> pb.ReplayRunResponse:
        replay = commands.replay(request, _run_id(request))
        return pb.ReplayRunResponse(run=await self._send(replay, request))

    async def CancelRun(self, request: pb.CancelRunRequest) -> pb.CancelRunResponse:
        run = await self._send(commands.cancel(request, _run_id(request)), request)
        await self._engine.follow(run.root_run_id or run.id)
        return pb.CancelRunResponse(run=run)

    async def ResumeRun(self, request: pb.ResumeRunRequest) -> pb.ResumeRunResponse:
        resume = commands.resume(request, _run_id(request))
        if resume.dry_run:
            plan = pb.ResumePlan(**json.loads(await self._engine.send(resume)))
            return pb.ResumeRunResponse(run=await self._reading.show(resume.run), plan=plan)
        return pb.ResumeRunResponse(run=await self._send(resume, request))

    async def ApproveStep(self, request: pb.ApproveStepRequest) -> pb.ApproveStepResponse:
        path = fields.text(request, "path", required=True)
        by, comment = fields.text(request, "by"), fields.text(request, "comment", fields.MOST_NOTE)
        answer = ApprovalAnswer(request.reject, by, comment)
        approve = Approve(_run_id(request), path, answer, fields.tries(request))
        return pb.ApproveStepResponse(run=await self._send(approve, request))

    async def ReconcileStep(self, request: pb.ReconcileStepRequest) -> pb.ReconcileStepResponse:
        if not request.attempt:
            raise fields.invalid("attempt", "give the number of the attempt that you looked into")
        if request.output_json and request.verdict != "succeeded":
            raise fields.invalid("output_json", "it goes only with the verdict `succeeded`")
        reconcile = Reconcile(
            _run_id(request),
            fields.text(request, "path", required=True),
            request.attempt,
            fields.choice(request, "verdict", get_args(Verdict), required=True),
            data.dump(fields.json_value(request, "output_json", None)),
            fields.text(request, "note", fields.MOST_NOTE),
            fields.tries(request),
        )
        return pb.ReconcileStepResponse(run=await self._send(reconcile, request))

    async def _send(self, command: Command, request: Any) -> run_pb2.Run:
        return await self._reading.show(await self._engine.send(command, *request_keys(request)))


def _trial(request: pb.StartRunRequest) -> Trial | None:
    if not (request.step or request.with_run):
        return None
    if not request.draft:  # Or it would count as a run of the flow, such as its last success.
        raise fields.invalid("draft", "only a step of a draft can be tried")
    path, run_id = (fields.text(request, name, required=True) for name in ("step", "with_run"))
    return Trial(path, run_id)


def _run_id(request: Any) -> str:
    return fields.text(request, "run_id", required=True)
