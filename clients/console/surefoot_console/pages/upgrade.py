"""Resuming a run on another version, after showing what that keeps and what it runs."""

from contextlib import suppress
from typing import Any

from aiohttp import web

from surefoot.errors import Conflict, Forbidden, InvalidRequest, NotFound, SurefootError
from surefoot.records import Problem, Run
from surefoot_console import forms
from surefoot_console.api import API, Api
from surefoot_console.templating import Clock, redirect, render, url_of
from surefoot_console.urls import Url

_FORGET = "forget."


async def page(request: web.Request) -> web.Response:
    return await _show(request)


async def resume(request: web.Request) -> web.Response:
    form = await forms.read(request)
    api = request.app[API]
    try:
        run = await api.get_run(request.match_info["id"], brief=True)
        for name, latest in (await _newer_subflows(api, run)).items():
            if form.get(f"subflow.{name}") != str(latest):
                message = f"nothing was resumed: {name} v{latest} was published meanwhile"
                raise Conflict(Problem(code="newer_version", message=message, hint="Look again."))
        run = await api.resume(
            run.id,
            again="again" in form,
            ended_at=forms.time(form.get("ended_at"), "`ended_at`", Clock(request).now),
            request_id=forms.request_id(request, form),
            **_options(url_of(request)),
        )
    except SurefootError as refusal:
        return await _show(request, refusal)
    return redirect(f"/runs/{run.id}")


async def _show(request: web.Request, refusal: SurefootError | None = None) -> web.Response:
    api, url = request.app[API], url_of(request)
    run, plan, unsafe = await api.get_run(request.match_info["id"], brief=True), None, []
    options = _options(url)
    try:
        plan = await api.plan_resume(run.id, again=True, **options)
    except (Conflict, InvalidRequest) as error:
        unsafe = [one for one in error.problems if one.code == "unsafe_resume" and one.step]
        refusal = refusal or (None if unsafe else error)
    return render(
        request,
        "upgrade.html",
        refusal,
        url=url,
        run=run,
        plan=plan,
        unsafe=unsafe,
        subflows=await _newer_subflows(api, run),
        last=(await api.readable_flow(run.flow, plan.version)).finally_steps if plan else (),
        **options,
    )


async def _newer_subflows(api: Api, run: Run) -> dict[str, int]:
    """The latest version of each that has changed, and that the token covers."""
    newer = {}
    for name, version in run.subflow_versions.items():
        with suppress(Forbidden, NotFound):
            if (latest := (await api.get_flow(name, brief=True)).version) != version:
                newer[name] = latest
    return newer


def _options(url: Url) -> dict[str, Any]:
    """The address names the version, so that the one which was shown is the one that runs."""
    if not (version := url.number("version")):
        raise forms.invalid("the address names no version")
    forget = [name.removeprefix(_FORGET) for name in url.query if name.startswith(_FORGET)]
    return {"version": version, "forget": forget}
