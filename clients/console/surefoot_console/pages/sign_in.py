"""Signing in and out."""

import re

from aiohttp import web

from surefoot.errors import Unauthenticated
from surefoot.records import Problem
from surefoot_console import auth, forms
from surefoot_console.templating import redirect, render

# Browsers read `//host` and `/\host` as another site.
_OWN_PATH = re.compile(r"/(?![/\\])[!-~]*")


async def form(request: web.Request) -> web.Response:
    return render(request, "sign_in.html", next="/", was_wrong=False)


async def sign_in(request: web.Request) -> web.Response:
    typed = await forms.read(request)
    next_path = typed["next"] if _OWN_PATH.fullmatch(typed.get("next", "")) else "/"
    response = redirect(next_path)
    try:
        await auth.sign_in(request, typed.get("token", "").strip(), response)
    except Unauthenticated:
        return refuse(request, next_path, was_wrong=True)
    return response


async def sign_out(request: web.Request) -> web.Response:
    response = redirect("/sign-in")
    auth.sign_out(request, response)
    return response


def refuse(request: web.Request, next_path: str, was_wrong: bool = False) -> web.Response:
    refusal = Unauthenticated(Problem(code="unauthenticated", message="the token is wrong"))
    response = render(request, "sign_in.html", refusal, next=next_path, was_wrong=was_wrong)
    response.headers["WWW-Authenticate"] = "Bearer"
    return response
