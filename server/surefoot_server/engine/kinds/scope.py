"""`scope`, and the tries that it has in common with a subflow."""

from collections.abc import Awaitable, Callable

from surefoot_server.data import Json
from surefoot_server.engine.runs import try_frame, undo_part
from surefoot_server.engine.state import Attempt
from surefoot_server.engine.walk import Exit, Failure, Frame, Interrupted, Level, StepContext
from surefoot_server.flows.durations import format_duration
from surefoot_server.flows.model import Scope


async def run_scope(context: StepContext) -> Json:
    scope, values = context.step.body, context.values
    assert isinstance(scope, Scope)
    if not context.record.current_attempts and (inputs := await values.inputs()):
        values.show_inputs(values.dump(inputs))
    return await one_try(context, lambda frame, _: frame.run_steps(scope.steps))


async def one_try(context: StepContext, work: Callable[[Frame, Attempt], Awaitable[Json]]) -> Json:
    """One try, under the step's `timeout`."""
    attempt = context.record.open_attempt or await _begin_try(context)
    frame = try_frame(context)
    frame.cancellation = frame.cancellation.until(attempt.deadline)
    frame.mark_try(context.step.id, attempt.continues)
    try:
        try:
            output = await work(frame, attempt)
        except Interrupted:
            if attempt.deadline is None or context.is_cancelled(Level.DRAIN):
                raise
            limit = format_duration(attempt.deadline - attempt.started_at)
            raise context.failure("timeout", f"the try did not finish within {limit}") from None
    except Exit as early:
        context.frame.absorb(frame)
        attempt.interrupted = isinstance(early, Interrupted)
        context.end_attempt(attempt, early.error if isinstance(early, Failure) else None)
        if isinstance(early, Failure):
            await undo_part(frame, context.record.position)
        raise
    context.frame.absorb(frame)
    context.end_attempt(attempt)
    return output


async def _begin_try(context: StepContext) -> Attempt:
    earlier = context.record.attempts[-1:]
    attempt = context.begin_attempt(await context.values.duration("timeout", context.step.timeout))
    # A resume goes on with the try that failed, so that its successes stand.
    resumed = earlier and earlier[0].retry_at is None
    attempt.continues = earlier[0].continues if resumed else attempt.number
    return attempt
