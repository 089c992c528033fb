"""Attempts that may or may not have taken effect. Nothing here repeats one without a decision."""

from collections.abc import Callable
from functools import partial

from surefoot_server import data
from surefoot_server.data import Json
from surefoot_server.engine.ports import RunState
from surefoot_server.engine.runs import while_telling
from surefoot_server.engine.state import (
    INLINE_BYTES,
    ActionState,
    Attempt,
    Decision,
    Error,
    LogEntry,
    StepRecord,
    Wait,
)
from surefoot_server.engine.walk import (
    Failure,
    Interrupted,
    Level,
    StepContext,
    conceal,
    release_all,
)
from surefoot_server.flows.model import Ask

_MOST_RERUNS = 3


async def await_decision(context: StepContext, attempt: Attempt) -> Decision:
    """Does what the step's `recovery` says, until there is a decision."""
    record = context.record
    assert record.declarations and attempt.error
    cause = f"{attempt.error.code}: {attempt.error.message}"
    if attempt.decision is None and not record.undecided:
        list_as_undecided(context.state, record)
        context.log("warning", f"The outcome of attempt {attempt.number} is unknown: {cause}")
    if attempt.may_report:
        context.walk.host.collect_late(record, attempt)
    try:
        if record.declarations.recovery == "fail":
            context.check(Level.CANCEL)
            message = f"it is not known whether the step took effect ({cause})"
            raise context.failure("outcome_unknown", message, {"cause": attempt.error.as_data()})
        if context.step.ask and not attempt.asked:
            await _ask(context, attempt, context.step.ask)
        await _wait_for_person(context, cause, str(attempt.number), lambda: bool(attempt.decision))
    except (Failure, Interrupted):
        context.frame.propagated.unknown = True
        raise
    assert attempt.decision
    return attempt.decision


async def _wait_for_person(
    context: StepContext, message: str, occasion: str, over: Callable[[], bool]
) -> None:
    wait = Wait("reconcile", message=message, needs_person=True)
    waiting = partial(context.wait, wait, over, status="outcome_unknown", ended_by=Level.CANCEL)
    await while_telling(context.frame, context.record, wait, occasion, waiting)


def list_as_undecided(state: RunState, step: StepRecord) -> None:
    step.state(ActionState).undecided, step.retry_ended = True, "outcome_unknown"
    state.save_step(step)
    _tell_waiters(state, step)


def is_suspended(step: StepRecord) -> bool:
    """Whether an undecided step waits for its decision, as against having gone on without."""
    return step.exit is None and not (step.declarations and step.declarations.recovery == "fail")


def decide(state: RunState, step: StepRecord, decision: Decision, output: Json = None) -> None:
    """Records a decision on the step's last attempt. The caller wakes the run."""
    step.attempts[-1].decision, step.state(ActionState).undecided = decision, False
    if not (step.finished or step.layers.in_error_path):
        step.output = output
    if decision.verdict == "succeeded" and step.layers.undo:
        step.layers.undo.armed = True
        state.arm_undo(step, output)
    if is_suspended(step):
        step.retry_ended = None
        _tell_waiters(state, step)
    else:  # No walk is waiting for this, though a resume will find it.
        release_all(state, step)
        if step.status == "outcome_unknown":
            step.status = "success" if decision.verdict == "succeeded" else "failed"
    state.save_step(step)


def keep_output(state: RunState, step: StepRecord, text: str, output: Json = None) -> Json:
    """An output from outside the walk, as JSON or not. Null if too much of it is sensitive."""
    paths, is_large = step.state(ActionState).sensitive, len(text) > INLINE_BYTES
    if text and (paths or not is_large):
        output = data.load(text)

    def warn(message: str) -> None:
        time = step.attempts[-1].ended_at or step.started_at
        state.save_log(LogEntry(step.path, time, "warning", message, 0, step.tries, step.run))

    if paths and not conceal(state, paths, output, warn):
        return None
    return state.store_json(text) if is_large else output


def decided_error(step: StepRecord, attempt: Attempt, decision: Decision) -> Error:
    if decision.source == "late_result":
        late = attempt.late_result["error"]
        return step.new_error(late["code"], late["message"], late["details"])
    note = f": {decision.note}" if decision.note else ""
    return step.new_error("reconciled_as_failed", f"someone found that the attempt failed{note}")


def _tell_waiters(state: RunState, step: StepRecord) -> None:
    """Those who wait for its result need a person for as long as it does."""
    for key in step.permits:
        if key.startswith("cache "):
            state.dismiss(key)


async def _ask(context: StepContext, attempt: Attempt, ask: Ask) -> None:
    """Asks the other system, but only once the attempt can no longer change the answer."""
    await _wait_for_person(
        context,
        "the attempt may still be running",
        f"{attempt.number}-running",
        lambda: attempt.decision is not None or attempt.stopped_at is not None,
    )
    if attempt.stopped_at is None:
        return
    grace = Wait("ask", until=round(attempt.stopped_at + context.ports.grace, 3))
    await context.wait(grace, lambda: attempt.decision is not None, ended_by=Level.CANCEL)

    took_effect, result = await _answer(context, attempt, ask)
    attempt.asked = True
    context.save()
    record, now = context.record, context.ports.clock.now()
    reruns = sum(one.asked and one.repeated for one in record.current_attempts)
    if attempt.decision is None and took_effect:
        decide(context.state, record, Decision("succeeded", "ask", now), result)
    elif attempt.decision is None and took_effect is False and reruns < _MOST_RERUNS:
        decide(context.state, record, Decision("retry", "ask", now))


async def _answer(context: StepContext, attempt: Attempt, ask: Ask) -> tuple[bool | None, Json]:
    assert attempt.error
    frame, values = context.frame.child(), context.values
    # Time limits wait for the decision that this leads to, and any decision makes it needless.
    frame.cancellation = frame.cancellation.cancel_only().also(
        lambda: Level.ABORT if attempt.decision else Level.NONE
    )
    frame.mark_try(context.step.id, attempt.number)
    try:
        frame.bind(**{name: await values.input(name) for name in context.step.inputs})
        frame.bind(error=attempt.error.as_data())
        result = await frame.run_steps((ask.step,))
        return await values.test(ask.took_effect, "recovery", frame, result=result), result
    except Failure as failure:
        context.log("warning", f"Asking gave no answer: {failure.error.message}")
    except Interrupted:
        if attempt.decision is None:
            raise
    return None, None
