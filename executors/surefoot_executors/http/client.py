"""Sends a request once, follows its redirects, and keeps the attempt's effect up to date."""

import asyncio
import base64
import os
from collections.abc import Container
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import partial
from http.client import responses
from types import SimpleNamespace
from typing import Any

import aiohttp

from surefoot_executors.http.guard import Network, open_socket
from surefoot_executors.http.messages import Request, Response, as_text
from surefoot_executors.kit import Attempt, Failure, UnusableOutput

MAX_BODY = 32 * 2**20
MAX_ERROR_BODY = 64 * 2**10
MAX_HEADER = 64 * 2**10
MAX_REDIRECTS = 10
REDIRECTS = (301, 302, 303, 307, 308)
CONNECT_SECONDS = 30
# Shorter than the time after which common servers close an idle connection.
KEEP_ALIVE_SECONDS = 1

_sessions: dict[tuple[object, ...], aiohttp.ClientSession] = {}


async def fetch(
    request: Request, attempt: Attempt, *, code: str, accept_status: Container[int] = ()
) -> Response:
    """The final answer to `request`. Anything else is a Failure with this `code`."""
    # A redirect often says that a write succeeded, so no later failure shows that it did not.
    writes, in_doubt = not request.only_reads, False
    for _ in range(MAX_REDIRECTS + 1):
        try:
            async with await _send(request, attempt) as reply:
                redirects = reply.status in REDIRECTS and "location" in reply.headers
                failed = reply.status >= 400 and reply.status not in accept_status
                limit = MAX_ERROR_BODY if failed or redirects else MAX_BODY
                content = await _read(reply, limit)
        except aiohttp.ClientError as error:
            cause, retryable = _explain(error)
            message = f"{request} failed: {cause}"
            raise Failure(code, message, retryable=retryable, effect=attempt.effect) from None

        in_doubt |= (redirects and writes) or reply.status in (502, 504)
        attempt.effect = "unknown" if in_doubt else "possible"
        if failed:
            raise _refusal(code, request, _response(reply, bytes(content)), attempt)
        if not redirects:
            if len(content) > MAX_BODY:
                message = f"the answer to {request} is larger than the limit of 32 MiB"
                raise UnusableOutput("result_too_large", message)
            return _response(reply, bytes(content))
        try:
            request = request.redirected(reply.status, reply.headers["location"])
        except ValueError as error:
            message = f"{request} was redirected to a URL that {error}"
            raise Failure(code, message, effect=attempt.effect) from None
    message = f"{request} was redirected more than {MAX_REDIRECTS} times"
    raise Failure(code, message, effect=attempt.effect)


async def close_sessions() -> None:
    loop = asyncio.get_running_loop()
    for key in [key for key in _sessions if key[0] is loop]:
        await _sessions.pop(key).close()


async def _send(request: Request, attempt: Attempt) -> aiohttp.ClientResponse:
    headers = {name: as_text(value) for name, value in request.headers.items() if value is not None}
    headers.pop("content-length", None)  # A wrong one would cut the body short.
    url = request.url
    if url.user or url.password:
        login = base64.b64encode(f"{url.user or ''}:{url.password or ''}".encode())
        headers.setdefault("authorization", f"Basic {login.decode()}")
    if attempt.traceparent:
        headers.setdefault("traceparent", attempt.traceparent)
    # A server may be closing an idle connection as a request arrives on it, and nothing then
    # tells whether it was read. So a write gets a connection of its own.
    session = _session(tuple(attempt.settings.deny), keep_alive=request.only_reads)
    return await session.request(
        request.method,
        url.with_user(None),
        headers=headers,
        data=request.content,
        allow_redirects=False,
        trace_request_ctx={"attempt": attempt},
    )


