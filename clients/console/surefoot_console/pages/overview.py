"""The front page: is anything wrong?"""

from dataclasses import dataclass
from datetime import datetime, timedelta

from aiohttp import web

from surefoot.records import Flow, Run
from surefoot_console.api import API
from surefoot_console.auth import may
from surefoot_console.templating import Clock, redirect, render, url_of

RECENT_RUNS = 20
_FLOWS = 50
_COUNTED = 100
_LATELY = timedelta(hours=24)


@dataclass(frozen=True)
class Health:
    flow: Flow
    # Newest first.
    recent: list[Run]

    @property
    def finished(self) -> list[Run]:
        """A run that was cancelled, skipped or rejected says nothing of whether the flow works."""
        return [
            run
            for run in self.recent
            if run.status in ("success", "completed_with_errors", "failed") and not _rejected(run)
        ]

    @property
    def failures(self) -> int:
        return sum(run.status == "failed" for run in self.finished)

    @property
    def is_failing(self) -> bool:
        return any(run.status == "failed" for run in self.finished[:1])

    @property
    def next_due(self) -> datetime | None:
        return min((one.next_due for one in self.flow.triggers if one.next_due), default=None)


def _rejected(run: Run) -> bool:
    return run.error is not None and run.error.code == "approval_rejected"


async def page(request: web.Request) -> web.Response:
    if not may(request, "ListFlows"):
        return redirect("/runs")
    api, url = request.app[API], url_of(request)
    flows = await api.page(api.calls.flows(), size=_FLOWS, token=url.get("page"))
    healths = []
    for flow in flows.items:
        runs = await api.page(api.calls.runs(flow=flow.name), size=RECENT_RUNS)
        healths.append(Health(flow, [run for run in runs.items if not run.draft]))
    to_attend = await api.page(api.calls.runs(to_attend=True), size=_COUNTED)
    waiting = {run.flow for run in to_attend.items}
    healths.sort(
        key=lambda one: (
            not (one.flow.breaker_open_until or one.is_failing),
            not (one.flow.name in waiting or one.flow.paused),
        )
    )

    failed = await api.page(api.calls.runs(status="failed"), size=_COUNTED)
    since = Clock(request).now - _LATELY
    lately = [run for run in failed.items if run.ended_at and run.ended_at > since]
    sees_executors = may(request, "ListExecutors")
    executors = [executor async for executor in api.executors()] if sees_executors else []
    queued = await api.queued() if sees_executors else {}
    served = {kind for one in executors if one.status == "up" for kind in one.kinds}
    return render(
        request,
        "overview.html",
        url=url,
        healths=healths,
        next_token=flows.next_token,
        strip_size=RECENT_RUNS,
        to_attend=to_attend,
        failed=[run for run in lately if not (run.draft or run.replayed_as or _rejected(run))],
        more_failed=bool(failed.next_token) and len(lately) == len(failed.items),
        down=[executor for executor in executors if executor.status == "down"],
        unserved={kind: n for kind, n in queued.items() if kind not in served},
    )
