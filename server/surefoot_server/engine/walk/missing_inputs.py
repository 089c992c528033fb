"""Saying why a required input has no value."""

from surefoot_server.engine.state import Error
from surefoot_server.engine.walk.context import StepContext
from surefoot_server.expressions import Expression, Value


def missing_input(context: StepContext, name: str, value: Value | None) -> Error:
    return context.record.new_error("missing_input", _why(context, name, value), {"input": name})


def _why(context: StepContext, name: str, value: Value | None) -> str:
    if not isinstance(value, Expression):
        return f"the input '{name}' is required, and `with` does not give it"
    known = context.frame.locals
    match value.path:
        case ("item", *fields) | ("iter", "value", *fields) if fields and "index" in known:
            index = known["index"]
        case ("loops", str(loop), "item", *fields) if fields:
            index = known["loops"][loop]["index"]
        case _:
            return f"'{name}' is required, and `{value.source}` is undefined"
    return f"the item of iteration {index} has no field '{'.'.join(map(str, fields))}'"
