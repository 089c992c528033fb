"""Requests and responses as values."""

import base64
import re
from dataclasses import dataclass
from typing import Annotated, Any, Self
from urllib.parse import quote, urlsplit

from pydantic import AfterValidator
from yarl import URL

from surefoot_executors.kit import Attempt, Failure, parse_json

TOKEN = r"[0-9A-Za-z!#$%&'*+.^_`|~-]+"
CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
STRAY_PERCENT = re.compile(r"%(?![0-9A-Fa-f]{2})")
JSON_TYPE = re.compile(r"(application|text)/json|.+\+json")
TEXT_TYPE = re.compile(
    r"text/.+|.+\+(xml|yaml|json)"
    r"|application/(x-)?(json|ndjson|xml|yaml|javascript|www-form-urlencoded)"
)

# Any header may hold a key, so only these follow a redirect to another origin.
PUBLIC_HEADERS = {"accept", "accept-language", "content-type", "range", "user-agent"}
BODY_HEADERS = {"content-encoding", "content-language", "content-type"}

Scalar = str | bool | int | float


def as_text(value: Scalar) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _check_headers(headers: dict[str, Scalar | None]) -> dict[str, Scalar | None]:
    for name, value in headers.items():
        if not re.fullmatch(TOKEN, name):
            raise ValueError(f"{name!r} is not a header name")
        if CONTROL.search(str(value)):
            raise ValueError(f"the header {name} holds a line break or another control character")
    return {name.lower(): value for name, value in headers.items() if value is not None}


Headers = Annotated[dict[str, Scalar | None], AfterValidator(_check_headers)]


def parse_url(text: str, *, code: str, query: str = "") -> URL:
    """The URL with `query` added. Messages leave the URL out, since any part may be secret."""
    try:
        return _resolve(URL(), text, query)
    except ValueError as error:
        raise Failure(code, f"the URL {error}", effect="none") from None


def _resolve(base: URL, text: str, query: str = "") -> URL:
    text = text.strip()
    if CONTROL.search(text):
        raise ValueError("holds a line break or another control character")
    try:
        parts = urlsplit(text)
        # Only the host is normalised: a signed URL breaks if its escapes are rewritten.
        reference = URL.build(
            scheme=parts.scheme,
            authority=URL(f"//{parts.netloc}").raw_authority,
            path=_escape(parts.path),
            query_string="&".join(filter(None, [_escape(parts.query), query])),
            encoded=True,
        )
        url = reference if parts.scheme and parts.netloc else base.join(reference)
    except ValueError:
        raise ValueError("has an invalid host or port") from None
    if url.scheme not in ("http", "https") or not url.raw_host:
        raise ValueError("does not begin with http:// or https:// and a host")
    return url


def _escape(part: str) -> str:
    """Escapes what a URL cannot hold, and leaves alone what is escaped already."""
    return quote(STRAY_PERCENT.sub("%25", part), "%/:?@!$&'()*+,;=[]", errors="surrogateescape")


@dataclass(frozen=True)
class Request:
    method: str
    url: URL
    headers: Headers  # Names are in lower case.
    content: bytes | None = None

    def __str__(self) -> str:
        # Paths and queries hold tokens, as webhook URLs do.
        return f"{self.method} {self.url.origin()}"

    @property
    def only_reads(self) -> bool:
        return self.method in ("GET", "HEAD", "OPTIONS")

    def redirected(self, status: int, location: str) -> Self:
        """The request that follows a redirect. Raises ValueError if `location` is no HTTP URL."""
        url = _resolve(self.url, location)
        method, headers, content = self.method, self.headers, self.content
        if (status == 303 and method != "HEAD") or (status in (301, 302) and method == "POST"):
            method, content = "GET", None
            headers = {name: headers[name] for name in headers if name not in BODY_HEADERS}
        if _origin(url) != _origin(self.url):
            headers = {name: headers[name] for name in headers if name in PUBLIC_HEADERS}
        elif url.user is None:
            url = url.with_user(self.url.user).with_password(self.url.password)
        return type(self)(method, url, headers, content)


def _origin(url: URL) -> tuple[str, str | None, int | None]:
    return url.scheme, url.raw_host, url.port


@dataclass(frozen=True)
class Response:
    url: URL
    status: int
    headers: dict[str, Any]
    media_type: str
    charset: str | None
    content: bytes

    @property
    def is_text(self) -> bool:
        return bool(self.charset or TEXT_TYPE.fullmatch(self.media_type))

    def body(self, attempt: Attempt) -> Any:
        """Parsed JSON, text or `{base64}`. A body that belies its type takes the next form."""
        if not self.content:
            return "" if self.media_type.startswith("text/") else None
        body: Any = None
        try:
            if self.is_text:
                body = self.content.decode(self.charset or "utf-8").removeprefix("\ufeff")
            if JSON_TYPE.fullmatch(self.media_type):
                return parse_json(body)
        except (LookupError, ValueError) as error:
            attempt.log(f"The body is not the {self.media_type} it claims: {error}", "warning")
        return {"base64": base64.b64encode(self.content).decode()} if body is None else body
