"""The editor's page, and the one that leads to it for a new flow."""

from urllib.parse import quote

from aiohttp import web

from surefoot.v1 import orchestrator_pb2 as pb
from surefoot_console.api import API
from surefoot_console.templating import redirect, render, url_of


async def new_flow(request: web.Request) -> web.Response:
    if name := request.query.get("name", "").strip():
        return redirect(f"/flows/{quote(name, safe='')}/edit")
    url = url_of(request)
    copies = await request.app[API].send(pb.ListWorkingCopiesRequest(page_token=url.get("page")))
    return render(request, "new_flow.html", url=url, copies=copies)


async def editor(request: web.Request) -> web.Response:
    language = await request.app[API].send(pb.GetFlowSchemaRequest())
    return render(request, "editor.html", name=request.match_info["name"], language=language)
