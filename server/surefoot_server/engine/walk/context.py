"""What a kind of step, or a layer around it, is given: one step at one place in one walk."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from typing import TypeAlias

from surefoot_server.data import Json
from surefoot_server.engine.ports import Damaged
from surefoot_server.engine.state import INLINE_BYTES, Attempt, Error, StepRecord, StepStatus, Wait
from surefoot_server.engine.walk.active_run import Pause
from surefoot_server.engine.walk.cancellation import Level
from surefoot_server.engine.walk.exits import Failure, Interrupted
from surefoot_server.engine.walk.frame import Frame
from surefoot_server.engine.walk.sensitive import TOO_MANY, conceal
from surefoot_server.engine.walk.values import StepValues
from surefoot_server.flows.model import Step

# It gives the step's output, or raises an `Exit`.
Work: TypeAlias = Callable[["StepContext"], Awaitable[Json]]
Layer: TypeAlias = Callable[["StepContext", Work], Awaitable[Json]]

_LOOK_FOR_ROOM_EVERY = 2.0


class StepContext:
    __slots__ = ("_pause", "frame", "ports", "record", "run", "state", "step", "values", "walk")

    def __init__(self, step: Step, outer: Frame, record: StepRecord) -> None:
        self.step = step
        self.record = record
        self.run = outer.run
        self.walk = walk = outer.run.walk
        self.ports = walk.ports
        self.state = walk.state
        # Gathers what this step passes on. The steps inside it run in children of this frame.
        self.frame = outer.child()
        self.frame.enclosing = record
        self.values = StepValues(step, record, outer, self.frame)
        self._pause: Pause | None = None

    # The record

    def save(self) -> None:
        self.state.save_step(self.record)

    def checkpoint(self) -> None:
        """Saves what the step passes on, since no later walk will go inside it to find out."""
        frame, record = self.frame, self.record
        if frame.nodes or record.inner:
            record.inner = {step_id: inner.tries for step_id, inner in frame.nodes.items()}
        record.propagated = frame.propagated or None
        self.state.save_step(record)

    async def restore(self) -> None:
        """Brings back what `checkpoint` saved."""
        record, frame = self.record, self.frame
        frame.propagated = record.propagated or frame.propagated
        for step_id, tries in record.inner.items():
            inner = await self.state.step(frame.path_of(step_id), tries)
            if inner is None:
                message = f"the record of {step_id} is missing"
                raise Damaged(record.new_error("damaged_record", message))
            frame.nodes[step_id] = inner

    def failure(self, code: str, message: str, details: Json = None, setting: str = "") -> Failure:
        return Failure(self.record.new_error(code, message, details, setting))

    def log(self, level: str, text: str) -> None:
        self.run.log(level, text, self.record)

    def warn(self, text: str) -> None:
        self.log("warning", text)

    async def keep(self, value: Json, size: int) -> Json:
        """The value, or a StoredValue if its JSON, of this size, is too much to hold in memory."""
        if size <= INLINE_BYTES:
            return value
        await self.wait_for_room(size)
        return self.state.store_value(value)

    def conceal(self, output: Json) -> None:
        """Call it before the output is kept."""
        if self.step.sensitive and not conceal(self.state, self.step.sensitive, output, self.warn):
            raise self.failure("result_too_large", TOO_MANY, setting="sensitive")

    # Attempts

    def begin_attempt(self, timeout: float | None) -> Attempt:
        self.check(Level.DRAIN)
        record, now = self.record, self.ports.clock.now()
        attempt = Attempt(len(record.attempts) + 1, now, None if timeout is None else now + timeout)
        record.attempts.append(attempt)
        record.status, record.wait = "running", None
        self.state.save_step(record)
        return attempt

    def end_attempt(self, attempt: Attempt, error: Error | None = None) -> None:
        if attempt.ended_at is None:
            attempt.ended_at, attempt.error = self.ports.clock.now(), error
            self.save()
            self.ports.observer.attempt_ended(self.record, attempt)

    # Cancellation and waits

    def is_cancelled(self, level: Level) -> bool:
        return self.frame.cancellation.level(self.ports.clock.now()) >= level

    def check(self, level: Level) -> None:
        if self.is_cancelled(level):
            raise Interrupted

    def wake(self) -> None:
        if self._pause:
            self._pause.wake()

    async def wait(
        self,
        wait: Wait,
        over: Callable[[], bool] = lambda: False,
        *,
        status: StepStatus = "waiting",
        ended_by: Level = Level.DRAIN,
        in_queue: bool = False,
    ) -> None:
        """Waits until `over()` or `wait.until`. The walk may be dropped here and begun again."""
        record, wait.path = self.record, self.record.path
        until = math.inf if wait.until is None else wait.until
        deadline = self.frame.cancellation.deadline if ended_by <= Level.ABORT else math.inf
        while not (over() or until <= min(self.ports.clock.now(), deadline)):
            self.check(ended_by)
            if (record.status, record.wait) != (status, wait):
                record.status, record.wait = status, wait
                self.save()
            woken = asyncio.get_running_loop().create_future()
            self._pause = Pause(wait, min(until, deadline), in_queue, woken)
            await self.run.pause(self._pause)
        if record.wait:
            record.status, record.wait = "running", None
            self.save()

    async def wait_for_room(self, size: int) -> None:
        while not self.state.has_room_for(size):
            message = f"the disk has no room for a result of {size / 2**20:.1f} MiB"
            until = round(self.ports.clock.now() + _LOOK_FOR_ROOM_EVERY, 3)
            await self.wait(Wait("disk", until=until, message=message), ended_by=Level.CANCEL)
