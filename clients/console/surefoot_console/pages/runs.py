"""The list of runs."""

from aiohttp import web

from surefoot_console.api import API
from surefoot_console.templating import render, url_of

PAGE_SIZE = 50
_COUNTED = 20
_STATUSES = (
    *("queued", "running", "waiting", "outcome_unknown", "success"),
    *("completed_with_errors", "skipped", "failed", "cancelled"),
)


async def page(request: web.Request) -> web.Response:
    api, url = request.app[API], url_of(request, "/runs")
    listing = api.calls.runs(
        flow=url.get("flow"),
        status=url.get("status"),
        to_reconcile=url.get("needs") == "reconcile",
        to_approve=url.get("needs") == "approval",
    )
    return render(
        request,
        "runs.html",
        url=url,
        runs=await api.page(listing, size=PAGE_SIZE, token=url.get("page")),
        statuses=_STATUSES,
        flows=(await api.page(api.calls.flows(), size=200)).items,
        to_reconcile=await api.page(api.calls.runs(to_reconcile=True), size=_COUNTED),
        to_approve=await api.page(api.calls.runs(to_approve=True), size=_COUNTED),
    )
