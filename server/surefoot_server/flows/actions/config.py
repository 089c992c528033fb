"""What the configs of all kinds of action share. Any value in one may be an expression."""

from collections.abc import Mapping
from typing import Annotated, Any, TypeAlias

from surefoot_server.expressions import Constant, ObjectOf, Value
from surefoot_server.expressions.values import Escape
from surefoot_server.flows.model import Declarations
from surefoot_server.flows.parsing.field_types import Expects, OrExpression
from surefoot_server.flows.parsing.namespace import Namespace
from surefoot_server.flows.parsing.nodes import Fields

Pairs: TypeAlias = Annotated[OrExpression[dict[str, Any]], Expects("an object, or an expression")]
Headers: TypeAlias = Annotated[
    OrExpression[dict[str, str | int | float | bool | None]],
    Expects("an object whose values are text, or an expression"),
]

READS = Declarations(idempotent=True, safe_to_retry=True, risk="none")
WRITES = Declarations(idempotent=False, safe_to_retry=False, risk="medium")
ESCAPES: dict[str, Escape] = {"url": "url", "base_url": "url", "html": "html"}


def compile_config(
    fields: Fields, namespace: Namespace, escapes: Mapping[str, Escape] = ESCAPES
) -> Value:
    return object_of({key: namespace.value(node, escapes.get(key)) for key, node in fields.items()})


def object_of(values: Mapping[str, Value]) -> Value:
    constants = {key: it.value for key, it in values.items() if isinstance(it, Constant)}
    if len(constants) == len(values):
        return Constant(constants)
    return ObjectOf(values, reads=frozenset(path for it in values.values() for path in it.reads))
