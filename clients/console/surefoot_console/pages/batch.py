"""How far a batch has got, and stopping it."""

from aiohttp import web

from surefoot_console import forms
from surefoot_console.api import API
from surefoot_console.templating import redirect, render, url_of


async def page(request: web.Request) -> web.Response:
    api, url = request.app[API], url_of(request)
    batch = await api.get_batch(request.match_info["id"])
    listing = api.calls.batch_runs(batch.id, refused_only=True)
    refused = await api.page(listing, size=50, token=url.get("page"))
    return render(request, "batch.html", url=url, batch=batch, refused=refused)


async def stop(request: web.Request) -> web.Response:
    request_id = forms.request_id(request, await forms.read(request))
    await request.app[API].stop_batch(request.match_info["id"], request_id=request_id)
    return redirect(url_of(request))
