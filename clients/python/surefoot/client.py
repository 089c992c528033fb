"""The blocking client. Its methods are written once, in `calls`, and sent from here."""

import os
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from functools import wraps
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

import grpc

from surefoot import endpoint, transport
from surefoot.calls import Call, Calls
from surefoot.errors import InvalidRequest
from surefoot.files import new_private_file
from surefoot.large import LargeList
from surefoot.retrying import Patience, Retries
from surefoot.v1.orchestrator_pb2 import BackupRequest
from surefoot.v1.orchestrator_pb2_grpc import OrchestratorStub

P = ParamSpec("P")
T = TypeVar("T")


def _single(
    build: Callable[Concatenate[Calls, P], Call[T]],
) -> Callable[Concatenate["Client", P], T]:
    @wraps(build)
    def method(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> T:
        call = build(self._calls, *args, **kwargs)
        while True:
            try:
                return call.read(self._send(call))
            except InvalidRequest as refusal:
                if not (call.mend and call.mend(refusal)):
                    raise

    return method


def _paged(
    build: Callable[Concatenate[Calls, P], Call[Iterable[T]]],
) -> Callable[Concatenate["Client", P], Iterator[T]]:
    @wraps(build)
    def method(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> Iterator[T]:
        call = build(self._calls, *args, **kwargs)
        while True:
            page = self._send(call)
            yield from call.read(page)
            if not page.next_page_token:
                return
            call.request.page_token = page.next_page_token

    return method


def _streamed(
    build: Callable[Concatenate[Calls, P], Call[T]],
) -> Callable[Concatenate["Client", P], Generator[T, None, None]]:
    @wraps(build)
    def method(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> Generator[T, None, None]:
        call = build(self._calls, *args, **kwargs)
        retries = Retries(self._patience)
        while True:
            stream = getattr(self._stub, call.method)(call.request, metadata=self._metadata)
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

    return method


class Client:
    """A connection to an orchestrator. Threads may share it.

    `address` and `token` default to SUREFOOT_SERVER and SUREFOOT_TOKEN. A call waits
    `connect_timeout` seconds for a server that has never answered, and `restart_timeout` for one
    that has.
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
        self._metadata = endpoint.metadata(token)
        self._patience = Patience(address, connect_timeout, restart_timeout)
        self._calls = Calls(lambda id, length: LargeList(id, length, self._result_page))
        self._channel = transport.open_sync_channel(address, tls, insecure, endpoint.OPTIONS)
        self._stub = OrchestratorStub(self._channel)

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

    def backup(self, file: str | os.PathLike[str]) -> int:
        """Copies the server's database to a new file, and returns its size."""
        retries = Retries(self._patience)
        while True:
            try:
                with new_private_file(Path(file)) as copy:
                    for part in self._stub.Backup(BackupRequest(), metadata=self._metadata):
                        copy.write(part.chunk)
                    return copy.tell()
            except grpc.RpcError as error:
                time.sleep(retries.pause_after(error))

    def close(self) -> None:
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _send(self, call: Call[Any]) -> Any:
        retries = Retries(self._patience)
        while True:
            try:
                answer = getattr(self._stub, call.method)(
                    call.request, metadata=self._metadata, timeout=call.time_left()
                )
            except grpc.RpcError as error:
                time.sleep(retries.pause_after(error))
            else:
                retries.answered()
                return answer
