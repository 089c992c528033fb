"""`total_timeout`: a limit on all of a step's attempts and the waits between them."""

from surefoot_server.data import Json
from surefoot_server.engine.runs import undo_try
from surefoot_server.engine.walk import Interrupted, Level, StepContext, Work
from surefoot_server.flows.durations import format_duration


async def total_timeout(context: StepContext, inner: Work) -> Json:
    layers, frame, clock = context.record.layers, context.frame, context.ports.clock
    if layers.deadline is None:
        layers.deadline = round(await _limit(context) + clock.now(), 3)
        context.save()

    outside = frame.cancellation
    frame.cancellation = outside.until(layers.deadline)
    try:
        return await inner(context)
    except Interrupted:
        if outside.level(clock.now()) is not Level.NONE:
            raise
        context.record.retry_ended = "total_timeout"
        message = f"the step did not finish within {format_duration(await _limit(context))}"
        if context.step.kind in ("scope", "flow"):
            await undo_try(context)
        raise context.failure("total_timeout", message) from None
    finally:
        frame.cancellation = outside


async def _limit(context: StepContext) -> float:
    seconds = await context.values.duration("total_timeout", context.step.total_timeout)
    assert seconds is not None
    return seconds
