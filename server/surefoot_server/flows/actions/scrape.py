"""The config of a `scrape` step, and what it declares."""

from typing import Annotated, Literal

from pydantic import Field, SkipValidation

from surefoot_server.flows.actions.config import READS, Headers, Pairs, compile_config
from surefoot_server.flows.messages import listed
from surefoot_server.flows.model import Action
from surefoot_server.flows.parsing.field_types import (
    Count,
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


class LanguageModel(Schema):
    url: Filled = required("An OpenAI-compatible endpoint.")
    name: Filled = required("The model's name there.")
    api_key: Text = optional("The endpoint's key.")
    strict: Annotated[OrExpression[bool], Expects("true or false")] = optional(
        "Whether to ask for strict mode. By default it is asked for if the schema allows."
    )


class Scrape(Schema):
    url: Filled = required("The page.")
    base_url: Filled = optional("What a relative `url` is resolved against, and must stay at.")
    headers: Headers = optional("The request's headers.")
    read_as: Annotated[OrExpression[Literal["html", "xml"]], Expects("html or xml")] = optional(
        "How to read the page, whatever its type says."
    )
    charset: Filled = optional("The page's encoding, whatever it declares.")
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


def read(node: Node, namespace: Namespace) -> Action:
    fields = node.fields(Scrape)
    node.one_of("fields", "prompt")
    if node.has("fields") != node.has("prompt"):
        by_selector = node.has("fields")
        way = "fields" if by_selector else "prompt"
        for key in ("schema", "model", "max_chars") if by_selector else ("each", "allow_empty"):
            if node.has(key):
                node[key].refuse(f"`{key}` does not go with `{way}`", "Remove it.")
        if missing := [key for key in ("schema", "model") if not by_selector and not node.has(key)]:
            node.refuse(
                f"`prompt` needs {listed(missing, 'and')}",
                "`schema` describes the answer, and `model` has `url` and `name`.",
            )
    if "model" in fields and not is_expression(fields["model"].data):
        fields["model"].fields(LanguageModel)
    needed = frozenset(fields) - {"headers", "read_as", "charset", "allow_empty", "max_chars"}
    return Action("scrape", compile_config(fields, namespace), READS, needed)
