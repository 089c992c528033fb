"""Values that are too long for a run's page."""

from aiohttp import web

from surefoot.errors import NotFound
from surefoot.records import Problem
from surefoot.v1 import orchestrator_pb2 as pb
from surefoot_console.api import API
from surefoot_console.rendering import place_of, render


async def whole(request: web.Request) -> web.Response:
    """The inputs or the output of a run or a step, as a file."""
    api, run_id, place = request.app[API], request.match_info["id"], place_of(request)
    if path := place.get("step"):
        records = (await api.steps_at(run_id, [path])).get(path, [])
        step = next((one for one in records if (one.tries or "") == place.get("tries")), None)
        if step is None:
            raise NotFound(Problem(code="unknown_step", message=f"the run has no step '{path}'"))
        values = await api.step_values(run_id, step)
    else:
        values = await api.run_values(run_id)
    if place.get("of") == "inputs":
        return _download("inputs", values.inputs)
    return _download("output", values.output)


async def large_list(request: web.Request) -> web.Response:
    place = place_of(request)
    page = await request.app[API].ask(
        pb.ReadResultRequest(result_id=request.match_info["id"], page_token=place.get("page"))
    )
    if place.get("download"):
        return _download("items", page.items_json)
    return render(request, "large_list.html", place=place, page=page)


def _download(name: str, text: str) -> web.Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}.json"'}
    return web.Response(text=text or "null", content_type="application/json", headers=headers)
