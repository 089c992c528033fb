"""The calls over gRPC."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing
from functools import partial
from typing import Any, NoReturn, TypeAlias

import grpc
from google.protobuf.message import DecodeError
from grpc_health.v1 import health, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from surefoot import transport
from surefoot.v1 import orchestrator_pb2 as pb
from surefoot_server.api.endpoints import SERVICE, Endpoints
from surefoot_server.api.statuses import status_of
from surefoot_server.problems import Refused, refusal

Context: TypeAlias = "grpc.aio.ServicerContext[Any, Any]"
Handler: TypeAlias = "grpc.RpcMethodHandler[Any, Any]"

_PREFIX = f"/{SERVICE.full_name}/"


def new_server(endpoints: Endpoints, checks: Any) -> grpc.aio.Server:
    """`checks` is the health service."""
    server = grpc.aio.server(interceptors=[_Guard(endpoints)], options=transport.SERVER_OPTIONS)
    handlers = {
        method.name: _Route(endpoints, method.name).handler(method.server_streaming)
        for method in SERVICE.methods
    }
    server.add_generic_rpc_handlers(
        [grpc.method_handlers_generic_handler(SERVICE.full_name, handlers)]
    )
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    names = [SERVICE.full_name, health.SERVICE_NAME, reflection.SERVICE_NAME]
    reflection.enable_server_reflection(names, server)
    return server


class _Guard(grpc.aio.ServerInterceptor):
    """Turns a stranger away from all but health, before its request takes up any memory.

    gRPC runs the handler in the interceptor's context, so the handler sees the caller.
    """

    def __init__(self, endpoints: Endpoints) -> None:
        self._endpoints = endpoints

    async def intercept_service(
        self, find: Callable[[Any], Awaitable[Any]], call: grpc.HandlerCallDetails
    ) -> Any:
        if not call.method.startswith(f"/{health.SERVICE_NAME}/"):
            try:
                name = call.method.removeprefix(_PREFIX)
                await self._endpoints.identify(name, call.invocation_metadata)
                if name in SERVICE.methods_by_name:
                    self._endpoints.admit(name)
            except Exception as error:
                refused = self._endpoints.refusal_for(error)
                return grpc.stream_stream_rpc_method_handler(partial(_turn_away, refused))
        return await find(call)


async def _turn_away(refused: Refused, unread: object, context: Context) -> NoReturn:
    await context.abort(*status_of(refused))


class _Route:
    """It takes bytes, since gRPC would report a request that it cannot decode as its own fault."""

    def __init__(self, endpoints: Endpoints, name: str) -> None:
        self._endpoints = endpoints
        self._name = name
        self._request_type = getattr(pb, f"{name}Request")

    def handler(self, streams: bool) -> Handler:
        if streams:
            return grpc.unary_stream_rpc_method_handler(self._stream)
        return grpc.unary_unary_rpc_method_handler(self._unary)

    async def _unary(self, raw: bytes, context: Context) -> bytes:
        try:
            response = await self._endpoints.unary(self._name, self._decode(raw))
            return bytes(response.SerializeToString())
        except Exception as error:
            await context.abort(*status_of(self._endpoints.refusal_for(error)))

    async def _stream(self, raw: bytes, context: Context) -> AsyncIterator[bytes]:
        try:
            async with aclosing(self._endpoints.stream(self._name, self._decode(raw))) as responses:
                async for response in responses:
                    yield response.SerializeToString()
        except Exception as error:
            await context.abort(*status_of(self._endpoints.refusal_for(error)))

    def _decode(self, raw: bytes) -> Any:
        try:
            return self._request_type.FromString(raw)
        except DecodeError:
            name = self._request_type.DESCRIPTOR.full_name
            raise refusal("invalid_request", f"the request is not a valid {name}") from None
