"""Reading what people type. JSON is checked here, and sent on as it was written."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import NoReturn

from aiohttp import web

from surefoot import values
from surefoot.errors import InvalidRequest, LimitReached
from surefoot.records import Input, Problem

_FORM = "application/x-www-form-urlencoded"


class TooLarge(LimitReached):
    """A form that is not read at all."""


async def read(request: web.Request) -> dict[str, str]:
    if request.body_exists and request.content_type != _FORM:
        raise invalid(f"a form must be sent as {_FORM}")
    try:
        fields = await request.post()
    except web.HTTPRequestEntityTooLarge:
        message, hint = "the form is above the limit of 1 MiB", "Use the command line for this."
        raise TooLarge(Problem(code="too_large", message=message, hint=hint)) from None
    except (ValueError, LookupError, web.RequestPayloadError, ConnectionError):
        raise invalid("the form cannot be read") from None
    # Browsers send every line break as CRLF.
    return {name: v.replace("\r\n", "\n") for name, v in fields.items() if isinstance(v, str)}


def invalid(message: str, hint: str | None = None) -> InvalidRequest:
    return InvalidRequest(Problem(code="invalid_input", message=message, hint=hint))


def number(text: str | None, what: str) -> int | None:
    if not text:
        return None
    if not (text.isascii() and text.isdecimal() and len(text) < 10):
        raise invalid(f"{what} must be a whole number below a billion")
    return int(text)


def request_id(request: web.Request, form: Mapping[str, str]) -> str:
    """The same for a form that is sent twice, so that a double click acts once."""
    if "nonce" not in form:
        return ""
    return hashlib.sha256(json.dumps([request.path, form]).encode()).hexdigest()


def json_field(text: str, what: str) -> str:
    """Empty if the field was left blank."""
    if text := text.strip():
        try:
            json.loads(text, parse_int=str, parse_constant=_refuse_constant)
        except (ValueError, RecursionError) as error:
            cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
            raise invalid(f"{what} is not JSON: {cause}", "Text goes in double quotes.") from None
    return text


def default_text(declared: Input) -> str:
    """What an input's field holds at first."""
    if declared.required or declared.default is None:
        return ""
    text = declared.default if declared.type == "string" else values.dump(declared.default, "it")
    return str(text).replace("\r\n", "\n")


def inputs_json(declared: Sequence[Input], form: Mapping[str, str]) -> str:
    """An untouched default is left out: the page shows it masked, and the server has it whole."""
    members = []
    for place, one in enumerate(declared):
        text = form.get(f"input.{place}")
        if text is None or (not one.required and text == default_text(one)):
            continue
        what = f"the input `{one.name}`"
        if written := json.dumps(text) if one.type == "string" else json_field(text, what):
            members.append(f"{json.dumps(one.name)}:{written}")
    return "{" + ",".join(members) + "}"


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a number")
