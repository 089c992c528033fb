"""Sending the event that a step waits for."""

from aiohttp import web

from surefoot.errors import NotFound, SurefootError
from surefoot.records import Problem, Step
from surefoot.v1 import orchestrator_pb2 as pb
from surefoot_console import awaited, forms
from surefoot_console.api import API, Api
from surefoot_console.pages import run
from surefoot_console.templating import redirect, url_of


async def send(request: web.Request) -> web.Response:
    """It names the step, since an event that nothing waits for would end the next such wait."""
    api, form, run_id = request.app[API], await forms.read(request), request.match_info["id"]
    try:
        step = await _step(api, run_id, form.get("awaits", ""), form.get("position", ""))
        event = await awaited.event_of(api, run_id, step)
        await api.send(
            pb.SendEventRequest(
                event=event.name,
                key=form.get("event_key", "") if event.key is None else event.key,
                data_json=forms.json_field(form.get("data", ""), "the data", "data"),
                request_id=forms.request_id(request, form),
                run_id=run_id,
                path=step.path,
                tries=step.tries or "",
            )
        )
    except SurefootError as refusal:
        return await run.show(request, form, refusal)
    return redirect(url_of(request, f"/runs/{run_id}"))


async def _step(api: Api, run_id: str, path: str, position: str) -> Step:
    for step in (await api.steps_at(run_id, [path])).get(path, ()):
        if str(step.position) == position and step.kind == "wait_for":
            return step
    raise NotFound(Problem(code="unknown_step", message=f"the run has no wait at `{path}`"))
