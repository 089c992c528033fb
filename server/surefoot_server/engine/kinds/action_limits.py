"""An action's `concurrency` and `rate_limit`. Waiting for either is no attempt."""

from functools import partial

from surefoot_server.engine.ports import RunState
from surefoot_server.engine.state import (
    Attempt,
    Claim,
    Standing,
    StepRecord,
    Wait,
    action_key,
    rate_key,
)
from surefoot_server.engine.walk import StepContext, acquire, release, shown_key, step_key
from surefoot_server.flows.durations import format_duration
from surefoot_server.flows.limits import MAX_RETRY_DELAY


async def wait_for_limits(context: StepContext) -> None:
    """Always in this order, so that two steps never each hold what the other waits for."""
    if limit := context.step.concurrency:
        key = await step_key(context, "concurrency", limit.key)
        reason = partial(behind, context, action_key(key), shown_key(context, key))
        await acquire(context, Claim(action_key(key), limit.limit), reason, status="queued")
    if rate := context.step.rate_limit:
        key = await step_key(context, "rate_limit", rate.key)
        pace = f"{rate.max:,} in {format_duration(rate.per)}"
        message = f"the key {shown_key(context, key)} allows {pace}"
        reason = partial(_paced, context, rate_key(key), message)
        await acquire(context, Claim(rate_key(key), rate.max), reason, status="queued")


def count_start(context: StepContext, attempt: Attempt) -> None:
    """Turns the step's rate permit into one that expires, in the commit of the attempt."""
    record, rate = context.record, context.step.rate_limit
    if rate:
        (key,) = _permits(record, "rate ")
        record.permits.remove(key)
        context.state.count_start(key, record.holder, attempt.started_at + rate.per)


async def rate_queue(context: StepContext) -> str | None:
    rate = context.step.rate_limit
    return rate_key(await step_key(context, "rate_limit", rate.key)) if rate else None


def pause_rate(context: StepContext, queue: str | None, seconds: float | None) -> None:
    if queue and seconds:
        context.state.pause_rate(queue, context.ports.clock.now() + min(seconds, MAX_RETRY_DELAY))


def release_limits(state: RunState, step: StepRecord) -> None:
    """For a step that has no attempt which may still be running."""
    for key in _permits(step, "action ") + _permits(step, "rate "):
        release(state, step, key)


async def behind(context: StepContext, queue: str, key: str, standing: Standing) -> Wait | None:
    """The wait for a `concurrency` key. None if the step may not wait."""
    if standing.status == "superseded":
        return None
    blocker = standing.blocker.root if standing.blocker else ""
    message = f"the key {key} is taken by run {blocker}"
    wait = Wait("concurrency", message=message, queue=queue, behind=blocker)
    wait.needs_person = not context.walk.host.advances(blocker)
    wait.follows = blocker == context.record.root
    return wait


async def _paced(context: StepContext, queue: str, message: str, standing: Standing) -> Wait | None:
    wait = Wait("rate_limit", until=standing.until, message=message, queue=queue)
    if blocker := standing.blocker:
        wait.needs_person = not context.walk.host.advances(blocker.root)
    return wait


def _permits(step: StepRecord, prefix: str) -> list[str]:
    return [key for key in step.permits if key.startswith(prefix)]
