"""Requests and responses as values."""

import base64
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator
from yarl import URL

from surefoot.exact_json import text_of
from surefoot_executors.http import charsets
from surefoot_executors.http.media_types import TOKEN, MediaType, media_type
from surefoot_executors.http.urls import CONTROL
from surefoot_executors.kit import parse_json

ReadAs = Literal["json", "text", "bytes"]
# By name in lower case. None keeps out a header that would be added.
HeaderValues = dict[str, str | None]

_NAME = re.compile(TOKEN)
_SURROGATE = re.compile(r"[\ud800-\udfff]")


def _with_its_digits(value: object) -> object:
    return text_of(value) if isinstance(value, float) else value


Scalar = Annotated[str | bool | int | float, BeforeValidator(_with_its_digits)]


def as_text(value: Scalar) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _check_headers(headers: dict[str, Scalar | None]) -> dict[str, Scalar | None]:
    for name, value in headers.items():
        if not _NAME.fullmatch(name):
            raise ValueError(f"{name!r} is not a header name")
        if CONTROL.search(str(value)) or _SURROGATE.search(str(value)):
            raise ValueError(f"the header {name} holds a line break or another control character")
    return headers


def _check_charset(label: str) -> str:
    if not charsets.encoding_named(label):
        raise ValueError(f"{label!r} is not an encoding, such as utf-8 or windows-1252")
    return label


Headers = Annotated[dict[str, Scalar | None], AfterValidator(_check_headers)]
Charset = Annotated[str, AfterValidator(_check_charset)]


def header_values(headers: Headers) -> HeaderValues:
    return {name.lower(): None if it is None else as_text(it) for name, it in headers.items()}


@dataclass(frozen=True)
class Request:
    method: str
    url: URL
    headers: HeaderValues
    content: bytes | None = None

    def __str__(self) -> str:
        # Paths and queries hold tokens, as webhook URLs do.
        return f"{self.method} {self.url.origin()}"

    @property
    def only_reads(self) -> bool:
        return self.method in ("GET", "HEAD", "OPTIONS")


@dataclass(frozen=True)
class Response:
    url: URL
    status: int
    headers: dict[str, Any]
    content: bytes

    @property
    def media_type(self) -> MediaType:
        return media_type(self.headers.get("content-type", ""))

    def body(
        self,
        read_as: ReadAs | None = None,
        charset: str | None = None,
        read_json: Callable[[str], object] = parse_json,
    ) -> Any:
        """Parsed JSON, text or `{base64}`. A ValueError completes the sentence "the body …"."""
        kind = self.media_type
        if not self.content and read_as in (None, "json"):
            return "" if kind.essence.startswith("text/") and not read_as else None
        if read_as == "bytes" or not (read_as or charset or kind.is_text):
            return {"base64": base64.b64encode(self.content).decode()}
        text = charsets.decode(self.content, kind, charset)
        if read_as == "text" or not (read_as or kind.is_json):
            return text
        try:
            return read_json(text)
        except ValueError as error:
            raise ValueError(f"is not JSON ({error}); `read_as: text` takes it as it is") from None
