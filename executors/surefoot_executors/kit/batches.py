"""The answers on one ExecuteBatches call."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from functools import partial

from surefoot.v1 import executor_pb2 as pb
from surefoot_executors.kit.execution import Answer, Execution

_BATCH_BYTES = 2**20
# A message costs more than a quick attempt, so an answer waits this long for others still to come.
_LINGER = 0.002


class Outbox:
    def __init__(self) -> None:
        self._ready: list[tuple[str, pb.ExecuteResponse]] = []
        self._logging: list[str] = []
        self._loop = asyncio.get_running_loop()
        self._expected = 0
        self._closed = False
        self._due = asyncio.Event()
        self._timer: asyncio.TimerHandle | None = None

    def expect(self, attempt_id: str) -> Answer:
        self._expected += 1
        return partial(self._add, attempt_id)

    def watch_log(self, attempt_id: str, execution: Execution) -> None:
        def report() -> None:
            if execution.response is None:
                self._logging.append(attempt_id)
                self._send_soon()

        execution.log.when_written(partial(self._loop.call_soon_threadsafe, report))

    def close(self) -> None:
        """No more attempts will come, so `send` ends with the last answer."""
        self._closed = True
        self._due.set()

    async def send(self, write: Callable[[pb.ExecuteBatchesResponse], Awaitable[None]]) -> None:
        while self._ready or self._expected or not self._closed:
            await self._due.wait()
            self._due.clear()
            if self._timer:
                self._timer.cancel()
                self._timer = None
            if logging := self._logging:
                self._logging = []
                await write(pb.ExecuteBatchesResponse(began_logging=logging))
            ready, self._ready = self._ready, []
            for batch in _batches(ready):
                await write(batch)

    def _add(self, attempt_id: str, response: pb.ExecuteResponse) -> None:
        self._expected -= 1
        self._ready.append((attempt_id, response))
        if not self._expected:
            self._due.set()
        else:
            self._send_soon()

    def _send_soon(self) -> None:
        self._timer = self._timer or self._loop.call_later(_LINGER, self._due.set)


def _batches(ready: list[tuple[str, pb.ExecuteResponse]]) -> Iterator[pb.ExecuteBatchesResponse]:
    batch, size = pb.ExecuteBatchesResponse(), 0
    for count, (attempt_id, response) in enumerate(ready, 1):
        batch.outcomes[attempt_id].CopyFrom(response)
        size += response.ByteSize()
        if size >= _BATCH_BYTES or count == len(ready):
            yield batch
            batch, size = pb.ExecuteBatchesResponse(), 0
