"""What every call goes through: the token, the decoding, and turning exceptions into statuses."""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import aclosing
from typing import Any, NoReturn, TypeAlias

import grpc
from google.protobuf.message import DecodeError
from grpc_health.v1 import health, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from surefoot import transport
from surefoot.v1 import orchestrator_pb2 as pb
from surefoot_server.api.statuses import status_of
from surefoot_server.engine.ports import Damaged, NewerData, StoreUnavailable
from surefoot_server.problems import Refused, refusal
from surefoot_server.secrets import Secrets

logger = logging.getLogger(__name__)

Context: TypeAlias = "grpc.aio.ServicerContext[Any, Any]"
Handler: TypeAlias = "grpc.RpcMethodHandler[Any, Any]"

SERVICE = pb.DESCRIPTOR.services_by_name["Orchestrator"]


def new_server(
    parts: Sequence[object], token: str, checks: Any, secrets: Secrets
) -> grpc.aio.Server:
    """`parts` hold a method for each call between them. `checks` is the health service."""
    server = grpc.aio.server(interceptors=[_Guard(token)], options=transport.SERVER_OPTIONS)
    handlers = {}
    for method in SERVICE.methods:
        (answer,) = [getattr(part, method.name) for part in parts if hasattr(part, method.name)]
        route = _Route(answer, getattr(pb, method.input_type.name), secrets)
        handlers[method.name] = route.handler(method.server_streaming)
    server.add_generic_rpc_handlers(
        [grpc.method_handlers_generic_handler(SERVICE.full_name, handlers)]
    )
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    names = [SERVICE.full_name, health.SERVICE_NAME, reflection.SERVICE_NAME]
    reflection.enable_server_reflection(names, server)
    return server


class _Guard(grpc.aio.ServerInterceptor):
    """Turns a stranger away from all but health, before its request takes up any memory."""

    def __init__(self, token: str) -> None:
        self._token = token

    async def intercept_service(
        self, find: Callable[[Any], Awaitable[Any]], call: grpc.HandlerCallDetails
    ) -> Any:
        is_health = call.method.startswith(f"/{health.SERVICE_NAME}/")
        if is_health or transport.has_token(call.invocation_metadata, self._token):
            return await find(call)
        return grpc.stream_stream_rpc_method_handler(self._turn_away)

    async def _turn_away(self, unread: object, context: Context) -> NoReturn:
        hint = "Send `authorization: Bearer TOKEN`. The token is the server's SUREFOOT_TOKEN, "
        hint += "or else in the `token` file of its data folder."
        refused = refusal("unauthenticated", "the token is missing or wrong", hint)
        await context.abort(*status_of(refused))


class _Route:
    """It takes bytes, since gRPC would report a request that it cannot decode as its own fault."""

    def __init__(self, answer: Callable[[Any], Any], request_type: Any, secrets: Secrets) -> None:
        self._answer = answer
        self._request_type = request_type
        self._secrets = secrets

    def handler(self, streams: bool) -> Handler:
        if streams:
            return grpc.unary_stream_rpc_method_handler(self._stream)
        return grpc.unary_unary_rpc_method_handler(self._unary)

    async def _unary(self, raw: bytes, context: Context) -> bytes:
        try:
            response = await self._answer(self._decode(raw))
            return bytes(response.SerializeToString())
        except Exception as error:
            await self._abort(context, error)

    async def _stream(self, raw: bytes, context: Context) -> AsyncIterator[bytes]:
        try:
            async with aclosing(self._answer(self._decode(raw))) as responses:
                async for response in responses:
                    yield response.SerializeToString()
        except Exception as error:
            await self._abort(context, error)

    def _decode(self, raw: bytes) -> Any:
        try:
            return self._request_type.FromString(raw)
        except DecodeError:
            name = self._request_type.DESCRIPTOR.full_name
            raise refusal("invalid_request", f"the request is not a valid {name}") from None

    async def _abort(self, context: Context, error: Exception) -> NoReturn:
        if isinstance(error, Damaged):
            error = refusal(error.error.code, error.error.message)
        elif isinstance(error, NewerData):
            error = refusal(error.code, f"the run cannot be opened: {error.message}", error.hint)
        elif isinstance(error, StoreUnavailable):
            error = error.refusal("nothing was changed")
        if not isinstance(error, Refused):
            logger.error("a call failed", exc_info=error)
            error = refusal("internal_error", "the call failed; the server's log says why")
        await context.abort(*status_of(error.masked(self._secrets.mask_text)))
