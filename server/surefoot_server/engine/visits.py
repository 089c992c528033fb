"""One step, at one place in one walk: its record, its values and its waits."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable, Mapping
from typing import TypeAlias

from surefoot_server import data
from surefoot_server.data import Json
from surefoot_server.engine.exits import Damaged, Failure, Interrupted
from surefoot_server.engine.frames import Frame, View
from surefoot_server.engine.halts import Level
from surefoot_server.engine.records import Attempt, Effects, Error, StepRecord, StepStatus, Wait
from surefoot_server.engine.walks import Pause
from surefoot_server.expressions import UNSET, Expression, ExpressionError, Value
from surefoot_server.flows.durations import parse_duration
from surefoot_server.flows.model import Step
from surefoot_server.secrets import MissingSecret

# A kind of step, or a layer around one. It gives the step's output or raises an `Exit`.
Work: TypeAlias = Callable[["Visit"], Awaitable[Json]]

_MOST_SHOWN = 256 * 1024
_NO_EFFECTS = Effects()


class Visit:
    def __init__(self, step: Step, outer: Frame, record: StepRecord) -> None:
        self.step = step
        self.record = record
        self.run = outer.run
        self.world = outer.run.world
        self.outer = outer
        # Gathers what this step passes on. The steps inside it run in children of this frame.
        self.frame = outer.child()
        self.frame.enclosing = record
        # Wakes the step if it is paused.
        self.wake: Callable[[], None] = lambda: None
        self._inputs: dict[str, Json] = {}
        self._config: tuple[Json] | None = None

    # The record

    def save(self) -> None:
        self.world.records.save_step(self.record)

    def checkpoint(self) -> None:
        """Saves what the step passes on, since no later walk will go inside it to find out."""
        frame = self.frame
        self.record.inner = {step_id: inner.tries for step_id, inner in frame.nodes.items()}
        self.record.effects = None if frame.effects == _NO_EFFECTS else frame.effects
        self.save()

    def restore(self) -> None:
        record, frame = self.record, self.frame
        frame.effects = record.effects or frame.effects
        for step_id, tries in record.inner.items():
            inner = self.world.records.step(record.root, frame.path_of(step_id), tries)
            if inner is None:
                raise Damaged(self.error("damaged_record", f"the record of {step_id} is missing"))
            frame.nodes[step_id] = inner

    @property
    def key(self) -> str:
        return hashlib.sha256(f"{self.record.root}/{self.record.path}".encode()).hexdigest()[:32]

    def error(self, code: str, message: str, details: Json = None) -> Error:
        secrets, step = self.world.secrets, self.step
        message, details = secrets.mask_text(message), secrets.mask(details or {})
        return Error(code, message, step.id, step.name, len(self.record.attempts), details)

    def failure(self, code: str, message: str, details: Json = None) -> Failure:
        return Failure(self.error(code, message, details))

    def log(self, level: str, text: str) -> None:
        self.run.log(level, text, self.record.path)

    # Attempts

    @property
    def attempts(self) -> list[Attempt]:
        """Those since the run was last resumed."""
        return self.record.attempts[self.record.earlier_attempts :]

    @property
    def attempt(self) -> Attempt | None:
        """The attempt that is in flight or is being judged. None if a new one is due."""
        attempts = self.attempts
        return attempts[-1] if attempts and attempts[-1].retry_at is None else None

    def begin_attempt(self, timeout: float | None) -> Attempt:
        self.check(Level.DRAIN)
        attempts, now = self.record.attempts, self.world.clock.now()
        attempt = Attempt(len(attempts) + 1, now, None if timeout is None else now + timeout)
        attempts.append(attempt)
        self.record.status, self.record.wait = "running", None
        self.save()
        return attempt

    def end_attempt(self, attempt: Attempt, error: Error | None = None) -> None:
        if attempt.ended_at is None:
            attempt.ended_at, attempt.error = self.world.clock.now(), error
            self.save()
            self.world.observer.attempt_ended(self.record, attempt)

    # Halts and waits

    def halted(self, level: Level) -> bool:
        return self.frame.halt.level(self.world.clock.now()) >= level

    def check(self, level: Level) -> None:
        if self.halted(level):
            raise Interrupted

    async def wait(
        self,
        wait: Wait,
        over: Callable[[], bool] = lambda: False,
        *,
        status: StepStatus = "waiting",
        ended_by: Level = Level.DRAIN,
        topic: str | None = None,
        in_queue: bool = False,
    ) -> None:
        """Waits until `over()` or `wait.until`. The walk may be dropped here and begun again."""
        record, wait.path = self.record, self.record.path
        until = float("inf") if wait.until is None else wait.until
        deadline = self.frame.halt.deadline if ended_by <= Level.ABORT else float("inf")
        while not (over() or until <= min(self.world.clock.now(), deadline)):
            self.check(ended_by)
            if (record.status, record.wait) != (status, wait):
                record.status, record.wait = status, wait
                self.save()
            woken = asyncio.get_running_loop().create_future()
            pause = Pause(wait, min(until, deadline), topic, in_queue, woken)
            self.wake = pause.wake
            await self.run.pause(pause)
        if record.wait:
            record.status, record.wait = "running", None
            self.save()

    # Values

    async def inputs(self) -> dict[str, Json]:
        """The step's `with` values, less those that are unset."""
        for name in self.step.inputs:
            await self._work_out_input(name)
        return {name: self._inputs[name] for name in self.step.inputs if self._is_set(name)}

    async def config(self, value: Value) -> Json:
        """The value that the step's kind works on."""
        if self._config is None:
            self._config = (await self.resolve(value, "config"),)
        return self._config[0]

    async def resolve(self, value: Value, label: str) -> Json:
        """Works out one of the step's own values, as of its start. It may be UNSET."""
        await self._work_out_inputs_of(value)
        return await self._resolve(value, self.names(self.outer), label)

    async def duration(self, setting: str, value: float | Value | None) -> float | None:
        if value is None or isinstance(value, int | float):
            return value
        return self.positive_duration(setting, await self.resolve(value, setting))

    def positive_duration(self, setting: str, value: Json) -> float:
        try:
            seconds = parse_duration(None if value is UNSET else value)
        except ValueError as error:
            raise self.invalid_setting(setting, value, str(error)) from None
        if seconds <= 0:
            raise self.invalid_setting(setting, value, f"it must be above 0, not {value}")
        return seconds

    def invalid_setting(self, setting: str, value: Json, why: str) -> Failure:
        if self.world.secrets.mask(value) != value:  # `why` may cut it short, past masking.
            why = "its value, which holds a secret, is not valid"
        return self.failure("invalid_run_setting", f"{setting} of step '{self.step.id}': {why}")

    async def evaluate(self, value: Value, label: str, **extra: Json) -> Json:
        """Works out a value as of now. What comes of it has to be recorded."""
        await self._work_out_inputs_of(value)
        names, now = self.names(self.frame, extra), self.world.clock.now()
        try:
            return await self.world.sandbox.evaluate(value, names, now=now, seed=self._seed(label))
        except (ExpressionError, MissingSecret) as error:
            raise self.failure(error.code, error.message) from None

    async def test(
        self,
        condition: Expression,
        frame: Frame | None = None,
        now: float | None = None,
        **extra: Json,
    ) -> bool:
        await self._work_out_inputs_of(condition)
        frame, now = frame or self.frame, now or self.world.clock.now()
        seed = self._seed(f"{condition.source} {frame.indexes} {len(self.record.attempts)}")
        try:
            return await self.world.sandbox.test(
                condition, self.names(frame, extra), now=now, seed=seed
            )
        except (ExpressionError, MissingSecret) as error:
            raise self.failure(error.code, error.message) from None

    def dump(self, value: Json) -> str:
        """JSON for a value that leaves the engine, where a large list cannot follow."""
        try:
            return data.dump_checked(value)
        except data.TooLarge as error:
            raise self.failure("result_too_large", str(error)) from None

    def measure(self, value: Json) -> int:
        try:
            return data.check(value)
        except data.TooLarge as error:
            raise self.failure("result_too_large", str(error)) from None

    def show_inputs(self, inputs_json: str, config_json: str | None = None) -> None:
        config = f',"config":{config_json}' if config_json else ""
        shown = self.world.secrets.mask_json(f'{{"with":{inputs_json}{config}}}')
        if len(shown) > _MOST_SHOWN:
            shown = data.dump(f"{shown[:_MOST_SHOWN]}… (cut, of {len(shown):,} characters)")
        self.record.shown_inputs = shown

    def names(
        self, frame: Frame, extra: Mapping[str, Json] | None = None, with_inputs: bool = True
    ) -> View:
        def lookup(name: str) -> Json:
            if extra and name in extra:
                return extra[name]
            if name == "step":
                return {"key": self.key}
            if with_inputs and name in self._inputs and not frame.reserves(name):
                return self._inputs[name]
            return frame.lookup(name)

        return View(lookup)

    def _is_set(self, name: str) -> bool:
        return self._inputs[name] is not UNSET

    async def _work_out_inputs_of(self, value: Value) -> None:
        """Only those that it reads, so that `skip_if` can guard one that would throw."""
        for name in self.step.inputs:
            if name in value.names:
                await self._work_out_input(name)

    async def _work_out_input(self, name: str) -> None:
        if name not in self._inputs:
            names = self.names(self.outer, with_inputs=False)
            self._inputs[name] = await self._resolve(self.step.inputs[name], names, f"with {name}")

    async def _resolve(self, value: Value, names: View, label: str) -> Json:
        record = self.record
        try:
            return await self.world.sandbox.evaluate(
                value, names, now=record.started_at, seed=self._seed(label)
            )
        except (ExpressionError, MissingSecret) as error:
            attempt = self.attempt
            if record.loop or (attempt and attempt.ended_at is None):
                # It came out well before. To fail only this step would strand the work under way.
                raise Damaged(self.error(error.code, error.message)) from None
            raise self.failure(error.code, error.message) from None

    def _seed(self, label: str) -> str:
        return f"{self.record.root} {self.record.path} {self.record.tries} {label}"
