"""The `http` step: one request, and its answer as `{status, url, headers, body}`."""

import re
from contextlib import suppress
from functools import partial
from typing import Annotated, Any, Self

import msgspec
from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from surefoot_executors.binary import Binary
from surefoot_executors.http import bodies, charsets
from surefoot_executors.http.client import fetch, unreadable
from surefoot_executors.http.connections import close_sessions
from surefoot_executors.http.media_types import TOKEN, media_type
from surefoot_executors.http.messages import (
    Charset,
    Headers,
    HeaderValues,
    ReadAs,
    Request,
    Response,
    header_values,
)
from surefoot_executors.http.oauth2 import OAuth2, fetch_authorized
from surefoot_executors.http.urls import parse_url
from surefoot_executors.kit import Attempt, Failure, Kind, parse_json, to_json
from surefoot_executors.kit.large_outputs import encode_in_turn
from surefoot_executors.kit.outcome import Encoded
from surefoot_executors.kit.values import byte_length, check_size

CODE = "http_request_failed"
_LARGE_BYTES = 2**18
_LONG_EXPONENT = re.compile(r"[eE][-+]?[0-9]{3,}+(?:[,\]}]|\Z)")

Status = Annotated[int, Field(ge=100, le=599)]


class Auth(BaseModel):
    model_config = ConfigDict(extra="forbid")

    oauth2: OAuth2


class HttpConfig(BaseModel):
    model_config = ConfigDict(extra="forbid")

    url: str
    base_url: str | None = None
    method: str = Field("GET", pattern=f"^{TOKEN}$")
    query: bodies.Fields = Field(default_factory=dict)
    headers: Headers = Field(default_factory=dict)
    auth: Auth | None = None
    json_body: Any = Field(None, alias="json")
    form: bodies.Fields | None = None
    multipart: bodies.Parts | None = None
    body: str | Binary | None = None
    accept_status: Status | list[Status] = Field(default_factory=list)
    follow_redirects: bool = True
    read_as: ReadAs | None = None
    charset: Charset | None = None

    @property
    def has_json(self) -> bool:
        return "json_body" in self.model_fields_set  # `json: null` is a body too.

    @field_validator("body", mode="before")
    @classmethod
    def _is_not_meant_as_json(cls, body: object) -> object:
        if isinstance(body, list) or (isinstance(body, dict) and "base64" not in body):
            raise ValueError("it takes text or {base64: …}; send a list or an object as `json`")
        return body

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.has_json + sum(it is not None for it in (self.form, self.multipart, self.body)) > 1:
            raise ValueError("give only one of json, form, multipart and body")
        if self.auth and header_values(self.headers).get("authorization"):
            raise ValueError("give either auth or an Authorization header")
        return self


async def run(config: HttpConfig, attempt: Attempt) -> object:
    attempt.effect = "none"
    request = _request(config)
    accepted = config.accept_status
    send = partial(fetch_authorized, config.auth.oauth2) if config.auth else fetch
    response = await send(
        request,
        attempt,
        code=CODE,
        accept_status=accepted if isinstance(accepted, list) else [accepted],
        follow_redirects=config.follow_redirects,
    )
    output = partial(_output, config, request, response)
    return await encode_in_turn(output) if len(response.content) > _LARGE_BYTES else output()


def _output(config: HttpConfig, request: Request, response: Response) -> Encoded:
    try:
        body = response.body(config.read_as, config.charset, read_json=_passed_on)
    except ValueError as error:
        raise unreadable(CODE, request, response, error) from None
    head = {"status": response.status, "url": str(response.url), "headers": response.headers}
    written = body.json if isinstance(body, Encoded) else to_json(body, depth=1)
    text = f'{to_json(head)[:-1]},"body":{written}}}'
    check_size(byte_length(text))
    return Encoded(text)


def _passed_on(text: str) -> object:
    """JSON is checked but not parsed, since the orchestrator has to parse it anyway."""
    # msgspec refuses lone surrogates, which JSON allows, and lets 1e999 by, which no float holds.
    with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
        if not _LONG_EXPONENT.search(compact := msgspec.json.format(text, indent=-1)):
            return Encoded(compact)
    return parse_json(text)


def _request(config: HttpConfig) -> Request:
    headers = header_values(config.headers)
    try:
        content = _content(config, headers)
        query = bodies.url_encoded(config.query) if config.query else ""
    except ValueError as error:
        raise Failure("invalid_config", str(error), effect="none") from None
    url = parse_url(config.url, code=CODE, query=query, base=config.base_url)
    return Request(config.method.upper(), url, headers, content)


def _content(config: HttpConfig, headers: HeaderValues) -> bytes | None:
    """The request's body. Its type is added to `headers`, unless they give one."""
    if config.has_json:
        headers.setdefault("content-type", "application/json")
        return to_json(config.json_body).encode()
    if config.form is not None:
        given = headers.setdefault("content-type", "application/x-www-form-urlencoded")
        return bodies.url_encoded(config.form, media_type(given or "").charset).encode()
    if config.multipart is not None:
        content, boundary = bodies.multipart(config.multipart)
        kind = media_type(headers.get("content-type") or "").essence
        kind = kind if kind.startswith("multipart/") else "multipart/form-data"
        headers["content-type"] = f"{kind}; boundary={boundary}"
        return content
    if isinstance(config.body, Binary):
        headers.setdefault("content-type", "application/octet-stream")
        return config.body.base64
    if config.body is not None:
        given = headers.setdefault("content-type", "text/plain; charset=utf-8")
        return charsets.encode(config.body, media_type(given or ""))
    return None


KIND = Kind("http", run, config=HttpConfig, close=close_sessions, capacity=1200)
