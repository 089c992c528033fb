"""The unary calls as JSON over HTTP, in the Connect protocol."""

import asyncio
import base64
import math
from typing import Any

from aiohttp import web
from google.protobuf import json_format

from surefoot import transport
from surefoot.v1 import orchestrator_pb2 as pb
from surefoot_server.api.endpoints import SERVICE, Endpoints
from surefoot_server.api.statuses import details_of
from surefoot_server.problems import Refused, refusal

# By Connect's name for each code.
_STATUSES = {
    "invalid_argument": 400,
    "failed_precondition": 400,
    "unauthenticated": 401,
    "permission_denied": 403,
    "not_found": 404,
    "already_exists": 409,
    "resource_exhausted": 429,
    "internal": 500,
    "unavailable": 503,
    "deadline_exceeded": 504,
}
_JSON = "application/json"
_LOOK_FOR_HANG_UP_EVERY = 5.0


class ConnectRoutes:
    def __init__(self, endpoints: Endpoints) -> None:
        self._endpoints = endpoints

    def add_to(self, app: web.Application) -> None:
        app.router.add_post(f"/{SERVICE.full_name}/{{name}}", self._serve)

    async def _serve(self, request: web.Request) -> web.Response:
        endpoints, name = self._endpoints, request.match_info["name"]
        try:
            headers = [("authorization", request.headers.get("Authorization", ""))]
            await endpoints.identify(name, headers)
            method = SERVICE.methods_by_name.get(name) if name.isascii() else None
            if method is None or method.server_streaming:
                message = "there is no such unary call; those that stream need gRPC"
                return _error(404, "unimplemented", message)
            endpoints.admit(name)
            if request.content_type != _JSON:
                return _error(415, "invalid_argument", f"send `Content-Type: {_JSON}`")
            response = await self._answer(request, name, await _read(request, name))
        except Exception as error:
            return _refuse(endpoints.refusal_for(error))
        if response is None:
            message = "the time ran out, and what was asked for may still happen"
            return _error(504, "deadline_exceeded", message)
        return web.json_response(json_format.MessageToDict(response))

    async def _answer(self, request: web.Request, name: str, message: Any) -> Any:
        """None if the caller's time ran out, or it hung up. Either ends a wait, as in gRPC."""
        left = _timeout(request)
        answer = asyncio.create_task(self._endpoints.unary(name, message))
        try:
            while left > 0 and request.transport and not answer.done():
                await asyncio.wait([answer], timeout=min(left, _LOOK_FOR_HANG_UP_EVERY))
                left -= _LOOK_FOR_HANG_UP_EVERY
            return answer.result() if answer.done() else None
        finally:
            answer.cancel()


async def _read(request: web.Request, name: str) -> Any:
    """An unknown field is refused, since a misspelt filter or option must not be passed over."""
    try:
        body = await request.clone(client_max_size=transport.MAX_MESSAGE_BYTES).read()
        text = body.decode("utf-8-sig").strip() or "{}"
        if not text.startswith("{"):
            raise json_format.ParseError("it must be a JSON object")
        return json_format.Parse(text, getattr(pb, f"{name}Request")())
    except web.HTTPRequestEntityTooLarge:
        raise refusal("too_large", "the body is above the limit of 128 MiB") from None
    except (web.RequestPayloadError, ConnectionError, UnicodeError):
        message = "the body cannot be read: it is cut short, or is not UTF-8"
        raise refusal("invalid_request", message) from None
    except json_format.ParseError as error:
        message = f"the body is not a {name}Request: {' '.join(str(error).split())}"
        hint = 'A field whose name ends in Json holds JSON as text: "{\\"n\\": 1}".'
        raise refusal("invalid_request", message, hint if "json" in message else None) from None


def _timeout(request: web.Request) -> float:
    if (given := request.headers.get("Connect-Timeout-Ms")) is None:
        return math.inf
    if not (given.isascii() and given.isdecimal() and len(given) <= 10):
        raise refusal("invalid_request", "Connect-Timeout-Ms must be a number of milliseconds")
    return int(given) / 1000


def _refuse(refused: Refused) -> web.Response:
    code, message, details = details_of(refused)
    listed = [
        {
            "type": detail.DESCRIPTOR.full_name,
            "value": base64.b64encode(detail.SerializeToString()).decode().rstrip("="),
            "debug": json_format.MessageToDict(detail),
        }
        for detail in details
    ]
    return _error(_STATUSES[code.name.lower()], code.name.lower(), message, details=listed)


def _error(status: int, code: str, message: str, **more: object) -> web.Response:
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    body = {"code": code, "message": message, **more}
    return web.json_response(body, status=status, headers=headers)
