"""The `http` step: one request, and its answer as `{status, headers, body}`."""

from typing import Annotated, Any, Self
from urllib.parse import quote, urlencode

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from surefoot_executors.binary import Base64
from surefoot_executors.http.client import close_sessions, fetch
from surefoot_executors.http.messages import TOKEN, Headers, Request, Scalar, as_text, parse_url
from surefoot_executors.kit import Attempt, Kind, to_json

Fields = dict[str, Scalar | list[Scalar] | None]
Status = Annotated[int, Field(ge=100, le=599)]


class Binary(BaseModel):
    model_config = ConfigDict(extra="forbid")

    base64: Base64


class HttpConfig(BaseModel):
    model_config = ConfigDict(extra="forbid")

    url: str
    method: str = Field("GET", pattern=f"^{TOKEN}$")
    query: Fields = {}
    headers: Headers = {}
    json_body: Any = Field(None, alias="json")
    form: Fields | None = None
    body: str | Binary | None = None
    accept_status: Status | list[Status] = []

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
    def _has_one_body(self) -> Self:
        if self.has_json + (self.form is not None) + (self.body is not None) > 1:
            raise ValueError("give only one of json, form and body")
        return self


async def run(config: HttpConfig, attempt: Attempt) -> dict[str, Any]:
    attempt.effect = "none"
    content, content_type = _content(config)
    headers = config.headers
    if content_type:
        headers = {"content-type": content_type, **headers}
    url = parse_url(config.url, code="http_request_failed", query=_encode(config.query))
    accepted = config.accept_status
    response = await fetch(
        Request(config.method.upper(), url, headers, content),
        attempt,
        code="http_request_failed",
        accept_status=accepted if isinstance(accepted, list) else [accepted],
    )
    return {"status": response.status, "headers": response.headers, "body": response.body(attempt)}


def _content(config: HttpConfig) -> tuple[bytes | None, str | None]:
    """The request's body, and its type unless a header gives another."""
    if config.has_json:
        return to_json(config.json_body).encode(), "application/json"
    if config.form is not None:
        return _encode(config.form).encode(), "application/x-www-form-urlencoded"
    if isinstance(config.body, Binary):
        return config.body.base64, "application/octet-stream"
    if config.body is not None:
        return config.body.encode(), "text/plain; charset=utf-8"
    return None, None


def _encode(fields: Fields) -> str:
    pairs = [
        (name, as_text(value))
        for name, values in fields.items()
        if values is not None
        for value in (values if isinstance(values, list) else [values])
    ]
    return urlencode(pairs, quote_via=quote)


KIND = Kind("http", run, config=HttpConfig, close=close_sessions)
