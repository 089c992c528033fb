"""An attachment's config, and its MIME part."""

import base64
import mimetypes
from email import policy, utils
from email.message import MIMEPart
from urllib.parse import quote

from pydantic import Field

from surefoot_executors.binary import Content
from surefoot_executors.email.headers import Line, is_plain

POLICY = policy.SMTP.clone(cte_type="7bit", refold_source="none")
_MAX_SECTION_CHARS = 54  # With its parameter's name, a section then fits a line of 78.


class Attachment(Content):
    filename: Line = Field(min_length=1, max_length=255)
    content_type: str | None = Field(
        None, pattern=r"^[A-Za-z]+/[A-Za-z0-9.+_-]+( *;[ -~]*)?$", max_length=900
    )


def mime_part(attachment: Attachment) -> MIMEPart:
    """Raises ValueError for text that its charset cannot hold."""
    content_type, content = _content_type(attachment), attachment.base64 or b""
    if attachment.text is not None:
        charset = POLICY.header_factory("Content-Type", content_type).params.get("charset")
        if charset is None:
            content_type += "; charset=utf-8"
        content = _encode(attachment.text, charset or "utf-8", attachment.filename)
    part = MIMEPart(POLICY)
    part.set_raw("Content-Type", content_type)
    part.set_raw("Content-Disposition", f"attachment;\r\n {_filename(attachment.filename)}")
    part.set_raw("Content-Transfer-Encoding", "base64")
    part.set_payload(base64.encodebytes(content).decode())
    return part


def _content_type(attachment: Attachment) -> str:
    content_type = attachment.content_type
    if content_type is None:
        guessed, compression = mimetypes.guess_type(f"/{attachment.filename}")
        content_type = guessed if not compression else None
    # These two kinds cannot be sent in base64, which alone keeps every byte.
    if content_type is None or content_type.lower().startswith(("message/", "multipart/")):
        return "application/octet-stream" if attachment.text is None else "text/plain"
    return content_type.rstrip("; ")


def _encode(text: str, charset: str, filename: str) -> bytes:
    try:
        return text.encode(charset)
    except LookupError:
        raise ValueError(f"the charset {charset!r} of {filename!r} is not known") from None
    except UnicodeEncodeError as error:
        letter = text[error.start]
        raise ValueError(f"{filename!r} holds {letter!r}, which {charset} cannot write") from None


def _filename(name: str) -> str:
    """The parameter, by RFC 2231. No section ends within a letter: some readers decode each."""
    if is_plain(name):
        return f'filename="{utils.quote(name)}"'
    sections = ["utf-8''"]
    for letter in name:
        escaped = quote(letter, safe="")
        if len(sections[-1]) + len(escaped) > _MAX_SECTION_CHARS:
            sections.append("")
        sections[-1] += escaped
    if len(sections) == 1:
        return f"filename*={sections[0]}"
    return ";\r\n ".join(f"filename*{number}*={text}" for number, text in enumerate(sections))
