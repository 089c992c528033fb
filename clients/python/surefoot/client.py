"""The blocking client. Its methods are written once, in `calls`, and sent from here."""

import os
import time
from collections.abc import Generator, Iterable, Sequence
from pathlib import Path
from typing import Any, Self, TypeVar

import grpc

from surefoot import endpoint, transport
from surefoot.calls import Calls
from surefoot.files import new_private_file
from surefoot.large import LargeList
from surefoot.retrying import Retries, RetryPolicy
from surefoot.rpc import Blocking, Call, Page, PageReader, method_name
from surefoot.v1.orchestrator_pb2 import BackupRequest
from surefoot.v1.orchestrator_pb2_grpc import OrchestratorStub

T = TypeVar("T")


class Client(Calls, Blocking):
    """A connection to an orchestrator. Threads may share it.

    `address` and `token` default to SUREFOOT_SERVER and SUREFOOT_TOKEN. A call waits
    `connect_timeout` seconds for a server that has never answered, and `restart_timeout` for one
    that has.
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
        self._metadata = endpoint.metadata(token)
        self._retry_policy = RetryPolicy(addresses, connect_timeout, restart_timeout)
        super().__init__(lambda id, length: LargeList(id, length, self._result_page))
        # The same methods, which describe a call and do not send it.
        self.calls: Calls = Calls(self._open_large)
        self._channels = [
            transport.open_sync_channel(it, tls, insecure, endpoint.OPTIONS) for it in addresses
        ]
        self._stubs = [OrchestratorStub(channel) for channel in self._channels]

    def page(
        self, listing: Call[Iterable[T]], *, size: int | None = None, token: str = ""
    ) -> Page[T]:
        """Reads one page of a listing, such as `client.calls.runs(flow="invoice")`."""
        reader = PageReader(listing, size, token)
        while True:
            if page := reader.take(self.send(reader.request)):
                return page

    def send(self, request: Any) -> Any:
        """Sends a unary request of `surefoot.v1`, with retries, and returns the raw response."""
        return self._send(Call(request, lambda response: response))

    def backup(self, file: str | os.PathLike[str]) -> int:
        """Copies the server's database to a new file, and returns its size."""
        retries = Retries(self._retry_policy)
        while True:
            try:
                with new_private_file(Path(file)) as copy:
                    for part in self._stub.Backup(BackupRequest(), metadata=self._metadata):
                        copy.write(part.chunk)
                    return copy.tell()
            except grpc.RpcError as error:
                time.sleep(retries.pause_after(error))

    def close(self) -> None:
        for channel in self._channels:
            channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def _stub(self) -> Any:
        return self._stubs[self._retry_policy.current]

    def _unary(self, call: Call[T]) -> T:
        return call.read(self._send(call))

    def _paged(self, call: Call[Iterable[T]]) -> Generator[T, None, None]:
        while True:
            page = self._send(call)
            yield from call.read(page)
            if not page.next_page_token:
                return
            call.request.page_token = page.next_page_token

    def _streamed(self, call: Call[T]) -> Generator[T, None, None]:
        retries = Retries(self._retry_policy)
        while True:
            method = getattr(self._stub, method_name(call.request))
            stream = method(call.request, metadata=self._metadata)
            try:
                for message in stream:
                    retries.answered()
                    call.request.cursor = message.cursor
                    yield call.read(message)
                return
            except grpc.RpcError as error:
                time.sleep(retries.pause_after(error))
            finally:
                stream.cancel()

    def _send(self, call: Call[Any]) -> Any:
        retries = Retries(self._retry_policy)
        while True:
            try:
                answer = getattr(self._stub, method_name(call.request))(
                    call.request, metadata=self._metadata, timeout=call.time_left()
                )
            except grpc.RpcError as error:
                time.sleep(retries.pause_after(error))
            else:
                retries.answered()
                return answer
