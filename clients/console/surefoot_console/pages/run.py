"""A run: what it needs from a person, its canvas, timeline or log, and one step in full."""

from collections.abc import Mapping

from aiohttp import web

from surefoot import Page
from surefoot.errors import Forbidden, SurefootError
from surefoot.records import Iteration, Run
from surefoot_console import awaited, decisions, logs, timeline, tries
from surefoot_console.api import API, Api
from surefoot_console.canvas import Canvas
from surefoot_console.decisions import Question
from surefoot_console.templating import Clock, kept, redirect, render, shown, url_of
from surefoot_console.urls import Url

ITERATIONS_AT_ONCE = 100
_AUDIT_ENTRIES = 50
_STEPS_LISTED = 100


async def page(request: web.Request) -> web.Response:
    url = url_of(request)
    if "/" not in url.get("step"):
        return await show(request, {})
    # A subflow's steps are drawn on the page of its own run.
    run_id, path, marks = await tries.follow(
        request.app[API], request.match_info["id"], url.get("step"), url.get("tries")
    )
    there = Url(f"/runs/{run_id}", {})
    return redirect(there.to(step=path, tries=marks, attempt=url.get("attempt")))


async def show(
    request: web.Request,
    typed: Mapping[str, str],
    refusal: SurefootError | None = None,
) -> web.Response:
    api = request.app[API]
    run = await api.get_run(request.match_info["id"], brief=True)
    flow, url = await api.outline(run), url_of(request, f"/runs/{run.id}")
    canvas = Canvas(flow, url)
    await canvas.paint(api, run.id)
    named = "|".join(typed.get(name, "") for name in ("path", "tries", "attempt"))
    answering = Question.read(named)
    cards = [one for one in (*map(Question.read, shown(request)), answering) if one]
    return render(
        request,
        "run.html",
        refusal,
        run=run,
        flow=flow,
        url=url,
        canvas=canvas,
        typed=typed,
        answering=answering,
        decisions=await decisions.of_run(
            api, run, cards, canvas.selected.path if canvas.selected else ""
        ),
        replay_version=await _replay_version(api, run),
        **await _view(api, run, canvas, Clock(request)),
        **await _panel(api, run, canvas, kept(request)),
    )


async def more_iterations(request: web.Request) -> web.Response:
    """The rows that the table of iterations adds as it scrolls."""
    api = request.app[API]
    run = await api.get_run(request.match_info["id"], brief=True)
    url = url_of(request, f"/runs/{run.id}")
    path, marks = url.get("step"), " ".join(tries.marks(url.get("tries")))
    iterations = await _iterations(api, run, path, marks, url)
    loops = (await api.steps_at(run.id, [path])).get(path, ())
    idle = [gap for loop in loops if (loop.tries or "") == marks for gap in loop.idle]
    return render(
        request,
        "iterations.html",
        url=url,
        path=path,
        tries=marks,
        iterations=iterations,
        idle=idle,
    )


async def _replay_version(api: Api, run: Run) -> int:
    """0 for a run of a draft, whose replay is of that draft."""
    if run.draft or not run.ended:
        return 0
    try:
        return (await api.get_flow(run.flow, brief=True)).version
    except Forbidden:
        return 0


async def _view(api: Api, run: Run, canvas: Canvas, clock: Clock) -> dict[str, object]:
    match canvas.url.get("view"):
        case "timeline" if canvas.size:
            return {
                "view": "timeline",
                "chart": timeline.of_run(run, canvas, clock.now),
                "loop_charts": await timeline.of_loops(api, run, canvas, clock.now),
            }
        case "log":
            log = await logs.read(api, run.id, None, canvas.url.get("page"))
            return {"view": "log", "run_log": log}
        case "audit":
            listing = api.calls.audit(run_id=run.id)
            entries = await api.page(listing, size=_AUDIT_ENTRIES, token=canvas.url.get("page"))
            return {"view": "audit", "entries": entries}
    if canvas.size:
        return {"view": "canvas"}
    listed = api.calls.steps(run.id, brief=True)
    steps = await api.page(listed, size=_STEPS_LISTED, token=canvas.url.get("page"))
    return {"view": "steps", "steps": steps}


async def _panel(api: Api, run: Run, canvas: Canvas, kept: list[str]) -> dict[str, object]:
    node, url = canvas.selected, canvas.url
    if node is None:
        key = f"values-{run.id}-{run.ended_at.timestamp() if run.ended_at else ''}"
        return {"values_key": key, "values": None if key in kept else await api.run_values(run.id)}
    if (step := node.step) is None:
        return {}
    key = f"values-{step.position}-{step.status}-{len(step.attempts)}"
    return {
        "values_key": key,
        "values": None if key in kept else await api.step_values(run.id, step),
        "step_log": await logs.read(api, run.id, step, url.get("lines")),
        "event": awaited.is_waiting(step) and await awaited.event_of(api, run.id, step),
        "iterations": step.loop and await _iterations(api, run, step.path, step.tries or "", url),
    }


async def _iterations(api: Api, run: Run, path: str, marks: str, url: Url) -> Page[Iteration]:
    failed_only, start = bool(url.get("failed")), url.number("from") or 0
    listing = api.calls.iterations(
        run.id, path, tries=marks, failed_only=failed_only, from_index=start
    )
    return await api.page(listing, size=ITERATIONS_AT_ONCE)
