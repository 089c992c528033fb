"""The config of an `http` step, and what it declares."""

from typing import Annotated, Any, TypeAlias

from pydantic import Field

from surefoot_server.flows.actions.config import READS, WRITES, Headers, Pairs, compile_config
from surefoot_server.flows.model import Action, Declarations
from surefoot_server.flows.parsing.field_types import (
    Expects,
    Filled,
    OrExpression,
    optional,
    required,
)
from surefoot_server.flows.parsing.field_types import Schema as Shape
from surefoot_server.flows.parsing.namespace import Namespace as Sight
from surefoot_server.flows.parsing.nodes import Node as Part

Status: TypeAlias = OrExpression[Annotated[int, Field(ge=100, le=599)]]

_METHODS = {
    **dict.fromkeys(("GET", "HEAD", "OPTIONS"), READS),
    "PUT": Declarations(idempotent=True, safe_to_retry=True, risk="medium"),
    "DELETE": Declarations(idempotent=True, safe_to_retry=True, risk="high"),
}


class Http(Shape):
    url: Filled = required("Expressions in it are percent-encoded, unless they begin it.")
    method: Annotated[
        OrExpression[Annotated[str, Field(pattern="^[A-Za-z-]+$")]],
        Expects("a method such as GET or POST"),
    ] = optional("Default GET.")
    query: Pairs = optional("Parameters to add to the URL.")
    headers: Headers = optional("The request's headers.")
    json_: Any = optional("A body to send as JSON.", "json")
    form: Pairs = optional("A body to send as a form.")
    body: Annotated[str | dict[str, str], Expects("text (for JSON, use `json`)")] = optional(
        "A body to send as it is."
    )
    accept_status: Annotated[Status | list[Status], Expects("a status or a list of statuses")] = (
        optional("Statuses of 400 or more that count as success.")
    )


def read(part: Part, sight: Sight) -> Action:
    fields = part.fields(Http)
    part.one_of("json", "form", "body", needed=False)
    body = fields.get("body")
    if body and isinstance(body.data, dict) and list(body.data) != ["base64"]:
        body.expected("text or `{base64: …}`", "To send JSON, use `json`.")
    method = fields["method"].data.upper() if "method" in fields else "GET"
    needed = frozenset(fields) - {"query", "headers", "accept_status"}
    return Action("http", compile_config(fields, sight), _METHODS.get(method, WRITES), needed)
