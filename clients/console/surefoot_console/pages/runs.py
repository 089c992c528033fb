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
    return render(
        request,
        "runs.html",
        refusal,
        url=url,
        runs=runs,
        filters=search.given(url),
        statuses=_STATUSES,
        flows=flows,
    )
