"""OAuth2 client credentials (RFC 6749, section 4.4). Tokens stay in this process's memory."""

import asyncio
import math
import re
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import quote, quote_plus

from cachetools import LRUCache
from pydantic import BaseModel, ConfigDict, Field, field_validator
from yarl import URL

from surefoot_executors.http.bodies import Fields, url_encoded
from surefoot_executors.http.client import fetch
from surefoot_executors.http.connections import basic_authorization
from surefoot_executors.http.messages import HeaderValues, Request, Response
from surefoot_executors.http.urls import parse_url
from surefoot_executors.kit import Attempt, Failure, UnusableOutput

_CODE = "http_request_failed"
_EARLY_SECONDS = 30  # A token must not expire on its way.
_TOKEN = re.compile(r"[!-~]+")
_SHORTEST_TELLING = 8  # A shorter token could be any word of an answer.


class OAuth2(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    token_url: str
    client_id: str = Field(min_length=1)
    client_secret: str = Field(min_length=1)
    scope: str | None = None
    audience: str | None = None

    @field_validator("scope", mode="before")
    @classmethod
    def _joined(cls, scope: object) -> object:
        is_names = isinstance(scope, list) and all(isinstance(name, str) for name in scope)
        return " ".join(scope) if isinstance(scope, list) and is_names else scope


@dataclass(repr=False)
class _Client:
    token: str = ""
    expires: float = -math.inf  # On the clock of `time.monotonic`.
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


_clients: LRUCache[OAuth2, _Client] = LRUCache(maxsize=1024)


async def fetch_authorized(
    credentials: OAuth2, request: Request, attempt: Attempt, **options: Any
) -> Response:
    """As `fetch`, with a bearer token that is kept out of the answer."""
    client = _clients.get(credentials) or _clients.setdefault(credentials, _Client())
    async with client.lock:  # Steps that start together share one token.
        if client.expires <= time.monotonic():
            client.token, client.expires = await _new_token(credentials, attempt)
        token = client.token

    def redact(response: Response) -> Response:
        if response.status == 401 and client.token == token:
            client.expires = -math.inf
        return _without(token, response)

    request = replace(request, headers=request.headers | {"authorization": f"Bearer {token}"})
    try:
        return await fetch(request, attempt, redact=redact, **options)
    except Failure as failure:
        # After a redirected write the effect is unknown, whatever the last answer was.
        if _status(failure) == 401 and failure.effect == "possible":
            failure.retryable, failure.effect = True, "none"
        raise


async def _new_token(credentials: OAuth2, attempt: Attempt) -> tuple[str, float]:
    asked = time.monotonic()
    try:
        answer = (await _ask(credentials, attempt)).body("json")
    except Failure as failure:
        raise _refused(failure) from None
    except (UnusableOutput, ValueError):
        answer = None
    token = answer.get("access_token") if isinstance(answer, dict) else None
    if not (isinstance(token, str) and _TOKEN.fullmatch(token)):
        message = "no OAuth2 token was given: the answer of token_url holds no access_token"
        raise Failure(_CODE, message, effect="none")
    lifetime = math.inf  # Without one, the token is used until it meets a 401.
    with suppress(TypeError, ValueError, OverflowError):
        lifetime = float(answer.get("expires_in"))
    return token, asked + lifetime - min(_EARLY_SECONDS, lifetime / 10)


async def _ask(credentials: OAuth2, attempt: Attempt) -> Response:
    url = parse_url(credentials.token_url, code=_CODE)
    # Asking for a token is no effect of the step, so it has an attempt of its own.
    own = Attempt(settings=attempt.settings, traceparent=attempt.traceparent)

    async def post(headers: HeaderValues, login: Fields) -> Response:
        headers |= {"accept": "application/json"}
        headers |= {"content-type": "application/x-www-form-urlencoded"}
        asked: Fields = {"scope": credentials.scope or None, "audience": credentials.audience}
        form = url_encoded({"grant_type": "client_credentials"} | asked | login).encode()
        # A redirect could take the secret elsewhere.
        response = await fetch(
            Request("POST", url, headers, form), own, code=_CODE, follow_redirects=False
        )
        if response.status >= 300:
            raise Failure(_CODE, f"token_url answered {response.status}, which is not followed")
        return response

    name, secret = credentials.client_id, credentials.client_secret
    try:
        basic = basic_authorization(quote_plus(name), quote_plus(secret))
        return await post({"authorization": basic}, {})
    except Failure as failure:
        if _status(failure) not in (400, 401, 403):
            raise
    # The standard has two ways to log in, and many servers take only one.
    return await post({}, {"client_id": name, "client_secret": secret})


def _refused(failure: Failure) -> Failure:
    """Leaves out `status`, which a flow would take for that of its own request."""
    body = (failure.details or {}).get("body")
    told = body if isinstance(body, dict) else {}
    reasons = [str(told[key])[:500] for key in ("error", "error_description") if key in told]
    return Failure(
        _CODE,
        ": ".join(["no OAuth2 token was given", failure.message, *reasons]),
        retryable=failure.retryable,
        retry_after=failure.retry_after,
        effect="none",
    )


def _status(failure: Failure) -> object:
    return (failure.details or {}).get("status")


def _without(token: str, response: Response) -> Response:
    """Servers echo tokens, as in "the token … has expired"."""
    if len(token) < _SHORTEST_TELLING:
        token = f"Bearer {token}"
    forms = (token, token.replace("/", "\\/"), quote(token, safe=""), quote(token))
    pattern = "|".join(map(re.escape, forms))

    def masked(value: str | list[str]) -> Any:
        return re.sub(pattern, "***", value) if isinstance(value, str) else [*map(masked, value)]

    return Response(
        URL(masked(str(response.url)), encoded=True),
        response.status,
        {name: masked(value) for name, value in response.headers.items()},
        re.sub(pattern.encode(), b"***", response.content),
    )
