"""Turns a step's config into the bytes of a message."""

import hashlib
from dataclasses import dataclass
from datetime import UTC, datetime
from email.message import EmailMessage
from email.utils import format_datetime
from functools import cached_property

from pydantic import BaseModel, ConfigDict, Field

from surefoot_executors.email.attachments import POLICY, Attachment, mime_part
from surefoot_executors.email.headers import Line, Mailbox, subject

Addresses = Line | list[Line] | None


class EmailConfig(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    server: str
    sender: Line = Field(alias="from")
    to: Addresses = None
    cc: Addresses = None
    bcc: Addresses = None
    reply_to: Addresses = None
    subject: Line = ""
    text: str | None = None
    html: str | None = None
    attachments: list[Attachment] = []
    envelope_to: list[Line] | None = Field(
        None,
        min_length=1,
        description="Set by the orchestrator after a partial refusal: send to these alone.",
    )


@dataclass(frozen=True)
class Message:
    id: str
    sender: str
    recipients: list[str]
    content: bytes

    @cached_property
    def needs_utf8(self) -> bool:
        """Only an address with letters beyond ASCII before its `@` has no ASCII form."""
        return not (self.content.isascii() and all(map(str.isascii, self.recipients)))


def compose(config: EmailConfig, step_key: str) -> Message:
    """Raises ValueError for a wrong address or attachment."""
    sender = Mailbox.parse(config.sender)
    to, cc, bcc = _mailboxes(config.to), _mailboxes(config.cc), _mailboxes(config.bcc)
    recipients: dict[tuple[str, str], str] = {}
    for mailbox in _mailboxes(config.envelope_to) or to + cc + bcc:
        # Case counts before the `@` and not after it (RFC 5321 2.4).
        recipients.setdefault((mailbox.user, mailbox.domain.lower()), mailbox.address)
    if not recipients:
        raise ValueError("the message has no recipient in to, cc or bcc")
    digest = hashlib.sha256(step_key.encode()).hexdigest()[:32]
    message_id = f"<{digest}@{sender.domain}>"
    headers = {
        "From": str(sender),
        "To": ",\r\n ".join(map(str, to)) if to or cc else "undisclosed-recipients:;",
        "Cc": ",\r\n ".join(map(str, cc)),
        "Reply-To": ",\r\n ".join(map(str, _mailboxes(config.reply_to))),
        "Subject": subject(config.subject),
        "Date": format_datetime(datetime.now(UTC)),
        "Message-ID": message_id,
    }
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items() if value)
    content = head.encode() + bytes(_body(config))
    return Message(message_id, sender.address, list(recipients.values()), content)


def _mailboxes(addresses: Addresses) -> list[Mailbox]:
    if not addresses:
        return []
    return [
        Mailbox.parse(each) for each in ([addresses] if isinstance(addresses, str) else addresses)
    ]


def _body(config: EmailConfig) -> EmailMessage:
    body = EmailMessage(POLICY)
    # Python takes NUL for 7-bit data, which RFC 2045 does not.
    encoding = "quoted-printable" if "\0" in f"{config.text}{config.html}" else None
    if config.text is None and config.html is not None:
        body.set_content(config.html, subtype="html", cte=encoding)
    else:
        body.set_content(config.text or "", cte=encoding)
        if config.html is not None:
            body.add_alternative(config.html, subtype="html", cte=encoding)
    if config.attachments:
        body.make_mixed()
        for attachment in config.attachments:
            body.attach(mime_part(attachment))  # type: ignore[arg-type]
    return body
