"""Values that are too long for a run's page."""

from aiohttp import web

from surefoot.errors import NotFound
from surefoot.records import Problem
from surefoot.v1 import orchestrator_pb2 as pb
from surefoot_console import tries
from surefoot_console.api import API
from surefoot_console.templating import render, url_of


async def whole(request: web.Request) -> web.Response:
    """The inputs or the output of a run or a step, as a file."""
    api, run_id, url = request.app[API], request.match_info["id"], url_of(request)
    if path := url.get("step"):
        records = (await api.steps_at(run_id, [path])).get(path, [])
        wanted = tries.marks(url.get("tries"))
        step = next((one for one in records if tries.marks(one.tries) == wanted), None)
        if step is None:
            raise NotFound(Problem(code="unknown_step", message=f"the run has no step '{path}'"))
        values = await api.step_values(run_id, step)
    else:
        values = await api.run_values(run_id)
    if url.get("of") == "inputs":
        return _download("inputs", values.inputs)
    return _download("output", values.output)


async def large_list(request: web.Request) -> web.Response:
    url = url_of(request)
    page = await request.app[API].send(
        pb.ReadResultRequest(result_id=request.match_info["id"], page_token=url.get("page"))
    )
    if url.get("download"):
        return _download("items", page.items_json)
    return render(request, "large_list.html", url=url, page=page)


def _download(name: str, text: str) -> web.Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}.json"'}
    return web.Response(text=text or "null", content_type="application/json", headers=headers)
