"""The keys that users give to events and limits."""

from decimal import Decimal

from surefoot_server import data
from surefoot_server.data import Json
from surefoot_server.engine.walk.context import StepContext
from surefoot_server.expressions import UNSET, Value


def key_text(value: Json) -> str:
    """The number 7, 7.0 and the text `7` are one key. Raises ValueError."""
    if isinstance(value, str):
        return data.printable(value)
    if isinstance(value, float) and value.is_integer() and Decimal(data.dump(value)) == int(value):
        return str(int(value))
    if isinstance(value, int | float):
        return data.dump(value)
    found = "undefined" if value is UNSET else data.type_name(value)
    raise ValueError(f"the key must be text or a number, not {found}")


async def step_key(context: StepContext, setting: str, value: Value) -> str:
    key = await context.values.resolve(value, f"{setting} key")
    try:
        return key_text(key)
    except ValueError as error:
        raise context.values.invalid_setting(setting, key, str(error)) from None


def shown_key(context: StepContext, key: str) -> str:
    """Masked before it is cut, since masking would not know the start of a secret."""
    return quoted(context.state.secrets.masker.text(key))


def quoted(key: str) -> str:
    return f"'{key}'" if len(key) <= 200 else f"'{key[:200]}…'"
