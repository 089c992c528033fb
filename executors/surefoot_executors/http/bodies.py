"""Writes the bodies of requests. Each function raises ValueError for text that it cannot write."""

import mimetypes
import secrets
from urllib.parse import quote, urlencode

from pydantic import Field

from surefoot_executors.binary import Content
from surefoot_executors.http import charsets
from surefoot_executors.http.media_types import TOKEN, media_type
from surefoot_executors.http.messages import Scalar, as_text

Fields = dict[str, Scalar | list[Scalar] | None]

_NAME_ESCAPES = str.maketrans({'"': "%22", "\r": "%0D", "\n": "%0A"})  # As browsers write them.


class Part(Content):
    """A file to upload, or with no `filename`, a field that has a type."""

    filename: str | None = Field(None, min_length=1)
    content_type: str | None = Field(None, pattern=f"^{TOKEN}/{TOKEN}( *;[ -~]*)?$")


Parts = dict[str, Scalar | Part | list[Scalar | Part] | None]


def url_encoded(fields: Fields, charset: str | None = None) -> str:
    pairs = [
        (name, as_text(value))
        for name, values in fields.items()
        if values is not None
        for value in (values if isinstance(values, list) else [values])
    ]
    try:
        codec = charsets.codec_for_writing(charset)
        return urlencode(pairs, quote_via=quote, encoding=codec, errors="strict")
    except UnicodeEncodeError as error:
        raise charsets.unwritable(error) from None


def multipart(parts: Parts) -> tuple[bytes, str]:
    """The body by RFC 7578, and its boundary."""
    boundary = secrets.token_hex(16)
    pieces = []
    for name, values in parts.items():
        for value in values if isinstance(values, list) else [values]:
            if value is not None:
                pieces += [f"--{boundary}\r\n".encode(), *_part(name, value), b"\r\n"]
    return b"".join([*pieces, f"--{boundary}--\r\n".encode()]), boundary


def _part(name: str, value: Scalar | Part) -> tuple[bytes, bytes]:
    head = f'Content-Disposition: form-data; name="{_escape(name)}"'
    if not isinstance(value, Part):
        return _utf8(f"{head}\r\n\r\n"), _utf8(as_text(value))
    if value.filename:
        head += f'; filename="{_escape(value.filename)}"'
    content_type = value.content_type or _guess_type(value)
    if value.text is None:
        content = value.base64 or b""
    else:
        content = charsets.encode(value.text, media_type(content_type))
    return _utf8(f"{head}\r\nContent-Type: {content_type}\r\n\r\n"), content


def _escape(name: str) -> str:
    # Readers take a backslash for an escape, so one at the end would swallow the quote.
    return name.translate(_NAME_ESCAPES).replace("\\", "\\\\")


def _guess_type(part: Part) -> str:
    guessed, compression = mimetypes.guess_type(f"/{part.filename or ''}")
    if guessed and not compression:
        return guessed
    return "application/octet-stream" if part.text is None else "text/plain"


def _utf8(text: str) -> bytes:
    return charsets.encode(text, media_type("text/plain; charset=utf-8"))
