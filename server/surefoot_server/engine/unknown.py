"""Attempts that may or may not have taken effect. Nothing here repeats one without a decision."""

import asyncio
from contextlib import suppress

from surefoot_server.data import Json
from surefoot_server.engine import caching
from surefoot_server.engine.exits import Failure, Interrupted
from surefoot_server.engine.halts import Level
from surefoot_server.engine.records import Attempt, Decision, Error, StepRecord, Wait
from surefoot_server.engine.visits import Visit
from surefoot_server.engine.walks import Host
from surefoot_server.engine.world import Outcome
from surefoot_server.flows.model import Ask

_MOST_RERUNS = 3
_LATE_RESULT_PATIENCE = 24 * 3600


async def settle(visit: Visit, attempt: Attempt) -> Decision:
    """Does what the step's `recovery` says, until there is a decision."""
    record = visit.record
    assert record.declarations and attempt.error
    cause = f"{attempt.error.code}: {attempt.error.message}"
    if attempt.decision is None and not record.undecided:
        list_as_undecided(visit.run.walk.host, record, attempt)
        visit.log("warning", f"The outcome of attempt {attempt.number} is unknown: {cause}")
    try:
        if record.declarations.recovery == "fail":
            visit.check(Level.CANCEL)
            message = f"it is not known whether the step took effect ({cause})"
            raise visit.failure("outcome_unknown", message, {"cause": attempt.error.as_data()})
        if visit.step.ask and not attempt.asked:
            await _ask(visit, attempt, visit.step.ask)
        await visit.wait(
            Wait("reconcile", message=cause, needs_person=True),
            lambda: attempt.decision is not None,
            status="outcome_unknown",
            ended_by=Level.CANCEL,
        )
    except (Failure, Interrupted):
        visit.frame.effects.unknown = True
        raise
    assert attempt.decision
    return attempt.decision


def list_as_undecided(host: Host, step: StepRecord, attempt: Attempt) -> None:
    step.undecided, step.retry_ended = True, "outcome_unknown"
    host.world.records.save_step(step)
    if step.cache_key:
        host.announce(caching.topic(step.cache_key))
    if attempt.may_report:
        collect_late(host, step, attempt)


def is_suspended(step: StepRecord) -> bool:
    """Whether an undecided step waits for its decision, as against having gone on without."""
    return step.exit is None and not (step.declarations and step.declarations.recovery == "fail")


def is_partly_delivered(record: StepRecord) -> bool:
    """Whether the step is a mail that only some of its recipients got."""
    if record.kind != "email" or record.handling or not record.attempts:
        return False
    attempt = record.attempts[-1]
    if attempt.decision is None:
        return attempt.error is not None and attempt.error.code == "email_partly_refused"
    late = attempt.late_result if attempt.decision.source == "late_result" else {}
    return "error" in late and late["error"]["code"] == "email_partly_refused"


def decide(host: Host, step: StepRecord, decision: Decision) -> None:
    """Records a decision on the step's last attempt. The caller wakes the run."""
    step.attempts[-1].decision, step.undecided = decision, False
    if is_suspended(step):
        step.retry_ended = None
    else:  # No walk is waiting for this, though a resume will find it.
        caching.release_claim(host, step)
        if step.status == "outcome_unknown":
            succeeded = decision.verdict == "succeeded"
            step.status, step.output = "success" if succeeded else "failed", decision.output
    host.world.records.save_step(step)
    if step.cache_key:
        host.announce(caching.topic(step.cache_key))


def decided_error(visit: Visit, attempt: Attempt, decision: Decision) -> Error:
    if decision.source == "late_result":
        late = attempt.late_result["error"]
        return visit.error(late["code"], late["message"], late["details"])
    note = f": {decision.note}" if decision.note else ""
    return visit.error("reconciled_as_failed", f"someone found that the attempt failed{note}")


