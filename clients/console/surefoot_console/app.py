"""The console's routes, and what every answer passes through."""

from collections.abc import AsyncIterator
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from surefoot.errors import Forbidden, SurefootError
from surefoot_console import auth, editor, templating
from surefoot_console.api import API, Api
from surefoot_console.pages import (
    actions,
    approval,
    batch,
    events,
    executors,
    flows,
    inbox,
    operating,
    overview,
    run,
    runs,
    sign_in,
    together,
    upgrade,
    values,
)

_FOLDER = Path(__file__).with_name("static")
_STATIC = {file.relative_to(_FOLDER).as_posix(): file for file in _FOLDER.rglob("*.*")}
_STATIC |= editor.STATIC

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


async def _static(request: web.Request) -> web.StreamResponse:
    if (file := _STATIC.get(request.match_info["name"])) is None:
        raise web.HTTPNotFound
    return web.FileResponse(file, headers={"Cache-Control": "no-cache"})


_OPEN = (
    ("GET", "/static/{name:.+}", _static),
    ("GET", "/sign-in", sign_in.form),
    ("POST", "/sign-in", sign_in.sign_in),
    # The signed link is the credential.
    ("GET", "/approve/{link}", approval.page),
    ("POST", "/approve/{link}", approval.answer),
)
_GUARDED = (
    ("POST", "/sign-out", sign_in.sign_out),
    ("GET", "/", overview.page),
    ("GET", "/inbox", inbox.page),
    ("GET", "/runs", runs.page),
    ("GET", "/runs/{id}", run.page),
    ("GET", "/runs/{id}/iterations", run.more_iterations),
    ("GET", "/runs/{id}/value", values.whole),
    ("POST", "/runs/{id}/{action:cancel|resume|replay|approve|reconcile}", actions.act),
    ("POST", "/runs/{id}/send", events.send),
    ("GET", "/runs/{id}/upgrade", upgrade.page),
    ("POST", "/runs/{id}/upgrade", upgrade.resume),
    ("POST", "/runs", together.choose),
    ("GET", "/together", together.page),
    ("POST", "/together", together.act),
    ("GET", "/batches/{id}", batch.page),
    ("POST", "/batches/{id}", batch.stop),
    ("GET", "/results/{id}", values.large_list),
    ("GET", "/flows", flows.listing),
    ("GET", "/flows/{name}", flows.page),
    ("POST", "/flows/{name}", flows.start),
    ("POST", "/flows/{name}/pause", operating.pause),
    ("GET", "/flows/{name}/diff", operating.diff),
    ("POST", "/flows/{name}/diff", operating.roll_back),
    ("GET", "/flows/{name}/backfill", operating.backfill),
    ("POST", "/flows/{name}/backfill", operating.backfill),
    ("GET", "/executors", executors.page),
)


def create_app(api_address: str) -> web.Application:
    """Routes that are added later must guard themselves."""

    async def connect(app: web.Application) -> AsyncIterator[None]:
        async with Api(api_address) as app[API]:
            yield

    app = web.Application()
    app.cleanup_ctx.append(connect)
    for method, path, handler in _OPEN:
        app.router.add_route(method, path, _served(handler, guarded=False))
    for method, path, handler in _GUARDED:
        app.router.add_route(method, path, _served(handler, guarded=True))
    for method, path, handler in editor.ROUTES:
        app.router.add_route(method, path, editor.with_room(_served(handler, guarded=True)))
    return app


def _served(handler: Handler, guarded: bool) -> Handler:
    async def answer(request: web.Request) -> web.StreamResponse:
        try:
            if handler is not _static:
                await auth.identify(request)
            if guarded and not auth.is_signed_in(request):
                return sign_in.refuse(request, request.path_qs if request.method == "GET" else "/")
            if request.method == "POST":
                await auth.check_form(request, guarded)
            return await handler(request)
        except SurefootError as error:
            if isinstance(error, Forbidden) and request.method == "GET":
                error = auth.without_call_name(error)
            return templating.render(request, "error.html", refusal=error)

    async def with_headers(request: web.Request) -> web.StreamResponse:
        response = await answer(request)
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    return with_headers
