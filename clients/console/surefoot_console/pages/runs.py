"""The list of runs."""

from aiohttp import web

from surefoot.errors import Forbidden, NotFound
from surefoot_console.api import API, Api
from surefoot_console.auth import may
from surefoot_console.templating import render, url_of

PAGE_SIZE = 50
_STATUSES = (
    *("queued", "running", "waiting", "outcome_unknown", "success"),
    *("completed_with_errors", "skipped", "failed", "cancelled"),
)


async def page(request: web.Request) -> web.Response:
    api, url = request.app[API], url_of(request)
    name = url.get("flow").strip()
    is_whole = bool(name) and await _is_flow(api, name)
    listing = api.calls.runs(
        flow=name if is_whole else None,
        flow_contains="" if is_whole else name,
        status=url.get("status"),
    )
    return render(
        request,
        "runs.html",
        url=url,
        runs=await api.page(listing, size=PAGE_SIZE, token=url.get("page")),
        statuses=_STATUSES,
        flows=(await api.page(api.calls.flows(), size=200)).items
        if may(request, "ListFlows")
        else [],
    )


async def _is_flow(api: Api, name: str) -> bool:
    try:
        return bool(await api.get_flow(name, brief=True))
    except (NotFound, Forbidden):
        return False
