"""The layers around attempts: `retry` and `total_timeout`."""

from surefoot_server.data import Json
from surefoot_server.engine.exits import Failure, Interrupted
from surefoot_server.engine.halts import Level
from surefoot_server.engine.records import Attempt, Effects, RetryEnded, Wait
from surefoot_server.engine.visits import Visit, Work
from surefoot_server.flows.durations import format_duration
from surefoot_server.flows.limits import MAX_RETRY_DELAY
from surefoot_server.flows.model import Action, Retry

# No step, scope or handler retries these.
FINAL_CODES = frozenset({"approval_rejected", "email_partly_refused", "subflow_too_deep"})
# These would come out the same again, so the action where they arise does not retry them.
_HOPELESS_CODES = frozenset(
    {"expression_error", "missing_input", "missing_secret", "result_too_large"}
)


def total_timeout(inner: Work) -> Work:
    async def layer(visit: Visit) -> Json:
        record, setting = visit.record, visit.step.total_timeout
        if setting is None:
            return await inner(visit)
        if record.deadline is None:
            seconds = await visit.duration("total_timeout", setting)
            assert seconds is not None
            record.deadline = round(visit.world.clock.now() + seconds, 3)
            visit.save()

        outside = visit.frame.halt
        visit.frame.halt = outside.until(record.deadline)
        try:
            return await inner(visit)
        except Interrupted:
            if outside.level(visit.world.clock.now()) is not Level.NONE:
                raise
            record.retry_ended = "total_timeout"
            seconds = await visit.duration("total_timeout", setting)
            assert seconds is not None
            message = f"the step did not finish within {format_duration(seconds)}"
            raise visit.failure("total_timeout", message) from None
        finally:
            visit.frame.halt = outside

    return layer


def retry(inner: Work) -> Work:
    async def layer(visit: Visit) -> Json:
        while True:
            if visit.attempt is None and (attempts := visit.attempts):
                await visit.wait(Wait("retry", until=attempts[-1].retry_at))
            try:
                return await inner(visit)
            except Failure as failure:
                attempt = visit.attempt
                if attempt is None:
                    raise  # Its values failed, or it is of a kind that makes no attempts.
                visit.record.retry_ended = await _judge(visit, attempt, failure)
                if visit.record.retry_ended:
                    raise
            # The next try starts clean.
            visit.frame.nodes, visit.frame.effects = {}, Effects()

    return layer


async def _judge(visit: Visit, attempt: Attempt, failure: Failure) -> RetryEnded | None:
    """Schedules the next attempt, or says why there is none."""
    step, record, error = visit.step, visit.record, failure.error
    is_action = isinstance(step.body, Action)
    if visit.frame.effects.unknown or (attempt.decision and attempt.decision.source == "person"):
        return "outcome_unknown"
    if step.retry is False or (step.retry is None and not is_action):
        return "disabled"
    if step.retry is None and not (record.declarations and record.declarations.repeatable):
        return "not_safe_to_repeat"
    if failure.reach == "stop" or error.code in FINAL_CODES:
        return "not_retryable"
    if is_action and (error.code in _HOPELESS_CODES or error.code.startswith("invalid_")):
        return "not_retryable"
    if step.retry is None and not attempt.retryable:
        return "not_retryable"

    policy = step.retry or Retry()
    used = sum(not earlier.repeated for earlier in visit.attempts)
    delay = next_delay(policy, used)
    if delay is None or (attempt.lost and not attempt.decision):
        return "attempts_exhausted"
    if policy.only_if and not await visit.test(policy.only_if, error=error.as_data()):
        return "condition_false"

    delay = min(max(delay, attempt.retry_after or 0), MAX_RETRY_DELAY)
    attempt.retry_at = round(visit.world.clock.now() + delay, 3)
    visit.save()
    visit.log(
        "info",
        f"Attempt {attempt.number} failed, and the next is in {format_duration(delay)}: "
        f"{error.code}: {error.message}",
    )
    return None


def next_delay(policy: Retry, attempts: int) -> float | None:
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
