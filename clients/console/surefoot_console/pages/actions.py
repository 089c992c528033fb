"""What people do to a run. A refusal shows the page again, with all that was typed."""

from collections.abc import Mapping

from aiohttp import web

from surefoot.errors import SurefootError
from surefoot.v1 import orchestrator_pb2 as pb
from surefoot_console import forms
from surefoot_console.api import API
from surefoot_console.pages import run
from surefoot_console.templating import redirect, url_of


async def act(request: web.Request) -> web.Response:
    run_id, action = request.match_info["id"], request.match_info["action"]
    form = await forms.read(request)
    try:
        call = _call(action, form, run_id, forms.request_id(request, form))
        changed = (await request.app[API].send(call)).run
    except SurefootError as refusal:
        return await run.show(request, form, refusal)
    page = f"/runs/{changed.id}"
    return redirect(page if action == "replay" else url_of(request, page))


def _call(action: str, form: Mapping[str, str], run_id: str, request_id: str) -> object:
    match action:
        case "cancel":
            return pb.CancelRunRequest(run_id=run_id, request_id=request_id)
        case "resume":
            return pb.ResumeRunRequest(run_id=run_id, request_id=request_id)
        case "replay":
            return pb.ReplayRunRequest(run_id=run_id, request_id=request_id)
        case "approve":
            if form.get("answer") not in ("approve", "reject"):
                raise forms.invalid("the answer must be `approve` or `reject`")
            return pb.ApproveStepRequest(
                run_id=run_id,
                request_id=request_id,
                path=form.get("path", ""),
                reject=form["answer"] == "reject",
                by=form.get("by", ""),
                comment=form.get("comment", ""),
            )
    output = form.get("output", "") if form.get("verdict") == "succeeded" else ""
    return pb.ReconcileStepRequest(
        run_id=run_id,
        request_id=request_id,
        path=form.get("path", ""),
        attempt=forms.number(form.get("attempt"), "the attempt") or 0,
        verdict=form.get("verdict", ""),
        output_json=forms.json_field(output, "the output"),
        note=form.get("note", ""),
    )
