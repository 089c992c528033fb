"""The asyncio client. Its methods are written once, in `calls`, and sent from here."""

import asyncio
import os
from collections.abc import AsyncGenerator, Iterable, Sequence
from pathlib import Path
from typing import Any, Self, TypeVar

import grpc

from surefoot import endpoint, transport
from surefoot.calls import Calls
from surefoot.files import new_private_file
from surefoot.large import AsyncLargeList
from surefoot.retrying import Retries, RetryPolicy
from surefoot.rpc import Async, Call, Page, PageReader, method_name
from surefoot.v1.orchestrator_pb2 import BackupRequest
from surefoot.v1.orchestrator_pb2_grpc import OrchestratorStub

T = TypeVar("T")


class AsyncClient(Calls, Async):
    """`Client` for asyncio: await its calls, and read its lists with `async for`.

    Make it on the event loop that will use it.
    """

    def __init__(
        self,
        address: str | Sequence[str] | None = None,
        token: str | None = None,
        *,
        tls: transport.Tls | None = None,
        insecure: bool = False,
        connect_timeout: float = 5,
        restart_timeout: float = 120,
    ) -> None:
        addresses = endpoint.addresses(address)
        self._retry_policy = RetryPolicy(addresses, connect_timeout, restart_timeout)
        super().__init__(lambda id, length: AsyncLargeList(id, length, self._result_page))
        # The same methods, which describe a call and do not send it.
        self.calls: Calls = Calls(self._open_large)
        self._channels: list[grpc.aio.Channel] = []
        self._connect(addresses, token, tls, insecure)

    async def page(
        self, listing: Call[Iterable[T]], *, size: int | None = None, token: str = ""
    ) -> Page[T]:
        """Reads one page of a listing, such as `client.calls.runs(flow="invoice")`."""
        reader = PageReader(listing, size, token)
        while True:
            if page := reader.take(await self.send(reader.request)):
                return page

    async def send(self, request: Any) -> Any:
        """Sends a unary request of `surefoot.v1`, with retries, and returns the raw response."""
        return await self._send(Call(request, lambda response: response))

    async def backup(self, file: str | os.PathLike[str]) -> int:
        """Copies the server's database to a new file, and returns its size."""
        retries = Retries(self._retry_policy)
        while True:
            try:
                with new_private_file(Path(file)) as copy:
                    async for part in self._stub.Backup(BackupRequest(), metadata=self._metadata):
                        await asyncio.to_thread(copy.write, part.chunk)
                    # `new_private_file` syncs on the event loop, which is quick after this one.
                    await asyncio.to_thread(os.fsync, copy.fileno())
                    return copy.tell()
            except grpc.RpcError as error:
                await self._before_retry(retries.pause_after(error))

    async def close(self) -> None:
        for channel in self._channels:
            await channel.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    def _connect(
        self, addresses: list[str], token: str | None, tls: transport.Tls | None, insecure: bool
    ) -> None:
        self._bearer = endpoint.metadata(token)
        self._retry_policy.addresses, self._retry_policy.current = addresses, 0
        # Earlier channels stay open: closing one would cancel calls that are about to move.
        channels = [transport.open_channel(it, tls, insecure, endpoint.OPTIONS) for it in addresses]
        self._channels += channels
        self._stubs = [OrchestratorStub(channel) for channel in channels]

    @property
    def _metadata(self) -> tuple[tuple[str, str], ...]:
        return self._bearer

    @property
    def _stub(self) -> Any:
        return self._stubs[self._retry_policy.current]

    async def _before_retry(self, pause: float) -> None:
        """A subclass whose server can move calls `_connect` from here."""
        await asyncio.sleep(pause)

    async def _unary(self, call: Call[T]) -> T:
        return call.read(await self._send(call))

    async def _paged(self, call: Call[Iterable[T]]) -> AsyncGenerator[T, None]:
        while True:
            page = await self._send(call)
            for item in call.read(page):
                yield item
            if not page.next_page_token:
                return
            call.request.page_token = page.next_page_token

    async def _streamed(self, call: Call[T]) -> AsyncGenerator[T, None]:
        retries = Retries(self._retry_policy)
        while True:
            method = getattr(self._stub, method_name(call.request))
            stream = method(call.request, metadata=self._metadata)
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

    async def _send(self, call: Call[Any]) -> Any:
        retries = Retries(self._retry_policy)
        while True:
            try:
                answer = await getattr(self._stub, method_name(call.request))(
                    call.request, metadata=self._metadata, timeout=call.time_left()
                )
            except grpc.RpcError as error:
                await self._before_retry(retries.pause_after(error))
            else:
                retries.answered()
                return answer
