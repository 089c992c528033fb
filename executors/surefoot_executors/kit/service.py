"""The `surefoot.v1.Executor` service."""

import asyncio
import logging
from collections.abc import AsyncIterator, Sequence
from typing import Any, NoReturn, TypeAlias

import grpc

from surefoot.transport import has_token
from surefoot.v1 import executor_pb2 as pb
from surefoot.v1 import executor_pb2_grpc as rpc
from surefoot_executors.kit.batches import Outbox
from surefoot_executors.kit.execution import Answer, Execution
from surefoot_executors.kit.kind import Kind
from surefoot_executors.kit.ledger import Ledger
from surefoot_executors.kit.settings import Settings

Context: TypeAlias = "grpc.aio.ServicerContext[Any, Any]"

logger = logging.getLogger(__name__)


class Service(rpc.ExecutorServicer):
    def __init__(self, kinds: Sequence[Kind], settings: Settings, ledger: Ledger) -> None:
        self._token = settings.token
        self._ledger = ledger
        self._instance_id = ledger.instance_id
        self._description = pb.DescribeResponse(
            instance_id=ledger.instance_id,
            capacity=ledger.capacity,
            kinds=[kind.describe() for kind in kinds],
            tags=settings.tags,
            shareable=True,
            takes_batches=True,
            batches_time_limits=True,
            reports_logging=True,
        )

    async def Describe(self, request: pb.DescribeRequest, context: Context) -> pb.DescribeResponse:
        await self._check_token(context)
        return self._description

    async def Heartbeat(
        self, request: pb.HeartbeatRequest, context: Context
    ) -> pb.HeartbeatResponse:
        await self._admit(context, request.orchestrator_id)
        return self._ledger.heartbeat(request)

    async def Execute(self, request: pb.ExecuteRequest, context: Context) -> pb.ExecuteResponse:
        await self._admit(context, request.orchestrator_id)
        outcomes: asyncio.Queue[pb.ExecuteResponse] = asyncio.Queue()
        await self._begin(request, outcomes.put_nowait, context)
        return await outcomes.get()

    async def ExecuteBatches(  # type: ignore[override]  # The stubs know only generators.
        self, batches: AsyncIterator[pb.ExecuteBatchesRequest], context: Context
    ) -> None:
        await self._admit(context)
        outbox = Outbox()
        sending = asyncio.create_task(outbox.send(context.write))
        try:
            async for batch in batches:
                for request in batch.attempts:
                    self._ledger.renew_lease(request.orchestrator_id)
                    attempt_id = request.attempt_id
                    if execution := await self._begin(request, outbox.expect(attempt_id), context):
                        outbox.watch_log(attempt_id, execution)
            outbox.close()
            await sending
        finally:
            sending.cancel()

    async def Cancel(self, request: pb.CancelRequest, context: Context) -> pb.CancelResponse:
        await self._admit(context)
        self._ledger.cancel(request.attempt_id)
        return pb.CancelResponse()

    async def ReadLog(
        self, request: pb.ReadLogRequest, context: Context
    ) -> AsyncIterator[pb.ReadLogResponse]:
        await self._admit(context)
        execution = self._ledger.find(request.attempt_id)
        if execution is None:
            await context.abort(grpc.StatusCode.NOT_FOUND, "this attempt is not held here")
        async for lines in execution.log.follow():
            yield pb.ReadLogResponse(lines=lines)

    async def ReadPages(
        self, request: pb.ReadPagesRequest, context: Context
    ) -> AsyncIterator[pb.ReadPagesResponse]:
        await self._admit(context)
        execution = self._ledger.find(request.attempt_id)
        if execution is None or execution.pages is None:
            await context.abort(grpc.StatusCode.NOT_FOUND, "no pages are held for this attempt")
        try:
            for items_json, count in execution.pages.pages():
                yield pb.ReadPagesResponse(items_json=items_json, count=count)
        except OSError:
            await _fail(context)

    async def _begin(
        self, request: pb.ExecuteRequest, answer: Answer, context: Context
    ) -> Execution | None:
        if not request.attempt_id:
            await context.abort(grpc.StatusCode.INVALID_ARGUMENT, "attempt_id is empty")
        if request.instance_id != self._instance_id:
            answer(pb.ExecuteResponse(declined=pb.DECLINED_OTHER_INSTANCE))
            return None
        try:
            return self._ledger.execute(request, answer)
        except Exception:
            await _fail(context)

    async def _admit(self, context: Context, orchestrator_id: str = "") -> None:
        await self._check_token(context)
        self._ledger.renew_lease(orchestrator_id)

    async def _check_token(self, context: Context) -> None:
        if not has_token(context.invocation_metadata(), self._token):
            await context.abort(grpc.StatusCode.UNAUTHENTICATED, "the token is missing or wrong")


async def _fail(context: Context) -> NoReturn:
    """Left to itself, gRPC would send the exception's text to the caller."""
    logger.exception("a call failed")
    await context.abort(grpc.StatusCode.INTERNAL, "the executor failed; its own log says why")
