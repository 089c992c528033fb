"""A run: what it needs from a person, its canvas, timeline or log, and one step in full."""

from collections.abc import Mapping

from aiohttp import web

from surefoot import Page
from surefoot.errors import NotFound, SurefootError
from surefoot.records import Iteration, Problem, Run
from surefoot_console import decisions, timeline
from surefoot_console.api import API, Api
from surefoot_console.canvas import Canvas
from surefoot_console.decisions import Question
from surefoot_console.templating import Clock, kept, redirect, render, shown, url_of
from surefoot_console.urls import Url

ITERATIONS_AT_ONCE = 100
_LOG_LINES = 200


async def page(request: web.Request) -> web.Response:
    caller, slash, inner = request.query.get("step", "").partition("/")
    if not slash:
        return await show(request, {})
    # A subflow's steps are drawn on the page of its own run.
    records = (await request.app[API].steps_at(request.match_info["id"], [caller])).get(caller, [])
    children = [one.child_run_id for step in records for one in step.attempts if one.child_run_id]
    if not children:
        raise NotFound(Problem(code="unknown_step", message=f"'{caller}' has started no subflow"))
    return redirect(Url(f"/runs/{children[-1]}", {"step": inner}))


async def show(
    request: web.Request, typed: Mapping[str, str], refusal: SurefootError | None = None
) -> web.Response:
    api = request.app[API]
    run = await api.get_run(request.match_info["id"], brief=True)
    flow, url = await api.outline(run), url_of(request, f"/runs/{run.id}")
    canvas = Canvas(flow, url)
    await canvas.paint(api, run.id)
    answering = Question.read(
        "|".join(typed.get(name, "") for name in ("path", "tries", "attempt"))
    )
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
        decisions=await decisions.of_run(api, run, cards, url.get("step")),
        replay_version=await _replay_version(api, run),
        **await _view(api, run, canvas, Clock(request)),
        **await _panel(api, run, canvas, kept(request)),
    )


async def more_iterations(request: web.Request) -> web.Response:
    """The rows that the table of iterations adds as it scrolls."""
    api = request.app[API]
    run = await api.get_run(request.match_info["id"], brief=True)
    url = url_of(request, f"/runs/{run.id}")
    iterations = await _iterations(api, run, url.get("step"), url)
    return render(request, "iterations.html", url=url, path=url.get("step"), iterations=iterations)


async def _replay_version(api: Api, run: Run) -> int:
    """0 for a run of a draft, whose replay is of that draft."""
    if run.draft or not run.ended:
        return 0
    return (await api.page(api.calls.flows(run.flow), size=1)).items[0].version


async def _view(api: Api, run: Run, canvas: Canvas, clock: Clock) -> dict[str, object]:
    match canvas.url.get("view"):
        case "timeline":
            return {
                "view": "timeline",
                "chart": timeline.of_run(run, canvas, clock.now),
                "loop_charts": await timeline.of_loops(api, run, canvas, clock.now),
            }
        case "log":
            token = canvas.url.get("page")
            log = await api.page(api.calls.logs(run.id), size=_LOG_LINES, token=token)
            return {"view": "log", "run_log": log}
    return {"view": "canvas"}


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
        "step_log": await api.page(
            api.calls.logs(run.id, step.path), size=_LOG_LINES, token=url.get("lines")
        ),
        "iterations": node.lists_iterations and await _iterations(api, run, step.path, url),
    }


async def _iterations(api: Api, run: Run, path: str, url: Url) -> Page[Iteration]:
    listing = api.calls.iterations(
        run.id, path, failed_only=bool(url.get("failed")), from_index=url.number("from") or 0
    )
    return await api.page(listing, size=ITERATIONS_AT_ONCE)
