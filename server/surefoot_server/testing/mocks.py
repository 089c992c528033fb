"""Executors that answer as a test says. Like real ones, they go on if the engine stops."""

import asyncio
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TypeAlias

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
    # It takes effect even if it is lost, fails or is cut short.
    took_effect: bool = False
    # As the test file has it.
    written: dict[str, data.Json] = field(default_factory=dict)
    # The script's own code gives the outcome.
    real: bool = False


# Runs a script's code within this many seconds of real time, and blocks meanwhile.
RunScript: TypeAlias = Callable[[Assignment, float | None], Outcome]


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
    step_id: str
    attempt: Attempt
    is_idempotent: bool
    # The other system ignores a repeat: the step is idempotent, and sends its key.
    is_keyed: bool
    assignment: Assignment
    answer: Answer
    result: Outcome | None = None
    ended: asyncio.Event = field(default_factory=asyncio.Event)
    timer: Timer | None = None
    took_effect: bool = False
    # `effects`, as its output sees them.
    effects: Mapping[str, int] = field(default_factory=lambda: _Counts({}, 0))

    def end(self, result: Outcome) -> None:
        if self.result is None:
            self.result = result
            self.took_effect = result.kind == "success" or self.answer.took_effect
            self.mocks.count_effect(self)
            self.ended.set()
            if self.timer:
                self.timer.cancel()

    def stop(self, code: str = "cancelled") -> None:
        unknown, timed_out = self.assignment.kind in _UNKNOWN_IF_STOPPED, code == "timeout"
        # A database that has committed does not say that it has not.
        unknown |= self.assignment.kind == "sql" and self.answer.took_effect
        message = "the attempt ran out of time" if timed_out else "the attempt was cancelled"
        stopped = Outcome("failure", code=code, message=message, retryable=timed_out)
        self.end(replace(stopped, effect="unknown" if unknown else "possible"))

    def acknowledge(self) -> None:
        pass

    async def evaluate(self, output: Value) -> data.Json:
        value = await self.assignment.evaluate(output, {"effects": self.effects})
        return None if value is UNSET else value

    async def outcome(self) -> Outcome:
        await self.ended.wait()
        assert self.result
        if self.result.kind != "success" or self.answer.output is None:
            return self.result
        try:
            output = await self.evaluate(self.answer.output)
            text = data.dump_checked(output)
        except data.TooLarge as error:
            return Outcome("unusable", code="result_too_large", message=str(error))
        except (ExpressionError, MissingSecret) as error:
            return self.mocks.fault(f"the mock of {self.path} failed: {error.message}")
        if len(text) > INLINE_BYTES:
            return Outcome("success", output_json=text)
        return Outcome("success", output)


class _Counts(Mapping[str, int]):
    """The first `total` effects, by name. A copy for each attempt would make a loop quadratic."""

    def __init__(self, numbers: Mapping[str, Sequence[int]], total: int) -> None:
        self._numbers = numbers
        self._total = total

    def __getitem__(self, name: str) -> int:
        return bisect_left(self._numbers.get(name, ()), self._total)

    def __iter__(self) -> Iterator[str]:
        return (name for name in self._numbers if self[name])

    def __len__(self) -> int:
        return sum(1 for _ in self)


class Mocks:
    def __init__(
        self,
        answers: Mapping[str, Sequence[Answer]],
        clock: Clock,
        sandbox: Sandbox,
        run_script: RunScript | None = None,
    ) -> None:
        self.draining = False
        self.clock = clock
        self.sandbox = sandbox
        # What is wrong with the test itself.
        self.faults: list[str] = []
        # How many attempts began at each path.
        self.calls: Counter[str] = Counter()
        # Effects are numbered from 0. These are the numbers by step id and by path.
        self._effect_numbers: defaultdict[str, list[int]] = defaultdict(list)
        self._effect_total = 0
        # The paths at which a step took effect again with the same `step.key`, and whether it is
        # idempotent.
        self.doubled: dict[str, bool] = {}
        self._effective_keys: set[str] = set()
        self._answers = answers
        self._run_script = run_script
        self._works: dict[str, _Work] = {}

    def serves(self, route: str) -> bool:
        return True

    def starts(self, route: str) -> bool:
        return False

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
        if answer.real:
            answer = replace(answer, outcome=self._run_for_real(step, attempt, assignment))
        sends_key = assignment.step_key in assignment.config_json + assignment.inputs_json
        is_idempotent = bool(step.declarations and step.declarations.idempotent)
        is_keyed = is_idempotent and sends_key
        work = _Work(self, step.path, step.id, attempt, is_idempotent, is_keyed, assignment, answer)
        self._works[attempt.id] = work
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

    @property
    def attempts(self) -> list[_Work]:
        """In the order in which they began."""
        return list(self._works.values())

    @property
    def effects(self) -> Mapping[str, int]:
        """How many attempts have taken effect so far, by step id and by path."""
        return _Counts(self._effect_numbers, self._effect_total)

    def count_effect(self, work: _Work) -> None:
        is_repeat = work.assignment.step_key in self._effective_keys
        if work.took_effect and not (is_repeat and work.is_keyed):
            for name in {work.step_id, work.path}:
                self._effect_numbers[name].append(self._effect_total)
            self._effect_total += 1
            self._effective_keys.add(work.assignment.step_key)
            if is_repeat:
                self.doubled[work.path] = work.is_idempotent
        work.effects = self.effects

    async def truth_of(self, attempt: Attempt) -> tuple[bool, data.Json]:
        """Whether the attempt took effect and, if so, the output that its mock gives a success."""
        work = self._works[attempt.id]
        answers = self._answers.get(work.path) or self._answers.get(work.step_id, ())
        output = next((it.output for it in (work.answer, *answers) if it.output), None)
        with suppress(ExpressionError, MissingSecret):
            if work.took_effect and output:
                return True, await work.evaluate(output)
        return work.took_effect, None

    def fault(self, message: str) -> Outcome:
        self.faults.append(message)
        return Outcome("failure", code="invalid_mock", message=message, effect="none")

    def _run_for_real(self, step: StepRecord, attempt: Attempt, assignment: Assignment) -> Outcome:
        if assignment.kind != "script" or self._run_script is None:
            return self.fault(f"the mock of {step.path} is `real`, which only a script can be")
        allowed = None if attempt.deadline is None else attempt.deadline - self.clock.now()
        return self._run_script(assignment, allowed)

    def _next_answer(self, step: StepRecord) -> Answer:
        answers = self._answers.get(step.path) or self._answers.get(step.id)
        self.calls[step.path] += 1
        if not answers:
            return Answer(self.fault(f"the action {step.path} was reached, and has no mock"))
        return answers[min(self.calls[step.path], len(answers)) - 1]
