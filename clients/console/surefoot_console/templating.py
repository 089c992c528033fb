"""Templates, and the words and times that they use. Everything put into one is escaped."""

import re
import secrets
from datetime import datetime
from functools import partial
from zoneinfo import ZoneInfo

import jinja2
from aiohttp import web
from markupsafe import Markup, escape

from surefoot import errors, values, words
from surefoot_console import auth, forms, inputs, json_highlight, tries
from surefoot_console.urls import Url

_STATUSES: dict[type[errors.SurefootError], int] = {
    errors.InvalidRequest: 400,
    forms.WrongFields: 400,
    errors.Unauthenticated: 401,
    auth.CsrfError: 403,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    forms.TooLarge: 413,
    errors.LimitReached: 429,
    errors.Unavailable: 503,
}

_TEMPLATES = jinja2.Environment(
    loader=jinja2.ChoiceLoader(
        [jinja2.PackageLoader("surefoot_console", it) for it in ("templates", "editor/templates")]
    ),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.globals.update(
    words=words,
    highlight=json_highlight.highlight,
    to_json=partial(values.dump, what="the value"),
    default_text=inputs.default_text,
    field_name=inputs.field_name,
    new_nonce=partial(secrets.token_hex, 16),
    Url=Url,
)


def _code_spans(text: str) -> Markup:
    """Messages put names in backticks."""
    return Markup(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", str(escape(text))))


def _run_links(text: str) -> Markup:
    """A wait's message names the run that it is behind."""
    link = r'run <a class="above" href="/runs/\1">\1</a>'
    return Markup(re.sub(r"\brun ([0-9a-z]{20,32})\b", link, str(escape(text))))


_TEMPLATES.filters.update(
    commas="{:,}".format,
    code_spans=_code_spans,
    run_links=_run_links,
    try_in_words=tries.in_words,
    without_indexes=partial(re.sub, r"\[\d+\]", ""),
)


class Clock:
    """The present, in the time zone that the browser has named, or else the server's."""

    def __init__(self, request: web.Request) -> None:
        try:
            self.now = datetime.now(ZoneInfo(request.cookies.get("surefoot_zone", "")))
        except (ValueError, LookupError, OSError):
            self.now = datetime.now().astimezone()

    def moment(self, time: datetime) -> str:
        return words.moment(time, self.now)

    def moment_in(self, time: datetime, zone: str) -> str:
        return words.moment(time, self.now.astimezone(ZoneInfo(zone)))

    def exact(self, time: datetime) -> str:
        return f"{time.astimezone(self.now.tzinfo):%F %T.%f}"[:-3]

    def took(self, start: datetime | None, end: datetime | None) -> str:
        return words.elapsed(start, end, self.now)


def render(
    request: web.Request,
    template: str,
    refusal: errors.SurefootError | None = None,
    **context: object,
) -> web.Response:
    """`refusal` is shown above the page, and sets the status."""
    text = _TEMPLATES.get_template(template).render(
        refusal=refusal,
        wrong_fields=refusal.fields if isinstance(refusal, forms.WrongFields) else {},
        clock=Clock(request),
        signed_in=auth.is_signed_in(request),
        identity=request.get(auth.IDENTITY),
        may=partial(auth.may, request),
        csrf_token=auth.csrf_token(request),
        **context,
    )
    return web.Response(
        body=text.replace("\0", "\\u0000").encode(errors="backslashreplace"),
        status=_STATUSES.get(type(refusal), 500) if refusal else 200,
        content_type="text/html",
        charset="utf-8",
    )


def url_of(request: web.Request, path: str | None = None) -> Url:
    return Url.read(path or request.rel_url.raw_path, request.query)


def kept(request: web.Request) -> list[str]:
    """The parts marked `data-once` that a repainting page has, which need not be sent again."""
    return request.headers.get("Surefoot-Kept", "").split()


def shown(request: web.Request) -> list[str]:
    """The `data-shown` of each part that a repainting page has, which must not be taken away."""
    return request.headers.get("Surefoot-Shown", "").split()


def redirect(to: Url | str) -> web.Response:
    return web.Response(status=303, headers={"Location": str(to)})
