"""A step's side of `state.permits`."""

from collections.abc import Awaitable, Callable

from surefoot_server.engine.ports import RunState
from surefoot_server.engine.state import Claim, Standing, StepRecord, StepStatus, Wait
from surefoot_server.engine.walk.context import StepContext


async def acquire(
    context: StepContext,
    claim: Claim,
    reason_to_wait: Callable[[Standing], Awaitable[Wait | None]],
    status: StepStatus = "waiting",
) -> None:
    """Returns with the permit, or without it as soon as `reason_to_wait` gives none."""
    record, changed = context.record, context.walk.permits_changed
    while True:
        if claim.key not in record.permits:
            record.permits.append(claim.key)
            context.save()
        changed.discard(record.holder)
        standing = await context.state.acquire(claim, record.holder)
        if standing.status == "granted":
            return None
        if (wait := await reason_to_wait(standing)) is None:
            return release(context.state, record, claim.key)
        await context.wait(wait, lambda: record.holder in changed, status=status)


def release(state: RunState, step: StepRecord, key: str) -> None:
    if key in step.permits:
        step.permits.remove(key)
        state.release(key, step.holder)
        state.save_step(step)


def release_all(state: RunState, step: StepRecord) -> None:
    for key in list(step.permits):
        release(state, step, key)
