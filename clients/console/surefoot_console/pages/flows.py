"""The flows, one flow, and starting a run of it."""

from collections.abc import Mapping

from aiohttp import web

from surefoot.errors import Conflict, SurefootError
from surefoot.records import Flow, Problem
from surefoot.v1 import orchestrator_pb2 as pb
from surefoot_console import forms, inputs
from surefoot_console.api import API
from surefoot_console.auth import may
from surefoot_console.canvas import Canvas
from surefoot_console.templating import redirect, render, shown, url_of


async def listing(request: web.Request) -> web.Response:
    api, url = request.app[API], url_of(request)
    flows = await api.page(api.calls.flows(), size=50, token=url.get("page"))
    latest = {
        flow.name: await api.page(api.calls.runs(flow=flow.name), size=1) for flow in flows.items
    }
    return render(request, "flows.html", url=url, flows=flows, latest=latest)


async def page(request: web.Request) -> web.Response:
    """A page that is open stays on its version, since the form is that version's."""
    version = forms.number(next(iter(shown(request)), None), "the version")
    return await _show(request, await _flow(request, version), {})


async def start(request: web.Request) -> web.Response:
    flow, form = await _flow(request), await forms.read(request)
    seen = forms.number(form.get("version"), "the version")
    if seen and seen != flow.version:
        message = f"nothing was started: v{flow.version} was published after you opened v{seen}"
        hint = f"This is now v{flow.version}, with what you typed. Look it over and start it."
        typed = inputs.changed((await _flow(request, seen)).inputs, form)
        newer = Conflict(Problem(code="newer_version", message=message, hint=hint))
        return await _show(request, flow, typed, newer)
    try:
        if flow.accepts_any_inputs:
            given = forms.json_field(form.get("inputs", ""), "the object of inputs", "inputs")
        else:
            given = inputs.as_json(flow.inputs, form)
        started = await request.app[API].send(
            pb.StartRunRequest(
                flow=flow.name,
                version=flow.version,
                inputs_json=given,
                no_cache="no_cache" in form,
                request_id=forms.request_id(request, form),
            )
        )
    except SurefootError as refusal:
        return await _show(request, flow, form, refusal)
    return redirect(f"/runs/{started.run.id}")


async def _flow(request: web.Request, otherwise: int | None = None) -> Flow:
    version = url_of(request).number("version") or otherwise
    return await request.app[API].readable_flow(request.match_info["name"], version)


async def _show(
    request: web.Request, flow: Flow, typed: Mapping[str, str], refusal: SurefootError | None = None
) -> web.Response:
    api, url = request.app[API], url_of(request)
    versions = None
    if may(request, "ListFlows"):
        versions = await api.page(api.calls.flows(flow.name), size=10, token=url.get("versions"))
    return render(
        request,
        "flow.html",
        refusal,
        url=url,
        flow=flow,
        run=None,
        canvas=Canvas(flow, url),
        versions=versions,
        typed=typed,
    )
