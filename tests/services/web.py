"""HTTP servers on loopback that record each request and answer, or misbehave, as told."""

import asyncio
import json
from contextlib import asynccontextmanager
from dataclasses import dataclass

import pytest
from aiohttp import web
from multidict import CIMultiDictProxy


@dataclass
class Seen:
    method: str
    target: str  # The path and query, exactly as sent.
    headers: CIMultiDictProxy
    body: bytes
    client_port: int

    def json(self):
        return json.loads(self.body)


class Site:
    def __init__(self):
        self.port = 0
        self.url = ""
        self.requests = []
        self.asked = asyncio.Event()
        self._routes = {}

    def route(self, path, handler):
        """Serves `path` with an aiohttp handler, and returns its URL. Other paths answer `ok`."""
        self._routes[path] = handler
        return self.url + path

    async def _handle(self, request):
        client_port = request.transport.get_extra_info("peername")[1]
        body = await request.read()
        self.requests.append(
            Seen(request.method, request.raw_path, request.headers, body, client_port)
        )
        self.asked.set()
        return await self._routes.get(request.path, answer("ok"))(request)


def answer(body=b"", content_type="text/plain", *, status=200, headers=()):
    async def handler(request):
        content = body.encode() if isinstance(body, str) else body
        all_headers = [("Content-Type", content_type), *headers]
        return web.Response(body=content, status=status, headers=all_headers)

    return handler


def answer_json(value, **options):
    return answer(json.dumps(value), "application/json", **options)


def redirect(location, status=302):
    return answer(status=status, headers=[("Location", location)])


async def echo(request):
    return await answer(await request.read(), request.headers["Content-Type"])(request)


async def stall(request):
    await asyncio.Event().wait()


async def drop(request):
    request.transport.abort()
    return web.Response()


async def drop_in_body(request):
    response = web.StreamResponse(headers={"Content-Length": "100"})
    await response.prepare(request)
    await response.write(b"half")
    request.transport.close()
    return response


def endless(chunk, *, pause=0):
    """A body with no end: a flood, or with a pause, a drip."""

    async def handler(request):
        response = web.StreamResponse(headers={"Content-Type": "text/plain"})
        await response.prepare(request)
        while not request.transport.is_closing():
            await response.write(chunk)
            await asyncio.sleep(pause)
        return response

    return handler


@asynccontextmanager
async def serving_site(tls=None):
    site = Site()
    app = web.Application(client_max_size=64 * 2**20)
    app.router.add_route("*", "/{path:.*}", site._handle)
    runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.01, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
    site.port = runner.addresses[0][1]
    site.url = f"{'https' if tls else 'http'}://127.0.0.1:{site.port}"
    try:
        yield site
    finally:
        await runner.cleanup()


@pytest.fixture
async def site():
    async with serving_site() as site:
        yield site
