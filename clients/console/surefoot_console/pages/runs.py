"""The list of runs."""

from aiohttp import web

from surefoot.errors import InvalidRequest
from surefoot_console import search
from surefoot_console.api import API
from surefoot_console.auth import may
from surefoot_console.templating import Clock, render, url_of

PAGE_SIZE = 50
_STATUSES = (
    *("queued", "running", "waiting", "outcome_unknown", "success"),
    *("completed_with_errors", "skipped", "failed", "cancelled"),
)


async def page(request: web.Request) -> web.Response:
    api, url = request.app[API], url_of(request)
    runs, refusal, flows = None, None, []
    try:
        listing = api.calls.runs(**await search.options(api, url, Clock(request).now))
        runs = await api.page(listing, size=PAGE_SIZE, token=url.get("page"))
    except InvalidRequest as error:  # The filters stay, to be put right.
        refusal = error
    if may(request, "ListFlows"):
        flows = (await api.page(api.calls.flows(), size=200)).items
    part, names = url.get("flow").strip(), [flow.name for flow in flows]
    # A whole name finds no other flow's runs, and a part finds none of a subflow's.
    hides_some = part and runs and (part in names or not runs.items)
    similar = [name for name in names if part.lower() in name.lower() and name != part]
    return render(
        request,
        "runs.html",
        refusal,
        url=url,
        runs=runs,
        filters=search.given(url),
        statuses=_STATUSES,
        flows=flows,
        similar=similar[:10] if hides_some else [],
    )
