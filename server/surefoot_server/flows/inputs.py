"""A run's inputs, held to what its flow declares."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from surefoot.exact_json import decimal_of
from surefoot_server import data
from surefoot_server.data import Json
from surefoot_server.flows.messages import listed, shortened, shown, suggestion
from surefoot_server.problems import Problem, Refused, refusal

if TYPE_CHECKING:  # It is slow to load, and `surefoot start` does without it.
    from surefoot_server.flows.model import Flow, Input

_CODE = "invalid_input"
_MAX_UNDECLARED = 20
_TYPES = {
    "string": ("text", '"abc"'),
    "integer": ("an integer", "42"),
    "number": ("a number", "1.5"),
    "boolean": ("true or false", "true"),
    "array": ("a list", '["a", "b"]'),
    "object": ("an object", '{"a": 1}'),
    "null": ("null", "null"),
}


def bind_inputs(flow: Flow, given: Json) -> dict[str, Json]:
    """The inputs that a run starts with: those given, and defaults for the rest."""
    given = {} if given is None else given
    if not isinstance(given, dict):
        message = f"the inputs must be an object, not {shown(given)}"
        raise refusal(_CODE, message, 'Give each input by name, as in {"days": 30}.')
    if flow.inputs is None:
        return given
    if problems := list(input_problems(flow.inputs, given)):
        raise Refused(*problems)
    defaults = {name: it.default for name, it in flow.inputs.items() if name not in given}
    return {name: _as_declared(it, flow.inputs[name]) for name, it in (given | defaults).items()}


def _as_declared(value: Json, input: Input) -> Json:
    """JSON Schema counts 12.0 as an integer, but a script's `range` does not."""
    return int(decimal_of(value)) if input.type == "integer" and isinstance(value, float) else value


def input_problems(
    declared: Mapping[str, Input] | None, given: Mapping[str, Json]
) -> Iterator[Problem]:
    if declared is None:
        return
    for name, input in declared.items():
        if name not in given:
            if input.required:
                hint = f"Give it {_TYPES[input.type][0] if input.type else 'a value'}."
                yield Problem(_CODE, f"the input `{shortened(name)}` is required", hint)
        elif given[name] is None and input.default is None and not input.required:
            continue  # Null is this input's default, which a replay hands back.
        elif input.type and not has_type(given[name], input.type):
            yield mistyped(f"the input `{shortened(name)}`", input.type, given[name])
    undeclared = [name for name in given if name not in declared]
    for name in undeclared[:_MAX_UNDECLARED]:
        takes = f"It takes {listed(declared, 'and')}." if declared else "It takes no inputs."
        message = f"the flow has no input `{shortened(name)}`"
        yield Problem(_CODE, message, suggestion(name, declared) or takes)
    if (more := len(undeclared) - _MAX_UNDECLARED) > 0:
        yield Problem(_CODE, f"{more:,} more inputs are not declared either", "Remove them.")


def has_type(value: Json, type_name: str) -> bool:
    found = data.type_name(value)
    if found == "number" and type_name == "integer":
        exact = decimal_of(value)
        return exact == exact.to_integral_value()
    return found == type_name or (found, type_name) == ("integer", "number")


def mistyped(what: str, type_name: str, value: Json) -> Problem:
    words, example = _TYPES[type_name]
    found = data.type_name(value)
    hint = f"Such as {example}."
    if type_name == "string" and found in ("integer", "number", "boolean"):
        hint = "Put it in quotes to make it text."
    # The value itself stays out: inputs can be confidential, and refusals are logged.
    return Problem(_CODE, f"{what} must be {words}, but it is {_TYPES[found][0]}", hint)


def input_from_text(type_name: str | None, text: str) -> Json:
    """Reads the VALUE of `--input NAME=VALUE`."""
    if type_name is None or type_name == "string":
        return text
    words, example = _TYPES[type_name]
    wrong = refusal(_CODE, f"{shown(text)} is not {words}", f"Write it as JSON, such as {example}.")
    try:
        value = data.parse(text.lower() if type_name == "boolean" else text)
    except data.TooLarge as error:
        raise refusal(_CODE, str(error), "Pass less data, or have a step fetch it.") from None
    except data.InvalidData:
        raise wrong from None
    if not has_type(value, type_name):
        raise wrong
    return value
