"""JavaScript expressions: parsed when a flow is published, and worked out in a sandbox."""

from surefoot_server.expressions.errors import ExpressionError, ExpressionSyntaxError
from surefoot_server.expressions.parsing import parse_condition, parse_value
from surefoot_server.expressions.sandbox import Sandbox
from surefoot_server.expressions.values import (
    UNSET,
    Constant,
    Expression,
    ListOf,
    ObjectOf,
    Text,
    Value,
)
from surefoot_server.expressions.words import JS_GLOBALS, is_identifier

__all__ = [
    "JS_GLOBALS",
    "UNSET",
    "Constant",
    "Expression",
    "ExpressionError",
    "ExpressionSyntaxError",
    "ListOf",
    "ObjectOf",
    "Sandbox",
    "Text",
    "Value",
    "is_identifier",
    "parse_condition",
    "parse_value",
]
