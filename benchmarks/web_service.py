"""The service that the benchmarks call. It answers after `?wait=SECONDS`."""

import asyncio
import sys

import uvloop
from aiohttp import web
from workloads import TOTAL

ORDER = {"total": TOTAL, "lines": [{"sku": sku, "price": sku * 1.5} for sku in range(10)]}
PAGE = "<ul>" + "<li><a href='/next'>item</a></li>" * 20


async def order(request: web.Request) -> web.Response:
    await asyncio.sleep(float(request.query.get("wait", 0)))
    return web.json_response(ORDER)


async def page(_request: web.Request) -> web.Response:
    return web.Response(text=PAGE, content_type="text/html")


if __name__ == "__main__":
    app = web.Application()
    app.add_routes([web.route("*", "/orders", order), web.get("/page", page)])
    port, loop = int(sys.argv[1]), uvloop.new_event_loop()
    web.run_app(app, host="127.0.0.1", port=port, access_log=None, backlog=4096, loop=loop)
