"""`on_error`: an error path, or how far the step's failure goes."""

from surefoot_server.data import Json
from surefoot_server.engine.walk import Exit, Failure, StepContext, Work
from surefoot_server.flows.model import ErrorPath


async def on_error(context: StepContext, inner: Work) -> Json:
    record, setting = context.record, context.step.on_error
    if not record.layers.in_error_path:
        try:
            return await inner(context)
        except Failure as failure:
            if failure.reach == "stop":
                raise
            if not isinstance(setting, ErrorPath):
                raise Failure(failure.error, setting) from None
            record.error = failure.error
        record.status, record.layers.in_error_path = "failed_handled", True
        record.output = {"error": record.error.as_data()}
        context.checkpoint()
    assert isinstance(setting, ErrorPath)
    return await _follow(context, setting)


async def _follow(context: StepContext, path: ErrorPath) -> Json:
    record, frame = context.record, context.frame.child()
    frame.bind(error=record.output["error"])
    frame.nodes[record.id] = record
    try:
        output = await frame.run_steps(path.steps)
    except Exit:
        context.frame.absorb(frame)
        raise
    context.frame.absorb(frame)
    if path.rejoins:
        return output
    context.frame.propagated.ends_branch, context.frame.propagated.last_output = True, output
    return record.output