def _session(deny: tuple[Network, ...], *, keep_alive: bool) -> aiohttp.ClientSession:
    key = (asyncio.get_running_loop(), deny, keep_alive)
    if key not in _sessions:
        trace = aiohttp.TraceConfig()
        trace.on_request_headers_sent.append(_mark_sent)
        _sessions[key] = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(
                limit=0,
                force_close=not keep_alive,
                keepalive_timeout=KEEP_ALIVE_SECONDS if keep_alive else None,
                socket_factory=partial(open_socket, deny),
            ),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"user-agent": "Surefoot"},
            max_field_size=MAX_HEADER,
            max_line_size=MAX_HEADER,
            middlewares=[_never_resend],
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=CONNECT_SECONDS),
            trace_configs=[trace],
        )
    return _sessions[key]


async def _mark_sent(_session: object, context: SimpleNamespace, _headers: object) -> None:
    context.trace_request_ctx["attempt"].effect = "unknown"


async def _never_resend(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """aiohttp resends an idempotent request after these errors, so it is shown another."""
    try:
        return await send(request)
    except aiohttp.ClientConnectorError:
        raise
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        raise aiohttp.ClientConnectionError from error


async def _read(reply: aiohttp.ClientResponse, limit: int) -> bytearray:
    """The decompressed body, or just over `limit` bytes of it."""
    content = bytearray()
    async for chunk in reply.content.iter_chunked(64 * 2**10):
        content += chunk
        if len(content) > limit:
            reply.close()
            break
    return content


def _response(reply: aiohttp.ClientResponse, content: bytes) -> Response:
    values: dict[str, list[str]] = {}
    for name, value in reply.raw_headers:
        values.setdefault(name.decode().lower(), []).append(value.decode(errors="replace"))
    # Cookies hold commas of their own, so they cannot be joined as other headers are.
    headers: dict[str, Any] = {
        name: each if name == "set-cookie" else ", ".join(each) for name, each in values.items()
    }
    return Response(reply.url, reply.status, headers, reply.content_type, reply.charset, content)


def _refusal(code: str, request: Request, response: Response, attempt: Attempt) -> Failure:
    status = response.status
    if len(response.content) > MAX_ERROR_BODY:
        start = response.content[:MAX_ERROR_BODY].decode(errors="replace")
        details = {"status": status, "body": start, "body_cut": True}
    else:
        details = {"status": status, "body": response.body(attempt)}
    return Failure(
        code,
        f"{request} answered {status} {responses.get(status, '')}".rstrip(),
        details=details,
        retryable=status in (408, 429) or (status >= 500 and status != 501),
        retry_after=_retry_after(response.headers.get("retry-after", "").strip()),
        effect=attempt.effect,
    )


def _retry_after(value: str) -> float | None:
    """Reads a number of seconds or an HTTP date."""
    try:
        if value.isdecimal():
            seconds = float(value)
        else:
            due = parsedate_to_datetime(value)
            seconds = (due.replace(tzinfo=due.tzinfo or UTC) - datetime.now(UTC)).total_seconds()
    except (ValueError, OverflowError):
        return None
    return max(seconds, 0)


def _explain(error: aiohttp.ClientError) -> tuple[str, bool]:
    """The cause, and whether it may pass. aiohttp's own messages quote the whole URL."""
    match error:
        case aiohttp.ClientConnectorCertificateError():
            return f"the certificate is not trusted: {error.certificate_error}", False
        case aiohttp.ClientConnectorSSLError():
            return f"TLS failed: {error.os_error}", True
        case aiohttp.ClientConnectorDNSError():
            return f"the host name was not found: {error.strerror}", True
        case aiohttp.ClientConnectorError(os_error=PermissionError()):
            return str(error.strerror), False
        case aiohttp.ClientConnectorError():
            return f"cannot connect: {os.strerror(error.errno) if error.errno else error}", True
        case aiohttp.ConnectionTimeoutError():
            return f"cannot connect within {CONNECT_SECONDS} s", True
        case aiohttp.InvalidURL():
            return "the URL has an invalid host", False
        case aiohttp.ClientResponseError():
            return "the answer is not valid HTTP, or its encoding is not supported", True
        case aiohttp.ClientPayloadError():
            return "the answer's body was cut short or cannot be decompressed", True
    return "the connection was lost before an answer came", True
