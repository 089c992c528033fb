"""`retry`, and the default policy of an action that is safe to repeat."""

from surefoot_server.data import Json
from surefoot_server.engine.state import Attempt, Propagated, RetryEnded, Wait
from surefoot_server.engine.walk import FINAL_CODES, Failure, StepContext, Work
from surefoot_server.flows.durations import format_duration
from surefoot_server.flows.limits import MAX_RETRY_DELAY
from surefoot_server.flows.model import Action, Retry

# These would come out the same again, so the action where they arise does not retry them.
_DETERMINISTIC_CODES = frozenset(
    {"expression_error", "missing_input", "missing_secret", "result_too_large"}
)


async def retry(context: StepContext, inner: Work) -> Json:
    record = context.record
    while True:
        if len(record.attempts) > record.earlier_attempts and record.open_attempt is None:
            await context.wait(Wait("retry", until=record.attempts[-1].retry_at))
        try:
            return await inner(context)
        except Failure as failure:
            attempt = record.open_attempt
            if attempt is None:  # Its values failed, or it is of a kind that makes no attempts.
                if "retry" in context.step.settings:
                    record.retry_ended = "not_retryable"
                raise
            record.retry_ended = await _schedule_next(context, attempt, failure)
            if record.retry_ended:
                raise
        # The next try starts clean.
        context.frame.nodes, context.frame.propagated = {}, Propagated()


async def _schedule_next(
    context: StepContext, attempt: Attempt, failure: Failure
) -> RetryEnded | None:
    """Gives the reason if there is to be no next attempt."""
    step, record, error = context.step, context.record, failure.error
    is_action = isinstance(step.body, Action)
    if context.frame.propagated.unknown:
        return "outcome_unknown"
    if attempt.decision and attempt.decision.source == "person":
        return "outcome_unknown"
    if step.retry is False or (step.retry is None and not is_action):
        return "disabled"
    if step.retry is None and not (record.declarations and record.declarations.repeatable):
        return "not_safe_to_repeat"
    if failure.reach == "stop" or error.code in FINAL_CODES:
        return "not_retryable"
    if is_action and (error.code in _DETERMINISTIC_CODES or error.code.startswith("invalid_")):
        return "not_retryable"
    if step.retry is None and not attempt.retryable:
        return "not_retryable"

    policy = step.retry or Retry()
    used = sum(not earlier.repeated for earlier in record.current_attempts)
    delay = _delay_after(policy, used)
    if delay is None or (attempt.lost and not attempt.decision):
        return "attempts_exhausted"
    if policy.only_if and not await context.values.test(
        policy.only_if, "retry", error=error.as_data()
    ):
        return "condition_false"

    delay = min(max(delay, attempt.retry_after or 0), MAX_RETRY_DELAY)
    attempt.retry_at = round(context.ports.clock.now() + delay, 3)
    context.save()
    which = f"{'Attempt' if is_action else 'Try'} {attempt.number}"
    context.log(
        "info",
        f"{which} failed, and the next is in {format_duration(delay)}: "
        f"{error.code}: {error.message}",
    )
    return None


def _delay_after(policy: Retry, attempts: int) -> float | None:
    """The wait after this many attempts, or None after the last.

    Tenacity decides but does not sleep: the due time is stored, so that it outlives the process.
    """
    import tenacity  # Only runs that fail pay for this import.

    wait: tenacity.wait.wait_base = tenacity.wait_fixed(policy.delay)
    if policy.backoff == "exponential":
        wait = tenacity.wait_exponential(multiplier=policy.delay, max=MAX_RETRY_DELAY)
    stop = tenacity.stop_after_attempt(policy.extra_attempts + 1)
    state = tenacity.RetryCallState(tenacity.Retrying(stop=stop, wait=wait), None, (), {})
    state.attempt_number = attempts
    if stop(state):
        return None
    delay = wait(state)
    return round(tenacity.wait_random(delay / 2, delay)(state), 3) if policy.jitter else delay
