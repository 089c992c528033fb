"""Firing the schedules of each flow's latest version."""

import asyncio
import logging
from datetime import UTC, datetime

from surefoot_server.data import Json
from surefoot_server.engine import Engine, RunRequest
from surefoot_server.engine.ports import wait_until
from surefoot_server.engine.state import Claim, RequestKey, schedule_key
from surefoot_server.expressions import ExpressionError
from surefoot_server.flows.model import Flow, Schedule
from surefoot_server.problems import Refused
from surefoot_server.secrets import MissingSecret
from surefoot_server.store import ScheduleMark, SqlStore
from surefoot_server.triggers import due_times

logger = logging.getLogger(__name__)

# How often to check that the clock has not been set back, and by how much it may be.
_CLOCK_SLACK = 60.0
_PASSING = ("disk_full", "database_unavailable")


async def fire_schedules(store: SqlStore, engine: Engine) -> None:
    clock, changed = engine.ports.clock, asyncio.Event()
    with store.watch("schedules", changed):
        while True:
            changed.clear()
            now = clock.now()
            marks = await store.schedules.to_look_at(now, ahead=now + _CLOCK_SLACK)
            results = await asyncio.gather(
                *(_advance(store, engine, mark, now) for mark in marks), return_exceptions=True
            )
            for error in filter(None, results):
                raise error
            due = await store.schedules.next_due()
            await wait_until(clock, due if due is None else min(due, now + _CLOCK_SLACK), changed)


async def _advance(store: SqlStore, engine: Engine, mark: ScheduleMark, now: float) -> None:
    """Starts the run of the latest due time. Its key makes that safe to do again after a crash."""
    times, done_until = Schedule(mark.cron, mark.timezone), mark.done_until
    if done_until > now + _CLOCK_SLACK:
        details = {"flow": mark.flow, "schedule": mark.cron, "fired_until": iso(done_until)}
        logger.warning("the clock has been set back, so a schedule goes on from now", extra=details)
        done_until = now
    elif due := due_times.latest_due(times, done_until, now):
        try:
            await _fire(store, engine, mark, due)
        except (Refused, ExpressionError, MissingSecret) as error:
            if isinstance(error, Refused) and error.problems[0].code in _PASSING:
                raise OSError(str(error)) from None
            details = {"flow": mark.flow, "due": iso(due), "problem": str(error)}
            logger.error("a scheduled run cannot start", extra=details)
        done_until = due
    await store.schedules.advance(mark, done_until, due_times.next_due(times, done_until))


async def _fire(store: SqlStore, engine: Engine, mark: ScheduleMark, due: float) -> None:
    if (status := await store.flow_status(mark.flow)).paused:
        return
    flow = await store.flow(mark.flow, status.latest)
    for schedule in flow.schedules[mark.number : mark.number + 1]:
        if (schedule.cron, schedule.timezone) != (mark.cron, mark.timezone):
            return  # A new version has just replaced it.
        request = await run_request(engine, flow, status.latest, mark, due)
        await engine.start(request, [due_key(mark, due)])


def due_key(mark: ScheduleMark, due: float) -> RequestKey:
    return RequestKey(f"{schedule_key(mark.flow, mark.lane)} {due}")


async def run_request(
    engine: Engine, flow: Flow, version: int, mark: ScheduleMark, due: float
) -> RunRequest:
    schedule, key = flow.schedules[mark.number], schedule_key(mark.flow, mark.lane)
    return RunRequest(
        mark.flow,
        await _inputs(engine, flow, schedule, due),
        version=version,
        started_by="schedule",
        scheduled_for=due,
        claims=[] if schedule.overlap == "allow" else [Claim(key, 1, schedule.overlap)],
        hold="backup" if mark.restored else None,
    )


async def _inputs(engine: Engine, flow: Flow, schedule: Schedule, due: float) -> Json:
    names = {
        "vars": {**flow.vars, **engine.server_vars},
        "secrets": engine.ports.secrets,
        "run": {"scheduled_for": iso(due)},
    }
    return await engine.ports.sandbox.evaluate(
        schedule.inputs, names, now=due, seed=f"{flow.name} {due}"
    )


def iso(time: float) -> str:
    return (
        datetime.fromtimestamp(time, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    )
