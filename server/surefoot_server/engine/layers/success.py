"""Records a success before anything that could still fail, which makes it final."""

from surefoot_server.data import Json
from surefoot_server.engine.state import SuccessState
from surefoot_server.engine.walk import Failure, StepContext, Work


async def record_success(context: StepContext, inner: Work) -> Json:
    record = context.record
    if record.layers.success is None:
        record.output = await inner(context)
        record.layers.success = record.layers.success or SuccessState()
        context.checkpoint()
    if record.unusable_output:
        raise Failure(record.unusable_output)
    record.status = "cached" if record.layers.success.cached else "success"
    return record.output
