"""Checks a plugin's config against its executor's schema, as far as it is known at publish."""

from collections.abc import Iterator

from jsonschema import Draft202012Validator, SchemaError, ValidationError
from jsonschema.validators import validator_for
from referencing import Registry
from referencing.exceptions import Unresolvable

from surefoot_server.data import Json
from surefoot_server.expressions import Constant, ListOf, ObjectOf, Value
from surefoot_server.flows.messages import shortened

# These judge a list's or an object's structure, which no expression inside it can put right.
_STRUCTURE_KEYWORDS = {"type", "required", "additionalProperties", "minItems", "minProperties"}
# Under these, which rules apply depends on values that are not known yet.
_CONDITIONAL_KEYWORDS = {"then", "else"}


class _Unevaluated:
    """A placeholder for the value of an expression, which is not known until the step runs."""

    def __repr__(self) -> str:
        return "${{ … }}"


def config_faults(config: Value, schema: Json) -> Iterator[str]:
    if not isinstance(schema, dict):
        return
    dialect = validator_for(schema, Draft202012Validator)
    known = _known(config)
    try:
        dialect.check_schema(schema)
        # An empty registry, so that a `$ref` is never fetched from the network.
        errors = list(dialect(schema, registry=Registry()).iter_errors(known))
    except (SchemaError, Unresolvable):
        return  # Not the flow's fault. The executor has the last word on its config.
    for error in errors:
        conditional = not _CONDITIONAL_KEYWORDS.isdisjoint(error.absolute_schema_path)
        if _is_certain(error) and not (conditional and _holds_expression(known)):
            where = ".".join(map(str, ("config", *error.absolute_path)))
            yield f"`{shortened(where)}`: {shortened(error.message, 200)}"


def _is_certain(error: ValidationError) -> bool:
    if isinstance(error.instance, _Unevaluated):
        return False
    return error.validator in _STRUCTURE_KEYWORDS or not _holds_expression(error.instance)


def _known(value: Value) -> Json:
    match value:
        case Constant(data):
            return data
        case ListOf(items):
            return [_known(item) for item in items]
        case ObjectOf(members):
            return {key: _known(member) for key, member in members.items()}
    return _Unevaluated()


def _holds_expression(data: Json) -> bool:
    if isinstance(data, list | dict):
        return any(map(_holds_expression, data.values() if isinstance(data, dict) else data))
    return isinstance(data, _Unevaluated)
