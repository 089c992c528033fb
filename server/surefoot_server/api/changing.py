"""The calls that start and change runs."""

from collections.abc import Callable
from typing import Any, get_args

from surefoot.v1 import orchestrator_pb2 as pb
from surefoot.v1 import run_pb2
from surefoot_server.api import fields
from surefoot_server.api.reading import Reading
from surefoot_server.api.requests import blank_receipt
from surefoot_server.engine.commands import Commands
from surefoot_server.engine.records import RunRecord, Verdict
from surefoot_server.intake import Intake


class Changing:
    def __init__(self, intake: Intake, commands: Commands, reading: Reading) -> None:
        self._intake = intake
        self._commands = commands
        self._reading = reading

    async def StartRun(self, request: pb.StartRunRequest) -> pb.StartRunResponse:
        flow = fields.text(request, "flow", required=True)
        inputs = fields.json_object(request, "inputs_json")
        variables = fields.json_object(request, "vars_json")
        wait, request.wait = request.wait, False  # Either way it is the same request.
        run = await self._intake.start(
            blank_receipt(request),
            lambda: self._commands.start(
                flow, inputs, variables, no_cache=request.no_cache, version=request.version
            ),
        )
        if wait:
            await self._reading.settled(run)
        return pb.StartRunResponse(run=self._reading.show(run.id))

    async def ReplayRun(self, request: pb.ReplayRunRequest) -> pb.ReplayRunResponse:
        run_id = fields.text(request, "run_id", required=True)
        await self._intake.commit()
        run = await self._intake.start(
            blank_receipt(request), lambda: self._commands.replay(run_id)
        )
        return pb.ReplayRunResponse(run=self._reading.show(run.id))

    async def CancelRun(self, request: pb.CancelRunRequest) -> pb.CancelRunResponse:
        return pb.CancelRunResponse(run=await self._change(request, self._commands.cancel))

    async def ResumeRun(self, request: pb.ResumeRunRequest) -> pb.ResumeRunResponse:
        return pb.ResumeRunResponse(run=await self._change(request, self._commands.resume))

    async def ApproveStep(self, request: pb.ApproveStepRequest) -> pb.ApproveStepResponse:
        answer = (
            fields.text(request, "path", required=True),
            request.reject,
            fields.text(request, "by"),
            fields.text(request, "comment", fields.MOST_NOTE),
        )
        run = await self._change(request, lambda run_id: self._commands.approve(run_id, *answer))
        return pb.ApproveStepResponse(run=run)

    async def ReconcileStep(self, request: pb.ReconcileStepRequest) -> pb.ReconcileStepResponse:
        if not request.attempt:
            raise fields.invalid("attempt", "give the number of the attempt that you looked into")
        if request.output_json and request.verdict != "succeeded":
            raise fields.invalid("output_json", "it goes only with the verdict `succeeded`")
        decision = (
            fields.text(request, "path", required=True),
            request.attempt,
            fields.choice(request, "verdict", get_args(Verdict), required=True),
            fields.json_value(request, "output_json", None),
            fields.text(request, "note", fields.MOST_NOTE),
        )
        run = await self._change(request, lambda id: self._commands.reconcile(id, *decision))
        return pb.ReconcileStepResponse(run=run)

    async def _change(self, request: Any, command: Callable[[str], RunRecord]) -> run_pb2.Run:
        run_id = fields.text(request, "run_id", required=True)
        await self._intake.change(blank_receipt(request), lambda: command(run_id))
        return self._reading.show(run_id)
