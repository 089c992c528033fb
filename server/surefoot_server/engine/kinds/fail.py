"""`fail`."""

from surefoot_server import data
from surefoot_server.data import Json
from surefoot_server.engine.walk import StepContext
from surefoot_server.expressions import UNSET, Value
from surefoot_server.flows.model import Fail


async def run_fail(context: StepContext) -> Json:
    fail = context.step.body
    assert isinstance(fail, Fail)
    code = await text_of(context, fail.code, "code")
    raise context.failure(code, await text_of(context, fail.message, "message"))


async def text_of(context: StepContext, value: Value, label: str) -> str:
    text = await context.values.resolve(value, label)
    if text is UNSET:
        raise context.failure("expression_error", f"the {label} is undefined")
    return data.printable(text) if isinstance(text, str) else context.values.dump(text)
