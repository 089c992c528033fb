"""Actions: handing one attempt to an executor, and reading what comes back."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from surefoot_server import data
from surefoot_server.data import Json
from surefoot_server.engine.kinds import action_limits, reconciliation
from surefoot_server.engine.kinds.executor_queue import wait_for_executor
from surefoot_server.engine.kinds.partial_delivery import for_the_remaining
from surefoot_server.engine.ports import Assignment, Call, LogLine, Outcome, Ticket
from surefoot_server.engine.state import ActionState, Attempt, Error
from surefoot_server.engine.walk import (
    TOO_MANY,
    Exit,
    Failure,
    Interrupted,
    Level,
    StepContext,
    conceal,
    missing_input,
    new_id,
)
from surefoot_server.expressions import UNSET, ObjectOf
from surefoot_server.flows.model import Action, Declarations

_MOST_LOSSES = 4


async def run_action(context: StepContext) -> Json:
    """One attempt, and any that stand in for it because it was lost."""
    record = context.record
    while True:
        attempt = record.open_attempt
        if attempt is None or attempt.ended_at is None:
            rate_queue = await action_limits.rate_queue(context)
            attempt, outcome = await _execute(context)
            if outcome.kind == "not_started":
                record.attempts.pop()
                context.save()
                continue
            _record(context, attempt, outcome)
            action_limits.pause_rate(context, rate_queue, outcome.retry_after)
            if record.permits and not _is_awaited(context, outcome):
                action_limits.release_limits(context.state, record)
            if outcome.kind in ("success", "unusable"):
                return outcome.output

        declared, error = record.declarations, attempt.error
        assert declared and error
        if attempt.effect == "unknown" and declared.recovery != "rerun":
            if context.frame.duty == "notice":  # It must not come to need someone itself.
                action_limits.release_limits(context.state, record)
                context.frame.propagated.unknown = True
                raise Failure(error)
            decision = await reconciliation.await_decision(context, attempt)
            action_limits.release_limits(context.state, record)
            if decision.verdict == "succeeded":
                return record.output
            if decision.verdict == "failed":
                raise Failure(reconciliation.decided_error(record, attempt, decision))
        else:
            context.check(Level.ABORT)
            losses = sum(one.lost for one in record.current_attempts)
            if not attempt.lost or losses >= _MOST_LOSSES:
                raise Failure(error)
        attempt.repeated, attempt.retry_at = True, context.ports.clock.now()
        context.save()


def _is_awaited(context: StepContext, outcome: Outcome) -> bool:
    """Whether the attempt may still be running, and its late result or a person will say."""
    declared = context.record.declarations
    is_listed = outcome.effect == "unknown" and declared and declared.recovery != "rerun"
    return outcome.kind == "abandoned" and bool(is_listed)


async def _execute(context: StepContext) -> tuple[Attempt, Outcome]:
    """Commits a new attempt and sends it, or collects the one that an earlier walk left."""
    assignment = await _assignment(context)
    if attempt := context.record.open_attempt:
        expired = attempt.deadline is not None and context.ports.clock.now() >= attempt.deadline
        return attempt, await _collect(
            context, attempt, _call(context, attempt, assignment), expired
        )

    timeout = await context.values.duration("timeout", context.step.timeout)
    try:
        await action_limits.wait_for_limits(context)
        ticket = await wait_for_executor(context, assignment.kind)
    except Exit:
        action_limits.release_limits(context.state, context.record)
        raise
    try:
        attempt = _begin(context, ticket, timeout)
        await context.state.commit()
        if context.state.delayed_at > attempt.started_at:
            # The database was away, and the time that this took must not count against it.
            return attempt, Outcome("not_started")
        call = _call(context, attempt, assignment)
    finally:
        ticket.release()
    return attempt, await _collect(context, attempt, call)


def _call(context: StepContext, attempt: Attempt, assignment: Assignment) -> Call:
    flow, recorder = context.walk.root.flow, _Recorder(context, attempt)
    return context.ports.executors.call(flow, context.record, attempt, assignment, recorder)


async def _collect(
    context: StepContext, attempt: Attempt, call: Call, expired: bool = False
) -> Outcome:
    """The caller must record the outcome before its next await."""

    def stop_if_cancelled() -> None:
        if expired or context.is_cancelled(Level.ABORT):
            call.stop()

    stop_if_cancelled()
    context.walk.listeners[stop_if_cancelled] = None
    try:
        outcome = await call.outcome()
        if context.step.sensitive:
            outcome = _concealed(context, outcome)
        if outcome.output_json:
            await context.wait_for_room(len(outcome.output_json))
            outcome = Outcome("success", context.state.store_json(outcome.output_json))
    except Interrupted:
        message = "the run was cancelled while the disk had no room for the output"
        outcome = Outcome("unusable", code="result_too_large", message=message)
    del context.walk.listeners[stop_if_cancelled]

    declared = context.record.declarations
    if not outcome.may_report or (declared and declared.recovery == "rerun"):
        context.state.after_commit(call.acknowledge)
    if expired and outcome.code == "cancelled":
        return replace(outcome, code="timeout", message="its time ran out", retryable=True)
    return outcome


def _concealed(context: StepContext, outcome: Outcome) -> Outcome:
    output = data.load(outcome.output_json) if outcome.output_json else outcome.output
    is_paged = any(data.large_lists(output))
    if not is_paged and conceal(context.state, context.step.sensitive, output, context.warn):
        return outcome
    return Outcome("unusable", code="result_too_large", message=TOO_MANY)


async def _assignment(context: StepContext) -> Assignment:
    action, values = context.step.body, context.values
    assert isinstance(action, Action)
    inputs, config = await values.inputs(), await values.config(action.config)
    if unset := action.required_inputs - inputs.keys():
        name = min(unset)
        raise Failure(missing_input(context, name, context.step.inputs.get(name)))
    if config is UNSET:
        raise Failure(missing_input(context, "config", action.config))
    if isinstance(action.config, ObjectOf) and (unset := action.required_config - config.keys()):
        name = min(unset)
        raise Failure(missing_input(context, name, action.config.items.get(name)))

    config_json = values.dump(for_the_remaining(context.record, config))
    inputs_json = values.dump(inputs)
    values.show_inputs(inputs_json, None if action.kind == "script" else config_json)
    return Assignment(action.kind, config_json, inputs_json, values.key, values.evaluate_for_mock)


def _begin(context: StepContext, ticket: Ticket, timeout: float | None) -> Attempt:
    try:
        attempt = context.begin_attempt(timeout)
    except Interrupted:
        action_limits.release_limits(context.state, context.record)
        raise
    action_limits.count_start(context, attempt)
    deadline = min(context.frame.cancellation.deadline, attempt.deadline or math.inf)
    attempt.deadline = None if deadline == math.inf else deadline
    attempt.id = new_id()
    ticket.assign(attempt)
    state = context.record.state(ActionState)
    state.declarations, state.sensitive = _declarations(context), context.step.sensitive
    return attempt


def _declarations(context: StepContext) -> Declarations:
    action, written = context.step.body, context.step.declarations
    assert isinstance(action, Action)
    plugin = context.ports.executors.kinds().get(action.kind)
    declared = written.over(action.defaults or (plugin.declarations if plugin else Declarations()))
    if context.frame.recovery and not (written.recovery or declared.idempotent):
        return replace(declared, recovery=context.frame.recovery)
    return declared


def _record(context: StepContext, attempt: Attempt, outcome: Outcome) -> None:
    if outcome.kind == "success":
        context.end_attempt(attempt)
        return
    record, error = context.record, _error(context, outcome)
    if outcome.kind == "unusable":
        record.state(ActionState).unusable_output, record.retry_ended = error, "not_retryable"
    else:
        attempt.effect, attempt.retry_after = outcome.effect, outcome.retry_after
        attempt.retryable = outcome.retryable or outcome.effect == "unknown"
        attempt.lost, attempt.may_report = outcome.kind == "lost", outcome.may_report
        if outcome.kind != "abandoned":
            attempt.stopped_at = context.ports.clock.now()
    context.end_attempt(attempt, error)


def _error(context: StepContext, outcome: Outcome) -> Error:
    name = outcome.details.get("input") if outcome.code == "missing_input" else None
    if isinstance(name, str) and name in context.step.inputs:
        return missing_input(context, name, context.step.inputs[name])
    return context.record.new_error(outcome.code, outcome.message, outcome.details)


@dataclass(slots=True)
class _Recorder:
    context: StepContext
    attempt: Attempt

    def log(self, lines: Sequence[LogLine]) -> None:
        context, attempt = self.context, self.attempt
        if context.step.sensitive:  # They would be stored before anyone knows what to mask.
            lines = [
                replace(line, text="(not kept, since the step is sensitive)")
                for line in lines[:1]
                if not attempt.log_lines
            ]
        for line in lines:
            if line.number > attempt.log_lines:  # A line may come both live and with the outcome.
                attempt.log_lines = line.number
                context.run.log(line.level, line.text, context.record, attempt.number, line.time)
        context.save()

    async def save_page(self, start: int, count: int, items_json: str) -> None:
        if self.context.step.sensitive:  # No run can hold so many secrets, so the step will fail.
            return
        await self.wait_for_room(len(items_json))
        self.context.state.save_page(self.attempt.id, start, count, items_json)
        await self.commit()

    async def wait_for_room(self, size: int) -> None:
        await self.context.wait_for_room(size)

    async def commit(self) -> None:
        await self.context.state.commit()
