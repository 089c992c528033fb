"""The values of a statement's parameters, in the forms that all databases share."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from surefoot_executors.binary import decode_base64
from surefoot_executors.kit import Failure, to_json
from surefoot_executors.sql.connection import refused
from surefoot_executors.sql.statement import Statement

Values: TypeAlias = Mapping[str, Any]


def check_values(statement: Statement, values: Values) -> None:
    for index, name in statement.parameters.items():
        if name not in values:
            message = f"the SQL parameter :{name} has no value"
            raise Failure("missing_input", message, details={"input": name}, effect="none")
        value = decoded(name, values[name])
        if not isinstance(value, list):
            continue
        if statement.in_list(index):
            if any(isinstance(decoded(name, item), list | dict) for item in value):
                raise refused(f":{name} is the list of an IN, so it cannot hold lists or objects")
        elif statement.argument_of(index) == "in":
            raise refused(f":{name} is a list, so it must stand alone, as in IN (:{name})")


def decoded(name: str, value: Any) -> Any:
    """Bytes for `{base64: …}`. Any other value is given back."""
    if not (isinstance(value, dict) and value.keys() == {"base64"}):
        return value
    try:
        return decode_base64(value["base64"])
    except ValueError:
        raise refused(f":{name} is not valid base64") from None


def scalar(name: str, value: Any) -> Any:
    """What is bound for a value: a list or an object becomes JSON text."""
    value = decoded(name, value)
    return to_json(value) if isinstance(value, list | dict) else value


def fill(statement: Statement, values: Values, write: Callable[[int, Any], str], empty: str) -> str:
    """The text for a database without arrays, where a list after IN is spelled out.

    `write` gives the SQL for one scalar at a parameter's index, and is called from left to right.
    `empty` is what stands in the parentheses for an empty list.
    """
    texts = {}
    for index, name in statement.parameters.items():
        value = values[name]
        if isinstance(value, list) and statement.in_list(index):
            items = ", ".join(write(index, scalar(name, item)) for item in value) or empty
            texts[index] = f"({items})" if statement.word(index - 1) == "in" else items
        else:
            texts[index] = write(index, scalar(name, value))
    return statement.replace(texts)
