"""A run: what it needs from a person, its canvas, timeline or log, and one step in full."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from aiohttp import web

from surefoot import Page
from surefoot.errors import NotFound, SurefootError
from surefoot.records import Iteration, LogEntry, Problem, Run, Step
from surefoot_console import timeline
from surefoot_console.api import API, Api, Values
from surefoot_console.canvas import Canvas
from surefoot_console.templating import Clock, redirect, render, url_of
from surefoot_console.urls import Url

ITERATIONS_AT_ONCE = 100
_LOG_LINES = 200
_FORMS_SHOWN = 3
_NEEDS_LISTED = 20


@dataclass(frozen=True)
class Evidence:
    """All that is known of an attempt whose outcome is not."""

    step: Step
    values: Values
    log: Page[LogEntry]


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
    # A page that repaints names the parts that it has, which need not be sent again.
    kept = request.headers.get("Surefoot-Kept", "").split()
    return render(
        request,
        "run.html",
        refusal,
        run=run,
        flow=flow,
        url=url,
        canvas=canvas,
        typed=typed,
        **await _needs(api, run, typed.get("path") or url.get("step")),
        **await _view(api, run, canvas, Clock(request)),
        **await _panel(api, run, canvas, kept),
    )


async def more_iterations(request: web.Request) -> web.Response:
    """The rows that the table of iterations adds as it scrolls."""
    api = request.app[API]
    run = await api.get_run(request.match_info["id"], brief=True)
    url = url_of(request, f"/runs/{run.id}")
    iterations = await _iterations(api, run, url.get("step"), url)
    return render(request, "iterations.html", url=url, path=url.get("step"), iterations=iterations)


async def _needs(api: Api, run: Run, first: str) -> dict[str, object]:
    """A few steps get a form each, the one at `first` among them. The rest get links."""

    async def listed(**need: Any) -> list[Step]:
        steps = (
            await api.page(api.calls.steps(run.id, brief=True, **need), size=_NEEDS_LISTED)
        ).items
        if first and len(steps) > _FORMS_SHOWN:
            named = (
                await api.page(api.calls.steps(run.id, paths=[first], brief=True, **need))
            ).items
            return named + [step for step in steps if step.path != first]
        return steps

    undecided = await listed(to_reconcile=True) if run.undecided else []
    approvals = [] if run.ended or run.cancelling else await listed(to_approve=True)
    evidence = [
        Evidence(
            step,
            await api.step_values(run.id, step),
            await api.page(api.calls.logs(run.id, step.path), size=_LOG_LINES),
        )
        for step in undecided[:_FORMS_SHOWN]
    ]
    return {
        "evidence": evidence,
        "more_undecided": undecided[_FORMS_SHOWN:],
        "approvals": approvals[:_FORMS_SHOWN],
        "more_approvals": approvals[_FORMS_SHOWN:],
    }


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
