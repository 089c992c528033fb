"""Reading a request's fields. A refusal names the field."""

from collections.abc import AsyncIterator, Callable, Collection
from typing import Any, TypeVar

from google.protobuf.message import Message

from surefoot_server import data
from surefoot_server.data import Json
from surefoot_server.problems import Problem, Refused

M = TypeVar("M", bound=Message)
T = TypeVar("T")

MOST_NAME = 1024
MOST_NOTE = 64 * 1024
_PAGE_SIZE = 100
_MOST_PAGE_SIZE = 1000
# Most clients take no message above 4 MiB unless they are told to.
PAGE_BYTES = 3 * 2**20


def invalid(field: str, why: str, code: str = "invalid_request") -> Refused:
    return Refused(Problem(code, f"{field}: {why}", field=field))


def text(request: Message, field: str, most: int = MOST_NAME, required: bool = False) -> str:
    value: str = getattr(request, field)
    if required and not value:
        raise invalid(field, "it is required")
    if len(value) > most:
        raise invalid(field, f"it has {len(value):,} characters, and the limit is {most:,}")
    return value


def choice(request: Message, field: str, choices: Collection[str], required: bool = False) -> Any:
    value = text(request, field, required=required)
    if value and value not in choices:
        raise invalid(field, f"it must be one of {', '.join(choices)}")
    return value


def time(request: Message, field: str) -> float | None:
    try:
        return getattr(request, field).ToMilliseconds() / 1000 if request.HasField(field) else None
    except ValueError:
        raise invalid(field, "it is not a valid time") from None


def tries(request: Message) -> str | None:
    return text(request, "tries", MOST_NOTE) if request.HasField("tries") else None


def version(request: Any) -> int:
    """As the store numbers them: a draft's is below 0."""
    if request.version and request.draft:
        raise invalid("draft", "give either a version or a draft")
    return int(request.version or -request.draft)


def json_value(request: Message, field: str, default: Json) -> Json:
    written = getattr(request, field)
    return parse_json(written, field) if written else default


def parse_json(written: str, field: str) -> Json:
    try:
        return data.parse(written)
    except data.TooLarge as error:
        raise invalid(field, str(error), "too_large") from None
    except data.InvalidData as error:
        raise invalid(field, str(error), "invalid_input") from None


def json_object(request: Message, field: str) -> dict[str, Json]:
    value = json_value(request, field, {})
    if not isinstance(value, dict):
        raise invalid(field, f"it must be an object, not {data.type_name(value)}", "invalid_input")
    return value


def number_token(request: Any, first: int = 0) -> int:
    token = request.page_token
    if token and not (token.isascii() and token.isdecimal() and len(token) < 19):
        raise invalid("page_token", "it is not one that this list gave")
    return int(token) if token else first


def id_token(request: Any) -> str:
    token = text(request, "page_token")
    if token.strip("0123456789abcdef"):
        raise invalid("page_token", "it is not one that this list gave")
    return token


async def page(
    page_size: int, found: AsyncIterator[T], show: Callable[[T], M], token: Callable[[T], object]
) -> tuple[list[M], str]:
    """A page of messages and, if there are more, the `token` of its last item."""
    size = min(page_size or _PAGE_SIZE, _MOST_PAGE_SIZE)
    shown: list[M] = []
    room, last = PAGE_BYTES, ""
    async for item in found:
        if len(shown) == size:
            return shown, last
        message = show(item)
        if (room := room - message.ByteSize()) < 0 and shown:
            return shown, last
        shown.append(message)
        last = str(token(item))
    return shown, ""
