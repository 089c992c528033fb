"""The list of runs."""

from aiohttp import web

from surefoot_console.api import API
from surefoot_console.rendering import place_of, render

PAGE_SIZE = 50
_COUNTED = 20
_STATUSES = (
    *("queued", "running", "waiting", "outcome_unknown", "success"),
    *("completed_with_errors", "skipped", "failed", "cancelled"),
)


async def page(request: web.Request) -> web.Response:
    api, place = request.app[API], place_of(request, "/runs")
    runs = await api.run_page(
        flow=place.get("flow"),
        status=place.get("status"),
        to_reconcile=place.get("needs") == "reconcile",
        to_approve=place.get("needs") == "approval",
        page_size=PAGE_SIZE,
        page_token=place.get("page"),
    )
    return render(
        request,
        "runs.html",
        place=place,
        runs=runs,
        statuses=_STATUSES,
        flows=(await api.flow_page(page_size=200)).items,
        to_reconcile=await api.run_page(to_reconcile=True, page_size=_COUNTED),
        to_approve=await api.run_page(to_approve=True, page_size=_COUNTED),
    )
