"""`skip_if`. It is asked once, so a step that has begun is never skipped by a later walk."""

from surefoot_server.data import Json
from surefoot_server.engine.walk import StepContext, Work


async def skip_if(context: StepContext, inner: Work) -> Json:
    record, condition = context.record, context.step.skip_if
    assert condition
    if not record.layers.not_skipped:
        if await context.values.test(condition, "skip_if"):
            record.status = "skipped"
            return None
        record.layers.not_skipped = True
        context.save()
    return await inner(context)
