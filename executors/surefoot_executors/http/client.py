"""Takes a request through its redirects to an answer, and keeps the attempt's effect up to date."""

import asyncio
import io
from collections.abc import Callable, Container
from contextlib import suppress
from dataclasses import replace
from http.client import responses
from typing import Any

import aiohttp

from surefoot_executors.http import charsets, connections, redirects, statuses
from surefoot_executors.http.compression import decompress
from surefoot_executors.http.messages import Request, Response
from surefoot_executors.kit import Attempt, Failure, UnusableOutput

MAX_BODY = 32 * 2**20
MAX_ERROR_BODY = 64 * 2**10


async def fetch(
    request: Request,
    attempt: Attempt,
    *,
    code: str,
    accept_status: Container[int] = (),
    follow_redirects: bool = True,
    redact: Callable[[Response], Response] = lambda response: response,
) -> Response:
    """The final answer to `request`. Anything else is a Failure with this `code`.

    `redact` takes out of the answer what neither an output nor an error may show.
    """
    first, chain = request, None
    while True:
        try:
            async with await connections.send(request, attempt) as reply:
                status = reply.status
                location = reply.headers.get("location") if status in redirects.STATUSES else None
                moves = follow_redirects and 300 <= status < 400 and status != 304
                failed = (status >= 400 or moves) and status not in accept_status
                limit = MAX_ERROR_BODY if failed else MAX_BODY
                response = _response(
                    reply, b"" if moves and location else await _read(reply, limit)
                )
        except (aiohttp.ClientError, PermissionError) as error:
            cause, retryable = connections.explain(error)
            message = f"{request} failed: {cause}"
            raise Failure(code, message, retryable=retryable, effect=attempt.effect) from None

        # A redirect often says that a write succeeded, so no later failure shows that it did not.
        in_doubt = not first.only_reads and (chain is not None or (moves and status != 301))
        attempt.effect = "unknown" if in_doubt else "possible"
        if not (moves and location):
            break
        chain = chain or redirects.Chain(first)
        try:
            request = chain.follow(response)
        except ValueError as error:
            reason = redact(replace(response, content=str(error).encode())).content.decode()
            details = {"status": status}
            raise Failure(
                code, f"{request} {reason}", details=details, effect=attempt.effect
            ) from None

    if failed:
        with suppress(ValueError):  # The status matters more than its explanation.
            response = await _decompressed(response) or response
        raise _refusal(code, request, redact(response), attempt)
    try:
        whole = await _decompressed(response) if len(response.content) <= MAX_BODY else None
    except ValueError as error:
        raise unreadable(code, first, redact(replace(response, content=b"")), error) from None
    if whole is None:
        message = f"the answer to {request} is larger than the limit of 32 MiB"
        raise UnusableOutput("result_too_large", message)
    return redact(whole)


def unreadable(code: str, request: Request, response: Response, why: ValueError) -> Exception:
    """The error for a good status with a bad body. A write was done, and is not tried again."""
    message = f"{request} answered {response.status}, but the body {why}"
    if not request.only_reads:
        return UnusableOutput("invalid_output", message)
    retryable = not isinstance(why, charsets.Undecodable)
    return Failure(code, message, details=_details(response), retryable=retryable)


async def _read(reply: aiohttp.ClientResponse, limit: int) -> bytes:
    """The body as it was sent, or just over `limit` bytes of it."""
    content = io.BytesIO()
    while chunk := await reply.content.read(64 * 2**10):
        content.write(chunk)
        if content.tell() > limit:
            reply.close()
            break
    return content.getvalue()


async def _decompressed(response: Response) -> Response | None:
    codings = response.headers.get("content-encoding")
    if not (codings and response.content):
        return response
    content = await asyncio.to_thread(decompress, response.content, codings, MAX_BODY)
    return None if content is None else replace(response, content=content)


def _response(reply: aiohttp.ClientResponse, content: bytes) -> Response:
    headers: dict[str, Any] = {}
    for raw_name, raw_value in reply.raw_headers:
        name = raw_name.decode("latin-1").lower()
        try:
            value = raw_value.decode()
        except UnicodeDecodeError:
            value = raw_value.decode("latin-1")
        if name == "set-cookie":  # Cookies hold commas of their own, so they cannot be joined.
            headers.setdefault(name, []).append(value)
        elif name not in headers:
            headers[name] = value
        elif name != "location":
            headers[name] += f", {value}"
    return Response(reply.url, reply.status, headers, content)


def _refusal(code: str, request: Request, response: Response, attempt: Attempt) -> Failure:
    status, wait = response.status, statuses.retry_after(response.headers)
    if statuses.answer_was_lost(response):
        attempt.effect = "unknown"
    return Failure(
        code,
        f"{request} answered {status} {responses.get(status, '')}".rstrip(),
        details=_details(response),
        retryable=statuses.may_pass(status, wait),
        retry_after=wait,
        effect=attempt.effect,
    )


def _details(response: Response) -> dict[str, Any]:
    """The status, and the body in the best form that it can be read in."""
    details: dict[str, Any] = {"status": response.status}
    if len(response.content) > MAX_ERROR_BODY:
        try:
            start = charsets.decode(response.content[:MAX_ERROR_BODY], response.media_type)
        except charsets.Undecodable as error:  # The cut may fall within a letter.
            start = error.damaged_text()
        return details | {"body": start, "body_cut": True}
    for read_as in (None, "text"):
        with suppress(ValueError):
            return details | {"body": response.body(read_as)}
    return details | {"body": response.body("bytes")}
