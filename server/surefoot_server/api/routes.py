"""What every call goes through: the token, the decoding, and turning exceptions into statuses."""

import logging
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import aclosing
from typing import Any, NoReturn, TypeAlias

import grpc
from google.protobuf.message import DecodeError
from grpc_health.v1 import health, health_pb2_grpc
from grpc_reflection.v1alpha import reflection, reflection_pb2_grpc

from surefoot import transport
from surefoot.v1 import orchestrator_pb2 as pb
from surefoot_server.api.statuses import status_of
from surefoot_server.engine.exits import Damaged
from surefoot_server.problems import Refused, refusal

logger = logging.getLogger(__name__)

Context: TypeAlias = "grpc.aio.ServicerContext[Any, Any]"

SERVICE = pb.DESCRIPTOR.services_by_name["Orchestrator"]


def new_server(parts: Sequence[object], token: str, checks: Any) -> grpc.aio.Server:
    """`parts` hold a method for each call between them. `checks` is the health service."""
    server = grpc.aio.server(options=transport.SERVER_OPTIONS)
    handlers = {}
    for method in SERVICE.methods:
        (answer,) = [getattr(part, method.name) for part in parts if hasattr(part, method.name)]
        route = _Route(answer, getattr(pb, method.input_type.name), token)
        handlers[method.name] = route.handler(method.server_streaming)
    server.add_generic_rpc_handlers(
        [grpc.method_handlers_generic_handler(SERVICE.full_name, handlers)]
    )
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    reflection_pb2_grpc.add_ServerReflectionServicer_to_server(_Reflection(token), server)  # type: ignore[no-untyped-call]
    return server


class _Route:
    """It takes bytes, since gRPC would report a request that it cannot decode as its own fault."""

    def __init__(self, answer: Callable[[Any], Any], request_type: Any, token: str) -> None:
        self._answer = answer
        self._request_type = request_type
        self._token = token

    def handler(self, streams: bool) -> "grpc.RpcMethodHandler[Any, Any]":
        if streams:
            return grpc.unary_stream_rpc_method_handler(self._stream)
        return grpc.unary_unary_rpc_method_handler(self._unary)

    async def _unary(self, raw: bytes, context: Context) -> bytes:
        try:
            response = await self._answer(self._admit(raw, context))
            return bytes(response.SerializeToString())
        except Exception as error:
            await _abort(context, error)

    async def _stream(self, raw: bytes, context: Context) -> AsyncIterator[bytes]:
        try:
            async with aclosing(self._answer(self._admit(raw, context))) as responses:
                async for response in responses:
                    yield response.SerializeToString()
        except Exception as error:
            await _abort(context, error)

    def _admit(self, raw: bytes, context: Context) -> Any:
        _check_token(context, self._token)
        try:
            return self._request_type.FromString(raw)
        except DecodeError:
            name = self._request_type.DESCRIPTOR.full_name
            raise refusal("invalid_request", f"the request is not a valid {name}") from None


class _Reflection:
    def __init__(self, token: str) -> None:
        names = [SERVICE.full_name, health.SERVICE_NAME, reflection.SERVICE_NAME]
        self._unguarded: Any = reflection.aio.ReflectionServicer(names)
        self._token = token

    async def ServerReflectionInfo(self, requests: Any, context: Context) -> AsyncIterator[Any]:
        try:
            _check_token(context, self._token)
        except Refused as refused:
            await _abort(context, refused)
        async for response in self._unguarded.ServerReflectionInfo(requests, context):
            yield response


def _check_token(context: Context, token: str) -> None:
    if not transport.has_token(context.invocation_metadata(), token):
        hint = "Send `authorization: Bearer TOKEN`. The token is the server's SUREFOOT_TOKEN, "
        hint += "or else in the `token` file of its data folder."
        raise refusal("unauthenticated", "the token is missing or wrong", hint)


async def _abort(context: Context, error: Exception) -> NoReturn:
    if isinstance(error, Damaged):
        error = refusal(error.error.code, error.error.message)
    if not isinstance(error, Refused):
        logger.error("a call failed", exc_info=error)
        error = refusal("internal_error", "the call failed; the server's log says why")
    await context.abort(*status_of(error))
