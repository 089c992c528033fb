"""Turns a step's config into the bytes of a message.

Headers are encoded here and not by `EmailMessage`, which would decode `=?…?=` in a user's text.
"""

import base64
import hashlib
import mimetypes
import re
from dataclasses import dataclass
from email import policy, utils
from email.header import Header
from email.message import EmailMessage, MIMEPart
from typing import Annotated, Self

import idna
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from surefoot_executors.binary import Base64

POLICY = policy.SMTP.clone(cte_type="7bit", refold_source="none")
LINE_BREAK = re.compile(r"[\x00-\x08\x0a-\x1f\x7f\x85\u2028\u2029]")
NAMED = re.compile(r'(?P<name>"(?:[^"\\]|\\.)*"\s*|[^<>]*)<(?P<address>[^<>]*)>')
ATOM = r'[^\s"(),.:;<>@\[\\\]]+'
ADDRESS = re.compile(rf"(?P<user>{ATOM}(\.{ATOM})*)@(?P<domain>{ATOM}(\.{ATOM})*)")


def _one_line(text: str) -> str:
    if LINE_BREAK.search(text):
        raise ValueError("a header cannot hold a line break or another control character")
    return text


Line = Annotated[str, AfterValidator(_one_line)]
Addresses = Line | list[Line] | None


class Attachment(BaseModel):
    model_config = ConfigDict(extra="forbid")

    filename: Line = Field(min_length=1, max_length=255)
    content_type: str | None = Field(None, pattern=r"^[A-Za-z]+/[A-Za-z0-9.+_-]+(;[ -~]*)?$")
    text: str | None = None
    base64: Base64 | None = None

    @model_validator(mode="after")
    def _has_one_content(self) -> Self:
        if (self.text is None) == (self.base64 is None):
            raise ValueError("give either text or base64")
        return self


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


@dataclass(frozen=True)
class Mailbox:
    name: str
    address: str

    @classmethod
    def parse(cls, text: str) -> Self:
        """Reads `address` or `Name <address>`. One text never becomes several recipients."""
        name, address = "", text.strip()
        if named := NAMED.fullmatch(address):
            name, address = named["name"].strip(), named["address"].strip()
        parts = ADDRESS.fullmatch(address)
        if not parts or ("@" in name and "," in name and not name.startswith('"')):
            hint = "; write several as a list" if text.count("@") > 1 else ""
            raise ValueError(f"{text!r} is not an email address{hint}")
        domain = parts["domain"]
        try:
            domain = domain if domain.isascii() else idna.encode(domain, uts46=True).decode()
        except idna.IDNAError:
            raise ValueError(f"{text!r} has an invalid domain") from None
        return cls(utils.unquote(name), f"{parts['user']}@{domain}")

    def __str__(self) -> str:
        if not self.name:
            return self.address
        name = f'"{utils.quote(self.name)}"' if _is_plain(self.name) else _encoded(self.name)
        return f"{name} <{self.address}>"


@dataclass(frozen=True)
class Message:
    id: str
    sender: str
    recipients: list[str]
    content: bytes

    @property
    def needs_utf8(self) -> bool:
        """Only an address with letters beyond ASCII before its `@` has no ASCII form."""
        return not (self.content.isascii() and all(map(str.isascii, self.recipients)))


def compose(config: EmailConfig, step_key: str) -> Message:
    """Raises ValueError for a wrong address."""
    sender = Mailbox.parse(config.sender)
    to, cc, bcc = _mailboxes(config.to), _mailboxes(config.cc), _mailboxes(config.bcc)
    recipients = list(dict.fromkeys(mailbox.address for mailbox in to + cc + bcc))
    if not recipients:
        raise ValueError("the message has no recipient in to, cc or bcc")
    digest = hashlib.sha256(step_key.encode()).hexdigest()[:32]
    message_id = f"<{digest}@{sender.address.rpartition('@')[2]}>"
    headers = {
        "From": str(sender),
        "To": ",\r\n ".join(map(str, to)),
        "Cc": ",\r\n ".join(map(str, cc)),
        "Reply-To": ",\r\n ".join(map(str, _mailboxes(config.reply_to))),
        "Subject": config.subject if _is_plain(config.subject) else _encoded(config.subject),
        "Date": utils.formatdate(),
        "Message-ID": message_id,
    }
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items() if value)
    return Message(message_id, sender.address, recipients, head.encode() + bytes(_body(config)))


def _mailboxes(addresses: Addresses) -> list[Mailbox]:
    if not addresses:
        return []
    return [
        Mailbox.parse(each) for each in ([addresses] if isinstance(addresses, str) else addresses)
    ]


def _is_plain(text: str) -> bool:
    return text.isascii() and "=?" not in text and len(text) < 900  # A line ends at 998.


def _encoded(text: str) -> str:
    return Header(text, "utf-8", header_name="Reply-To").encode(linesep="\r\n")


def _body(config: EmailConfig) -> EmailMessage:
    body = EmailMessage(POLICY)
    if config.text is None and config.html is not None:
        body.set_content(config.html, subtype="html")
    else:
        body.set_content(config.text or "")
        if config.html is not None:
            body.add_alternative(config.html, subtype="html")
    if config.attachments:
        body.make_mixed()
        for attachment in config.attachments:
            body.attach(_part(attachment))  # type: ignore[arg-type]
    return body


def _part(attachment: Attachment) -> MIMEPart:
    name, content_type = attachment.filename, attachment.content_type
    if content_type is None:
        guessed, compression = mimetypes.guess_type(f"/{name}")
        content_type = guessed if not compression else None
    # These two kinds cannot be sent in base64, which alone keeps every byte.
    if content_type is None or content_type.lower().startswith(("message/", "multipart/")):
        content_type = "application/octet-stream" if attachment.text is None else "text/plain"
    if attachment.text is not None and "charset=" not in content_type.lower():
        content_type += "; charset=utf-8"
    if _is_plain(name):
        parameter = f'filename="{utils.quote(name)}"'
    else:
        parameter = f"filename*={utils.encode_rfc2231(name, 'utf-8')}"

    part = MIMEPart(POLICY)
    part.set_raw("Content-Type", content_type)
    part.set_raw("Content-Disposition", f"attachment; {parameter}")
    part.set_raw("Content-Transfer-Encoding", "base64")
    content = attachment.base64 or (attachment.text or "").encode()
    part.set_payload(base64.encodebytes(content).decode())
    return part
