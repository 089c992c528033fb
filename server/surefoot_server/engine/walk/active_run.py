"""A run while it is in memory: which of its branches work and which wait, and so its status."""

import asyncio
import copy
import math
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from surefoot_server.data import Json
from surefoot_server.engine.state import LogEntry, RunRecord, RunStatus, StepRecord, Wait
from surefoot_server.engine.walk.exits import Exit
from surefoot_server.engine.walk.time_limit import TimeLimit
from surefoot_server.engine.walk.walk import Walk
from surefoot_server.flows.model import Flow

T = TypeVar("T")

_LOG_LEVELS = {"debug": 0, "info": 1, "warning": 2, "error": 3}
_MOST_WAITS_SHOWN = 20
# A run that waits for one of these is held up by the server, and not by its flow.
_STILL_RUNNING = frozenset({"executor", "executor_start", "shutdown", "disk"})


@dataclass(eq=False, slots=True)
class Pause:
    wait: Wait
    due: float
    # It holds a place in an executor's queue, which would be lost with the walk.
    in_queue: bool
    woken: asyncio.Future[None]

    def wake(self) -> None:
        if not self.woken.done():
            self.woken.set_result(None)


class ActiveRun:
    def __init__(
        self,
        walk: Walk,
        record: RunRecord,
        flow: Flow,
        inputs: Json,
        parent: "ActiveRun | None" = None,
    ) -> None:
        self.walk = walk
        self.record = record
        self.flow = flow
        self.inputs = inputs
        self.vars = {**flow.vars, **walk.arguments.server_vars, **walk.arguments.vars}
        # This run and those that called it. A branch of a subflow is one of theirs too.
        self.lineage: list[ActiveRun] = [self, *parent.lineage] if parent else [self]
        self.time_limit = TimeLimit(walk, record, flow.timeout)
        self._pauses: dict[Pause, None] = {}
        self._working = 0
        self._resumes: int | None = None

    def stand_in(self, record: RunRecord, flow: Flow, inputs: Json, resumes: int) -> "ActiveRun":
        """For steps of any run of the tree that work and wait as a branch of this one.

        They have their own count of `resumes`, since no ordinary resume goes back to them.
        """
        other, arguments = copy.copy(self), self.walk.arguments
        other.record, other.flow, other.inputs, other._resumes = record, flow, inputs, resumes
        other.vars = {**flow.vars, **arguments.server_vars, **arguments.vars}
        return other

    @property
    def resumes(self) -> int:
        return self.record.resumes if self._resumes is None else self._resumes

    def __enter__(self) -> None:
        self._count(1)

    def __exit__(self, *_: object) -> None:
        self.time_limit.cancel()

    def save(self) -> None:
        self.walk.state.save_run(self.record)

    def log(
        self,
        level: str,
        text: str,
        step: StepRecord | None = None,
        attempt: int = 0,
        time: float | None = None,
    ) -> None:
        level = level if level in _LOG_LEVELS else "info"
        if _LOG_LEVELS[level] >= _LOG_LEVELS[self.flow.log_level]:
            run, time = self.record, time or self.walk.ports.clock.now()
            path, tries = (step.path, step.tries) if step else (run.prefix, run.caller_tries)
            self.walk.state.save_log(LogEntry(path, time, level, text, attempt, tries, run.id))

    async def pause(self, pause: Pause) -> None:
        """Holds one branch until its time comes, or until anything changes."""
        clock = self.walk.ports.clock
        timer = clock.call_at(pause.due, pause.wake) if pause.due < math.inf else None
        self.walk.listeners[pause.wake] = None
        for run in self.lineage:
            run._pauses[pause] = None
            run._count(-1)
        try:
            await pause.woken
        finally:
            if timer:
                timer.cancel()
        del self.walk.listeners[pause.wake]
        for run in self.lineage:
            del run._pauses[pause]
            run._count(1)

    async def wait(self, wait: Wait, over: Callable[[], bool]) -> None:
        """For a branch that is at no step."""
        while not over():
            await self.pause(
                Pause(wait, math.inf, False, asyncio.get_running_loop().create_future())
            )

    async def halt(self) -> None:
        """Holds the branch until the walk is dropped for a failed undo."""
        await self.wait(Wait("undo", message="an undo has failed", follows=True), lambda: False)

    async def together(self, works: Sequence[Callable[[], Awaitable[T]]]) -> list[T | Exit]:
        """Runs each as a branch of its own, to its end, whatever becomes of the others."""
        unfinished = len(works)

        async def branch(work: Callable[[], Awaitable[T]]) -> T | Exit:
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
            return [await branch(works[0])]
        for run in self.lineage:
            run._count(len(works) - 1)
        tasks = [asyncio.create_task(branch(work)) for work in works]
        try:
            return await asyncio.gather(*tasks)
        except Exception:
            for task in tasks:
                task.cancel()
            raise

    def _count(self, change: int) -> None:
        was_working = self._working > 0
        self._working += change
        if self._working and not was_working:
            self.time_limit.start()
            self._show("running", [])
        elif was_working and not self._working:
            self.time_limit.stop()
            asyncio.get_running_loop().call_soon(self._on_idle)

    def _on_idle(self) -> None:
        """Says what the run is waiting for, if no branch has been woken in the meantime."""
        pauses = self._pauses
        if self._working or self.walk.dropped or not pauses:
            return
        if any(pause.in_queue or pause.woken.done() for pause in pauses):
            return
        if self.record.halting:
            self.record.failed_undo, self.record.halting = self.record.halting, None
            self.walk.host.walk_again(self.record.id)
            return
        self._show_waits([pause.wait for pause in pauses])
        if not self.record.parent:
            self.walk.host.on_idle(self.record.id, min(pause.due for pause in pauses))

    def _show_waits(self, waits: list[Wait]) -> None:
        reasons = {wait.reason for wait in waits}
        leading = [wait for wait in waits if not wait.follows]
        needs_person = all(wait.needs_person for wait in leading or waits)
        waits.sort(key=lambda wait: (not wait.needs_person, wait.until or math.inf))
        del waits[_MOST_WAITS_SHOWN:]
        if reasons & _STILL_RUNNING:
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
