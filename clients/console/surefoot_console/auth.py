"""Who may see the console, and which forms it believes.

The cookie is an expiry time signed with the token. So it outlives a restart, gives no access to
the API, and ends when the token changes.
"""

import hmac
import secrets
import time

from aiohttp import web

from surefoot import transport
from surefoot.errors import SurefootError
from surefoot.records import Problem
from surefoot_console import forms

TOKEN = web.AppKey("sign_in_token", str)

SIGNED_IN_SECONDS = 7 * 86_400


class CsrfError(SurefootError):
    """A form that did not come from one of the console's own pages."""


def is_signed_in(request: web.Request) -> bool:
    if _has_bearer(request):
        return True
    claim, _, signature = _cookie(request).rpartition(".")
    if not _same(signature, _sign(request, "cookie", claim)):
        return False
    return int(claim.partition(".")[0]) > time.time()


def is_token(request: web.Request, given: str) -> bool:
    return _same(given, request.app[TOKEN])


def sign_in(request: web.Request, response: web.StreamResponse) -> None:
    claim = f"{int(time.time()) + SIGNED_IN_SECONDS}.{secrets.token_hex(16)}"
    response.set_cookie(
        _cookie_name(request),
        f"{claim}.{_sign(request, 'cookie', claim)}",
        max_age=SIGNED_IN_SECONDS,
        httponly=True,
        samesite="Lax",
        # Behind a proxy that ends TLS, only the browser knows that there is any.
        secure=request.secure or request.headers.get("Origin", "").startswith("https:"),
    )


def sign_out(request: web.Request, response: web.StreamResponse) -> None:
    response.del_cookie(_cookie_name(request))


def csrf_token(request: web.Request) -> str:
    """What each form carries, and another site cannot know."""
    return _sign(request, "form", _cookie(request))


async def check_form(request: web.Request, needs_key: bool) -> None:
    """A browser never adds a bearer token by itself, so a request that has one needs no key."""
    if _has_bearer(request):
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


def _has_bearer(request: web.Request) -> bool:
    given = request.headers.get("Authorization", "")
    return transport.has_token([("authorization", given)], request.app[TOKEN])


def _cookie(request: web.Request) -> str:
    return request.cookies.get(_cookie_name(request), "")


def _cookie_name(request: web.Request) -> str:
    """Browsers share cookies among a host's ports, and each port may be another server."""
    port = request.host.rpartition(":")[2]
    return f"surefoot_{port}" if port.isascii() and port.isdecimal() else "surefoot"


def _sign(request: web.Request, purpose: str, text: str) -> str:
    message = f"{purpose} {text}".encode(errors="replace")
    return hmac.new(request.app[TOKEN].encode(), message, "sha256").hexdigest()


def _same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), expected.encode())
