"""One action on several runs: those that were ticked, or as a batch all that match a filter."""

from collections.abc import Mapping
from datetime import datetime

from aiohttp import web

from surefoot.errors import Conflict, InvalidRequest, NotFound, SurefootError
from surefoot.records import Batch, Run
from surefoot_console import forms, search
from surefoot_console.api import API
from surefoot_console.pages.runs import PAGE_SIZE
from surefoot_console.templating import Clock, redirect, render, url_of
from surefoot_console.urls import Url


async def choose(request: web.Request) -> web.Response:
    """Leads from the list to the page that asks, and changes nothing."""
    form, filters = await forms.read(request), search.given(url_of(request))
    ticked = [name.removeprefix("run.") for name in form if name.startswith("run.")]
    if form.get("which") == "matching":
        return redirect(Url("/together", filters).to(action=form.get("action")))
    if not ticked:
        raise forms.invalid("no run is ticked")
    return redirect(Url("/together", {}).to(action=form.get("action"), runs=" ".join(ticked)))


async def page(request: web.Request) -> web.Response:
    return await _show(request)


async def act(request: web.Request) -> web.Response:
    api, url, form = request.app[API], url_of(request), await forms.read(request)
    if not (ticked := _ticked(url)):
        try:
            return redirect(f"/batches/{(await _start_batch(request, form)).id}")
        except SurefootError as refusal:
            return await _show(request, refusal)
    outcomes: dict[str, Run | SurefootError] = {}
    for id in (id for id in ticked if f"ended_at.{id}" in form):  # Those that it was offered for.
        request_id = forms.request_id(request, {**form, "run": id, "action": _action(url)})
        options = _options(url, form)
        if _action(url) == "resume":
            # The failure that was shown. A run that had not ended then is not resumed.
            seen = form.get(f"ended_at.{id}") or "2000-01-01"
            options["ended_at"] = forms.time(seen, "`ended_at`", Clock(request).now)
        try:
            outcomes[id] = await getattr(api, _action(url))(id, request_id=request_id, **options)
        except (Conflict, InvalidRequest, NotFound) as refusal:
            outcomes[id] = refusal
    return await _show(request, outcomes=outcomes)


async def _show(
    request: web.Request,
    refusal: SurefootError | None = None,
    outcomes: Mapping[str, Run | SurefootError] = {},
) -> web.Response:
    api, url = request.app[API], url_of(request)
    if ticked := _ticked(url):
        runs = [await api.get_run(id, brief=True) for id in ticked]
        spared = {run.id for run in runs if not _allows(run, _action(url))}
        count = len(outcomes) if outcomes else len(runs) - len(spared)
    else:
        count, spared = (await _start_batch(request, None)).matched, set()
        listing = api.calls.runs(**await search.options(api, url, Clock(request).now))
        runs = (await api.page(listing, size=PAGE_SIZE)).items
    return render(
        request,
        "together.html",
        refusal,
        url=url,
        action=_action(url),
        runs=runs,
        count=count,
        spared=spared,
        filters={} if ticked else search.given(url),
        outcomes=outcomes,
    )


async def _start_batch(request: web.Request, form: Mapping[str, str] | None) -> Batch:
    """Without a form, it only counts."""
    api, url, typed = request.app[API], url_of(request), form or {}
    return await api.start_batch(
        getattr(api.calls, _action(url))("", **_options(url, typed)),
        api.calls.runs(**await search.options(api, url, Clock(request).now)),
        rate=forms.number(typed.get("rate"), "the rate"),
        max_runs=forms.number(typed.get("count"), "the count"),
        dry_run=form is None,
        request_id=forms.request_id(request, typed),
    )


def _allows(run: Run, action: str) -> bool:
    """As far as its status tells. The API has the last word."""
    if action == "resume":
        return run.status == "failed" or any(wait.reason == "backup" for wait in run.waits)
    return run.ended if action == "replay" else not run.ended or run.needs_person


def _options(url: Url, form: Mapping[str, str]) -> dict[str, str | datetime | None]:
    return {"version": "latest"} if _action(url) == "resume" and "latest" in form else {}


def _action(url: Url) -> str:
    if url.get("action") not in ("resume", "replay", "cancel"):
        raise forms.invalid("the action must be `resume`, `replay` or `cancel`")
    return url.get("action")


def _ticked(url: Url) -> list[str]:
    if len(ids := list(dict.fromkeys(url.get("runs").split()))) > PAGE_SIZE:
        raise forms.invalid(f"at most {PAGE_SIZE} runs can be ticked", "Use a filter for more.")
    return ids
