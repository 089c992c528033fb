"""Which executors and nodes are up, and how busy."""

from aiohttp import web

from surefoot_console.api import API
from surefoot_console.templating import render


async def page(request: web.Request) -> web.Response:
    api = request.app[API]
    executors = [executor async for executor in api.executors()]
    queued, nodes = await api.queued(), await api.nodes()
    return render(request, "executors.html", executors=executors, queued=queued, nodes=nodes)
