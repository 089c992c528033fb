"""Sends one request once, and marks the moment from which it may have had an effect."""

import asyncio
import base64
import os
from functools import partial
from types import SimpleNamespace
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

import aiohttp

from surefoot_executors.http.guard import Network, check_proxied, open_socket
from surefoot_executors.http.messages import HeaderValues, Request
from surefoot_executors.kit import Attempt

MAX_HEADER = 64 * 2**10
CONNECT_SECONDS = 30
# Shorter than the time after which common servers close an idle connection.
KEEP_ALIVE_SECONDS = 1

_sessions: dict[tuple[object, ...], aiohttp.ClientSession] = {}


async def send(request: Request, attempt: Attempt) -> aiohttp.ClientResponse:
    """Raises aiohttp.ClientError, or PermissionError for a denied address."""
    url, deny, proxy = request.url, tuple(attempt.settings.deny), attempt.settings.proxy
    if proxy and proxy_bypass_environment(f"{url.raw_host}:{url.port}"):
        proxy = None
    if proxy:
        await check_proxied(url.raw_host or "", deny)
    headers = _headers(request, attempt)
    # A server may be closing an idle connection as a request arrives on it, and nothing then
    # tells whether it was read. So a write that cannot be repeated gets a connection of its own.
    keep_alive = request.only_reads or attempt.idempotent
    return await _session(deny, proxy, keep_alive=keep_alive).request(
        request.method,
        url.with_user(None),
        headers={name: value for name, value in headers.items() if value is not None},
        skip_auto_headers=[name for name, value in headers.items() if value is None] or None,
        data=request.content,
        allow_redirects=False,
        trace_request_ctx={"attempt": attempt},
    )


async def close_sessions() -> None:
    loop = asyncio.get_running_loop()
    for key in [key for key in _sessions if key[0] is loop]:
        await _sessions.pop(key).close()


def basic_authorization(user: str, password: str) -> str:
    return f"Basic {base64.b64encode(f'{user}:{password}'.encode()).decode()}"


def explain(error: aiohttp.ClientError | PermissionError) -> tuple[str, bool]:
    """The cause, and whether it may pass. aiohttp's own messages quote the whole URL."""
    match error:
        case aiohttp.ClientConnectorCertificateError():
            advice = "If its authority is a private one, name that in SSL_CERT_FILE"
            return f"the certificate is not trusted: {error.certificate_error}. {advice}", False
        case aiohttp.ClientConnectorSSLError():
            return f"TLS failed: {error.os_error}", True
        case aiohttp.ClientConnectorDNSError():
            return f"the host name {error.host} was not found: {error.strerror}", True
        case PermissionError() | aiohttp.ClientConnectorError(os_error=PermissionError()):
            return str(error.strerror), False
        case aiohttp.ClientConnectorError():
            to = " to the proxy" if isinstance(error, aiohttp.ClientProxyConnectionError) else ""
            return f"cannot connect{to}: {os.strerror(error.errno) if error.errno else error}", True
        case aiohttp.ConnectionTimeoutError():
            return f"cannot connect within {CONNECT_SECONDS} s", True
        case aiohttp.InvalidURL():
            return "the URL has an invalid host", False
        case aiohttp.ClientHttpProxyError():
            return f"the proxy answered {error.status}", error.status == 429 or error.status >= 500
        case aiohttp.ClientResponseError():
            return "the answer is not valid HTTP", True
        case aiohttp.ClientPayloadError():
            return "the answer's body was cut short", True
    return "the connection was lost before an answer came", True


def _headers(request: Request, attempt: Attempt) -> HeaderValues:
    headers: HeaderValues = {"user-agent": "Surefoot"}
    if request.content is None and not request.only_reads:
        headers["content-type"] = None  # aiohttp would add one, which some servers refuse.
    if request.url.user or request.url.password:
        login = request.url.user or "", request.url.password or ""
        headers["authorization"] = basic_authorization(*login)
    if attempt.traceparent:
        headers["traceparent"] = attempt.traceparent
    if request.headers.get("range"):  # A part of a compressed body could not be read.
        headers["accept-encoding"] = "identity"
    headers |= request.headers
    for name in ("content-length", "transfer-encoding"):  # A wrong one would garble the body.
        headers.pop(name, None)
    return headers


def _session(
    deny: tuple[Network, ...], proxy: str | None, *, keep_alive: bool
) -> aiohttp.ClientSession:
    key = (asyncio.get_running_loop(), deny, proxy, keep_alive)
    if key not in _sessions:
        trace = aiohttp.TraceConfig()
        trace.on_request_headers_sent.append(_mark_sent)
        _sessions[key] = aiohttp.ClientSession(
            auto_decompress=False,
            connector=aiohttp.TCPConnector(
                limit=0,
                force_close=not keep_alive,
                keepalive_timeout=KEEP_ALIVE_SECONDS if keep_alive else None,
                # The operator chose the proxy, so it may lie in a denied network.
                socket_factory=None if proxy else partial(open_socket, deny),
            ),
            cookie_jar=aiohttp.DummyCookieJar(),
            max_field_size=MAX_HEADER,
            max_line_size=MAX_HEADER,
            middlewares=[_never_resend],
            proxy=proxy,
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
