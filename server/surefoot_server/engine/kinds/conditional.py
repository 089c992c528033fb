"""`if`."""

from surefoot_server.data import Json
from surefoot_server.engine.state import IfState
from surefoot_server.engine.walk import StepContext
from surefoot_server.flows.model import If


async def run_if(context: StepContext) -> Json:
    choice, state = context.step.body, context.record.state(IfState)
    assert isinstance(choice, If)
    if state.took_then is None:
        state.took_then = await context.values.test(choice.when)
        context.save()
    return await context.frame.run_steps(choice.then if state.took_then else choice.otherwise)
