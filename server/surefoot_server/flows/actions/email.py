"""The config of an `email` step, and what it declares."""

from typing import Annotated, TypeAlias

from pydantic import SkipValidation

from surefoot_server.flows.actions.config import ESCAPES, compile_config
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

Addresses: TypeAlias = Annotated[str | list[str], Expects("an address or a list of addresses")]

_SENDS = Declarations(idempotent=False, safe_to_retry=False, risk="high")


class Attachment(Schema):
    filename: Filled = required("The name that the recipient sees.")
    content_type: Filled = optional("Such as text/csv. A charset in it says how `text` is written.")
    text: Text = optional("The content, as text.")
    base64: Text = optional("The content, as base64.")


class RawHtml(Schema):
    raw: Text = required("Markup that is sent as it is. Nothing in it is escaped.")


class Email(Schema):
    server: Filled = required("smtp://user:password@host:port, or smtps://…. Options: tls, auth.")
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


def read(node: Node, namespace: Namespace) -> Action:
    fields = node.fields(Email)
    if fields and not any(node.has(key) and node.data[key] for key in ("to", "cc", "bcc")):
        node.refuse("`email` needs a recipient", "Add `to`, `cc` or `bcc`.")
    attachments = fields.get("attachments")
    if attachments and not is_expression(attachments.data):
        hint = "Each item has `filename`, and `text` or `base64`."
        for attachment in attachments.items("a list", hint):
            if not is_expression(attachment.data):
                attachment.fields(Attachment)
                attachment.one_of("text", "base64")
    needed = frozenset(fields) - {"cc", "bcc", "reply_to", "attachments"}
    escapes = ESCAPES
    if "html" in fields and fields["html"].has("raw"):
        fields["html"], escapes = fields["html"]["raw"], {}
    return Action("email", compile_config(fields, namespace, escapes), _SENDS, needed)
