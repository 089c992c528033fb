"""Results that executors report after they were given up on."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from surefoot_server import data
from surefoot_server.engine.kinds import action_limits, reconciliation
from surefoot_server.engine.ports import (
    Damaged,
    LogLine,
    NewerData,
    NotOwned,
    Outcome,
    Ports,
    RunState,
    sleep,
)
from surefoot_server.engine.state import INLINE_BYTES, ActionState, Attempt, Decision, StepRecord
from surefoot_server.secrets import MissingKey
from surefoot_server.tasks import Tasks

_PATIENCE = 24 * 3600
_LEAST_PATIENCE = 60
_LOOK_FOR_ROOM_EVERY = 2.0


class LateResults:
    def __init__(self, ports: Ports, tasks: Tasks, wake: Callable[[RunState], None]) -> None:
        self._ports = ports
        self._tasks = tasks
        self._wake = wake
        self._awaited: set[str] = set()

    async def collect_all_of(self, root: str) -> None:
        with suppress(NewerData, MissingKey, NotOwned):
            async with self._ports.store.open(root) as state:
                for step in await state.find_steps("undecided") if state else ():
                    if step.attempts[-1].may_report:
                        self.collect(step, step.attempts[-1])

    def collect(self, step: StepRecord, attempt: Attempt) -> None:
        if attempt.id not in self._awaited:
            self._awaited.add(attempt.id)
            self._tasks.supervise("late result", partial(self._collect, step, attempt))

    async def _collect(self, step: StepRecord, attempt: Attempt) -> None:
        ports = self._ports
        call = ports.executors.late_call(step, attempt, _Recorder(ports, step.root, attempt.id))
        left = attempt.started_at + _PATIENCE - ports.clock.now()
        with suppress(TimeoutError, Damaged, NewerData, MissingKey, NotOwned):
            async with asyncio.timeout(max(left, _LEAST_PATIENCE)):
                outcome = await call.outcome()
            async with ports.store.open(step.root) as state:
                if state and (current := await state.step(step.path, step.tries)):
                    self._record(state, current, current.attempts[attempt.number - 1], outcome)
                    state.after_commit(call.acknowledge)
                    self._wake(state)
        self._awaited.discard(attempt.id)

    def _record(
        self, state: RunState, step: StepRecord, attempt: Attempt, outcome: Outcome
    ) -> None:
        """Keeps it as evidence, and lets it decide if the step still waits for a decision."""
        now = self._ports.clock.now()
        attempt.may_report, attempt.stopped_at = False, attempt.stopped_at or now
        error = step.new_error(outcome.code, outcome.message, outcome.details)
        error.attempt = attempt.number
        if outcome.kind == "success" and step.state(ActionState).sensitive:
            attempt.late_result_json = '{"output":"(sensitive)"}'
        elif outcome.kind == "success":
            shown = outcome.output_json or data.sketch(outcome.output)
            shown = shown if len(shown) <= INLINE_BYTES else '"(too large to show)"'
            attempt.late_result_json = f'{{"output":{shown}}}'
        elif outcome.kind != "lost":
            attempt.late_result_json = data.sketch({"error": error.as_data()})
        state.save_step(step)

        if step.undecided and attempt is step.attempts[-1]:
            action_limits.release_limits(state, step)
        is_awaited = step.undecided and reconciliation.is_suspended(step)
        if not (is_awaited and attempt is step.attempts[-1]):
            return
        decide = partial(reconciliation.decide, state, step)
        if outcome.kind in ("success", "unusable"):
            step.state(ActionState).unusable_output = error if outcome.kind == "unusable" else None
            output = reconciliation.keep_output(state, step, outcome.output_json, outcome.output)
            decide(Decision("succeeded", "late_result", now), output)
        elif outcome.kind == "not_started":
            decide(Decision("retry", "late_result", now, "it never started"))
        elif outcome.kind == "failure" and outcome.effect != "unknown":
            attempt.retryable, attempt.retry_after = outcome.retryable, outcome.retry_after
            decide(Decision("failed", "late_result", now))


@dataclass(slots=True)
class _Recorder:
    """Opens the run only for each page, since the wait for them may last a day."""

    ports: Ports
    root: str
    attempt_id: str

    def log(self, lines: Sequence[LogLine]) -> None:
        pass

    async def save_page(self, start: int, count: int, items_json: str) -> None:
        async with self.ports.store.open(self.root) as state:
            if state:
                state.save_page(self.attempt_id, start, count, items_json)
                await state.commit()

    async def wait_for_room(self, size: int) -> None:
        while True:
            async with self.ports.store.open(self.root) as state:
                if not state or state.has_room_for(size):
                    return
            await sleep(self.ports.clock, _LOOK_FOR_ROOM_EVERY)

    async def commit(self) -> None:
        await self.ports.store.commit()
