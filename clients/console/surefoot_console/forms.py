"""Reading what people type. JSON is checked here, and sent on as it was written."""

import hashlib
import json
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import NoReturn

from aiohttp import web

from surefoot.errors import InvalidRequest, LimitReached
from surefoot.records import Problem

_FORM = "application/x-www-form-urlencoded"


class TooLarge(LimitReached):
    """A form that is not read at all."""


class WrongFields(InvalidRequest):
    """Its problems are shown beside their fields too, which `fields` names."""

    def __init__(self, fields: Mapping[str, Problem]) -> None:
        super().__init__(*fields.values())
        self.fields = fields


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


def wrong_field(name: str, message: str, hint: str | None = None) -> WrongFields:
    return WrongFields({name: Problem(code="invalid_input", message=message, hint=hint)})


def number(text: str | None, what: str) -> int | None:
    if not text:
        return None
    if not (text.isascii() and text.isdecimal() and len(text) < 10):
        raise invalid(f"{what} must be a whole number below a billion")
    return int(text)


def time(text: str | None, what: str, now: datetime) -> datetime | None:
    """In the zone of `now`, unless it names one."""
    if not text:
        return None
    try:
        read = datetime.fromisoformat(text)
        return read.replace(tzinfo=read.tzinfo or now.tzinfo).astimezone(UTC)
    except (ValueError, OverflowError):
        raise invalid(f"{what} must be a time, such as 2026-03-01T09:30") from None


def is_rejection(form: Mapping[str, str]) -> bool:
    if form.get("answer") not in ("approve", "reject"):
        raise invalid("the answer must be `approve` or `reject`")
    return form["answer"] == "reject"


def request_id(request: web.Request, form: Mapping[str, str]) -> str:
    """The same for a form that is sent twice, so that a double click acts once."""
    if "nonce" not in form:
        return ""
    content = {name: text for name, text in form.items() if name != "key"}
    return hashlib.sha256(json.dumps([request.path, content]).encode()).hexdigest()


def json_field(text: str, what: str, name: str) -> str:
    """Empty if the field was left blank."""
    if text := text.strip():
        try:
            json.loads(text, parse_int=str, parse_constant=_refuse_constant)
        except json.JSONDecodeError as error:
            line = f"line {error.lineno}, " * ("\n" in text)
            message = f"{what} is not JSON, from {line}character {error.colno} on"
            raise wrong_field(name, message, "Names and text go in double quotes.") from None
        except (ValueError, RecursionError) as error:
            cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
            raise wrong_field(name, f"{what} is not JSON: {cause}") from None
    return text


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a number")
