"""The triggers of each flow's latest version, and the firing of schedules."""

import asyncio
import logging

from surefoot_server.data import Json
from surefoot_server.engine.commands import Commands
from surefoot_server.expressions import Constant
from surefoot_server.flows.model import Flow, Schedule, Webhook
from surefoot_server.problems import Refused, refusal
from surefoot_server.store.backup import HELD
from surefoot_server.store.catalog import ScheduleMark, ScheduleMarks
from surefoot_server.store.store import Store
from surefoot_server.triggers import times

logger = logging.getLogger(__name__)


class Triggers:
    def __init__(self, store: Store, commands: Commands) -> None:
        self._store = store
        self._catalog = store.catalog
        self._commands = commands
        self._scheduler = commands.scheduler
        self._clock = commands.scheduler.world.clock
        self._flows: dict[str, Flow] | None = None
        self._timekeepers: dict[str, asyncio.Task[None]] = {}

    def start(self) -> None:
        for flow in self._with_triggers().values():
            self._keep_time(flow)

    def webhook(self, name: str) -> tuple[Flow, Webhook] | None:
        flows = self._with_triggers().values()
        return next(((f, hook) for f in flows for hook in f.webhooks if hook.name == name), None)

    def next_due(self, schedule: Schedule) -> float | None:
        return times.next_due(schedule, self._clock.now())

    def check(self, flow: Flow) -> None:
        for hook in flow.webhooks:
            if (taken := self.webhook(hook.name)) and taken[0].name != flow.name:
                message = f"the webhook '{hook.name}' already starts flow '{taken[0].name}'"
                raise refusal("invalid_flow", message, "Give it another name.")

    def replace(self, flow: Flow) -> None:
        """Takes a new version's triggers. A schedule that it keeps goes on from where it was."""
        old = self._catalog.schedule_marks(flow.name)
        if old.marks or flow.schedules:
            self._catalog.save_schedule_marks(_carry_over(old, flow, self._clock.now()))
        if self._flows is not None or flow.schedules or flow.webhooks:
            self._with_triggers()[flow.name] = flow
        if not self._scheduler.solo:
            self._keep_time(flow)

    def _with_triggers(self) -> dict[str, Flow]:
        if self._flows is None:
            names, latest = self._catalog.with_triggers(), self._catalog.latest
            self._flows = {name: self._store.flow(name, latest[name]) for name in names}
        return self._flows

    def _keep_time(self, flow: Flow) -> None:
        if old := self._timekeepers.pop(flow.name, None):
            old.cancel()
        if flow.schedules:
            self._timekeepers[flow.name] = self._scheduler.tasks.spawn(self._fire_for_ever(flow))

    async def _fire_for_ever(self, flow: Flow) -> None:
        marks = self._catalog.schedule_marks(flow.name)
        pairs = list(zip(flow.schedules, marks.marks, strict=True))
        while True:
            # A run and the mark that says its time is dealt with go into one commit.
            for schedule, mark in pairs:
                if due := times.latest_due(schedule, mark.after, self._clock.now()):
                    mark.after = due
                    self._fire(flow, schedule, mark, marks.restored)
            marks.restored = False
            self._catalog.save_schedule_marks(marks)
            await self._store.commit()

            coming = [times.next_due(schedule, mark.after) for schedule, mark in pairs]
            if not any(coming):
                return
            came = asyncio.Event()
            timer = self._clock.call_at(min(filter(None, coming)), came.set)
            try:
                await came.wait()
            finally:
                timer.cancel()

    def _fire(self, flow: Flow, schedule: Schedule, mark: ScheduleMark, restored: bool) -> None:
        try:
            mark.last_run = self._commands.start(
                flow.name,
                _fixed_inputs(schedule),
                {},
                started_by="schedule",
                previous_run=mark.last_run,
                hold=HELD if restored else None,
            ).id
        except Refused as refused:
            details = {"flow": flow.name, "problem": str(refused)}
            logger.error("a scheduled run cannot start", extra=details)


def _fixed_inputs(schedule: Schedule) -> dict[str, Json]:
    if not isinstance(schedule.inputs, Constant):
        raise refusal("invalid_input", "the schedule's inputs hold an expression")
    return dict(schedule.inputs.value)


def _carry_over(old: ScheduleMarks, flow: Flow, now: float) -> ScheduleMarks:
    unused, marks = list(old.marks), []
    for number, schedule in enumerate(flow.schedules):
        same = [m for m in unused if (m.cron, m.timezone) == (schedule.cron, schedule.timezone)]
        if same:
            unused.remove(same[0])
            marks.append(same[0])
        else:  # Most likely it was edited, and its last run is still the one not to overlap.
            last_run = old.marks[number].last_run if number < len(old.marks) else ""
            marks.append(ScheduleMark(schedule.cron, schedule.timezone, now, last_run))
    return ScheduleMarks(flow.name, marks, old.restored)
