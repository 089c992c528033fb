"""The asyncio client. Its methods are written once, in `calls`, and sent from here."""

import asyncio
import os
from collections.abc import AsyncGenerator, Callable, Coroutine, Iterable
from functools import wraps
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

import grpc

from surefoot import endpoint, transport
from surefoot.calls import Call, Calls
from surefoot.errors import InvalidRequest
from surefoot.files import new_private_file
from surefoot.large import AsyncLargeList
from surefoot.retrying import Patience, Retries
from surefoot.v1.orchestrator_pb2 import BackupRequest
from surefoot.v1.orchestrator_pb2_grpc import OrchestratorStub

P = ParamSpec("P")
T = TypeVar("T")


def _single(
    build: Callable[Concatenate[Calls, P], Call[T]],
) -> Callable[Concatenate["AsyncClient", P], Coroutine[Any, Any, T]]:
    @wraps(build)
    async def method(self: "AsyncClient", /, *args: P.args, **kwargs: P.kwargs) -> T:
        call = build(self._calls, *args, **kwargs)
        while True:
            try:
                return call.read(await self._send(call))
            except InvalidRequest as refusal:
                if not (call.mend and call.mend(refusal)):
                    raise

    return method


def _paged(
    build: Callable[Concatenate[Calls, P], Call[Iterable[T]]],
) -> Callable[Concatenate["AsyncClient", P], AsyncGenerator[T, None]]:
    @wraps(build)
    async def method(
        self: "AsyncClient", /, *args: P.args, **kwargs: P.kwargs
    ) -> AsyncGenerator[T, None]:
        call = build(self._calls, *args, **kwargs)
        while True:
            page = await self._send(call)
            for item in call.read(page):
                yield item
            if not page.next_page_token:
                return
            call.request.page_token = page.next_page_token

    return method


def _streamed(
    build: Callable[Concatenate[Calls, P], Call[T]],
) -> Callable[Concatenate["AsyncClient", P], AsyncGenerator[T, None]]:
    @wraps(build)
    async def method(
        self: "AsyncClient", /, *args: P.args, **kwargs: P.kwargs
    ) -> AsyncGenerator[T, None]:
        call = build(self._calls, *args, **kwargs)
        retries = Retries(self._patience)
        while True:
            stream = getattr(self._stub, call.method)(call.request, metadata=self._metadata)
            try:
                async for message in stream:
                    retries.answered()
                    call.request.cursor = message.cursor
                    yield call.read(message)
                return
            except grpc.RpcError as error:
                await self._before_retry(retries.pause_after(error))
            finally:
                stream.cancel()

    return method


class AsyncClient:
    """`Client` for asyncio: await its calls, and read its lists with `async for`.

    Make it on the event loop that will use it.
    """

    def __init__(
        self,
        address: str | None = None,
        token: str | None = None,
        *,
        tls: transport.Tls | None = None,
        insecure: bool = False,
        connect_timeout: float = 5,
        restart_timeout: float = 120,
    ) -> None:
        address = endpoint.address(address)
        self._patience = Patience(address, connect_timeout, restart_timeout)
        self._calls = Calls(lambda id, length: AsyncLargeList(id, length, self._result_page))
        self._connect(address, token, tls, insecure)

    publish = _single(Calls.publish)
    publish_source = _single(Calls.publish_source)
    get_flow = _single(Calls.get_flow)
    flows = _paged(Calls.flows)
    start = _single(Calls.start)
    run = _single(Calls.run)
    get_run = _single(Calls.get_run)
    wait = _single(Calls.wait)
    runs = _paged(Calls.runs)
    steps = _paged(Calls.steps)
    iterations = _paged(Calls.iterations)
    logs = _paged(Calls.logs)
    watch = _streamed(Calls.watch)
    cancel = _single(Calls.cancel)
    resume = _single(Calls.resume)
    replay = _single(Calls.replay)
    approve = _single(Calls.approve)
    reconcile = _single(Calls.reconcile)
    executors = _paged(Calls.executors)
    queued = _single(Calls.queued)
    _result_page = _single(Calls.result_page)

    async def backup(self, file: str | os.PathLike[str]) -> int:
        """Copies the server's database to a new file, and returns its size."""
        retries = Retries(self._patience)
        while True:
            try:
                with new_private_file(Path(file)) as copy:
                    async for part in self._stub.Backup(BackupRequest(), metadata=self._metadata):
                        await asyncio.to_thread(copy.write, part.chunk)
                    # Leaves next to nothing for the last sync, which blocks the loop.
                    await asyncio.to_thread(os.fsync, copy.fileno())
                    return copy.tell()
            except grpc.RpcError as error:
                await self._before_retry(retries.pause_after(error))

    async def close(self) -> None:
        await self._channel.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    def _connect(
        self, address: str, token: str | None, tls: transport.Tls | None, insecure: bool
    ) -> None:
        self._metadata = endpoint.metadata(token)
        self._patience.address = address
        self._channel = transport.open_channel(address, tls, insecure, endpoint.OPTIONS)
        self._stub = OrchestratorStub(self._channel)

    async def _before_retry(self, pause: float) -> None:
        """A subclass whose server can move calls `_connect` from here."""
        await asyncio.sleep(pause)

    async def _send(self, call: Call[Any]) -> Any:
        retries = Retries(self._patience)
        while True:
            try:
                answer = await getattr(self._stub, call.method)(
                    call.request, metadata=self._metadata, timeout=call.time_left()
                )
            except grpc.RpcError as error:
                await self._before_retry(retries.pause_after(error))
            else:
                retries.answered()
                return answer
