"""Attempts, waits and iterations as bars on an axis of time."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from surefoot import words
from surefoot.records import Run, Step
from surefoot_console import tries
from surefoot_console.api import Api
from surefoot_console.canvas import Canvas
from surefoot_console.nodes import Node
from surefoot_console.urls import Url

_LOOPS_CHARTED = 4
_ITERATIONS_CHARTED = 120
_STEPS_CHARTED = 600
# The statuses that a step has in its `wait_after`, or after it.
_AFTER_A_WAIT = ("waiting", "success", "cancelled")
# The waits whose message says what, or whom, they are for.
_SHARED_WAITS = ("event", "concurrency", "rate_limit")
# A step that finds its key free takes less than this to begin.
_NOTICEABLE = timedelta(milliseconds=100)
# In percent of the axis, so that the briefest attempt can be seen.
_NARROWEST = 0.35
_TICK_SECONDS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21_600, 43_200)


@dataclass(frozen=True)
class Bar:
    # `attempt`, `wait`, or `span` for what holds other steps.
    shape: str
    status: str
    start: datetime
    end: datetime
    label: str
    link: Url

    @property
    def title(self) -> str:
        return f"{self.label}, {words.duration((self.end - self.start).total_seconds())}"


@dataclass(frozen=True)
class Row:
    bars: list[Bar]
    # None for a loop's lane.
    node: Node | None = None


class Chart:
    def __init__(self, rows: list[Row], start: datetime | None = None) -> None:
        self.rows = rows
        bars = [bar for row in rows for bar in row.bars]
        self.is_empty = not bars
        if bars:
            self.start = start or min(bar.start for bar in bars)
            self.seconds = max((max(bar.end for bar in bars) - self.start).total_seconds(), 0.005)

    def extent(self, bar: Bar) -> tuple[float, float]:
        """Its left edge and its width, in percent."""
        left = 100 * (bar.start - self.start).total_seconds() / self.seconds
        width = max(100 * (bar.end - bar.start).total_seconds() / self.seconds, _NARROWEST)
        return round(min(left, 100 - width), 3), round(width, 3)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        least = self.seconds / 5
        fractions = [n / 1000 for n in (1, 2, 5, 10, 20, 50, 100, 200, 500)]
        days = 86_400 * math.ceil(least / 86_400)
        gap = next(size for size in (*fractions, *_TICK_SECONDS, days) if size >= least)
        # None stands so near the end that its label would be cut.
        times = [n * gap for n in range(6) if n * gap < 0.92 * self.seconds]
        return [(round(100 * t / self.seconds, 3), words.duration(t) if t else "0") for t in times]


@dataclass(frozen=True)
class LoopChart:
    """Has an axis of its own, so that waves show however long the run is."""

    node: Node
    chart: Chart
    first: int
    last: int
    has_later: bool


def of_run(run: Run, canvas: Canvas, now: datetime) -> Chart:
    rows = []
    for node in (node for node in canvas if node.records):
        bars = (
            _bars(node, one, canvas.link(node, one), run.ended_at or now) for one in node.records
        )
        rows.append(Row([bar for some in bars for bar in some], node))
    return Chart(rows, run.created_at)


async def of_loops(api: Api, run: Run, canvas: Canvas, now: datetime) -> list[LoopChart]:
    loops = [node for node in canvas if node.iteration]
    loops.sort(key=lambda node: not node.is_selected)
    charts = [await _of_loop(api, run, canvas, node, now) for node in loops[:_LOOPS_CHARTED]]
    return [chart for chart in charts if not chart.chart.is_empty]


async def _of_loop(api: Api, run: Run, canvas: Canvas, node: Node, now: datetime) -> LoopChart:
    assert node.step and node.step.loop
    at_once, now = node.step.loop.at_once, run.ended_at or now
    inner = list(_working([child for child in node.children if child.role == "body"]))
    size = min(_ITERATIONS_CHARTED, _STEPS_CHARTED // max(len(inner), 1))
    size = max(size // at_once, 1) * at_once
    first = node.pick // size * size
    listing = api.calls.iterations(run.id, node.path, tries=node.step.tries or "", from_index=first)
    page = await api.page(listing, size=size)
    inner = inner[: _STEPS_CHARTED // size]
    paths = {
        one.index: {f"{child.outline.id}{node.indexes}[{one.index}]": child for child in inner}
        for one in page.items
    }
    found = await api.steps_at(run.id, [path for some in paths.values() for path in some])
    loop_tries = [tries.marks(step.tries) for step in node.records]

    def is_of_this_try(step: Step) -> bool:
        assert node.step
        return tries.enclosing(loop_tries, tries.marks(step.tries)) == tries.marks(node.step.tries)

    lanes = [Row([]) for _ in range(min(at_once, len(page.items)))]
    for one in page.items:
        # A wave starts when the last has ended, so no two iterations of a lane overlap.
        bars, start = lanes[one.index % at_once].bars, one.started_at or now
        label = f"Iteration {one.index}: {words.status(one.status)}"
        link = canvas.link(node).to({node.pick_name: one.index})
        bars.append(Bar("span", one.status, start, one.ended_at or now, label, link))
        for path, child in paths[one.index].items():
            for step in filter(is_of_this_try, found.get(path, ())):
                link = canvas.url.record(step.path, step.tries)
                bars += (bar for bar in _bars(child, step, link, now) if bar.start >= start)
    return LoopChart(node, Chart(lanes), first, first + len(page.items) - 1, bool(page.next_token))


def _working(nodes: Sequence[Node]) -> Iterator[Node]:
    """The steps of one iteration that take time. A loop inside it stands for its body."""
    for node in nodes:
        if node.outline.kind not in ("if", "parallel", "scope"):
            yield node
        # An undo runs after its iteration, when another may have the lane.
        inner = (child for child in node.children if child.role != "undo")
        yield from _working([child for child in inner if child.loops == node.loops])


def _bars(node: Node, step: Step, link: Url, now: datetime) -> Iterator[Bar]:
    start, end = step.started_at or now, step.ended_at or now
    settings = {setting.name for setting in node.outline.settings}
    waits_after, is_limited = "wait_after" in settings, settings & {"concurrency", "rate_limit"}

    def bar(shape: str, status: str, since: datetime, until: datetime, label: str) -> Bar:
        return Bar(shape, status, since, max(since, until), f"{step.path}: {label}", link)

    if not step.attempts:
        waits = step.kind in ("approval", "wait_for") or bool(step.wait or is_limited)
        waits = waits or (waits_after and step.status == "cached")
        shape = "span" if step.kind in ("if", "parallel", "loop") else "attempt"
        said = words.status(step.status)
        if step.wait and step.wait.reason in _SHARED_WAITS and not step.ended:
            said += f": {step.wait.message}"
        for gap in step.idle:
            yield bar("wait" if waits else shape, "queued", start, gap.start, "before a resume")
            start = gap.end
        yield bar("wait" if waits else shape, step.status, start, end, said)
        return
    ready: datetime | None = start
    for attempt in step.attempts:
        began, ended = attempt.started_at or start, attempt.ended_at or end
        link = link.to(attempt=attempt.number)
        if is_limited and ready and began - ready > _NOTICEABLE:
            yield bar("wait", "queued", ready, began, "waiting for its turn")
        ready = attempt.retry_at
        said = words.status(attempt.status)
        said += f": {attempt.error.message[:200]}" if attempt.error else ""
        shape = "span" if step.kind == "scope" else "attempt"
        name = words.attempt_name(step, attempt)
        yield bar(shape, attempt.status, began, ended, f"{name}: {said}")
        if attempt.decision or attempt.status == "outcome_unknown":
            until = (attempt.decision and attempt.decision.time) or end
            yield bar("wait", "outcome_unknown", ended, until, "waiting for a decision")
            ended = until
        if attempt.retry_at and attempt.retry_at > ended:
            yield bar("wait", "waiting", ended, min(attempt.retry_at, end), "retry wait")
    if step.wait and step.wait.reason in _SHARED_WAITS and not step.ended:
        yield bar("wait", "queued", ready or ended, end, f"waiting: {step.wait.message}")
    if waits_after and attempt.status == "success" and step.status in _AFTER_A_WAIT and end > ended:
        yield bar("wait", "waiting", ended, end, "wait_after")
