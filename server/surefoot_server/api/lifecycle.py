"""The calls that pause, retire and backfill a flow."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from surefoot.v1 import flow_pb2
from surefoot.v1 import orchestrator_pb2 as pb
from surefoot_server.api import fields
from surefoot_server.api.flows import Flows
from surefoot_server.api.requests import audit_entry, request_keys
from surefoot_server.api.views import timestamp
from surefoot_server.engine import Engine
from surefoot_server.engine.state import RequestKey
from surefoot_server.store import SqlStore
from surefoot_server.triggers.backfill import backfill


class FlowLifecycle:
    def __init__(self, store: SqlStore, engine: Engine, flows: Flows) -> None:
        self._store = store
        self._engine = engine
        self._flows = flows

    async def PauseFlow(self, request: pb.PauseFlowRequest) -> pb.PauseFlowResponse:
        return pb.PauseFlowResponse(flow=await self._change(self._store.lifecycle.pause, request))

    async def UnpauseFlow(self, request: pb.UnpauseFlowRequest) -> pb.UnpauseFlowResponse:
        shown = await self._change(self._store.lifecycle.unpause, request)
        return pb.UnpauseFlowResponse(flow=shown)

    async def RetireFlow(self, request: pb.RetireFlowRequest) -> pb.RetireFlowResponse:
        return pb.RetireFlowResponse(flow=await self._change(self._store.lifecycle.retire, request))

    async def BackfillFlow(self, request: pb.BackfillFlowRequest) -> pb.BackfillFlowResponse:
        name = fields.text(request, "name", required=True)
        start, end = fields.time(request, "from_time"), fields.time(request, "to_time")
        if start is None or end is None:
            raise fields.invalid("from_time" if start is None else "to_time", "it is required")
        if not 0 <= start <= end:
            raise fields.invalid("from_time", "it must be from 1970 on, and not after the end")
        response, asked = pb.BackfillFlowResponse(), audit_entry(request)
        for due, run_id, created in await backfill(
            self._store, self._engine, name, (start, end), asked, request.dry_run
        ):
            response.runs.add(scheduled_for=timestamp(due), run_id=run_id, created=created)
        return response

    async def _change(
        self, change: Callable[[str, Sequence[RequestKey]], Awaitable[None]], request: Any
    ) -> flow_pb2.Flow:
        name = fields.text(request, "name", required=True)
        latest, _ = await self._engine.linker.find(name, 0)
        await change(name, request_keys(request))
        return await self._flows.show(name, latest)
