"""A run while it is in memory: which of its strands work, which wait, and for how long."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol, TypeVar

from surefoot_server.data import Json
from surefoot_server.engine.exits import Exit
from surefoot_server.engine.records import (
    Arguments,
    LogEntry,
    RunRecord,
    RunStatus,
    Wait,
)
from surefoot_server.engine.world import Timer, World
from surefoot_server.flows.model import Step
from surefoot_server.tasks import Tasks

if TYPE_CHECKING:
    from surefoot_server.engine.frames import Frame

T = TypeVar("T")

_LOG_LEVELS = {"debug": 0, "info": 1, "warning": 2, "error": 3}
# A crash forgets at most this many seconds of the time that a run has worked.
_SAVE_WORK_EVERY = 10.0
_MOST_WAITS_SHOWN = 20


class Host(Protocol):
    """The scheduler, as a walk sees it."""

    world: World
    tasks: Tasks
    # It advances only the runs that it is told to, so any other may be lying dormant.
    solo: bool

    def listen(self, topic: str, root: str) -> None: ...
    def announce(self, topic: str) -> None: ...
    def on_idle(self, walk: "Walk") -> None: ...
    def is_walking(self, root: str) -> bool: ...
    def wake(self, run: RunRecord) -> None: ...


@dataclass(eq=False, slots=True)
class Pause:
    wait: Wait
    due: float
    # What wakes it besides the time and people's commands.
    topic: str | None
    # It holds a place in an executor's queue, which would be lost with the walk.
    in_queue: bool
    woken: asyncio.Future[None]

    def wake(self) -> None:
        if not self.woken.done():
            self.woken.set_result(None)


class Walk:
    """One pass over a top-level run and its subflows."""

    def __init__(
        self,
        host: Host,
        root: RunRecord,
        arguments: Arguments,
        run_step: Callable[[Step, "Frame"], Awaitable[Json]],
    ) -> None:
        self.host = host
        self.root = root
        self.arguments = arguments
        self.run_step = run_step
        # No earlier walk has left records to look for.
        self.first = False
        # How many steps and iterations it has passed on its way back to where the run was.
        self.passed = 0
        self.dropped = False
        # Called, oldest first, whenever a record that someone may be waiting on has changed.
        self.listeners: dict[Callable[[], None], None] = {}
        self.top = ActiveRun(self, root, arguments.inputs, parent=None)

    def poke(self) -> None:
        for listener in list(self.listeners):
            listener()


class ActiveRun:
    """Counts a run's working strands, which gives its status and its flow's time limit."""

    def __init__(
        self, walk: Walk, record: RunRecord, inputs: dict[str, Json], parent: "ActiveRun | None"
    ) -> None:
        self.walk = walk
        self.world = walk.host.world
        self.record = record
        self.flow = self.world.records.flow(record.flow, record.version)
        self.inputs = inputs
        self.vars = {**self.flow.vars, **walk.arguments.server_vars, **walk.arguments.vars}
        # This run and those that called it. A strand of a subflow is one of theirs too.
        self.lineage: list[ActiveRun] = [self, *parent.lineage] if parent else [self]
        self.pauses: dict[Pause, None] = {}
        self._working = 0
        self._working_since = 0.0
        self._timer: Timer | None = None

    def __enter__(self) -> None:
        self._count(1)

    def __exit__(self, *_: object) -> None:
        if self._timer:
            self._timer.cancel()

    def save(self) -> None:
        self.world.records.save_run(self.record)

    def log(
        self, level: str, text: str, path: str = "", attempt: int = 0, time: float | None = None
    ) -> None:
        level = level if level in _LOG_LEVELS else "info"
        if _LOG_LEVELS[level] >= _LOG_LEVELS[self.flow.log_level]:
            text = self.world.secrets.mask_text(text)
            path, time = path or self.record.prefix, time or self.world.clock.now()
            self.world.records.save_log(
                LogEntry(self.record.root, path, time, level, text, attempt)
            )

    async def pause(self, pause: Pause) -> None:
        """Holds one strand until its time comes, or until anything changes."""
        timer = self.world.clock.call_at(pause.due, pause.wake) if pause.due < math.inf else None
        if pause.topic:
            self.walk.host.listen(pause.topic, self.record.root)
        self.walk.listeners[pause.wake] = None
        for run in self.lineage:
            run.pauses[pause] = None
            run._count(-1)
        try:
            await pause.woken
        finally:
            if timer:
                timer.cancel()
        del self.walk.listeners[pause.wake]
        for run in self.lineage:
            del run.pauses[pause]
            run._count(1)

    async def together(self, works: Sequence[Callable[[], Awaitable[T]]]) -> list[T | Exit]:
        """Runs each as a strand of its own, to its end, whatever becomes of the others."""
        unfinished = len(works)

        async def strand(work: Callable[[], Awaitable[T]]) -> T | Exit:
            nonlocal unfinished
            result: T | Exit
            try:
                result = await work()
            except Exit as early:
                result = early
            unfinished -= 1
            if unfinished:  # The last one's count goes back to the caller.
                for run in self.lineage:
                    run._count(-1)
            return result

        if len(works) == 1:
            return [await strand(works[0])]
        for run in self.lineage:
            run._count(len(works) - 1)
        strands = [asyncio.create_task(strand(work)) for work in works]
        try:
            return await asyncio.gather(*strands)
        except Exception:
            for task in strands:
                task.cancel()
            raise

    def restart_time_limit(self) -> None:
        self._stop_clock()
        self.record.worked, self.record.timed_out = 0, False
        self._start_clock()

    def _count(self, change: int) -> None:
        was_working = self._working > 0
        self._working += change
        if self._working and not was_working:
            self._start_clock()
            self._show("running", [])
        elif was_working and not self._working:
            self._stop_clock()
            asyncio.get_running_loop().call_soon(self._rest)

    def _start_clock(self) -> None:
        self._working_since = now = self.world.clock.now()
        if not self.record.timed_out:
            left = self.flow.timeout - self.record.worked
            self._timer = self.world.clock.call_at(now + min(left, _SAVE_WORK_EVERY), self._tick)

    def _stop_clock(self) -> None:
        worked = max(0, self.world.clock.now() - self._working_since)
        self.record.worked = round(self.record.worked + worked, 3)
        if self._timer:
            self._timer.cancel()

    def _tick(self) -> None:
        self._stop_clock()
        if self.record.worked >= round(self.flow.timeout, 3):
            self.record.timed_out = True
            self.walk.poke()
        self._start_clock()
        self.save()

    def _rest(self) -> None:
        """Says what the run is waiting for, if no strand has been woken in the meantime."""
        if self._working or self.walk.dropped or not self.pauses:
            return
        if any(pause.in_queue or pause.woken.done() for pause in self.pauses):
            return
        self._show_waits([pause.wait for pause in self.pauses])
        if self is self.walk.top:
            self.walk.host.on_idle(self.walk)

    def _show_waits(self, waits: list[Wait]) -> None:
        reasons = {wait.reason for wait in waits}
        leading = [wait for wait in waits if not wait.follows]
        needs_person = all(wait.needs_person for wait in leading or waits)
        waits.sort(key=lambda wait: (not wait.needs_person, wait.until or math.inf))
        del waits[_MOST_WAITS_SHOWN:]
        if "executor" in reasons:
            self._show("running", waits)
        elif needs_person and "approval" not in reasons:
            self._show("outcome_unknown", waits, needs_person)
        else:
            self._show("waiting", waits, needs_person)

    def _show(self, status: RunStatus, waits: list[Wait], needs_person: bool = False) -> None:
        record = self.record
        if (record.status, record.waits, record.needs_person) != (status, waits, needs_person):
            record.status, record.waits, record.needs_person = status, waits, needs_person
            self.save()
