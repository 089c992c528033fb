"""`transform`."""

from surefoot_server.data import Json
from surefoot_server.engine.walk import StepContext
from surefoot_server.expressions import UNSET
from surefoot_server.flows.model import Transform


async def run_transform(context: StepContext) -> Json:
    transform, values = context.step.body, context.values
    assert isinstance(transform, Transform)
    if inputs := await values.inputs():
        values.show_inputs(values.dump(inputs))
    await values.duration("timeout", context.step.timeout)
    output = await values.config(transform.value)
    if output is UNSET:
        message = "the transform gave undefined; add `?? null` if that is meant"
        raise context.failure("expression_error", message)
    context.conceal(output)
    output = await context.keep(output, len(values.dump(output)))
    context.end_attempt(context.begin_attempt(None))
    return output