def collect_late(host: Host, step: StepRecord, attempt: Attempt) -> None:
    """Listens for an attempt that was given up on. This outlasts the walk, and even the run."""
    world = host.world

    async def collect() -> None:
        left = attempt.started_at + _LATE_RESULT_PATIENCE - world.clock.now()
        with suppress(TimeoutError):
            async with asyncio.timeout(max(left, 60)):
                outcome = await world.executors.late_outcome(step, attempt)
            take_late_outcome(host, step, attempt, outcome)
            if root := world.records.run(step.root):
                host.wake(root)

    host.tasks.spawn(collect())


def take_late_outcome(host: Host, step: StepRecord, attempt: Attempt, outcome: Outcome) -> None:
    """Keeps it as evidence, and lets it decide if the step is still waiting for a decision."""
    now, mask = host.world.clock.now(), host.world.secrets.mask
    attempt.may_report, attempt.stopped_at = False, attempt.stopped_at or now
    error = Error(
        outcome.code,
        mask(outcome.message),
        step.id,
        step.name,
        attempt.number,
        mask(outcome.details),
    )
    if outcome.kind != "lost":
        succeeded = outcome.kind == "success"
        attempt.late_result = (
            {"output": mask(outcome.output)} if succeeded else {"error": error.as_data()}
        )
    host.world.records.save_step(step)

    if not (step.undecided and is_suspended(step) and attempt is step.attempts[-1]):
        return
    if outcome.kind in ("success", "unusable"):
        step.unusable_output = error if outcome.kind == "unusable" else None
        decide(host, step, Decision("succeeded", "late_result", now, output=outcome.output))
    elif outcome.kind == "not_started":
        decide(host, step, Decision("retry", "late_result", now, "it never started"))
    elif outcome.kind == "failure" and outcome.effect != "unknown":
        attempt.retryable, attempt.retry_after = outcome.retryable, outcome.retry_after
        decide(host, step, Decision("failed", "late_result", now))


async def _ask(visit: Visit, attempt: Attempt, ask: Ask) -> None:
    """Asks the other system, but only once the attempt can no longer change the answer."""
    if attempt.stopped_at is None:
        await visit.wait(
            Wait("reconcile", message="the attempt may still be running", needs_person=True),
            lambda: attempt.decision is not None or attempt.stopped_at is not None,
            status="outcome_unknown",
            ended_by=Level.CANCEL,
        )
    if attempt.stopped_at is None:
        return
    quiet = Wait("ask", until=round(attempt.stopped_at + visit.world.grace, 3))
    await visit.wait(quiet, lambda: attempt.decision is not None, ended_by=Level.CANCEL)

    took_effect, result = await _answer(visit, attempt, ask)
    attempt.asked = True
    visit.save()
    host, now = visit.run.walk.host, visit.world.clock.now()
    reruns = sum(one.asked and one.repeated for one in visit.attempts)
    if attempt.decision is None and took_effect:
        decide(host, visit.record, Decision("succeeded", "ask", now, output=result))
    elif attempt.decision is None and took_effect is False and reruns < _MOST_RERUNS:
        decide(host, visit.record, Decision("retry", "ask", now))


async def _answer(visit: Visit, attempt: Attempt, ask: Ask) -> tuple[bool | None, Json]:
    assert attempt.error
    frame = visit.frame.child()
    # Other halts wait for the decision that this leads to, and any decision makes it needless.
    frame.halt = frame.halt.cancel_only().also(
        lambda: Level.ABORT if attempt.decision else Level.NONE
    )
    frame.mark_try(visit.step.id, attempt.number)
    try:
        await visit.inputs()
        names = visit.names(visit.outer)
        frame.bind(**{name: names[name] for name in visit.step.inputs})
        frame.bind(error=attempt.error.as_data())
        result = await frame.run_steps((ask.step,))
        return await visit.test(ask.took_effect, frame, result=result), result
    except Failure as failure:
        visit.log("warning", f"Asking gave no answer: {failure.error.message}")
    except Interrupted:
        if attempt.decision is None:
            raise
    return None, None
