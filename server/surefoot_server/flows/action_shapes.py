"""The shapes of the actions' configs. Any value in them may be an expression."""

from typing import Annotated, Any, TypeAlias

from pydantic import Field, SkipValidation

from surefoot_server.flows.shape_types import (
    Count,
    Expects,
    Filled,
    Name,
    OrExpression,
    Shape,
    Text,
    optional,
    required,
)

Pairs: TypeAlias = Annotated[OrExpression[dict[str, Any]], Expects("an object, or an expression")]
Headers: TypeAlias = Annotated[
    OrExpression[dict[str, str | int | float | bool | None]],
    Expects("an object whose values are text, or an expression"),
]
Addresses: TypeAlias = Annotated[str | list[str], Expects("an address or a list of addresses")]
Status: TypeAlias = OrExpression[Annotated[int, Field(ge=100, le=599)]]


class ScriptFile(Shape):
    file: Filled = required("A Python file, relative to the flow file.")
    code: Text = optional("The file's content. Publishing fills it in.")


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


class Sql(Shape):
    database: Filled = required("The database's URL.")
    query: Filled = optional("A read-only statement. `:name` is bound from `with`.")
    execute: Annotated[
        Filled | Annotated[list[Filled], Field(min_length=1)],
        Expects("a statement or a list of statements"),
    ] = optional("Statements to run in one transaction.")
    each: Annotated[
        OrExpression[list[Pairs]], Expects("a list of objects, or an expression that gives one")
    ] = optional("Runs `execute` once per object, with its fields as parameters.")


class Attachment(Shape):
    filename: Filled = required("The name that the recipient sees.")
    content_type: Filled = optional("Such as text/csv.")
    text: Text = optional("The content, as text.")
    base64: Text = optional("The content, as base64.")


class RawHtml(Shape):
    raw: Text = required("Markup that is sent as it is. Nothing in it is escaped.")


class Email(Shape):
    server: Filled = required("smtp://user:password@host:port, or smtps://…")
    from_: Filled = required("The sender.", "from")
    to: Addresses = optional("The recipients.")
    cc: Addresses = optional("Recipients of a copy.")
    bcc: Addresses = optional("Recipients whom the others do not see.")
    reply_to: Addresses = optional("Where replies go.")
    subject: Text = optional("The subject.")
    text: Text = optional("The body, as plain text.")
    html: Annotated[str | RawHtml, Expects("text or `{raw: TEXT}`")] = optional(
        "The body, as HTML. Expressions in it are escaped, except under `raw`."
    )
    attachments: SkipValidation[OrExpression[list[OrExpression[Attachment]]]] = optional(
        "Files to attach."
    )


class LanguageModel(Shape):
    url: Filled = required("An OpenAI-compatible endpoint.")
    name: Filled = required("The model's name there.")
    api_key: Text = optional("The endpoint's key.")


class Scrape(Shape):
    url: Filled = required("The page.")
    headers: Headers = optional("The request's headers.")
    fields: Annotated[
        OrExpression[Annotated[dict[str, Filled], Field(min_length=1)]],
        Expects("an object that gives each field's CSS selector"),
    ] = optional("For each field, `CSS` or `CSS@attribute`.")
    each: Filled = optional("Gives one object per match of this selector.")
    allow_empty: Annotated[OrExpression[bool], Expects("true or false")] = optional(
        "Accepts a page on which nothing matches."
    )
    prompt: Filled = optional("What a language model should extract.")
    schema_: Pairs = optional("The JSON Schema of the model's answer.", "schema")
    model: SkipValidation[OrExpression[LanguageModel]] = optional("The language model.")
    max_chars: Annotated[OrExpression[Count], Expects("a whole number, 1 or more")] = optional(
        "The longest page that the model is given."
    )


class Plugin(Shape):
    kind: Name = required("A kind that one of your executors serves.")
    config: Pairs = optional("What that executor receives.")
