"""Attempts on one ExecuteBatches call. Those made while one message is sent share the next."""

import asyncio
from collections.abc import Callable
from typing import Any, NamedTuple

import grpc

from surefoot.v1 import executor_pb2 as pb

# A larger request gets a call of its own, so that it holds up no other.
_MOST_CHARACTERS = 2**16
_MOST_IN_A_BATCH = 256


class _Waiter(NamedTuple):
    outcome: asyncio.Future[pb.ExecuteResponse]
    on_log: Callable[[], None]


class Batches:
    """Once the call has failed, so does every attempt, and the connection is made anew."""

    def __init__(self, open_call: Callable[[], Any], described: pb.DescribeResponse) -> None:
        self._takes_time_limits = described.batches_time_limits
        self._reports_logging = described.reports_logging
        self._open_call = open_call
        self._loop = asyncio.get_running_loop()
        self._unsent: list[pb.ExecuteRequest] = []
        self._has_unsent = asyncio.Event()
        self._waiting: dict[str, _Waiter] = {}
        self._task: asyncio.Task[None] | None = None
        self._failure: Exception | None = None

    def takes(self, request: pb.ExecuteRequest, has_time_limit: bool) -> bool:
        """An id that is still to be answered here is asked about on a call of its own."""
        if has_time_limit and not self._takes_time_limits:
            return False
        small = len(request.config_json) + len(request.inputs_json) <= _MOST_CHARACTERS
        return small and request.attempt_id not in self._waiting

    def execute(
        self, request: pb.ExecuteRequest, on_log: Callable[[], None]
    ) -> asyncio.Future[pb.ExecuteResponse]:
        if self._failure:
            raise self._failure
        self._task = self._task or asyncio.create_task(self._read())
        self._unsent.append(request)
        self._has_unsent.set()
        waiter = self._waiting[request.attempt_id] = _Waiter(self._loop.create_future(), on_log)
        if not self._reports_logging:
            on_log()
        return waiter.outcome

    async def close(self) -> None:
        self._fail(grpc.aio.UsageError("the connection was closed"))
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])

    async def _read(self) -> None:
        call = self._open_call()
        sending = asyncio.create_task(self._send(call))
        try:
            while (batch := await call.read()) is not grpc.aio.EOF:
                self._deliver(batch)
                del batch  # Or it stays in memory until the next one comes.
        except grpc.aio.AioRpcError as error:
            self._fail(error)
        finally:
            self._fail(grpc.aio.UsageError("the executor ended the call"))
            sending.cancel()
            call.cancel()

    def _deliver(self, batch: pb.ExecuteBatchesResponse) -> None:
        for attempt_id, response in batch.outcomes.items():
            waiter = self._waiting.pop(attempt_id, None)
            if waiter and not waiter.outcome.done():
                waiter.outcome.set_result(response)
        for attempt_id in batch.began_logging:
            waiter = self._waiting.get(attempt_id)
            if waiter and not waiter.outcome.done():
                waiter.on_log()

    async def _send(self, call: Any) -> None:
        try:
            while await self._has_unsent.wait():
                batch = pb.ExecuteBatchesRequest(attempts=self._unsent[:_MOST_IN_A_BATCH])
                del self._unsent[:_MOST_IN_A_BATCH]
                if not self._unsent:
                    self._has_unsent.clear()
                await call.write(batch)
        except (grpc.aio.BaseError, asyncio.InvalidStateError):
            pass  # The call has ended, and reading it says why.

    def _fail(self, failure: Exception) -> None:
        self._failure = self._failure or failure
        while self._waiting:
            if not (outcome := self._waiting.popitem()[1].outcome).done():
                outcome.set_exception(self._failure)
