"""Pausing a flow, rolling it back and backfilling it."""

import asyncio

from aiohttp import web

from surefoot.errors import Conflict, SurefootError
from surefoot.records import BackfilledRun, Problem
from surefoot_console import differences, forms
from surefoot_console.api import API
from surefoot_console.templating import Clock, redirect, render, url_of


async def pause(request: web.Request) -> web.Response:
    api, form = request.app[API], await forms.read(request)
    change = api.pause if form.get("becomes") == "paused" else api.unpause
    flow = await change(request.match_info["name"], request_id=forms.request_id(request, form))
    return redirect(url_of(request, f"/flows/{flow.name}"))


async def diff(request: web.Request, refusal: SurefootError | None = None) -> web.Response:
    """What changes on the way from the version `of`, or else the latest, to `version`."""
    api, url, name = request.app[API], url_of(request), request.match_info["name"]
    old = await api.get_flow(name, url.number("of"))
    new = await api.get_flow(name, url.number("version"))
    changes = await asyncio.to_thread(differences.between, old.definition, new.definition)
    return render(request, "diff.html", refusal, url=url, old=old, new=new, changes=changes)


async def roll_back(request: web.Request) -> web.Response:
    api, name, form = request.app[API], request.match_info["name"], await forms.read(request)
    try:
        flow = await api.rollback(
            name,
            url_of(request).number("version") or 0,
            expected_version=forms.number(form.get("latest"), "`latest`") or 0,
            request_id=forms.request_id(request, form),
        )
    except SurefootError as refusal:
        if refusal.problems[0].code != "version_conflict":
            return await diff(request, refusal)
        message = "nothing was rolled back: another version was published meanwhile"
        newer = Problem(code="newer_version", message=message, hint="Look again.")
        return await diff(request, Conflict(newer))
    return redirect(f"/flows/{flow.name}")


async def backfill(request: web.Request) -> web.Response:
    """A GET lists the due times of a span, and a POST starts their runs."""
    api, url, now = request.app[API], url_of(request), Clock(request).now
    flow = await api.get_flow(request.match_info["name"], brief=True)
    due: list[BackfilledRun] | None = None
    refusal = None
    try:
        start, end = (forms.time(url.get(name), f"`{name}`", now) for name in ("since", "until"))
        if start and end and request.method == "POST":
            # No time that has come due since the list was shown.
            shown = forms.time((await forms.read(request)).get("last"), "`last`", now) or end
            await api.backfill(flow.name, start, min(end, shown))
            return redirect(url)
        if start and end:
            due = await api.backfill(flow.name, start, end, dry_run=True)
    except SurefootError as error:
        refusal = error
    return render(request, "backfill.html", refusal, url=url, flow=flow, due=due)
