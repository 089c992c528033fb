"""The config of an `http` step, and what it declares."""

from typing import Annotated, Any, Literal, TypeAlias

from pydantic import Field, SkipValidation

from surefoot_server.expressions import Value
from surefoot_server.flows.actions.config import (
    ESCAPES,
    READS,
    WRITES,
    Headers,
    Pairs,
    compile_config,
    object_of,
)
from surefoot_server.flows.model import Action, Declarations
from surefoot_server.flows.parsing.field_types import (
    Expects,
    Filled,
    OrExpression,
    Schema,
    Text,
    is_expression,
    optional,
    required,
)
from surefoot_server.flows.parsing.namespace import Namespace
from surefoot_server.flows.parsing.nodes import Node

Status: TypeAlias = OrExpression[Annotated[int, Field(ge=100, le=599)]]

_MAY_BE_UNSET = {"query", "headers", "accept_status", "follow_redirects", "read_as", "charset"}
_METHODS = {
    **dict.fromkeys(("GET", "HEAD", "OPTIONS"), READS),
    "PUT": Declarations(idempotent=True, safe_to_retry=True, risk="medium"),
    "DELETE": Declarations(idempotent=True, safe_to_retry=True, risk="high"),
}


class OAuth2(Schema):
    token_url: Filled = required("Where a token is asked for.")
    client_id: Filled = required("The client's name there.")
    client_secret: Filled = required("The client's secret.")
    scope: Annotated[str | list[str], Expects("text or a list of scopes")] = optional(
        "What the token should allow."
    )
    audience: Filled = optional("The API that the token is for, if the server asks.")


class Auth(Schema):
    oauth2: SkipValidation[OrExpression[OAuth2]] = required("OAuth2 client credentials.")


class Upload(Schema):
    filename: Filled = optional("The file's name.")
    content_type: Filled = optional("Such as text/csv. By default it is guessed from the name.")
    text: Text = optional("The content, as text.")
    base64: Text = optional("The content, as base64.")


class Http(Schema):
    url: Filled = required("Expressions in it are percent-encoded, unless they begin it.")
    base_url: Filled = optional("What a relative `url` is resolved against, and must stay at.")
    method: Annotated[
        OrExpression[Annotated[str, Field(pattern="^[A-Za-z-]+$")]],
        Expects("a method such as GET or POST"),
    ] = optional("Default GET.")
    query: Pairs = optional("Parameters to add to the URL.")
    headers: Headers = optional("The request's headers.")
    auth: SkipValidation[OrExpression[Auth]] = optional("How to log in.")
    json_: Any = optional("A body to send as JSON.", "json")
    form: Pairs = optional("A body to send as a form.")
    multipart: Pairs = optional("A form with files: `{filename, content_type, text or base64}`.")
    body: Annotated[str | dict[str, str], Expects("text (for JSON, use `json`)")] = optional(
        "A body to send as it is."
    )
    accept_status: Annotated[Status | list[Status], Expects("a status or a list of statuses")] = (
        optional("Statuses of 400 or more that count as success.")
    )
    follow_redirects: Annotated[OrExpression[bool], Expects("true or false")] = optional(
        "With false, a redirect is the output. Default true."
    )
    read_as: Annotated[
        OrExpression[Literal["json", "text", "bytes"]], Expects("json, text or bytes")
    ] = optional("How to read the answer's body, whatever its type says.")
    charset: Filled = optional("The encoding of the answer's body, whatever it declares.")


def read(node: Node, namespace: Namespace) -> Action:
    fields = node.fields(Http)
    node.one_of("json", "form", "multipart", "body", needed=False)
    body = fields.get("body")
    if body and isinstance(body.data, dict) and list(body.data) != ["base64"]:
        body.expected("text or `{base64: …}`", "To send JSON, use `json`.")
    if "multipart" in fields:
        _check_uploads(fields["multipart"])
    config = {
        key: _auth(field, namespace) if key == "auth" else namespace.value(field, ESCAPES.get(key))
        for key, field in fields.items()
    }
    method = fields["method"].data.upper() if "method" in fields else "GET"
    needed = frozenset(fields) - _MAY_BE_UNSET
    return Action("http", object_of(config), _METHODS.get(method, WRITES), needed)


def _check_uploads(multipart: Node) -> None:
    for name in multipart.data if isinstance(multipart.data, dict) else ():
        field = multipart[name]
        for value in field.items("a list", "") if isinstance(field.data, list) else [field]:
            if isinstance(value.data, dict):
                value.fields(Upload)
                value.one_of("text", "base64")


def _auth(auth: Node, namespace: Namespace) -> Value:
    oauth2 = None if is_expression(auth.data) else auth.fields(Auth).get("oauth2")
    if oauth2 is None or is_expression(oauth2.data):
        return namespace.value(auth)
    return object_of(
        {"oauth2": compile_config(oauth2.fields(OAuth2), namespace, {"token_url": "url"})}
    )
