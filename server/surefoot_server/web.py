"""The HTTP side: health, metrics, webhooks and the console."""

import logging
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import asdict

from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.log import server_logger

from surefoot import transport
from surefoot_server import data
from surefoot_server.engine.ports import StoreUnavailable
from surefoot_server.http_listener import Listener
from surefoot_server.problems import Refused, Unmet, machine_fault, refusal
from surefoot_server.secrets import Secrets
from surefoot_server.settings import Settings
from surefoot_server.telemetry.metrics import Metrics
from surefoot_server.triggers.deliveries import Delivery, fields
from surefoot_server.triggers.webhooks import Webhooks

_STATUSES = {
    "unauthenticated": 401,
    "forbidden": 403,
    "unknown_flow": 404,
    "too_large": 413,
    "overloaded": 429,
    "disk_full": 503,
    "database_unavailable": 503,
    "server_unavailable": 503,
}


class Routes:
    def __init__(
        self,
        webhooks: Webhooks,
        metrics: Metrics,
        check_metrics: Callable[[dict[str, str]], Awaitable[None]],
        secrets: Secrets,
        trouble: Callable[[], str | None],
    ) -> None:
        self._webhooks = webhooks
        self._metrics = metrics
        self._check_metrics = check_metrics
        self._secrets = secrets
        self._trouble = trouble

    def add_to(self, app: web.Application) -> web.Application:
        app.router.add_get("/healthz", self._health)
        app.router.add_get("/metrics", self._scrape)
        app.router.add_post("/hooks/{name}", self._hook)
        return app

    async def _health(self, request: web.Request) -> web.Response:
        trouble = self._trouble()
        return web.Response(text=f"{trouble or 'ok'}\n", status=503 if trouble else 200)

    async def _scrape(self, request: web.Request) -> web.Response:
        try:
            await self._check_metrics(_headers(request))
        except StoreUnavailable as failure:
            return _refuse(failure.refusal("the token cannot be checked"))
        except Refused as refused:
            return _refuse(refused)
        body, content_type = await self._metrics.render()
        return web.Response(body=body, headers={"Content-Type": content_type})

    async def _hook(self, request: web.Request) -> web.Response:
        try:
            body = await request.clone(client_max_size=data.MAX_BYTES).read()
            delivery = Delivery(_headers(request), fields(request.query.items()), body)
            answer = await self._webhooks.deliver(request.match_info["name"], delivery)
        except web.HTTPRequestEntityTooLarge:
            return _refuse(refusal("too_large", "the body is above the limit of 32 MiB"))
        except (web.RequestPayloadError, ConnectionError):
            message = "the body cannot be read: it is cut short, or not in its Content-Encoding"
            return _refuse(refusal("invalid_request", message))
        except StoreUnavailable as failure:
            return _refuse(failure.refusal("the run was not accepted"))
        except (OSError, MemoryError) as error:
            return _refuse(machine_fault(error))
        except Refused as refused:
            return _refuse(refused.masked(self._secrets.mask_text))
        return web.json_response(text=answer.json, status=answer.status)


@asynccontextmanager
async def serving(
    app: web.Application, settings: Settings, most_connections: int
) -> AsyncIterator[str]:
    """Yields HOST:PORT, with the real port in place of 0."""
    assert settings.http
    host, port = transport.check_listen_address(settings.http, settings.tls, settings.insecure)
    server_logger.addFilter(_is_our_fault)
    listener = Listener(most_connections, _ssl_context(settings.tls))
    app.middlewares.insert(0, listener.middleware)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.5, handler_cancellation=False)
    await runner.setup()
    try:
        assert runner.server
        try:
            port = listener.listen(host.strip("[]"), port, runner.server)
        except OSError as error:
            raise ValueError(f"cannot listen on {settings.http}: {error.strerror}") from None
        yield f"{host}:{port}"
    finally:
        await listener.close()
        await runner.cleanup()


def _is_our_fault(record: logging.LogRecord) -> bool:
    """aiohttp logs a malformed request as an error, and quotes it, credentials and all."""
    error = record.exc_info[1] if record.exc_info else None
    return not isinstance(error, HttpProcessingError | web.RequestPayloadError)


def _ssl_context(tls: transport.Tls | None) -> ssl.SSLContext | None:
    if tls is None or tls.cert is None:
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tls.cert, tls.key)
    if tls.ca:
        context.load_verify_locations(tls.ca)
        context.verify_mode = ssl.CERT_REQUIRED
    return context


def _headers(request: web.Request) -> dict[str, str]:
    return {name.lower(): value for name, value in request.headers.items()}


def _refuse(refused: Refused) -> web.Response:
    status = 409 if isinstance(refused, Unmet) else _STATUSES.get(refused.problems[0].code, 400)
    problems = [{key: value for key, value in asdict(p).items() if value} for p in refused.problems]
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    return web.json_response({"problems": problems}, status=status, headers=headers)
