"""Text and addresses as headers carry them.

They are encoded here and not by `EmailMessage`, which would decode `=?…?=` in a user's text.
"""

import re
from dataclasses import dataclass
from email import utils
from email.header import Header
from typing import Annotated, Self

import idna
from pydantic import AfterValidator

_LINE_BREAK = re.compile(r"[\x00-\x08\x0a-\x1f\x7f\x85\u2028\u2029]")
_QUOTED = r'"(?:[^"\\]|\\.)*"'
_NAMED = re.compile(rf"(?P<name>{_QUOTED}\s*|[^<>]*)<(?P<address>[^<>]*)>")
_ATOM = r'[^\s"(),.:;<>@\[\\\]]+'
_DOTTED = rf"{_ATOM}(?:\.{_ATOM})*"
_ADDRESS = re.compile(rf"(?P<user>{_DOTTED}|{_QUOTED})@(?P<domain>{_DOTTED}|\[[\w.:]+\])")
_MAX_ADDRESS_BYTES = 254  # RFC 5321 4.5.3.1.3.
# A line ends at 998. A name may double when it is quoted, and shares its line with an address.
_MAX_PLAIN_SUBJECT = 900
_MAX_PLAIN_NAME = 300


def _one_line(text: str) -> str:
    if _LINE_BREAK.search(text):
        raise ValueError("a header cannot hold a line break or another control character")
    return text


Line = Annotated[str, AfterValidator(_one_line)]


@dataclass(frozen=True)
class Mailbox:
    name: str
    user: str
    domain: str

    @classmethod
    def parse(cls, text: str) -> Self:
        """Reads `address` or `Name <address>`. One text never becomes several recipients."""
        name, address = "", text.strip()
        if named := _NAMED.fullmatch(address):
            name, address = named["name"].strip(), named["address"].strip()
        parts = _ADDRESS.fullmatch(address)
        if not parts or ("@" in name and not re.fullmatch(rf"{_QUOTED}|[^,;]*", name)):
            hint = "; write several as a list" if text.count("@") > 1 else ""
            raise ValueError(f"{text!r} is not an email address{hint}")
        if not parts["user"].isprintable():
            raise ValueError(f"{text!r} holds an invisible character")
        domain = parts["domain"]
        try:
            domain = domain if domain.isascii() else idna.encode(domain, uts46=True).decode()
        except idna.IDNAError:
            raise ValueError(f"{text!r} has an invalid domain") from None
        mailbox = cls(utils.unquote(name), parts["user"], domain)
        if len(mailbox.address.encode()) > _MAX_ADDRESS_BYTES:
            raise ValueError(f"{text!r} is longer than an address can be")
        return mailbox

    @property
    def address(self) -> str:
        return f"{self.user}@{self.domain}"

    def __str__(self) -> str:
        if not self.name:
            return self.address
        if is_plain(self.name) and len(self.name) <= _MAX_PLAIN_NAME:
            return f'"{utils.quote(self.name)}" <{self.address}>'
        return f"{_encoded(self.name)} <{self.address}>"


def subject(text: str) -> str:
    return text if is_plain(text) and len(text) <= _MAX_PLAIN_SUBJECT else _encoded(text)


def is_plain(text: str) -> bool:
    """Whether a reader gets the same text back if it is not encoded."""
    return text.isascii() and "=?" not in text and text == text.strip()


def _encoded(text: str) -> str:
    return Header(text, "utf-8", header_name="Reply-To").encode(linesep="\r\n")
