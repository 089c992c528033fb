"""Who may see the console, and which forms it believes.

The cookie holds a session from the API. It outlives a restart, opens only the console, and ends
with its token.
"""

import hmac
import re
import time
from contextlib import suppress
from dataclasses import replace

from aiohttp import web

from surefoot.errors import Forbidden, SurefootError, Unauthenticated
from surefoot.records import Identity, Problem
from surefoot.v1 import orchestrator_pb2 as pb
from surefoot_console import forms
from surefoot_console.api import API, CREDENTIAL

# Set on the request of someone who is signed in.
IDENTITY = web.RequestKey("identity", Identity)
_LONGEST_CREDENTIAL = 4096


class CsrfError(SurefootError):
    """A form that did not come from one of the console's own pages."""


async def identify(request: web.Request) -> None:
    """From here on, the API is called as whoever sent the request."""
    with suppress(Unauthenticated):
        _present(_bearer(request) or _cookie(request))
        request[IDENTITY] = await request.app[API].who_am_i()


def is_signed_in(request: web.Request) -> bool:
    return IDENTITY in request


def may(request: web.Request, call: str) -> bool:
    """Whether to offer what needs this call of the API, which is where it is enforced."""
    return is_signed_in(request) and call in request[IDENTITY].calls


def without_call_name(error: Forbidden) -> Forbidden:
    """Which call of the API a page needs means nothing to the person who opens it."""
    (problem, *_) = error.problems
    message = re.sub(r"(use|cover) [A-Z]\w+$", r"\1 this page", problem.message)
    return Forbidden(replace(problem, message=message))


async def sign_in(request: web.Request, token: str, response: web.StreamResponse) -> None:
    """Raises Unauthenticated."""
    _present(token)
    answer = await request.app[API].send(pb.SignInRequest())
    response.set_cookie(
        _cookie_name(request),
        answer.session,
        max_age=int(answer.expires_at.seconds - time.time()),
        httponly=True,
        samesite="Lax",
        # Behind a proxy that ends TLS, only the browser knows that there is any.
        secure=request.secure or request.headers.get("Origin", "").startswith("https:"),
    )


def sign_out(request: web.Request, response: web.StreamResponse) -> None:
    response.del_cookie(_cookie_name(request))


def csrf_token(request: web.Request) -> str:
    """What each form carries, and another site cannot know."""
    return hmac.new(_cookie(request).encode(errors="replace"), b"form", "sha256").hexdigest()


async def check_form(request: web.Request, needs_key: bool) -> None:
    """A browser never adds a bearer token by itself, so a request that has one needs no key."""
    if _bearer(request) and is_signed_in(request):
        return
    if _is_cross_origin(request) or (
        needs_key and not _same((await forms.read(request)).get("key", ""), csrf_token(request))
    ):
        message = "this form did not come from the console, or came from an earlier sign-in"
        raise CsrfError(Problem(code="cross_site", message=message, hint="Open the page again."))


def _is_cross_origin(request: web.Request) -> bool:
    if site := request.headers.get("Sec-Fetch-Site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("Origin")
    return origin is not None and origin.partition("://")[2] != request.host


def _present(credential: str) -> None:
    CREDENTIAL.set("")
    is_sendable = credential.isascii() and credential.isprintable()
    if not (is_sendable and 0 < len(credential) <= _LONGEST_CREDENTIAL):
        raise Unauthenticated(Problem(code="unauthenticated", message="the token is wrong"))
    CREDENTIAL.set(credential)


def _bearer(request: web.Request) -> str:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    return token if scheme.lower() == "bearer" else ""


def _cookie(request: web.Request) -> str:
    return request.cookies.get(_cookie_name(request), "")


def _cookie_name(request: web.Request) -> str:
    """Browsers share cookies among a host's ports, and each port may be another server."""
    port = request.host.rpartition(":")[2]
    return f"surefoot_{port}" if port.isascii() and port.isdecimal() else "surefoot"


def _same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), expected.encode())
