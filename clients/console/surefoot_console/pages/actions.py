"""What people do to a run. A refusal shows the page again, with all that was typed."""

from collections.abc import Mapping
from datetime import UTC, datetime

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
    """Each form names what the person saw, so the API refuses it if that has changed."""
    again = "again" in form
    match action:
        case "cancel":
            no_undo = "no_undo" in form
            return pb.CancelRunRequest(run_id=run_id, request_id=request_id, no_undo=no_undo)
        case "resume":
            resume = pb.ResumeRunRequest(run_id=run_id, request_id=request_id, again=again)
            if ended_at := forms.time(form.get("ended_at"), "`ended_at`", datetime.now(UTC)):
                resume.ended_at.FromDatetime(ended_at)
            return resume
        case "replay":
            version = forms.number(form.get("version"), "the version") or 0
            return pb.ReplayRunRequest(
                run_id=run_id, request_id=request_id, again=again, version=version
            )
        case "approve":
            return pb.ApproveStepRequest(
                run_id=run_id,
                request_id=request_id,
                path=form.get("path", ""),
                tries=form.get("tries"),
                reject=forms.is_rejection(form),
                by=form.get("by", ""),
                comment=form.get("comment", ""),
            )
    return pb.ReconcileStepRequest(
        run_id=run_id,
        request_id=request_id,
        path=form.get("path", ""),
        attempt=forms.number(form.get("attempt"), "the attempt") or 0,
        tries=form.get("tries"),
        verdict=form.get("verdict", ""),
        output_json=_output(form) if form.get("verdict") == "succeeded" else "",
        note=form.get("note", ""),
    )


def _output(form: Mapping[str, str]) -> str:
    output = forms.json_field(form.get("output", ""), "the output", "output")
    if not output and "output_is_read" in form:
        hint = "Give what the other system shows, or write `null` if that is meant."
        raise forms.wrong_field("output", "later steps read the output, and it is blank", hint)
    return output
