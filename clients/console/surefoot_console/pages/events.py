"""Sending the event that a step waits for."""

from collections.abc import Mapping

from aiohttp import web

from surefoot.errors import Conflict, SurefootError
from surefoot.records import Problem, Run
from surefoot.v1 import orchestrator_pb2 as pb
from surefoot_console import awaited, forms
from surefoot_console.api import API, Api
from surefoot_console.pages import run
from surefoot_console.templating import redirect, url_of


async def send(request: web.Request) -> web.Response:
    api, form = request.app[API], await forms.read(request)
    here = await api.get_run(request.match_info["id"], brief=True)
    try:
        event = await _still_awaited(api, here, form)
        sent = await api.send(
            pb.SendEventRequest(
                event=event.name,
                key=form.get("event_key", "") if event.key is None else event.key,
                data_json=forms.json_field(form.get("data", ""), "the data", "data"),
                request_id=forms.request_id(request, form),
            )
        )
    except SurefootError as refusal:
        return await run.show(request, form, refusal)
    if sent.run_id == (here.root_run_id or here.id):
        return redirect(url_of(request, f"/runs/{here.id}"))
    if sent.run_id:
        remark = f"The event went to run {sent.run_id}, which had waited longer."
    else:
        remark = "No step was waiting for that event, so it is kept for the first that comes."
    return await run.show(request, {}, remark=remark)


async def _still_awaited(api: Api, here: Run, form: Mapping[str, str]) -> awaited.Event:
    """An event that nothing waits for would be kept, and end the next such wait."""
    path = form.get("awaits", "")
    for step in (await api.steps_at(here.id, [path])).get(path, ()):
        is_meant = str(step.position) == form.get("position")
        if is_meant and (event := await awaited.event_of(api, here.id, step)):
            return event
    message = f"nothing was sent: `{path}` waits for the event no longer"
    raise Conflict(Problem(code="not_waiting", message=message))
