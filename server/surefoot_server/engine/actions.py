"""Actions: handing one attempt to an executor, and reading what comes back."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from surefoot_server.data import Json
from surefoot_server.engine import unknown
from surefoot_server.engine.exits import Failure
from surefoot_server.engine.halts import Level
from surefoot_server.engine.ids import new_attempt_id
from surefoot_server.engine.records import Attempt, Error, Wait
from surefoot_server.engine.unset import missing_input
from surefoot_server.engine.visits import Visit
from surefoot_server.engine.world import Assignment, LogLine, Outcome, Ticket
from surefoot_server.expressions import UNSET, ObjectOf
from surefoot_server.flows.model import Action, Declarations

_MOST_LOSSES = 4


def topic(kind: str) -> str:
    return f"executor {kind}"


async def run_action(visit: Visit) -> Json:
    """One attempt, and any that stand in for it because it was lost."""
    record = visit.record
    while True:
        attempt = visit.attempt
        if attempt is None or attempt.ended_at is None:
            attempt, outcome = await _execute(visit)
            if outcome.kind == "not_started":
                record.attempts.pop()
                visit.save()
                continue
            _record(visit, attempt, outcome)
            if outcome.kind in ("success", "unusable"):
                return outcome.output

        declared = record.declarations
        assert declared and attempt.error
        error = attempt.error
        visit.frame.effects.unsafe = not (declared.repeatable or visit.step.retry)
        if attempt.effect == "unknown" and declared.recovery != "rerun":
            decision = await unknown.settle(visit, attempt)
            if decision.verdict == "succeeded":
                return decision.output
            if decision.verdict == "failed":
                raise Failure(unknown.decided_error(visit, attempt, decision))
        else:
            visit.check(Level.ABORT)
            if not attempt.lost or sum(one.lost for one in visit.attempts) >= _MOST_LOSSES:
                raise Failure(error)
        attempt.repeated, attempt.retry_at = True, visit.world.clock.now()
        visit.frame.effects.unsafe = False
        visit.save()


async def _execute(visit: Visit) -> tuple[Attempt, Outcome]:
    """Commits a new attempt and sends it, or collects the one that an earlier walk left."""
    world, listeners = visit.world, visit.run.walk.listeners
    assignment = await _assignment(visit)
    ticket, expired = None, False
    if attempt := visit.attempt:
        expired = attempt.deadline is not None and world.clock.now() >= attempt.deadline
    else:
        timeout = await visit.duration("timeout", visit.step.timeout)
        ticket = await _queue(visit, assignment.kind)
    try:
        if attempt is None:
            assert ticket
            attempt = _begin(visit, ticket, timeout)
            await world.records.commit()
        call = world.executors.call(
            visit.record, attempt, assignment, partial(_log, visit, attempt)
        )
    finally:
        if ticket:
            ticket.release()

    def stop_if_halted() -> None:
        if expired or visit.halted(Level.ABORT):
            call.stop()

    stop_if_halted()
    listeners[stop_if_halted] = None
    outcome = await call.outcome()
    del listeners[stop_if_halted]
    if expired and outcome.code == "cancelled":
        outcome = replace(outcome, code="timeout", message="its time ran out", retryable=True)
    return attempt, outcome


async def _assignment(visit: Visit) -> Assignment:
    action = visit.step.body
    assert isinstance(action, Action)
    inputs, config = await visit.inputs(), await visit.config(action.config)
    if unset := action.required_inputs - inputs.keys():
        name = min(unset)
        raise Failure(missing_input(visit, name, visit.step.inputs.get(name)))
    if config is UNSET:
        raise Failure(missing_input(visit, "config", action.config))
    if isinstance(action.config, ObjectOf) and (unset := action.required_config - config.keys()):
        name = min(unset)
        raise Failure(missing_input(visit, name, action.config.items.get(name)))

    config_json, inputs_json = visit.dump(config), visit.dump(inputs)
    visit.show_inputs(inputs_json, None if action.kind == "script" else config_json)
    return Assignment(action.kind, config_json, inputs_json, visit.key, visit.names(visit.outer))


async def _queue(visit: Visit, kind: str) -> Ticket:
    """Waits for an executor with room. That is no attempt, and no `timeout` counts it."""
    executors = visit.world.executors
    while True:
        if not executors.serves(kind):
            message = f"no executor for '{kind}' is ready"
            wait = Wait("executor", message=message, unserved_kind=kind)
            await visit.wait(
                wait, lambda: executors.serves(kind), status="queued", topic=topic(kind)
            )
        ticket = executors.queue(kind, visit.record.root, lambda: visit.wake())
        try:
            if not ticket.granted:
                await _wait_for_room(visit, kind, ticket)
        except BaseException:
            ticket.release()
            raise
        if ticket.granted:
            return ticket
        ticket.release()


async def _wait_for_room(visit: Visit, kind: str, ticket: Ticket) -> None:
    await visit.wait(
        Wait("executor", message=f"every executor for '{kind}' is busy"),
        lambda: ticket.granted or not visit.world.executors.serves(kind),
        status="queued",
        in_queue=True,
    )


def _begin(visit: Visit, ticket: Ticket, timeout: float | None) -> Attempt:
    attempt = visit.begin_attempt(timeout)
    deadline = visit.frame.halt.until(attempt.deadline).deadline
    attempt.deadline = None if deadline == float("inf") else deadline
    attempt.id = new_attempt_id()
    ticket.assign(attempt)
    visit.record.declarations = _declarations(visit)
    return attempt


def _declarations(visit: Visit) -> Declarations:
    action, written = visit.step.body, visit.step.declarations
    assert isinstance(action, Action)
    plugin = visit.world.executors.kinds().get(action.kind)
    declared = written.over(action.defaults or (plugin.declarations if plugin else Declarations()))
    if visit.frame.recovery and not (written.recovery or declared.idempotent):
        return replace(declared, recovery=visit.frame.recovery)
    return declared


def _record(visit: Visit, attempt: Attempt, outcome: Outcome) -> None:
    if outcome.kind == "success":
        visit.end_attempt(attempt)
        return
    error = _error(visit, outcome)
    if outcome.kind == "unusable":
        visit.record.unusable_output, visit.record.retry_ended = error, "not_retryable"
    else:
        attempt.effect, attempt.retry_after = outcome.effect, outcome.retry_after
        attempt.retryable = outcome.retryable or outcome.effect == "unknown"
        attempt.lost, attempt.may_report = outcome.kind == "lost", outcome.may_report
        if outcome.kind != "abandoned":
            attempt.stopped_at = visit.world.clock.now()
    visit.end_attempt(attempt, error)


def _error(visit: Visit, outcome: Outcome) -> Error:
    name = outcome.details.get("input") if outcome.code == "missing_input" else None
    if isinstance(name, str) and name in visit.step.inputs:
        return missing_input(visit, name, visit.step.inputs[name])
    return visit.error(outcome.code, outcome.message, outcome.details)


def _log(visit: Visit, attempt: Attempt, lines: Sequence[LogLine]) -> None:
    for line in lines:
        if line.number > attempt.log_lines:  # A line may come both live and with the outcome.
            attempt.log_lines = line.number
            visit.run.log(line.level, line.text, visit.record.path, attempt.number, line.time)
    visit.save()
