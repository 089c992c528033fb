"""Executors that answer as a test says. Like real ones, they go on if the engine stops."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from surefoot_server import data
from surefoot_server.engine.ports import (
    Assignment,
    Call,
    Clock,
    KnownOutcome,
    Outcome,
    Recorder,
    Timer,
)
from surefoot_server.engine.state import INLINE_BYTES, Attempt, StepRecord
from surefoot_server.expressions import UNSET, ExpressionError, Sandbox, Value
from surefoot_server.flows.model import PluginKind
from surefoot_server.secrets import MissingSecret

# A request that is cut short may have arrived.
_UNKNOWN_IF_STOPPED = ("http", "email")


@dataclass(frozen=True, slots=True)
class Answer:
    outcome: Outcome
    output: Value | None = None
    takes: float = 0


class _Ticket:
    granted = True

    def assign(self, attempt: Attempt) -> None:
        attempt.executor = "mock"

    def release(self) -> None:
        pass


@dataclass(eq=False)
class _Work:
    mocks: "Mocks"
    path: str
    assignment: Assignment
    answer: Answer
    result: Outcome | None = None
    ended: asyncio.Event = field(default_factory=asyncio.Event)
    timer: Timer | None = None

    def end(self, result: Outcome) -> None:
        if self.result is None:
            self.result = result
            self.ended.set()
            if self.timer:
                self.timer.cancel()

    def stop(self, code: str = "cancelled") -> None:
        unknown, timed_out = self.assignment.kind in _UNKNOWN_IF_STOPPED, code == "timeout"
        message = "the attempt ran out of time" if timed_out else "the attempt was cancelled"
        stopped = Outcome("failure", code=code, message=message, retryable=timed_out)
        self.end(replace(stopped, effect="unknown" if unknown else "possible"))

    def acknowledge(self) -> None:
        pass

    async def outcome(self) -> Outcome:
        await self.ended.wait()
        assert self.result
        if self.result.kind != "success" or self.answer.output is None:
            return self.result
        try:
            output = await self.assignment.evaluate(self.answer.output)
            output = None if output is UNSET else output
            text = data.dump_checked(output)
        except data.TooLarge as error:
            return Outcome("unusable", code="result_too_large", message=str(error))
        except (ExpressionError, MissingSecret) as error:
            return self.mocks.fault(f"the mock of {self.path} failed: {error.message}")
        if len(text) > INLINE_BYTES:
            return Outcome("success", output_json=text)
        return Outcome("success", output)


class Mocks:
    def __init__(
        self, answers: Mapping[str, Sequence[Answer]], clock: Clock, sandbox: Sandbox
    ) -> None:
        self.draining = False
        self.clock = clock
        self.sandbox = sandbox
        # What is wrong with the test itself.
        self.faults: list[str] = []
        # How many attempts began at each path.
        self.calls: Counter[str] = Counter()
        self._answers = answers
        self._works: dict[str, _Work] = {}

    def serves(self, route: str) -> bool:
        return True

    async def newly_served(self) -> AsyncIterator[str]:
        kinds: list[str] = []  # Every kind is served from the start.
        for kind in kinds:
            yield kind

    def kinds(self) -> Mapping[str, PluginKind]:
        return {}

    def queue(self, route: str, flow: str, root: str, on_change: Callable[[], None]) -> _Ticket:
        return _Ticket()

    def call(
        self,
        flow: str,
        step: StepRecord,
        attempt: Attempt,
        assignment: Assignment,
        recorder: Recorder,
    ) -> _Work:
        if work := self._works.get(attempt.id):
            work.assignment = assignment
            return work
        answer = self._next_answer(step)
        work = self._works[attempt.id] = _Work(self, step.path, assignment, answer)
        ends_at = round(self.clock.now() + answer.takes, 3)
        if attempt.deadline is not None and attempt.deadline < ends_at:
            work.timer = self.clock.call_at(attempt.deadline, lambda: work.stop("timeout"))
        else:
            work.timer = self.clock.call_at(ends_at, lambda: work.end(answer.outcome))
        return work

    def late_call(self, step: StepRecord, attempt: Attempt, recorder: Recorder) -> Call:
        return KnownOutcome(Outcome("lost"))

    def has_ended(self, attempt: Attempt) -> bool:
        return False

    def fault(self, message: str) -> Outcome:
        self.faults.append(message)
        return Outcome("failure", code="invalid_mock", message=message, effect="none")

    def _next_answer(self, step: StepRecord) -> Answer:
        answers = self._answers.get(step.path) or self._answers.get(step.id)
        self.calls[step.path] += 1
        if not answers:
            return Answer(self.fault(f"the action {step.path} was reached, and has no mock"))
        return answers[min(self.calls[step.path], len(answers)) - 1]
