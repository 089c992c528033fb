"""The editor of flows. It runs in the browser, from `static/`. docs/editor.md is its manual."""

from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from surefoot_console.editor import calls, pages

_FOLDER = Path(__file__).with_name("static")
STATIC = {f"editor/{it.relative_to(_FOLDER).as_posix()}": it for it in _FOLDER.rglob("*.*")}

ROUTES = (
    ("GET", "/editor", pages.new_flow),
    ("GET", "/flows/{name}/edit", pages.editor),
    ("POST", "/editor/{action}", calls.answer),
)

# A flow and its script files may have 4 MiB each, and a form spells most signs with three bytes.
_MAX_FORM_BYTES = 32 * 2**20


def with_room(handler: Handler) -> Handler:
    """Lets a handler read a form that holds a whole flow."""

    async def answer(request: web.Request) -> web.StreamResponse:
        return await handler(request.clone(client_max_size=_MAX_FORM_BYTES))

    return answer
