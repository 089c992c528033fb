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
) -> bool:
    """Returns with the permit, or without it as soon as `reason_to_wait` gives none."""
    record, state, changed = context.record, context.state, context.walk.permits_changed
    while True:
        enqueue(context, claim.key)
        if claim.key.startswith("rate "):
            standing = await state.acquire_rate(claim, record.holder, context.ports.clock.now())
        else:
            standing = await state.acquire(claim, record.holder)
        if standing.status == "granted":
            return True
        if (wait := await reason_to_wait(standing)) is None:
            release(state, record, claim.key)
            return False
        await context.wait(wait, lambda: record.holder in changed, status=status)


def enqueue(context: StepContext, key: str) -> None:
    """Notes that the step is about to ask for its place in the key's queue."""
    record = context.record
    if key not in record.permits:
        record.permits.append(key)
        context.save()
    context.walk.permits_changed.discard(record.holder)


def release(state: RunState, step: StepRecord, key: str) -> None:
    if key in step.permits:
        step.permits.remove(key)
        state.release(key, step.holder)
        state.save_step(step)


def release_all(state: RunState, step: StepRecord) -> None:
    for key in list(step.permits):
        release(state, step, key)
