"""`continue_on_error`: the step's final failure becomes its output."""

from surefoot_server.data import Json
from surefoot_server.engine.walk import Failure, Level, StepContext, Work


async def continue_on_error(context: StepContext, inner: Work) -> Json:
    try:
        return await inner(context)
    except Failure as failure:
        if not await _goes_on(context, failure):
            raise
        error = failure.error
    context.record.status, context.record.error = "failed_continued", error
    context.frame.propagated.tolerated = True
    context.log("warning", f"Failed, and the flow goes on: {error.code}: {error.message}")
    return {"error": error.as_data()}


async def _goes_on(context: StepContext, failure: Failure) -> bool:
    setting = context.step.continue_on_error
    if failure.reach == "stop":
        return False
    context.check(Level.ABORT)
    if isinstance(setting, bool):
        return setting
    return await context.values.test(setting, "continue_on_error", error=failure.error.as_data())
