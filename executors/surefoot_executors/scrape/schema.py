"""The schema of a model's answer: in the form that endpoints take, and as a check."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import TYPE_CHECKING, Any

from surefoot.exact_json import decimal_of
from surefoot_executors.kit import Failure
from surefoot_executors.scrape.page import failure

if TYPE_CHECKING:
    from jsonschema import ValidationError
    from jsonschema.protocols import Validator

Schema = dict[str, Any]

_WRAPPER = "result"
_DEFINITIONS = ("$defs", "definitions")
_BY_NAME = {*_DEFINITIONS, "properties", "patternProperties", "dependentSchemas"}
_DATA = {"const", "default", "enum", "examples"}
# What OpenAI's strict mode takes. It refuses a schema with anything else.
_STRICT_KEYWORDS = {
    *("$defs", "$ref", "additionalProperties", "anyOf", "const", "description", "enum", "format"),
    *("exclusiveMaximum", "exclusiveMinimum", "items", "maxItems", "maximum", "minItems"),
    *("minimum", "multipleOf", "pattern", "properties", "required", "title", "type"),
}
_STRICT_FORMATS = (
    *(None, "date", "date-time", "duration", "email", "hostname", "ipv4", "ipv6", "time", "uuid"),
)


class AnswerSchema:
    def __init__(self, schema: Schema) -> None:
        self._validator = _validator(schema)
        # OpenAI takes only an object at the top.
        self._is_wrapped = (
            schema.get("type", "object" if "properties" in schema else "") != "object"
        )
        self.sent = _wrapped(schema) if self._is_wrapped else schema | {"type": "object"}
        self.is_strict = "anyOf" not in self.sent and _fits_strict_mode(self.sent)
        if self.is_strict:
            self.sent = _rewritten(self.sent, _closed)

    def checked(self, answer: Any) -> Any:
        """The step's output for this answer."""
        from jsonschema.exceptions import best_match
        from referencing.exceptions import Unresolvable

        if self._is_wrapped and isinstance(answer, dict) and list(answer) == [_WRAPPER]:
            answer = answer[_WRAPPER]
        try:
            error = best_match(self._validator.iter_errors(answer))
        except Unresolvable as missing:
            raise failure(f"the schema refers to {missing.ref!r}, which it does not hold") from None
        if error:
            message = f"the model's answer breaks the schema at {error.json_path}: {error.message}"
            raise failure(message, retryable=True)
        return answer


def _validator(schema: Schema) -> "Validator":
    from jsonschema import Draft202012Validator, SchemaError, validators
    from referencing import Registry

    dialect = validators.validator_for(schema, default=Draft202012Validator)
    try:
        dialect.check_schema(schema)
    except SchemaError as error:
        message = f"the schema is invalid at {error.json_path}: {error.message}"
        raise Failure("invalid_config", message, effect="none") from None
    exact = validators.extend(dialect, {"multipleOf": _multiple_of})  # type: ignore[no-untyped-call]
    # Without a registry of its own it would download a `$ref`, past the address guard.
    validator: Validator = exact(schema, registry=Registry(), format_checker=dialect.FORMAT_CHECKER)
    return validator


def _multiple_of(
    validator: "Validator", step: float, value: Any, _: Schema
) -> Iterator["ValidationError"]:
    """By the digits: as floats, 19.99 is no multiple of 0.01."""
    from jsonschema import ValidationError

    if validator.is_type(value, "number") and (
        Fraction(decimal_of(value)) % Fraction(decimal_of(step))
    ):
        yield ValidationError(f"{value} is not a multiple of {step}")


def _wrapped(schema: Schema) -> Schema:
    def moved(part: Schema) -> Schema:
        ref = part.get("$ref")
        is_local = isinstance(ref, str) and (ref == "#" or ref.startswith("#/"))
        if is_local and str(ref)[2:].partition("/")[0] not in _DEFINITIONS:
            return part | {"$ref": f"#/properties/{_WRAPPER}{str(ref)[1:]}"}
        return part

    inner = _rewritten(schema, moved)
    outer = {key: inner.pop(key) for key in (*_DEFINITIONS, "$schema", "$id") if key in inner}
    return {"type": "object", "properties": {_WRAPPER: inner}, "required": [_WRAPPER], **outer}


def _closed(part: Schema) -> Schema:
    """Strict mode needs this, and an answer with no further keys fits the open schema too."""
    return part | {"additionalProperties": False} if "properties" in part else part


def _fits_strict_mode(part: Any) -> bool:
    if not (isinstance(part, dict) and part.keys() <= _STRICT_KEYWORDS):
        return False
    if "$ref" in part:
        return len(part) == 1 and (part["$ref"] == "#" or part["$ref"].startswith("#/$defs/"))
    types = part.get("type", [])
    properties = part.get("properties", {})
    inner = [*properties.values(), *part.get("$defs", {}).values(), *part.get("anyOf", ())]
    if "array" in types:
        inner.append(part.get("items"))
    return (
        bool(types or "anyOf" in part)
        and ("object" in types) == bool(properties)
        and set(part.get("required", ())) == set(properties)
        and part.get("additionalProperties", False) is False
        and part.get("format") in _STRICT_FORMATS
        and all(map(_fits_strict_mode, inner))
    )


def _rewritten(part: Any, change: Callable[[Schema], Schema]) -> Any:
    """A copy in which `change` was applied to every subschema."""
    if isinstance(part, list):
        return [_rewritten(each, change) for each in part]
    if not isinstance(part, dict):
        return part
    copy = {}
    for key, value in part.items():
        if key in _BY_NAME and isinstance(value, dict):
            copy[key] = {name: _rewritten(each, change) for name, each in value.items()}
        else:
            copy[key] = value if key in _DATA else _rewritten(value, change)
    return change(copy)
