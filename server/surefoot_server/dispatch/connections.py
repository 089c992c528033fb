"""A channel to an executor, on which every way of failing is `Broken`."""

import asyncio
from collections.abc import AsyncIterator, Callable
from functools import partial
from typing import Any

import grpc

from surefoot import causes, transport
from surefoot.v1 import executor_pb2 as pb
from surefoot.v1.executor_pb2_grpc import ExecutorStub
from surefoot_server.dispatch.batches import Batches

_PROBLEMS = {
    grpc.StatusCode.UNAUTHENTICATED: "it refuses the token: give both the same "
    "SUREFOOT_EXECUTOR_TOKEN",
    grpc.StatusCode.UNIMPLEMENTED: "what listens there is not a Surefoot executor",
    grpc.StatusCode.DEADLINE_EXCEEDED: "it does not answer in time",
}


class Broken(Exception):
    """The call gave no answer. That says nothing of whether it arrived."""

    def __init__(self, problem: str, code: grpc.StatusCode = grpc.StatusCode.UNAVAILABLE) -> None:
        super().__init__(problem)
        self.code = code


class Connection:
    def __init__(self, channel: grpc.aio.Channel, token: str) -> None:
        self._channel = channel
        self._stub = ExecutorStub(channel)
        self._metadata = grpc.aio.Metadata(*transport.bearer(token))
        self._batches: Batches | None = None

    @property
    def ready(self) -> bool:
        return self._channel.get_state() is grpc.ChannelConnectivity.READY

    async def describe(self, timeout: float) -> pb.DescribeResponse:
        described: pb.DescribeResponse = await self.call("Describe", pb.DescribeRequest(), timeout)
        if described.takes_batches:
            open_call = partial(self._stub.ExecuteBatches, metadata=self._metadata)
            self._batches = Batches(open_call, described)
        return described

    async def execute(
        self, request: pb.ExecuteRequest, timeout: float | None, on_log: Callable[[], None]
    ) -> Any:
        """Calls `on_log` once the attempt may have a log. In a batch, `timeout` is the caller's."""
        if not (self._batches and self._batches.takes(request, timeout is not None)):
            on_log()
            return await self.call("Execute", request, timeout)
        try:
            return await self._batches.execute(request, on_log)
        except _FAILURES as error:
            raise _broken(error) from None

    async def call(self, method: str, request: object, timeout: float | None) -> Any:
        try:
            return await getattr(self._stub, method)(
                request, timeout=timeout, metadata=self._metadata
            )
        except _FAILURES as error:
            raise _broken(error) from None

    async def stream(self, method: str, request: object) -> AsyncIterator[Any]:
        call = None
        try:
            call = getattr(self._stub, method)(request, metadata=self._metadata)
            async for message in call:
                yield message
        except _FAILURES as error:
            raise _broken(error) from None
        finally:
            if call is not None:
                call.cancel()

    async def close(self) -> None:
        if self._batches:
            await self._batches.close()
        await self._channel.close()


# Closing a channel cancels its calls, and makes new ones a usage error.
_FAILURES = (grpc.aio.AioRpcError, grpc.aio.UsageError, asyncio.CancelledError)


def _broken(error: BaseException) -> BaseException:
    task = asyncio.current_task()
    if isinstance(error, asyncio.CancelledError) and task and task.cancelling():
        return error
    if isinstance(error, grpc.aio.AioRpcError):
        problem = error.details() or "no answer"
        if error.code() is grpc.StatusCode.UNAVAILABLE:
            problem = causes.in_words(problem)
        return Broken(_PROBLEMS.get(error.code(), problem), error.code())
    return Broken("the connection was closed")
